"""Render a point cloud as a depth map, so that it takes the same path through a model as a capture."""

import math
from dataclasses import replace

import numpy as np

from matfuse.io.images import check_size
from matfuse.io.ply import check_point_count
from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.patches import PATCH_SIZE, tile_frame

_MIN_POINT_COUNT = 200
# In pixel widths of the training data. Past either, a scan is more likely in another unit than in metres.
_MAX_SPACING, _MAX_EXTENT = 15, 5000


def extract_scan_patches(
    points: np.ndarray, pixel_width: float, degrees: float, scale: float | None = None
) -> list[Frame]:
    """Return patches of a roughly flat surface, seen head on at `pixel_width` metres a pixel if the scan is that dense.

    `points` (N, 3) have `scale` units a metre. Without `scale` they must be plausible as metres.
    """
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"its shape is {points.shape}; expected (N, 3)")
    check_point_count(len(points))
    xy, z = _project_to_plane(points, scale or 1)
    spacing, extents = _estimate_spacing(xy), np.ptp(xy, axis=0)
    resolution = max(spacing, min(pixel_width, extents.min() / PATCH_SIZE))
    if not 0 < 8 * resolution <= extents.min():
        raise ValueError("its points lie on a line or at one position")
    is_too_large = spacing > _MAX_SPACING * pixel_width or extents.max() > _MAX_EXTENT * pixel_width
    is_impossible = extents.max() < pixel_width or spacing > PATCH_SIZE * pixel_width
    if is_impossible or (is_too_large and scale is None):
        raise ValueError(
            f"at {scale or 1:g} units a metre it is {extents.max():.3g} m across with points {spacing:.3g} m apart, "
            f"where the training data's were {pixel_width:.2g} m apart. Set --depth-scale to its units in one metre: "
            "1000 for millimetres, 100 for centimetres, or 1 for metres"
        )
    focal_length = PATCH_SIZE / 2 / math.tan(math.radians(degrees) / 2)
    depth = _rasterize_points(xy / resolution, np.maximum(z + focal_length * resolution, resolution))
    frame = Frame(np.zeros((*depth.shape, 3), np.uint8), depth, Intrinsics(focal_length, focal_length, 0, 0))
    center = (PATCH_SIZE - 1) / 2  # Each patch is seen along the normal through its own centre.
    return [replace(p, intrinsics=replace(p.intrinsics, cx=center, cy=center)) for p in tile_frame(frame, degrees)]


def _project_to_plane(points: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions (N, 2) in the fitted plane and the distances (N) behind it, in metres, without outliers."""
    is_measured = np.isfinite(points).all(1) & points.any(1)  # Scanners write a missing return as the origin.
    if is_measured.sum() < _MIN_POINT_COUNT:
        raise ValueError(f"it has {is_measured.sum()} measured points; expected at least {_MIN_POINT_COUNT}")
    points = points[is_measured].astype(np.float64)
    points /= scale
    center = np.median(points, 0)
    points -= center
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    points = points[radii <= 3 * np.quantile(radii, 0.9)]  # Outliers would tilt the plane.
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    normal = normal if normal @ center >= 0 else -normal
    right = np.cross([0, 1, 0] if abs(normal[1]) < 0.9 else [0, 0, 1], normal)
    right /= np.linalg.norm(right)
    return points @ np.column_stack([right, np.cross(normal, right)]), points @ normal


def _estimate_spacing(xy: np.ndarray) -> float:
    """On a square grid of spacing s, the disc that holds a point's 9 neighbours has the area 9 s^2."""
    from scipy.spatial import KDTree

    radii = KDTree(xy, balanced_tree=False).query(xy[:: len(xy) // 1000 + 1], [10])[0]
    return float(np.median(radii)) * math.sqrt(math.pi / 9)


def _rasterize_points(positions: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the mean depth in each pixel, or NaN. `positions` (N, 2) are in pixels."""
    pixels = np.rint(positions).astype(int)
    pixels -= pixels.min(0)
    column_count, row_count = pixels.max(0) + 1
    check_size("The scan's depth map", (row_count, column_count))
    indices = pixels @ [1, column_count]
    with np.errstate(invalid="ignore"):
        means = np.bincount(indices, depths, row_count * column_count) / np.bincount(
            indices, None, row_count * column_count
        )
    return means.reshape(row_count, column_count).astype(np.float32)
