"""The `fused` back end for float32 on a CPU: the Numba kernels of `matfuse.ops.kernels`, and oneDNN."""

import functools
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from matfuse.ops.kernels import agc, edgeconv, kdtree
from matfuse.ops.kernels.offsets import subtract_neighbors
from matfuse.ops.kernels.segments import MAX_ARGMAX_ROWS, argmax_segments, sum_segments
from matfuse.ops.kernels.simd import HAS_AVX512, LANES
from matfuse.ops.structures import CloudBatch, FilterWeights, Graph, Segments

__all__ = [
    "apply_agc",
    "compute_edge_offsets",
    "compute_segment_argmax",
    "compute_segment_sum",
    "multiply_transposed",
    "reduce_neighbors",
    "search_knn",
    "search_nearest",
]

_MIN_ONEDNN_MULTIPLICATIONS = 1 << 24


def search_knn(x: Tensor, k: int, batch: CloudBatch) -> Tensor:
    thread_count = sync_thread_count()
    points = to_numpy(x)
    ptr = to_numpy(batch.ptr)
    trees = kdtree.build_trees(points, ptr)
    tree_order = trees[0]
    return torch.from_numpy(kdtree.query_trees(*trees, points, tree_order, ptr, k, True, thread_count))


def search_nearest(
    queries: Tensor, query_batch: CloudBatch, points: Tensor, batch: CloudBatch, order: Tensor
) -> Tensor:
    thread_count = sync_thread_count()
    trees = kdtree.build_trees(to_numpy(points), to_numpy(batch.ptr))
    neighbors = kdtree.query_trees(*trees, *map(to_numpy, (queries, order, query_batch.ptr)), 1, False, thread_count)
    return torch.from_numpy(neighbors[:, 0])


def compute_edge_offsets(x: Tensor, graph: Graph) -> Tensor:
    if x.requires_grad or x.shape[1] != 3:
        return NotImplemented
    offsets = x.new_empty(*graph.neighbors.shape, 3)
    subtract_neighbors(*map(to_numpy, (x, graph.neighbors, offsets)))
    return offsets


def compute_segment_sum(x: Tensor, segments: Segments) -> Tensor:
    return _SegmentSum.apply(x, segments.index, segments.count)


def compute_segment_argmax(x: Tensor, segments: Segments) -> Tensor:
    if len(x) > MAX_ARGMAX_ROWS:
        return NotImplemented
    return torch.from_numpy(argmax_segments(to_numpy(x), to_numpy(segments.index), segments.count)).long()


def reduce_neighbors(values: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
    return _SumAndMax.apply(values, graph.neighbors)


def apply_agc(x: Tensor, edges: Tensor, graph: Graph, weights: FilterWeights) -> Tensor:
    _, out_channels, hidden = weights.last_weight.shape
    if out_channels % LANES or hidden % LANES:
        return NotImplemented
    return _Agc.apply(x, edges, graph.neighbors, *weights)


def multiply_transposed(a: Tensor, b: Tensor) -> Tensor:
    """Run as a 1x1 convolution, on oneDNN. PyTorch sends `a @ b.T` to MKL, which leaves AVX-512 unused on AMD."""
    if not HAS_AVX512 or a.numel() * len(b) < _MIN_ONEDNN_MULTIPLICATIONS:
        return NotImplemented
    image = a.contiguous()[None, :, None].permute(0, 3, 1, 2)
    return torch.conv2d(image, b[:, :, None, None]).permute(0, 2, 3, 1).flatten(0, 2)


class _SegmentSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, segment_count: int) -> Tensor:
        ctx.save_for_backward(index)
        return torch.from_numpy(sum_segments(to_numpy(x), to_numpy(index), segment_count))

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None, None]:
        return grad_output.index_select(0, *ctx.saved_tensors), None, None


class _SumAndMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, neighbors: Tensor) -> tuple[Tensor, Tensor]:
        sync_thread_count()
        sums, maxima, argmax = map(torch.from_numpy, edgeconv.reduce_neighbors(to_numpy(values), to_numpy(neighbors)))
        ctx.save_for_backward(argmax, neighbors)
        return sums, maxima

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_sum: Tensor, grad_max: Tensor) -> tuple[Tensor, None]:
        arrays = map(to_numpy, (grad_sum, grad_max, *ctx.saved_tensors))
        return torch.from_numpy(edgeconv.compute_gradient(*arrays, sync_thread_count())), None


class _Agc(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, edges: Tensor, neighbors: Tensor, *weights: Any) -> Tensor:
        ctx.save_for_backward(x, edges, neighbors, *weights)
        thread_count = sync_thread_count()
        operands = _prepare_agc_operands(x, edges, neighbors, FilterWeights(*weights), needs_panels=True)
        return torch.from_numpy(agc.compute_output(*operands, thread_count))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, edges, neighbors, *saved_weights = ctx.saved_tensors
        weights = FilterWeights(*saved_weights)
        has_tanh = weights.last_bias is not None
        needs_grad_x, needs_grad_edges = ctx.needs_input_grad[:2]
        # The kernel skips a gradient whose buffer is empty. Each thread has its own buffers for the weights.
        thread_count = sync_thread_count()
        grad_x = x.new_zeros(len(x) if needs_grad_x else 0, x.shape[1])
        grad_edges = edges.new_empty(neighbors.numel() if needs_grad_edges else 0, edges.shape[2])
        grad_first = x.new_zeros(thread_count, edges.shape[2] + 1, len(weights.first_weight))
        grad_last_weight = x.new_zeros(thread_count, *weights.last_weight.shape)
        grad_last_bias = x.new_zeros(thread_count, *weights.last_weight.shape[:2])
        agc.compute_gradients(
            *_prepare_agc_operands(x, edges, neighbors, weights, needs_panels=has_tanh),
            *map(to_numpy, (grad_output, grad_x, grad_edges, grad_first, grad_last_weight, grad_last_bias)),
        )
        grad_first = grad_first.sum(0)
        return (
            grad_x if needs_grad_x else None,
            grad_edges.view_as(edges) if needs_grad_edges else None,
            None,
            grad_first[:-1].T,
            grad_first[-1],
            functools.reduce(Tensor.add_, grad_last_weight),
            grad_last_bias.sum(0) if has_tanh else None,
        )


def _prepare_agc_operands(
    x: Tensor, edges: Tensor, neighbors: Tensor, weights: FilterWeights, needs_panels: bool
) -> tuple[np.ndarray | None, ...]:
    first_layer = torch.cat([weights.first_weight.T, weights.first_bias[None]])
    last_weight = to_numpy(weights.last_weight)
    last_bias = None if weights.last_bias is None else to_numpy(weights.last_bias)
    panels = agc.pack_panels(last_weight if needs_panels else last_weight[:0])
    return *map(to_numpy, (x, edges, neighbors, first_layer)), last_weight, panels, last_bias


def to_numpy(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()


def sync_thread_count() -> int:
    """Set Numba's thread count to PyTorch's, and return it."""
    thread_count = torch.get_num_threads()
    numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(thread_count)  # Numba's first launch resets the OpenMP pool that the two share.
    return thread_count
