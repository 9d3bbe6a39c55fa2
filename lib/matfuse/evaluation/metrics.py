"""The table of a model's predictions, and the metrics computed from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from matfuse.evaluation.calibration import compute_calibration_error, sum_calibration_gaps
from matfuse.io.tables import read_table
from matfuse.structures.sample import Sample

METRIC_NAMES = ("accuracy", "balanced_accuracy", "calibration_error")
_BOOTSTRAP_RESAMPLE_COUNT = 2000


def build_prediction_table(
    samples: Sequence[Sample], classes: Sequence[str], probabilities: np.ndarray, is_unknown: np.ndarray
) -> pd.DataFrame:
    """`predicted` is the most probable class, even where `rejected` marks the sample as unknown."""
    return pd.DataFrame(
        {
            "id": [sample.id for sample in samples],
            "group": [sample.group for sample in samples],
            "actual": [sample.label for sample in samples],
            "predicted": [classes[index] for index in probabilities.argmax(1)],
            "confidence": probabilities.max(1).astype(float).round(4),
            "rejected": is_unknown,
        }
    )


def build_empty_prediction_table() -> pd.DataFrame:
    return build_prediction_table([], [], np.empty((0, 1)), np.empty(0, bool))


def read_predictions(source: Path | IO[bytes]) -> pd.DataFrame:
    return read_table(source, ("id", "group", "actual", "predicted"))


def compute_correctness(predictions: pd.DataFrame) -> pd.Series:
    """Return 1.0 for each correct prediction and 0.0 for each incorrect one."""
    return (predictions["actual"] == predictions["predicted"]).astype(float)


def compute_recalls(predictions: pd.DataFrame) -> pd.Series:
    """Return the recall of each class that occurs in `actual`."""
    return compute_correctness(predictions).groupby(predictions["actual"]).mean()


def compute_metrics(predictions: pd.DataFrame) -> dict[str, float]:
    """`balanced_accuracy` is the mean recall. `calibration_error` is the expected calibration error over 10 bins."""
    correctness = compute_correctness(predictions)
    gaps = sum_calibration_gaps(correctness.to_numpy(), predictions["confidence"].to_numpy())
    metrics = {
        "accuracy": correctness.mean(),
        "balanced_accuracy": compute_recalls(predictions).mean(),
        "calibration_error": compute_calibration_error(gaps, len(predictions)),
    }
    return {name: round(float(value), 4) for name, value in metrics.items()}


def compute_rejected_fraction(predictions: pd.DataFrame) -> float:
    return round(float(predictions["rejected"].mean()), 4)


def compute_bootstrap_interval(values: pd.Series, groups: pd.Series) -> tuple[float, float]:
    """Return the 95% interval of the mean of `values`. Whole groups are resampled, as their errors are correlated."""
    sums, sizes = values.groupby(groups).agg(["sum", "size"]).to_numpy().T
    rng = np.random.default_rng(0)
    resamples = (rng.integers(len(sums), size=len(sums)) for _ in range(_BOOTSTRAP_RESAMPLE_COUNT))
    low, high = np.quantile([sums[indices].sum() / sizes[indices].sum() for indices in resamples], [0.025, 0.975])
    return float(low), float(high)
