"""Label a frame's pixels with any model, by classifying half-overlapping windows."""

import math
from collections.abc import Callable, Sequence
from itertools import batched

import cv2
import numpy as np

from matfuse.errors import MatfuseError
from matfuse.inference.segmentation.dense_crf import refine_with_dense_crf
from matfuse.inference.segmentation.labels import PixelLabels, compute_working_size, upsample_labels
from matfuse.structures.frame import Frame
from matfuse.transforms.patches import compute_window_starts, crop_patch, resize_image

MAX_WINDOWS = 50_000
_BLOCK_SIZE = 512  # Windows in memory at a time.
Classify = Callable[[Sequence[Frame]], tuple[np.ndarray, np.ndarray]]
"""Returns the probabilities (N, classes) of patches, and whether each is unknown."""


def label_by_windows(frame: Frame, window: int, classify: Classify, class_count: int, fast: bool) -> PixelLabels:
    """Classify windows of `window` pixels, and refine the boundaries between them."""
    height, width = frame.color.shape[:2]
    size, working_window = compute_working_size(frame, window)
    window_probabilities, is_unknown = _classify_windows(frame, window, classify, class_count, fast)
    class_indices = np.unique(window_probabilities.argmax(2))
    probabilities = _interpolate_windows(frame, window, window_probabilities, class_indices, size)
    posterior = refine_with_dense_crf(probabilities, resize_image(frame.color, size), working_window)
    labels, _ = upsample_labels(posterior.transpose(2, 0, 1), class_indices, (width, height))
    label_probabilities = np.take_along_axis(probabilities, posterior.argmax(2)[..., None], 2)[..., 0]
    confidence = cv2.resize(label_probabilities, (width, height)).clip(0, 1)
    # A window across two known materials is often unknown, yet its probabilities locate their boundary.
    return PixelLabels(
        labels, confidence * _find_covered_pixels(frame, window, ~is_unknown & window_probabilities.any(2))
    )


def _classify_windows(
    frame: Frame, window: int, classify: Classify, class_count: int, fast: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities (rows, columns, classes) of the windows, and whether each is unknown.

    The windows at even rows and columns come first, then those with one odd index, then those with two. A window
    whose two or four even neighbours are known and have one label takes their mean, and is not classified. With
    `fast`, only the even windows are classified.
    """
    tops, lefts = compute_window_grid(frame, window)
    probabilities = np.zeros((len(tops), len(lefts), class_count), np.float32)
    is_unknown = np.zeros(probabilities.shape[:2], bool)
    for odd_count in range(1 if fast else 3):
        pending = []
        for row, column in np.ndindex(probabilities.shape[:2]):
            if row % 2 + column % 2 != odd_count:
                continue
            neighborhood = np.s_[row - row % 2 : row + 2 : 2, column - column % 2 : column + 2 : 2]
            neighbors = probabilities[neighborhood].reshape(-1, class_count)
            if (
                odd_count
                and neighbors.any(1).all()
                and not is_unknown[neighborhood].any()
                and len(set(neighbors.argmax(1))) == 1
            ):
                probabilities[row, column] = neighbors.mean(0)
            else:
                pending.append((row, column))
        for block in batched(pending, _BLOCK_SIZE):
            rows, columns = zip(*block, strict=True)
            patches = [crop_patch(frame, lefts[column], tops[row], window) for row, column in block]
            probabilities[rows, columns], is_unknown[rows, columns] = classify(patches)
    return probabilities, is_unknown


def _interpolate_windows(
    frame: Frame, window: int, probabilities: np.ndarray, class_indices: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """Return (height, width, len(class_indices)) at `size`: the weighted mean of the windows that cover each pixel."""
    tops, lefts = compute_window_grid(frame, window)
    row_weights = _compute_window_weights(tops, window, frame.color.shape[0], size[1])
    column_weights = _compute_window_weights(lefts, window, frame.color.shape[1], size[0])
    values_and_total = np.dstack([probabilities[..., class_indices], probabilities.sum(2)])
    sums = column_weights @ np.tensordot(row_weights, values_and_total, 1)
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-12)


def _find_covered_pixels(frame: Frame, window: int, is_selected: np.ndarray) -> np.ndarray:
    """Return (H, W): whether a pixel lies in any window that `is_selected` (rows, columns) marks."""
    tops, lefts = compute_window_grid(frame, window)
    is_covered = np.zeros(frame.color.shape[:2], bool)
    for row, column in np.argwhere(is_selected):
        is_covered[tops[row] : tops[row] + window, lefts[column] : lefts[column] + window] = True
    return is_covered


def compute_window_grid(frame: Frame, window: int) -> tuple[list[int], list[int]]:
    """Return the windows' tops and lefts: an odd number of each, so that the even ones alone cover the frame."""
    tops, lefts = (
        compute_window_starts(side, window, 2 * math.ceil(side / window - 1) + 1) for side in frame.color.shape[:2]
    )
    if len(tops) * len(lefts) > MAX_WINDOWS:
        raise MatfuseError(
            f"A window of {window} pixels gives {len(tops) * len(lefts):,} windows in this frame, past the limit of "
            f"{MAX_WINDOWS:,}. Give a larger window."
        )
    return tops, lefts


def _compute_window_weights(starts: list[int], window: int, length: int, sample_count: int) -> np.ndarray:
    """Return (sample_count, windows) along one axis: a Gaussian around each window's centre, and 0 outside it."""
    offsets = ((np.arange(sample_count)[:, None] + 0.5) * length / sample_count - starts) / window - 0.5
    return np.where(abs(offsets) <= 0.5, np.exp(-4 * offsets**2), 0).astype(np.float32)
