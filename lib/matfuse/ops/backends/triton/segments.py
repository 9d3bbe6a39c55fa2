"""Segment reductions in a fixed order, over a CSR index. Their backward passes gather instead of scattering."""

from typing import Any, Literal

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from matfuse.ops.backends.triton.launch import launch_kernel
from matfuse.ops.structures import Csr, Segments

NO_ROW = tl.constexpr(2**31 - 1)
_TILE_ELEMENTS = 2048
_SHORT_BLOCK_ROWS = 4


def compute_segment_mean(x: Tensor, segments: Segments) -> Tensor:
    return _SegmentReduction.apply(x, segments, "mean")


def compute_segment_max(x: Tensor, segments: Segments) -> Tensor:
    return _SegmentReduction.apply(x, segments, "max")


def reduce_segments(
    x: Tensor, csr: Csr, reduction: Literal["sum", "mean", "max"], argmax: Tensor | None = None
) -> Tensor:
    """Reduce `x` (N, C) to (segments, C). For "max", the lowest row of each maximum fills `argmax`, if given."""
    segment_count = len(csr.ptr) - 1
    channels = x.shape[1]
    output = x.new_empty(segment_count, channels)
    # Sorted segments are whole clouds, and others are short. The sizes choose no tile shape, so that the order of a
    # segment's sum is independent of the batch.
    block_channels = min(32, triton.next_power_of_2(channels))
    block_rows = _TILE_ELEMENTS // block_channels if csr.order is None else _SHORT_BLOCK_ROWS
    block_segments = _TILE_ELEMENTS // (block_rows * block_channels)
    launch_kernel(
        _reduce_kernel,
        (triton.cdiv(segment_count, block_segments), triton.cdiv(channels, block_channels)),
        x.contiguous(),
        *csr,
        output,
        argmax,
        segment_count,
        reduction,
        channels,
        block_segments,
        block_rows,
        block_channels,
    )
    return output


class _SegmentReduction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, segments: Segments, reduction: Literal["mean", "max"]) -> Tensor:
        needs_argmax = reduction == "max" and ctx.needs_input_grad[0]
        argmax = x.new_empty(segments.count, x.shape[1], dtype=torch.int32) if needs_argmax else None
        ctx.save_for_backward(segments.index, segments.csr.ptr, argmax)
        return reduce_segments(x, segments.csr, reduction, argmax)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None, None]:
        index, ptr, argmax = ctx.saved_tensors
        grad_x = grad_output.new_empty(len(index), grad_output.shape[1])
        launch_kernel(
            _backward_kernel,
            (triton.cdiv(grad_x.numel(), _TILE_ELEMENTS),),
            grad_output.contiguous(),
            index.contiguous(),
            ptr,
            argmax,
            grad_x,
            grad_x.numel(),
            grad_x.shape[1],
            _TILE_ELEMENTS,
        )
        return grad_x, None, None


@triton.jit
def update_argmax(maximum, argmax, value, row, mask):
    """Fold `value` into a running maximum over ascending rows. NaN counts as infinity, so that it propagates."""
    value = tl.where(value == value, value, float("inf"))
    is_greater = mask & ((value > maximum) | (argmax == NO_ROW))
    return tl.where(is_greater, value, maximum), tl.where(is_greater, row.to(tl.int32), argmax)


@triton.jit
def reduce_argmax(maximum, argmax, AXIS: tl.constexpr):
    """Return the lowest row that attains the maximum along AXIS, or NO_ROW."""
    is_maximum = maximum == tl.max(maximum, AXIS, keep_dims=True)
    return tl.min(tl.where(is_maximum, argmax, NO_ROW), AXIS, keep_dims=True)


@triton.jit(do_not_specialize=["segment_count"])
def _reduce_kernel(
    x_ptr,
    order_ptr,
    starts_ptr,
    output_ptr,
    argmax_ptr,
    segment_count,
    REDUCTION: tl.constexpr,
    CHANNELS: tl.constexpr,
    BLOCK_SEGMENTS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """output[s] = REDUCTION of x[order[starts[s]:starts[s + 1]]], or 0 if that is empty.

    Tiles are (segments, rows, channels), so the loads of a row coalesce.
    """
    segment = tl.program_id(0).to(tl.int64) * BLOCK_SEGMENTS + tl.arange(0, BLOCK_SEGMENTS)[:, None, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, None, :]
    start = tl.load(starts_ptr + segment, mask=segment < segment_count, other=0)
    stop = tl.load(starts_ptr + segment + 1, mask=segment < segment_count, other=0)
    total = tl.zeros((BLOCK_SEGMENTS, BLOCK_ROWS, BLOCK_CHANNELS), tl.float32)
    maximum = tl.full(total.shape, float("-inf"), tl.float32)
    argmax = tl.full(total.shape, NO_ROW, tl.int32)
    for step in range(0, tl.max(stop - start).to(tl.int32), BLOCK_ROWS):
        position = start + step + tl.arange(0, BLOCK_ROWS)[None, :, None]
        row = position if order_ptr is None else tl.load(order_ptr + position, mask=position < stop, other=0)
        mask = (position < stop) & (channel < CHANNELS)
        value = tl.load(x_ptr + row * CHANNELS + channel, mask=mask, other=0.0)
        if REDUCTION == "max":
            maximum, argmax = update_argmax(maximum, argmax, value, row, mask)
        else:
            total += value
    output_mask = (segment < segment_count) & (channel < CHANNELS)
    if REDUCTION == "max":
        best_row = reduce_argmax(maximum, argmax, 1)
        if argmax_ptr is not None:
            tl.store(argmax_ptr + segment * CHANNELS + channel, best_row, mask=output_mask)
        result = tl.load(x_ptr + best_row.to(tl.int64) * CHANNELS + channel, mask=best_row != NO_ROW, other=0.0)
    else:
        result = tl.sum(total, 1, keep_dims=True)
        if REDUCTION == "mean":
            result = tl.div_rn(result, tl.broadcast_to(tl.maximum(stop - start, 1).to(tl.float32), result.shape))
    tl.store(output_ptr + segment * CHANNELS + channel, result, mask=output_mask)


@triton.jit(do_not_specialize=["element_count"])
def _backward_kernel(
    grad_output_ptr,
    index_ptr,
    starts_ptr,
    argmax_ptr,
    grad_x_ptr,
    element_count,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """grad_x[r] = grad_output[s] / |s| for a mean, or grad_output[s] where argmax[s] = r, with s = index[r]."""
    element = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = element < element_count
    row = element // CHANNELS
    segment = tl.load(index_ptr + row, mask=mask, other=0).to(tl.int64)
    source = segment * CHANNELS + element % CHANNELS
    gradient = tl.load(grad_output_ptr + source)
    if argmax_ptr is None:
        gradient /= tl.maximum(tl.load(starts_ptr + segment + 1) - tl.load(starts_ptr + segment), 1).to(tl.float32)
    else:
        gradient = tl.where(tl.load(argmax_ptr + source) == row, gradient, 0.0)
    tl.store(grad_x_ptr + element, gradient, mask=mask)
