"""Corruptions that simulate a degraded or missing modality."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matfuse.structures.frame import Frame
from matfuse.transforms.surface import blur_image

Corruption = Callable[[Frame, np.random.Generator], Frame]


def darken_color(patch: Frame, rng: np.random.Generator) -> Frame:
    """Divide the intensity by 5, and add Gaussian noise with a standard deviation of 2 grey levels."""
    color = patch.color / 5 + rng.normal(0, 2, patch.color.shape)
    return replace(patch, color=color.clip(0, 255).astype(np.uint8))


def blur_color(patch: Frame, rng: np.random.Generator) -> Frame:
    """Apply a Gaussian blur with a standard deviation of 1.5 pixels."""
    return replace(patch, color=blur_image(patch.color, 1.5))


def remove_color(patch: Frame, rng: np.random.Generator) -> Frame:
    return replace(patch, color=np.zeros_like(patch.color))


def add_depth_noise(patch: Frame, rng: np.random.Generator) -> Frame:
    """Add Gaussian noise with a standard deviation of half a pixel's width at each pixel's depth."""
    relative_noise = 0.5 / patch.intrinsics.fx * rng.standard_normal(patch.depth.shape, np.float32)
    return replace(patch, depth=patch.depth * (1 + relative_noise))


def remove_depth(patch: Frame, rng: np.random.Generator) -> Frame:
    return replace(patch, depth=np.full_like(patch.depth, np.nan))
