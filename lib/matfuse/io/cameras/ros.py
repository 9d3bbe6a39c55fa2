"""The parts of a ROS CameraInfo that change the intrinsics: rectification, region of interest and binning."""

from dataclasses import replace

import numpy as np

from matfuse.io.cameras.fields import Fields
from matfuse.structures.intrinsics import Intrinsics

_MAX_PARAMETER_DIFFERENCE = 0.5  # Pixels, between K and P, up to which they are one camera.
_MAX_STEREO_DIFFERENCE = 0.015  # A fraction of the image's width.
REGION_KEYS = ("roi", "regionofinterest", "crop")
_REGION_FIELDS = (("xoffset", "x", "left"), ("yoffset", "y", "top"), ("width", "w"), ("height", "h"))
_RECTIFIED_KEYS = ("rectified", "isrectified", "undistorted", "isundistorted")
_GRID_SHAPE = (24, 32)


def apply_camera_info(intrinsics: Intrinsics, fields: Fields) -> Intrinsics:
    """Return the intrinsics of the published image, given those of the whole raw sensor."""
    return _apply_region(_select_projection(intrinsics, fields), fields)


def _get_rectified_flag(fields: Fields) -> bool | None:
    return fields.get_flag(fields.find_key(*_RECTIFIED_KEYS) or "rectified")


def _select_projection(raw: Intrinsics, fields: Fields) -> Intrinsics:
    """K and D describe the raw image and P the rectified one. Our key `rectified` says which of them was saved."""
    rectified = replace(raw, distortion=None)
    if (projection := fields.get_array("p", "projectionmatrix")) is not None and projection.any():
        rectified = replace(Intrinsics.from_numbers(projection), width=raw.width, height=raw.height)
    if (is_rectified := _get_rectified_flag(fields)) is not None:
        return rectified if is_rectified else raw
    parameters = [(camera.fx, camera.fy, camera.cx, camera.cy) for camera in (raw, rectified)]
    if np.ptp(parameters, axis=0).max() <= _MAX_PARAMETER_DIFFERENCE:
        return raw  # As camera drivers publish it beside the raw image.
    rotation = fields.get_array("r", "rectificationmatrix")
    if rotation is not None and _is_near_pinhole_stereo(raw, rectified, rotation.reshape(3, 3)):
        return replace(raw, distortion=None)
    raise ValueError(
        f"it describes a raw image (K, fx {raw.fx:g}) and a rectified one (P, fx {rectified.fx:g}). "
        "Add the key `rectified` to it: true if the images are rectified (image_rect), false if they are raw"
    )


def _is_near_pinhole_stereo(raw: Intrinsics, rectified: Intrinsics, rotation: np.ndarray) -> bool:
    """Whether P is rotated onto a stereo baseline, and K alone approximates both the raw and the rectified rays."""
    if raw.width is None or raw.height is None or np.allclose(rotation, np.eye(3)) or not rotation.any():
        return False
    raw_rays, rectified_rays, pinhole_rays = (
        camera.crop_and_resize(0, 0, raw.width, raw.height, _GRID_SHAPE[::-1]).compute_rays(_GRID_SHAPE)
        for camera in (raw, rectified, replace(raw, distortion=None))
    )
    rectified_rays = rectified_rays @ rotation
    differences = np.abs([raw_rays, rectified_rays / rectified_rays[..., 2:]] - pinhole_rays)
    return bool(differences.max() * raw.fx <= _MAX_STEREO_DIFFERENCE * raw.width)


def _apply_region(intrinsics: Intrinsics, fields: Fields) -> Intrinsics:
    """The region of interest is in unbinned pixels. A size or a binning of 0 means the whole sensor, unbinned."""
    key = fields.find_key(*REGION_KEYS)
    # The `roi` beside OpenCV's `mtx` is that of an undistorted image, from getOptimalNewCameraMatrix.
    region = fields[key] if key and "mtx" not in fields else {}
    known_keys = {"dorectify", *(name for names in _REGION_FIELDS for name in names)}
    if not isinstance(region, dict) or Fields(region).keys() - known_keys or fields.find_key("xoffset", "yoffset"):
        raise ValueError("a region of interest must be `roi` with x_offset, y_offset, width and height")
    region = Fields(region)
    left, top, width, height = (region.get_number(*names) or 0 for names in _REGION_FIELDS)
    binning_x, binning_y = (fields.get_number(key, "binning") or 1 for key in ("binningx", "binningy"))
    if not (left or top or width or height) and binning_x == binning_y == 1:
        return intrinsics
    if region.get_flag("dorectify") and _get_rectified_flag(fields):
        raise ValueError("its roi was rectified, which is not supported. Give the intrinsics of the cropped image")
    width, height = width or intrinsics.width or 0, height or intrinsics.height or 0
    if not (width and height):
        raise ValueError("it states a region of interest or binning, but no width and height")
    size = int(width // binning_x), int(height // binning_y)
    return intrinsics.crop_and_resize(left, top, size[0] * binning_x, size[1] * binning_y, size)
