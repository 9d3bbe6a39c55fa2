"""Frames with pixel labels, in each annotation format."""

import base64
import io
import json
from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from captures import parse_check_table, write_capture
from PIL import Image
from pycocotools import mask as coco_mask

from matfuse.datasets.manifest import DigestCache, build_data_manifest
from matfuse.datasets.settings import DataSettings
from matfuse.datasets.validation import load_training_dataset

CLASSES = ["brick", "wood"]
HEIGHT, WIDTH = 200, 300
FRAMES = ["bridge/01", "bridge/02", "tunnel/01", "yard/01"]
# The class, left, top, right and bottom. The second box covers a part of the first, and the right edge is unlabelled.
BOXES = [("brick", 0, 0, 200, 200), ("wood", 150, 0, 250, 150)]


def create_bitmap(box):
    _, left, top, right, bottom = box
    bitmap = np.zeros((HEIGHT, WIDTH), np.uint8)
    bitmap[top:bottom, left:right] = 1
    return bitmap


def list_corners(box):
    _, left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def count_runs(values):
    """Return the lengths of the runs of 0 and 1 in turn, starting with 0."""
    return np.array([0] * int(values[0]) + [len(list(run)) for _, run in groupby(values)])


def create_indices():
    indices = np.full((HEIGHT, WIDTH), 255, np.uint8)
    for box in BOXES:
        indices[create_bitmap(box) > 0] = CLASSES.index(box[0])
    return indices


def write_gray(root):
    (root / "classes.txt").write_text("\n".join(CLASSES))
    for name in FRAMES:
        Image.fromarray(create_indices()).save(root / f"{name}_labels.png")


def write_palette(root):
    (root / "classes.txt").write_bytes("\r\n".join(["_background_", *CLASSES, "", ""]).encode("utf-8-sig"))
    for name in FRAMES:
        image = Image.fromarray(create_indices() + np.uint8(1))
        image.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
        image.save(root / f"{name}_labels.png")


def format_labelme_mask(box):
    _, left, top, right, bottom = box
    Image.new("1", (right - left, bottom - top), 1).save(content := io.BytesIO(), "PNG")
    points = [[left, top], [right - 1, bottom - 1]]
    return {"shape_type": "mask", "points": points, "mask": base64.b64encode(content.getvalue()).decode()}


def write_labelme(root, format_shape=lambda box: {"points": list_corners(box)}):
    for name in FRAMES:
        shapes = [{"label": box[0], **format_shape(box)} for box in BOXES]
        document = {"shapes": shapes, "imagePath": "..\\old name.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}
        (root / f"{name}_color.json").write_text(json.dumps(document))


def format_compressed_rle(box):
    rle = coco_mask.encode(np.asfortranarray(create_bitmap(box)))
    return rle | {"counts": rle["counts"].decode()}


def write_coco(root, format_segmentation=lambda box: [np.ravel(list_corners(box)).tolist()]):
    document = {
        "images": [
            {"id": index, "file_name": f"export/{name}_color.jpg", "height": HEIGHT, "width": WIDTH}
            for index, name in enumerate(FRAMES)
        ],
        "categories": [{"id": 7 - index, "name": name} for index, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": index, "category_id": 7 - CLASSES.index(box[0]), "segmentation": format_segmentation(box)}
            for index in range(len(FRAMES))
            for box in BOXES
        ],
    }
    (root / "annotations").mkdir(exist_ok=True)
    (root / "annotations/instances_default.json").write_text(json.dumps(document))


def format_cvat_polygon(box):
    return "polygon", f'points="{";".join(f"{x},{y}" for x, y in list_corners(box))}"'


def format_cvat_box(box):
    _, left, top, right, bottom = box
    x, y, half_width, half_height = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    corners = f'xtl="{x - half_height}" ytl="{y - half_width}" xbr="{x + half_height}" ybr="{y + half_width}"'
    return "box", f'{corners} rotation="90"'


def format_cvat_mask(box):
    runs = ", ".join(map(str, count_runs(create_bitmap(box)[:, box[1] :].ravel())))
    return "mask", f'rle="{runs}" left="{box[1]}" top="0" width="{WIDTH - box[1]}" height="{HEIGHT}"'


def write_cvat(root, format_shape=format_cvat_polygon):
    shapes = [f'<{" ".join(format_shape(box))} label="{box[0]}" z_order="{z}"/>' for z, box in enumerate(BOXES)]
    for site in {name.split("/")[0] for name in FRAMES}:
        images = [
            f'<image name="{name[-2:]}_color.png" width="{WIDTH}" height="{HEIGHT}">{"".join(shapes[::-1])}</image>'
            for name in FRAMES
            if name.startswith(site)
        ]
        (root / site / "annotations.xml").write_text(f"<annotations>{''.join(images)}</annotations>")


WRITERS = {
    "gray": write_gray,
    "palette": write_palette,
    "labelme_polygon": write_labelme,
    "labelme_rectangle": lambda root: write_labelme(
        root, lambda box: {"shape_type": "rectangle", "points": [box[3:], box[1:3]]}
    ),
    "labelme_mask": lambda root: write_labelme(root, format_labelme_mask),
    "coco_polygon": write_coco,
    "coco_rle": lambda root: write_coco(
        root, lambda box: {"size": [HEIGHT, WIDTH], "counts": count_runs(create_bitmap(box).ravel("F")).tolist()}
    ),
    "coco_compressed_rle": lambda root: write_coco(root, format_compressed_rle),
    "cvat_polygon": write_cvat,
    "cvat_box": lambda root: write_cvat(root, format_cvat_box),
    "cvat_mask": lambda root: write_cvat(root, format_cvat_mask),
}


@pytest.fixture
def root(tmp_path):
    for name in FRAMES:
        write_capture(tmp_path, f"{name}_color.png", shape=(HEIGHT, WIDTH))
    return tmp_path


def read_patches(root):
    dataset, diagnostics = load_training_dataset(DataSettings(path=str(root)))
    assert diagnostics.problems == []
    return list(dataset.read_patches(dataset.captures))


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_patches_and_pixel_counts(root, run_cli, writer):
    WRITERS[writer](root)
    patches = read_patches(root)
    # Of the windows of 100 pixels at steps of 50, those whose labelled pixels are of one class.
    expected = {f"{left},{top}": "brick" for left in (0, 50) for top in (0, 50, 100)}
    expected |= {"150,0": "wood", "150,50": "wood", "200,0": "wood", "200,50": "wood", "200,100": "wood"}
    assert {s.id: s.label for s, _ in patches} == {
        f"{n}#{key}": label for n in FRAMES for key, label in expected.items()
    }
    color = np.asarray(Image.open(root / "yard/01_color.png"))
    np.testing.assert_array_equal({s.id: patch for s, patch in patches}["yard/01#150,50"].color, color[50:150, 150:250])
    assert len({(sample.group, sample.split) for sample, _ in patches}) == 3
    brick, wood = run_cli("check", root)[1].splitlines()[1:3]
    assert (brick.split()[7], wood.split()[7]) == (f"{4 * (200 * 200 - 50 * 150):,}", f"{4 * 100 * 150:,}")


def test_scribble_selects_the_windows_along_it(root):
    lines = {"brick": [[10, 40], [140, 40]], "wood": [[280, 140], [280, 160]]}
    write_labelme(root, lambda box: {"shape_type": "linestrip", "points": lines[box[0]]})
    labels = {sample.id: sample.label for sample, _ in read_patches(root) if sample.group == "yard"}
    assert labels == {f"yard/01#{left},0": "brick" for left in (0, 50, 100)} | {"yard/01#200,100": "wood"}


def test_frames_and_class_directories_may_be_mixed(root):
    write_gray(root)
    for group in "abc":
        write_capture(root / "Wood", f"{group}/1_color.png")
    counts = Counter(sample.label.casefold() for sample, _ in read_patches(root))
    assert counts == {"brick": 4 * 6, "wood": 4 * 5 + 3}
    assert len({sample.label for sample, _ in read_patches(root)}) == 2


def test_unlabeled_frame_is_noted_and_its_site_is_no_class(root, run_cli):
    write_gray(root)
    (root / "bridge/02_labels.png").unlink()
    status, output, _ = run_cli("check", root)
    assert (status, list(parse_check_table(output))) == (0, CLASSES)
    assert "not used, such as bridge/02" in output


def test_check_prints_a_class_name_that_the_output_encoding_lacks(root, run_cli, monkeypatch):
    write_gray(root)
    (root / "classes.txt").write_text("砖\nwood", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert run_cli("check", root)[0] == 0
    assert b"\\u7816" in stdout.buffer.getvalue()


def test_one_site_reads_and_tracks_the_classes_beside_it(root, tmp_path_factory):
    write_gray(root)
    assert {sample.label for sample, _ in read_patches(root / "bridge")} == set(CLASSES)
    cache = DigestCache(tmp_path_factory.mktemp("cache") / "digests.json")
    assert "../classes.txt" in build_data_manifest(root / "bridge", cache)


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("writer", "corrupt", "cause"),
    [
        ("gray", lambda root: Image.new("L", (150, 100)).save(root / "yard/01_labels.png"), "01_labels.png is 150x100"),
        ("gray", lambda root: Image.new("L", (300, 200), 2).save(root / "yard/01_labels.png"), "has the index 2"),
        ("gray", lambda root: Image.new("RGB", (300, 200), "red").save(root / "yard/01_labels.png"), "are colours"),
        ("gray", lambda root: (root / "classes.txt").unlink(), "has no classes.txt"),
        ("gray", lambda root: (root / "classes.txt").write_text("brick\n\nwood"), "line 2 is blank"),
        ("gray", lambda root: (root / "classes.txt").write_text("brick\nBrick"), "repeats the class"),
        ("gray", lambda root: (root / "yard/01_labels.png").unlink(), "captures in 'yard' have no pixel labels"),
        ("gray", write_labelme, "both label"),
        ("labelme_polygon", lambda root: replace_text(root / "yard/01_color.json", "250", "350"), "(350, 0), outside"),
        ("labelme_polygon", lambda root: replace_text(root / "yard/01_color.json", "300", "600"), "a 600x200 image"),
        ("labelme_polygon", lambda root: replace_text(root / "yard/01_color.json", "]]}", "]}"), "cannot be read"),
        ("cvat_polygon", lambda root: replace_text(root / "yard/annotations.xml", "01_", "09_"), "is not a capture's"),
        ("labelme_polygon", lambda root: replace_text(root / "yard/01_color.json", '"wood"', "null"), "must be text"),
        ("cvat_polygon", lambda root: replace_text(root / "yard/annotations.xml", '"wood"', '" "'), "not blank"),
        ("cvat_polygon", lambda root: (root / "yard/annotations.xml").write_text(""), "annotations.xml is empty"),
        ("cvat_polygon", lambda root: (root / "yard/annotations.xml").rename(root / "all.xml"), "which may be"),
        ("cvat_polygon", lambda root: replace_text(root / "yard/annotations.xml", "polygon", "cuboid"), "'cuboid'"),
    ],
)
def test_check_names_bad_labels(root, run_cli, writer, corrupt, cause):
    WRITERS[writer](root)
    corrupt(root)
    status, output, _ = run_cli("check", root)
    assert status == 1
    assert cause in output


def test_sites_are_groups_and_not_classes(tmp_path):
    for name in ("bridge/01", "bridge/02", "tunnel/01", "tunnel/02"):
        write_capture(tmp_path, f"{name}_color.png", shape=(HEIGHT, WIDTH))
        Image.fromarray(create_indices()).save(tmp_path / f"{name}_labels.png")
    (tmp_path / "classes.txt").write_text("\n".join(CLASSES))
    samples = [sample for sample, _ in read_patches(tmp_path)]
    assert {(sample.group, sample.label) for sample in samples} == set(product(("bridge", "tunnel"), CLASSES))
    assert all(sample.id.startswith(sample.group) for sample in samples)


@pytest.mark.parametrize(
    ("frame_count", "expected"), [(1, {"train"}), (3, {"train"}), (4, {"train"}), (8, {"train", "val", "test"})]
)
def test_frames_are_held_out_only_once_each_class_has_16_training_patches(tmp_path, frame_count, expected):
    """Each frame has 5 patches of wood."""
    (tmp_path / "classes.txt").write_text("\n".join(CLASSES))
    for index in range(frame_count):
        write_capture(tmp_path, f"{index}_color.png", shape=(HEIGHT, WIDTH))
        Image.fromarray(create_indices()).save(tmp_path / f"{index}_labels.png")
    assert {sample.split for sample, _ in read_patches(tmp_path)} == expected
