"""Decode colour and depth files into arrays, exactly as they are stored."""

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile

from matfuse.errors import MatfuseError, wrap_read_errors

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm", ".pnm", ".pfm", ".exr", ".npy", ".npz",
)  # fmt: skip
MIN_SIDE = 8
MAX_PIXELS = 64_000_000
_COLOR_KEYS = ("rgb", "color", "colour", "image")
_DEPTH_KEYS = ("depth", "z", "y", "v")


def check_size(name: object, shape: Sequence[int]) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise MatfuseError(
            f"{name} is {shape[1]}x{shape[0]}, past the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        )


def open_image(path: Path) -> ImageFile.ImageFile:
    # MAX_PIXELS is below Pillow's own limit, so its warning would only repeat the error.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return Image.open(path)


def read_color(path: Path) -> np.ndarray:
    with wrap_read_errors(path, "a colour image"):
        match path.suffix.lower():
            case ".npy" | ".npz":
                return _read_numpy(path, _COLOR_KEYS)
            case ".tif" | ".tiff":
                return _read_tiff(path, is_color=True)
            case ".exr" | ".pfm":
                raise ValueError("this format holds linear radiance. Export sRGB colour as JPEG or PNG")
        with open_image(path) as image:
            check_size(path, image.size[::-1])
            if image.format == "PNG" and str(image.tile[0].args).endswith(";16B"):
                return _decode_png(path)
            if image.format == "PPM" and str(image.tile[0].args).endswith(("65535)", ";16B")):
                return _decode_netpbm(path)[..., ::-1] if image.mode == "RGB" else _decode_netpbm(path)
            return np.asarray(image).astype(np.uint16) if image.mode[0] == "I" else np.asarray(image.convert("RGB"))


def read_depth(path: Path) -> np.ndarray:
    with wrap_read_errors(path, "a depth map"):
        match path.suffix.lower():
            case ".npy" | ".npz":
                return _read_numpy(path, _DEPTH_KEYS)
            case ".exr":
                return _read_exr(path)
            case ".tif" | ".tiff":
                return _read_tiff(path, is_color=False)
            case ".pgm" | ".ppm" | ".pnm" | ".pfm":
                return _decode_netpbm(path)
        with open_image(path) as image:
            check_size(path, image.size[::-1])
            if image.format == "PNG" and image.mode != "I;16":
                return _decode_png(path)
            return np.asarray(image)


def _decode_png(path: Path) -> np.ndarray:
    import imagecodecs  # Pillow would truncate several 16-bit channels to 8 bits.

    return imagecodecs.png_decode(path.read_bytes())


def _decode_netpbm(path: Path) -> np.ndarray:
    """Decode with OpenCV, since Pillow rescales values by the file's maximum. Channels are in BGR order."""
    if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("it is truncated, or not a PGM, PPM or PFM file")
    return pixels


def _read_tiff(path: Path, is_color: bool) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_size(path, (page.imagelength, page.imagewidth))
        pixels = page.asarray()
        pixels = np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels
        if not is_color:
            return pixels
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            return np.asarray(page.colormap).T[pixels]
        is_decoded_to_rgb = page.photometric == tifffile.PHOTOMETRIC.YCBCR and page.compression in (6, 7)  # JPEG.
        if (
            page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
            and not is_decoded_to_rgb
        ):
            raise ValueError(f"its colour space is {tifffile.PHOTOMETRIC(page.photometric).name}. Save it as RGB")
        return pixels << (8 * pixels.itemsize - page.bitspersample) if pixels.dtype.kind == "u" else pixels


def _select_name(names: Sequence[str], preferred_keys: Sequence[str]) -> str:
    """Return the first of `names` that matches a preferred key, or the only name."""
    by_key = {name.lower().removesuffix(".npy"): name for name in names}
    name = next((by_key[key] for key in preferred_keys if key in by_key), names[0] if len(names) == 1 else None)
    if name is None:
        raise ValueError(f"it holds {', '.join(by_key) or 'nothing'}, but nothing named '{preferred_keys[0]}'")
    return name


def _read_numpy(path: Path, keys: Sequence[str]) -> np.ndarray:
    formats = np.lib.format
    if path.suffix.lower() == ".npy":
        array = formats.open_memmap(path, "r")
        _check_array_size(path, array.shape)
        return np.array(array)
    with zipfile.ZipFile(path) as archive, archive.open(_select_name(archive.namelist(), keys)) as file:
        is_version_1 = formats.read_magic(file) == (1, 0)
        shape, *_ = formats.read_array_header_1_0(file) if is_version_1 else formats.read_array_header_2_0(file)
        _check_array_size(path, shape)
        file.seek(0)
        return formats.read_array(file)


def _check_array_size(path: Path, shape: Sequence[int]) -> None:
    sides = [side for side in shape if side > 4]  # Any shorter axis holds channels.
    if len(sides) > 2:
        raise ValueError(f"its shape is {tuple(shape)}; expected one image. Save each frame in its own file")
    check_size(path, (*sides, 1, 1))


def _read_exr(path: Path) -> np.ndarray:
    """Return the depth channel. Without one, return R, G and B, which must then agree."""
    import OpenEXR

    with path.open("rb") as file:
        low, high = OpenEXR.File(file, header_only=True).header()["dataWindow"]
        check_size(path, (high - low + 1).tolist()[::-1])
        file.seek(0)
        channels = {name: c.pixels for name, c in OpenEXR.File(file, separate_channels=True).channels().items()}
    if layer := {name.rpartition(".")[2]: pixels for name, pixels in channels.items() if "depth." in name.lower()}:
        channels = layer  # As Blender's multilayer files have it.
    if "R" in channels and not {"depth", "z"} & {name.lower() for name in channels}:
        # Engines that render depth to a one-channel texture leave G and B at zero.
        return np.dstack([channels[name] for name in "RGB" if name == "R" or np.any(channels.get(name, 0))])
    return channels[_select_name(list(channels), _DEPTH_KEYS)]
