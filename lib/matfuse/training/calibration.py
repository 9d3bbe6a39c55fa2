"""Temperature scaling (Guo et al., 2017) on held-out logits."""

import torch
from torch import Tensor


def fit_temperatures(logits: Tensor, labels: Tensor) -> list[float]:
    """Return the maximum-likelihood temperature of each head of `logits` (N, heads, classes), from 0.1 to 10.

    As in Platt scaling, the targets are smoothed by 1 / (N + 2), so that N correct samples do not imply certainty.
    """
    candidates = torch.logspace(-1, 1, 81)
    smoothing = 1 / (len(labels) + 2)
    log_likelihoods = []
    for temperature in candidates:
        log_probabilities = (logits / temperature).log_softmax(2)
        of_labels = log_probabilities[torch.arange(len(labels)), :, labels]
        log_likelihoods.append(of_labels.lerp(log_probabilities.mean(2), smoothing).sum(0))
    temperatures = candidates[torch.stack(log_likelihoods).argmax(0)]
    return [round(temperature, 3) for temperature in temperatures.tolist()]
