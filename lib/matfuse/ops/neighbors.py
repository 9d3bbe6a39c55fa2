"""Exact nearest-neighbour search within each cloud of a batch."""

import torch
from torch import Tensor

from matfuse.ops.dense_search import search_dense
from matfuse.ops.dispatch import dispatch
from matfuse.ops.dtypes import promote_to_float
from matfuse.ops.structures import BatchLike, CloudBatch, Graph, to_cloud_batch


def knn(x: Tensor, k: int, batch: BatchLike = None) -> Tensor:
    """Return the row indices of the k nearest rows to each row of `x` within its cloud.

    A row lists the point itself, then the others by distance, then by index. In a cloud of fewer than k points, the
    point's own index pads the row. Distances are computed in float32, or in float64 if the dtype of `x` needs it.
    Raises ValueError if `x` is not finite or `batch` is not sorted.

    Shapes: x (N, D), batch (N,) -> (N, k).
    """
    return build_knn_graph(x, k, to_cloud_batch(batch, x)).neighbors.long()


@torch.no_grad()
def build_knn_graph(x: Tensor, k: int, batch: CloudBatch) -> Graph:
    """Return the graph of `knn`. Rows of `x` that are not finite, as in diverged training, yield valid indices."""
    if k < 1:
        raise ValueError(f"k must be at least 1, got {k}.")
    if x.ndim != 2 or len(x) != len(batch.index):
        raise ValueError(f"x must have shape ({len(batch.index)}, D), got {tuple(x.shape)}.")
    if len(x) == 0:
        return Graph(batch.index.new_empty(0, k))
    return Graph(search_knn(promote_to_float(x), k, batch))


@dispatch
def search_knn(x: Tensor, k: int, batch: CloudBatch) -> Tensor:
    """Return the result of `knn` for validated arguments, as int32 or int64."""
    return search_dense(x, batch, torch.arange(len(x), device=x.device), x, batch, k)


@dispatch
def search_nearest(
    queries: Tensor, query_batch: CloudBatch, points: Tensor, batch: CloudBatch, order: Tensor
) -> Tensor:
    """Return the index of each query's nearest point within its cloud, the lowest on a tie.

    `order` permutes the queries within each cloud. A tree search is fastest if it keeps nearby queries adjacent.

    Shapes: queries (Q, D), points (N, D), order (Q,) -> (Q,).
    """
    return search_dense(queries, query_batch, torch.full_like(order, -1), points, batch, 1)[:, 0]


@dispatch
def compute_edge_offsets(x: Tensor, graph: Graph) -> Tensor:
    """Return x_i - x_j for each edge from j to i. Shapes: x (N, C) -> (N, k, C)."""
    node_count, k = graph.neighbors.shape
    # Rows of k * C values vectorise on a CPU, where broadcasting over C = 3 does not.
    offsets = x.repeat(1, k) - x.index_select(0, graph.neighbors.flatten()).view(node_count, -1)
    return offsets.view(node_count, k, -1)
