"""Run independent tasks concurrently on a CPU. Small operators scale poorly over threads, unlike whole tasks."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from matfuse.errors import MatfuseError
from matfuse.ops.dispatch import get_backend
from matfuse.runtime.device import RuntimeSettings
from matfuse.runtime.process import initialize_runtime

MapTasks = Callable[..., Iterator]
"""Has the signature of `map`."""

Task = Callable[[], object]
RunTasks = Callable[[Sequence[Task]], None]


@contextmanager
def open_thread_pool(device: torch.device) -> Iterator[MapTasks]:
    """Yield a `map` for tasks that use neither random numbers nor Numba. On a CPU, each runs on a single thread."""
    thread_count = torch.get_num_threads()
    if device.type != "cpu" or thread_count == 1:
        yield map
        return
    executor = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield executor.map
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(thread_count)  # The workers changed the default of threads that start later.


@contextmanager
def open_process_pool(process_count: int, description: str) -> Iterator[RunTasks]:
    """Yield a function that divides picklable tasks among `process_count` processes, of which this is one.

    The others start at once, so that their imports overlap the caller's work. They use this process's back end. Until
    the block ends, each process has an equal fraction of this one's threads.
    """
    thread_count = torch.get_num_threads()
    settings = RuntimeSettings(device="cpu", ops=get_backend(), threads=thread_count // process_count)
    context = multiprocessing.get_context("spawn")  # OpenMP does not survive a fork.
    executor = ProcessPoolExecutor(process_count - 1, context, _initialize_worker, (settings,))

    def run_tasks(tasks: Sequence[Task]) -> None:
        futures = [executor.submit(task) for index, task in enumerate(tasks) if index % process_count]
        for task in tasks[::process_count]:
            task()
        for future in futures:
            future.result()

    try:
        for _ in range(process_count - 1):
            executor.submit(os.getpid)  # The executor starts a worker only for a task.
        torch.set_num_threads(thread_count // process_count)
        yield run_tasks
    except BrokenExecutor:
        raise MatfuseError(
            f"{description}: a worker process was killed. If memory ran out, lower runtime.threads."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(thread_count)


def _initialize_worker(settings: RuntimeSettings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports the interrupt.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    initialize_runtime(settings)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
