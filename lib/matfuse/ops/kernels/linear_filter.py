"""out_i = A . M_i, with the moments M_i = mean_j x_j (x) h_ij, for one block of an AGC's nodes.

A is applied once for each node instead of each edge. The moments are computed for a few input channels at a time, so
that they stay in cache. `kernels.agc` gives the shapes.
"""

import numpy as np

from matfuse.ops.kernels.jit import jit_inline, jit_subroutine
from matfuse.ops.kernels.matmul import matmul, matmul_add, matmul_transposed


@jit_inline
def _compute_moments(x_j: np.ndarray, h: np.ndarray, k: int, moments: np.ndarray) -> None:
    for n in range(len(h) // k):
        matmul(x_j[n * k : (n + 1) * k].T, h[n * k : (n + 1) * k], moments[n])


@jit_subroutine
def apply_linear_filter(
    x_j: np.ndarray, h: np.ndarray, panels: np.ndarray, moments: np.ndarray, flat_moments: np.ndarray, out: np.ndarray
) -> None:
    """`flat_moments` is a view of the buffer `moments`, with one row per node."""
    _, channel_tile, hidden_size = moments.shape
    for low in range(0, x_j.shape[1], channel_tile):
        high = min(low + channel_tile, x_j.shape[1])
        _compute_moments(x_j[:, low:high], h, len(h) // len(out), moments)
        tile_moments = flat_moments[: len(out), : (high - low) * hidden_size]
        for p in range(len(panels)):
            matmul_add(tile_moments, panels[p, low * hidden_size :], out[:, p * panels.shape[2] :])


@jit_subroutine
def backpropagate_linear_filter(
    x_j: np.ndarray,
    h: np.ndarray,
    last: np.ndarray,
    moments: np.ndarray,
    d_out: np.ndarray,
    d_x_j: np.ndarray,
    d_h: np.ndarray,
    d_last: np.ndarray,
) -> None:
    node_count = len(d_out)
    k = len(h) // node_count
    channel_tile = moments.shape[1]
    for low in range(0, x_j.shape[1], channel_tile):
        high = min(low + channel_tile, x_j.shape[1])
        _compute_moments(x_j[:, low:high], h, k, moments)
        for c in range(low, high):
            matmul_add(d_out.T, moments[:node_count, c - low], d_last[c])
            matmul(d_out, last[c], moments[:node_count, c - low])  # Overwrites the moments with their gradient.
        for n in range(node_count):
            start, stop = n * k, (n + 1) * k
            d_moments = moments[n, : high - low]
            if low == 0:
                matmul(x_j[start:stop, low:high], d_moments, d_h[start:stop])
            else:
                matmul_add(x_j[start:stop, low:high], d_moments, d_h[start:stop])
            if len(d_x_j):
                matmul_transposed(h[start:stop], d_moments, d_x_j[start:stop, low:high])
