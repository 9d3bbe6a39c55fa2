"""Write and read one model's files in `metrics/`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from matfuse.evaluation.metrics import METRIC_NAMES, compute_metrics, compute_rejected_fraction, read_predictions
from matfuse.io.atomic import write_json
from matfuse.io.header import Metadata
from matfuse.io.tables import read_table, write_table


@dataclass(frozen=True)
class Results:
    metrics: dict[str, float | None]  # None where no score could be measured.
    predictions: pd.DataFrame
    curves: pd.DataFrame
    details: dict[str, Any]


def collect_metrics(predictions: pd.DataFrame, metadata: Metadata) -> dict[str, float | None]:
    """Return the metrics of `predictions`, and the `validation_accuracy` that training stored in `metadata`."""
    metrics = dict.fromkeys(METRIC_NAMES) if predictions.empty else compute_metrics(predictions)
    accuracy = metadata["model"]["validation_accuracy"]
    return {**metrics, "validation_accuracy": None if accuracy is None else round(accuracy, 4)}


def write_results(directory: Path, predictions: pd.DataFrame, robustness: dict[str, float], metadata: Metadata) -> None:
    """`robustness` has the accuracy under each condition, and `metadata` is the model file's."""
    description = metadata["model"]
    name = description["name"]
    details = {
        "epoch": description["epoch"],
        "probe_weights": description.get("probe_weights", {}),
        "rejected_fraction": None if predictions.empty else compute_rejected_fraction(predictions),
        "stress": {condition: round(accuracy, 4) for condition, accuracy in robustness.items()},
        "run": {**description["run"], "backbone_sha256": metadata.get("backbone_sha256")},
    }
    write_table(directory / f"predictions/{name}.csv", predictions.to_dict("records"), list(predictions))
    write_json(directory / f"details/{name}.json", details)
    write_json(directory / f"{name}.json", collect_metrics(predictions, metadata))


def read_results(directory: Path, name: str) -> Results:
    return Results(
        json.loads((directory / f"{name}.json").read_bytes()),
        read_predictions(directory / f"predictions/{name}.csv"),
        read_table(directory / f"curves/{name}.csv"),
        json.loads((directory / f"details/{name}.json").read_bytes()),
    )
