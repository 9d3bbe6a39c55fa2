"""Train the runs of one model concurrently, where a training step is too small to occupy several cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch

from matfuse.runtime.pools import open_process_pool
from matfuse.training.cross_validation import Run
from matfuse.training.job import TrainingJob
from matfuse.training.loop import train_network

_MIN_SAMPLE_EPOCHS = 15_000  # Over all runs. Less work does not repay the start of the processes.


@contextmanager
def start_workers(runs: Sequence[tuple[TrainingJob, Run]], max_epoch_count: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that trains `runs` concurrently for a number of epochs, or does nothing if that is no faster.

    It writes their checkpoints, from which `train_network` then finds each run complete.
    """
    process_count = _count_processes(runs, max_epoch_count)
    if process_count < 2:
        yield lambda epoch_count: None
        return
    longest_first = sorted(runs, key=lambda item: -len(item[1].training_samples))
    with open_process_pool(process_count, runs[0][0].name) as run_tasks:
        yield lambda epoch_count: run_tasks(
            [partial(_train_run, _drop_resident_data(job), run, epoch_count) for job, run in longest_first]
        )


def _count_processes(runs: Sequence[tuple[TrainingJob, Run]], epoch_count: int) -> int:
    if not runs or epoch_count * sum(len(run.training_samples) for _, run in runs) < _MIN_SAMPLE_EPOCHS:
        return 1
    job = runs[0][0]
    has_idle_cores = job.runtime.device.type == "cpu" and job.runtime.world_size == 1 and job.settings.has_small_steps
    return min(len(runs), torch.get_num_threads()) if has_idle_cores else 1


def _drop_resident_data(job: TrainingJob) -> TrainingJob:
    """A worker reads the store itself. Tensors would be sent through shared memory, of which containers have little."""
    return replace(job, dataset=replace(job.dataset, resident_values={}))


def _train_run(job: TrainingJob, run: Run, epoch_count: int) -> None:
    train_network(job, run.name, run.training_samples, epoch_count)
