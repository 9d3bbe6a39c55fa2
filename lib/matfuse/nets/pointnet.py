"""PointNet, the baseline without a graph."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from matfuse.nn.point_head import PointHead
from matfuse.ops.structures import BatchLike, to_cloud_batch

_WIDTHS = (64, 64, 128)


class PointNet(nn.Module):
    """PointNet without T-Nets (Qi et al., 2017): logits = PointHead(MLP([pos_i, x_i])).

    Shapes: x (N, in_channels), pos (N, 3), batch (N,) -> logits (B, num_classes).
    """

    def __init__(self, in_channels: int, num_classes: int, dropout: float = 0.2) -> None:
        super().__init__()
        self.shared = nn.Sequential()
        for in_width, width in pairwise((3 + in_channels, *_WIDTHS)):
            self.shared.extend([nn.Linear(in_width, width), nn.BatchNorm1d(width), nn.ReLU()])
        self.head = PointHead(_WIDTHS[-1], num_classes, dropout)

    def forward(self, x: Tensor, pos: Tensor, batch: BatchLike = None) -> Tensor:
        clouds = to_cloud_batch(batch, pos)
        return self.head(self.shared(torch.cat([pos, x], 1)), clouds)
