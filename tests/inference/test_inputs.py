import numpy as np
import pytest

from matfuse import Classifier, MatfuseError
from matfuse.datasets.demo.render import render_capture
from matfuse.structures.intrinsics import Intrinsics

NUMBERS = (400, 400, 49.5, 49.5)
MATRIX = [[400, 0, 49.5], [0, 400, 49.5], [0, 0, 1]]
CAMERA = Intrinsics(*NUMBERS, 100, 100)
COLORS, DEPTHS = zip(*(render_capture(name, CAMERA, [5], 0) for name in ("brick", "gravel", "planks")), strict=True)


@pytest.fixture(scope="module")
def fusion(trained_project):
    return Classifier.load(trained_project / "models/fusion.safetensors")


@pytest.mark.parametrize("collate", [list, np.stack])
@pytest.mark.parametrize("intrinsics", [NUMBERS, MATRIX, np.array(MATRIX), [NUMBERS] * 3, np.array([MATRIX] * 3)])
def test_batch_gives_each_frames_prediction(fusion, collate, intrinsics):
    predictions = fusion.predict(collate(COLORS), collate(DEPTHS), intrinsics)
    for prediction, color, depth in zip(predictions, COLORS, DEPTHS, strict=True):
        assert prediction.probabilities == pytest.approx(fusion.predict(color, depth, NUMBERS).probabilities, abs=1e-3)


def test_batch_of_maps_may_lack_some_depth_maps(fusion):
    maps = fusion.map(COLORS[:2], [DEPTHS[0], None], NUMBERS)
    assert [material_map.senses for material_map in maps] == ["colour and depth", "colour"]
    assert np.array_equal(maps[0].confidence, fusion.map(COLORS[0], DEPTHS[0], NUMBERS).confidence)


def test_only_a_list_of_one_image_is_a_batch(fusion):
    assert len(fusion.predict([COLORS[0]], intrinsics=NUMBERS)) == 1
    assert fusion.predict(COLORS[0][None], intrinsics=NUMBERS).senses == "colour"
    assert fusion.predict(COLORS[0].tolist(), intrinsics=NUMBERS).senses == "colour"
    assert fusion.predict([], [], NUMBERS) == []


@pytest.mark.parametrize(
    ("depth", "intrinsics", "cause"),
    [
        (DEPTHS[:2], NUMBERS, "depth has length 2"),
        (DEPTHS, [NUMBERS] * 2, "intrinsics has length 2"),
        ([*DEPTHS[:2], COLORS[0]], NUMBERS, r"depth\[2\] has 8-bit values"),
        (DEPTHS, None, r"color\[0\] needs the camera's intrinsics"),
    ],
)
def test_error_names_the_argument(fusion, depth, intrinsics, cause):
    with pytest.raises(MatfuseError, match=cause):
        fusion.predict(COLORS, depth, intrinsics)


def test_model_that_needs_depth_refuses_a_frame_without_it(trained_project):
    with pytest.raises(MatfuseError, match="no usable depth, which geometry needs"):
        Classifier.load(trained_project / "models/geometry.safetensors").map(COLORS[0], None, NUMBERS)
