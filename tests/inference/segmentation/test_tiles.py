from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matfuse import Classifier, MatfuseError
from matfuse.datasets.demo.render import render_scene
from matfuse.inference.segmentation.labels import UNKNOWN
from matfuse.inference.segmentation.tiles import TileGrid

INTRINSICS = (400, 400, 319.5, 239.5)
QUADRANT_CENTERS = {"brick": (100, 150), "brick print": (100, 500), "planks": (400, 150), "gravel": (400, 550)}


@pytest.fixture(scope="module")
def scene():
    return render_scene(0)


@pytest.fixture(scope="module")
def fusion(trained_project):
    return Classifier.load(trained_project / "models/fusion.safetensors", reject_unknown=False)


@given(st.integers(8, 300), st.floats(1, 30))
def test_tiles_span_the_image_with_small_gaps(window, window_count):
    side = int(window * window_count)
    _, lefts = TileGrid((window, side), window).list_starts()
    assert (lefts[0], lefts[-1] + window) == (0, side)
    assert all(second - first <= 1.1 * window + 1 for first, second in pairwise(lefts))
    assert len(lefts) <= np.ceil(side / window)


@pytest.mark.parametrize("fast", [False, True])
def test_map_tells_the_print_from_the_brick_with_one_pass_over_each_tile(fusion, scene, fast):
    image_counts = []
    backbone = fusion.get_tile_labeler(fast).backbone
    with backbone.register_forward_pre_hook(lambda _, arguments: image_counts.append(len(arguments[0]))):
        material_map = fusion.map(*scene, INTRINSICS, fast=fast)
    assert sum(image_counts) == 6 * 5
    assert [material_map.classes[material_map.labels[pixel]] for pixel in QUADRANT_CENTERS.values()] == [
        *QUADRANT_CENTERS
    ]


def test_map_is_the_same_at_twice_the_resolution(fusion, scene):
    doubled = [image.repeat(2, 0).repeat(2, 1) for image in scene]
    labels = fusion.map(*doubled, (*INTRINSICS, 640, 480)).labels
    assert (labels[::2, ::2] == fusion.map(*scene, INTRINSICS).labels).mean() > 0.99


def test_map_without_depth_equals_that_of_texture(fusion, scene, trained_project):
    texture = Classifier.load(trained_project / "models/texture.safetensors", reject_unknown=False)
    material_map = fusion.map(scene[0], None, INTRINSICS)
    assert (material_map.senses, material_map.depth_coverage, material_map.depth_range) == ("colour", 0, None)
    assert np.array_equal(material_map.confidence, texture.map(*scene, INTRINSICS).confidence)


def test_black_pixels_without_depth_are_unknown(fusion, scene):
    color, depth = (image.copy() for image in scene)
    color[:, :210] = depth[:, :210] = 0
    labels = fusion.map(color, depth, INTRINSICS).labels
    assert (labels[:, :190] == UNKNOWN).all()
    assert (labels[:, 230:] != UNKNOWN).all()


@pytest.mark.parametrize(("window", "scale", "cause"), [(500, 1, "8 to 480 pixels"), (8, 2, "past the limit")])
def test_impossible_window_is_refused(fusion, window, scale, cause):
    with pytest.raises(MatfuseError, match=cause):
        fusion.map(np.zeros((480 * scale, 640 * scale, 3), np.uint8), None, 70, window=window)
