import math

import pytest
import torch

from matfuse.transforms.relief_descriptors import compute_relief_descriptors

FOCAL_LENGTH = 400.0
ROWS, COLUMNS = torch.meshgrid(torch.arange(100.0), torch.arange(100.0), indexing="ij")
RIDGES = 0.5 * torch.sin(2 * math.pi * COLUMNS / 8)  # Pixel widths.
SLOPE_ENERGY, COHERENCE, SKEWNESS, LOG_PIXEL_WIDTH = 0, 11, 8, 28


def describe(height, distance=1.0, edit_depth=lambda depth: depth):
    depth = edit_depth(distance / (1 + height / FOCAL_LENGTH))
    return compute_relief_descriptors(depth[None], torch.tensor([FOCAL_LENGTH]))[0]


@pytest.mark.parametrize("distance", [0.5, 3])
@pytest.mark.parametrize("slant", [0, 1.5])
def test_ridges_have_their_analytic_energy_at_any_distance_and_slant(distance, slant):
    descriptors = describe(RIDGES + slant * (ROWS - 49.5), distance)
    expected_energy = (0.5 * math.sin(2 * math.pi / 8)) ** 2 / 2
    assert descriptors[SLOPE_ENERGY].exp().numpy() == pytest.approx(expected_energy, rel=0.01)
    assert descriptors[COHERENCE].numpy() == pytest.approx(1, abs=0.01)
    assert descriptors[LOG_PIXEL_WIDTH].exp().numpy() == pytest.approx(distance / FOCAL_LENGTH / 0.004, rel=0.01)


@pytest.mark.parametrize(
    "edit_depth",
    [lambda depth: depth.where(ROWS < 43, torch.nan), lambda depth: depth.where(ROWS < 43, depth + 0.04)],
    ids=["hole", "discontinuity"],
)
def test_holes_and_discontinuities_add_no_energy(edit_depth):
    difference = describe(RIDGES, edit_depth=edit_depth)[SLOPE_ENERGY] - describe(RIDGES)[SLOPE_ENERGY]
    assert difference.abs().max() < 0.3


def test_skewness_tells_bumps_from_pits():
    bumps = torch.exp(-((ROWS % 16 - 8) ** 2 + (COLUMNS % 16 - 8) ** 2) / 6)
    assert describe(bumps)[SKEWNESS].max() < -0.5
    assert describe(-bumps)[SKEWNESS].min() > 0.5


def test_patch_without_depth_is_finite():
    assert describe(RIDGES * torch.nan).isfinite().all()
