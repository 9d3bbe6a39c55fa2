import numpy as np
import pytest

from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.depth_noise import estimate_depth_noise

INTRINSICS = Intrinsics(400, 400, 49.5, 49.5)


@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
def test_estimate_is_independent_of_slant_steps_and_holes(noise):
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:100, :100]
    depth = 2 + 0.003 * rows + 0.02 * ((rows // 20 + columns // 30) % 2)
    depth += noise * depth / INTRINSICS.fx * rng.standard_normal(depth.shape)
    depth[rng.random(depth.shape) < 0.05] = np.nan
    patch = Frame(np.zeros((100, 100, 3), np.uint8), depth.astype(np.float32), INTRINSICS)
    assert estimate_depth_noise(patch) == pytest.approx(noise, rel=0.1, abs=0.001)
