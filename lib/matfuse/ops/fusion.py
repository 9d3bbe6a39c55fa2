"""The parameter-free part of `nn.GroupFusion`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from matfuse.ops.segments import segment_mean
from matfuse.ops.structures import Segments, to_cloud_batch
from matfuse.ops.voxels import group_by_voxel


def group_point_sets(
    positions: Sequence[Tensor], batches: Sequence[Tensor], size: float
) -> tuple[list[Tensor], Tensor]:
    """Group the union of point sets in one coordinate frame by nearest voxel centroid.

    Shapes: positions [(N_s, 3)], batches [(N_s,)] -> each point's group [(N_s,)], each group's cloud (G,).
    """
    batch, order = torch.cat(list(batches)).sort(stable=True)
    pos = torch.cat(list(positions))[order]
    groups = group_by_voxel(pos, size, to_cloud_batch(batch, pos), reassign=True)
    group_index = torch.empty_like(order).index_copy_(0, order, groups.members.index)
    return list(group_index.split([len(points) for points in positions])), groups.batch.index


def compute_rectified_means(x: Tensor, group_index: Tensor, group_count: int) -> Tensor:
    """Return each group's mean of ReLU(x). Shapes: x (N, C), group_index (N,) -> (group_count, C)."""
    return segment_mean(x.relu(), Segments(group_index, group_count))


def compute_presence_mask(group_indices: Sequence[Tensor], group_count: int) -> Tensor:
    """Return (group_count, sets): whether each group has a member from each point set."""
    return torch.stack([Segments(index, group_count).sizes > 0 for index in group_indices], 1)
