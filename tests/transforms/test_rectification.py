import cv2
import numpy as np
import pytest

from matfuse.io.frames import create_frame
from matfuse.structures.distortion import Distortion
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.patches import crop_patch, frame_to_record, record_to_frame

NORMAL = np.array([0.3, -0.2, 0.5])
BARREL = (-0.3, 0.1, 0, 0, 0)


def render_plane(shape):
    """Return (rows, columns, 3) points of the plane NORMAL . x = 1, as a 640x480 camera with BARREL sees them."""
    pixels = (np.dstack(np.indices(shape)[::-1]) + 0.5) * 640 / shape[1] - 0.5
    matrix = np.array([[600, 0, 320], [0, 600, 240], [0, 0, 1.0]])
    xy = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array(BARREL), criteria=(1, 50, 0))
    rays = np.dstack([xy.reshape(*shape, 2), np.ones(shape)])
    return rays / (rays @ NORMAL)[..., None]


def paint_stripes(points):
    return 128 + 100 * np.sin(25 * points[..., :1]).repeat(3, 2)


@pytest.mark.parametrize("depth_shape", [(480, 640), (192, 256)])
def test_stored_patch_of_a_distorted_frame_has_pinhole_geometry_and_aligned_color(depth_shape):
    intrinsics = Intrinsics(600, 600, 320, 240, 640, 480, Distortion("brown", BARREL))
    frame = create_frame(paint_stripes(render_plane((480, 640))), render_plane(depth_shape)[..., 2], intrinsics)
    patch = record_to_frame(frame_to_record(crop_patch(frame, 10, 5, 150)))
    points = patch.compute_points()[3:-3, 3:-3]
    np.testing.assert_allclose(points @ NORMAL, 1, atol=3e-4)
    np.testing.assert_allclose(patch.color[3:-3, 3:-3], paint_stripes(points), atol=6)
