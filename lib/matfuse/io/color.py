"""Convert colour of any bit depth and range to 8-bit RGB."""

import numpy as np

from matfuse.errors import MatfuseError

_OVERSHOOT = 0.1  # Of the range. Bicubic and Lanczos resizing ring by about this much.
_MAX_OUTLIER_FRACTION = 0.05
_MAX_HOT_PIXEL_FRACTION = 0.01
_DARK_LEVEL = 16  # Of 255. Floats below it can be a dark image, or one with another range.


def convert_color(image: np.ndarray, name: object) -> np.ndarray:
    """Return (H, W, 3) uint8 for a (H, W, C) image that is grey or RGB, with or without alpha."""
    color = image[..., :3] if image.shape[2] >= 3 else image[..., :1].repeat(3, 2)
    if color.dtype.kind == "f":
        color = np.rint(color.astype(np.float32) * _infer_float_gain(color, name)).clip(0, 255)
    elif color.dtype.kind == "u" and color.itemsize == 2:
        if color.any() and (color >= 1 << 12).mean() < _MAX_HOT_PIXEL_FRACTION:
            raise MatfuseError(
                f"{name} has 16 bits but uses at most 12 of them, so it would be read as black. "
                "Scale it to fill 16 bits, or save it with 8."
            )
        if color.max() in ((1 << 13) - 1, (1 << 14) - 1):
            raise MatfuseError(f"{name} has 16 bits but saturates at {color.max()}. Scale it to fill 16 bits.")
        color = color >> 8
    elif color.dtype != np.uint8 and not 0 <= color.min() <= color.max() <= 255:
        raise MatfuseError(f"{name} has {color.dtype} values outside [0, 255]. Give colour as uint8, uint16 or float.")
    return np.ascontiguousarray(color, np.uint8)


def _infer_float_gain(color: np.ndarray, name: object) -> int:
    """Return 255 if the range is [0, 1] and 1 if it is [0, 255]."""
    if not np.isfinite(color).all():
        raise MatfuseError(f"{name} has NaN or infinite values. Replace them.")
    is_quantized = color.max() > 1 and color.min() >= 0 and np.array_equal(color, np.rint(color))
    if not is_quantized and _is_within_range(color, 1):
        return 255
    if _is_within_range(color, 255) and (is_quantized or not _is_within_range(np.abs(color), _DARK_LEVEL)):
        return 1
    raise MatfuseError(
        f"{name} has float values from {color.min():.3g} to {color.max():.3g}; expected the range [0, 1] or [0, 255]. "
        "Undo any normalisation, or give it as uint8."
    )


def _is_within_range(color: np.ndarray, maximum: float) -> bool:
    is_outlier = (color < -_OVERSHOOT * maximum) | (color > (1 + _OVERSHOOT) * maximum)
    return bool(is_outlier.mean() <= _MAX_OUTLIER_FRACTION)
