"""Fit the novelty detectors of a `ProbeNet`, and their thresholds."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from matfuse.datasets.batches import collate_records
from matfuse.io.store import Store
from matfuse.models.statistics import flatten_statistics
from matfuse.nets.probes import ProbeNet
from matfuse.training.ridge import solve_ridge

_MAX_REFERENCES = 2048
_OUTLIER_PENALTY = 0.1
_QUANTILES = (0.985, 0.995)  # Of the held-out distances and outlier scores, so about 2% of the samples are rejected.
# Very uniform training data would otherwise reject its own materials at another slant. The outlier score's targets are
# 0 and 1.
_MIN_THRESHOLDS = (0.5, 0.4)


def select_evenly(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices. Stores are ordered by class, so these are stratified."""
    return np.linspace(0, count, min(count, max_count), endpoint=False).astype(int)


def read_outliers(store: Store, deviation: bool) -> dict[str, Tensor]:
    """Return each field of the outlier images as a part (images, width) of a feature vector."""
    return flatten_statistics(collate_records([store.read(sample) for sample in store.samples]), None, deviation)


def fit_detectors(network: ProbeNet, features: Tensor, outliers: dict[str, Tensor]) -> None:
    """`features` are the standardised training samples. Parts that `outliers` lacks get no outlier score."""
    inliers = features[select_evenly(len(features), _MAX_REFERENCES)]
    for parts, detector in zip(network.detector_parts, network.detectors, strict=True):
        references = normalize(network.select_parts(inliers, parts))
        detector.references = references
        if outliers.keys() >= set(parts):
            negatives = normalize(_standardize_parts(network, {part: outliers[part] for part in parts}))
            detector.outlier_weight, detector.outlier_bias = _fit_discriminator(references, negatives)


def _standardize_parts(network: ProbeNet, parts: dict[str, Tensor]) -> Tensor:
    features = network.mean.repeat(len(next(iter(parts.values()))), 1)
    for part, values in parts.items():
        features[:, network.columns[part]] = values
    return network.select_parts(network.standardize_features(features), list(parts))


def _fit_discriminator(inliers: Tensor, outliers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight (D,) and bias of a linear map to 0 for `inliers` and 1 for `outliers`."""
    features = pad(torch.cat([inliers, outliers]), (0, 1), value=1)
    targets = torch.cat([torch.zeros(len(inliers), 1), torch.ones(len(outliers), 1)])
    coefficients = solve_ridge(features, targets, torch.ones(len(features)), [_OUTLIER_PENALTY]).flatten()
    return coefficients[:-1].clone(), coefficients[-1].clone()


def compute_thresholds(scores: Tensor) -> Tensor:
    """Return the thresholds (heads, 2) for held-out `scores` (samples, heads, 2)."""
    thresholds = [
        np.quantile(values.numpy(), quantile, axis=0, method="higher").clip(minimum)
        for values, quantile, minimum in zip(scores.unbind(2), _QUANTILES, _MIN_THRESHOLDS, strict=True)
    ]
    return torch.from_numpy(np.stack(thresholds, 1))
