"""Set the global state of a stage's process: determinism, threads, the back end and the allocator."""

import ctypes
import os
import platform

import cv2
import torch

from matfuse.ops.dispatch import set_backend
from matfuse.runtime.context import Runtime
from matfuse.runtime.device import RuntimeSettings, resolve_runtime
from matfuse.runtime.distributed import is_distributed_worker, join_process_group

# Parameter numbers of mallopt(3).
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def initialize_runtime(settings: RuntimeSettings) -> Runtime:
    """Configure this process for `settings`, and join the process group if torchrun started it."""
    runtime = resolve_runtime(settings)
    _enable_determinism()
    torch.set_num_threads(settings.threads or torch.get_num_threads())
    cv2.setNumThreads(0)  # Patches are too small to parallelise, and OpenCV's thread pool does not survive a fork.
    set_backend(settings.ops)
    _retain_freed_memory()
    return join_process_group(runtime, settings.processes) if is_distributed_worker() else runtime


def _enable_determinism() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.set_deterministic_debug_mode("error")  # As use_deterministic_algorithms, without importing torch._inductor.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False


def _retain_freed_memory() -> None:
    """Stop glibc from returning freed memory to the kernel. The page faults cost up to a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
