import brute
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from matfuse.ops import CloudBatch, dense_search, knn
from matfuse.ops.neighbors import build_knn_graph

UTM_ORIGIN = [500_000.0, 4_000_000.0, 100.0]


def test_knn_orders_by_self_then_distance_then_index(backend):
    x = torch.tensor([[0.0], [1], [1], [2], [5]])
    assert knn(x, 3).tolist() == [[0, 1, 2], [1, 2, 0], [2, 1, 0], [3, 1, 2], [4, 3, 1]]


def test_knn_pads_a_small_cloud_with_the_query(backend):
    x = torch.tensor([[0.0], [1], [0]])
    assert knn(x, 3, brute.make_batch(2, 1)).tolist() == [[0, 1, 0], [1, 0, 1], [2, 2, 2]]


def test_knn_treats_a_skipped_cloud_index_as_an_empty_cloud(backend):
    assert knn(torch.zeros(3, 2), 2, torch.tensor([0, 2, 2])).tolist() == [[0, 0], [1, 2], [2, 1]]


def test_knn_of_no_points_is_empty(backend):
    assert knn(torch.zeros(0, 3), 4).shape == (0, 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@given(brute.draw_tied_clouds(), st.integers(1, 24))
def test_knn_matches_brute_force_on_ties(backend, dtype, cloud, k):
    x, batch = cloud
    torch.testing.assert_close(knn(x.to(dtype), k, batch), brute.find_knn(x, k, batch))


@pytest.mark.parametrize(("point_count", "dimensions"), [(700, 3), (200, 64)])
def test_knn_matches_scipy_on_large_clouds(backend, point_count, dimensions, monkeypatch):
    monkeypatch.setattr(dense_search, "_MAX_CHUNK_ELEMENTS", 1 << 16)
    x = torch.randn(point_count, dimensions) + 100
    distances = (x[knn(x, 9)] - x[:, None]).double().norm(dim=2)
    expected, _ = KDTree(x.cpu()).query(x.cpu(), 9)
    torch.testing.assert_close(distances, torch.tensor(expected), rtol=1e-5, atol=0)


def test_knn_is_exact_for_float64_utm_coordinates(backend):
    x = torch.rand(300, 3, dtype=torch.float64) + torch.tensor(UTM_ORIGIN)
    x[::50] *= 2  # Outliers, so that centring the cloud cannot make it fit float32.
    batch = brute.make_batch(200, 100)
    assert torch.equal(knn(x, 9, batch), brute.find_knn(x, 9, batch))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_knn_is_exact_for_integers_beyond_float32(backend, dtype):
    x = torch.randint(50, (100, 3), dtype=dtype) + 2**30
    assert torch.equal(knn(x, 9), brute.find_knn(x, 9, brute.make_batch(100)))


def test_knn_is_exact_for_distant_clusters_in_many_dimensions(backend):
    """A matrix product rounds the distances within the second cluster to noise."""
    x = torch.randint(8, (160, 16)).float()
    x[80:] += 30_000
    batch = brute.make_batch(20, 140)
    assert torch.equal(knn(x, 5, batch), brute.find_knn(x, 5, batch))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("dimensions", [3, 16])
def test_graph_of_non_finite_features_has_valid_indices(backend, dtype, dimensions):
    x = torch.randn(100, dimensions, dtype=dtype)
    x[::3] = torch.nan
    x[1::7, 0] = torch.inf
    batch = brute.make_batch(60, 40)
    neighbors = build_knn_graph(x, 9, CloudBatch(batch, 2)).neighbors
    assert neighbors.min() >= 0
    assert torch.equal(batch[neighbors], batch[:, None].expand(-1, 9))


def test_knn_rejects_k_below_one():
    with pytest.raises(ValueError, match="k must be at least 1, got 0"):
        knn(torch.zeros(3, 2), 0)
