import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData

from stages import paths

FILE_NAMES = ["classes.txt", "cloud.ply", "confidence.png", "labels.png", "materials.csv", "overlay.png"]


@pytest.fixture
def run_map(trained_project, tmp_path, run_cli):
    images = [trained_project / paths.DEMO_SCENE / f"wall_{role}" for role in ("color.jpg", "depth.png")]
    return lambda *options: run_cli(
        "map", trained_project / paths.get_model_path("fusion"), *images, "-o", tmp_path, "--window", 240, *options
    )


def test_labels_agree_with_the_cloud_the_table_and_the_summary(trained_project, tmp_path, run_map):
    status, output, _ = run_map("--no-reject-unknown")
    labels = np.asarray(Image.open(tmp_path / "labels.png"))
    depth = np.asarray(Image.open(trained_project / paths.DEMO_SCENE / "wall_depth.png")) / 1000
    assert (status, sorted(path.name for path in tmp_path.iterdir())) == (0, FILE_NAMES)
    np.testing.assert_array_equal(PlyData.read(tmp_path / "cloud.ply")["vertex"]["label"], labels[depth > 0])
    rows = list(csv.DictReader((tmp_path / "materials.csv").read_text().splitlines()))
    assert [row["material"] for row in rows] == (tmp_path / "classes.txt").read_text().splitlines()
    assert [float(row["share"]) for row in rows] == pytest.approx([(labels == i).mean() for i in range(8)], abs=1e-4)
    assert float(rows[0]["frame_max_depth"]) == depth.max()
    assert f"{depth[depth > 0].min():.2f} to {depth.max():.2f} m. Depth coverage {(depth > 0).mean():.1%}" in output
    assert Image.open(tmp_path / "overlay.png").width > 640


def test_own_output_is_replaced_until_it_is_edited(tmp_path, run_map):
    (tmp_path / "notes.txt").write_text("mine")
    assert run_map()[0] == run_map("--min-confidence", 1)[0] == 0
    assert "(unknown),1.0," in (tmp_path / "materials.csv").read_text()
    assert (tmp_path / "notes.txt").read_text() == "mine"
    Image.new("L", (640, 480)).save(tmp_path / "labels.png")
    assert "labels.png is not the unchanged output" in run_map()[2]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_users_file_is_not_overwritten(tmp_path, run_map, name):
    (tmp_path / name).write_text("mine")
    status, _, errors = run_map()
    assert status == 1
    assert name in errors
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_directory_gives_each_frames_map_and_one_summary(trained_project, tmp_path, run_cli):
    model = trained_project / paths.get_model_path("geometry")
    root = shutil.copytree(trained_project / paths.DEMO / "test/gravel", tmp_path / "frames")
    (root / "broken_color.png").write_bytes(b"")
    (root / "broken_depth.png").write_bytes(b"")
    for _ in range(2):  # The second run finds the first one's output among the captures.
        status, output, errors = run_cli("map", model, root, "-o", root / "maps", "--fov", 14.25)
        assert (status, errors.count("\n")) == (1, 1)
        assert "broken_color.png cannot be read" in errors
        assert "Sums over 2 frames" in output
    images = [root / f"surface3/01_{role}" for role in ("color.jpg", "depth.png")]
    assert run_cli("map", model, *images, "-o", tmp_path / "single", "--fov", 14.25)[0] == 0
    for name in FILE_NAMES:
        assert (root / "maps/surface3/01" / name).read_bytes() == (tmp_path / "single" / name).read_bytes()
    expected_rows = (tmp_path / "single/materials.csv").read_text().splitlines()[1:]
    assert (root / "maps/summary.csv").read_text().splitlines()[-8:] == [f"surface3/01,{row}" for row in expected_rows]
    (root / "maps/summary.csv").write_text("mine")
    assert "summary.csv is not the unchanged" in run_cli("map", model, root, "-o", root / "maps", "--fov", 14.25)[2]
