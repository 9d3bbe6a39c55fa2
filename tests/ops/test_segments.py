import brute
import pytest
import torch

from matfuse.ops import Segments, segment_max, segment_mean, to_cloud_batch

SHAPES = pytest.mark.parametrize(("segment_count", "channels"), [(2, 3), (3, 70), (50, 16), (50, 3)])


@SHAPES
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("reduce", "definition"), [(segment_mean, lambda rows: rows.mean(0)), (segment_max, brute.compute_max)]
)
def test_reductions_match_brute_force_on_ties(backend, reduce, definition, is_sorted, segment_count, channels):
    x = torch.randint(-4, -1, (400, channels)).float().requires_grad_()
    index = torch.randperm(400) % segment_count
    segments = to_cloud_batch(index.sort().values, x) if is_sorted else Segments(index, segment_count)
    expected = torch.stack([definition(x[segments.index == segment]) for segment in range(segment_count)])
    actual = reduce(x, segments)
    brute.assert_all_close(brute.compute_with_gradients(actual, x), brute.compute_with_gradients(expected, x))


def test_maximum_orders_infinite_and_adjacent_values(backend):
    tiny, inf = torch.finfo().tiny, torch.inf
    x = torch.tensor([[5, 5, 5, 5], [-inf, inf, -3e38, tiny], [-inf, inf, 3e38, tiny * (1 + 2**-23)]])
    assert torch.equal(segment_max(x, Segments(torch.tensor([0, 1, 1]), 2)), x[[0, 2]])


def test_maximum_is_found_in_a_row_whose_index_float32_would_round():
    x = torch.zeros(2**24 + 2, 1)
    x[-1] = 1
    assert segment_max(x, to_cloud_batch(None, x)).item() == 1


def test_mean_of_an_empty_segment_is_zero(backend):
    x = torch.tensor([[2.0], [4]])
    assert segment_mean(x, Segments(torch.tensor([1, 1]), 3)).tolist() == [[0], [3], [0]]


@pytest.mark.parametrize("dtype", [torch.int64, torch.float64])
def test_mean_keeps_values_beyond_float32(backend, dtype):
    x = torch.tensor([[2**30], [2**30 + 2]], dtype=dtype)
    assert segment_mean(x, Segments(torch.tensor([0, 0]), 1)).item() == 2**30 + 1


def test_wrong_row_count_is_rejected():
    with pytest.raises(ValueError, match=r"shape \(2, C\), got \(3, 1\)"):
        segment_mean(torch.zeros(3, 1), Segments(torch.tensor([0, 0]), 1))
