"""The number of operators and of reads from the device in a training step, which bound its speed on a GPU."""

from collections import Counter

import brute
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from matfuse.nets import DGCNN, GeometryNet
from matfuse.nets.dgcnn import Variant
from matfuse.ops import to_cloud_batch

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.parametrize("backend", ["triton"], indirect=True)

SYNCHRONIZING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class OperatorCounter(TorchDispatchMode):
    """Counts every PyTorch operator, views and allocations included, and each Triton launch as one operator."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.operators = Counter()
        self.read_count = 0
        self.is_in_launch = False
        bind_grid = triton.KernelInterface.__getitem__
        tolist = torch.Tensor.tolist

        def bind_counted_grid(kernel, grid):
            def launch(*args, **kwargs):
                self.operators[kernel.fn.__name__] += 1
                self.is_in_launch = True  # The interpreter copies its arguments with PyTorch operators.
                bind_grid(kernel, grid)(*args, **kwargs)
                self.is_in_launch = False

            return launch

        def count_tolist(tensor):
            self.read_count += 1  # On a CPU it bypasses the dispatcher.
            return tolist(tensor)

        monkeypatch.setattr(triton.KernelInterface, "__getitem__", bind_counted_grid)
        monkeypatch.setattr(torch.Tensor, "tolist", count_tolist)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if not self.is_in_launch:
            self.operators[operator.__name__] += 1
            self.read_count += bool(SYNCHRONIZING_TAGS.intersection(operator.tags))
        return operator(*args, **kwargs or {})


def count_step(net, monkeypatch, is_validated=True):
    """The counts are independent of the number of points."""
    x = torch.rand(4, 3)
    pos = torch.rand(4, 3)
    batch = brute.make_batch(2, 2)
    if is_validated:
        batch = to_cloud_batch(batch, pos)
    with OperatorCounter(monkeypatch) as counter:
        net(x, pos, batch).logsumexp(1).mean().backward()
    return counter


def test_dgcnn_step_has_under_300_operators_and_no_read(backend, monkeypatch):
    counter = count_step(DGCNN.variant("v2", 19), monkeypatch)
    assert counter.operators["_search_kernel"] == 4
    assert counter.operators.total() < 300
    assert counter.read_count == 0


def test_geometry_step_has_under_600_operators_and_two_reads_for_each_pooling(backend, monkeypatch):
    net = GeometryNet(3, 19)
    counter = count_step(net, monkeypatch)
    assert counter.operators.total() < 600
    assert counter.read_count == 2 * len(net.pools)


def test_batch_vector_is_validated_with_one_read(backend, monkeypatch):
    net = DGCNN(Variant(in_channels=6, k=2, widths=(4, 4)), 19)
    assert count_step(net, monkeypatch, is_validated=False).read_count == 1
