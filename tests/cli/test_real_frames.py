"""Frames from four real sensors, if they lie beside the checkout."""

import json
import re

import numpy as np
import pytest
from captures import read_vertices

from stages import paths

FRAME_ARGUMENTS = {
    "tum": ("TUM_color.png", "TUM_depth.png", "--intrinsics", "525,525,319.5,239.5", "--depth-scale", "5000"),
    "realsense_d435_exr": ("000000080-transparent-rgb-img.jpg", "000000080-transparent-depth-img.exr"),
    "arc2017_npz": ("data.npz", "data.npz"),
    "iphone_lidar": ("image.jpg", "arkit_depth.png", "--fov", "65"),
}


@pytest.mark.parametrize("name", FRAME_ARGUMENTS)
def test_real_frame_gives_the_expected_cloud_and_a_map(
    shared_data, trained_project, tmp_path, monkeypatch, run_cli, name
):
    expected = json.loads((shared_data / "frames/expected.json").read_text())[name]
    monkeypatch.chdir(shared_data / "frames" / name)
    assert run_cli("cloud", *FRAME_ARGUMENTS[name], "-o", tmp_path / "cloud.ply")[0] == 0
    points = read_vertices(tmp_path / "cloud.ply")
    assert len(points) == expected["valid_pixels"]
    assert np.quantile(points[:, 2], [0, 0.5, 1]) == pytest.approx(expected["min_median_max_m"], abs=1e-4)
    if expected["probe_xyz_m"]:
        assert abs(points - expected["probe_xyz_m"]).max(1).min() < 2e-5
    status, output, _ = run_cli(
        "map", trained_project / paths.get_model_path("fusion"), *FRAME_ARGUMENTS[name], "-o", tmp_path / "map"
    )
    assert (status, len(read_vertices(tmp_path / "map/cloud.ply"))) == (0, len(points))
    if name == "arc2017_npz":  # A tote at 0.57 m, with 0.5% of its pixels between 3 and 79 m.
        # Meshes of its cloud, at steps of 4 and 10 pixels, have 0.29 and 0.38 square metres.
        assert 0.29 < sum(map(float, re.findall(r"([\d.]+) m2", output))) < 0.38
