"""Fusion of 3D and 2D features by the voxel groups of their positions."""

import torch
from torch import Tensor, nn

from matfuse.ops.fusion import compute_presence_mask, compute_rectified_means, group_point_sets


class GroupFusion(nn.Module):
    """2D-3D fusion (Mosella-Montoro and Ruiz-Hidalgo, Information Fusion 76, 2021).

        out_g = [mean_i A ReLU(x_3d_i), mean_j B ReLU(x_2d_j)]

    i and j range over the 3D and the 2D members of group g; a modality with no member contributes ones. Nearest Voxel
    Pooling with voxels of side `size` groups the union of the two point sets, which must share a coordinate frame.

    Shapes: x_3d (N, channels_3d), pos_3d (N, 3), x_2d (M, channels_2d), pos_2d (M, 3), batch_3d (N,), batch_2d (M,)
    -> (G, 2 * width), batch (G,).
    """

    def __init__(self, channels_3d: int, channels_2d: int, width: int = 512, size: float = 0.24) -> None:
        super().__init__()
        self.size = size
        self.linear_3d = nn.Linear(channels_3d, width, bias=False)
        self.linear_2d = nn.Linear(channels_2d, width, bias=False)

    def forward(
        self,
        x_3d: Tensor,
        pos_3d: Tensor,
        x_2d: Tensor,
        pos_2d: Tensor,
        batch_3d: Tensor | None = None,
        batch_2d: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        batches = [
            pos.new_zeros(len(pos), dtype=torch.long) if batch is None else batch
            for pos, batch in ((pos_3d, batch_3d), (pos_2d, batch_2d))
        ]
        (groups_3d, groups_2d), batch = group_point_sets([pos_3d, pos_2d], batches, self.size)
        means_3d = compute_rectified_means(x_3d, groups_3d, len(batch))
        means_2d = compute_rectified_means(x_2d, groups_2d, len(batch))
        return self.project(means_3d, means_2d, compute_presence_mask([groups_3d, groups_2d], len(batch))), batch

    def project(self, means_3d: Tensor, means_2d: Tensor, present: Tensor) -> Tensor:
        """Apply A and B to precomputed group means, with which they commute. `present` (G, 2) masks the modalities."""
        features_3d = self.linear_3d(means_3d).where(present[:, :1], 1)
        features_2d = self.linear_2d(means_2d).where(present[:, 1:], 1)
        return torch.cat([features_3d, features_2d], 1)
