from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from matfuse.io.cameras.reader import parse_camera_argument
from matfuse.structures.intrinsics import Intrinsics

K = "525.0, 0, 319.5, 0, 520, 239.5, 0, 0, 1"
EXPECTED = Intrinsics(525, 520, 319.5, 239.5)
FILES = {
    "flat.json": '{"fx": 525.0, "fy": 520, "cx": 319.5, "cy": 239.5}',
    "realsense.json": '{"fx": 525.0, "fy": 520, "ppx": 319.5, "ppy": 239.5, "model": 2}',
    "open3d.json": '{"intrinsic_matrix": [525.0, 0, 0, 0, 520, 0, 319.5, 239.5, 1]}',
    "camera_info.json": f'{{"header": {{"seq": 1}}, "K": [{K}]}}',
    "flat.yaml": "fx: 525.0\nfy: 520\ncx: 319.5\ncy: 239.5\n",
    "calibration.yaml": f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: [{K}]\n",
    "echo.yaml": f"k: [{K}]\n---\n",
    "assignments.txt": "fx = 525.0\nfy = 520\ncx=319.5\ncy=239.5\n",
    "3x3.txt": "525.0 0 319.5\n0 520 239.5\n0 0 1\n",
    "titled.csv": "sep=;\nCamera 1 of the north site\n\n525.0;0;319.5\n0;520;239.5\n0;0;1\n",
    "header.csv": "cx,cy,fx,fy\n319.5,239.5,525.0,520\n",
    "colmap.txt": "# ID MODEL\n1 PINHOLE 640 480 525.0 520 320 240\n",
    "4x4.txt": "525.0 0 319.5 0\n0 520 239.5 0\n0 0 1 0\n0 0 0 1\n",
}
ENCODERS = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "upper case": lambda text: text.upper().encode(),
    "exponent": lambda text: text.replace("525.0", "5.25e2").encode(),
}


def parse_intrinsics(argument):
    return parse_camera_argument(str(argument)).select_camera(Path("color.png")).intrinsics


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("name", FILES)
def test_intrinsics_are_independent_of_format_and_encoding(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(ENCODERS[encoding](FILES[name]))
    assert replace(parse_intrinsics(tmp_path / name), width=None, height=None) == EXPECTED


def test_numpy_files_are_read(tmp_path):
    matrix = [[525, 0, 319.5], [0, 520, 239.5], [0, 0, 1]]
    np.save(tmp_path / "k.npy", matrix)
    np.savez(tmp_path / "calibration.npz", mtx=matrix, dist=np.zeros((1, 5)))
    assert parse_intrinsics(tmp_path / "k.npy") == parse_intrinsics(tmp_path / "calibration.npz") == EXPECTED


def test_numbers_on_the_command_line_may_end_with_the_image_size():
    assert parse_intrinsics("5.25e2, 520,319.5,239.5") == EXPECTED
    assert parse_intrinsics("525,520,319.5,239.5,640,480") == Intrinsics(525, 520, 319.5, 239.5, 640, 480)
