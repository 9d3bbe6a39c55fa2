"""The surface area that each depth pixel sees."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matfuse.inference.segmentation.labels import compute_working_size
from matfuse.io.depth import MAX_DEPTH
from matfuse.structures.frame import Frame
from matfuse.transforms.median import select_upper_median
from matfuse.transforms.patches import resize_image
from matfuse.transforms.surface import blur_image, compute_gradients, fill_holes

_LEVEL_RATIO = 1.25  # Between the depths of consecutive levels.
_FIRST_FAR_LEVEL = 2  # Counted from the median depth.
_FIRST_FAR_RATIO = _LEVEL_RATIO**_FIRST_FAR_LEVEL
_GRID_SIDE, _NEIGHBORHOOD_SIDE = 27, 9  # In cells: a neighbourhood spans a third of the frame each way.
_MIN_SUPPORT_FRACTION = 0.01
_MIN_CLIPPING_PLANE = 99.9  # Metres. From here on, the pixels at exactly the greatest depth are a renderer's sky.
_MAX_RELATIVE_STEP = 0.25  # Of the inverse depth, in one working pixel.
_MAX_SLANT = 10  # The ratio of a surface's area to its area seen head on: 84 degrees.


class DepthMeasurements(NamedTuple):
    """Of the pixels that have depth, without far outliers."""

    pixel_areas: np.ndarray  # Square metres, on the depth map's grid.
    coverage: float  # Their fraction of all pixels.
    depth_range: tuple[float, float] | None


def measure_depth(frame: Frame, window: int) -> DepthMeasurements:
    """`window` is the side in pixels of the windows that label the frame."""
    depth = _remove_far_outliers(frame.depth)
    valid_depths = depth[np.isfinite(depth)]
    return DepthMeasurements(
        _compute_pixel_areas(replace(frame, depth=depth), *compute_working_size(frame, window)),
        len(valid_depths) / depth.size,
        (float(valid_depths.min()), float(valid_depths.max())) if len(valid_depths) else None,
    )


def _remove_far_outliers(depth: np.ndarray) -> np.ndarray:
    """Return `depth` with NaN at far pixels that belong to no surface, since area grows with the square of depth.

    A far pixel stays if its neighbourhood has pixels about as far, or farther, that make up 1% of the valid pixels.
    A far wall has them. Multipath returns and wrong stereo matches, scattered or in blobs, do not.
    """
    valid_depths = depth[np.isfinite(depth)]
    if not len(valid_depths):
        return depth
    median = select_upper_median(valid_depths)
    max_depth = valid_depths.max()
    if max_depth < min(median * _FIRST_FAR_RATIO, _MIN_CLIPPING_PLANE):
        return depth
    # A nearer pixel is no outlier, and supports none.
    indices = np.flatnonzero(depth >= min(median * _LEVEL_RATIO ** (_FIRST_FAR_LEVEL - 1), max_depth))
    rows, columns = np.divmod(indices, depth.shape[1])
    values = depth[rows, columns]
    levels = (np.log(values / median) / np.log(_LEVEL_RATIO)).astype(np.int32)
    cells = rows * _GRID_SIDE // depth.shape[0] * _GRID_SIDE + columns * _GRID_SIDE // depth.shape[1]
    counts = np.bincount(levels * _GRID_SIDE**2 + cells, minlength=(levels.max() + 1) * _GRID_SIDE**2)
    counts_beyond = counts.reshape(-1, _GRID_SIDE, _GRID_SIDE)[::-1].cumsum(0, np.float64)[::-1]
    window_sums = sliding_window_view(counts_beyond, (_NEIGHBORHOOD_SIDE,) * 2, (1, 2)).sum((3, 4))
    margins = (_NEIGHBORHOOD_SIDE // 2,) * 2
    support = np.pad(window_sums, ((0, 0), margins, margins), "edge")  # A neighbourhood stays inside the frame.
    is_supported = support.reshape(len(support), -1)[levels - 1, cells] >= _MIN_SUPPORT_FRACTION * len(valid_depths)
    is_outlier = (levels >= _FIRST_FAR_LEVEL) & ~is_supported
    is_outlier |= values >= max(max_depth, _MIN_CLIPPING_PLANE)
    cleaned = depth.copy()
    cleaned[rows[is_outlier], columns[is_outlier]] = np.nan
    return cleaned


def _compute_pixel_areas(frame: Frame, size: tuple[int, int], window: float) -> np.ndarray:
    """Return the square metres that each depth pixel sees, slant included; 0 in holes.

    The slant is estimated at the working `size` (width, height), over a fraction of `window` of its pixels. On a
    plane n . p = 1, inverse depth is linear in a ray's (x, y), and the rays in dx dy see an area of z^3 |n| dx dy.
    """
    depth = np.nan_to_num(frame.depth)
    is_valid = depth > 0
    inverse = resize_image(fill_holes(np.divide(1, depth, out=np.zeros_like(depth), where=is_valid), is_valid), size)
    inverse = np.maximum(inverse, 1 / MAX_DEPTH)
    rays = frame.resize_intrinsics(inverse.shape).compute_rays(inverse.shape)
    x, y = rays[..., 0], rays[..., 1]
    (x_u, x_v), (y_u, y_v) = compute_gradients(x), compute_gradients(y)
    determinant = x_u * y_v - x_v * y_u  # dx dy of one pixel. It varies with the lens distortion.
    inverse_u, inverse_v = _compute_surface_gradients(inverse, window / 8)
    n_x = (inverse_u * y_v - inverse_v * y_u) / determinant
    n_y = (inverse_v * x_u - inverse_u * x_v) / determinant
    n_z = inverse - n_x * x - n_y * y
    slant = np.minimum(np.sqrt(n_x**2 + n_y**2 + n_z**2) / inverse, _MAX_SLANT)
    unit_areas = np.nan_to_num(slant * determinant) * (inverse.size / depth.size)
    return depth**2 * cv2.resize(unit_areas, depth.shape[::-1])


def _compute_surface_gradients(inverse: np.ndarray, sigma: float) -> list[np.ndarray]:
    """Return the gradients of `inverse`, without the discontinuities between objects and the material's roughness.

    A median removes small discontinuities. Large ones get no weight in the blur, which would spread them.
    """
    gradients = compute_gradients(inverse)
    is_continuous = (np.hypot(*gradients) <= _MAX_RELATIVE_STEP * inverse).astype(np.float32)
    weights = cv2.erode(is_continuous, np.ones((5, 5), np.uint8)) + 1e-6
    total_weights = blur_image(weights, sigma)
    return [blur_image(weights * cv2.medianBlur(gradient, 5), sigma) / total_weights for gradient in gradients]
