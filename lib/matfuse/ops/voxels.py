"""Grouping of each cloud's points by voxel, or by nearest voxel centroid."""

import math

import torch
from torch import Tensor

from matfuse.ops.dispatch import dispatch
from matfuse.ops.dtypes import promote_to_float
from matfuse.ops.neighbors import search_nearest
from matfuse.ops.segments import segment_max, segment_mean
from matfuse.ops.structures import CloudBatch, Segments, VoxelGroups


@torch.no_grad()
@dispatch
def group_by_voxel(pos: Tensor, size: float, batch: CloudBatch, reassign: bool) -> VoxelGroups:
    """Group the points `pos` (N, D) by voxels of side `size`. Groups are numbered in the order of (cloud, z, y, x).

    Each cloud's grid starts half a voxel below its own minimum, so its groups are independent of the batch. With
    `reassign`, each point then joins the nearest voxel centroid, and groups that become empty are dropped.
    """
    pos = promote_to_float(pos)
    coordinates, grid_side = _compute_grid_coordinates(pos, size, batch)
    keys = compute_voxel_keys(coordinates, grid_side, batch)
    return group_by_key(pos, keys, grid_side ** pos.shape[1], batch, reassign)


@dispatch
def compute_voxel_keys(coordinates: Tensor, grid_side: int, batch: CloudBatch) -> Tensor:
    """Return each point's row-major index (N,) in a grid (clouds, z, y, x), for `coordinates` (N, D) in voxels."""
    keys = batch.index
    for coordinate in reversed(coordinates.long().unbind(1)):
        keys = coordinate.add(keys, alpha=grid_side)
    return keys


@dispatch
def group_by_key(pos: Tensor, keys: Tensor, voxels_per_cloud: int, batch: CloudBatch, reassign: bool) -> VoxelGroups:
    """Return the result of `group_by_voxel`, given each point's key: cloud * `voxels_per_cloud` + voxel."""
    sorted_keys, order = keys.sort(stable=True)
    occupied_keys, sorted_index = sorted_keys.unique_consecutive(return_inverse=True)
    voxels = Segments(torch.empty_like(order).scatter_(0, order, sorted_index), len(occupied_keys))
    voxel_batch = CloudBatch(occupied_keys // voxels_per_cloud, batch.count)
    if not reassign:
        return VoxelGroups(voxels, voxel_batch)
    nearest = search_nearest(pos, batch, segment_mean(pos, voxels), voxel_batch, order)
    is_kept = Segments(nearest, voxels.count).sizes > 0
    group_batch = CloudBatch(voxel_batch.index[is_kept], batch.count)
    group_index = (is_kept.cumsum(0) - 1).index_select(0, nearest)
    return VoxelGroups(Segments(group_index, len(group_batch.index)), group_batch)


def _compute_grid_coordinates(pos: Tensor, size: float, batch: CloudBatch) -> tuple[Tensor, int]:
    """Return `pos` in voxels from its cloud's origin, and the side of a grid that fits all, with one device read."""
    if not size > 0:
        raise ValueError(f"The voxel size must be positive, got {size}.")
    origins = -size / 2 - segment_max(-pos, batch)
    coordinates = (pos - origins.index_select(0, batch.index)).div_(size)
    extent = float(coordinates.max())
    if not math.isfinite(extent):
        raise ValueError("pos must be finite, got NaN or infinity. Keep the rows where isfinite().all(1).")
    grid_side = int(extent) + 1
    if grid_side ** pos.shape[1] * batch.count >= 2**63:
        raise ValueError(
            f"pos spans {extent:.3g} voxels of size {size} on one axis, too many for a 64-bit key. "
            "Increase the voxel size, or scale pos into (-1, 1)."
        )
    return coordinates, grid_side
