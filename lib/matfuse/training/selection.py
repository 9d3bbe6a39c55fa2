"""Epoch selection on validation data."""

from collections.abc import Sequence

import numpy as np


def is_within_standard_errors(losses: np.ndarray, groups: Sequence[str]) -> bool:
    """Return whether the last row of `losses` (epochs, samples) is within two standard errors of the lowest-loss row.

    The standard error is that of the paired difference, clustered by `groups`. Training keeps the last epoch that
    passes: with few groups, the minimum alone is often an early epoch that is lowest by chance.
    """
    _, group_indices = np.unique(groups, return_inverse=True)
    differences = losses[-1] - losses[losses.mean(1).argmin()]
    group_residuals = np.bincount(group_indices, differences - differences.mean())
    return bool(differences.sum() <= 2 * np.sqrt(np.square(group_residuals).sum()))
