"""The classifier on the fused features of both branches."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from matfuse.nn.group_fusion import GroupFusion
from matfuse.nn.parts import Standardize, WeightedLinear
from matfuse.ops.segments import segment_mean
from matfuse.ops.structures import Segments


class FusionNet(nn.Module):
    """Linear heads on fused voxel groups and standardised statistics.

    Each entry of `head_weights` defines a head by the weights of the parts that it reads:

    - `groups`: Dropout(mean_g ReLU(BatchNorm(GroupFusion_g))). A head on this part alone is the study's network.
    - `graph`: the mean of `means_3d` over the groups that have a 3D member.
    - each statistic named in `widths`.

    Shapes: the arguments of `GroupFusion.project` for G groups, batch (G,), and one keyword argument
    (B, widths[name]) for each statistic -> logits (B, heads, num_classes).
    """

    def __init__(
        self,
        fusion: GroupFusion,
        widths: Mapping[str, int],
        head_weights: Sequence[Mapping[str, float]],
        num_classes: int,
        dropout: float,
    ) -> None:
        super().__init__()
        group_width = 2 * fusion.linear_3d.out_features
        widths = {**widths, "graph": fusion.linear_3d.in_features}
        self.fusion = fusion
        self.norm = nn.BatchNorm1d(group_width)
        self.dropout = nn.Dropout(dropout)
        self.standardise = Standardize(widths, dropout)  # The spelling is fixed by the keys of model files.
        self.heads = nn.ModuleList(
            WeightedLinear(widths | {"groups": group_width}, weights, num_classes) for weights in head_weights
        )

    def forward(
        self, means_3d: Tensor, means_2d: Tensor, present: Tensor, batch: Tensor, **statistics: Tensor
    ) -> Tensor:
        clouds = Segments(batch, len(next(iter(statistics.values()))))
        graph = segment_mean(means_3d, clouds) / segment_mean(present[:, :1], clouds)
        groups = segment_mean(self.norm(self.fusion.project(means_3d, means_2d, present)).relu_(), clouds)
        parts = self.standardise({**statistics, "graph": graph}) | {"groups": self.dropout(groups)}
        return torch.stack([head(parts) for head in self.heads], 1)
