"""Camera intrinsics."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from matfuse.errors import MatfuseError
from matfuse.structures.distortion import Distortion, interpolate_on_grid

_MAX_PIXEL_ASPECT = 4
_MAX_SKEW_PIXELS = 0.5  # The largest shift, at the image's top or bottom row, that is neglected.


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point in pixels, where (0, 0) is the centre of the first pixel.

    `width` and `height` are those of the calibrated image, if known.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int | None = None
    height: int | None = None
    distortion: Distortion | None = None

    def __post_init__(self) -> None:
        values = self.fx, self.fy, self.cx, self.cy
        if not all(map(math.isfinite, values)) or min(self.fx, self.fy) <= 0:
            raise ValueError(f"fx, fy, cx, cy must be finite and the focal lengths positive, got {values}")
        if not 1 / _MAX_PIXEL_ASPECT < self.fx / self.fy < _MAX_PIXEL_ASPECT:
            raise ValueError(f"fx and fy must be similar, got {self.fx:g} and {self.fy:g}. Check the numbers' order")
        if (self.width, self.height) != (None, None) and min(self.width or 0, self.height or 0) <= 0:
            raise ValueError(f"width and height must both be positive, got {self.width} and {self.height}")

    @classmethod
    def from_fov(cls, degrees: float, width: int, height: int) -> "Intrinsics":
        """Build from the horizontal field of view, with square pixels and a centred principal point."""
        if not 0 < degrees < 180:
            raise MatfuseError(f"The field of view must be in (0, 180) degrees, got {degrees}.")
        focal_length = width / 2 / math.tan(math.radians(degrees) / 2)
        return cls(focal_length, focal_length, (width - 1) / 2, (height - 1) / 2, width, height)

    @classmethod
    def from_numbers(cls, numbers: Any) -> "Intrinsics":
        """Build from (fx, fy, cx, cy[, width, height]), or a 3x3, 3x4 or 4x4 matrix in row- or column-major order."""
        values = np.asarray(numbers, dtype=float).ravel()
        if len(values) == 4 or (len(values) == 6 and not (values[4:] % 1).any()):
            fx, fy, cx, cy, *size = values.tolist()
            width, height = map(int, size) if size else (None, None)
            return cls(fx, fy, cx, cy, width, height)
        if len(values) not in (9, 12, 16):
            raise ValueError(
                f"expected fx, fy, cx, cy or a 3x3 or 4x4 matrix, got {len(values)} numbers. "
                "A comma separates numbers, so write decimals with a point"
            )
        matrix = values.reshape(4 if len(values) == 16 else 3, -1)[:3, :3]
        if not matrix[:2, 2].any():
            matrix = matrix.T  # Open3D and MATLAB write it in column-major order.
        if np.tril(matrix, -1).any() or matrix[2, 2] != 1:
            raise ValueError("the matrix is not of the form [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        intrinsics = cls(*matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())
        intrinsics.check_skew(matrix[0, 1])
        return intrinsics

    def check_skew(self, skew: float) -> None:
        if not abs(skew * self.cy / self.fy) <= _MAX_SKEW_PIXELS:
            raise ValueError(f"the skew is {skew:g}, and only 0 is supported. Calibrate the camera without skew")

    def crop_and_resize(
        self, left: float, top: float, width: float, height: float, size: tuple[int, int]
    ) -> "Intrinsics":
        """Return the intrinsics of a region of the image that is resampled to `size` (width, height)."""
        scale_x, scale_y = size[0] / width, size[1] / height
        cx = (self.cx + 0.5 - left) * scale_x - 0.5
        cy = (self.cy + 0.5 - top) * scale_y - 0.5
        return Intrinsics(self.fx * scale_x, self.fy * scale_y, cx, cy, *size, self.distortion)

    def permute_axes(self, axes: np.ndarray) -> "Intrinsics":
        """Return the intrinsics after the image's (x, y) is multiplied by `axes`, a 2x2 signed permutation."""
        size = np.array([self.width, self.height])
        fx, fy = (abs(axes) @ [self.fx, self.fy]).tolist()
        width, height = (abs(axes) @ size).tolist()
        cx, cy = (axes @ ([self.cx, self.cy] - (size - 1) / 2) + abs(axes) @ (size - 1) / 2).tolist()
        return Intrinsics(fx, fy, cx, cy, width, height, self.distortion and self.distortion.permute_axes(axes))

    def compute_rays(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return (rows, columns, 3): each pixel's point at depth 1, or NaN where the distortion has no inverse."""
        x = (np.arange(shape[1]) - self.cx) / self.fx
        y = (np.arange(shape[0]) - self.cy) / self.fy
        rays = np.ones((*shape[:2], 3), np.float32)
        if self.distortion:
            rays[..., :2] = interpolate_on_grid(self.distortion.undistort_points, x, y)
        else:
            rays[..., 0] = x
            rays[..., 1] = y[:, None]
        return rays
