"""Remove lens distortion from a window of a frame."""

import cv2
import numpy as np

from matfuse.structures.distortion import interpolate_on_grid
from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics

_MAX_BLEND_ERROR = 0.05  # Relative. Past it, a depth pixel lies on a discontinuity and takes its nearest neighbour.


def rectify_window(frame: Frame, left: int, top: int, window: int) -> Frame:
    """Return a square of `window` pixels from a pinhole camera with the frame's focal lengths, centred on the same ray.

    A window whose centre lies where the distortion has no inverse is black and has no depth.
    """
    source, radius = frame.intrinsics, (window - 1) / 2
    assert source.distortion
    center = np.array([[(left + radius - source.cx) / source.fx, (top + radius - source.cy) / source.fy]])
    x, y = source.distortion.undistort_points(center)[0].tolist()
    depth_side = max(round(window * len(frame.depth) / len(frame.color)), 2)
    if np.isnan(x):
        no_depth = np.full((depth_side, depth_side), np.nan, np.float32)
        return Frame(np.zeros((window, window, 3), np.uint8), no_depth, Intrinsics(source.fx, source.fy, 0, 0))
    pinhole = Intrinsics(source.fx, source.fy, radius - x * source.fx, radius - y * source.fy)
    color_map = _compute_source_pixels(source, pinhole, window)
    depth_pinhole = pinhole.crop_and_resize(0, 0, window, window, (depth_side, depth_side))
    depth_map = _compute_source_pixels(frame.resize_intrinsics(frame.depth.shape), depth_pinhole, depth_side)
    color = _remap_image(frame.color, color_map, cv2.INTER_CUBIC)
    nearest = _remap_image(frame.depth, depth_map, cv2.INTER_NEAREST)
    blended = _remap_image(frame.depth, depth_map, cv2.INTER_LINEAR)
    depth = np.where(np.abs(blended - nearest) < _MAX_BLEND_ERROR * nearest, blended, nearest)
    depth[((depth_map < -0.5) | (depth_map > np.array(frame.depth.shape[::-1]) - 0.5)).any(2)] = np.nan
    return Frame(color, depth, pinhole)


def _compute_source_pixels(source: Intrinsics, pinhole: Intrinsics, side: int) -> np.ndarray:
    """Return (side, side, 2): for each pixel of `pinhole`, the (column, row) of `source` that sees the same ray."""
    assert source.distortion
    x = (np.arange(side) - pinhole.cx) / pinhole.fx
    y = (np.arange(side) - pinhole.cy) / pinhole.fy
    distorted = interpolate_on_grid(source.distortion.distort_points, x, y)
    return (distorted * [source.fx, source.fy] + [source.cx, source.cy]).astype(np.float32)


def _remap_image(image: np.ndarray, pixels: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.remap(image, pixels[..., 0], pixels[..., 1], interpolation, borderMode=cv2.BORDER_REPLICATE)
