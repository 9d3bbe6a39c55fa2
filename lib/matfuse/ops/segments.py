"""Reductions of the rows of `x` (N, C) over `Segments`, to (segments.count, C)."""

from typing import Literal

import torch
from torch import Tensor

from matfuse.ops.dispatch import dispatch
from matfuse.ops.dtypes import promote_to_float
from matfuse.ops.structures import Segments, to_cloud_batch

Reduction = Literal["mean", "max"]


def batch_to_ptr(batch: Tensor) -> Tensor:
    """Return the first row of each cloud of a sorted batch vector, then the number of rows."""
    return to_cloud_batch(batch, batch[:, None]).ptr


def segment_reduce(x: Tensor, segments: Segments, reduction: Reduction) -> Tensor:
    return {"mean": segment_mean, "max": segment_max}[reduction](x, segments)


def segment_mean(x: Tensor, segments: Segments) -> Tensor:
    """Return each segment's mean, in float32 or float64. An empty segment yields zeros."""
    _check_row_count(x, segments)
    return compute_segment_mean(promote_to_float(x), segments)


def segment_max(x: Tensor, segments: Segments) -> Tensor:
    """Return each segment's maximum, undefined if it is empty. On a tie the gradient goes to the lowest row."""
    _check_row_count(x, segments)
    return compute_segment_max(x, segments)


@dispatch
def compute_segment_mean(x: Tensor, segments: Segments) -> Tensor:
    return compute_segment_sum(x, segments) / segments.sizes.clamp(min=1)[:, None]


@dispatch
def compute_segment_sum(x: Tensor, segments: Segments) -> Tensor:
    return x.new_zeros(segments.count, x.shape[1]).index_add(0, segments.index, x)


@dispatch
def compute_segment_max(x: Tensor, segments: Segments) -> Tensor:
    return x.gather(0, compute_segment_argmax(x.detach(), segments))


@dispatch
def compute_segment_argmax(x: Tensor, segments: Segments) -> Tensor:
    """Return the lowest row at which each segment attains its maximum in each column."""
    index = segments.index[:, None].expand_as(x)
    maxima = x.new_empty(segments.count, x.shape[1]).scatter_reduce_(0, index, x, "amax", include_self=False)
    rows = torch.arange(len(x), device=x.device)[:, None].where(~(x < maxima[segments.index]), len(x))
    return rows.new_zeros(maxima.shape).scatter_reduce_(0, index, rows, "amin", include_self=False)


def _check_row_count(x: Tensor, segments: Segments) -> None:
    if x.ndim != 2 or len(x) != len(segments.index):
        raise ValueError(f"x must have shape ({len(segments.index)}, C), got {tuple(x.shape)}.")
