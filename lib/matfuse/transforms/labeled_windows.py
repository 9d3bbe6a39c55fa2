"""Choose the windows of a labelled frame that show one class."""

from itertools import pairwise

import numpy as np

from matfuse.structures.label_mask import UNLABELED, LabelMask
from matfuse.transforms.patches import compute_window_starts

_MIN_PURITY = 0.9  # Of a window's labelled pixels.


def select_labeled_windows(mask: LabelMask, window_size: int) -> list[tuple[int, int, str]]:
    """Return the left, top and class of each selected window of a half-overlapping grid, in row-major order.

    A window is selected if its centre has a label, and 90% of its labelled pixels have that label. The centres
    tile the frame, so that a thin scribble selects every window along it.
    """
    tops, lefts = (
        compute_window_starts(side, window_size, round(2 * side / window_size) - 1) for side in mask.indices.shape
    )
    windows = []
    for top, center_rows in zip(tops, _slice_centers(tops, window_size), strict=True):
        for left, center_columns in zip(lefts, _slice_centers(lefts, window_size), strict=True):
            window = mask.indices[top : top + window_size, left : left + window_size]
            counts = np.bincount(window.ravel(), minlength=UNLABELED)[:UNLABELED]
            index = int(counts.argmax())
            is_pure = counts[index] >= _MIN_PURITY * counts.sum()
            if is_pure and (mask.indices[center_rows, center_columns] == index).any():
                windows.append((left, top, mask.classes[index]))
    return windows


def _slice_centers(starts: list[int], window_size: int) -> list[slice]:
    """Return, for each window along one axis, the pixels that are nearer to its centre than to any other's."""
    bounds = [(first + second + window_size) // 2 for first, second in pairwise(starts)]
    return [slice(start, stop) for start, stop in zip([0, *bounds], [*bounds, None], strict=True)]
