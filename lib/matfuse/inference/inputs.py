"""Turn the arguments of `Classifier.predict` and `Classifier.map` into frames."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from matfuse.errors import MatfuseError
from matfuse.io.depth import DepthUnits
from matfuse.io.frames import create_frame
from matfuse.structures.frame import Frame


def is_batch(color: Any) -> bool:
    """Whether `color` is a sequence of images, or an array with a batch axis. A batch axis of 1 is one image's."""
    if isinstance(color, Sequence):
        return not color or getattr(color[0], "ndim", 0) >= 2 or np.ndim(color[0]) == 3
    return np.ndim(color) == 4 and len(color) != 1


def create_frames(color: Any, depth: Any, intrinsics: Any, units: DepthUnits) -> Iterator[tuple[str, Frame]]:
    """Yield the name and the frame of one image, or of each in a batch. A batch may share one `intrinsics`."""
    if not is_batch(color):
        yield "The frame", create_frame(color, depth, intrinsics, units)
        return
    depths = [None] * len(color) if depth is None else depth
    cameras = intrinsics if _is_camera_sequence(intrinsics) else [intrinsics] * len(color)
    for name, values in (("depth", depths), ("intrinsics", cameras)):
        if len(values) != len(color):
            raise MatfuseError(f"color is a batch of {len(color)} images, but {name} has length {len(values)}.")
    for index, arguments in enumerate(zip(color, depths, cameras, strict=True)):
        yield f"Frame {index}", create_frame(*arguments, units, (f"color[{index}]", f"depth[{index}]"))


def _is_camera_sequence(intrinsics: Any) -> bool:
    """One camera's entries are numbers, or the rows of a 3x3 matrix."""
    has_entries = isinstance(intrinsics, Sequence) or np.ndim(intrinsics) > 0
    return has_entries and len(intrinsics) > 0 and not np.isscalar(intrinsics[0]) and np.shape(intrinsics[0]) != (3,)
