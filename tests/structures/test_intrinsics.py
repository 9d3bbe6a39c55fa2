import numpy as np
import pytest

from matfuse.structures.distortion import Distortion
from matfuse.structures.intrinsics import Intrinsics


def test_field_of_view_of_90_degrees_gives_half_the_width_as_focal_length():
    assert Intrinsics.from_fov(90, 640, 480).fx == pytest.approx(320)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_reoriented_intrinsics_give_the_rotated_rays(quarter_turns):
    distortion = Distortion("brown", (-0.2, 0.05, 0.01, -0.02, 0, 0, 0, 0, 0.01, 0.002, -0.02, 0.003))
    intrinsics = Intrinsics(150, 160, 83, 55, 160, 120, distortion)
    axes = np.linalg.matrix_power([[0, 1], [-1, 0]], quarter_turns)  # As np.rot90 maps (x, y).
    expected = np.rot90(intrinsics.compute_rays((120, 160))[..., :2], quarter_turns) @ axes.T
    np.testing.assert_allclose(intrinsics.permute_axes(axes).compute_rays(expected.shape)[..., :2], expected, atol=1e-4)
