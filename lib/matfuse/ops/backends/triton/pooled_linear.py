"""Each cloud's maximum of norm(linear(x)), with one pass over y = x @ weight.T in each direction."""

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
from matfuse.ops.backends.triton.segments import NO_ROW, reduce_argmax, update_argmax
from matfuse.ops.structures import CloudBatch

_BLOCK_ROWS = 32
_BLOCK_CHANNELS = 64
_IDENTITY_SLOPE = 1.0  # LeakyReLU with this slope leaves its input unchanged.


def apply_pooled_linear(x: Tensor, batch: CloudBatch, linear: Linear, norm: BatchNorm1d) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return _PooledLinear.apply(x, linear.weight, linear.bias, norm.weight, norm.bias, batch, norm)


class _PooledLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        norm_weight: Tensor,
        norm_bias: Tensor,
        batch: CloudBatch,
        norm: BatchNorm1d,
    ) -> Tensor:
        channels = len(weight)
        y = x @ weight.T
        extremes = y.new_empty(batch.count, channels)
        argmax = torch.empty_like(extremes, dtype=torch.int32)
        moments = allocate_moments(y, batch.count, norm)
        launch_kernel(
            _forward_kernel,
            (batch.count, triton.cdiv(channels, _BLOCK_CHANNELS)),
            y,
            batch.ptr,
            norm_weight,
            extremes,
            argmax,
            moments,
            channels,
            _BLOCK_ROWS,
            _BLOCK_CHANNELS,
        )
        output, state = normalize_extremes(extremes, moments, y, bias, norm, _IDENTITY_SLOPE)
        ctx.save_for_backward(x, weight, y, batch.index, argmax, *state)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, y, cloud_index, argmax, *norm_tensors = ctx.saved_tensors
        state = NormState(*norm_tensors)
        grad_extremes, grad_parameters = backpropagate_norm(grad_output, state, _IDENTITY_SLOPE)
        grad_y = torch.empty_like(y)
        launch_kernel(
            _backward_kernel,
            (triton.cdiv(len(y), _BLOCK_ROWS), triton.cdiv(len(weight), _BLOCK_CHANNELS)),
            y,
            cloud_index,
            argmax,
            state.statistics,
            state.weight,
            grad_parameters,
            grad_extremes,
            grad_y,
            *y.shape,
            _BLOCK_ROWS,
            _BLOCK_CHANNELS,
        )
        return grad_y @ weight, grad_y.T @ x, *grad_parameters.unbind(), None, None


@triton.jit
def _forward_kernel(
    y_ptr,
    cloud_starts_ptr,
    norm_weight_ptr,
    extremes_ptr,
    argmax_ptr,
    moments_ptr,
    CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """Over one cloud's rows: the extreme y, the lowest row that attains it, and moments. Tiles are (rows, channels)."""
    cloud = tl.program_id(0).to(tl.int64)
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    start = tl.load(cloud_starts_ptr + cloud)
    stop = tl.load(cloud_starts_ptr + cloud + 1)
    sign = load_scale_sign(norm_weight_ptr, channel, CHANNELS)
    origin = tl.load(y_ptr + channel, mask=channel < CHANNELS, other=0.0)
    count = tl.zeros((BLOCK_ROWS, 1), tl.float32)
    total = tl.zeros((BLOCK_ROWS, BLOCK_CHANNELS), tl.float32)
    total_squares = tl.zeros(total.shape, tl.float32)
    maximum = tl.full(total.shape, float("-inf"), tl.float32)
    argmax = tl.full(total.shape, NO_ROW, tl.int32)
    for step in range(0, (stop - start).to(tl.int32), BLOCK_ROWS):
        row = start + step + tl.arange(0, BLOCK_ROWS)[:, None]
        mask = (row < stop) & (channel < CHANNELS)
        y = tl.load(y_ptr + row * CHANNELS + channel, mask=mask, other=0.0)
        maximum, argmax = update_argmax(maximum, argmax, sign * y, row, mask)
        offset = tl.where(mask, y - origin, 0.0)
        count += (row < stop).to(tl.float32)
        total += offset
        total_squares += offset * offset
    best_row = reduce_argmax(maximum, argmax, 0)
    extreme = tl.load(y_ptr + best_row.to(tl.int64) * CHANNELS + channel, mask=best_row != NO_ROW, other=0.0)
    tl.store(extremes_ptr + cloud * CHANNELS + channel, extreme, mask=channel < CHANNELS)
    tl.store(argmax_ptr + cloud * CHANNELS + channel, best_row, mask=channel < CHANNELS)
    if moments_ptr is not None:
        store_moments(moments_ptr, count, total, total_squares, channel, CHANNELS)


@triton.jit(do_not_specialize=["row_count"])
def _backward_kernel(
    y_ptr,
    cloud_index_ptr,
    argmax_ptr,
    statistics_ptr,
    norm_weight_ptr,
    grad_parameters_ptr,
    grad_extremes_ptr,
    grad_y_ptr,
    row_count,
    CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """grad_y as `batch_norm` defines it. Tiles are (rows, channels)."""
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    mask = (row < row_count) & (channel < CHANNELS)
    mean, scale, intercept, slope = load_gradient_terms(
        statistics_ptr, norm_weight_ptr, grad_parameters_ptr, channel, CHANNELS
    )
    cloud = tl.load(cloud_index_ptr + row, mask=row < row_count, other=0)
    is_extreme = tl.load(argmax_ptr + cloud * CHANNELS + channel, mask=mask, other=-1) == row
    gradient = tl.load(grad_extremes_ptr + cloud * CHANNELS + channel, mask=mask, other=0.0)
    y = tl.load(y_ptr + row * CHANNELS + channel, mask=mask, other=0.0)
    grad_y = tl.where(is_extreme, scale * gradient, 0.0) + intercept + slope * (y - mean)
    tl.store(grad_y_ptr + row * CHANNELS + channel, grad_y, mask=mask)
