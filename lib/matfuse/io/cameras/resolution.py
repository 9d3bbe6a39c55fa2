"""Match a camera's intrinsics to the resolution and orientation of an image."""

from dataclasses import replace

import numpy as np

from matfuse.errors import MatfuseError
from matfuse.io.arrays import has_same_aspect
from matfuse.structures.camera import ARGUMENT_SOURCE, Camera
from matfuse.structures.intrinsics import Intrinsics

Shape = tuple[int, ...]

# Fractions of the image's sides. A real principal point lies within the first of the centre. Intrinsics of another
# resolution shift it along both axes alike, which the second detects.
_MAX_OFFSET, _MAX_COMMON_OFFSET = 0.1, 0.05
_MIN_FRAME_SIDE = 150
_MIN_FOCAL_LENGTH = 0.05  # Of the width: a field of view of 169 degrees.


def resolve_intrinsics(camera: Camera, color: Shape, depth: Shape, axes: np.ndarray, name: object) -> Intrinsics:
    """Return the intrinsics of the colour image, whose stored (x, y) was multiplied by `axes` to give shape `color`."""
    height, width = color[:2]
    if not isinstance(camera.intrinsics, Intrinsics):
        return Intrinsics.from_fov(camera.intrinsics, width, height)
    intrinsics = camera.intrinsics
    is_transposed = not axes[0, 0]
    if intrinsics.width is None:
        shapes = [color[:2], depth[:2]]
        shapes = [shape[::-1] for shape in shapes if is_transposed] + shapes
        intrinsics = _infer_size(intrinsics, shapes, camera.source, name)
    # They describe the stored colour image, unless their size fits only its transpose.
    describes_stored_image = not is_transposed or has_same_aspect(color, _get_shape(intrinsics)[::-1])
    if describes_stored_image and (axes != np.eye(2)).any():
        intrinsics = intrinsics.permute_axes(axes)
    calibrated_height, calibrated_width = _get_shape(intrinsics)
    if not has_same_aspect(color, (calibrated_height, calibrated_width)):
        raise MatfuseError(
            f"{name} is {width}x{height}, but the intrinsics in {camera.source} are for "
            f"{calibrated_width}x{calibrated_height}, another aspect ratio. Give the intrinsics of this image."
        )
    if max(intrinsics.fx, intrinsics.fy) < _MIN_FOCAL_LENGTH * calibrated_width:
        raise MatfuseError(f"The focal length in {camera.source} is {intrinsics.fx:g}; expected it in pixels.")
    return intrinsics.crop_and_resize(0, 0, calibrated_width, calibrated_height, (width, height))


def _get_shape(intrinsics: Intrinsics) -> Shape:
    assert intrinsics.height and intrinsics.width
    return intrinsics.height, intrinsics.width


def _infer_size(intrinsics: Intrinsics, shapes: list[Shape], source: str, name: object) -> Intrinsics:
    """Assign the shape whose centre is nearest to the principal point. Refuse intrinsics of another resolution."""
    principal_point = np.array([intrinsics.cy, intrinsics.cx]) + 0.5
    height, width = min(shapes, key=lambda shape: np.abs(principal_point - np.divide(shape, 2)).sum())
    offsets = principal_point / (height, width) - 0.5
    is_off_center = abs(offsets).max() > _MAX_OFFSET or max(offsets.min(), -offsets.max()) > _MAX_COMMON_OFFSET
    # A patch that was cropped from a frame keeps the frame's principal point. Resizing moves it along the diagonal.
    is_resized = np.ptp(offsets) < _MAX_COMMON_OFFSET * (0.5 + offsets.max())
    is_small, is_square = min(width, height) < _MIN_FRAME_SIDE, width == height
    is_cropped_array = source == ARGUMENT_SOURCE and (is_small or is_square) and not is_resized
    is_patch = (is_small and is_square) or is_cropped_array
    if is_off_center and not is_patch:
        raise MatfuseError(
            f"{name} is {width}x{height}, but the principal point ({intrinsics.cx:g}, {intrinsics.cy:g}) in {source} "
            "is far from its centre, so the intrinsics may be for another resolution. Add the width and height of the "
            "image that they are for: as keys in a file, or as fx, fy, cx, cy, width, height."
        )
    return replace(intrinsics, width=width, height=height)
