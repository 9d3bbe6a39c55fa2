"""Write captures and data directories for tests."""

import json
import zlib

import cv2
import numpy as np
from PIL import Image
from plyfile import PlyData


def create_texture(seed, shape=(100, 100)):
    """Return random RGB detail at several scales. `seed` is any value with a stable repr."""
    rng = np.random.default_rng(zlib.crc32(repr(seed).encode()))
    layers = [rng.random((side, side, 3), np.float32) for side in (8, 25, 60)]
    return (
        (70 * sum(cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_CUBIC) for layer in layers))
        .clip(0, 255)
        .astype(np.uint8)
    )


def write_capture(root, color_name, depth_name=None, *, color=None, depth=None, shape=(100, 100)):
    """Write a pair of images, and centred intrinsics at `root`. By default the colour depends on `color_name`."""
    depth_name = depth_name or color_name.rsplit("_color", 1)[0] + "_depth.png"
    color = create_texture(color_name, shape) if color is None else color
    depth = np.full(color.shape[:2], 1500, np.uint16) if depth is None else depth
    for name, pixels in ((color_name, color), (depth_name, depth)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / name)
    intrinsics = {"fx": 400, "fy": 400, "cx": (color.shape[1] - 1) / 2, "cy": (color.shape[0] - 1) / 2}
    (root / "intrinsics.json").write_text(json.dumps(intrinsics))


def write_valid_dataset(root):
    """Write two classes, each with the training groups a and b and the test group c."""
    for label in ("brick", "wood"):
        for split, group in (("train", "a"), ("train", "b"), ("test", "c")):
            write_capture(root, f"{split}/{label}/{group}/1_color.png")
    return root


def read_vertices(path):
    vertices = PlyData.read(path)["vertex"]
    return np.column_stack([vertices[axis] for axis in "xyz"])


def parse_check_table(output):
    """Return the numbers of training, validation and test patches by class, from the output of `matfuse check`."""
    rows = [line.split() for line in output.split("\n\n")[0].splitlines()[1:]]
    return {row[0]: tuple(map(int, row[1:7:2])) for row in rows}
