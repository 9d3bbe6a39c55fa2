"""Assemble a frame from colour, depth and a camera. Training and prediction both read captures here."""

from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.arrays import has_same_aspect, to_channels_last
from matfuse.io.cameras.resolution import resolve_intrinsics
from matfuse.io.color import convert_color
from matfuse.io.depth import DepthUnits, convert_depth
from matfuse.io.images import read_color, read_depth
from matfuse.io.orientation import read_orientation, reorient_image
from matfuse.structures.camera import Camera
from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics

_DEFAULT_UNITS = DepthUnits()
_IDENTITY = np.eye(2, dtype=int)


def read_frame(color_path: Path, depth_path: Path, camera: Any, units: DepthUnits = _DEFAULT_UNITS) -> Frame:
    """Read a frame on the depth map's stored pixel grid. `camera` is as for `create_frame`."""
    color = to_channels_last(read_color(color_path), color_path)
    depth = to_channels_last(read_depth(depth_path), depth_path)
    color_axes, depth_axes = read_orientation(color_path), read_orientation(depth_path)
    # Sensors write colour and depth on one grid, and often tag the colour alone. So the colour's tag applies only if
    # the depth map has a tag too, or if the shapes show that the depth map was rotated upright.
    is_depth_rotated = not color_axes[0, 0] and not has_same_aspect(color.shape, depth.shape)
    axes = depth_axes.T @ color_axes if is_depth_rotated or (depth_axes != _IDENTITY).any() else _IDENTITY
    return _assemble_frame(color, depth, camera, units, (color_path, depth_path), axes)


def create_frame(
    color: Any, depth: Any, camera: Any, units: DepthUnits = _DEFAULT_UNITS, names: tuple[Any, Any] = ("color", "depth")
) -> Frame:
    """Build a frame from arrays. `camera` is a Camera, Intrinsics, their numbers, or a field of view in degrees.

    A `depth` of None is a hole in every pixel.
    """
    color = to_channels_last(np.asarray(color), names[0])
    depth = to_channels_last(np.zeros(color.shape[:2], np.float32) if depth is None else np.asarray(depth), names[1])
    return _assemble_frame(color, depth, camera, units, names, _IDENTITY)


def _assemble_frame(
    color: np.ndarray, depth: np.ndarray, camera: Any, units: DepthUnits, names: tuple[Any, Any], axes: np.ndarray
) -> Frame:
    """`axes` maps the colour image's stored (x, y) to the depth map's."""
    camera = _convert_camera(camera, names[0])
    color = convert_color(reorient_image(color, axes), names[0])
    depth, encoding = convert_depth(depth, units, camera, names[1])
    if not has_same_aspect(color.shape, depth.shape):
        raise MatfuseError(
            f"{names[0]} is {color.shape[1]}x{color.shape[0]} and {names[1]} is {depth.shape[1]}x{depth.shape[0]}. "
            "Their aspect ratios differ, so they do not show the same view. Export depth aligned to the colour image."
        )
    frame = Frame(color, depth, resolve_intrinsics(camera, color.shape, depth.shape, axes, names[0]), encoding)
    if not frame.intrinsics.distortion:
        return frame
    has_no_ray = np.isnan(frame.resize_intrinsics(depth.shape).compute_rays(depth.shape)[..., 0])
    if has_no_ray.mean() > 0.5:
        raise MatfuseError(
            f"The distortion in {camera.source} cannot be inverted over most of {names[0]}. Check its model and the "
            "order of its coefficients."
        )
    return replace(frame, depth=np.where(has_no_ray, np.nan, depth))


def _convert_camera(camera: Any, name: object) -> Camera:
    if camera is None:
        raise MatfuseError(f"{name} needs the camera's intrinsics: (fx, fy, cx, cy) or its 3x3 matrix.")
    if isinstance(camera, Camera):
        return camera
    if isinstance(camera, Intrinsics):
        return Camera(camera)
    if isinstance(camera, Real):
        return Camera(float(camera))
    with wrap_read_errors("intrinsics", "a camera matrix"):
        return Camera(Intrinsics.from_numbers(camera))
