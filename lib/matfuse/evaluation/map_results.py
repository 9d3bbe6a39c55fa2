"""The pipeline's scores of maps, with the best and the worst maps for the report."""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from matfuse.evaluation.maps import ScoredMap, compute_map_metrics
from matfuse.inference.segmentation.overlay import draw_overlay
from matfuse.io.atomic import write_json

_EXAMPLE_COUNT = 2  # Of the best maps, and of the worst.
_MAX_IMAGE_SIZE = (800, 800)
_SCALAR_METRICS = ("pixel_accuracy", "mean_iou", "area_error", "pixel_calibration_error")
_NO_METRICS: dict[str, object] = {**dict.fromkeys(_SCALAR_METRICS), "iou": {}}


def write_map_results(
    maps: Iterable[ScoredMap], classes: Sequence[str], metrics_path: Path, examples_path: Path
) -> None:
    """Write the pooled metrics, and the examples from the best to the worst with their images as base64 JPEG."""
    scores, extremes = [], list[ScoredMap]()
    for scored_map in maps:
        scores.append(scored_map.score)
        extremes = sorted([*extremes, scored_map], key=lambda item: -item.score.pixel_accuracy)
        del extremes[_EXAMPLE_COUNT:-_EXAMPLE_COUNT]
    examples = [
        {
            "id": item.id,
            "pixel_accuracy": item.score.pixel_accuracy,
            "actual": _encode_overlay(item.frame.color, item.actual, classes, "unlabelled"),
            "predicted": _encode_overlay(item.frame.color, item.predicted, classes, "unknown"),
        }
        for item in extremes
    ]
    write_json(
        metrics_path, {"frames": len(scores), **(compute_map_metrics(scores, classes) if scores else _NO_METRICS)}
    )
    write_json(examples_path, examples)


def _encode_overlay(color: np.ndarray, labels: np.ndarray, classes: Sequence[str], unknown_name: str) -> str:
    image = draw_overlay(color, labels, classes, unknown_name)
    image.thumbnail(_MAX_IMAGE_SIZE)
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(content.getvalue()).decode()
