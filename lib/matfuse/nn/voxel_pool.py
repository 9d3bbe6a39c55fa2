"""Nearest Voxel Pooling."""

from torch import Tensor, nn

from matfuse.ops.segments import Reduction, segment_mean, segment_reduce
from matfuse.ops.structures import BatchLike, CloudBatch, to_cloud_batch
from matfuse.ops.voxels import group_by_voxel


class NearestVoxelPool(nn.Module):
    """Nearest Voxel Pooling (Mosella-Montoro and Ruiz-Hidalgo, Information Fusion 76, 2021).

        x_g = reduction_i x_i,    pos_g = mean_i pos_i

    i ranges over the points whose nearest centroid, among the occupied voxels of side `size`, is that of voxel g.
    Without `reassign`, it ranges over the points inside voxel g.

    Shapes: x (N, C), pos (N, 3), batch (N,) -> x (G, C), pos (G, 3), batch (G,), a `CloudBatch` if the input is one.
    """

    def __init__(self, size: float, reduction: Reduction = "max", reassign: bool = True) -> None:
        super().__init__()
        self.size = size
        self.reduction = reduction
        self.reassign = reassign

    def forward(self, x: Tensor, pos: Tensor, batch: BatchLike = None) -> tuple[Tensor, Tensor, Tensor | CloudBatch]:
        members, clouds = group_by_voxel(pos, self.size, to_cloud_batch(batch, pos), self.reassign)
        pooled_x = segment_reduce(x, members, self.reduction)
        pooled_pos = segment_mean(pos, members)
        return pooled_x, pooled_pos, clouds if isinstance(batch, CloudBatch) else clouds.index
