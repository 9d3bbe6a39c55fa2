"""Estimate the noise of a patch's depth."""

import cv2
import numpy as np

from matfuse.structures.frame import Frame
from matfuse.transforms.median import select_upper_median

_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)
_MEDIAN_RESPONSE = 6 * 0.6745  # To white noise of unit variance: the mask's norm times the median of |N(0, 1)|.


def estimate_depth_noise(patch: Frame) -> float:
    """Return the standard deviation of white noise in the depth, in pixel widths, or 0 without 3x3 valid pixels.

    The product of the second differences in x and y (Immerkær, 1996) removes slant and most of the relief, and the
    median ignores edges.
    """
    responses = cv2.sepFilter2D(np.log(patch.depth), -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)[1:-1, 1:-1]
    magnitudes = np.abs(responses[np.isfinite(responses)])
    return select_upper_median(magnitudes) * patch.intrinsics.fx / _MEDIAN_RESPONSE if len(magnitudes) else 0
