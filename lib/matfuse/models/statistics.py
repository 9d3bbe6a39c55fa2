"""Settings and input preparation shared by the models that read per-channel statistics."""

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from matfuse.datasets.batches import Batch
from matfuse.ops.segments import segment_mean
from matfuse.ops.structures import CloudBatch
from matfuse.structures.column import Column, Columns
from matfuse.transforms.augmentation import Generators

StageWeights = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]

NODE_KERNEL = {"node_kernel": ["node_statistics"]}
"""The node statistics are too few to separate classes linearly, so they get a kernel probe of their own."""


def map_stage_weights(image: str, weights: StageWeights) -> dict[str, float]:
    """Return the non-zero `weights` by field name. `image` is `color` or `relief`."""
    return {f"{image}_{stage}": weight for stage, weight in enumerate(weights, 1) if weight}


def compute_node_statistics(x: Column) -> Tensor:
    """Return (B, 2, C) in float16: the mean and the standard deviation of each sample's node inputs (n, C)."""
    values = x.concatenate_samples().float()
    clouds = CloudBatch(x.compute_batch_vector(), len(x.lengths))
    mean = segment_mean(values, clouds)
    variance = segment_mean((values - mean.index_select(0, clouds.index)).square(), clouds)
    return torch.stack([mean, variance.sqrt()], 1).half()


def flatten_statistics(columns: Columns, rngs: Generators | None, deviation: bool = True) -> Batch:
    """Flatten each sample's fields (views, statistics, C) to one row. Without `deviation`, only the mean is kept.

    Training selects one random view of a sample, the same for every field. Inference averages the views.
    """
    if rngs is None:
        statistics = {field: views.stack_samples().float().mean(1) for field, views in columns.items()}
    else:
        view_fractions = np.array([rng.random() for rng in rngs])
        statistics = {field: _select_views(views, view_fractions) for field, views in columns.items()}
    row_count = None if deviation else 1
    return {field: values[:, :row_count].flatten(1) for field, values in statistics.items()}


def _select_views(views: Column, fractions: np.ndarray) -> Tensor:
    return views.values.index_select(0, views.upload(views.starts + (fractions * views.lengths).astype(int)))
