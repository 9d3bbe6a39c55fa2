"""out[s] = sum or argmax of the rows x[i] with index[i] = s.

One thread visits the rows in order, so sums are bitwise reproducible. Rows are contiguous, so the loop over channels is
vectorised. In the sum, an unsigned segment index spares LLVM Numba's wraparound of negative indices.
"""

import numpy as np

from matfuse.ops.kernels.jit import jit_serial
from matfuse.ops.kernels.simd import LANES, load, load_partial, maximum, store, where_positive

MAX_ARGMAX_ROWS = 2**24
"""float32 holds every row index below this."""


@jit_serial
def sum_segments(x: np.ndarray, index: np.ndarray, segment_count: int) -> np.ndarray:
    """x (N, C), index (N,) -> (segment_count, C)."""
    sums = np.zeros((segment_count, x.shape[1]), np.float32)
    for i in range(len(x)):
        segment = np.uint64(index[i])
        for c in range(x.shape[1]):
            sums[segment, c] += x[i, c]
    return sums


@jit_serial
def argmax_segments(x: np.ndarray, index: np.ndarray, segment_count: int) -> np.ndarray:
    """x (N, C), index (N,) -> (segment_count, C): the lowest row that attains each maximum, as a float32.

    Explicit vectors avoid a branch for each value, which LLVM would emit and the CPU would often mispredict.
    """
    width = (x.shape[1] + LANES - 1) // LANES * LANES
    maxima = np.full((segment_count, width), -np.inf, np.float32)
    argmax = np.zeros((segment_count, width), np.float32)
    for i in range(len(x) - 1, -1, -1):
        segment = index[i]
        for c in range(0, x.shape[1], LANES):
            values, previous = load_partial(x, (i, c), x.shape[1] - c), load(maxima, (segment, c))
            store(argmax, (segment, c), where_positive(previous - values, load(argmax, (segment, c)) - i) + i)
            store(maxima, (segment, c), maximum(previous, values))
    return argmax[:, : x.shape[1]]
