"""EXIF orientations."""

from pathlib import Path

import numpy as np
from PIL import ExifTags

from matfuse.errors import wrap_read_errors
from matfuse.io.images import open_image


def read_orientation(path: Path) -> np.ndarray:
    """Return the 2x2 signed permutation that maps stored (x, y) to upright (x, y)."""
    tag = 1
    with wrap_read_errors(path, "an image"):
        if path.suffix.lower() in (".tif", ".tiff"):
            import tifffile

            with tifffile.TiffFile(path) as file:
                tag = file.pages.first.tags.valueof("Orientation", 1)
        elif path.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"):
            with open_image(path) as image:
                tag = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
    signs = np.diag([-1 if tag in (2, 3, 6, 7) else 1, -1 if tag in (3, 4, 7, 8) else 1])
    return signs[:, ::-1] if tag in (5, 6, 7, 8) else signs


def reorient_image(image: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Multiply the image's (x, y) by `axes`, a 2x2 signed permutation."""
    step_x, step_y = axes.sum(1)
    return (image if axes[0, 0] else image.swapaxes(0, 1))[::step_y, ::step_x]
