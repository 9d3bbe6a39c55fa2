"""Patches of a plane 2 m from the camera, with an optional sinusoidal relief."""

import numpy as np

from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.cloud import CloudSettings, make_cloud
from matfuse.transforms.surface import fit_surface

CAMERA = Intrinsics(400, 400, 49.5, 49.5)
NORMAL = np.array([0.36, -0.48, 0.8])
COLOR = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)


def render_wall_depth(amplitude=0.0, normal=NORMAL):
    relief = amplitude * np.sin(np.arange(100) * np.pi / 5) * np.sin(np.arange(100) * np.pi / 10)[:, None]
    return ((2 - relief) / (CAMERA.compute_rays((100, 100)) @ normal)).astype(np.float32)


def make_dense_cloud(depth, color=COLOR, **settings):
    """One point for every valid pixel."""
    return make_cloud(fit_surface(Frame(color, depth, CAMERA)), color, CloudSettings(points=10_000, **settings))
