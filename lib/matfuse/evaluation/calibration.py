"""The expected calibration error, over ten bins of confidence."""

import numpy as np

_BIN_COUNT = 10


def sum_calibration_gaps(is_correct: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Return the sum of `is_correct - confidence` in each bin. The sums of several sets of samples can be added."""
    return np.bincount(np.ceil(confidence * _BIN_COUNT).astype(int), is_correct - confidence, _BIN_COUNT + 1)


def compute_calibration_error(gaps: np.ndarray, sample_count: int) -> float:
    return float(np.abs(gaps).sum() / max(sample_count, 1))
