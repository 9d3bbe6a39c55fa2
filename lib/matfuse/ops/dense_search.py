"""Exact neighbour search in plain PyTorch, on clouds padded to one length and in chunks that bound the memory."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from matfuse.ops.structures import CloudBatch

_MAX_CHUNK_ELEMENTS = 1 << 25
_MAX_EXHAUSTIVE_DIMENSIONS = 8
_UNCERTAIN = -(1 << 62)  # Stays negative when a cloud's first row is added to it.

type _ChunkSearch = Callable[[Tensor, Tensor, Tensor, Tensor, int], Tensor]
"""queries (B, Q, D), self_index (B, Q, 1), points (B, n, D), sizes (B, 1, 1), k <= n -> (B, Q, k) indices in [0, n)."""


def search_dense(
    queries: Tensor, query_batch: CloudBatch, self_index: Tensor, points: Tensor, batch: CloudBatch, k: int
) -> Tensor:
    """Return each query's k nearest points within its cloud: `self_index` first, then by distance, then by index.

    `self_index` is -1 for a query that is not among the points. A row's first entry pads it to length k.

    Shapes: queries (Q, D), self_index (Q,), points (N, D) -> (Q, k).
    """
    if points.shape[1] <= _MAX_EXHAUSTIVE_DIMENSIONS or points.dtype == torch.float64:
        return _search_chunks(_search_exhaustive, queries, query_batch, self_index, points, batch, k)
    neighbors = _search_chunks(_search_shortlist, queries, query_batch, self_index, points, batch, k)
    rows = (neighbors[:, 0] < 0).nonzero()[:, 0]
    if len(rows):
        row_batch = CloudBatch(query_batch.index[rows], batch.count)
        neighbors[rows] = _search_chunks(
            _search_exhaustive, queries[rows], row_batch, self_index[rows], points, batch, k
        )
    return neighbors


def _search_chunks(
    search: _ChunkSearch,
    queries: Tensor,
    query_batch: CloudBatch,
    self_index: Tensor,
    points: Tensor,
    batch: CloudBatch,
    k: int,
) -> Tensor:
    rows, _, sizes = batch.padding
    query_rows, query_positions, _ = query_batch.padding
    first_rows = rows[:, :1, None]
    padded_points = points[rows]
    padded_queries = padded_points if queries is points else queries[query_rows]
    local_self_index = self_index[query_rows.unsqueeze(2)] - first_rows
    column_count = min(k, rows.shape[1])
    elements_per_query = batch.count * max(rows.shape[1], 2 * k * points.shape[1])
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // elements_per_query)
    chunks = zip(padded_queries.split(chunk_size, 1), local_self_index.split(chunk_size, 1), strict=True)
    local_index = torch.cat([search(*chunk, padded_points, sizes, column_count) for chunk in chunks], 1)
    local_index = local_index.where(local_index < sizes, local_index[:, :, :1])
    neighbors = (local_index + first_rows).flatten(0, 1).index_select(0, query_positions)
    if column_count == k:
        return neighbors
    return torch.cat([neighbors, neighbors[:, :1].expand(-1, k - column_count)], 1)


def _search_exhaustive(queries: Tensor, self_index: Tensor, points: Tensor, sizes: Tensor, k: int) -> Tensor:
    distances = queries.new_zeros(*queries.shape[:2], points.shape[1])
    for query_axis, point_axis in zip(queries.unsqueeze(2).unbind(3), points.unsqueeze(1).unbind(3), strict=True):
        distances += (query_axis - point_axis).square_()
    index = torch.arange(points.shape[1], device=points.device)
    return _select_nearest(_mask_distances(distances, index, self_index, sizes), index, k)


def _search_shortlist(queries: Tensor, self_index: Tensor, points: Tensor, sizes: Tensor, k: int) -> Tensor:
    """Rank only the 2k points with the lowest bounds. A row is `_UNCERTAIN` if another point could belong in it."""
    index = torch.arange(points.shape[1], device=points.device)
    bounds = _mask_distances(_compute_lower_bounds(queries, points), index, self_index, sizes)
    candidates = _select_nearest(bounds, index, min(2 * k, len(index)))
    cloud = torch.arange(len(points), device=points.device)[:, None, None]
    distances = (queries[:, :, None] - points[cloud, candidates]).square_().sum(3)
    distances = _mask_distances(distances, candidates, self_index, sizes)
    closer_count = (distances < bounds.gather(2, candidates[:, :, -1:])).sum(2, keepdim=True)
    is_certain = (closer_count >= k) | (sizes <= 2 * k)
    return _select_nearest(distances, candidates, k).where(is_certain, _UNCERTAIN)


def _compute_lower_bounds(queries: Tensor, points: Tensor) -> Tensor:
    """Return |q|^2 + |p|^2 - 2 q.p from one matrix product, less the worst case of its rounding error."""
    center = points[:, :1]
    queries = queries - center
    points = points - center
    relative_error = (2 * points.shape[2] + 8) * torch.finfo(points.dtype).eps
    with torch.autocast(points.device.type, enabled=False):
        norms = queries.square().sum(2)[:, :, None] + points.square().sum(2)[:, None]
        return norms.baddbmm_(queries, points.mT, beta=1 - relative_error, alpha=-2).clamp_(min=0)


def _mask_distances(distances: Tensor, index: Tensor, self_index: Tensor, sizes: Tensor) -> Tensor:
    """Rank the query itself first, and NaN and padding last, in place."""
    distances.nan_to_num_(nan=math.inf, posinf=math.inf)
    return distances.masked_fill_(index >= sizes, math.inf).masked_fill_(index == self_index, -1)


def _select_nearest(distances: Tensor, index: Tensor, k: int) -> Tensor:
    """Return the first k entries of `index` in the order of (distance, index). For float64 it must be 0, 1, 2, ..."""
    if distances.dtype == torch.float32:
        # Non-negative floats order like their bits, so one int64 holds the whole sort key.
        keys = (distances.view(torch.int32).long() << 32) | index
        return keys.topk(k, largest=False).values & 0xFFFFFFFF
    threshold = distances.topk(k, largest=False).values[:, :, -1:]
    side = (distances > threshold).long() - (distances < threshold).long()
    nearest = (side * len(index) + index).topk(k, largest=False).indices
    return nearest.gather(2, distances.gather(2, nearest).argsort(dim=2, stable=True))
