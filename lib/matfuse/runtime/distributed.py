"""Join the process group of a stage that torchrun started."""

import atexit
import os
from datetime import timedelta

import torch
from torch import distributed

from matfuse.errors import MatfuseError
from matfuse.runtime.context import Runtime

# The other ranks block while rank 0 writes a store, which can be slow on a network file system.
_TIMEOUT = timedelta(hours=4)


def is_distributed_worker() -> bool:
    return "LOCAL_RANK" in os.environ


def join_process_group(runtime: Runtime, local_process_count: int) -> Runtime:
    """Return `runtime` with this process's rank and, on CUDA, its own GPU."""
    device = runtime.device
    if device.type == "cuda":
        if local_process_count > torch.cuda.device_count():
            raise MatfuseError(
                f"runtime.processes must be at most the number of GPUs, {torch.cuda.device_count()}, "
                f"got {local_process_count}."
            )
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
        atexit.register(distributed.destroy_process_group)
    return Runtime(device, runtime.dtype, distributed.get_rank(), distributed.get_world_size())
