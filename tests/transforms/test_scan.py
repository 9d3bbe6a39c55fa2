import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from matfuse.transforms.scan import extract_scan_patches
from matfuse.transforms.surface import fit_surface

XY = np.random.default_rng(0).uniform(-0.2, 0.2, (60_000, 2))
POINTS = np.column_stack([XY, 2 - 0.02 * (np.hypot(*XY.T) < 0.04)])  # A disc 2 cm in front of a plane.


@pytest.mark.parametrize(("angles", "scale"), [((0, 0), None), ((140, 70), None), ((140, 70), 1000)])
def test_relief_is_independent_of_pose_and_stated_unit(angles, scale):
    points = Rotation.from_euler("yx", angles, degrees=True).apply(POINTS) * (scale or 1)
    (patch,) = extract_scan_patches(np.vstack([points, np.zeros((9000, 3))]), 0.004, 14.25, scale)
    surface = fit_surface(patch)
    assert surface.height[50, 50] * surface.pixel_width == pytest.approx(0.02, abs=0.002)


@pytest.mark.parametrize(("factor", "scale"), [(1000, None), (100, None), (39.37, None), (1, 1000), (1000, 0.001)])
def test_scan_in_an_implausible_unit_is_refused(factor, scale):
    with pytest.raises(ValueError, match="Set --depth-scale"):
        extract_scan_patches(POINTS * factor, 0.004, 14.25, scale)
