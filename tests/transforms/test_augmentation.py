import numpy as np
import pytest
import torch

from matfuse.structures.column import Column
from matfuse.transforms.augmentation import Augmentation, sample_points

CLOUDS = [np.random.default_rng(length).normal(size=(length, 3)).astype(np.float32) for length in (2000, 1, 300)]


def sample_clouds(cloud_indices, count, **options):
    """Return the indices and positions of each cloud's points. A cloud's generator is seeded with its index."""
    column = Column.from_arrays([CLOUDS[index] for index in cloud_indices])
    rngs = [np.random.default_rng(index) for index in cloud_indices]
    batch, indices, pos = (tensor.numpy() for tensor in sample_points(column, count, Augmentation(**options), rngs))
    return [(indices[batch == index], pos[batch == index]) for index in range(len(cloud_indices))]


def test_augmentation_drops_crops_and_transforms_points_rigidly():
    bounds = [(700, 800), (1, 1), (210, 240)]
    for cloud, (indices, pos), (low, high) in zip(CLOUDS, sample_clouds([0, 1, 2], 1000), bounds, strict=True):
        assert low <= len(set(indices)) == len(indices) <= high
        assert not np.allclose(pos, cloud[indices])
        np.testing.assert_array_equal(pos[:, 2], cloud[indices, 2])
        np.testing.assert_allclose(pos @ pos.T, cloud[indices] @ cloud[indices].T, atol=1e-5)


def test_crop_keeps_the_points_nearest_to_its_centre():
    _, (indices, _) = sample_clouds([0, 2], 2000, drop=0, crop=0.5)
    distances = np.linalg.norm(CLOUDS[2] - CLOUDS[2][indices[0]], axis=1)
    assert 150 <= len(indices) < 300
    assert set(indices) == set(distances.argsort()[: len(indices)])


@pytest.mark.parametrize(("mirror", "expected"), [(False, {1}), (True, {-1, 1})])
def test_only_mirroring_changes_handedness(mirror, expected):
    column = Column.from_arrays([np.eye(3, dtype=np.float32)] * 20)
    points = sample_points(column, 3, Augmentation(drop=0, crop=1, mirror=mirror), np.random.default_rng(0).spawn(20))
    transforms = points.pos[(3 * points.batch + points.indices).argsort()].view(20, 3, 3)
    assert set(torch.linalg.det(transforms).round().tolist()) == expected


def test_augmentation_is_independent_of_the_batch():
    np.testing.assert_equal(sample_clouds([0, 1, 2], 1000)[2], sample_clouds([2], 1000)[0])


def test_evaluation_takes_the_first_points():
    points = sample_points(Column.from_arrays(CLOUDS), 2, Augmentation(), None)
    assert points.batch.tolist() == [0, 0, 1, 2, 2]
    np.testing.assert_array_equal(points.pos, np.concatenate([cloud[:2] for cloud in CLOUDS]))
