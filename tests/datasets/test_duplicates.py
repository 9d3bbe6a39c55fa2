import numpy as np
import pytest
from captures import create_texture, parse_check_table, write_capture, write_valid_dataset
from PIL import Image

GROOVES = 8 * (np.indices((100, 100))[0] % 20 < 3)
NOISE = np.random.default_rng(0).integers(-2, 3, (100, 100))


def test_near_identical_frames_without_group_directories_share_a_split(tmp_path, run_cli):
    wall, rng = create_texture("wall", (120, 130)), np.random.default_rng(0)
    for index in range(12):
        frame = wall[index : index + 100, 2 * index : 2 * index + 100] * rng.uniform(0.8, 1) + rng.normal(
            0, 2, (100, 100, 3)
        )
        write_capture(tmp_path, f"brick/{index}_color.jpg", color=frame.clip(0, 255).astype(np.uint8))
    for name in ("brick/a", "brick/b", "wood/a", "wood/b", "wood/c"):
        write_capture(tmp_path, f"{name}_color.png")
    status, output, _ = run_cli("check", tmp_path)
    assert (status, parse_check_table(output)["brick"]) == (0, (12, 1, 1))


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("test/brick/c/2_color.jpg", lambda color: color, "leak"),
        ("test/brick/c/2_color.png", lambda color: color // 2, "leak"),
        ("test/wood/c/2_color.jpg", lambda color: np.roll(color, 4, 1), "leak"),
        ("train/wood/a/2_color.png", lambda color: color, "in the classes 'brick' and 'wood'"),
        ("train/wood/a/2_color.jpg", lambda color: color, "in the classes 'brick' and 'wood'"),
    ],
)
def test_near_duplicate_in_another_split_or_class_is_a_problem(tmp_path, run_cli, name, edit, cause):
    original = np.asarray(Image.open(write_valid_dataset(tmp_path) / "train/brick/a/1_color.png"))
    write_capture(tmp_path, name, color=edit(original))
    status, output, _ = run_cli("check", tmp_path)
    assert status == 1
    assert all(phrase in output for phrase in ("train/brick/a/1", name.split("_")[0], cause))


@pytest.mark.parametrize(
    ("change", "expected_status"), [(GROOVES, 0), (400 + GROOVES, 1), (NOISE, 1)], ids=["relief", "pose", "noise"]
)
def test_one_image_may_have_two_classes_only_if_its_relief_alone_differs(tmp_path, run_cli, change, expected_status):
    original = np.asarray(Image.open(write_valid_dataset(tmp_path) / "test/brick/c/1_color.png"))
    depth = 1500 + change
    write_capture(tmp_path, "test/wood/c/2_color.png", color=original, depth=depth.astype(np.uint16))
    assert run_cli("check", tmp_path)[0] == expected_status


def test_black_frames_are_not_duplicates(tmp_path, run_cli):
    for name in ("train/brick/a/2_color.png", "test/wood/c/2_color.png"):
        write_capture(write_valid_dataset(tmp_path), name, color=np.zeros((100, 100, 3), np.uint8))
    assert run_cli("check", tmp_path)[0] == 0
