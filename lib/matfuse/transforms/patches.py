"""Extract square patches of a fixed size and viewing angle from frames."""

import math

import cv2
import numpy as np

from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.structures.sample import Record
from matfuse.transforms.rectification import rectify_window

PATCH_SIZE = 100
"""The side of a patch in pixels, as in GeoMat."""

MIN_VALID_FRACTION = 0.05
"""A patch's depth is used only if at least this fraction of its pixels is valid."""

_PATCH_SHAPE = (PATCH_SIZE, PATCH_SIZE)
_MIN_WINDOW_SIZE = 8
_BLACK_LEVEL = 12  # Of 255.


def frame_to_record(patch: Frame) -> Record:
    camera = patch.intrinsics
    intrinsics = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
    return {"color": patch.color, "depth": patch.depth, "intrinsics": intrinsics}


def record_to_frame(record: Record) -> Frame:
    return Frame(record["color"], record["depth"], Intrinsics(*record["intrinsics"].tolist()))


def has_depth(patch: Frame) -> bool:
    return bool(np.count_nonzero(np.isfinite(patch.depth)) / patch.depth.size >= MIN_VALID_FRACTION)


def has_color(patch: Frame) -> bool:
    """Whether at least 1% of the colour values exceed the black level. An unlit scene or a covered lens fails."""
    return bool(np.count_nonzero(patch.color > _BLACK_LEVEL) / patch.color.size >= 0.01)


def compute_view_angle(patch: Frame) -> float:
    """The angle in degrees that the patch's width would subtend if it were centred on the optical axis."""
    return math.degrees(2 * math.atan(patch.color.shape[1] / 2 / patch.intrinsics.fx))


def compute_window_size(frame: Frame, view_angle: float) -> int:
    """The colour pixels that subtend `view_angle` degrees, clamped to the image's shorter side."""
    size = round(2 * frame.intrinsics.fx * math.tan(math.radians(view_angle) / 2))
    return min(max(size, _MIN_WINDOW_SIZE), *frame.color.shape[:2])


def compute_window_starts(length: int, window_size: int, count: int) -> list[int]:
    """The offsets of `count` evenly spaced windows that span `length`. A single window is centred."""
    starts = np.linspace(0, length - window_size, count) if count > 1 else [(length - window_size) / 2]
    return [round(start) for start in starts]


def is_single_patch(frame: Frame, view_angle: float) -> bool:
    return max(frame.color.shape[:2]) < 1.5 * compute_window_size(frame, view_angle)


def tile_frame(frame: Frame, view_angle: float) -> list[Frame]:
    """Tile `frame` with patches, in row-major order. A frame under 1.5 windows across gives one central square."""
    height, width = frame.color.shape[:2]
    window_size = min(height, width) if is_single_patch(frame, view_angle) else compute_window_size(frame, view_angle)
    tops = compute_window_starts(height, window_size, round(height / window_size))
    lefts = compute_window_starts(width, window_size, round(width / window_size))
    return [crop_patch(frame, left, top, window_size) for top in tops for left in lefts]


def crop_patch(frame: Frame, left: int, top: int, window_size: int) -> Frame:
    """Crop a square, given in colour pixels, from both images, and resize it to PATCH_SIZE. It has no distortion."""
    if frame.intrinsics.distortion:
        return crop_patch(rectify_window(frame, left, top, window_size), 0, 0, window_size)
    color = resize_image(frame.color[top : top + window_size, left : left + window_size], _PATCH_SHAPE)
    scale_y = frame.depth.shape[0] / frame.color.shape[0]
    scale_x = frame.depth.shape[1] / frame.color.shape[1]
    depth = _resample_depth(frame.depth, left * scale_x, top * scale_y, window_size * scale_x, window_size * scale_y)
    return Frame(color, depth, frame.intrinsics.crop_and_resize(left, top, window_size, window_size, _PATCH_SHAPE))


def resize_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to `size` (width, height): by area averaging when downsampling, and otherwise bicubically."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if image.shape[1] > size[0] else cv2.INTER_CUBIC)


def _resample_depth(depth: np.ndarray, left: float, top: float, width: float, height: float) -> np.ndarray:
    """Resample a region with subpixel bounds to PATCH_SIZE, without interpolating across holes or discontinuities."""
    x0, y0 = int(left), int(top)
    region = depth[y0 : math.ceil(top + height), x0 : math.ceil(left + width)]
    if region.shape == (height, width) == _PATCH_SHAPE:
        return region.copy()
    step_x, step_y = width / PATCH_SIZE, height / PATCH_SIZE
    patch_to_region = np.array([[step_x, 0, left - x0 + (step_x - 1) / 2], [0, step_y, top - y0 + (step_y - 1) / 2]])

    def warp_image(image: np.ndarray, interpolation: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, patch_to_region, _PATCH_SHAPE, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    depth_and_mask = np.dstack([np.nan_to_num(region), np.isfinite(region).astype(np.float32)])
    if step_x > 1:
        resampled = cv2.resize(depth_and_mask, _PATCH_SHAPE, interpolation=cv2.INTER_AREA)
    else:
        resampled = warp_image(depth_and_mask, cv2.INTER_LINEAR)
    interpolated = resampled[..., 0] / np.maximum(resampled[..., 1], 1e-6)
    nearest = warp_image(region, cv2.INTER_NEAREST)
    return np.where(np.abs(interpolated - nearest) < 0.05 * nearest, interpolated, nearest)
