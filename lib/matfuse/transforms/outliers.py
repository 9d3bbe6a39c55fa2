"""Procedural images that show no material. They are the negative examples of the rejection of unknown patches."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from matfuse.transforms.patches import PATCH_SIZE
from matfuse.transforms.surface import blur_image

_IMAGES_PER_KIND = 24
_SHAPE = (PATCH_SIZE, PATCH_SIZE)
_Y, _X = np.mgrid[:PATCH_SIZE, :PATCH_SIZE] / PATCH_SIZE


def render_outlier_images() -> dict[str, np.ndarray]:
    """Return (P, P, 3) uint8 images by name. Half have sensor noise. They are the same in every call."""
    rng = np.random.RandomState(0)  # Unlike Generator, it has the same stream in every version of NumPy.
    images = {}
    for kind, render_image in _RENDERERS.items():
        for index in range(_IMAGES_PER_KIND):
            image = render_image(rng)
            sensor_noise = rng.normal(0, index % 2 * rng.uniform(0.002, 0.01), (*_SHAPE, 3))
            images[f"{kind}/{index:02}"] = np.rint(255 * (image + sensor_noise).clip(0, 1)).astype(np.uint8)
    return images


def _blend_colors(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return start + (end - start) * weight[..., None]


def _draw_ramp(rng: np.random.RandomState) -> np.ndarray:
    """(P, P) from 0 to 1: linear in a multiple of 45 degrees, or radial."""
    angle = np.pi / 4 * rng.randint(8)
    ramp = np.cos(angle) * _X + np.sin(angle) * _Y
    if rng.rand() < 0.3:
        ramp = np.hypot(_X - rng.uniform(0.3, 0.7), _Y - rng.uniform(0.3, 0.7))
    return (ramp - ramp.min()) / np.ptp(ramp)


def _render_noise(rng: np.random.RandomState) -> np.ndarray:
    shape = (*_SHAPE, 1 if rng.rand() < 0.3 else 3)
    noise = rng.rand(*shape) if rng.rand() < 0.5 else rng.normal(0.5, rng.uniform(0.12, 0.3), shape)
    return np.broadcast_to(noise, (*_SHAPE, 3))


def _render_gradient(rng: np.random.RandomState) -> np.ndarray:
    if rng.rand() < 0.3:
        return np.dstack([_draw_ramp(rng) for _ in range(3)])
    start, end = rng.rand(2, 3)
    if rng.rand() < 0.4:
        start, end = np.full(3, 0.2 * start[0]), np.full(3, 1 - 0.2 * end[0])
    return _blend_colors(start, end, _draw_ramp(rng))


def _render_rainbow(rng: np.random.RandomState) -> np.ndarray:
    """Cycles of hue, in bands or in rings."""
    phase = 2 * np.pi * (2 ** rng.uniform(-0.5, 3) * _draw_ramp(rng) + rng.rand())
    return 0.5 + rng.uniform(0.4, 1) * np.sin(phase[..., None] + 2 * np.pi / 3 * np.arange(3))


def _render_text(rng: np.random.RandomState) -> np.ndarray:
    ink = np.zeros(_SHAPE, np.uint8)
    line_height = rng.randint(9, 30)
    alphabet = list(string.ascii_lowercase if rng.rand() < 0.7 else string.ascii_uppercase + string.digits) + 5 * [" "]
    for baseline in range(rng.randint(line_height), PATCH_SIZE + line_height, line_height):
        line = "".join(rng.choice(alphabet, 30))
        cv2.putText(ink, line, (-2, baseline), cv2.FONT_HERSHEY_SIMPLEX, line_height / 32, 255, 1, cv2.LINE_AA)
    light = 1 - 0.15 * rng.rand(3)
    dark = 0.2 * rng.rand(3)
    return _blend_colors(light, dark, ink / 255) if rng.rand() < 0.8 else _blend_colors(dark, light, ink / 255)


def _render_sky(rng: np.random.RandomState) -> np.ndarray:
    """A blue that fades towards the horizon, under fractal clouds that cover from none to most of it."""
    zenith = _blend_colors(np.array([0.2, 0.4, 0.8]), np.array([0.55, 0.78, 1]), np.array(rng.rand()))
    sky = _blend_colors(zenith, np.array([0.85, 0.92, 1]), rng.uniform(0.2, 1) * _Y)
    octaves = [blur_image(rng.randn(*_SHAPE), sigma) * sigma**2 for sigma in (1.5, 3, 6, 12)]
    density = np.sum(octaves, 0) / np.sum(octaves, 0).std()
    cover = (rng.uniform(0.2, 0.6) * (density + rng.uniform(-3, 1.5))).clip(0, 1)
    return _blend_colors(sky, np.full(3, rng.uniform(0.9, 1)), cover)


_RENDERERS: dict[str, Callable[[np.random.RandomState], np.ndarray]] = {
    "noise": _render_noise,
    "gradient": _render_gradient,
    "rainbow": _render_rainbow,
    "text": _render_text,
    "sky": _render_sky,
}
