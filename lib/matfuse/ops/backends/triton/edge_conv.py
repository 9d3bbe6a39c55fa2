"""EdgeConv without a tensor over edges. Its linear map is y_ij = u_i + v_j - v_i, for projections [u, v] of x."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import BatchNorm1d, Linear

from matfuse.ops.backends.triton.batch_norm import (
    NormState,
    allocate_moments,
    backpropagate_norm,
    load_gradient_terms,
    load_scale_sign,
    normalize_extremes,
    store_moments,
)
from matfuse.ops.backends.triton.launch import launch_kernel
from matfuse.ops.structures import Graph

_BLOCK_NODES = 16
_BLOCK_CHANNELS = 64


def apply_edge_conv(x: Tensor, graph: Graph, linear: Linear, norm: BatchNorm1d, negative_slope: float) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return _EdgeConv.apply(x, linear.weight, linear.bias, norm.weight, norm.bias, graph, norm, negative_slope)


class _EdgeConv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        norm_weight: Tensor,
        norm_bias: Tensor,
        graph: Graph,
        norm: BatchNorm1d,
        negative_slope: float,
    ) -> Tensor:
        node_count, k = graph.neighbors.shape
        channels = len(weight)
        grid = triton.cdiv(node_count, _BLOCK_NODES), triton.cdiv(channels, _BLOCK_CHANNELS)
        stacked_weight = torch.cat(weight.chunk(2, 1))
        projections = x @ stacked_weight.T
        extremes = x.new_empty(node_count, channels)
        edge_means = torch.empty_like(extremes)
        argmax = torch.empty_like(extremes, dtype=torch.int32)
        moments = allocate_moments(x, grid[0], norm)
        kernel_inputs = projections, graph.neighbors, edge_means, argmax
        launch_kernel(
            _forward_kernel,
            grid,
            *kernel_inputs,
            norm_weight,
            extremes,
            moments,
            node_count,
            k,
            channels,
            _BLOCK_NODES,
            _BLOCK_CHANNELS,
        )
        output, state = normalize_extremes(extremes, moments, projections, bias, norm, negative_slope)
        ctx.save_for_backward(x, stacked_weight, *kernel_inputs, *state)
        ctx.graph = graph
        ctx.grid = grid
        ctx.negative_slope = negative_slope
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, stacked_weight, projections, neighbors, edge_means, argmax, *norm_tensors = ctx.saved_tensors
        state = NormState(*norm_tensors)
        grad_extremes, grad_parameters = backpropagate_norm(grad_output, state, ctx.negative_slope)
        grad_projections = torch.empty_like(projections)
        launch_kernel(
            _backward_kernel,
            ctx.grid,
            projections,
            neighbors,
            edge_means,
            argmax,
            *ctx.graph.edges_by_source.csr,
            state.statistics,
            state.weight,
            grad_parameters,
            grad_extremes,
            grad_projections,
            *neighbors.shape,
            len(state.weight),
            _BLOCK_NODES,
            _BLOCK_CHANNELS,
        )
        grad_x = grad_projections @ stacked_weight if ctx.needs_input_grad[0] else None
        grad_weight = torch.cat((grad_projections.T @ x).chunk(2), 1)
        return grad_x, grad_weight, *grad_parameters.unbind(), None, None, None


@triton.jit
def _load_projections(projections_ptr, node, channel, mask, CHANNELS: tl.constexpr):
    ptrs = projections_ptr + node * (2 * CHANNELS) + channel
    return tl.load(ptrs, mask=mask, other=0.0), tl.load(ptrs + CHANNELS, mask=mask, other=0.0)


@triton.jit(do_not_specialize=["node_count"])
def _forward_kernel(
    projections_ptr,
    neighbors_ptr,
    edge_means_ptr,
    argmax_ptr,
    norm_weight_ptr,
    extremes_ptr,
    moments_ptr,
    node_count,
    K: tl.constexpr,
    CHANNELS: tl.constexpr,
    BLOCK_NODES: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """Over each node's edges: the extreme y_ij, the lowest j that attains it, the mean of y_ij, and moments.

    Tiles are (nodes, channels), so each neighbour's row is one coalesced load.
    """
    node = tl.program_id(0).to(tl.int64) * BLOCK_NODES + tl.arange(0, BLOCK_NODES)[:, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    mask = (node < node_count) & (channel < CHANNELS)
    sign = load_scale_sign(norm_weight_ptr, channel, CHANNELS)
    u_i, v_i = _load_projections(projections_ptr, node, channel, mask, CHANNELS)
    maximum = sign * v_i
    argmax = tl.broadcast_to(node.to(tl.int32), maximum.shape)
    degree = (node < node_count).to(tl.float32)
    total = tl.zeros(maximum.shape, tl.float32)  # Of v_j - v_i, which is 0 for the self loop and for padding.
    total_squares = tl.zeros(maximum.shape, tl.float32)
    for slot in tl.range(1, K, loop_unroll_factor=4):
        source = tl.load(neighbors_ptr + node * K + slot, mask=node < node_count, other=0).to(tl.int32)
        v_j = tl.load(projections_ptr + source.to(tl.int64) * (2 * CHANNELS) + CHANNELS + channel, mask=mask, other=0.0)
        degree += ((source != node) & (node < node_count)).to(tl.float32)
        total += v_j - v_i
        total_squares += (v_j - v_i) * (v_j - v_i)
        is_better = (sign * v_j > maximum) | ((sign * v_j == maximum) & (source < argmax))
        maximum = tl.where(is_better, sign * v_j, maximum)
        argmax = tl.where(is_better, source, argmax)
    tl.store(extremes_ptr + node * CHANNELS + channel, u_i + (sign * maximum - v_i), mask=mask)
    tl.store(argmax_ptr + node * CHANNELS + channel, argmax, mask=mask)
    tl.store(edge_means_ptr + node * CHANNELS + channel, u_i + total / tl.maximum(degree, 1.0), mask=mask)
    if moments_ptr is not None:
        offset = u_i - tl.load(projections_ptr + channel, mask=channel < CHANNELS, other=0.0)
        total_squares += offset * (degree * offset + 2 * total)
        store_moments(moments_ptr, degree, degree * offset + total, total_squares, channel, CHANNELS)


@triton.jit(do_not_specialize=["node_count"])
def _backward_kernel(
    projections_ptr,
    neighbors_ptr,
    edge_means_ptr,
    argmax_ptr,
    edge_order_ptr,
    edge_starts_ptr,
    statistics_ptr,
    norm_weight_ptr,
    grad_parameters_ptr,
    grad_extremes_ptr,
    grad_projections_ptr,
    node_count,
    K: tl.constexpr,
    CHANNELS: tl.constexpr,
    BLOCK_NODES: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """grad_u_i = sum_j grad_y_ij, and grad_v_i = sum_m grad_y_mi - grad_u_i.

    The sum over m gathers the node's outgoing edges from their CSR index, so it needs no atomics.
    """
    node = tl.program_id(0).to(tl.int64) * BLOCK_NODES + tl.arange(0, BLOCK_NODES)[:, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    mask = (node < node_count) & (channel < CHANNELS)
    mean, scale, intercept, slope = load_gradient_terms(
        statistics_ptr, norm_weight_ptr, grad_parameters_ptr, channel, CHANNELS
    )
    degree = tl.full(node.shape, 1.0, tl.float32)
    for slot in tl.range(1, K, loop_unroll_factor=4):
        degree += (tl.load(neighbors_ptr + node * K + slot, mask=node < node_count, other=0) != node).to(tl.float32)
    edge_mean = tl.load(edge_means_ptr + node * CHANNELS + channel, mask=mask, other=0.0)
    grad_u = scale * tl.load(grad_extremes_ptr + node * CHANNELS + channel, mask=mask, other=0.0)
    grad_u += degree * (intercept + slope * (edge_mean - mean))

    _, v_i = _load_projections(projections_ptr, node, channel, mask, CHANNELS)
    start = tl.load(edge_starts_ptr + node, mask=node < node_count, other=0)
    stop = tl.load(edge_starts_ptr + node + 1, mask=node < node_count, other=0)
    grad_v = -grad_u
    for step in tl.range(tl.max(stop - start).to(tl.int32), loop_unroll_factor=2):
        edge = tl.load(edge_order_ptr + start + step, mask=start + step < stop, other=0)
        target = edge // K
        is_edge = mask & (start + step < stop) & ((target != node) | (edge == target * K))
        u_m, v_m = _load_projections(projections_ptr, target, channel, is_edge, CHANNELS)
        is_extreme = tl.load(argmax_ptr + target * CHANNELS + channel, mask=is_edge, other=-1) == node
        gradient = tl.load(grad_extremes_ptr + target * CHANNELS + channel, mask=is_edge, other=0.0)
        grad_y = tl.where(is_extreme, scale * gradient, 0.0) + intercept + slope * (u_m - mean + (v_i - v_m))
        grad_v += tl.where(is_edge, grad_y, 0.0)
    tl.store(grad_projections_ptr + node * (2 * CHANNELS) + channel, grad_u, mask=mask)
    tl.store(grad_projections_ptr + node * (2 * CHANNELS) + CHANNELS + channel, grad_v, mask=mask)
