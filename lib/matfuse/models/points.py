"""Settings and input preparation shared by the point cloud models."""

import numpy as np
from pydantic import NonNegativeFloat

from matfuse.config import Fraction
from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.models.settings import FitSettings
from matfuse.structures.column import Columns
from matfuse.transforms.augmentation import Augmentation, Generators, sample_points
from matfuse.transforms.cloud import PointCount


class PointSettings(FitSettings):
    points: PointCount = 128
    dropout: Fraction = 0.2
    input_noise: NonNegativeFloat = 0.5
    augment: Augmentation = Augmentation()


def _prepare_node_batch(settings: PointSettings, columns: Columns, rngs: Generators | None) -> Batch:
    """Return the inputs `x`, `pos` and `batch`.

    In training, one Gaussian offset per channel is added to the whole cloud, so that the network cannot memorise a
    surface by its exact values.
    """
    points = sample_points(columns["pos"], settings.points, settings.augment, rngs)
    x = points.gather_field(columns["x"]).float()
    if rngs is not None:
        offsets = np.stack([settings.input_noise * rng.standard_normal(x.shape[1], np.float32) for rng in rngs])
        x += columns["x"].upload(offsets).index_select(0, points.batch)
    return {"x": x, "pos": points.pos, "batch": points.batch}


prepare_node_inputs = BatchedInputs(_prepare_node_batch)  # As a decorator, it would keep the function from pickling.
