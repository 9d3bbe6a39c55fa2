"""Align the boundaries between materials with the image's edges."""

import cv2
import numpy as np

from matfuse.transforms.surface import blur_image

_ITERATION_COUNT = 4
_CELLS_PER_WINDOW = 3  # Of the bilateral grid, along each spatial axis.
_COLOR_BIN_WIDTHS = np.array([24, 4, 4])  # In 8-bit Lab.


def refine_with_dense_crf(probabilities: np.ndarray, color: np.ndarray, window: float) -> np.ndarray:
    """Refine `probabilities` (H, W, C) by 4 mean-field iterations of a dense CRF (Krähenbühl and Koltun, 2011).

    The pairwise term averages the sharpened posterior over pixels of the same colour within about `window` pixels,
    on a bilateral grid. The result is not normalised.
    """
    height, width, class_count = probabilities.shape
    lab_bins = blur_image(cv2.cvtColor(color, cv2.COLOR_RGB2Lab), 0.02 * window) // _COLOR_BIN_WIDTHS
    color_bins, bin_indices = np.unique(lab_bins @ [1 << 16, 1 << 8, 1], return_inverse=True)
    rows, columns = (np.arange(side) * _CELLS_PER_WINDOW // max(round(window), 1) for side in (height, width))
    grid_shape = (rows[-1] + 1, columns[-1] + 1, len(color_bins))
    cells = np.ravel_multi_index((rows[:, None], columns, bin_indices.reshape(height, width)), grid_shape).ravel()
    row_kernel, column_kernel = map(_create_gaussian_matrix, grid_shape[:2])

    def apply_bilateral_filter(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, values.ravel(), np.prod(grid_shape)).reshape(grid_shape)
        blurred = column_kernel @ np.tensordot(row_kernel, sums, 1)
        return blurred.astype(np.float32).take(cells).reshape(height, width)

    normalizer = apply_bilateral_filter(np.ones_like(bin_indices))
    posterior = probabilities
    for _ in range(_ITERATION_COUNT):
        sharpened = posterior**4
        sharpened /= sharpened.sum(2, keepdims=True) + 1e-30
        messages = [apply_bilateral_filter(sharpened[..., index]) / normalizer for index in range(class_count)]
        posterior = np.dstack([blur_image(message, 0.05 * window) for message in messages]) * probabilities**0.25
    return posterior


def _create_gaussian_matrix(cell_count: int) -> np.ndarray:
    distances = np.subtract.outer(np.arange(cell_count), np.arange(cell_count))
    return np.exp(-0.5 * np.square(distances / (0.6 * _CELLS_PER_WINDOW)))
