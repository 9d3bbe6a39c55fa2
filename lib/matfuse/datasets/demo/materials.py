"""Procedural materials. Each class pairs a colour pattern with a relief pattern, and shares each with other classes."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

CLASSES = {
    "brick": ("brick", "brick"),
    "brick print": ("brick", "flat"),
    "painted brick": ("flat", "brick"),
    "plaster": ("flat", "flat"),
    "gravel": ("stones", "stones"),
    "terrazzo": ("stones", "flat"),
    "planks": ("boards", "boards"),
    "laminate": ("boards", "flat"),
}
"""Each class's keys into PATTERNS: that of its colour, then that of its relief."""


@dataclass(frozen=True)
class TextureCoordinates:
    """Points (u, v) on one surface, in metres, with that surface's random values in [0, 1).

    `lattice` is a square table that repeats across the surface. `style` (4,) varies a pattern's sizes and hues.
    """

    u: np.ndarray
    v: np.ndarray
    lattice: np.ndarray
    style: np.ndarray

    def sample_noise(self, scale_u: float, scale_v: float | None = None, shift: np.ndarray | float = 0) -> np.ndarray:
        """Value noise in about (-0.5, 0.5), with a lattice spacing in metres. `shift` is in lattice cells."""
        x = ((self.u / scale_u + shift) % len(self.lattice)).astype(np.float32)
        y = ((self.v / (scale_v or scale_u) + shift) % len(self.lattice)).astype(np.float32)
        return cv2.remap(self.lattice, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP) - 0.5

    def sample_cell(self, column: np.ndarray, row: np.ndarray, stream: int = 0) -> np.ndarray:
        """A random value for each integer cell. Each `stream` gives other values."""
        size = len(self.lattice)
        return self.lattice[(row.astype(int) + 17 * stream) % size, column.astype(int) % size]


Texture = tuple[np.ndarray, np.ndarray]
"""RGB in [0, 1], and height in metres."""


def _blend_colors(a: ArrayLike, b: ArrayLike, weight: np.ndarray) -> np.ndarray:
    return np.asarray(a) + (np.asarray(b) - np.asarray(a)) * weight.clip(0, 1)[..., None]


def _tile_blocks(uv: TextureCoordinates, width: float, height: float, stagger: float) -> tuple[np.ndarray, np.ndarray]:
    """For staggered rows of blocks, return each point's per-block random value and its distance to the block's edge."""
    row, local_v = np.divmod(uv.v / height, 1)
    column, local_u = np.divmod(uv.u / width + stagger * row, 1)
    edge_distance = np.minimum((0.5 - abs(local_u - 0.5)) * width, (0.5 - abs(local_v - 0.5)) * height)
    return uv.sample_cell(column, row), edge_distance


def _render_brick(uv: TextureCoordinates) -> Texture:
    tone, edge_distance = _tile_blocks(uv, 0.2 + 0.04 * uv.style[0], 0.068 + 0.012 * uv.style[1], 0.5)
    face_mask = ((edge_distance + 0.003 * uv.sample_noise(0.015) - 0.004) / 0.004).clip(0, 1)
    mortar, dark_clay, light_clay = [0.74, 0.71, 0.65], [0.48, 0.2, 0.15], [0.76, 0.4 + 0.14 * uv.style[2], 0.28]
    clay = _blend_colors(dark_clay, light_clay, tone + 0.4 * uv.sample_noise(0.04))
    shading = 1 + 0.2 * uv.sample_noise(0.005) - face_mask * (1 - face_mask)
    height = face_mask * (0.008 + 0.004 * tone + 0.002 * uv.sample_noise(0.02))
    return _blend_colors(mortar, clay, face_mask) * shading[..., None], height


def _render_stones(uv: TextureCoordinates) -> Texture:
    """Worley noise: one stone per cell of a Voronoi diagram, found among the 3x3 nearest lattice cells."""
    size = 0.034 + 0.014 * uv.style[0]
    x = uv.u / size + 0.5 * uv.sample_noise(0.04)
    y = uv.v / size + 0.5 * uv.sample_noise(0.04, shift=9)
    columns = np.floor(x) + np.tile([-1, 0, 1], 3)[:, None, None]
    rows = np.floor(y) + np.repeat([-1, 0, 1], 3)[:, None, None]
    distances = np.hypot(columns + uv.sample_cell(columns, rows) - x, rows + uv.sample_cell(columns, rows, 1) - y)
    nearest, second_nearest = np.sort(distances, 0)[:2]
    column, row = (np.take_along_axis(index, distances.argmin(0)[None], 0)[0] for index in (columns, rows))
    tone = uv.sample_cell(column, row, 2)
    hue = uv.sample_cell(column, row, 3)
    dome = np.sqrt((2 * (second_nearest - nearest)).clip(0, 1))
    stone = _blend_colors([0.62, 0.64, 0.68], [0.82, 0.68, 0.5], hue + uv.style[1] - 0.6)
    shading = 0.3 + 0.7 * dome + 0.15 * uv.sample_noise(0.006)
    return stone * (0.6 + 0.6 * tone)[..., None] * shading[..., None], dome * size * (0.25 + 0.25 * hue)


def _render_boards(uv: TextureCoordinates) -> Texture:
    tone, edge_distance = _tile_blocks(uv, 1.6, 0.09 + 0.04 * uv.style[0], 0.37)
    face_mask = ((edge_distance - 0.001) / 0.005).clip(0, 1)
    grain = np.sin(22 * uv.sample_noise(0.5, 0.05, 40 * tone)) / 5 + uv.sample_noise(0.12, 0.004, 40 * tone) / 2
    wood = _blend_colors([0.42, 0.26, 0.14], [0.84, 0.64, 0.4], 0.1 + 0.4 * tone + 0.4 * uv.style[1] + grain)
    return wood * (0.35 + 0.65 * face_mask)[..., None], face_mask * (0.007 + 0.004 * tone)


def _render_flat(uv: TextureCoordinates) -> Texture:
    paint = np.array([0.8, 0.78, 0.72]) + 0.1 * uv.style[3] - 0.06 * uv.style[:3]
    shading = 1 + 0.06 * uv.sample_noise(0.15) + 0.05 * uv.sample_noise(0.008)
    return paint * shading[..., None], 0.002 * uv.sample_noise(0.2)


PATTERNS: dict[str, Callable[[TextureCoordinates], Texture]] = {
    "brick": _render_brick,
    "stones": _render_stones,
    "boards": _render_boards,
    "flat": _render_flat,
}
