"""Batch normalisation from statistics that were computed without materialising the normalised values."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import BatchNorm1d


def compute_scale_and_shift(
    norm: BatchNorm1d, compute_statistics: Callable[[], tuple[Tensor, Tensor]], count: Tensor | int
) -> tuple[Tensor, Tensor]:
    """Return the affine map that `norm` applies to `count` rows.

    In training, `compute_statistics` supplies their mean and biased variance, and the running statistics are updated.
    """
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    if norm.training:
        mean, variance = compute_statistics()
        with torch.no_grad():
            unbiased_variance = variance * count / (count - 1 + (count == 1))
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(unbiased_variance, norm.momentum)
            norm.get_buffer("num_batches_tracked").add_(1)
    else:
        mean, variance = norm.running_mean, norm.running_var
    scale = norm.weight * (variance.clamp(min=0) + norm.eps).rsqrt()
    return scale, norm.bias - mean * scale


def compute_scale_sign(norm: BatchNorm1d) -> Tensor:
    """Return -1 for each channel whose order `norm` reverses, and 1 for the others."""
    return torch.where(norm.weight < 0, -1.0, 1.0)
