"""Read each capture once, and keep what validation and splitting need of it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from matfuse.datasets.capture import Capture
from matfuse.errors import MatfuseError
from matfuse.structures.frame import DepthEncoding
from matfuse.transforms.patches import MIN_VALID_FRACTION, has_depth
from matfuse.transforms.signature import Signature, compute_signature

_DEPTH_GRID = (12, 12)


@dataclass(frozen=True)
class CaptureSummary:
    signature: Signature
    color_digest: bytes | None  # None for an image of one value, which many captures may share.
    depth_digest: bytes | None  # Likewise.
    coarse_depth: np.ndarray  # Mean metres on a coarse grid.
    median_depth: float  # Metres.
    depth_encoding: DepthEncoding | None
    patch_counts: Counter[str]  # By class.
    pixel_counts: dict[str, int]  # By class, for a frame with pixel labels.


def summarize_captures(captures: Iterable[Capture], degrees: float) -> tuple[dict[str, CaptureSummary], dict[str, str]]:
    """Return, by id, the summaries of the usable captures and the problems of the others."""
    summaries, problems = {}, {}
    for capture in captures:
        try:
            summaries[capture.id] = _summarize_capture(capture, degrees)
        except MatfuseError as error:
            problems[capture.id] = str(error)
    return summaries, problems


def _summarize_capture(capture: Capture, degrees: float) -> CaptureSummary:
    frame, mask = capture.read_frame_and_mask()
    patch_counts = Counter(patch.label for patch in capture.extract_patches(frame, mask, degrees))
    if not (has_depth(frame) if mask else patch_counts):
        raise MatfuseError(
            f"{capture.source} has no valid depth: under {MIN_VALID_FRACTION:.0%} of its pixels are positive. "
            "Capture it again or remove it."
        )
    is_valid = np.isfinite(frame.depth)
    median_depth = float(np.median(frame.depth[is_valid]))
    filled_depth = np.ascontiguousarray(np.where(is_valid, frame.depth, np.float32(median_depth)))
    return CaptureSummary(
        signature=compute_signature(frame.color),
        color_digest=_hash_image(frame.color),
        depth_digest=_hash_image(filled_depth),
        coarse_depth=cv2.resize(filled_depth, _DEPTH_GRID, interpolation=cv2.INTER_AREA),
        median_depth=median_depth,
        depth_encoding=frame.depth_encoding,
        patch_counts=patch_counts,
        pixel_counts=mask.count_pixels() if mask else {},
    )


def _hash_image(image: np.ndarray) -> bytes | None:
    return hashlib.sha256(image.data).digest() if image.min() < image.max() else None
