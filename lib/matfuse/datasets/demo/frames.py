"""Render frames that show four procedural materials each, with a label for every pixel."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from matfuse.datasets.demo.materials import CLASSES
from matfuse.datasets.demo.render import render_capture, write_capture, write_intrinsics
from matfuse.io.labels.classes import CLASSES_FILE
from matfuse.structures.intrinsics import Intrinsics

_SHAPE = (360, 480)
_INTRINSICS = Intrinsics(400, 400, 239.5, 179.5, *_SHAPE[::-1])
_REGION_COUNT = 4
_SURFACE_COUNTS = {"train": 3, "test": 1}  # Of each class.
_SEED_STREAM = len(CLASSES) + 1  # The patches' surfaces have the lower ones, so no frame shows any of those.


def write_labeled_frames(root: Path, seed: int) -> None:
    """Write `<split>/<name>_{color,depth,labels}`, with every class in both splits."""
    write_intrinsics(root, _INTRINSICS)
    (root / CLASSES_FILE).write_bytes("".join(f"{name}\n" for name in CLASSES).encode())
    rng = np.random.default_rng([seed, _SEED_STREAM])
    frames = [
        (split, class_indices)
        for split, surface_count in _SURFACE_COUNTS.items()
        for _ in range(surface_count)
        for class_indices in rng.permutation(len(CLASSES)).astype(np.uint8).reshape(-1, _REGION_COUNT)
    ]
    for index, (split, class_indices) in enumerate(frames):
        labels = class_indices[_draw_regions(rng)]
        write_capture(root / split, f"{index:02}", *_render_frame(labels, [seed, index, _SEED_STREAM]))
        Image.fromarray(labels).save(root / split / f"{index:02}_labels.png")


def _draw_regions(rng: np.random.Generator) -> np.ndarray:
    """Return each pixel's quadrant, from 0 to 3, between two slanted lines that cross near the centre."""
    y, x = np.indices(_SHAPE) - (rng.uniform(0.45, 0.55, 2) * _SHAPE)[:, None, None]
    row_slope, column_slope = rng.uniform(-0.12, 0.12, 2)
    return 2 * (y > row_slope * x) + (x > column_slope * y)


def _render_frame(labels: np.ndarray, surface_seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Render each class over its bounding box only. Their one seed puts them all on one plane."""
    color, depth = np.empty((*_SHAPE, 3), np.uint8), np.empty(_SHAPE, np.uint16)
    for class_index in np.unique(labels):
        is_class = labels == class_index
        left, top, width, height = cv2.boundingRect(is_class.astype(np.uint8))
        intrinsics = Intrinsics(
            _INTRINSICS.fx, _INTRINSICS.fy, _INTRINSICS.cx - left, _INTRINSICS.cy - top, width, height
        )
        box_color, box_depth = render_capture(list(CLASSES)[class_index], intrinsics, surface_seed, 0)
        is_class_in_box = is_class[top : top + height, left : left + width]
        color[is_class], depth[is_class] = box_color[is_class_in_box], box_depth[is_class_in_box]
    return color, depth
