"""Batch norm and LeakyReLU on maxima, with statistics over all the values y that the maxima were taken from.

Both are monotone, so they commute with the maximum, which becomes a minimum where the norm's scale is negative. The
caller's kernel finds those extremes and stores partial moments of y. With g the gradient of an extreme after the norm,
n the number of values and y' = (y - mean) / std, the gradient of each value is

    grad_y = weight / std * (g [y is the extreme] - (sum(g) + y' sum(g y')) / n).
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import BatchNorm1d

from matfuse.ops.backends.triton.launch import launch_kernel

_BLOCK_ROWS = 64
_BLOCK_CHANNELS = 64


class NormState(NamedTuple):
    """What the backward pass needs."""

    extremes: Tensor  # (M, O)
    statistics: Tensor  # (3, O): mean of y, 1 / std, and 1 / n, which is 0 for running statistics.
    weight: Tensor
    bias: Tensor


def allocate_moments(y: Tensor, program_count: int, norm: BatchNorm1d) -> Tensor | None:
    """Return the buffer for `store_moments`, or None in evaluation. In float64 the variance cancels harmlessly."""
    return y.new_empty(program_count, 3, norm.num_features, dtype=torch.float64) if norm.training else None


def normalize_extremes(
    extremes: Tensor, moments: Tensor | None, y: Tensor, linear_bias: Tensor, norm: BatchNorm1d, negative_slope: float
) -> tuple[Tensor, NormState]:
    """Return LeakyReLU(norm(extremes + linear_bias)), and update the running statistics in training.

    `moments` are taken about the first O values of `y`.
    """
    row_count, channels = extremes.shape
    output = torch.empty_like(extremes)
    state = NormState(extremes, extremes.new_empty(3, channels), norm.weight, norm.bias)
    launch_kernel(
        _forward_kernel,
        (triton.cdiv(row_count, _BLOCK_ROWS), triton.cdiv(channels, _BLOCK_CHANNELS)),
        *state,
        None if moments is None else moments.sum(0),
        y,
        linear_bias,
        norm.running_mean,
        norm.running_var,
        norm.num_batches_tracked,
        output,
        row_count,
        norm.momentum,
        norm.eps,
        negative_slope,
        channels,
        _BLOCK_ROWS,
        _BLOCK_CHANNELS,
    )
    return output, state


def backpropagate_norm(grad_output: Tensor, state: NormState, negative_slope: float) -> tuple[Tensor, Tensor]:
    """Return g (M, O), and the gradients (3, O) of the linear bias, the norm's weight and the norm's bias."""
    row_count, channels = grad_output.shape
    grid = triton.cdiv(row_count, _BLOCK_ROWS), triton.cdiv(channels, _BLOCK_CHANNELS)
    grad_extremes = torch.empty_like(state.extremes)
    partial_sums = grad_extremes.new_empty(grid[0], 3, channels)
    launch_kernel(
        _backward_kernel,
        grid,
        *state,
        grad_output.contiguous(),
        grad_extremes,
        partial_sums,
        row_count,
        negative_slope,
        channels,
        _BLOCK_ROWS,
        _BLOCK_CHANNELS,
    )
    return grad_extremes, partial_sums.sum(0)


@triton.jit
def load_scale_sign(weight_ptr, channel, CHANNELS: tl.constexpr):
    return tl.where(tl.load(weight_ptr + channel, mask=channel < CHANNELS, other=0.0) < 0, -1.0, 1.0)


@triton.jit
def store_moments(moments_ptr, count, total, total_squares, channel, CHANNELS: tl.constexpr):
    """Store this program's number of values, their sum and their sum of squares, from tiles (rows, channels)."""
    _store_column_sums(moments_ptr, tl.broadcast_to(count, total.shape), total, total_squares, channel, CHANNELS)


@triton.jit
def load_gradient_terms(statistics_ptr, weight_ptr, grad_parameters_ptr, channel, CHANNELS: tl.constexpr):
    """Return (mean, scale, intercept, slope): grad_y = scale g [y is the extreme] + intercept + slope (y - mean)."""
    mean, inverse_std, inverse_count = _load_rows(statistics_ptr, channel, CHANNELS)
    _, grad_weight, grad_bias = _load_rows(grad_parameters_ptr, channel, CHANNELS)
    scale = tl.load(weight_ptr + channel, mask=channel < CHANNELS, other=0.0) * inverse_std
    return mean, scale, -scale * inverse_count * grad_bias, -scale * inverse_count * grad_weight * inverse_std


@triton.jit
def _load_rows(matrix_ptr, channel, CHANNELS: tl.constexpr):
    """Load a (3, CHANNELS) matrix."""
    ptrs = matrix_ptr + tl.minimum(channel, CHANNELS - 1)
    return tl.load(ptrs), tl.load(ptrs + CHANNELS), tl.load(ptrs + 2 * CHANNELS)


@triton.jit
def _store_rows(matrix_ptr, first, second, third, channel, CHANNELS: tl.constexpr):
    tl.store(matrix_ptr + channel, first, mask=channel < CHANNELS)
    tl.store(matrix_ptr + CHANNELS + channel, second, mask=channel < CHANNELS)
    tl.store(matrix_ptr + 2 * CHANNELS + channel, third, mask=channel < CHANNELS)


@triton.jit
def _store_column_sums(sums_ptr, first, second, third, channel, CHANNELS: tl.constexpr):
    """Store the sums over rows of three tiles in this program's entry of a (programs, 3, CHANNELS) tensor."""
    _store_rows(
        sums_ptr + tl.program_id(0).to(tl.int64) * 3 * CHANNELS,
        tl.sum(first, 0, keep_dims=True),
        tl.sum(second, 0, keep_dims=True),
        tl.sum(third, 0, keep_dims=True),
        channel,
        CHANNELS,
    )


@triton.jit(do_not_specialize=["row_count"])
def _forward_kernel(
    extremes_ptr,
    statistics_ptr,
    weight_ptr,
    bias_ptr,
    moments_ptr,
    origin_ptr,
    linear_bias_ptr,
    running_mean_ptr,
    running_var_ptr,
    batch_count_ptr,
    output_ptr,
    row_count,
    momentum,
    eps,
    negative_slope,
    CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """output = LeakyReLU((extremes - mean) / std * weight + bias).

    Every program derives the statistics of its channels, which saves a launch. Only the first row block stores them.
    """
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    clamped_channel = tl.minimum(channel, CHANNELS - 1)
    linear_bias = tl.load(linear_bias_ptr + clamped_channel)
    if moments_ptr is None:
        mean = tl.load(running_mean_ptr + clamped_channel) - linear_bias
        variance = tl.load(running_var_ptr + clamped_channel)
        inverse_count = tl.zeros(mean.shape, tl.float32)
    else:
        count, total, total_squares = _load_rows(moments_ptr, channel, CHANNELS)
        mean = tl.load(origin_ptr + clamped_channel) + (total / count).to(tl.float32)
        variance = tl.maximum((total_squares - total * total / count) / count, 0.0).to(tl.float32)
        inverse_count = (1.0 / count).to(tl.float32)
        if tl.program_id(0) == 0:
            unbiased_variance = variance * (count / tl.maximum(count - 1, 1.0)).to(tl.float32)
            _update_average(running_mean_ptr + channel, mean + linear_bias, momentum, channel < CHANNELS)
            _update_average(running_var_ptr + channel, unbiased_variance, momentum, channel < CHANNELS)
            if tl.program_id(1) == 0:
                tl.store(batch_count_ptr, tl.load(batch_count_ptr) + 1)
    inverse_std = 1.0 / tl.sqrt(variance + eps)
    if tl.program_id(0) == 0:
        _store_rows(statistics_ptr, mean, inverse_std, inverse_count, channel, CHANNELS)
    mask = (row < row_count) & (channel < CHANNELS)
    normalized = (tl.load(extremes_ptr + row * CHANNELS + channel, mask=mask, other=0.0) - mean) * inverse_std
    output = normalized * tl.load(weight_ptr + clamped_channel) + tl.load(bias_ptr + clamped_channel)
    tl.store(output_ptr + row * CHANNELS + channel, tl.where(output > 0, output, output * negative_slope), mask=mask)


@triton.jit
def _update_average(average_ptrs, value, momentum, mask):
    average = tl.load(average_ptrs, mask=mask, other=0.0)
    tl.debug_barrier()  # Several threads may hold one element. All must have read it before one writes it.
    tl.store(average_ptrs, average + momentum * (value - average), mask=mask)


@triton.jit(do_not_specialize=["row_count"])
def _backward_kernel(
    extremes_ptr,
    statistics_ptr,
    weight_ptr,
    bias_ptr,
    grad_output_ptr,
    grad_extremes_ptr,
    partial_sums_ptr,
    row_count,
    negative_slope,
    CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
):
    """g = grad_output * LeakyReLU', with each row block's terms of the three parameter gradients."""
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    channel = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)[None, :]
    clamped_channel = tl.minimum(channel, CHANNELS - 1)
    mask = (row < row_count) & (channel < CHANNELS)
    mean, inverse_std, inverse_count = _load_rows(statistics_ptr, channel, CHANNELS)
    weight = tl.load(weight_ptr + clamped_channel)
    normalized = (tl.load(extremes_ptr + row * CHANNELS + channel, mask=mask, other=0.0) - mean) * inverse_std
    is_positive = normalized * weight + tl.load(bias_ptr + clamped_channel) > 0
    gradient = tl.load(grad_output_ptr + row * CHANNELS + channel, mask=mask, other=0.0)
    gradient = tl.where(is_positive, gradient, gradient * negative_slope)
    tl.store(grad_extremes_ptr + row * CHANNELS + channel, gradient, mask=mask)
    # Batch statistics cancel the linear bias, so it has a gradient only under running statistics.
    grad_linear_bias = tl.where(inverse_count == 0, gradient * weight * inverse_std, 0.0)
    _store_column_sums(partial_sums_ptr, grad_linear_bias, gradient * normalized, gradient, channel, CHANNELS)
