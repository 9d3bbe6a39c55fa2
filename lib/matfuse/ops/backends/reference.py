"""The `reference` back end: the textbook formulas on torch-cluster and torch-scatter, as in the published code.

It is the benchmarks' baseline and a second oracle for the tests. The two libraries break ties in their own order, so
it matches the other back ends only on clouds without ties.
"""

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Linear, functional

from matfuse.errors import MatfuseError
from matfuse.ops.dtypes import promote_to_float
from matfuse.ops.structures import CloudBatch, FilterWeights, Graph, Segments, VoxelGroups

__all__ = [
    "apply_agc",
    "apply_edge_conv",
    "apply_pooled_linear",
    "compute_segment_max",
    "compute_segment_mean",
    "group_by_voxel",
    "search_knn",
]


def search_knn(x: Tensor, k: int, batch: CloudBatch) -> Tensor:
    targets, sources = _import_extension("torch_cluster").knn(x, x, k, batch.index, batch.index)
    columns = torch.arange(len(targets), device=x.device) - torch.searchsorted(targets, targets)
    self_index = torch.arange(len(x), device=x.device)[:, None]
    neighbors = self_index.repeat(1, k).index_put_((targets, columns), sources)
    # Among coincident points, torch-cluster may list a point late in its own row, or omit it.
    others = neighbors.gather(1, (neighbors == self_index).to(torch.uint8).argsort(dim=1, stable=True))
    return torch.cat([self_index, others[:, :-1]], 1)


def compute_segment_mean(x: Tensor, segments: Segments) -> Tensor:
    return _import_extension("torch_scatter").scatter_mean(x, segments.index, dim=0, dim_size=segments.count)


def compute_segment_max(x: Tensor, segments: Segments) -> Tensor:
    return _import_extension("torch_scatter").scatter_max(x, segments.index, dim=0, dim_size=segments.count)[0]


def group_by_voxel(pos: Tensor, size: float, batch: CloudBatch, reassign: bool) -> VoxelGroups:
    torch_cluster = _import_extension("torch_cluster")
    from torch_geometric.nn.pool.consecutive import consecutive_cluster

    pos = promote_to_float(pos)
    origins = _import_extension("torch_scatter").scatter_min(pos, batch.index, dim=0)[0] - size / 2
    relative_pos = pos - origins[batch.index]
    coordinates = torch.cat([relative_pos, batch.index[:, None].to(pos.dtype)], 1)
    voxel_shape = pos.new_tensor([size] * pos.shape[1] + [1])
    voxels = torch_cluster.grid_cluster(coordinates, voxel_shape, torch.zeros_like(voxel_shape))
    index, representatives = consecutive_cluster(voxels)
    if reassign:
        centroids = compute_segment_mean(relative_pos, Segments(index, len(representatives)))
        nearest = torch_cluster.nearest(relative_pos, centroids, batch.index, batch.index[representatives])
        index, representatives = consecutive_cluster(nearest)
    return VoxelGroups(Segments(index, len(representatives)), CloudBatch(batch.index[representatives], batch.count))


def apply_agc(x: Tensor, edges: Tensor, graph: Graph, weights: FilterWeights) -> Tensor:
    targets, sources = _list_edges(graph)
    hidden = functional.linear(edges[graph.edge_mask], weights.first_weight, weights.first_bias).relu()
    filters = functional.linear(hidden, weights.last_weight.flatten(0, 1)).unflatten(1, weights.last_weight.shape[:2])
    if weights.last_bias is not None:
        filters = (filters + weights.last_bias).tanh()
    messages = torch.bmm(x[sources][:, None], filters)[:, 0]
    return compute_segment_mean(messages, Segments(targets, len(x)))


def apply_edge_conv(x: Tensor, graph: Graph, linear: Linear, norm: BatchNorm1d, negative_slope: float) -> Tensor:
    targets, sources = _list_edges(graph)
    edge_features = torch.cat([x[targets], x[sources] - x[targets]], 1)
    messages = functional.leaky_relu(norm(linear(edge_features)), negative_slope)
    return compute_segment_max(messages, Segments(targets, len(x)))


def apply_pooled_linear(x: Tensor, batch: CloudBatch, linear: Linear, norm: BatchNorm1d) -> Tensor:
    return compute_segment_max(norm(linear(x)), batch)


def _list_edges(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the target and the source of each edge, without the padding."""
    return graph.edge_mask.nonzero()[:, 0], graph.neighbors[graph.edge_mask]


def _import_extension(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MatfuseError(
            f"runtime.ops is 'reference', which needs {name}. Run `make reference`, or set runtime.ops to 'fused'."
        ) from error
