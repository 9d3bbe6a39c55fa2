"""View the procedural materials through a simulated depth camera, and write them in the directory format."""

from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field, PositiveInt

from matfuse.config import Seed, Settings
from matfuse.datasets.demo.materials import CLASSES, PATTERNS, TextureCoordinates
from matfuse.io.atomic import write_json
from matfuse.progress import track_progress
from matfuse.structures.intrinsics import Intrinsics

_PATCH_INTRINSICS = Intrinsics(400, 400, 49.5, 49.5, 100, 100)
_SCENE_INTRINSICS = Intrinsics(400, 400, 319.5, 239.5, 640, 480)


class DemoSettings(Settings):
    seed: Seed = 0
    train_surfaces: Annotated[int, Field(ge=2)] = 5
    test_surfaces: PositiveInt = 3
    patches: PositiveInt = 8


def render_capture(
    label: str, intrinsics: Intrinsics, surface_seed: list[int], capture_index: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return colour, and depth in millimetres. The light is diffuse, so the colour does not reveal the relief."""
    assert intrinsics.width and intrinsics.height
    surface_rng = np.random.default_rng(surface_seed)
    rng = np.random.default_rng([*surface_seed, capture_index + 1])
    normal = np.array([*rng.uniform(-0.4, 0.4, 2), 1])
    rays = intrinsics.compute_rays((intrinsics.height, intrinsics.width))
    z = rng.uniform(1, 1.8) / (rays @ normal)
    angle = rng.normal(0, 0.1)
    left, top = rng.uniform(0, 4, 2)
    x = rays[..., 0] * z * np.hypot(1, normal[0])
    y = rays[..., 1] * z * np.hypot(1, normal[1])
    u = left + x * np.cos(angle) - y * np.sin(angle)
    v = top + x * np.sin(angle) + y * np.cos(angle)
    coordinates = TextureCoordinates(u, v, surface_rng.random((64, 64), np.float32), surface_rng.random(4))
    color_pattern, relief_pattern = CLASSES[label]
    textures = {pattern: PATTERNS[pattern](coordinates) for pattern in CLASSES[label]}
    albedo, _ = textures[color_pattern]
    _, height = textures[relief_pattern]
    light = rng.uniform(0.8, 1.1) * (1 + 0.25 * coordinates.sample_noise(0.7, shift=5))
    color = 255 * albedo * light[..., None] + rng.normal(0, 2, albedo.shape)
    depth = 1000 * (z - height) + rng.normal(0, 0.35, z.shape) * z**2
    depth[coordinates.sample_noise(0.03, shift=20) > rng.uniform(0.42, 0.6)] = 0
    return color.clip(0, 255).astype(np.uint8), depth.round().astype(np.uint16)


def write_dataset(root: Path, settings: DemoSettings) -> None:
    """In the test split, classes with one colour pattern have identical images, and likewise for relief and depth.

    So one modality alone scores at most exactly 50%.
    """
    write_intrinsics(root, _PATCH_INTRINSICS)
    for class_index, label in enumerate(track_progress(CLASSES, "demo")):
        for surface_index in range(settings.train_surfaces + settings.test_surfaces):
            split = "train" if surface_index < settings.train_surfaces else "test"
            seed = [settings.seed, surface_index, class_index if split == "train" else len(CLASSES)]
            directory = root / split / label / f"surface{surface_index}"
            for index in range(settings.patches):
                write_capture(directory, f"{index:02}", *render_capture(label, _PATCH_INTRINSICS, seed, index))


def render_scene(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the colour and the depth of a wall with four materials, two of which have the same colour pattern."""
    labels = ("brick", "brick print", "planks", "gravel")
    colors, depths = zip(*(render_capture(label, _SCENE_INTRINSICS, [seed], 0) for label in labels), strict=True)
    row, column = np.indices(depths[0].shape)
    region = np.where(row + 0.12 * column < 290, column - 0.1 * row > 300, 2 + (column + 0.4 * row > 520))
    return np.choose(region[..., None], colors), np.choose(region, depths)


def write_scene(root: Path, seed: int) -> None:
    write_capture(root, "wall", *render_scene(seed))
    write_intrinsics(root, _SCENE_INTRINSICS)


def write_capture(directory: Path, name: str, color: np.ndarray, depth: np.ndarray) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    Image.fromarray(color).save(directory / f"{name}_color.jpg", quality=92)
    Image.fromarray(depth).save(directory / f"{name}_depth.png")


def write_intrinsics(directory: Path, intrinsics: Intrinsics) -> None:
    keys = ("fx", "fy", "cx", "cy", "width", "height")
    write_json(directory / "intrinsics.json", {key: getattr(intrinsics, key) for key in keys})
