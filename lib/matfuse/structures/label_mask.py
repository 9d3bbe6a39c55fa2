"""The class of each pixel of a frame."""

from dataclasses import dataclass

import numpy as np

UNLABELED = 255


@dataclass(frozen=True)
class LabelMask:
    """`indices` (H, W) uint8 index `classes`, or are UNLABELED."""

    indices: np.ndarray
    classes: tuple[str, ...]

    def count_pixels(self) -> dict[str, int]:
        """Return the number of pixels of each class that has any."""
        counts = np.bincount(self.indices.ravel(), minlength=UNLABELED + 1).tolist()
        return {name: count for name, count in zip(self.classes, counts, strict=False) if count}
