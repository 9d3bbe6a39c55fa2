"""out_i = mean_j x_j W(e_ij), with W(e) = A h or tanh(A h + b), and h = ReLU(first layer of e).

Each thread takes a range of nodes and processes it in blocks whose hidden units fit in cache. Nothing is stored per
edge: the backward pass recomputes the hidden units.

A is repacked into panels one register tile wide, so that a product reads it contiguously.

Shapes: x (N, C); edges (N, k, E); neighbors (N, k); first (E + 1, H), with the bias as its last row; last (C, O, H),
which is A; panels (O / W, C * H, W) for a tile width W; bias (C, O), which is b, or None for the linear filter.
Numba prunes the branches on `bias is None`, so it compiles only the filter that is used.
"""

import math

import numpy as np
from numba import prange

from matfuse.ops.kernels.jit import forbid_code_growth, jit_allocator, jit_inline, jit_parallel, jit_subroutine
from matfuse.ops.kernels.linear_filter import apply_linear_filter, backpropagate_linear_filter
from matfuse.ops.kernels.matmul import matmul_add, matmul_relu, matmul_transposed
from matfuse.ops.kernels.simd import (
    HAS_AVX512,
    LANES,
    allocate_aligned,
    load,
    load_partial,
    store,
    where_positive,
)
from matfuse.ops.kernels.tanh_filter import apply_tanh_filter, backpropagate_tanh_filter

_REGISTER_ROWS = 6  # Of one register tile in a matrix product.
_TUNED_HIDDEN_SIZE = 128


@jit_inline
def _choose_tiling(last: np.ndarray, bias: np.ndarray | None) -> tuple[int, int]:
    """Return the nodes in a block, and the input channels whose moments are computed at once.

    With fewer hidden units, more of both fit in cache, and larger products amortise their calls. A large linear filter
    is bound by memory bandwidth, so more nodes reuse each pass over it.
    """
    scale = max(1, _TUNED_HIDDEN_SIZE // last.shape[2])
    block_size = 48 if bias is None and (last.size > 1 << 15 or scale >= 4) else 12
    return block_size, min(_REGISTER_ROWS * scale, len(last))


@jit_inline
def _count_neighbors(neighbors: np.ndarray, i: int) -> int:
    """The degree of node `i`. In a cloud of fewer than k points, `i` itself pads the trailing slots."""
    degree = neighbors.shape[1]
    while degree > 1 and neighbors[i, degree - 1] == i:
        degree -= 1
    return degree


@jit_allocator
def _allocate_padded_rows(row_count: int, width: int) -> np.ndarray:
    """(row_count, width), with each row padded to whole vectors, so that a store may overrun it."""
    return allocate_aligned((row_count, (width + LANES - 1) // LANES * LANES))[:, :width]


@jit_subroutine
def _gather_block(
    x: np.ndarray,
    edges: np.ndarray,
    neighbors: np.ndarray,
    first: np.ndarray,
    start: int,
    x_j: np.ndarray,
    e: np.ndarray,
    h: np.ndarray,
) -> None:
    """For each edge of the block at node `start`, fill `x_j` (divided by the degree), `e` (ending in 1) and `h`."""
    forbid_code_growth()
    in_channels = x.shape[1]
    _, k, edge_channels = edges.shape
    for n in range(len(x_j) // k):
        degree = _count_neighbors(neighbors, start + n)
        for slot in range(k):
            weight = np.float32(slot < degree) / np.float32(degree)
            edge, source = n * k + slot, neighbors[start + n, slot]
            for c in range(0, in_channels, LANES):
                store(x_j, (edge, c), load_partial(x, (source, c), in_channels - c) * weight)
            for a in range(edge_channels):
                e[edge, a] = edges[start + n, slot, a]
            e[edge, edge_channels] = 1
    matmul_relu(e, first, h)


@jit_subroutine
def _backpropagate_relu(h: np.ndarray, d_h: np.ndarray) -> None:
    for edge in range(len(h)):
        for unit in range(0, h.shape[1], LANES):
            store(d_h, (edge, unit), where_positive(load(h, (edge, unit)), load(d_h, (edge, unit))))


@jit_subroutine
def _scatter_to_nodes(d_x_j: np.ndarray, neighbors: np.ndarray, d_x: np.ndarray) -> None:
    """d_x[j] += d_x_j[edge] / degree_i for each edge (i, j), in edge order so that the sums are reproducible."""
    for i in range(len(neighbors)):
        degree = _count_neighbors(neighbors, i)
        for slot in range(degree):
            source, target = d_x_j[i * neighbors.shape[1] + slot], d_x[neighbors[i, slot]]
            for c in range(len(source)):
                target[c] += source[c] * (np.float32(1) / np.float32(degree))


@jit_parallel
def pack_panels(last: np.ndarray) -> np.ndarray:
    """Repack `last` as `panels`, whose rows hold the output channels of one register tile."""
    in_channels, out_channels, hidden_size = last.shape
    width = math.gcd(out_channels, 4 * LANES) if HAS_AVX512 else LANES
    panels = allocate_aligned((out_channels // width, in_channels * hidden_size, width))
    for c in prange(in_channels):
        for p in range(len(panels)):
            for unit in range(hidden_size):
                for lane in range(width):
                    panels[p, c * hidden_size + unit, lane] = last[c, p * width + lane, unit]
    return panels


@jit_parallel
def compute_output(
    x: np.ndarray,
    edges: np.ndarray,
    neighbors: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray | None,
    thread_count: int,
) -> np.ndarray:
    """Return `out` (N, O)."""
    k = neighbors.shape[1]
    in_channels, out_channels, hidden_size = last.shape
    block_size, channel_tile = _choose_tiling(last, bias)
    out = allocate_aligned((len(x), out_channels))
    out.fill(0)
    for thread in prange(thread_count):
        x_j = _allocate_padded_rows(block_size * k, in_channels)
        e = allocate_aligned((block_size * k, len(first)))
        h = allocate_aligned((block_size * k, hidden_size))
        filters = allocate_aligned((block_size * k, out_channels))
        moments = allocate_aligned((block_size, channel_tile, hidden_size))
        flat_moments = moments.reshape(block_size, -1)
        thread_stop = (thread + 1) * len(x) // thread_count
        for start in range(thread * len(x) // thread_count, thread_stop, block_size):
            stop = min(start + block_size, thread_stop)
            edge_count = (stop - start) * k
            block_x_j, block_h = x_j[:edge_count], h[:edge_count]
            _gather_block(x, edges, neighbors, first, start, block_x_j, e[:edge_count], block_h)
            if bias is None:
                apply_linear_filter(block_x_j, block_h, panels, moments, flat_moments, out[start:stop])
            else:
                apply_tanh_filter(block_x_j, block_h, panels, bias, filters, out[start:stop])
    return out


@jit_parallel
def compute_gradients(
    x: np.ndarray,
    edges: np.ndarray,
    neighbors: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray | None,
    d_out: np.ndarray,
    d_x: np.ndarray,
    d_edges: np.ndarray,
    d_first: np.ndarray,
    d_last: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    """Fill `d_x` (N, C) and `d_edges` (N * k, E), unless they are empty, and the gradients of the weights.

    Those have a leading axis of one partial sum per thread. All but `d_edges` must start at zero.
    """
    k = neighbors.shape[1]
    in_channels, out_channels, hidden_size = last.shape
    block_size, channel_tile = _choose_tiling(last, bias)
    thread_count = len(d_last)
    d_x_j = allocate_aligned((len(d_x) * k, in_channels))
    for thread in prange(thread_count):
        x_j_buffer = _allocate_padded_rows(block_size * k, in_channels)
        e_buffer = allocate_aligned((block_size * k, len(first)))
        h_buffer = allocate_aligned((block_size * k, hidden_size))
        d_h_buffer = allocate_aligned((block_size * k, hidden_size))
        filters_buffer = allocate_aligned((block_size * k, out_channels))
        moments = allocate_aligned((block_size, channel_tile, hidden_size))
        thread_stop = (thread + 1) * len(x) // thread_count
        for start in range(thread * len(x) // thread_count, thread_stop, block_size):
            stop = min(start + block_size, thread_stop)
            edge_count = (stop - start) * k
            x_j, e = x_j_buffer[:edge_count], e_buffer[:edge_count]
            h, d_h = h_buffer[:edge_count], d_h_buffer[:edge_count]
            block_d_out, block_d_x_j = d_out[start:stop], d_x_j[start * k : stop * k]
            _gather_block(x, edges, neighbors, first, start, x_j, e, h)
            if bias is None:
                backpropagate_linear_filter(x_j, h, last, moments, block_d_out, block_d_x_j, d_h, d_last[thread])
            else:
                filters = filters_buffer[:edge_count]
                backpropagate_tanh_filter(
                    x_j, h, last, panels, bias, filters, block_d_out, block_d_x_j, d_h, d_last[thread], d_bias[thread]
                )
            _backpropagate_relu(h, d_h)
            matmul_add(e.T, d_h, d_first[thread])
            if len(d_edges):
                matmul_transposed(d_h, first[:-1], d_edges[start * k : stop * k])
    if len(d_x):
        _scatter_to_nodes(d_x_j, neighbors, d_x)
