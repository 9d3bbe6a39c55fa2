"""Shorten the start-up and the exit of a command, which take longer than the prediction of one capture."""

import atexit
import gc
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_COLLECTION_THRESHOLD = 200_000  # Allocations between collections of the youngest generation.
_MAX_DENSE_POINT_PAIRS = 2**23  # 32 clouds of 512 points.


def reduce_garbage_collection() -> None:
    """Collect rarely, and not at exit. Importing PyTorch creates many objects, and almost none becomes garbage."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # timm imports it, and its bindings warn about each object that is left at exit.
        gc.freeze()


def use_cheapest_backend(metadata: dict[str, Any], patch_count: int) -> AbstractContextManager[None]:
    """Select the `tensor` back end if the model file's `metadata` and `patch_count` give few, small clouds.

    Loading Numba takes over a second, or much longer if it must compile. The `tensor` back end needs no loading, but
    its neighbour search is quadratic in the number of points.
    """
    from matfuse.ops.dispatch import use_backend

    point_count = metadata.get("cloud", {}).get("points", 0)
    return use_backend("tensor") if patch_count * point_count**2 <= _MAX_DENSE_POINT_PAIRS else nullcontext()
