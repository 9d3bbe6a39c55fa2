"""Every image file is read or reported."""

import numpy as np
import pytest
from captures import create_texture, parse_check_table, write_capture, write_valid_dataset
from PIL import Image


@pytest.fixture
def root(tmp_path):
    return write_valid_dataset(tmp_path / "captures")


def write_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_texture(0)).save(path, "PNG")


@pytest.mark.parametrize(
    ("color", "depth", "pixels"),
    [("_color.ppm", "_depth.pgm", None), ("_color.jpg", "_depth.pfm", np.full((100, 100), 1.5, np.float32))],
)
def test_class_in_netpbm_formats_is_read(root, run_cli, color, depth, pixels):
    for group in ("train/stone/a", "train/stone/b", "test/stone/c"):
        write_capture(root, f"{group}/1{color}", f"{group}/1{depth}", depth=pixels)
    status, output, _ = run_cli("check", root)
    assert (status, parse_check_table(output).get("stone")) == (0, (1, 1, 1))


@pytest.mark.parametrize(
    "name",
    [
        "train/brick/a/1_color (1).jpg",
        "train/brick/a/2_color copy.png",
        "train/brick/a/IMG_0042.jpg",
        "train/brick/a/2_color.heic",
        "train/brick/a/more/5_Color_1699999999.png",
        "train/brick/d/wall.jpg",
        "train/stone/a/1.gif",
    ],
)
def test_image_that_may_be_a_capture_is_a_problem(root, run_cli, name):
    write_image(root / name)
    status, output, _ = run_cli("check", root)
    assert status == 1
    assert name.rsplit("/")[-1] in output


@pytest.mark.parametrize(
    "name",
    [
        "train/brick/a/1_mask.png",
        "train/brick/a/1_depth_preview.png",
        "train/brick/a/mask/1_000.png",
        "train/brick/a/1_depth_8bit.png",
        "overview 2.png",
    ],
)
def test_image_that_accompanies_the_captures_is_a_note(root, run_cli, name):
    write_image(root / name)
    status, output, _ = run_cli("check", root)
    assert status == 0
    assert name.rsplit("/")[-1] in output.split("note:")[1]


@pytest.mark.parametrize(
    ("color", "depth"),
    [
        ("1_color copy.png", "1_depth copy.png"),
        ("x_color_1700000000.png", "x_depth_1700000057.png"),
        ("images/1.png", "depths/1.png"),
    ],
)
def test_doubtful_pair_is_a_problem(root, run_cli, color, depth):
    write_capture(root, f"train/brick/a/{color}", f"train/brick/a/{depth}")
    assert run_cli("check", root)[0] == 1


def test_timestamped_streams_are_paired_by_time(root, run_cli):
    for time in (1700000000100, 1700000000133, 1700000000166):
        write_capture(root, f"test/brick/c/x_Color_{time}.png", f"test/brick/c/x_Depth_{time + 9}.png")
    status, output, _ = run_cli("check", root)
    assert (status, parse_check_table(output)["brick"][2]) == (0, 4)


def link_to_empty_directory(path):
    (target := path.parents[3] / "mount").mkdir()
    path.symlink_to(target)


@pytest.mark.parametrize(
    ("name", "create"),
    [
        ("train/stone", lambda path: path.mkdir()),
        ("train/stone", lambda path: path.symlink_to("unmounted/stone")),
        ("train/brick/d", lambda path: path.symlink_to("unmounted/d")),
        ("train/brick/d", link_to_empty_directory),
    ],
)
def test_empty_class_or_unmounted_disk_is_a_problem(root, run_cli, name, create):
    create(root / name)
    status, output, _ = run_cli("check", root)
    assert status == 1
    assert name in output


def test_link_cycle_is_listed_once(root, run_cli):
    (root / "train/brick/a/cycle").symlink_to(root / "train")
    assert "6 captures" in run_cli("check", root)[1]
