"""Realistic inputs, rendered from the demo's materials."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from matfuse.datasets.demo.materials import CLASSES
from matfuse.datasets.demo.render import render_capture
from matfuse.io.frames import create_frame, read_frame
from matfuse.ops import CloudBatch, to_cloud_batch
from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.cloud import CloudSettings, make_cloud
from matfuse.transforms.surface import fit_surface
from stages import paths

SCENE_FILES = ("wall_color.jpg", "wall_depth.png")
SCENE_FIELD_OF_VIEW = 77.32  # Degrees.


class Clouds(NamedTuple):
    x: Tensor
    pos: Tensor
    rgb: Tensor
    batch: CloudBatch


def read_demo_scene() -> Frame:
    """Read the 640x480 frame that the `demo` stage wrote under the working directory."""
    color_path, depth_path = (paths.DEMO_SCENE / name for name in SCENE_FILES)
    return read_frame(color_path, depth_path, SCENE_FIELD_OF_VIEW)


@cache
def render_frame(index: int, width: int = 100, height: int = 100) -> Frame:
    intrinsics = Intrinsics(400, 400, (width - 1) / 2, (height - 1) / 2, width, height)
    material = list(CLASSES)[index % len(CLASSES)]
    return create_frame(*render_capture(material, intrinsics, [99, index], 0), intrinsics)


def render_clouds(cloud_count: int, point_count: int, device: torch.device) -> Clouds:
    """Return clouds of up to `point_count` points as the study prepares them: camera coordinates and HHA inputs."""
    settings = CloudSettings(points=point_count, frame="camera", node_inputs="hha")
    records = [make_cloud(fit_surface(frame), frame.color, settings) for frame in map(render_frame, range(cloud_count))]
    x, pos, rgb = (
        torch.from_numpy(np.concatenate([record[name] for record in records])).float() for name in ("x", "pos", "rgb")
    )
    batch = to_cloud_batch(torch.repeat_interleave(torch.tensor([len(record["pos"]) for record in records])), pos)
    return Clouds(x.to(device), pos.to(device), rgb.to(device) / 255, batch.to(device))
