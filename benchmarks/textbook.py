"""The textbook formulas in plain PyTorch, on the weights of matfuse's networks: `cdist`, `topk` and edge tensors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

_MAX_DISTANCE_COUNT = 1 << 28  # 1 GB in float32.
_PADDING = 1e9  # Farther from every point than any other point.


def search_knn(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """Shapes: queries (B, Q, D), points (B, N, D) -> (B, Q, k)."""
    chunks = queries.detach().split(max(1, _MAX_DISTANCE_COUNT // points.shape[:2].numel()), 1)
    return torch.cat([torch.cdist(chunk, points.detach()).topk(k, largest=False).indices for chunk in chunks], 1)


def apply_dgcnn(net: Any, x: Tensor) -> Tensor:
    """Return the logits of the DGCNN `net` for clouds of equal size, x (B, N, C)."""
    cloud_index = torch.arange(len(x), device=x.device)[:, None, None]
    features = []
    for layer in net.layers:
        x_j = x[cloud_index, search_knn(x, x, layer.k)]
        x_i = x[:, :, None].expand_as(x_j)
        messages = layer.norm(layer.linear(torch.cat([x_i, x_j - x_i], 3).flatten(0, 2)))
        x = functional.leaky_relu(messages, 0.2).view(*x_j.shape[:3], -1).max(2).values
        features.append(x)
    point_features = net.head.norm(net.head.linear(torch.cat(features, 2).flatten(0, 1)))
    return net.head.mlp(point_features.view(*x.shape[:2], -1).max(1).values)


def apply_geometry_net(net: Any, x: Tensor, pos: Tensor, batch: Tensor) -> Tensor:
    """Return the logits of the GeometryNet `net`, whose layers must have the study's options."""
    for convolution, norm, pool in zip(net.convolutions, net.norms, [*net.pools, None], strict=True):
        spatial = _apply_agc(convolution.graphs["space"], x, pos, *_list_edges(pos, batch, pos, batch, convolution.k))
        semantic = _apply_agc(convolution.graphs["feature"], x, pos, *_list_edges(x, batch, x, batch, convolution.k))
        x = norm((spatial + semantic) / 2).relu()
        if pool is not None:
            x, pos, batch = _pool_nearest_voxel(x, pos, batch, pool.size)
    return net.head(_scatter(x, batch, "mean"))


def _list_edges(queries: Tensor, query_batch: Tensor, points: Tensor, batch: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the query and the point of each edge to a query's k nearest points, for clouds of any sizes."""
    query_sizes = query_batch.bincount().tolist()
    sizes = batch.bincount()
    padded_queries = pad_sequence(list(queries.detach().split(query_sizes)), batch_first=True)
    padded_points = pad_sequence(list(points.detach().split(sizes.tolist())), batch_first=True, padding_value=_PADDING)
    padded_neighbors = search_knn(padded_queries, padded_points, min(k, padded_points.shape[1]))
    neighbors = torch.cat([rows[:size] for rows, size in zip(padded_neighbors, query_sizes, strict=True)])
    targets, columns = (neighbors < sizes[query_batch, None]).nonzero(as_tuple=True)
    return targets, neighbors[targets, columns] + (sizes.cumsum(0) - sizes)[query_batch[targets]]


def _apply_agc(layer: Any, x: Tensor, pos: Tensor, targets: Tensor, sources: Tensor) -> Tensor:
    filters = layer.last(layer.first(pos[targets] - pos[sources]).relu()).view(len(targets), x.shape[1], -1)
    return _scatter(torch.bmm(x[sources, None], filters)[:, 0], targets, "mean")


def _pool_nearest_voxel(x: Tensor, pos: Tensor, batch: Tensor, size: float) -> tuple[Tensor, Tensor, Tensor]:
    origins = _scatter(pos, batch, "amin") - size / 2
    i, j, k = ((pos - origins[batch]) / size).long().unbind(1)
    voxels = ((batch << 48) + (k << 32) + (j << 16) + i).unique(return_inverse=True)[1]
    voxel_batch = _scatter(batch[:, None], voxels, "amax")[:, 0]
    _, nearest = _list_edges(pos, batch, _scatter(pos, voxels, "mean"), voxel_batch, 1)
    kept_voxels, groups = nearest.unique(return_inverse=True)
    return _scatter(x, groups, "amax"), _scatter(pos, groups, "mean"), voxel_batch[kept_voxels]


def _scatter(x: Tensor, index: Tensor, reduction: str) -> Tensor:
    output = x.new_zeros(int(index.max()) + 1, x.shape[1])
    return output.scatter_reduce(0, index[:, None].expand_as(x), x, reduction, include_self=False)
