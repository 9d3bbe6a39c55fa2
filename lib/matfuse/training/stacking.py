"""Stacked generalisation (Wolpert, 1992): weight several classifiers by their scores on held-out samples."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

_FOLD_COUNT = 5
_PRIOR_TOTAL = 1.0  # The sum of the weights under the prior, for scores of unit variance.
_PRIOR_PRECISION = 10
_MIN_FRACTION = 0.01  # Of a weight's prior mean. It keeps the logits informative if no classifier beats chance.


def fit_stacking_weights(scores: Tensor, labels: Tensor, groups: Sequence[str]) -> Tensor:
    """Return the positive w (S,) that minimises the cross-entropy of sum_s w_s scores_s, for `scores` (S, N, C).

    The samples of a group are correlated, so a Gaussian prior around equal weights is set against the number of groups.
    """
    member_count, sample_count, class_count = scores.shape
    scales = scores.flatten(1).square().mean(1).sqrt().clamp_min(1e-9)
    design = (scores / scales[:, None, None]).flatten(1).numpy().astype(np.float64)
    smoothing = 1 / (sample_count + 2)
    targets = (np.eye(class_count)[labels.numpy()] * (1 - smoothing) + smoothing / class_count).ravel()
    prior_mean = np.full(member_count, _PRIOR_TOTAL / member_count)
    prior_precision = _PRIOR_PRECISION / len(set(groups))

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # einsum, unlike BLAS, sums in an order that is independent of the number of threads.
        logits = np.einsum("s,sn->n", weights, design).reshape(sample_count, class_count)
        log_probabilities = log_softmax(logits, 1).ravel()
        offsets = weights - prior_mean
        loss = -np.sum(targets * log_probabilities) / sample_count + prior_precision * np.sum(offsets**2) / 2
        gradient = np.einsum("sn,n->s", design, np.exp(log_probabilities) - targets) / sample_count
        return loss, gradient + prior_precision * offsets

    bounds = [(_MIN_FRACTION * mean, None) for mean in prior_mean]
    weights = minimize(compute_loss_and_gradient, prior_mean, jac=True, method="L-BFGS-B", bounds=bounds).x
    return torch.from_numpy(weights).float() / scales


def cross_validate_stacking(scores: Tensor, labels: Tensor, groups: Sequence[str]) -> Tensor:
    """Return stacked logits (N, C), each with weights that were fitted without that sample's group, of 2 or more."""
    group_names, group_indices = np.unique(groups, return_inverse=True)
    folds = torch.from_numpy(group_indices % _FOLD_COUNT)
    logits = torch.empty(scores.shape[1:])
    for fold in folds.unique():
        is_held_out = folds == fold
        other_groups = group_names[group_indices[~is_held_out.numpy()]].tolist()
        weights = fit_stacking_weights(scores[:, ~is_held_out], labels[~is_held_out], other_groups)
        logits[is_held_out] = torch.tensordot(weights, scores[:, is_held_out], 1)
    return logits
