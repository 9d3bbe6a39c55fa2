"""Data structures that operators share. Each index caches what is derived from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor


class Csr(NamedTuple):
    """Compressed sparse rows: segment s holds the rows `order[ptr[s]:ptr[s + 1]]`, in ascending order."""

    order: Tensor | None  # None stands for the identity permutation.
    ptr: Tensor


class Padding(NamedTuple):
    """`x[rows]` pads clouds (N, C) to (B, n, C) with arbitrary rows; `padded.flatten(0, 1)[positions]` undoes it."""

    rows: Tensor  # (B, n)
    positions: Tensor  # (N,)
    sizes: Tensor  # (B, 1, 1): the number of rows before each cloud's padding.


@dataclass(frozen=True, eq=False)
class Segments:
    """A partition of N rows: `index` (N,) holds each row's segment, in [0, `count`). Segments may be empty.

    The range is not checked, because that would read from the device. The kernels rely on it.
    """

    index: Tensor
    count: int

    @cached_property
    def sizes(self) -> Tensor:
        """(count,): the number of rows in each segment."""
        if self.index.is_cpu:
            return torch.bincount(self.index, minlength=self.count)
        return self.csr.ptr.diff()  # `bincount` would synchronise with the device.

    @cached_property
    def csr(self) -> Csr:
        sorted_index, order = self.index.sort(stable=True)
        return Csr(order, compute_ptr(sorted_index, self.count))


@dataclass(frozen=True, eq=False)
class CloudBatch(Segments):
    """The clouds of a batch: segments whose `index` is sorted. Create one with `to_cloud_batch`."""

    @cached_property
    def ptr(self) -> Tensor:
        """(count + 1,): the first row of each cloud, then the number of rows."""
        return compute_ptr(self.index, self.count)

    @cached_property
    def csr(self) -> Csr:
        return Csr(None, self.ptr)

    @cached_property
    def padding(self) -> Padding:
        """The clouds as a dense (count, size of the largest) layout. Building it reads that size from the device."""
        first_rows = self.ptr.index_select(0, self.index)
        sizes = self.ptr.diff()
        columns = torch.arange(int(sizes.max()), device=self.index.device)
        rows = (self.ptr[:-1, None] + columns).clamp_(max=len(self.index) - 1)
        local_index = torch.arange(len(self.index), device=self.index.device) - first_rows
        return Padding(rows, local_index.add(self.index, alpha=len(columns)), sizes[:, None, None])

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "CloudBatch":
        return CloudBatch(self.index.to(device, non_blocking=non_blocking), self.count)


type BatchLike = Tensor | CloudBatch | None
"""A sorted batch vector (N,) as in PyTorch Geometric, a validated `CloudBatch`, or None for a single cloud."""


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph in which row i of `neighbors` (N, k) lists the sources of node i's edges, as `knn` returns them."""

    neighbors: Tensor

    @cached_property
    def edge_mask(self) -> Tensor:
        """(N, k): false for padding, which repeats a row's first entry in a cloud of fewer than k points."""
        mask = self.neighbors != self.neighbors[:, :1]
        mask[:, 0] = True
        return mask

    @cached_property
    def edges_by_source(self) -> Segments:
        """The N * k edges, padding included, partitioned by their source node."""
        return Segments(self.neighbors.flatten(), len(self.neighbors))


class VoxelGroups(NamedTuple):
    members: Segments  # Each point's group.
    batch: CloudBatch  # Each group's cloud.


class FilterWeights(NamedTuple):
    """The filter network of an AGC, from E edge attributes through H hidden units to a (C, O) matrix."""

    first_weight: Tensor  # (H, E)
    first_bias: Tensor  # (H,)
    last_weight: Tensor  # (C, O, H)
    last_bias: Tensor | None  # (C, O). If present, tanh follows it.


def to_cloud_batch(batch: BatchLike, points: Tensor) -> CloudBatch:
    """Validate `batch` and `points` (N, D), with one read from their device. A `CloudBatch` is returned without one.

    Raises ValueError if `batch` is unsorted or negative, or if `points` is not finite. To keep a GPU from waiting,
    call this on the CPU and move the result with `CloudBatch.to`.
    """
    if points.ndim != 2:
        raise ValueError(f"The points must have shape (N, D), got {tuple(points.shape)}.")
    if batch is None:
        batch = CloudBatch(points.new_zeros(len(points), dtype=torch.long), min(len(points), 1))
        _require_finite(len(points) == 0 or bool(_is_finite(points)))
        return batch
    index = batch.index if isinstance(batch, CloudBatch) else batch
    if index.shape != points.shape[:1] or index.is_floating_point():
        raise ValueError(
            f"batch must be an integer vector of shape ({len(points)},), got {index.dtype} {tuple(index.shape)}."
        )
    if isinstance(batch, CloudBatch):
        return batch
    index = index.long().contiguous()
    if len(index) == 0:
        return CloudBatch(index, 0)
    summary = torch.stack([index[0], index[-1], (index[1:] >= index[:-1]).all(), _is_finite(points)])
    first_cloud, last_cloud, is_sorted, is_finite = summary.tolist()
    if not is_sorted or first_cloud < 0:
        raise ValueError("batch must be sorted and non-negative. Reorder the points by batch.argsort(stable=True).")
    _require_finite(is_finite)
    return CloudBatch(index, last_cloud + 1)


def to_graph(neighbors: Tensor | Graph) -> Graph:
    """Validate `neighbors` (N, k), with one read from its device. A `Graph` is returned without one."""
    if isinstance(neighbors, Graph):
        return neighbors
    if neighbors.ndim != 2 or neighbors.shape[1] == 0 or neighbors.is_floating_point():
        raise ValueError(f"neighbors must be integers of shape (N, k), got {neighbors.dtype} {tuple(neighbors.shape)}.")
    graph = Graph(neighbors.long().contiguous())
    is_self_loop = neighbors[:, 1:] == torch.arange(len(neighbors), device=neighbors.device)[:, None]
    is_padding = is_self_loop.flip(1).cummin(1).values.flip(1)
    is_in_range = (neighbors >= 0) & (neighbors < len(neighbors))
    if not is_in_range.all() & (is_padding != graph.edge_mask[:, 1:]).all():
        raise ValueError(
            f"neighbors must hold indices in [0, {len(neighbors)}). A row may repeat its first entry, or end in its "
            "own index, only as the padding of ops.knn does."
        )
    return graph


def compute_ptr(sorted_index: Tensor, count: int) -> Tensor:
    """Return (count + 1,): the first row of each segment, then the number of rows."""
    segments = torch.arange(count + 1, dtype=sorted_index.dtype, device=sorted_index.device)
    return torch.searchsorted(sorted_index, segments)


def _is_finite(points: Tensor) -> Tensor:
    return points.detach().abs().max() < math.inf  # Fewer passes than `isfinite().all()`.


def _require_finite(is_finite: bool) -> None:
    if not is_finite:
        raise ValueError("The points must be finite, got NaN or infinity. Keep the rows where isfinite().all(1).")
