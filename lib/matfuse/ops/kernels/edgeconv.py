"""sums_i = sum_j b_j, maxima_i = max_j b_j and argmax_i = the lowest j that attains it, over the neighbours j of i.

Rows are contiguous and the loop over channels is innermost and branchless, so LLVM vectorises it. Nothing is stored
per edge.

Shapes: b, sums, maxima and argmax (N, C); neighbors (N, k). Slot 0 of `neighbors` is the node itself, and a
repetition of it marks the start of the padding.
"""

import numpy as np
from numba import prange

from matfuse.ops.kernels.jit import jit_parallel, jit_subroutine
from matfuse.ops.kernels.simd import allocate_aligned


@jit_subroutine
def _reduce_node(
    b: np.ndarray, neighbors: np.ndarray, sums: np.ndarray, maxima: np.ndarray, argmax: np.ndarray
) -> None:
    """Fill one node's row of each output from its `neighbors` (k,)."""
    b_i = b[neighbors[0]]
    for c in range(len(b_i)):
        sums[c] = b_i[c]
        maxima[c] = b_i[c]
        argmax[c] = neighbors[0]
    for slot in range(1, len(neighbors)):
        if neighbors[slot] == neighbors[0]:
            break
        j = np.int32(neighbors[slot])
        b_j = b[neighbors[slot]]
        for c in range(len(b_j)):
            value, maximum, index = b_j[c], maxima[c], argmax[c]
            sums[c] += value
            maxima[c] = max(value, maximum)
            argmax[c] = j if (value > maximum) | ((value == maximum) & (j < index)) else index


@jit_parallel
def reduce_neighbors(b: np.ndarray, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `sums`, `maxima` and `argmax`."""
    sums = np.empty_like(b)
    maxima = np.empty_like(b)
    argmax = np.empty(b.shape, np.int32)
    for i in prange(len(b)):
        _reduce_node(b, neighbors[i], sums[i], maxima[i], argmax[i])
    return sums, maxima, argmax


@jit_subroutine
def _scatter_gradients(
    d_sums: np.ndarray, d_maxima: np.ndarray, argmax: np.ndarray, neighbors: np.ndarray, start: int, d_b: np.ndarray
) -> None:
    """Accumulate into `d_b`, whose column 0 is channel `start`."""
    for i in range(len(neighbors)):
        d_sums_i, d_maxima_i, argmax_i = d_sums[i, start:], d_maxima[i, start:], argmax[i, start:]
        for slot in range(neighbors.shape[1]):
            if slot and neighbors[i, slot] == i:
                break
            d_b_j = d_b[neighbors[i, slot]]
            for c in range(len(d_b_j)):
                d_b_j[c] += d_sums_i[c]
        for c in range(d_b.shape[1]):
            d_b[np.uint64(argmax_i[c]), c] += d_maxima_i[c]


@jit_parallel
def compute_gradient(
    d_sums: np.ndarray, d_maxima: np.ndarray, argmax: np.ndarray, neighbors: np.ndarray, thread_count: int
) -> np.ndarray:
    """The gradient of `b`. Each thread accumulates a range of channels in a private buffer, to avoid false sharing."""
    d_b = np.empty_like(d_sums)
    channel_count = d_sums.shape[1]
    for thread in prange(thread_count):
        start = thread * channel_count // thread_count
        stop = (thread + 1) * channel_count // thread_count
        buffer = allocate_aligned((len(d_b), np.int64(stop - start)))
        buffer.fill(0)
        _scatter_gradients(d_sums, d_maxima, argmax, neighbors, start, buffer)
        for i in range(len(buffer)):
            d_b_i = d_b[i, start:]
            for c in range(buffer.shape[1]):
                d_b_i[c] = buffer[i, c]
    return d_b
