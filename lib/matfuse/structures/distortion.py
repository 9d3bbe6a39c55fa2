"""Lens distortion, in OpenCV's two models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-8)
_MAX_REPROJECTION_ERROR = 1e-3  # In normalised coordinates: half a pixel at a focal length of 500.
_CELL_PIXELS, _MAX_CELLS = 4, 128


@dataclass(frozen=True)
class Distortion:
    """A map from pinhole to distorted points, both in normalised coordinates (x / z, y / z).

    `coefficients` are k1, k2, p1, p2, k3 to k6 and s1 to s4 for `brown`, and k1 to k4 for `fisheye`.
    """

    model: Literal["brown", "fisheye"]
    coefficients: tuple[float, ...]

    def distort_points(self, points: np.ndarray) -> np.ndarray:
        """Map (N, 2) pinhole points to distorted points."""
        coefficients = np.array(self.coefficients)
        if self.model == "fisheye":
            return cv2.fisheye.distortPoints(points[None], np.eye(3), coefficients).reshape(-1, 2)
        rays = np.column_stack([points, np.ones(len(points))])
        return cv2.projectPoints(rays, np.zeros(3), np.zeros(3), np.eye(3), coefficients)[0].reshape(-1, 2)

    def undistort_points(self, points: np.ndarray) -> np.ndarray:
        """Map (N, 2) distorted points to pinhole points, or to NaN where the model has no inverse."""
        invert = cv2.fisheye.undistortPoints if self.model == "fisheye" else cv2.undistortPoints
        pinhole = invert(points[None], np.eye(3), np.array(self.coefficients), criteria=_CRITERIA).reshape(-1, 2)
        errors = np.abs(self.distort_points(pinhole) - points).max(1, keepdims=True)
        return np.where(errors < _MAX_REPROJECTION_ERROR, pinhole, np.nan)

    def permute_axes(self, axes: np.ndarray) -> "Distortion":
        """Return the distortion after the image's (x, y) is multiplied by `axes`, a 2x2 signed permutation."""
        if self.model == "fisheye":
            return self
        coefficients = np.array(self.coefficients)
        for x_and_y in ([3, 2], [8, 10], [9, 11]):  # The tangential and thin prism terms transform as vectors.
            coefficients[x_and_y] = axes @ coefficients[x_and_y]
        return Distortion(self.model, tuple(coefficients.tolist()))


def interpolate_on_grid(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a smooth `function` of (N, 2) points on the regular grid `x` by `y`, as (len(y), len(x), 2) float32.

    It is evaluated on a coarser grid and interpolated, so its cost does not grow with the resolution.
    """
    coarse_x, coarse_y = (np.linspace(a[0], a[-1], min(len(a) // _CELL_PIXELS, _MAX_CELLS) + 2) for a in (x, y))
    points = np.dstack(np.meshgrid(coarse_x, coarse_y))
    values = function(points.reshape(-1, 2)).reshape(points.shape).astype(np.float32)
    for axis, length in ((1, len(x)), (0, len(y))):  # OpenCV's warps would round positions to 1/32 of a cell.
        positions = np.linspace(0, values.shape[axis] - 1, length)
        indices = np.minimum(positions.astype(int), values.shape[axis] - 2)
        weights = np.expand_dims(positions - indices, (1 - axis, 2)).astype(np.float32)
        values = values.take(indices, axis) + weights * np.diff(values, axis=axis).take(indices, axis)
    return values
