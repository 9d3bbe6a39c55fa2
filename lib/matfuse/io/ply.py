"""Point clouds in PLY files."""

import re
from pathlib import Path

import cv2
import numpy as np
from plyfile import PlyData, PlyElement

from matfuse.errors import wrap_read_errors
from matfuse.structures.frame import Frame

MAX_POINTS = 20_000_000
_MAX_HEADER_BYTES = 1 << 16


def write_ply(path: Path, frame: Frame, color: np.ndarray, labels: np.ndarray | None = None) -> None:
    """Write one vertex for each valid depth pixel, row by row. `color` and `labels` have the colour image's size."""
    valid = np.isfinite(frame.depth)

    def sample_at_vertices(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, valid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[valid]

    columns = dict(zip("xyz", frame.compute_points()[valid].T, strict=True))
    columns |= zip(("red", "green", "blue"), sample_at_vertices(color).T, strict=True)
    if labels is not None:
        columns["label"] = sample_at_vertices(labels)
    vertices = np.rec.fromarrays(list(columns.values()), names=list(columns))
    PlyData([PlyElement.describe(vertices, "vertex")]).write(path)


def check_point_count(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise ValueError(f"it has {point_count:,} points, past the limit of {MAX_POINTS:,}. Crop it to one surface")


def read_ply(path: Path) -> np.ndarray:
    """Return the (N, 3) positions, in the file's unit."""
    with wrap_read_errors(path, "a PLY point cloud"):
        with path.open("rb") as file:
            if match := re.search(rb"element\s+vertex\s+(\d+)", file.read(_MAX_HEADER_BYTES)):
                check_point_count(int(match[1]))
        vertices = PlyData.read(path)["vertex"]
        return np.column_stack([vertices[axis] for axis in "xyz"])
