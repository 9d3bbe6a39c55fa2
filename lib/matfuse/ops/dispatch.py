"""Selection of the back end that implements each operator.

An operator is written once in plain PyTorch, under `@dispatch`. That implementation is the `tensor` back end. A module
of `matfuse.ops.backends` overrides it by defining a function of the same name and signature, which may return
`NotImplemented` for arguments that it does not support.
"""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Literal, cast, get_args

import torch
from torch import Tensor

from matfuse.errors import MatfuseError

Backend = Literal["fused", "triton", "tensor", "reference"]
"""`fused`: the fastest verified implementation for the device. `triton`: Triton kernels on a GPU.
`tensor`: the same algebra in plain PyTorch. `reference`: the textbook formulas on torch-cluster and torch-scatter."""

_active_backend: Backend = "fused"


def get_backend() -> Backend:
    return _active_backend


def set_backend(name: Backend) -> None:
    """Select the back end for this process."""
    global _active_backend
    if name not in get_args(Backend):
        raise ValueError(f"The back end must be one of {', '.join(get_args(Backend))}, got {name!r}.")
    _active_backend = name


@contextmanager
def use_backend(name: Backend) -> Iterator[None]:
    """Select the back end for the duration of a `with` block."""
    previous = _active_backend
    set_backend(name)
    try:
        yield
    finally:
        set_backend(previous)


def dispatch[Operator: Callable[..., Any]](default: Operator) -> Operator:
    """Let back ends override `default`. The device and dtype of its first argument take part in the selection."""

    @functools.wraps(default)
    def call_implementation(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        override = getattr(_import_overrides(x), default.__name__, None)
        result = NotImplemented if override is None else override(x, *args, **kwargs)
        return default(x, *args, **kwargs) if result is NotImplemented else result

    return cast(Operator, call_implementation)


def _import_overrides(x: Tensor) -> ModuleType | None:
    """Return the module of overrides for `x`. Each is imported on first use, because its library is slow to load."""
    match _active_backend, x.is_cpu, x.dtype:
        case "reference", _, _:
            from matfuse.ops.backends import reference

            return reference
        case "fused", True, torch.float32:
            from matfuse.ops.backends import numba

            return numba
        case "fused", True, torch.float64:
            from matfuse.ops.backends import scipy

            return scipy
        case "triton", True, _ if os.environ.get("TRITON_INTERPRET") != "1":
            raise MatfuseError(
                "runtime.ops is 'triton', which needs a GPU, but the device is the CPU. Set runtime.ops to 'fused'."
            )
        case "triton", _, torch.float32:
            from matfuse.ops.backends import triton

            return triton
    return None
