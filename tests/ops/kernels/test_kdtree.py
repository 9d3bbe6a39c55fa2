import numpy as np
import pytest
from scipy.spatial.distance import cdist

from matfuse.ops.kernels import kdtree


@pytest.mark.parametrize("dimensions", [3, 20])
def test_neighbors_match_a_stable_sort_of_all_distances(dimensions):
    """Small integer coordinates tie often, and their squared distances are exact in float32."""
    rng = np.random.default_rng(0)
    points = rng.integers(0, 5, (351, dimensions)).astype(np.float32)
    queries = rng.integers(0, 5, (70, dimensions)).astype(np.float32)
    ptr, query_ptr, k = np.array([0, 13, 351]), np.array([0, 33, 70]), 9
    distances = cdist(queries, points, "sqeuclidean")
    distances[:33, 13:] = distances[33:, :13] = np.inf

    trees = kdtree.build_trees(points, ptr)
    actual = kdtree.query_trees(*trees, queries, np.arange(len(queries)), query_ptr, k, False, 3)

    np.testing.assert_array_equal(actual, distances.argsort(axis=1, kind="stable")[:, :k])
