"""Batched statistics against NumPy on one sample at a time."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matfuse.models.statistics import compute_node_statistics, flatten_statistics
from matfuse.structures.column import Column


def select_samples(arrays, indices):
    """A column of some samples, in any order, whose tensor also holds the rows of the others."""
    column = Column.from_arrays(arrays)
    return replace(column, starts=column.starts[indices], lengths=column.lengths[indices])


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.data())
def test_node_statistics_match_numpy(lengths, data):
    rng = np.random.default_rng(0)
    clouds = [rng.normal(100, 1, (length, 3)).astype(np.float16) for length in lengths]
    indices = data.draw(st.lists(st.integers(0, len(lengths) - 1), min_size=1))
    expected = [[clouds[index].mean(0, np.float64), clouds[index].std(0, np.float64)] for index in indices]
    np.testing.assert_allclose(compute_node_statistics(select_samples(clouds, indices)), expected, rtol=1e-3)


@pytest.mark.parametrize(("deviation", "width"), [(True, 6), (False, 3)])
def test_inference_averages_the_views(deviation, width):
    samples = np.random.default_rng(0).normal(size=(3, 4, 2, 3)).astype(np.float16)
    rows = flatten_statistics({"color_1": select_samples(list(samples), [2, 0])}, None, deviation)["color_1"]
    np.testing.assert_allclose(rows, samples[[2, 0]].mean(1, np.float64).reshape(2, 6)[:, :width], rtol=1e-6)


def test_training_selects_every_view_and_the_same_one_in_each_field():
    samples = list(np.arange(12, dtype=np.float16).reshape(3, 4, 1, 1))
    columns = {field: select_samples(samples, [1] * 50) for field in ("color_1", "relief_1")}
    batch = flatten_statistics(columns, [np.random.default_rng(seed) for seed in range(50)])
    assert batch["color_1"].tolist() == batch["relief_1"].tolist()
    assert batch["color_1"].unique().tolist() == [4, 5, 6, 7]
