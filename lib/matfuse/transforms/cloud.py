"""Convert a patch to a point cloud normalised to (-1, 1), keeping each point's pixel coordinates."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from matfuse.config import Settings
from matfuse.transforms.node_inputs import NodeInputs, compute_node_inputs
from matfuse.transforms.patches import PATCH_SIZE
from matfuse.transforms.surface import Surface

PointCount = Annotated[int, Field(ge=16, le=PATCH_SIZE**2)]

# A fixed permutation, so that the first n valid pixels are a uniform sample for any n. Unlike Generator, RandomState
# has the same stream in every version of NumPy.
_PIXEL_ORDER = np.random.RandomState(0).permutation(PATCH_SIZE**2)


class CloudSettings(Settings):
    points: PointCount = 512
    frame: Literal["plane", "camera"] = "plane"
    node_inputs: NodeInputs = "plane"


def make_cloud(surface: Surface, color: np.ndarray, settings: CloudSettings) -> dict[str, np.ndarray]:
    """Sample up to `settings.points` valid pixels. A patch without any is sampled from its fallback plane.

    Fields: `pos` (n, 3); the node inputs `x` (n, C); `rgb` (n, 3); `pixel` (n, 2), as (u, v); and `to_cloud` (3, 4),
    the affine transform from camera coordinates to `pos`.
    """
    points = surface.points.reshape(-1, 3)
    valid = surface.valid.ravel() if surface.valid.any() else np.ones(PATCH_SIZE**2, bool)
    indices = _PIXEL_ORDER[valid[_PIXEL_ORDER]][: settings.points]
    rotation = surface.compute_rotation() if settings.frame == "plane" else np.eye(3)
    rotated = np.einsum("ij,nj->in", rotation, points[valid], order="C")
    center = rotated.mean(1)
    scale = 0.999 / np.abs(rotated - center[:, None]).max()
    to_cloud = np.column_stack([rotation, -center]) * scale
    v, u = np.divmod(indices, PATCH_SIZE)
    return {
        "pos": transform_points(points[indices], to_cloud),
        "x": compute_node_inputs(settings.node_inputs, surface, color, indices).astype(np.float16),
        "rgb": color.reshape(-1, 3)[indices],
        "pixel": np.column_stack([u, v]).astype(np.uint8),
        "to_cloud": to_cloud,
    }


def compute_cell_positions(surface: Surface, grid_size: int) -> np.ndarray:
    """(grid_size^2, 3), row-major: the centroid of each grid cell's valid points, in camera coordinates.

    A cell without valid points lies on the fitted plane.
    """

    def average_cells(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, (grid_size, grid_size), interpolation=cv2.INTER_AREA).reshape(grid_size**2, -1)

    valid = surface.valid.astype(np.float32)
    valid_fraction = average_cells(valid)
    centroids = average_cells(surface.points * valid[..., None]) / np.maximum(valid_fraction, 1e-9)
    return np.where(valid_fraction > 0, centroids, average_cells(surface.points))


def transform_points(points: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Apply `affine` (3, 4) to `points` (n, 3)."""
    return (np.einsum("ij,nj->ni", affine[:, :3], points) + affine[:, 3]).astype(np.float32)
