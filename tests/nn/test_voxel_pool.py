import brute
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from matfuse.nn import NearestVoxelPool
from matfuse.ops import CloudBatch


def make_collinear_points(*coordinates):
    return torch.tensor([[x, 0.0, 0.0] for x in coordinates])


def test_point_near_a_voxel_boundary_joins_the_nearer_centroid(backend):
    pos = make_collinear_points(0, 0, 0.45, 0.55, 0.65)
    x = torch.tensor([[1.0], [2], [9], [3], [4]])
    pooled_x, pooled_pos, _ = NearestVoxelPool(1.0)(x, pos)
    assert pooled_x.tolist() == [[2], [9]]
    torch.testing.assert_close(pooled_pos, make_collinear_points(0, 0.55))
    assert NearestVoxelPool(1.0, reassign=False)(x, pos)[0].tolist() == [[9], [4]]


def test_centroid_without_points_is_dropped(backend):
    pos = make_collinear_points(0, 0.45, 0.45, 0.45, 0.55, 1.45, 1.55)
    assert NearestVoxelPool(1.0)(pos, pos)[2].tolist() == [0, 0]


@pytest.mark.parametrize("reassign", [False, True])
def test_skipped_cloud_indices_are_preserved(backend, reassign):
    pos = make_collinear_points(0, 5, 0, 0)
    assert NearestVoxelPool(1.0, reassign=reassign)(pos, pos, torch.tensor([1, 1, 4, 4]))[2].tolist() == [1, 1, 4]


def test_voxel_pool_is_independent_of_batch(backend):
    """The published code starts the grid at the minimum of the whole batch."""
    pos = torch.rand(300, 3)
    x = torch.randn(300, 4)
    pool = NearestVoxelPool(0.24)
    expected_x, expected_pos, _ = pool(x, pos)
    pooled_x, pooled_pos, batch = pool(torch.cat([x, x]), torch.cat([pos - 0.37, pos]), brute.make_batch(300, 300))
    assert torch.equal(pooled_x[batch == 1], expected_x)
    assert torch.equal(pooled_pos[batch == 1], expected_pos)


@given(brute.draw_tied_clouds([3]), st.sampled_from([0.5, 2, 4]), st.booleans(), st.sampled_from(["max", "mean"]))
def test_outputs_and_gradients_match_brute_force_on_ties(backend, cloud, size, reassign, reduction):
    pos, batch = cloud
    x = pos.flip(0).requires_grad_()
    groups = brute.list_voxel_groups(pos, size, batch, reassign)
    expected = torch.stack(
        [brute.compute_max(x[group]) if reduction == "max" else x[group].mean(0) for group in groups]
    )
    actual, _, pooled_batch = NearestVoxelPool(size, reduction, reassign)(x, pos, batch)
    assert pooled_batch.tolist() == [batch[group[0]] for group in groups]
    brute.assert_all_close(brute.compute_with_gradients(actual, x), brute.compute_with_gradients(expected, x))


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"), [(torch.float64, 4e6, 1), (torch.int64, 2**30, 100), (torch.bfloat16, 0, 1)]
)
def test_groups_are_exact_for_every_dtype(backend, dtype, offset, scale):
    pos = (scale * torch.rand(200, 3, dtype=torch.float64) + offset).to(dtype)
    batch = brute.make_batch(120, 80)
    size = 0.237 * scale
    groups = brute.list_voxel_groups(pos.double(), size, batch)
    expected = torch.stack([pos[group].double().mean(0) for group in groups])
    _, pooled_pos, _ = NearestVoxelPool(size)(torch.rand(200, 1), pos, batch)
    torch.testing.assert_close(pooled_pos.double(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("coordinate", "size", "message"),
    [(1e9, 0.1, "too many for a 64-bit key"), (torch.nan, 0.1, "must be finite"), (1, 0, "must be positive")],
)
def test_invalid_grid_is_rejected(backend, coordinate, size, message):
    pos = make_collinear_points(0, coordinate)
    with pytest.raises(ValueError, match=message):
        NearestVoxelPool(size)(pos, pos, CloudBatch(brute.make_batch(2), 1))
