"""Per-point input features of the geometry networks, computed at full resolution before points are sampled.

Every channel is scaled to roughly zero mean and unit variance, so that one `input_noise` and one learning rate suit
every kind.
"""

from typing import Literal

import cv2
import numpy as np

from matfuse.transforms.surface import Surface, blur_image, compute_gradients

NodeInputs = Literal["plane", "hha", "color"]
_SIGMAS = (0.7, 1.4, 2.8, 5.6)  # Of the Gaussian scale space, in pixels.
_ORIENTATION_SIGMA = 20  # Of the window for the statistics of orientation and curvature, in pixels.


def _compress_energy(energy: np.ndarray) -> np.ndarray:
    return np.log(energy + 1e-5) / 2 + 2.5


def _compute_local_mean(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian mean over `sigma` pixels. It is smooth, so it is returned at a quarter of the resolution."""
    return blur_image(cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), sigma / 4)


def _compute_band_statistics(band: np.ndarray, sigma: float) -> list[np.ndarray]:
    """The local roughness and skewness of a band-pass image. Skewness separates bumps from pits."""
    variance = _compute_local_mean(band * band, sigma)
    third_moment = _compute_local_mean(band * band * band, sigma)
    return [_compress_energy(variance), 1.5 * np.tanh(third_moment / (variance + 1e-6) ** 1.5)]


def _compute_coherences(dx: np.ndarray, dy: np.ndarray, energy: np.ndarray) -> list[np.ndarray]:
    """How consistently the gradient follows one axis, as on planks, and two orthogonal axes, as on tiles.

    These are the local means of energy * exp(2i angle) and energy * exp(4i angle), in magnitude, over that of `energy`.
    """
    cos2 = dx * dx - dy * dy
    sin2 = 2 * dx * dy
    cos4 = (cos2 * cos2 - sin2 * sin2) / energy
    sin4 = 2 * cos2 * sin2 / energy
    energy, cos2, sin2, cos4, sin4 = (
        _compute_local_mean(image, _ORIENTATION_SIGMA) for image in (energy, cos2, sin2, cos4, sin4)
    )
    return [4 * np.hypot(cos2, sin2) / (energy + 1e-6) - 1, 5 * np.hypot(cos4, sin4) / (energy + 1e-6) - 1]


def _compute_magnitude(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """sqrt(x^2 + y^2) in float32. OpenCV's rounding depends on the output's address, so it is aligned to 64 bytes."""
    buffer = np.empty(x.size + 16, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % 16
    return cv2.magnitude(x, y, buffer[start : start + x.size].reshape(x.shape))


def _compute_blobness(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """The local ratio of the Hessian's smaller eigenvalue to its larger, in magnitude: high on blobs, low on ridges."""
    dxx, dxy = compute_gradients(dx)
    _, dyy = compute_gradients(dy)
    trace = np.abs(dxx + dyy)
    eigenvalue_gap = _compute_magnitude(dxx - dyy, 2 * dxy)
    smaller = _compute_local_mean(np.abs(trace - eigenvalue_gap), _ORIENTATION_SIGMA)
    larger = _compute_local_mean(trace + eigenvalue_gap, _ORIENTATION_SIGMA)
    return 15 * smaller / (larger + 1e-6) - 4


def _compute_plane_channels(surface: Surface, _: np.ndarray) -> list[np.ndarray]:
    """The height above the fitted plane and the metric scale, then seven descriptors of the relief at each scale.

    All are invariant to rotation and reflection within the plane, so augmentation need not recompute them.
    """
    finer = surface.height
    channels = [np.arcsinh(finer), np.full_like(finer, 2 * np.log(surface.pixel_width / 0.004))]
    for sigma in _SIGMAS:
        coarser = blur_image(surface.height, sigma)
        band = finer - coarser
        dx, dy = compute_gradients(coarser)
        gradient_energy = dx * dx + dy * dy + 1e-9
        statistics = [
            *_compute_band_statistics(band, 2 + 1.5 * sigma),
            *_compute_coherences(dx, dy, gradient_energy),
            _compute_blobness(dx, dy),
        ]
        channels += [np.arcsinh(band / 0.05) / 2, _compress_energy(gradient_energy)]
        channels += [cv2.resize(statistic, band.shape) for statistic in statistics]
        finer = coarser
    return channels


def _compute_hha_channels(surface: Surface, _: np.ndarray) -> list[np.ndarray]:
    """Disparity, height and the angle of the normal to gravity (Gupta et al., 2014), for an upright camera."""
    tangent_x, tangent_y = compute_gradients(blur_image(surface.points, 1))
    normal = np.cross(tangent_x, tangent_y)
    angle = np.arctan2(np.hypot(normal[..., 0], normal[..., 2]), normal[..., 1]) / np.pi
    y, z = surface.points[..., 1], surface.points[..., 2]
    return [30 * (np.median(z) / z - 1), 3 * (y.mean() - y) / (len(y) * surface.pixel_width), 10 * (angle - 0.5)]


def _compute_color_channels(_: Surface, color: np.ndarray) -> list[np.ndarray]:
    return list(color.transpose(2, 0, 1) / np.float32(50) - 2.55)


_CHANNEL_FUNCTIONS = {"plane": _compute_plane_channels, "hha": _compute_hha_channels, "color": _compute_color_channels}


def compute_node_inputs(kind: NodeInputs, surface: Surface, color: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """(n, channels), at the row-major pixel `indices` (n,)."""
    return np.column_stack([channel.take(indices) for channel in _CHANNEL_FUNCTIONS[kind](surface, color)])
