"""A wide linear layer, batch norm and a maximum over each cloud, without storing the wide activations."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Linear

from matfuse.ops.batch_norm import compute_scale_and_shift, compute_scale_sign
from matfuse.ops.dispatch import dispatch
from matfuse.ops.products import multiply_transposed
from matfuse.ops.segments import compute_segment_argmax
from matfuse.ops.structures import CloudBatch


@dispatch
def apply_pooled_linear(x: Tensor, batch: CloudBatch, linear: Linear, norm: BatchNorm1d) -> Tensor:
    """Return each cloud's maximum of norm(linear(x)).

    One point of a cloud attains each maximum, and the batch statistics depend on the other points only through the
    mean and covariance of `x`. The backward pass therefore needs no (N, O) matrix.

    Shapes: x (N, C), in the dtype of the parameters -> (B, O).
    """
    sign = compute_scale_sign(norm)
    with torch.autocast(x.device.type, enabled=False):
        maxima, mean, variance = _MaxAndMoments.apply(x, linear.weight * sign[:, None], batch)
    scale, shift = compute_scale_and_shift(norm, lambda: (mean * sign + linear.bias, variance), len(x))
    return (maxima * sign + linear.bias) * scale + shift


class _MaxAndMoments(torch.autograd.Function):
    """For y = x @ weight.T: each cloud's maximum (B, O), and the mean and biased variance (O,) over all rows."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, batch: CloudBatch) -> tuple[Tensor, Tensor, Tensor]:
        y = multiply_transposed(x, weight)
        argmax = compute_segment_argmax(y, batch)
        maxima = y.gather(0, argmax)
        x_mean = x.mean(0)
        y_mean = weight @ x_mean
        ctx.save_for_backward(x, weight, argmax, x_mean)
        return maxima, y_mean, y.sub_(y_mean).square_().mean(0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_max: Tensor, grad_mean: Tensor, grad_variance: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight, argmax, x_mean = ctx.saved_tensors
        centered = x - x_mean
        scaled_weight = weight * (2 / len(x) * grad_variance)[:, None]
        grad_weight = multiply_transposed(scaled_weight, _compute_gram_matrix(centered)).addr_(grad_mean, x_mean)
        grad_x = multiply_transposed(centered, multiply_transposed(weight.T, scaled_weight.T))
        grad_x += grad_mean @ weight / len(x)
        del centered
        grad_weight += torch.nn.functional.embedding_bag(argmax.T, x, per_sample_weights=grad_max.T, mode="sum")
        grad_x.index_add_(0, argmax.flatten(), (grad_max[:, :, None] * weight).flatten(0, 1))
        return grad_x, grad_weight, None


def _compute_gram_matrix(x: Tensor) -> Tensor:
    columns = x.T.contiguous()
    return multiply_transposed(columns, columns)
