"""Attention graph convolution (AGC) without a weight matrix for each edge."""

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.utils.checkpoint import checkpoint

from matfuse.ops.dispatch import dispatch
from matfuse.ops.structures import FilterWeights, Graph

_MAX_CHUNK_ELEMENTS = 1 << 26


@dispatch
def apply_agc(x: Tensor, edges: Tensor, graph: Graph, weights: FilterWeights) -> Tensor:
    """Return out_i = mean_j x_j W(e_ij). Large graphs run in chunks, which the backward pass recomputes.

    Shapes: x (N, C) and edges (N, k, E), in the dtype of `weights` -> (N, O).
    """
    in_channels, out_channels, hidden = weights.last_weight.shape
    k = graph.neighbors.shape[1]
    elements_per_node = k * hidden + in_channels * (hidden if weights.last_bias is None else k * out_channels)
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // elements_per_node)
    edge_tensors = edges, graph.neighbors, graph.edge_mask
    if chunk_size >= len(x):
        return _convolve_chunk(x, weights, *edge_tensors)
    chunks = zip(*(tensor.split(chunk_size) for tensor in edge_tensors), strict=True)
    return torch.cat([checkpoint(_convolve_chunk, x, weights, *chunk, use_reentrant=False) for chunk in chunks])


def _convolve_chunk(x: Tensor, weights: FilterWeights, edges: Tensor, neighbors: Tensor, edge_mask: Tensor) -> Tensor:
    x_j = x[neighbors] * (edge_mask.to(x.dtype) / edge_mask.sum(1, keepdim=True))[:, :, None]
    hidden = linear(edges, weights.first_weight, weights.first_bias).relu()
    if weights.last_bias is None:
        # A linear last layer commutes with the mean, so it is applied once, to the mean outer product of x_j and h_ij.
        return (x_j.mT @ hidden).flatten(1) @ weights.last_weight.mT.flatten(0, 1)
    filters = linear(hidden, weights.last_weight.flatten(0, 1), weights.last_bias.flatten()).tanh()
    return (x_j.flatten(1)[:, None] @ filters.view(len(x_j), -1, weights.last_weight.shape[1]))[:, 0]
