"""The values that replace those fitted on held-out samples, if too few groups can be held out.

Windows of one surface resemble each other far more than those of two, so folds within a group would give an
overconfident model that rejects every other surface. docs/data.md has the measurements behind these values.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from matfuse.structures.sample import Sample

_MIN_GROUP_COUNT = 2
_MIN_CLASS_FRACTION = 0.5
_MIN_THRESHOLD_GROUP_COUNT = 8
_TOTAL_WEIGHT = 8.0
_THRESHOLDS = (0.9, 0.7)  # Of the distance and the outlier score.


def can_calibrate(held_out_samples: Sequence[Sample], classes: Sequence[str]) -> bool:
    """Whether the samples span enough groups and classes to fit stacking weights, temperatures and thresholds."""
    group_count = len({sample.group for sample in held_out_samples})
    class_count = len({sample.label for sample in held_out_samples})
    return group_count >= _MIN_GROUP_COUNT and class_count > _MIN_CLASS_FRACTION * len(classes)


def create_prior_weights(probe_count: int) -> Tensor:
    """Return equal stacking weights, for a temperature of 1.

    A ridge regression's scores shrink towards 0 away from its training samples, and the confidence falls with them.
    """
    return torch.full((probe_count,), _TOTAL_WEIGHT / probe_count)


def create_prior_thresholds(head_count: int) -> Tensor:
    """Return the thresholds of rejection (heads, 2)."""
    return torch.tensor([_THRESHOLDS] * head_count)


def bound_thresholds(thresholds: Tensor, groups: Sequence[str]) -> Tensor:
    """Raise `thresholds` (heads, 2) to the priors if `groups` are too few to show how much new surfaces vary."""
    if len(set(groups)) >= _MIN_THRESHOLD_GROUP_COUNT:
        return thresholds
    return thresholds.maximum(create_prior_thresholds(len(thresholds)))
