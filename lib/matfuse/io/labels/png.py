"""Masks as grey or palette images, whose values index the lines of `classes.txt`."""

from pathlib import Path

import numpy as np

from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.images import open_image
from matfuse.io.labels.classes import CLASSES_FILE
from matfuse.structures.label_mask import UNLABELED, LabelMask


def read_mask_image(path: Path, classes: tuple[str, ...], shape: tuple[int, ...]) -> LabelMask:
    """Read the mask of a colour image of `shape`."""
    with wrap_read_errors(path, "a label mask"), open_image(path) as image:
        if image.size[::-1] != shape[:2]:
            raise MatfuseError(
                f"{path} is {image.width}x{image.height}, but its colour image is {shape[1]}x{shape[0]}. "
                "Export the mask at that size."
            )
        if image.format == "JPEG":
            raise ValueError("JPEG changes its values. Export it as PNG")
        channels = np.atleast_3d(np.asarray(image))[..., : 3 if image.mode.startswith("RGB") else 1]
        if (channels != channels[..., :1]).any():
            raise ValueError("its pixels are colours, not class indices. Export it as a grey or palette PNG")
    indices = channels[..., 0].astype(int)
    if unknown_indices := set(np.unique(indices).tolist()) - {*range(len(classes)), UNLABELED}:
        raise MatfuseError(
            f"{path} has the index {min(unknown_indices)}, but {CLASSES_FILE} names only 0 to {len(classes) - 1}. "
            f"Add the class, or set those pixels to {UNLABELED} for unlabelled."
        )
    is_unnamed = np.isin(indices, [index for index, name in enumerate(classes) if not name])
    return LabelMask(np.where(is_unnamed, UNLABELED, indices).astype(np.uint8), classes)
