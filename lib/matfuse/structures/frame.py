"""An RGB-D frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matfuse.structures.intrinsics import Intrinsics


class DepthEncoding(NamedTuple):
    """How a file or an array stored its depth."""

    kind: str  # integer or float.
    scale: float  # Units a metre.


@dataclass(frozen=True)
class Frame:
    """`color` is (H, W, 3) uint8 RGB. `depth` is (h, w) float32 metres, NaN in holes, over the same field of view.

    `intrinsics` are those of the colour image.
    """

    color: np.ndarray
    depth: np.ndarray
    intrinsics: Intrinsics
    depth_encoding: DepthEncoding | None = None

    def resize_intrinsics(self, shape: tuple[int, ...]) -> Intrinsics:
        """Return the intrinsics of the same view at `shape` (rows, columns)."""
        height, width = self.color.shape[:2]
        return self.intrinsics.crop_and_resize(0, 0, width, height, (shape[1], shape[0]))

    def compute_points(self) -> np.ndarray:
        """Return (h, w, 3) metres: x right, y down, z forward; NaN in holes."""
        return self.resize_intrinsics(self.depth.shape).compute_rays(self.depth.shape) * self.depth[..., None]
