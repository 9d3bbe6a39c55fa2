"""EdgeConv with its linear map applied to points instead of edges."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Linear, functional

from matfuse.ops.batch_norm import compute_scale_and_shift, compute_scale_sign
from matfuse.ops.dispatch import dispatch
from matfuse.ops.products import multiply_transposed
from matfuse.ops.structures import Graph

_MAX_CHUNK_ELEMENTS = 1 << 26


@dispatch
def apply_edge_conv(x: Tensor, graph: Graph, linear: Linear, norm: BatchNorm1d, negative_slope: float) -> Tensor:
    """Return out_i = max_j LeakyReLU(norm(linear([x_i, x_j - x_i]))).

    The linear map splits into a_i + b_j. The rest is monotone, so only the extreme b_j matters: the maximum, or the
    minimum where the norm's scale is negative. The batch statistics over all edges follow from a, b, each node's sum
    of b_j and the degrees.

    Shapes: x (N, C), in the dtype of the parameters -> (N, O).
    """
    sign = compute_scale_sign(norm)
    self_weight, neighbor_weight = linear.weight.chunk(2, dim=1)
    in_degree = graph.edge_mask.sum(1).to(x.dtype)
    out_degree = graph.edges_by_source.sizes - (graph.neighbors.shape[1] - in_degree)
    edge_count = in_degree.sum()
    with torch.autocast(x.device.type, enabled=False):
        # Centring x avoids cancellation in the variance. `offset` restores what it removes from the linear map.
        center = x.detach().mean(0) if norm.training else x.new_zeros(x.shape[1])
        x = x - center
        offset = functional.linear(center, self_weight, linear.bias)
        a = multiply_transposed(x, (self_weight - neighbor_weight) * sign[:, None])
        b = multiply_transposed(x, neighbor_weight * sign[:, None])
        b_sum, b_max = reduce_neighbors(b, graph)

        def compute_statistics() -> tuple[Tensor, Tensor]:
            total = (self_weight - neighbor_weight) @ (in_degree @ x) + neighbor_weight @ (out_degree @ x)
            mean = total / edge_count
            return mean + offset, _SumOfSquares.apply(a, b, b_sum, in_degree, out_degree) / edge_count - mean.square()

        scale, shift = compute_scale_and_shift(norm, compute_statistics, edge_count)
    return functional.leaky_relu_(torch.addcmul(shift + scale * offset, a + b_max, scale * sign), negative_slope)


@dispatch
def reduce_neighbors(values: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the sum and the maximum of `values` (N, C) over each node's neighbours, each (N, C).

    On a tie the maximum's gradient goes to the lowest index.
    """
    return _SumAndMax.apply(values, graph.neighbors, graph.edge_mask)


class _SumOfSquares(torch.autograd.Function):
    """The sum over edges of (a_i + b_j)^2, with a backward pass that stores no intermediate values."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, b_sum: Tensor, in_degree: Tensor, out_degree: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, b_sum, in_degree, out_degree)
        return (a * in_degree[:, None]).add_(b_sum, alpha=2).mul_(a).addcmul_(b * out_degree[:, None], b).sum(0)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        a, b, b_sum, in_degree, out_degree = ctx.saved_tensors
        factor = 2 * grad_output
        grad_a = b_sum.addcmul(a, in_degree[:, None]).mul_(factor)
        grad_b = (b * out_degree[:, None]).mul_(factor)
        return grad_a, grad_b, a * factor, None, None


class _SumAndMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, neighbors: Tensor, edge_mask: Tensor) -> tuple[Tensor, Tensor]:
        results = []
        for rows in _slice_chunks(neighbors, values.shape[1]):
            messages = values[neighbors[rows]]
            maxima = messages.amax(1)
            argmax = neighbors[rows, :, None].int().where(~(messages < maxima[:, None]), len(values)).amin(1)
            results.append((messages.mul_(edge_mask[rows, :, None]).sum(1), maxima, argmax))
        sums, maxima, argmax = map(torch.cat, zip(*results, strict=True))
        ctx.save_for_backward(neighbors, edge_mask, argmax)
        return sums, maxima

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_sum: Tensor, grad_max: Tensor) -> tuple[Tensor, None, None]:
        neighbors, edge_mask, argmax = ctx.saved_tensors
        grad_values = torch.zeros_like(grad_max).scatter_add_(0, argmax.long(), grad_max)
        for rows in _slice_chunks(neighbors, grad_sum.shape[1]):
            grad_messages = grad_sum[rows, None] * edge_mask[rows, :, None]
            grad_values.index_add_(0, neighbors[rows].flatten(), grad_messages.flatten(0, 1))
        return grad_values, None, None


def _slice_chunks(neighbors: Tensor, channels: int) -> Iterator[slice]:
    node_count, k = neighbors.shape
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // (k * channels))
    return (slice(start, start + chunk_size) for start in range(0, node_count, chunk_size))
