"""Avoid compiling kernels for a dataset that is too small to repay it."""

from contextlib import AbstractContextManager, nullcontext

from matfuse.io.store import Store
from matfuse.ops.dispatch import get_backend, use_backend
from matfuse.runtime import Runtime

# Numba compiles for about 25 s, and then halves the time of a step. Up to this size, training saves less than that.
_MAX_POINT_COUNT = 100_000


def select_backend_for_size(store: Store, runtime: Runtime) -> AbstractContextManager[None]:
    """Replace the CPU's `fused` back end with `tensor` in a `with` block, if the clouds behind `store` are few.

    The choice ignores whether the kernels are cached already, so that a stage's bytes depend on its inputs alone.
    """
    cloud = store.metadata.get("cloud")
    is_small = cloud and len(store.samples) * cloud["points"] <= _MAX_POINT_COUNT
    is_compiled = get_backend() == "fused" and runtime.device.type == "cpu"
    return use_backend("tensor") if is_small and is_compiled else nullcontext()
