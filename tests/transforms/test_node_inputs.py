import cv2
import numpy as np
import pytest
from walls import CAMERA, COLOR, NORMAL, make_dense_cloud, render_wall_depth

from matfuse.models.points import PointSettings
from matfuse.structures.frame import Frame
from matfuse.transforms.node_inputs import compute_node_inputs
from matfuse.transforms.surface import fit_surface


def test_plane_inputs_are_independent_of_color():
    depth = render_wall_depth(0.01)
    np.testing.assert_array_equal(make_dense_cloud(depth)["x"], make_dense_cloud(depth, 255 - COLOR)["x"])


def test_plane_height_is_nearly_invariant_to_slant():
    clouds = [make_dense_cloud(render_wall_depth(0.01, normal)) for normal in (NORMAL, np.array([0, 0, 1]))]
    assert np.corrcoef([cloud["x"][:, 0].astype(float) for cloud in clouds])[0, 1] > 0.99


@pytest.mark.skipif(not cv2.ipp.useIPP(), reason="only OpenCV's IPP routines round by the output's alignment")
def test_plane_inputs_are_independent_of_the_allocator(monkeypatch):
    """`malloc` aligns to 16 bytes, so an output that OpenCV allocates may start at any of these offsets."""
    noise = np.random.default_rng(0).normal(0, 0.002, (20, 100, 100)).astype(np.float32)
    surfaces = [fit_surface(Frame(COLOR, depth, CAMERA)) for depth in render_wall_depth() + noise]
    magnitude = cv2.magnitude

    def compute_at_offset(byte_offset):
        buffer = np.empty(10_032, np.float32)
        default_output = buffer[(-buffer.ctypes.data % 64 + byte_offset) // 4 :][:10_000].reshape(100, 100)
        monkeypatch.setattr(cv2, "magnitude", lambda x, y, output=default_output: magnitude(x, y, output))
        return [compute_node_inputs("plane", surface, COLOR, np.arange(10_000)) for surface in surfaces]

    np.testing.assert_array_equal(compute_at_offset(0), compute_at_offset(16))


def test_hha_inputs_of_a_wall_tilted_by_30_degrees():
    cloud = make_dense_cloud(render_wall_depth(normal=np.array([0, 0.5, 0.75**0.5])), node_inputs="hha")
    disparity, height, angle = cloud["x"].astype(float).T
    rows = cloud["pixel"][:, 1]
    assert np.corrcoef(disparity, rows)[0, 1] > 0.999
    assert np.corrcoef(height, rows)[0, 1] < -0.999
    np.testing.assert_allclose(angle, 10 * (60 / 180 - 0.5), atol=0.02)


@pytest.mark.parametrize("kind", ["hha", "color"])
def test_standard_deviation_exceeds_the_default_input_noise(kind):
    x = make_dense_cloud(render_wall_depth(0.01), node_inputs=kind)["x"].astype(float)
    assert (x.std(0) > PointSettings().input_noise).all()
