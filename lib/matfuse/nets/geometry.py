"""The network of the geometry branch."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from matfuse.nn.munegc import MUNEGC
from matfuse.nn.voxel_pool import NearestVoxelPool
from matfuse.ops.segments import segment_mean
from matfuse.ops.structures import BatchLike, CloudBatch, to_cloud_batch


class GeometryNet(nn.Module):
    """Blocks of MUNEGC, batch norm and ReLU, separated by Nearest Voxel Pooling; then a global mean and a linear layer.

    The defaults are those of the 2022 UCLA study. `convolution(in_channels, out_channels)` and `pool(voxel_size)`
    create the layers.

    Shapes: x (N, in_channels), pos (N, 3) in (-1, 1), batch (N,) -> logits (B, num_classes).
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        widths: Sequence[int] = (16, 16, 32, 64, 128),
        voxel_sizes: Sequence[float] = (0.05, 0.08, 0.12, 0.24),
        dropout: float = 0.2,
        convolution: Callable[[int, int], nn.Module] = MUNEGC,
        pool: Callable[[float], nn.Module] = NearestVoxelPool,
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(map(convolution, (in_channels, *widths), widths))
        self.norms = nn.ModuleList(map(nn.BatchNorm1d, widths))
        self.pools = nn.ModuleList(map(pool, voxel_sizes))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(widths[-1], num_classes))

    def forward_features(self, x: Tensor, pos: Tensor, batch: BatchLike = None) -> tuple[Tensor, Tensor, CloudBatch]:
        """Return the 3D feature graph: the last convolution's output (G, widths[-1]), its positions and its clouds."""
        clouds = to_cloud_batch(batch, pos)
        for convolution, norm, pool in zip(self.convolutions[:-1], self.norms[:-1], self.pools, strict=True):
            x = norm(convolution(x, pos, clouds)).relu_()
            x, pos, clouds = pool(x, pos, clouds)
        return self.convolutions[-1](x, pos, clouds), pos, clouds

    def forward(self, x: Tensor, pos: Tensor, batch: BatchLike = None) -> Tensor:
        x, _, clouds = self.forward_features(x, pos, batch)
        return self.head(segment_mean(self.norms[-1](x).relu_(), clouds))
