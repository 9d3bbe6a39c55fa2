from functools import partial

import brute
import torch

from benchmarks import textbook
from matfuse.nets import GeometryNet
from matfuse.nn import MUNEGC


def create_small_net():
    return GeometryNet(3, 4, (16, 16, 32), (0.2, 0.4), dropout=0, convolution=partial(MUNEGC, hidden=16))


def test_parameter_count_matches_the_study():
    assert sum(parameter.numel() for parameter in GeometryNet(3, 19).parameters()) == 2_838_419


def test_logits_and_gradients_match_the_dense_network(backend):
    batch = brute.make_batch(70, 5, 40)
    x = torch.randn(115, 3)
    brute.assert_layer_matches(create_small_net(), textbook.apply_geometry_net, x, torch.rand(115, 3), batch)


def test_logits_are_invariant_to_a_float64_utm_offset(backend):
    net = create_small_net().eval()
    x = torch.randn(60, 3)
    pos = torch.rand(60, 3)
    torch.testing.assert_close(net(x, pos.double() + 4e6), net(x, pos))


def test_pytorch_geometric_batch_matches_its_clouds_alone():
    from torch_geometric.data import Batch, Data

    clouds = [Data(x=torch.rand(size, 3), pos=torch.rand(size, 3)) for size in (50, 5)]
    data = Batch.from_data_list(clouds)
    net = GeometryNet(3, 4).eval()
    expected = torch.cat([net(cloud.x, cloud.pos) for cloud in clouds])
    torch.testing.assert_close(net(data.x, data.pos, data.batch), expected)
