"""A compact description of an image that survives re-encoding, a change of exposure and a small shift."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

KEYPOINT = np.dtype([("descriptor", "<u8"), ("position", "u1", 2)])
MAX_HAMMING_DISTANCE = 14  # Of 64 bits. Unrelated descriptors differ in about 32.

_SIDE = 100  # Of the working image, whatever the resolution. Lengths below are in its pixels.
_KEYPOINT_COUNT = 48
_FINE_SIGMA, _COARSE_SIGMA, _CONTRAST_SIGMA = 1.2, 2.4, 6
_MIN_CONTRAST = 0.35  # Grey levels of the band-pass image. Rounding a smooth gradient to 8 bits gives less.
_DESCRIPTOR_OFFSETS = np.array([-10, -7, -4, -2, 2, 4, 7, 10])
_MAX_SHIFT, _SHIFT_TOLERANCE = 25, 2
_THUMBNAIL_STEP = 5
_MIN_MATCH_COUNT, _MIN_MATCH_SPREAD = 6, 15
_MAX_CORRELATION_LOSS = 0.2  # Below a correlation of 1, where every keypoint matches.
_MIN_MATCH_FRACTION = 0.6  # Without thumbnails.


@dataclass(frozen=True)
class Signature:
    """`keypoints` is an array of KEYPOINT. Model files keep it without `thumbnail`, which would show the image."""

    keypoints: np.ndarray
    thumbnail: np.ndarray | None = None


def compute_signature(color: np.ndarray) -> Signature:
    """Describe an RGB image by the extrema of a difference of Gaussians, and its signs on an 8x8 grid around each."""
    gray: np.ndarray = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32)
    aspect = min(max(math.sqrt(gray.shape[1] / gray.shape[0]), 0.5), 2)
    thumbnail_size = np.rint(np.array([aspect, 1 / aspect]) * _SIDE / _THUMBNAIL_STEP).astype(int)
    gray = cv2.resize(gray, thumbnail_size * _THUMBNAIL_STEP, interpolation=cv2.INTER_AREA)
    coarse = cv2.GaussianBlur(gray, (0, 0), _COARSE_SIGMA)
    thumbnail = cv2.resize(coarse, thumbnail_size, interpolation=cv2.INTER_AREA)
    keypoints = _detect_keypoints(cv2.GaussianBlur(gray, (0, 0), _FINE_SIGMA) - coarse)
    return Signature(keypoints, (thumbnail - thumbnail.mean()).astype(np.float16))


def is_near_duplicate(a: Signature, b: Signature) -> bool:
    """Whether keypoints all over both images match under one small shift, and the shifted thumbnails agree.

    Keypoints alone confuse two walls of one brick pattern, and thumbnails alone two plain walls under one light.
    """
    distances = np.bitwise_count(a.keypoints["descriptor"][:, None] ^ b.keypoints["descriptor"])
    rows, columns = np.nonzero(distances <= MAX_HAMMING_DISTANCE)
    shifts = a.keypoints["position"][rows].astype(int) - b.keypoints["position"][columns]
    is_small = np.abs(shifts).max(1) <= _MAX_SHIFT
    rows, shifts = rows[is_small], shifts[is_small]
    if len(rows) < _MIN_MATCH_COUNT:
        return False
    is_consistent = np.abs(shifts[:, None] - shifts).max(2) <= _SHIFT_TOLERANCE
    inliers = is_consistent[is_consistent.sum(1).argmax()]
    positions = a.keypoints["position"][np.unique(rows[inliers])]
    # A caption or a gripper that every frame shows gives matches along one line or in one corner.
    if (
        len(positions) < _MIN_MATCH_COUNT
        or np.ptp(np.quantile(positions, [0.15, 0.85], 0), 0).min() < _MIN_MATCH_SPREAD
    ):
        return False
    match_fraction = len(positions) / len(a.keypoints)
    if a.thumbnail is None or b.thumbnail is None:
        return match_fraction >= _MIN_MATCH_FRACTION
    correlation = _correlate_thumbnails(a.thumbnail, b.thumbnail, shifts[inliers].mean(0) / _THUMBNAIL_STEP)
    return correlation >= 1 - _MAX_CORRELATION_LOSS * match_fraction


def _detect_keypoints(band: np.ndarray) -> np.ndarray:
    magnitude = np.abs(band)
    is_extremum = (magnitude == cv2.dilate(magnitude, np.ones((5, 5), np.uint8))) & (magnitude > _MIN_CONTRAST)
    margin = _DESCRIPTOR_OFFSETS[-1]
    rows, columns = np.add(np.nonzero(is_extremum[margin:-margin, margin:-margin]), margin)
    # Dividing by the root of the local contrast spreads the keypoints over the image.
    contrast = cv2.GaussianBlur(magnitude, (0, 0), _CONTRAST_SIGMA)[rows, columns]
    strongest = np.argsort(-magnitude[rows, columns] / np.sqrt(contrast), kind="stable")[:_KEYPOINT_COUNT]
    rows, columns = rows[strongest, None, None], columns[strongest, None, None]
    samples = band[rows + _DESCRIPTOR_OFFSETS[:, None], columns + _DESCRIPTOR_OFFSETS].reshape(-1, 64)
    signs = samples > samples.mean(1, keepdims=True)  # Vignetting adds a constant, which would set every bit.
    keypoints = np.empty(len(rows), KEYPOINT)
    keypoints["descriptor"] = np.packbits(signs, axis=1).view("<u8").ravel()
    keypoints["position"] = np.column_stack([columns.ravel(), rows.ravel()])
    return keypoints


def _correlate_thumbnails(a: np.ndarray, b: np.ndarray, shift: np.ndarray) -> float:
    """Return the correlation of `a` and shifted `b` over their overlap, without the slow changes of the lighting."""
    matrix = np.column_stack([np.eye(2), shift])
    b_size = np.array(b.shape[::-1])
    b = cv2.warpAffine(
        b.astype(np.float32), matrix, a.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    left, top = np.ceil(np.maximum(shift, 0)).astype(int) + 1
    right, bottom = np.minimum(a.shape[::-1], np.floor(b_size + shift)).astype(int) - 1
    overlaps = [image[top:bottom, left:right].astype(np.float32) for image in (a, b)]
    if min(overlaps[0].shape) < 2:
        return 0
    x, y = ((overlap - cv2.GaussianBlur(overlap, (0, 0), 3)).ravel() for overlap in overlaps)
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-9))
