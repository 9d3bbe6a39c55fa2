"""Edge convolution on a k-nearest-neighbour graph in feature space."""

from torch import Tensor, nn

from matfuse.ops.dtypes import widen_to_parameter
from matfuse.ops.edge_conv import apply_edge_conv
from matfuse.ops.neighbors import build_knn_graph
from matfuse.ops.structures import BatchLike, to_cloud_batch

NEGATIVE_SLOPE = 0.2


class EdgeConv(nn.Module):
    """Edge convolution (Wang et al., Dynamic Graph CNN for Learning on Point Clouds, 2019).

        out_i = max_j LeakyReLU(BatchNorm(Linear([x_i, x_j - x_i])))

    j ranges over the k nearest rows to x_i in its cloud, i included.

    Shapes: x (N, in_channels), batch (N,) -> (N, out_channels).
    """

    def __init__(self, in_channels: int, out_channels: int, k: int = 20) -> None:
        super().__init__()
        self.k = k
        self.linear = nn.Linear(2 * in_channels, out_channels)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, x: Tensor, batch: BatchLike = None) -> Tensor:
        x = widen_to_parameter(x, self.linear.weight, "x")
        graph = build_knn_graph(x, self.k, to_cloud_batch(batch, x))
        return apply_edge_conv(x, graph, self.linear, self.norm, NEGATIVE_SLOPE)
