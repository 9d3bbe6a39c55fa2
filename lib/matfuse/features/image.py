"""The backbone's features of a patch's colour and relief images."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import batched
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from matfuse.config import Settings
from matfuse.features.cache import FeatureCache
from matfuse.features.extraction import to_float16_array
from matfuse.nets.backbone import Backbone, StageOutput
from matfuse.structures.frame import Frame
from matfuse.structures.sample import Record
from matfuse.transforms.cloud import compute_cell_positions
from matfuse.transforms.relief import ReliefImage, render_relief_image
from matfuse.transforms.surface import Surface
from matfuse.transforms.views import expand_views

# Each field's last backbone stage, counted from 1.
_COLOR_STAGES = {"color_1": 1, "color_2": 2, "color_3": 3, "color_4": 4, "grid": 3, "grid_last": 4}
_RELIEF_STAGES = {"relief_1": 1, "relief_2": 2, "relief_3": 3, "relief_4": 4}
_GRID_FIELDS = {"grid", "grid_last"}


class ImageSettings(Settings):
    views: Annotated[int, Field(ge=1, le=8)] = 1
    relief_stages: Annotated[int, Field(ge=0, le=4)] = 3
    relief_image: ReliefImage = "slopes"  # That of files from before this setting existed.

    def list_fields(self) -> list[str]:
        return ["cells", *_COLOR_STAGES, *list(_RELIEF_STAGES)[: self.relief_stages]]


@torch.inference_mode()
def extract_image_features(
    backbone: Backbone,
    patches: Sequence[Frame],
    surfaces: Sequence[Surface],
    view_count: int,
    fields: Collection[str],
    cache: FeatureCache | None = None,
    relief_image: ReliefImage = "bands",
) -> list[Record]:
    """Return those of the following fields that are in `fields`. S is `backbone.grid_size`.

    `color_s` and `relief_s` (views, 2, C_s): the spatial mean and standard deviation of stage s, for each view. A
    backbone with a class token adds that token as a third row.
    `grid` (S, S, C_1 + C_2 + C_3) and `grid_last` (S / 2, S / 2, C_4): the colour image's feature maps, in view 0.
    `cells` (S * S, 3): the position of each cell of `grid`, in the camera frame.

    `surfaces` may be empty unless `cells` or a relief field is requested. With `cache`, a patch's features do not
    depend on the other patches, even in their last bits.
    """
    records = [Record() for _ in patches]
    if "cells" in fields:
        records = [{"cells": compute_cell_positions(surface, backbone.grid_size)} for surface in surfaces]
    color_images = (patch.color for patch in patches)
    relief_images = (render_relief_image(surface, relief_image) for surface in surfaces)
    for images, field_stages in ((color_images, _COLOR_STAGES), (relief_images, _RELIEF_STAGES)):
        if requested := {field: stage for field, stage in field_stages.items() if field in fields}:
            if cache is None:
                encoded = _encode_images(backbone, images, view_count, requested)
            else:
                # All fields up to the last requested stage, so that models with other fields share the entries.
                available = {field: stage for field, stage in field_stages.items() if stage <= max(requested.values())}
                encoded = _encode_cached_images(backbone, images, view_count, available, cache)
            for record, features in zip(records, encoded, strict=True):
                record.update({field: features[field] for field in requested})
    return records


@torch.inference_mode()
def extract_color_statistics(backbone: Backbone, images: Sequence[np.ndarray], cache: FeatureCache) -> list[Record]:
    """Return `color_1` to `color_4` of `images` (P, P, 3), in one view."""
    field_stages = {field: stage for field, stage in _COLOR_STAGES.items() if field not in _GRID_FIELDS}
    return _encode_cached_images(backbone, images, 1, field_stages, cache)


def _encode_cached_images(
    backbone: Backbone, images: Iterable[np.ndarray], view_count: int, field_stages: dict[str, int], cache: FeatureCache
) -> list[Record]:
    encode_batch = partial(_encode_batch, backbone, view_count=view_count, field_stages=field_stages)
    return cache.encode_images(images, (backbone.dtype, view_count, field_stages), encode_batch)


def _encode_images(
    backbone: Backbone, images: Iterable[np.ndarray], view_count: int, field_stages: dict[str, int]
) -> list[Record]:
    batch_size = max(1, backbone.micro_batch_size // view_count)
    if field_stages.keys() <= _GRID_FIELDS:
        view_count = 1
    batches = batched(images, batch_size)
    return [record for batch in batches for record in _encode_batch(backbone, batch, view_count, field_stages)]


@torch.inference_mode()  # The mode is local to a thread, and the cache may call this on another.
def _encode_batch(
    backbone: Backbone, images: Sequence[np.ndarray], view_count: int, field_stages: dict[str, int]
) -> list[Record]:
    views = expand_views(torch.from_numpy(np.stack(images)).to(backbone.device, non_blocking=True), view_count)
    stages = backbone(views, max(field_stages.values()))
    features = {
        field: to_float16_array(_compute_field(field, stages[:stage], view_count, backbone.grid_size))
        for field, stage in field_stages.items()
    }
    return [{field: values[index] for field, values in features.items()} for index in range(len(images))]


def _compute_field(field: str, stages: list[StageOutput], view_count: int, grid_size: int) -> Tensor:
    """`stages` has the outputs for (images * views) inputs, of each stage up to the field's last."""
    first_views = [stage.feature_map[::view_count] for stage in stages]
    if field == "grid":
        return torch.cat([_pool_feature_map(max_pool2d, view, grid_size) for view in first_views], 3)
    if field == "grid_last":
        return _pool_feature_map(avg_pool2d, first_views[-1], grid_size // 2)
    return stages[-1].compute_statistics().unflatten(0, (-1, view_count))


def _pool_feature_map(pool: Callable[[Tensor, int], Tensor], feature_map: Tensor, size: int) -> Tensor:
    """(B, C, H, H) -> (B, size, size, C)."""
    kernel_size = feature_map.shape[-1] // size
    return (pool(feature_map, kernel_size) if kernel_size > 1 else feature_map).permute(0, 2, 3, 1)
