import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from matfuse.errors import MatfuseError
from matfuse.io.frames import create_frame, read_frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.patches import crop_patch, tile_frame

INTRINSICS = Intrinsics(50, 50, 15.5, 11.5)
COLOR = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
MILLIMETRES = np.arange(1000, 1000 + 24 * 32, dtype=np.uint16).reshape(24, 32)
METRES = MILLIMETRES / np.float32(1000)


def write_images(directory, depth=MILLIMETRES, orientation=1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOR).save(directory / "color.png", exif=exif)
    Image.fromarray(np.ascontiguousarray(depth)).save(directory / "depth.png")
    return directory / "color.png", directory / "depth.png"


def test_pixel_is_back_projected_by_the_pinhole_formula():
    z = METRES[3, 20]
    expected = [(20 - 15.5) * z / 50, (3 - 11.5) * z / 50, z]
    np.testing.assert_allclose(create_frame(COLOR, METRES, INTRINSICS).compute_points()[3, 20], expected, rtol=1e-6)


@pytest.mark.parametrize("intrinsics", [INTRINSICS, Intrinsics(200, 200, 63.5, 47.5)])
def test_low_resolution_depth_gives_the_same_points_with_either_images_intrinsics(intrinsics):
    expected = create_frame(COLOR, METRES, INTRINSICS).compute_points()
    np.testing.assert_allclose(
        create_frame(COLOR.repeat(4, 0).repeat(4, 1), METRES, intrinsics).compute_points(), expected
    )


def test_different_aspect_ratios_are_refused():
    with pytest.raises(MatfuseError, match="aspect ratios differ"):
        create_frame(COLOR, METRES[:, :20], INTRINSICS)


@pytest.mark.parametrize(
    "intrinsics", [(920, 920, 640, 360), (760, 760, 400, 300), (305, 305, 160, 120), (610, 610, 424, 240)]
)
def test_arrays_with_intrinsics_of_another_resolution_are_refused(intrinsics):
    with pytest.raises(MatfuseError, match="another resolution"):
        create_frame(np.zeros((480, 640, 3), np.uint8), np.ones((480, 640)), intrinsics)


@pytest.mark.parametrize(
    ("shape", "intrinsics"),
    [
        ((100, 100), (400, 400, 319.5, 239.5)),
        ((200, 200), (400, 400, 319.5, 239.5)),
        ((480, 640), (400, 400, 100, 239.5, 640, 480)),
        ((480, 640), (1078, 1078, 323.8, 279.7)),
    ],
)
def test_crop_or_stated_size_keeps_an_off_center_principal_point(shape, intrinsics):
    assert create_frame(np.zeros(shape, np.uint8), np.ones(shape), intrinsics).intrinsics.cx == intrinsics[2]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tag_is_ignored_if_the_stored_shapes_agree(tmp_path, orientation):
    np.testing.assert_array_equal(read_frame(*write_images(tmp_path, orientation=orientation), INTRINSICS).color, COLOR)


@pytest.mark.parametrize("size", [(None, None), (32, 24)])
@pytest.mark.parametrize(
    ("orientation", "transpose", "signs"),
    [
        (5, Image.Transpose.TRANSPOSE, (1, 1)),
        (6, Image.Transpose.ROTATE_270, (-1, 1)),
        (7, Image.Transpose.TRANSVERSE, (-1, -1)),
        (8, Image.Transpose.ROTATE_90, (1, -1)),
    ],
)
def test_color_and_intrinsics_follow_the_tag_if_the_depth_is_upright(tmp_path, orientation, transpose, signs, size):
    def make_upright(image):
        return np.asarray(Image.fromarray(image).transpose(transpose))

    paths = write_images(tmp_path, make_upright(MILLIMETRES), orientation)
    frame = read_frame(*paths, Intrinsics(50, 55, 16.5, 11, *size))
    rows, columns = np.indices(METRES.shape, np.float32)
    sensor_x, sensor_y = make_upright((columns - 16.5) / 50 * METRES), make_upright((rows - 11) / 55 * METRES)
    np.testing.assert_array_equal(frame.color, ImageOps.exif_transpose(Image.open(paths[0])))
    np.testing.assert_allclose(frame.compute_points()[..., :2], np.dstack([sensor_y, sensor_x]) * signs, atol=1e-6)


@pytest.mark.parametrize("size", [(None, None), (24, 32)])
def test_intrinsics_of_the_upright_image_are_not_rotated(tmp_path, size):
    frame = read_frame(*write_images(tmp_path, MILLIMETRES.T, 6), Intrinsics(50, 55, 11, 16.5, *size))
    assert frame.intrinsics == Intrinsics(50, 55, 11, 16.5, 24, 32)


@pytest.mark.parametrize("orientation", [3, 6])
def test_tiffs_with_one_orientation_tag_stay_aligned(tmp_path, orientation):
    for name, pixels in (("color.tif", COLOR), ("depth.tif", MILLIMETRES)):
        tifffile.imwrite(tmp_path / name, pixels, extratags=[(274, "H", 1, orientation)])
    frame = read_frame(tmp_path / "color.tif", tmp_path / "depth.tif", INTRINSICS)
    np.testing.assert_array_equal(frame.color, COLOR)
    np.testing.assert_allclose(frame.depth, METRES)


@pytest.mark.parametrize(("window", "depth_step"), [(100, 1), (237, 1), (61, 1), (150, 4)])
def test_patch_of_a_plane_lies_on_that_plane(window, depth_step):
    intrinsics, normal = Intrinsics(400, 400, 199.5, 159.5, 400, 320), np.array([0.3, -0.2, 0.5])
    coarse = intrinsics.crop_and_resize(0, 0, 400, 320, (400 // depth_step, 320 // depth_step))
    depth = 1 / (coarse.compute_rays((coarse.height, coarse.width)) @ normal)
    patch = crop_patch(create_frame(np.zeros((320, 400, 3), np.uint8), depth, intrinsics), 37, 21, window)
    np.testing.assert_allclose(patch.compute_points()[3:-3, 3:-3] @ normal, 1, atol=3e-4)


def test_tiles_span_the_same_angle_at_any_resolution():
    frames = [create_frame(np.zeros((480 * n, 640 * n), np.uint8), METRES, 77.32) for n in (1, 3)]
    low, high = (tile_frame(frame, 14.25) for frame in frames)
    assert len(low) == len(high) == 5 * 6
    assert high[7].intrinsics.fx == pytest.approx(low[7].intrinsics.fx)
