import json

import pytest
from captures import write_capture

from matfuse.datasets.cameras import CameraFinder
from matfuse.errors import MatfuseError

FLAT = {"fx": 300, "fy": 300, "cx": 49.5, "cy": 49.5}


def find_intrinsics(root, files):
    """Return the intrinsics of `root/wall/1`, which has `files` beside it and a focal length of 400 above it."""
    write_capture(root, "wall/1_color.png")
    for name, content in files.items():
        (root / "wall" / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return CameraFinder().find_camera(root / "wall/1_color.png", root / "wall/1_depth.png").intrinsics


@pytest.mark.parametrize(
    ("files", "fx"),
    [
        ({"camera.json": {"serial": "A1"}, "calibration.txt": "Calibrated in March."}, 400),
        (
            {"1_intrinsics.json": FLAT, "2_intrinsics.json": FLAT | {"fx": 290}, "intrinsics.json": FLAT | {"fx": 280}},
            300,
        ),
        ({"intrinsics.json": FLAT, "intrinsics_old.json": FLAT | {"fx": 200}}, 300),
        ({"Camera-Intrinsics.YML": FLAT, "calibration.json": "{"}, 300),
    ],
)
def test_nearest_file_that_describes_the_captures_camera_applies(tmp_path, files, fx):
    assert find_intrinsics(tmp_path, files).fx == fx


def test_full_calibration_applies_beside_its_bare_matrix(tmp_path):
    intrinsics = find_intrinsics(tmp_path, {"intrinsics.json": FLAT, "calibration.json": FLAT | {"k1": -0.1}})
    assert intrinsics.distortion.coefficients[0] == -0.1


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"intrinsics.json": FLAT, "intrinsic.json": FLAT | {"fx": 310}}, "give different cameras"),
        ({"camera.json": {"fx": 300}}, "no fy"),
        ({"camera.json": {"focal_length": 300}}, "no fx"),
        ({"intrinsics.json": FLAT, "camera.json": FLAT | {"model": "fov"}}, "not supported"),
        ({"intrinsics.json": FLAT, "dist_coeffs.txt": "-0.3 0 0 0"}, "not read on its own"),
        ({"intrinsics.json": {}}, "no fx"),
        ({"realsense_intrinsics.json": FLAT}, "is not named after 1_color.png"),
    ],
)
def test_doubtful_file_is_not_passed_over_for_one_further_up(tmp_path, files, cause):
    with pytest.raises(MatfuseError, match=cause):
        find_intrinsics(tmp_path, files)
