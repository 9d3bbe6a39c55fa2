"""Multi-neighbourhood graph convolution."""

from typing import Literal

import torch
from torch import Tensor, nn

from matfuse.nn.agc import AGC
from matfuse.ops.dtypes import promote_to_float
from matfuse.ops.neighbors import build_knn_graph, compute_edge_offsets
from matfuse.ops.segments import Reduction
from matfuse.ops.structures import BatchLike, Graph, to_cloud_batch

Graphs = Literal["both", "space", "feature"]


class MUNEGC(nn.Module):
    """Multi-neighbourhood graph convolution (Mosella-Montoro and Ruiz-Hidalgo, Information Fusion 76, 2021).

        out = combine(AGC(x, kNN(pos)), AGC(x, kNN(x)))

    In both graphs an edge's attributes are pos_i - pos_j. The defaults are those of the 2022 UCLA study. The paper
    expresses the offset in `spherical` coordinates, appends the `feature_offsets` x_i - x_j, and uses `tanh`.
    `pos` may be float64 in a float32 layer: only the offsets are rounded.

    Shapes: x (N, in_channels), pos (N, 3), batch (N,) -> (N, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        k: int = 9,
        *,
        hidden: int = 128,
        graphs: Graphs = "both",
        combine: Reduction = "mean",
        spherical: bool = False,
        feature_offsets: bool = False,
        tanh: bool = False,
    ) -> None:
        super().__init__()
        self.k = k
        self.combine = combine
        self.spherical = spherical
        self.feature_offsets = feature_offsets
        edge_channels = 3 + in_channels * feature_offsets
        names = ("space", "feature") if graphs == "both" else (graphs,)
        self.graphs = nn.ModuleDict(
            {name: AGC(in_channels, out_channels, edge_channels, hidden, tanh) for name in names}
        )

    def forward(self, x: Tensor, pos: Tensor, batch: BatchLike = None) -> Tensor:
        clouds = to_cloud_batch(batch, pos)
        outputs = []
        for name, convolution in self.graphs.items():
            graph = build_knn_graph(pos if name == "space" else x, self.k, clouds)
            edges = self._compute_edge_attributes(x, pos, graph).to(next(convolution.parameters()).dtype)
            outputs.append(convolution(x, edges, graph))
        if len(outputs) == 1:
            return outputs[0]
        return torch.maximum(*outputs) if self.combine == "max" else torch.lerp(outputs[0], outputs[1], 0.5)

    def _compute_edge_attributes(self, x: Tensor, pos: Tensor, graph: Graph) -> Tensor:
        edges = compute_edge_offsets(promote_to_float(pos), graph)
        if self.spherical:
            dx, dy, dz = edges.unbind(2)
            edges = torch.stack([edges.norm(dim=2), dy.atan2(dx), dx.hypot(dy).atan2(dz)], 2)
        if self.feature_offsets:
            return torch.cat([edges, compute_edge_offsets(promote_to_float(x), graph)], 2)
        return edges
