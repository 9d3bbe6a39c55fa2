"""Point sampling for a batch of clouds: random and augmented in training, deterministic in evaluation."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from matfuse.config import Fraction, Settings
from matfuse.structures.column import Column

Generators = Sequence[np.random.Generator]
"""One generator for each sample of a batch, so that a sample's augmentation is independent of the others."""


class Augmentation(Settings):
    """`drop` is the fraction of points removed, `rotate` the largest rotation about z in degrees, and `crop` the
    smallest fraction of points that a spherical crop keeps.
    """

    drop: Fraction = 0.2
    rotate: Annotated[float, Field(ge=0, le=360)] = 180
    mirror: bool = True
    crop: Annotated[float, Field(gt=0, le=1)] = 0.875


class SampledPoints(NamedTuple):
    batch: Tensor  # (N,): the index of each point's cloud, in ascending order.
    indices: Tensor  # (N,): the index of each point in its cloud.
    pos: Tensor  # (N, 3)

    def gather_field(self, column: Column) -> Tensor:
        """Return the sampled points' rows of a field that has one row per point."""
        return column.gather_rows(self.batch, self.indices)


def sample_points(pos: Column, count: int, augmentation: Augmentation, rngs: Generators | None) -> SampledPoints:
    """Sample up to `count` points of each cloud. Without `rngs`: the first points, not augmented.

    The random numbers and the clouds' sizes are computed on the host, and the points on the device of `pos`.
    """
    counts = np.minimum(pos.lengths, count)
    if rngs is None:
        batch, indices = map(pos.upload, _mask_prefixes(counts).nonzero())
        return SampledPoints(batch, indices, pos.gather_rows(batch, indices))
    counts = np.maximum(1, np.rint(counts * (1 - augmentation.drop))).astype(int)
    candidates = _sort_by_distance(pos, _draw_candidates(pos.lengths, counts, rngs), counts)
    quantiles = np.array([rng.uniform(augmentation.crop, 1) for rng in rngs])
    cropped_counts = np.ceil(quantiles * (counts - 1)).astype(int) + 1
    batch, ranks = map(pos.upload, _mask_prefixes(cropped_counts).nonzero())
    indices = candidates[batch, ranks]
    transforms = pos.upload(_draw_transforms(augmentation, rngs)).index_select(0, batch)
    return SampledPoints(batch, indices, (pos.gather_rows(batch, indices)[:, :, None] * transforms).sum(1))


def _mask_prefixes(counts: np.ndarray) -> np.ndarray:
    """(B, max(counts)): true in the first `counts[b]` entries of row b."""
    return np.arange(counts.max()) < counts[:, None]


def _draw_candidates(lengths: np.ndarray, counts: np.ndarray, rngs: Generators) -> np.ndarray:
    """(B, max(counts)): `counts[b]` distinct indices below `lengths[b]` in row b, padded with zeros."""
    candidates = np.zeros((len(counts), counts.max()), np.int64)
    for row, length, count, rng in zip(candidates, lengths, counts, rngs, strict=True):
        row[:count] = rng.permutation(length)[:count]
    return candidates


def _sort_by_distance(pos: Column, candidates: np.ndarray, counts: np.ndarray) -> Tensor:
    """Sort each row of `candidates` by the distance from its first point, with the padding last."""
    indices = pos.upload(candidates)
    batch = pos.upload(np.arange(len(candidates)).repeat(candidates.shape[1]))
    points = pos.gather_rows(batch, indices.flatten()).view(*candidates.shape, 3)
    squared_distances = (points - points[:, :1]).square().sum(2).where(pos.upload(_mask_prefixes(counts)), torch.inf)
    return indices.gather(1, squared_distances.argsort(dim=1, stable=True))


def _draw_transforms(augmentation: Augmentation, rngs: Generators) -> np.ndarray:
    """(B, 3, 3), for row vectors: an optional reflection of x, then a rotation about z."""
    angles = np.radians([rng.uniform(0, augmentation.rotate) for rng in rngs])
    signs = np.array([-1 if augmentation.mirror and rng.random() < 0.5 else 1 for rng in rngs])
    cos, sin = np.cos(angles), np.sin(angles)
    transforms = np.tile(np.eye(3, dtype=np.float32), (len(rngs), 1, 1))
    transforms[:, :2, :2] = np.array([[signs * cos, signs * sin], [-sin, cos]]).transpose(2, 0, 1)
    return transforms
