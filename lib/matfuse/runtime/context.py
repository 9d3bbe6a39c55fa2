"""The device, precision and rank that a computation runs with."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import torch
from torch import distributed

from matfuse.errors import MatfuseError

_RECORDED_LIBRARIES = ("torch", "timm", "numba", "numpy", "opencv-python-headless", "h5py")


@dataclass(frozen=True)
class Runtime:
    """`dtype` is the backbone's precision. On a GPU it also sets the mixed precision of training."""

    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    world_size: int = 1

    @property
    def worker_count(self) -> int:
        """The number of loader workers. It changes no result, so it is an environment variable and not a parameter."""
        return _read_environment_integer("MATFUSE_WORKERS", 4 if self.device.type == "cuda" else 0)

    @property
    def resident_byte_limit(self) -> int:
        """The largest size of the fields that one dataset keeps in memory. It changes no result either."""
        return _read_environment_integer("MATFUSE_RESIDENT_MB", 2048) << 20

    @property
    def cache_byte_limit(self) -> int:
        """The largest size of the feature cache between stages. 0 disables it. It changes no result either."""
        return _read_environment_integer("MATFUSE_CACHE_MB", 2048) << 20

    def autocast(self) -> torch.autocast:
        is_enabled = self.device.type == "cuda" and self.dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, is_enabled)

    def all_gather[T](self, value: T) -> list[T]:
        """Return every rank's `value`, in rank order."""
        values = [value] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(values, value)
        return values

    def synchronize_ranks(self) -> None:
        """Block until every rank has made this call."""
        self.all_gather(None)

    def get_environment(self) -> dict[str, Any]:
        """Return the hardware, precision, parallelism and library versions, all of which affect rounding."""
        versions = {library: version(library) for library in _RECORDED_LIBRARIES}
        return {
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
            "precision": str(self.dtype).removeprefix("torch."),
            "threads": torch.get_num_threads(),
            "processes": self.world_size,
            "versions": {"python": platform.python_version(), **versions},
        }


def _read_environment_integer(name: str, default: int) -> int:
    value = os.environ.get(name, str(default))
    if not value.isdecimal():
        raise MatfuseError(f"{name} must be a non-negative integer, got '{value}'.")
    return int(value)
