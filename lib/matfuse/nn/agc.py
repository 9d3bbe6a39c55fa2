"""Attention graph convolution."""

from torch import Tensor, nn

from matfuse.ops.attention import apply_agc
from matfuse.ops.dtypes import widen_to_parameter
from matfuse.ops.structures import FilterWeights, Graph, to_graph


class AGC(nn.Module):
    """Attention graph convolution (Mosella-Montoro and Ruiz-Hidalgo, Information Fusion 76, 2021).

        out_i = mean_j x_j W(e_ij),    W(e) = Linear(ReLU(Linear(e)))

    The filter network W has `hidden` units and maps an edge's attributes to an (in_channels, out_channels) matrix.
    With `tanh` its last layer has a bias and a tanh, as in the paper; otherwise it has neither.

    Shapes: x (N, in_channels), edges (N, k, edge_channels), neighbors (N, k) from `ops.knn` -> (N, out_channels).
    """

    def __init__(
        self, in_channels: int, out_channels: int, edge_channels: int = 3, hidden: int = 128, tanh: bool = False
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.first = nn.Linear(edge_channels, hidden)
        self.last = nn.Linear(hidden, in_channels * out_channels, bias=tanh)
        nn.init.orthogonal_(self.first.weight, gain=nn.init.calculate_gain("relu"))
        nn.init.orthogonal_(self.last.weight)

    def forward(self, x: Tensor, edges: Tensor, neighbors: Tensor | Graph) -> Tensor:
        graph = to_graph(neighbors)
        node_count, k = graph.neighbors.shape
        for name, tensor, expected_shape in (
            ("x", x, (node_count, self.in_channels)),
            ("edges", edges, (node_count, k, self.first.in_features)),
        ):
            if tensor.shape != expected_shape:
                raise ValueError(f"{name} must have shape {expected_shape}, got {tuple(tensor.shape)}.")
        x = widen_to_parameter(x, self.first.weight, "x")
        edges = widen_to_parameter(edges, self.first.weight, "edges")
        filter_shape = self.in_channels, self.out_channels
        last_weight = self.last.weight.view(*filter_shape, -1)
        last_bias = None if self.last.bias is None else self.last.bias.view(filter_shape)
        return apply_agc(x, edges, graph, FilterWeights(self.first.weight, self.first.bias, last_weight, last_bias))
