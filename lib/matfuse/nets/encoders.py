"""Encoders of a `ProbeNet`: each adds pooled features to the statistics that it passes through."""

from torch import Tensor, nn

from matfuse.nets.geometry import GeometryNet
from matfuse.nn.group_fusion import GroupFusion
from matfuse.ops.segments import segment_mean
from matfuse.ops.structures import Segments


class GraphEncoder(nn.Module):
    """Adds `graph` (B, widths[-1]): the features that `network`'s own linear layer reads."""

    def __init__(self, network: GeometryNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, pos: Tensor, batch: Tensor, **statistics: Tensor) -> dict[str, Tensor]:
        nodes, _, clouds = self.network.forward_features(x, pos, batch)
        return {**statistics, "graph": segment_mean(self.network.norms[-1](nodes).relu_(), clouds)}


class GroupEncoder(nn.Module):
    """Adds `graph` and `groups` (B, width): the 3D and the 2D half of mean_g ReLU(GroupFusion_g).

    This is the study's fusion network up to its classifier. The projections keep their random initialisation, so the
    norm precedes them, and they must be wide.
    """

    def __init__(self, channels_3d: int, channels_2d: int, width: int) -> None:
        super().__init__()
        self.norm_3d = nn.BatchNorm1d(channels_3d, affine=False, momentum=None)
        self.norm_2d = nn.BatchNorm1d(channels_2d, affine=False, momentum=None)
        self.fusion = GroupFusion(channels_3d, channels_2d, width)

    def forward(
        self, means_3d: Tensor, means_2d: Tensor, present: Tensor, batch: Tensor, **statistics: Tensor
    ) -> dict[str, Tensor]:
        clouds = Segments(batch, len(next(iter(statistics.values()))))
        features = self.fusion.project(self.norm_3d(means_3d), self.norm_2d(means_2d), present)
        graph, groups = segment_mean(features.relu(), clouds).chunk(2, 1)
        return {**statistics, "graph": graph, "groups": groups}
