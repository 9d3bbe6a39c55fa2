import shutil

import numpy as np
import pytest
from captures import write_capture, write_valid_dataset
from PIL import Image
from projects import set_params, write_geomat

from matfuse.datasets.geomat import CLASSES
from matfuse.datasets.settings import DataSettings
from matfuse.datasets.validation import load_training_dataset
from tools.pipeline import run_stage


def read_samples(root):
    dataset, _ = load_training_dataset(DataSettings(path=str(root)))
    return [sample for sample, _ in dataset.read_patches(dataset.captures)]


@pytest.mark.parametrize(
    ("color", "depth"),
    [
        ("x 1_rgb.png", "x 1_depth.png"),
        ("X 1_Color.JPG", "x 1_DEPTH.PNG"),
        ("color/x 1.jpg", "depth/x 1.png"),
        ("RGB/x 1.png", "Depth/x 1.png"),
        ("color_1.ppm", "depth_1.pgm"),
        ("10_color (1).jpg", "10_depth (1).png"),
        ("10_Color_1699999999.25.png", "10_Depth_1699999999.27.png"),
    ],
)
def test_common_file_names_are_paired(tmp_path, color, depth):
    write_capture(tmp_path, f"Train/be\u0301ton/mur nord/{color}", f"Train/be\u0301ton/mur nord/{depth}")
    for ignored_name in (".DS_Store", "Thumbs.db", "Train/be\u0301ton/._x 1_color.png"):
        (tmp_path / ignored_name).write_bytes(b"\0")
    assert [(s.split, s.label, s.group) for s in read_samples(tmp_path)] == [("train", "béton", "béton/mur nord")]


def test_patches_of_one_frame_share_a_split(tmp_path):
    for label, frame_count in (("brick", 3), ("wood", 6)):
        for index in range(frame_count):
            write_capture(tmp_path, f"{label}/{index}_color.png", shape=(200, 300))
    samples = read_samples(tmp_path)
    assert len(samples) == 9 * 6
    assert len({(s.id.split("#")[0], s.split) for s in samples}) == 9
    assert len({(s.label, s.split) for s in samples}) == 6


def test_split_directories_may_lie_inside_class_directories(tmp_path):
    for split in ("train", "val", "test"):
        write_capture(tmp_path, f"brick/{split}/{split} wall/1_color.png")
    expected = {("brick", split, f"brick/{split} wall") for split in ("train", "val", "test")}
    assert {(s.label, s.split, s.group) for s in read_samples(tmp_path)} == expected


def test_geomat_gives_the_same_samples_unpacked_and_zipped(tmp_path):
    write_geomat(tmp_path / "unpacked", CLASSES[:2])
    for name in CLASSES[:2]:
        shutil.make_archive(tmp_path / "zips" / name, "zip", tmp_path / "unpacked", name)
    samples = read_samples(tmp_path / "unpacked")
    assert samples == read_samples(tmp_path / "zips")
    assert sorted(s.split for s in samples if s.label == "Brick") == ["test"] * 2 + ["train"] * 4 + ["val"]
    dataset, diagnostics = load_training_dataset(DataSettings(path=str(tmp_path / "zips")))
    assert diagnostics.problems == []
    assert np.nanmin(dataset.captures[0].read().depth) > 0


def corrupt_dataset(root):
    """Introduce several problems, and return a phrase of each one's message."""
    (root / "train/brick/a/1_depth.png").rename(root / "train/brick/a/2_color.png")
    Image.new("I;16", (100, 100)).save(root / "train/wood/a/1_depth.png")
    write_capture(root, "test/brick/c/2_color.png", color=np.asarray(Image.open(root / "train/wood/b/1_color.png")))
    (root / "train/brick/b/1_color.png").write_bytes(b"\x89PNG")
    write_capture(root, "test/wood/b/5_color.png")
    write_capture(root, "train/stone/a/1.jpg", "train/stone/a/1.png")
    return [
        "such as 1.jpg",
        "a/1_color.png has no depth",
        "no valid depth",
        "same image",
        "cannot be read",
        "wood/b lies",
    ]


def test_check_lists_every_problem_in_one_pass(tmp_path, run_cli):
    assert run_cli("check", write_valid_dataset(tmp_path))[0] == 0
    phrases = corrupt_dataset(tmp_path)
    status, output, _ = run_cli("check", tmp_path)
    assert status == 1
    assert [phrase for phrase in phrases if phrase not in output] == []


def test_project_stage_lists_every_problem_and_writes_nothing(tmp_path, capsys):
    phrases = corrupt_dataset(write_valid_dataset(tmp_path / "captures"))
    set_params(tmp_path, {"data.path": "captures"})
    with pytest.raises(SystemExit):
        run_stage(tmp_path, "project")
    errors = capsys.readouterr().err
    assert [phrase for phrase in phrases if phrase not in errors] == []
    assert list(tmp_path.glob("data/*")) == []


def test_empty_directory_missing_directory_and_missing_intrinsics_are_named(tmp_path, run_cli):
    assert "holds no captures" in run_cli("check", tmp_path)[2]
    assert "does not exist" in run_cli("check", tmp_path / "missing")[2]
    (write_valid_dataset(tmp_path) / "intrinsics.json").unlink()
    assert "has no camera intrinsics" in run_cli("check", tmp_path)[1]


def test_check_shows_each_classs_distances(tmp_path, run_cli):
    write_capture(write_valid_dataset(tmp_path), "train/wood/a/2_color.png", depth=np.full((100, 100), 7250, np.uint16))
    brick, wood = run_cli("check", tmp_path)[1].splitlines()[1:3]
    assert brick.endswith("1.50 to 1.50 m")
    assert wood.endswith("1.50 to 7.25 m")


@pytest.mark.parametrize(("name", "capture_count"), [("scans", 1200), ("materials", 1925)])
def test_shared_datasets_are_clean(shared_data, run_cli, name, capture_count):
    status, output, _ = run_cli("check", shared_data / name)
    assert status == 0
    assert f"{capture_count} captures" in output
    assert output.endswith("Problems: none.\n")


@pytest.mark.parametrize(("groups", "expected"), [("a", {"train"}), ("ab", {"train", "val"})])
def test_classes_with_under_three_surfaces_have_no_test_split(tmp_path, run_cli, groups, expected):
    for label in ("brick", "wood"):
        for group in groups:
            write_capture(tmp_path, f"{label}/{group}/1_color.png")
    assert {sample.split for sample in read_samples(tmp_path)} == expected
    status, output, _ = run_cli("check", tmp_path)
    assert (status, output.count("note:"), "no test score" in output) == (0, 1, True)
