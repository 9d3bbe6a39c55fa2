"""Colour and depth files of every format, bit depth and unit, as `matfuse cloud` reads them."""

import subprocess
import sys

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image
from plyfile import PlyData

COLOR = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
GRAY = COLOR[..., 0]
MILLIMETRES = np.arange(1000, 1000 + 24 * 32, dtype=np.uint16).reshape(24, 32)
METRES = MILLIMETRES / np.float32(1000)
TWELVE_BIT = COLOR * np.uint16(16)


def write_exr(path, channels):
    OpenEXR.File({}, channels).write(str(path))


def write_opencv(path, image):
    cv2.imwrite(str(path), image[..., ::-1] if image.ndim == 3 else image)


def write_pillow(path, image):
    Image.fromarray(image).save(path)


def write_pgm(path, image):
    path.write_bytes(b"P5 32 24 4095\n" + image.astype(">u2").tobytes())


def set_first_pixel(image, value):
    image = image.copy()
    image[0, 0] = value
    return image


@pytest.fixture
def run_cloud(tmp_path, run_cli):
    """Run `matfuse cloud` with one image replaced. Return the vertices, or the error."""

    def run(name, write, image, *options):
        paths = {"color": tmp_path / "color.png", "depth": tmp_path / "depth.png"}
        write_pillow(paths["color"], COLOR)
        write_pillow(paths["depth"], MILLIMETRES)
        paths[name.split(".")[0]] = tmp_path / name
        write(tmp_path / name, image)
        status, _, errors = run_cli("cloud", *paths.values(), "--fov", 60, "-o", tmp_path / "cloud.ply", *options)
        return errors if status else PlyData.read(tmp_path / "cloud.ply", mmap=False)["vertex"].data

    return run


@pytest.mark.parametrize(
    ("name", "write", "image"),
    [
        ("depth.png", write_pillow, MILLIMETRES),
        ("depth.pgm", write_pgm, MILLIMETRES),
        ("depth.pfm", write_opencv, METRES),
        ("depth.tif", tifffile.imwrite, MILLIMETRES),
        ("depth.tiff", lambda path, image: tifffile.imwrite(path, image, compression="lzw"), METRES),
        ("depth.exr", write_exr, {"Z": METRES, "R": 2 * METRES}),
        ("depth.exr", write_exr, {"Image.R": 2 * METRES, "Depth.V": METRES}),
        ("depth.exr", write_exr, dict.fromkeys("RGB", METRES)),
        ("depth.exr", write_exr, {"R": METRES, "G": 0 * METRES, "B": 0 * METRES}),
        ("depth.npy", np.save, METRES[..., None]),
        ("depth.npy", np.save, METRES[None, None]),
        ("depth.npz", lambda path, image: np.savez_compressed(path, other=COLOR, depth=image), MILLIMETRES),
    ],
)
def test_depth_is_read_as_metres(run_cloud, name, write, image):
    np.testing.assert_allclose(run_cloud(name, write, image)["z"], METRES.ravel())


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, 65535, 1e4, 1e10])
def test_sentinel_depth_is_a_hole(run_cloud, value):
    np.testing.assert_allclose(run_cloud("depth.npy", np.save, set_first_pixel(METRES, value))["z"], METRES.ravel()[1:])


@pytest.mark.parametrize("sky", [1000, 65504, 1e10])
def test_rendered_sky_may_cover_most_of_a_frame(run_cloud, sky):
    depth = np.where(np.arange(24)[:, None] < 20, sky, METRES)
    np.testing.assert_allclose(run_cloud("depth.npy", np.save, depth)["z"], METRES[20:].ravel())


@pytest.mark.parametrize(
    ("name", "write", "image", "expected"),
    [
        ("color.png", write_opencv, GRAY, COLOR[..., [0, 0, 0]]),
        ("color.png", write_pillow, np.dstack([COLOR, GRAY]), COLOR),
        ("color.png", write_opencv, COLOR * np.uint16(257), COLOR),
        ("color.png", write_opencv, GRAY * np.uint16(257), COLOR[..., [0, 0, 0]]),
        ("color.ppm", write_opencv, COLOR, COLOR),
        ("color.ppm", write_opencv, COLOR * np.uint16(257), COLOR),
        ("color.pgm", write_pgm, TWELVE_BIT[..., 0], COLOR[..., [0, 0, 0]]),
        ("color.tif", write_pillow, COLOR, COLOR),
        ("color.tif", tifffile.imwrite, COLOR * np.uint16(257), COLOR),
        ("color.tif", lambda path, image: tifffile.imwrite(path, image, bitspersample=12), TWELVE_BIT, COLOR),
        ("color.tif", tifffile.imwrite, COLOR / np.float32(255), COLOR),
        ("color.npy", np.save, COLOR.transpose(2, 0, 1), COLOR),
        ("color.npy", np.save, set_first_pixel(COLOR / 255, [1.02, -0.03, 1.3]), set_first_pixel(COLOR, [255, 0, 255])),
        ("color.npy", np.save, set_first_pixel(COLOR + 0.1, [262, -4, 0]), set_first_pixel(COLOR, [255, 0, 0])),
        ("color.npy", np.save, (COLOR // 100).astype(float), COLOR // 100),
    ],
)
def test_color_is_read_as_8_bit_rgb(run_cloud, name, write, image, expected):
    vertices = run_cloud(name, write, image)
    np.testing.assert_array_equal(
        np.column_stack([vertices[c] for c in ("red", "green", "blue")]), expected.reshape(-1, 3)
    )


@pytest.mark.parametrize(
    ("name", "write", "image", "options", "cause"),
    [
        ("color.png", write_opencv, TWELVE_BIT, (), "at most 12"),
        ("color.tif", tifffile.imwrite, TWELVE_BIT, (), "at most 12"),
        ("color.ppm", write_opencv, TWELVE_BIT, (), "at most 12"),
        ("color.png", write_opencv, set_first_pixel(TWELVE_BIT, 65535), (), "at most 12"),
        ("color.npy", np.save, (COLOR - 115.0) / 58, (), "expected the range"),
        ("color.npy", np.save, COLOR / 70, (), "expected the range"),
        (
            "color.png",
            lambda path, size: Image.new("1", size).save(path),
            (9000, 8000),
            (),
            "9000x8000, past the limit",
        ),
        ("color.png", lambda path, size: Image.new("1", size).save(path), (10_000, 9500), (), "past the limit"),
        ("color.png", lambda path, count: path.write_bytes(path.read_bytes()[:count]), 70, (), "cannot be read"),
        ("depth.png", lambda path, count: path.write_bytes(path.read_bytes()[:count]), 70, (), "cannot be read"),
        ("depth.png", write_pillow, GRAY, (), "8-bit"),
        ("depth.png", write_pillow, COLOR, (), "not its visualisation"),
        ("depth.exr", write_exr, {"R": METRES, "G": 2 * METRES, "B": 3 * METRES}, (), "channels that differ"),
        ("depth.npz", lambda path, image: np.savez(path, depth=image), np.array([[{}]]), (), "pickle"),
        ("depth.npy", np.save, 1000 * METRES, (), "implausible"),
        ("depth.npy", np.save, METRES, ("--depth-scale", 1000), "implausible"),
        ("depth.png", write_pillow, MILLIMETRES, ("--depth-scale", 0.001), "1000 for millimetres"),
        ("depth.png", write_pillow, MILLIMETRES // 3, ("--depth-scale", 1), "implausible"),
    ],
)
def test_unusable_image_is_refused_with_file_and_cause(run_cloud, name, write, image, options, cause):
    error = run_cloud(name, write, image, *options)
    assert isinstance(error, str)
    assert name in error
    assert cause in error


def test_import_leaves_pillows_decompression_bomb_limit():
    code = "from PIL import Image; import matfuse.io.frames; assert Image.MAX_IMAGE_PIXELS == 89_478_485"
    subprocess.run([sys.executable, "-c", code], check=True)
