import os
import signal
from functools import partial

import pytest
import torch

from matfuse.errors import MatfuseError
from matfuse.runtime.pools import open_process_pool, open_thread_pool


def test_pooled_tasks_use_one_thread_and_the_caller_keeps_its_own():
    torch.set_num_threads(3)
    with open_thread_pool(torch.device("cpu")) as map_tasks:
        results = list(map_tasks(lambda index: (index, torch.get_num_threads()), range(5)))
    assert results == [(index, 1) for index in range(5)]
    assert torch.get_num_threads() == 3


@pytest.mark.slow
def test_killed_worker_is_reported():
    torch.set_num_threads(2)
    with (
        pytest.raises(MatfuseError, match="geometry: a worker process was killed"),
        open_process_pool(2, "geometry") as run_tasks,
    ):
        run_tasks([os.getpid, partial(signal.raise_signal, signal.SIGKILL)])
    assert torch.get_num_threads() == 2
