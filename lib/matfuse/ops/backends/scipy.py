"""The `fused` back end for float64 on a CPU: neighbour search on SciPy's k-d tree, with ties ordered by index."""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from matfuse.ops.structures import CloudBatch

__all__ = ["search_knn", "search_nearest"]

_MAX_CHUNK_ELEMENTS = 1 << 24
_TIE_TOLERANCE = 1e-12  # Relative. The tree rounds its distances differently from NumPy.


def search_knn(x: Tensor, k: int, batch: CloudBatch) -> Tensor:
    if not x.isfinite().all():
        return NotImplemented
    neighbors = torch.arange(len(x))[:, None].repeat(1, k)
    for start, stop in pairwise(batch.ptr.unique().tolist()):
        points = x[start:stop].detach().numpy()
        local = _search_cloud(points, np.arange(len(points)), points, min(k, len(points)))
        neighbors[start:stop, : local.shape[1]] = start + local
    return neighbors


def search_nearest(
    queries: Tensor, query_batch: CloudBatch, points: Tensor, batch: CloudBatch, order: Tensor
) -> Tensor:
    nearest = torch.empty_like(order)
    for cloud in query_batch.index.unique_consecutive():
        rows = slice(*query_batch.ptr[cloud : cloud + 2].tolist())
        start, stop = batch.ptr[cloud : cloud + 2].tolist()
        self_index = np.full(len(queries[rows]), -1)
        nearest[rows] = start + _search_cloud(queries[rows].numpy(), self_index, points[start:stop].numpy(), 1)[:, 0]
    return nearest


def _search_cloud(queries: np.ndarray, self_index: np.ndarray, points: np.ndarray, k: int) -> Tensor:
    """Return (Q, k) indices: `self_index` first, then by distance, then by index.

    The tree orders ties arbitrarily, so a query's candidates double until the farthest lies beyond the k-th.
    """
    tree = KDTree(points)
    neighbors = np.empty((len(queries), k), np.int64)
    is_pending = np.ones(len(queries), bool)
    candidate_count = k + 1
    while is_pending.any():
        candidate_count = min(candidate_count, len(points))
        chunk_size = max(1, _MAX_CHUNK_ELEMENTS // (candidate_count * points.shape[1]))
        pending = np.flatnonzero(is_pending)
        for rows in np.split(pending, range(chunk_size, len(pending), chunk_size)):
            _, candidates = tree.query(queries[rows], candidate_count, workers=torch.get_num_threads())
            candidates = candidates.reshape(len(rows), -1)
            distances = np.square(queries[rows, None] - points[candidates]).sum(2)
            distances[candidates == self_index[rows, None]] = -1
            neighbors[rows] = np.take_along_axis(candidates, np.lexsort((candidates, distances))[:, :k], 1)
            distances.sort()
            is_tied = distances[:, k - 1] >= distances[:, -1] * (1 - _TIE_TOLERANCE)
            is_pending[rows] = is_tied & (candidate_count < len(points))
        candidate_count *= 2
    return torch.from_numpy(neighbors)
