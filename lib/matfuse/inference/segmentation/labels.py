"""The labels of a frame's pixels, from class scores at a lower resolution."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from matfuse.errors import MatfuseError
from matfuse.io.images import MIN_SIDE
from matfuse.structures.frame import Frame

UNKNOWN = 255
_WORKING_WINDOW, _WORKING_PIXELS = 50, 300_000


class PixelLabels(NamedTuple):
    labels: np.ndarray  # (H, W) uint8
    confidence: np.ndarray  # (H, W) float32: the label's probability, or 0 where the material is unknown.


def check_window(window: int, shape: tuple[int, ...]) -> None:
    if not MIN_SIDE <= window <= min(shape[:2]):
        raise MatfuseError(f"window must be {MIN_SIDE} to {min(shape[:2])} pixels, got {window}.")


def compute_working_size(frame: Frame, window: int) -> tuple[tuple[int, int], float]:
    """Return the (width, height) at which boundaries and slant are estimated, and the side of `window` there."""
    height, width = frame.color.shape[:2]
    scale = min(1, _WORKING_WINDOW / window, (_WORKING_PIXELS / height / width) ** 0.5)
    return (max(round(width * scale), 2), max(round(height * scale), 2)), window * scale


def upsample_labels(
    scores: Iterable[np.ndarray], class_indices: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best class at `size` (width, height), or UNKNOWN where all scores are 0, and that class's score.

    `scores` has an image for each of `class_indices`. Only one is in memory at `size` at a time.
    """
    labels = np.full(size[::-1], UNKNOWN, np.uint8)
    best_scores = np.zeros(size[::-1], np.float32)
    for class_scores, class_index in zip(scores, class_indices, strict=True):
        upsampled = cv2.resize(class_scores, size)
        labels[upsampled > best_scores] = class_index
        np.maximum(best_scores, upsampled, out=best_scores)
    return labels, best_scores
