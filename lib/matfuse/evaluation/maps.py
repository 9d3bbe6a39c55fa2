"""Score material maps against frames with pixel labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from matfuse.datasets.capture import Capture
from matfuse.errors import MatfuseError
from matfuse.evaluation.calibration import compute_calibration_error, sum_calibration_gaps
from matfuse.inference.segmentation.labels import UNKNOWN
from matfuse.inference.segmentation.material_map import MaterialMap
from matfuse.structures.frame import Frame
from matfuse.structures.label_mask import UNLABELED, LabelMask

if TYPE_CHECKING:
    from matfuse.inference.classifier import Classifier

_LABEL_COUNT = 256


@dataclass(frozen=True)
class MapScore:
    """One frame's sums over its labelled pixels. Each array is indexed by the model's class, or by UNKNOWN."""

    correct_counts: np.ndarray
    actual_counts: np.ndarray
    predicted_counts: np.ndarray
    area: float  # Square metres.
    area_error: float  # The sum over classes of |predicted area - actual area|.
    calibration_gaps: np.ndarray  # By bin of confidence, over the pixels that are not UNKNOWN.

    @property
    def pixel_accuracy(self) -> float:
        return float(self.correct_counts.sum() / max(self.actual_counts.sum(), 1))


@dataclass(frozen=True)
class ScoredMap:
    id: str
    frame: Frame
    actual: np.ndarray  # (H, W) indices of the model's classes, or UNLABELED.
    predicted: np.ndarray
    score: MapScore


def map_labeled_frames(
    classifier: "Classifier", captures: Iterable[Capture], fast: bool = False
) -> Iterator[ScoredMap]:
    """Map and score each capture, all of which have pixel labels."""
    for capture in captures:
        frame, mask = capture.read_frame_and_mask()
        assert mask
        actual = _reindex_mask(mask, classifier.classes, capture.id)
        material_map = classifier.map_frame(frame, name=capture.source, fast=fast)
        yield ScoredMap(capture.id, frame, actual, material_map.labels, score_map(material_map, actual))


def score_map(material_map: MaterialMap, actual: np.ndarray) -> MapScore:
    predicted, areas = material_map.labels, material_map.pixel_areas
    is_labeled = actual != UNLABELED
    is_scored = is_labeled & (predicted != UNKNOWN)
    actual_areas, predicted_areas = (
        _count_labels(cv2.resize(labels, areas.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), areas)[:UNKNOWN]
        for labels in (actual, np.where(is_labeled, predicted, np.uint8(UNKNOWN)))
    )
    return MapScore(
        correct_counts=_count_labels(actual[is_labeled & (actual == predicted)]),
        actual_counts=_count_labels(actual[is_labeled]),
        predicted_counts=_count_labels(predicted[is_labeled]),
        area=float(actual_areas.sum()),
        area_error=float(np.abs(predicted_areas - actual_areas).sum()),
        calibration_gaps=sum_calibration_gaps((actual == predicted)[is_scored], material_map.confidence[is_scored]),
    )


def compute_map_metrics(scores: Sequence[MapScore], classes: Sequence[str]) -> dict[str, Any]:
    """Pool the frames' scores. An unknown pixel counts as wrong, and `iou` has the classes that are labelled."""
    correct, actual, predicted = np.sum([(s.correct_counts, s.actual_counts, s.predicted_counts) for s in scores], 0)
    iou = {name: correct[i] / (actual[i] + predicted[i] - correct[i]) for i, name in enumerate(classes) if actual[i]}
    gaps = np.sum([score.calibration_gaps for score in scores], 0)
    metrics = {
        "pixel_accuracy": correct.sum() / max(actual.sum(), 1),
        "mean_iou": sum(iou.values()) / max(len(iou), 1),
        "area_error": sum(score.area_error for score in scores) / (sum(score.area for score in scores) or 1),
        "pixel_calibration_error": compute_calibration_error(gaps, predicted[:UNKNOWN].sum()),
    }
    return {**_round_values(metrics), "iou": _round_values(iou)}


def _reindex_mask(mask: LabelMask, classes: Sequence[str], name: str) -> np.ndarray:
    model_indices = {label.casefold(): index for index, label in enumerate(classes)}
    lookup = np.full(_LABEL_COUNT, UNLABELED, np.uint8)
    for label in mask.count_pixels():
        if label.casefold() not in model_indices:
            raise MatfuseError(f"{name} has pixels of the class '{label}'; the model has {', '.join(classes)}.")
        lookup[mask.classes.index(label)] = model_indices[label.casefold()]
    return lookup[mask.indices]


def _count_labels(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(labels.ravel(), None if weights is None else weights.ravel(), _LABEL_COUNT)


def _round_values(values: dict[str, Any]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in values.items()}
