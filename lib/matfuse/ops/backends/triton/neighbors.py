"""Exact neighbour search over ragged clouds, without a distance matrix in memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from matfuse.ops.backends.triton.launch import launch_kernel
from matfuse.ops.structures import CloudBatch, Graph

_MAX_K = 64  # A query's k best keys must fit in registers.
_MAX_SPATIAL_DIMENSIONS = 8
_WARP_COUNT = 2
_BLOCK_QUERIES = 32 * _WARP_COUNT
_BLOCK_POINTS = 32  # Fewer than the threads, or Triton would lay the threads out along the points.
_BLOCK_OFFSETS = 1024
_INFINITY_BITS = tl.constexpr(0x7F800000)
_INDEX_MASK = tl.constexpr(0x7FFFFFFF)


def search_knn(x: Tensor, k: int, batch: CloudBatch) -> Tensor:
    if not 1 < k <= _MAX_K:
        return NotImplemented
    return search_points(x, batch, x, batch.ptr, k, is_self_search=True)


def search_points(
    queries: Tensor, query_batch: CloudBatch, points: Tensor, ptr: Tensor, k: int, is_self_search: bool
) -> Tensor:
    """Return (Q, k) int32 indices of each query's nearest `points`. Cloud c holds `points[ptr[c]:ptr[c + 1]]`."""
    query_count, dimensions = queries.shape
    if dimensions > _MAX_SPATIAL_DIMENSIONS:  # Column-major, so that the threads' loads of one axis coalesce.
        queries = queries.new_empty_strided(queries.shape, (1, query_count)).copy_(queries)
    neighbors = queries.new_empty(query_count, k, dtype=torch.int32)
    launch_kernel(
        _search_kernel,
        (query_count // _BLOCK_QUERIES + query_batch.count,),
        queries,
        query_batch.ptr,
        points.contiguous(),
        ptr,
        neighbors,
        query_batch.count,
        *queries.stride(),
        DIMENSIONS=dimensions,
        K=k,
        IS_SELF_SEARCH=is_self_search,
        BLOCK_QUERIES=_BLOCK_QUERIES,
        BLOCK_POINTS=_BLOCK_POINTS,
        num_warps=_WARP_COUNT,
        # As on a CPU, rounding each square keeps the mirror-image neighbours of a grid tied.
        enable_fp_fusion=dimensions > _MAX_SPATIAL_DIMENSIONS,
    )
    return neighbors


def compute_edge_offsets(x: Tensor, graph: Graph) -> Tensor:
    if x.requires_grad:
        return NotImplemented
    offsets = x.new_empty(*graph.neighbors.shape, x.shape[1])
    launch_kernel(
        _offsets_kernel,
        (triton.cdiv(offsets.numel(), _BLOCK_OFFSETS),),
        x.contiguous(),
        graph.neighbors,
        offsets,
        offsets.numel(),
        *offsets.shape[1:],
        _BLOCK_OFFSETS,
    )
    return offsets


@triton.jit
def _find_best_key(distance_bits, point):
    """Return each query's lowest key. Non-negative floats order like their bits, so a key is (distance, index)."""
    minimum = tl.min(distance_bits, 0, keep_dims=True)
    index = tl.min(tl.where(distance_bits == minimum, point, _INDEX_MASK), 0, keep_dims=True)
    return (minimum.to(tl.int64) << 32) | index.to(tl.int64)


@triton.jit
def _insert_key(keys, key, KEY_COUNT: tl.constexpr):
    """Insert `key` into the ascending tuple `keys` and drop the highest, without a branch."""
    result = ()
    for rank in tl.static_range(KEY_COUNT):
        result += (tl.minimum(keys[rank], key),)  # type: ignore[assignment]
        key = tl.maximum(keys[rank], key)
    return result


@triton.jit
def _locate_block(query_starts_ptr, cloud_count, BLOCK_QUERIES: tl.constexpr):
    """Return this program's cloud and its block in it. Cloud c starts at program starts[c] // BLOCK_QUERIES + c."""
    cloud = cloud_count * 0
    upper_bound = cloud_count
    while upper_bound - cloud > 1:
        middle = (cloud + upper_bound) // 2
        has_started = tl.load(query_starts_ptr + middle) // BLOCK_QUERIES + middle <= tl.program_id(0)
        cloud = tl.where(has_started, middle, cloud)
        upper_bound = tl.where(has_started, upper_bound, middle)
    return cloud, tl.program_id(0) - cloud - tl.load(query_starts_ptr + cloud).to(tl.int32) // BLOCK_QUERIES


@triton.jit(do_not_specialize=["cloud_count"], do_not_specialize_on_alignment=["query_axis_stride"])
def _search_kernel(
    queries_ptr,
    query_starts_ptr,
    points_ptr,
    point_starts_ptr,
    neighbors_ptr,
    cloud_count,
    query_stride,
    query_axis_stride,
    DIMENSIONS: tl.constexpr,
    K: tl.constexpr,
    IS_SELF_SEARCH: tl.constexpr,
    BLOCK_QUERIES: tl.constexpr,
    BLOCK_POINTS: tl.constexpr,
):
    """neighbors[q] = the K points p of q's cloud with the lowest (sum_d (q_d - p_d)^2, p).

    Each thread holds one query, its distances to a tile of points and its sorted keys in registers, so reductions need
    no communication. A tile's points are inserted, best first, until no query of the block has a better one.
    """
    cloud, block = _locate_block(query_starts_ptr, cloud_count, BLOCK_QUERIES)
    first_query = tl.load(query_starts_ptr + cloud).to(tl.int32) + block * BLOCK_QUERIES
    query_stop = tl.load(query_starts_ptr + cloud + 1).to(tl.int32)
    if first_query >= query_stop:
        return
    unclamped_query = first_query + tl.arange(0, BLOCK_QUERIES)[None, :]
    query = tl.minimum(unclamped_query, query_stop - 1)
    start = tl.load(point_starts_ptr + cloud).to(tl.int32)
    stop = tl.load(point_starts_ptr + cloud + 1).to(tl.int32)

    KEY_COUNT: tl.constexpr = K - IS_SELF_SEARCH
    keys = (tl.full(query.shape, _INFINITY_BITS << 32, tl.int64),) * KEY_COUNT
    tile_count = tl.cdiv(stop - start, BLOCK_POINTS)
    # Starting at the queries' own tile tightens the bound early if the points are in raster order.
    first_tile = (first_query - start) // BLOCK_POINTS if IS_SELF_SEARCH else 0
    for step in range(tile_count):
        point = start + (first_tile + step) % tile_count * BLOCK_POINTS + tl.arange(0, BLOCK_POINTS)[:, None]
        query_ptrs = queries_ptr + query.to(tl.int64) * query_stride
        point_ptrs = points_ptr + tl.minimum(point, stop - 1).to(tl.int64) * DIMENSIONS
        distance = tl.zeros((BLOCK_POINTS, BLOCK_QUERIES), tl.float32)
        for _ in tl.range(DIMENSIONS, loop_unroll_factor=min(DIMENSIONS, 8)):
            difference = tl.load(query_ptrs) - tl.load(point_ptrs)
            distance += difference * difference
            query_ptrs += query_axis_stride
            point_ptrs += 1
        is_candidate = (point < stop) & (distance < float("inf"))
        if IS_SELF_SEARCH:
            is_candidate &= point != query
        distance_bits = tl.where(is_candidate, distance.to(tl.int32, bitcast=True), _INFINITY_BITS)
        best_key = _find_best_key(distance_bits, point)
        while tl.max((best_key < keys[KEY_COUNT - 1]).to(tl.int32)) > 0:
            keys = _insert_key(keys, best_key, KEY_COUNT)
            distance_bits = tl.where(point == best_key.to(tl.int32), _INFINITY_BITS, distance_bits)
            best_key = _find_best_key(distance_bits, point)

    row_ptrs = neighbors_ptr + query.to(tl.int64) * K
    padding = query if IS_SELF_SEARCH else start
    if IS_SELF_SEARCH:
        tl.store(row_ptrs, query, mask=unclamped_query < query_stop)
    for rank in tl.static_range(KEY_COUNT):
        neighbor = tl.where(keys[rank] >> 32 < _INFINITY_BITS, keys[rank].to(tl.int32), padding)
        tl.store(row_ptrs + (K - KEY_COUNT + rank), neighbor, mask=unclamped_query < query_stop)


@triton.jit(do_not_specialize=["element_count"])
def _offsets_kernel(
    x_ptr, neighbors_ptr, offsets_ptr, element_count, K: tl.constexpr, CHANNELS: tl.constexpr, BLOCK: tl.constexpr
):
    """offsets[i, s] = x[i] - x[neighbors[i, s]], one element to a lane."""
    element = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = element < element_count
    edge = element // CHANNELS
    channel = element % CHANNELS
    source = tl.load(neighbors_ptr + edge, mask=mask, other=0).to(tl.int64)
    x_i = tl.load(x_ptr + edge // K * CHANNELS + channel, mask=mask)
    x_j = tl.load(x_ptr + source * CHANNELS + channel, mask=mask)
    tl.store(offsets_ptr + element, x_i - x_j, mask=mask)
