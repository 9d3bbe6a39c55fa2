import pytest
import torch

from matfuse.nets import DGCNN, GeometryNet, PointNet
from matfuse.nn import AGC, MUNEGC, EdgeConv, NearestVoxelPool
from matfuse.ops import knn, to_cloud_batch

ENTRY_POINTS = {
    "knn": lambda pos, batch: knn(pos, 2, batch),
    "EdgeConv": lambda pos, batch: EdgeConv(3, 4)(pos, batch),
    "MUNEGC": lambda pos, batch: MUNEGC(3, 4)(torch.rand(4, 3), pos, batch),
    "NearestVoxelPool": lambda pos, batch: NearestVoxelPool(0.5)(torch.rand(4, 3), pos, batch),
    "DGCNN": lambda pos, batch: DGCNN.variant("v1", 2).eval()(None, pos, batch),
    "PointNet": lambda pos, batch: PointNet(3, 2).eval()(torch.rand(4, 3), pos, batch),
    "GeometryNet": lambda pos, batch: GeometryNet(3, 2, (4, 4), (0.5,)).eval()(torch.rand(4, 3), pos, batch),
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_invalid_batch_is_rejected(backend, name):
    for batch, message in (
        ([1, 0, 1, 1], "sorted and non-negative"),
        ([-1, 0, 0, 0], "sorted and non-negative"),
        ([0, 0, 1], r"shape \(4,\)"),
        ([0, 0, 0.5, 1], "integer vector"),
    ):
        with pytest.raises(ValueError, match=message):
            ENTRY_POINTS[name](torch.rand(4, 3), torch.tensor(batch))


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_non_finite_positions_are_rejected(backend, name):
    pos = torch.rand(4, 3)
    for value in (torch.nan, torch.inf, -torch.inf):
        pos[2, 1] = value
        for batch in (None, torch.tensor([0, 0, 1, 1])):
            with pytest.raises(ValueError, match="must be finite"):
                ENTRY_POINTS[name](pos, batch)


def test_cloud_batch_derives_its_count_and_offsets():
    clouds = to_cloud_batch(torch.tensor([0, 0, 2, 2, 2], dtype=torch.int32), torch.zeros(5, 3))
    assert clouds.count == 3
    assert clouds.ptr.tolist() == [0, 2, 2, 5]
    assert clouds.padding.rows.shape == (3, 3)
    assert clouds.padding.positions.tolist() == [0, 1, 6, 7, 8]


@pytest.mark.parametrize("neighbors", [[[0, 1], [1, 2]], [[0, -1], [1, 0]], [[1, 0], [1, 0]], [[1, 1], [1, 0]]])
def test_neighbors_out_of_range_or_with_ambiguous_padding_are_rejected(neighbors):
    with pytest.raises(ValueError, match=r"indices in \[0, 2\)"):
        AGC(1, 16)(torch.rand(2, 1), torch.rand(2, 2, 3), torch.tensor(neighbors))
