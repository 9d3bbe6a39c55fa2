"""Grouping by nearest voxel centroid, without reading the number of occupied voxels from the device."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from matfuse.ops.backends.triton.launch import launch_kernel
from matfuse.ops.backends.triton.neighbors import search_points
from matfuse.ops.backends.triton.segments import reduce_segments
from matfuse.ops.structures import CloudBatch, Csr, Segments, VoxelGroups, compute_ptr

_BLOCK_KEYS = 1024


def compute_voxel_keys(coordinates: Tensor, grid_side: int, batch: CloudBatch) -> Tensor:
    keys = torch.empty_like(batch.index)
    grid = (triton.cdiv(len(keys), _BLOCK_KEYS),)
    launch_kernel(
        _keys_kernel, grid, coordinates.contiguous(), batch.index, keys, grid_side, *coordinates.shape, _BLOCK_KEYS
    )
    return keys


def group_by_key(pos: Tensor, keys: Tensor, voxels_per_cloud: int, batch: CloudBatch, reassign: bool) -> VoxelGroups:
    if not reassign:
        return NotImplemented
    sorted_keys, order = keys.sort(stable=True)
    is_new_voxel = torch.empty_like(keys)
    launch_kernel(
        _changes_kernel, (triton.cdiv(len(keys), _BLOCK_KEYS),), sorted_keys, is_new_voxel, len(keys), _BLOCK_KEYS
    )
    # There are at most as many voxels as points. The surplus segments are empty, and belong to no cloud.
    voxel_ptr = compute_ptr(is_new_voxel.cumsum(0), len(pos))
    centroids = reduce_segments(pos, Csr(order, voxel_ptr), "mean")
    cloud_ptr = torch.searchsorted(voxel_ptr, batch.ptr)
    nearest = search_points(pos, batch, centroids, cloud_ptr, 1, is_self_search=False)
    kept_voxels, group_index = nearest.flatten().unique(return_inverse=True)
    group_clouds = batch.index.index_select(0, voxel_ptr.index_select(0, kept_voxels))
    return VoxelGroups(Segments(group_index, len(kept_voxels)), CloudBatch(group_clouds, batch.count))


@triton.jit(do_not_specialize=["grid_side", "point_count"])
def _keys_kernel(
    coordinates_ptr, cloud_index_ptr, keys_ptr, grid_side, point_count, DIMENSIONS: tl.constexpr, BLOCK: tl.constexpr
):
    """key = ((cloud * side + floor(z)) * side + floor(y)) * side + floor(x), for non-negative coordinates."""
    point = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = point < point_count
    key = tl.load(cloud_index_ptr + point, mask=mask, other=0)
    for axis in tl.static_range(DIMENSIONS - 1, -1, -1):
        key = key * grid_side + tl.load(coordinates_ptr + point * DIMENSIONS + axis, mask=mask, other=0.0).to(tl.int64)
    tl.store(keys_ptr + point, key, mask=mask)


@triton.jit(do_not_specialize=["key_count"])
def _changes_kernel(keys_ptr, changes_ptr, key_count, BLOCK: tl.constexpr):
    """changes[p] = keys[p] != keys[p - 1], and changes[0] = 0."""
    position = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = position < key_count
    key = tl.load(keys_ptr + position, mask=mask, other=0)
    previous_key = tl.load(keys_ptr + tl.maximum(position - 1, 0), mask=mask, other=0)
    tl.store(changes_ptr + position, (key != previous_key).to(tl.int64), mask=mask)
