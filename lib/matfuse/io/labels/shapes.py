"""The shapes that annotation tools draw. All formats are rasterised here, so that equal shapes give equal masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.structures.label_mask import UNLABELED, LabelMask

_MAX_OVERHANG = 2  # Pixels by which a vertex may lie outside the image.
_STROKE_WIDTH = 10  # Pixels, as LabelMe rasterises a line.
_ELLIPSE_VERTEX_COUNT = 72


@dataclass(frozen=True)
class Shape:
    """`points` (N, 2) are (x, y), where (0, 0) is the image's top left corner.

    A `stroke` is a line through the points. An `rle` is COCO's run-length encoding, with its origin at `points[0]`.
    """

    label: str  # Empty for background, which erases earlier shapes.
    kind: Literal["polygon", "stroke", "rle"]
    points: np.ndarray
    rle: dict[str, Any] | None = None


@dataclass(frozen=True)
class Annotation:
    """The shapes of one image, from the lowest to the uppermost."""

    source: Path
    image_name: str  # As the file gives it, with any directories.
    shape: tuple[int, int]  # Rows and columns.
    shapes: Sequence[Shape]


def create_box(label: str, corners: np.ndarray, degrees: float = 0) -> Shape:
    """Return the box between two corners, rotated clockwise about its centre."""
    return _create_polygon(label, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), corners, degrees)


def create_ellipse(label: str, corners: np.ndarray, degrees: float = 0) -> Shape:
    """Return the ellipse inscribed in the box between two corners, rotated clockwise about its centre."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT, endpoint=False)
    return _create_polygon(label, np.column_stack([np.cos(angles), np.sin(angles)]), corners, degrees)


def _create_polygon(label: str, unit_points: np.ndarray, corners: np.ndarray, degrees: float) -> Shape:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    offsets = unit_points * np.ptp(corners, axis=0) / 2 @ np.array([[cosine, sine], [-sine, cosine]])
    return Shape(label, "polygon", corners.mean(0) + offsets)


def encode_bitmap(label: str, bitmap: np.ndarray, origin: np.ndarray) -> Shape:
    from pycocotools import mask as coco_mask

    return Shape(label, "rle", origin.reshape(1, 2), coco_mask.encode(np.asfortranarray(bitmap, np.uint8)))


def rasterize_annotation(annotation: Annotation, shape: tuple[int, ...]) -> LabelMask:
    """Return the mask of a colour image of `shape`."""
    name = f"{annotation.source} ({annotation.image_name})"
    height, width = annotation.shape
    if (height, width) != shape[:2]:
        raise MatfuseError(
            f"{name} was drawn on a {width}x{height} image, but the colour image is {shape[1]}x{shape[0]}. "
            "Annotate the image itself."
        )
    with wrap_read_errors(name, "pixel labels"):
        classes = tuple(sorted({item.label for item in annotation.shapes} - {""}))
        if len(classes) > UNLABELED:
            raise ValueError(f"it has {len(classes)} classes, past the limit of {UNLABELED}")
        indices = np.full((height, width), UNLABELED, np.uint8)
        for item in annotation.shapes:
            indices[_rasterize_shape(item, height, width)] = classes.index(item.label) if item.label else UNLABELED
    return LabelMask(indices, classes)


def _rasterize_shape(shape: Shape, height: int, width: int) -> np.ndarray:
    from pycocotools import mask as coco_mask

    points = shape.points if shape.rle is None else shape.points + np.array([[0, 0], shape.rle["size"][::-1]])
    is_inside = ((points >= -_MAX_OVERHANG) & (points <= np.add([width, height], _MAX_OVERHANG))).all(1)
    if not is_inside.all():
        x, y = points[is_inside.argmin()]
        raise ValueError(f"a shape of '{shape.label}' reaches ({x:g}, {y:g}), outside the {width}x{height} image")
    if shape.kind == "polygon":
        if len(points) < 3:
            raise ValueError(f"a polygon of '{shape.label}' has {len(points)} vertices; expected at least 3")
        return coco_mask.decode(coco_mask.frPyObjects([points.ravel().tolist()], height, width))[..., 0] > 0
    if shape.kind == "stroke":
        vertices = np.rint(np.vstack([points[:1], points]) - 0.5).astype(np.int32)
        return cv2.polylines(np.zeros((height, width), np.uint8), [vertices], False, (1,), _STROKE_WIDTH) > 0
    translation = np.column_stack([np.eye(2), np.rint(points[0])])
    bitmap = np.ascontiguousarray(coco_mask.decode(shape.rle))
    return cv2.warpAffine(bitmap, translation, (width, height), flags=cv2.INTER_NEAREST) > 0
