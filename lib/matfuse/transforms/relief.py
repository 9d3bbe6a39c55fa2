"""Render a patch's relief as an image for the backbone.

Contrast is normalised, so the image encodes the relief's pattern. The node inputs encode its amplitude.
"""

from itertools import pairwise
from typing import Literal

import numpy as np

from matfuse.transforms.surface import Surface, blur_image, compute_gradients

ReliefImage = Literal["bands", "slopes"]

_BAND_SIGMAS = (1.5, 4, 12)  # In pixels.
_SPECTRUM_SIGMA = 1.5  # Of the window that estimates the power spectrum, in DCT coefficients.
_NOISE_MARGIN = 1.5  # On the noise power, since the estimated spectrum fluctuates around it.
_MEDIAN_SQUARE = 0.455  # Of N(0, 1).


def render_relief_image(surface: Surface, kind: ReliefImage = "bands") -> np.ndarray:
    """(P, P, 3) uint8, centred on 128."""
    channels = _compute_bands(surface.height) if kind == "bands" else _compute_slopes(surface.height)
    return (128 + 127 * np.tanh(np.dstack(channels))).astype(np.uint8)


def remove_white_noise(image: np.ndarray) -> np.ndarray:
    """Apply a Wiener filter in the DCT domain to `image` (H, W).

    The noise power is estimated from the quadrant of the highest frequencies, so an image without noise is preserved.
    """
    from scipy.fft import dctn, idctn  # A map does not need it, and importing it takes 0.2 s.

    coefficients = dctn(image, norm="ortho")
    power = coefficients * coefficients
    noise_power = np.median(power[image.shape[0] // 2 :, image.shape[1] // 2 :]) / _MEDIAN_SQUARE
    gain = 1 - _NOISE_MARGIN * noise_power / (blur_image(power, _SPECTRUM_SIGMA) + 1e-12)
    return idctn(coefficients * gain.clip(0), norm="ortho")


def _compute_bands(height: np.ndarray) -> list[np.ndarray]:
    """The fine, medium and coarse band of the denoised height."""
    height = remove_white_noise(height)
    levels = [height, *(blur_image(height, sigma) for sigma in _BAND_SIGMAS)]
    bands = [finer - coarser for finer, coarser in pairwise(levels)]
    return [0.45 * band / (band.std() + 0.03) for band in bands]


def _compute_slopes(height: np.ndarray) -> list[np.ndarray]:
    """The band-pass height and its gradients in x and y."""
    band = blur_image(height, 0.6) - blur_image(height, 12)
    dx, dy = compute_gradients(blur_image(height, 0.8))
    rms_gradient = np.sqrt(np.mean(dx * dx + dy * dy)) + 0.02
    return [0.35 * band / (band.std() + 0.05), 0.47 * dx / rms_gradient, 0.47 * dy / rms_gradient]
