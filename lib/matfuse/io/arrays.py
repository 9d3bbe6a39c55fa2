"""The layout of image arrays."""

import numpy as np

from matfuse.errors import MatfuseError
from matfuse.io.images import MIN_SIDE, check_size

_MAX_CHANNELS = 4
_ASPECT_TOLERANCE = 0.005  # Admits ScanNet's 1296x968 over 640x480, but not RealSense's 1280x720 over 848x480.


def to_channels_last(array: np.ndarray, name: object) -> np.ndarray:
    """Return an image as (H, W, C). It may lack the channel axis, have it first, or have a batch axis of 1."""
    image = array[0] if array.ndim == 4 and len(array) == 1 else array
    if image.ndim == 2:
        image = image[..., None]
    elif image.ndim == 3 and len(image) <= _MAX_CHANNELS:
        image = np.moveaxis(image, 0, -1)
    is_image = image.ndim == 3 and min(image.shape[:2]) >= MIN_SIDE and 0 < image.shape[2] <= _MAX_CHANNELS
    if not is_image or image.dtype.kind not in "uif":
        raise MatfuseError(
            f"{name} has dtype {array.dtype} and shape {array.shape}; expected numbers of shape (height, width) or "
            f"(height, width, channels), with at least {MIN_SIDE} pixels a side and at most {_MAX_CHANNELS} channels."
        )
    check_size(name, image.shape)
    return image


def has_same_aspect(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Whether two (rows, columns, ...) shapes have one aspect ratio, up to the rounding of their sides."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a[:2], *b[:2], _ASPECT_TOLERANCE * a[0] * b[1])
