"""AGC with a linear last filter layer A: out_i = A m_i, for the mean outer products m_i = mean_j x_j (x) h_ij.

One kernel gathers x_j, computes the hidden units h_ij = ReLU(W e_ij + b) and accumulates m_i. cuBLAS applies A.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from matfuse.ops.backends.triton.launch import launch_kernel
from matfuse.ops.backends.triton.segments import reduce_segments
from matfuse.ops.structures import FilterWeights, Graph

_EDGE_CHANNELS = 3
_MAX_HIDDEN = 256  # A node's tile must fit in registers.
_MAX_BLOCK_CHANNELS = 16
_TILE_UNITS = 512  # Nodes times hidden units: four units to a thread.
_MAX_BACKWARD_PROGRAMS = 2048  # Bounds the partial sums of the first layer's gradient.


def apply_agc(x: Tensor, edges: Tensor, graph: Graph, weights: FilterWeights) -> Tensor:
    first_weight, first_bias, last_weight, last_bias = weights
    if (
        last_bias is not None
        or edges.shape[2] != _EDGE_CHANNELS
        or edges.requires_grad
        or len(first_bias) > _MAX_HIDDEN
    ):
        return NotImplemented
    with torch.autocast(x.device.type, enabled=False):
        return _Agc.apply(x, edges, first_weight, first_bias, last_weight, graph)


def _select_tiling(graph: Graph, channels: int, hidden: int) -> tuple[tuple[int, int], dict[str, Any]]:
    """Return the grid (node blocks, channel blocks) and the kernels' constants."""
    node_count, k = graph.neighbors.shape
    block_channels = min(_MAX_BLOCK_CHANNELS, triton.next_power_of_2(channels))
    block_hidden = triton.next_power_of_2(hidden)
    block_nodes = _TILE_UNITS // block_hidden
    return (triton.cdiv(node_count, block_nodes), triton.cdiv(channels, block_channels)), {
        "K": k,
        "CHANNELS": channels,
        "HIDDEN": hidden,
        "BLOCK_NODES": block_nodes,
        "BLOCK_CHANNELS": block_channels,
        "BLOCK_HIDDEN": block_hidden,
    }


class _Agc(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, edges: Tensor, first_weight: Tensor, first_bias: Tensor, last_weight: Tensor, graph: Graph
    ) -> Tensor:
        channels, _, hidden = last_weight.shape
        inputs = [tensor.contiguous() for tensor in (x, edges, graph.neighbors, first_weight, first_bias)]
        grid, constants = _select_tiling(graph, channels, hidden)
        outer_products = x.new_empty(len(x), channels * hidden)
        launch_kernel(_forward_kernel, grid, *inputs, outer_products, len(x), **constants)
        last_matrix = last_weight.mT.flatten(0, 1)
        ctx.save_for_backward(outer_products, last_matrix, *inputs)
        ctx.graph = graph
        return outer_products @ last_matrix

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        outer_products, last_matrix, *inputs = ctx.saved_tensors
        x, *_, first_bias = inputs
        node_count, channels = x.shape
        hidden = len(first_bias)
        (node_blocks, channel_blocks), constants = _select_tiling(ctx.graph, channels, hidden)
        grid = min(node_blocks, _MAX_BACKWARD_PROGRAMS), channel_blocks
        grad_messages = x.new_empty(ctx.graph.neighbors.numel(), channels) if ctx.needs_input_grad[0] else None
        partial_sums = x.new_empty(*grid, hidden * (_EDGE_CHANNELS + 1))
        grad_outer_products = grad_output @ last_matrix.T
        launch_kernel(
            _backward_kernel, grid, *inputs, grad_outer_products, grad_messages, partial_sums, node_count, **constants
        )
        grad_x = None if grad_messages is None else reduce_segments(grad_messages, ctx.graph.edges_by_source.csr, "sum")
        grad_first_weight, grad_first_bias = partial_sums.sum((0, 1)).split(hidden * _EDGE_CHANNELS)
        grad_last_weight = (outer_products.T @ grad_output).view(channels, hidden, -1).mT
        return grad_x, None, grad_first_weight.view(hidden, -1), grad_first_bias, grad_last_weight, None


@triton.jit
def _load_first_layer(weight_ptr, bias_ptr, unit, HIDDEN: tl.constexpr):
    mask = unit < HIDDEN
    return (
        tl.load(weight_ptr + unit * 3, mask=mask, other=0.0),
        tl.load(weight_ptr + unit * 3 + 1, mask=mask, other=0.0),
        tl.load(weight_ptr + unit * 3 + 2, mask=mask, other=0.0),
        tl.load(bias_ptr + unit, mask=mask, other=0.0),
    )


@triton.jit
def _compute_inverse_degree(neighbors_ptr, node, K: tl.constexpr):
    first_source = tl.load(neighbors_ptr + node * K)
    degree = tl.full(node.shape, 1.0, tl.float32)
    for slot in range(1, K):
        degree += (tl.load(neighbors_ptr + node * K + slot) != first_source).to(tl.float32)
    return 1.0 / degree


@triton.jit
def _load_edge(x_ptr, edges_ptr, neighbors_ptr, layer, node, slot, channel, K: tl.constexpr, CHANNELS: tl.constexpr):
    """Return whether the slot holds an edge, its x_j (zero for padding), its attributes and its hidden units."""
    edge = node * K + slot
    source = tl.load(neighbors_ptr + edge).to(tl.int64)
    is_edge = (source != tl.load(neighbors_ptr + node * K)) | (slot == 0)
    x_j = tl.load(x_ptr + source * CHANNELS + channel, mask=is_edge & (channel < CHANNELS), other=0.0)
    e_0 = tl.load(edges_ptr + edge * 3)
    e_1 = tl.load(edges_ptr + edge * 3 + 1)
    e_2 = tl.load(edges_ptr + edge * 3 + 2)
    hidden = tl.maximum(layer[3] + e_0 * layer[0] + e_1 * layer[1] + e_2 * layer[2], 0.0, tl.PropagateNan.ALL)
    return is_edge, x_j, (e_0, e_1, e_2), hidden


@triton.jit(do_not_specialize=["node_count"])
def _forward_kernel(
    x_ptr,
    edges_ptr,
    neighbors_ptr,
    weight_ptr,
    bias_ptr,
    outer_products_ptr,
    node_count,
    K: tl.constexpr,
    CHANNELS: tl.constexpr,
    HIDDEN: tl.constexpr,
    BLOCK_NODES: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
    BLOCK_HIDDEN: tl.constexpr,
):
    """m_i = mean_j x_j (x) h_ij. Tiles are (nodes, channels, hidden units), the layout that cuBLAS then reads."""
    unclamped_node = tl.program_id(0).to(tl.int64) * BLOCK_NODES + tl.arange(0, BLOCK_NODES)[:, None, None]
    node = tl.minimum(unclamped_node, node_count - 1)
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :, None]
    unit = tl.arange(0, BLOCK_HIDDEN)[None, None, :]
    layer = _load_first_layer(weight_ptr, bias_ptr, unit, HIDDEN)
    total = tl.zeros((BLOCK_NODES, BLOCK_CHANNELS, BLOCK_HIDDEN), tl.float32)
    for slot in range(K):
        _, x_j, _, hidden = _load_edge(x_ptr, edges_ptr, neighbors_ptr, layer, node, slot, channel, K, CHANNELS)
        total += x_j * hidden
    mask = (unclamped_node < node_count) & (channel < CHANNELS) & (unit < HIDDEN)
    mean = total * _compute_inverse_degree(neighbors_ptr, node, K)
    tl.store(outer_products_ptr + (unclamped_node * CHANNELS + channel) * HIDDEN + unit, mean, mask=mask)


@triton.jit(do_not_specialize=["node_count"])
def _backward_kernel(
    x_ptr,
    edges_ptr,
    neighbors_ptr,
    weight_ptr,
    bias_ptr,
    grad_outer_products_ptr,
    grad_messages_ptr,
    partial_sums_ptr,
    node_count,
    K: tl.constexpr,
    CHANNELS: tl.constexpr,
    HIDDEN: tl.constexpr,
    BLOCK_NODES: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
    BLOCK_HIDDEN: tl.constexpr,
):
    """With G = grad_m_i / degree_i: each edge's gradient G h_ij of x_j, and this program's sums for [W, b] of x_j G.

    The hidden units are recomputed. A later segment sum adds the edges' gradients up by source, without atomics.
    Tiles are (channels, nodes, hidden units), so that a thread holds all the channels and sums them on its own.
    """
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[:, None, None]
    unit = tl.arange(0, BLOCK_HIDDEN)[None, None, :]
    layer = _load_first_layer(weight_ptr, bias_ptr, unit, HIDDEN)
    grad_weight_0 = tl.zeros((1, BLOCK_NODES, BLOCK_HIDDEN), tl.float32)
    grad_weight_1 = tl.zeros(grad_weight_0.shape, tl.float32)
    grad_weight_2 = tl.zeros(grad_weight_0.shape, tl.float32)
    grad_bias = tl.zeros(grad_weight_0.shape, tl.float32)
    for first_node in range(tl.program_id(0) * BLOCK_NODES, node_count, tl.num_programs(0) * BLOCK_NODES):
        unclamped_node = (first_node + tl.arange(0, BLOCK_NODES)[None, :, None]).to(tl.int64)
        node = tl.minimum(unclamped_node, node_count - 1)
        mask = (unclamped_node < node_count) & (channel < CHANNELS)
        gradient_ptrs = grad_outer_products_ptr + (unclamped_node * CHANNELS + channel) * HIDDEN + unit
        gradient = tl.load(gradient_ptrs, mask=mask & (unit < HIDDEN), other=0.0)
        gradient *= _compute_inverse_degree(neighbors_ptr, node, K)
        for slot in range(K):
            is_edge, x_j, attributes, hidden = _load_edge(
                x_ptr, edges_ptr, neighbors_ptr, layer, node, slot, channel, K, CHANNELS
            )
            grad_hidden = tl.where(hidden > 0, tl.sum(gradient * x_j, 0, keep_dims=True), 0.0)
            grad_weight_0 += grad_hidden * attributes[0]
            grad_weight_1 += grad_hidden * attributes[1]
            grad_weight_2 += grad_hidden * attributes[2]
            grad_bias += grad_hidden
            if grad_messages_ptr is not None:
                grad_message = tl.where(is_edge, tl.sum(gradient * hidden, 2, keep_dims=True), 0.0)
                tl.store(grad_messages_ptr + (node * K + slot) * CHANNELS + channel, grad_message, mask=mask)
    sums_ptr = partial_sums_ptr + (tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)) * (4 * HIDDEN)
    tl.store(sums_ptr + unit * 3, tl.sum(grad_weight_0, 1, keep_dims=True), mask=unit < HIDDEN)
    tl.store(sums_ptr + unit * 3 + 1, tl.sum(grad_weight_1, 1, keep_dims=True), mask=unit < HIDDEN)
    tl.store(sums_ptr + unit * 3 + 2, tl.sum(grad_weight_2, 1, keep_dims=True), mask=unit < HIDDEN)
    tl.store(sums_ptr + 3 * HIDDEN + unit, tl.sum(grad_bias, 1, keep_dims=True), mask=unit < HIDDEN)
