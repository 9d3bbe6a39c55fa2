"""The classification head of DGCNN and PointNet."""

from itertools import pairwise

from torch import Tensor, nn

from matfuse.nn.edgeconv import NEGATIVE_SLOPE
from matfuse.ops.dtypes import widen_to_parameter
from matfuse.ops.pooled_linear import apply_pooled_linear
from matfuse.ops.structures import BatchLike, to_cloud_batch

_WIDTHS = (1024, 512, 256)


class PointHead(nn.Module):
    """logits = MLP(max_i LeakyReLU(BatchNorm(Linear(x_i)))), with 1,024 pooled channels and hidden widths 512 and 256.

    Shapes: x (N, in_channels), batch (N,) -> logits (B, num_classes).
    """

    def __init__(self, in_channels: int, num_classes: int, dropout: float) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, _WIDTHS[0])
        self.norm = nn.BatchNorm1d(_WIDTHS[0])
        self.mlp = nn.Sequential(nn.LeakyReLU(NEGATIVE_SLOPE))  # It is monotone, so it commutes with the maximum.
        for in_width, width in pairwise(_WIDTHS):
            self.mlp.extend(
                [nn.Linear(in_width, width), nn.BatchNorm1d(width), nn.LeakyReLU(NEGATIVE_SLOPE), nn.Dropout(dropout)]
            )
        self.mlp.append(nn.Linear(_WIDTHS[-1], num_classes))

    def forward(self, x: Tensor, batch: BatchLike = None) -> Tensor:
        x = widen_to_parameter(x, self.linear.weight, "x")
        return self.mlp(apply_pooled_linear(x, to_cloud_batch(batch, x), self.linear, self.norm))
