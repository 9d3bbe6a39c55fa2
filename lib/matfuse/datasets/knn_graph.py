"""A k-nearest-neighbour graph transform for PyTorch Geometric that needs no compiled extension."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from matfuse.ops.dispatch import use_backend
from matfuse.ops.neighbors import knn


class KNNGraph(BaseTransform):
    """Set `edge_index` (2, n * k) to the edges into each point from its `k` nearest other points in `pos`.

    A cloud of at most `k` points becomes a complete graph. Apply it after any transform that removes points.
    """

    def __init__(self, k: int) -> None:
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}.")
        self.k = k

    def forward(self, data: Data) -> Data:
        with use_backend("tensor"):  # A parallel Numba kernel would abort a forked loader worker.
            sources = knn(data.pos, self.k + 1, data.batch)[:, 1:]
        targets = torch.arange(len(sources), device=sources.device)[:, None].expand_as(sources)
        is_edge = sources != targets  # `knn` pads the rows of a small cloud with the point's own index.
        data.edge_index = torch.stack([sources[is_edge], targets[is_edge]])
        data.edge_attr = None
        return data
