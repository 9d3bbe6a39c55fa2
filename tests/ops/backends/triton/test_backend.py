"""What is specific to the Triton back end. The contract tests reach it through the `backend` fixture."""

import sys
from functools import partial

import brute
import pytest
import torch
from projects import ROOT, run_command

from matfuse import MatfuseError
from matfuse.nets.dgcnn import DGCNN, Variant
from matfuse.nn import AGC, MUNEGC, EdgeConv
from matfuse.ops import knn, to_cloud_batch, use_backend

attention = pytest.importorskip("matfuse.ops.backends.triton.attention")
on_triton = pytest.mark.parametrize("backend", ["triton"], indirect=True)


@on_triton
def test_agc_gradients_accumulate_over_several_blocks_in_one_program(backend, monkeypatch):
    monkeypatch.setattr(attention, "_MAX_BACKWARD_PROGRAMS", 2)
    neighbors = knn(torch.rand(21, 3), 3)
    rows = neighbors.tolist()

    def apply_definition(layer, x, edges, neighbors):
        return brute.apply_agc(layer, x, lambda i, j: edges[i, rows[i].index(j)], rows)

    brute.assert_layer_matches(AGC(2, 4), apply_definition, torch.randn(21, 2), torch.randn(21, 3, 3), neighbors)


@on_triton
def test_knn_supports_k_beyond_the_kernel_limit(backend):
    x = torch.rand(80, 3)
    assert torch.equal(knn(x, 70), brute.find_knn(x, 70, brute.make_batch(80)))


@on_triton
@pytest.mark.parametrize("name", ["EdgeConv", "MUNEGC"])
def test_results_are_independent_of_autocast_and_memory_layout(backend, name):
    pos = torch.rand(3, 20).T
    x = torch.randn(20, 20)[:, ::2].requires_grad_()
    layer = EdgeConv(10, 4, k=3) if name == "EdgeConv" else partial(MUNEGC(10, 4, k=3, hidden=16), pos=pos)
    expected = brute.compute_with_gradients(layer(x.contiguous()), x)
    with torch.autocast(x.device.type, torch.bfloat16):
        output = layer(x)
    brute.assert_all_close(brute.compute_with_gradients(output, x), expected, 1e-5)


@on_triton
@pytest.mark.filterwarnings("ignore:invalid value")
def test_nan_reaches_only_the_logits_of_its_cloud(backend):
    pos = torch.rand(12, 3)
    clouds = to_cloud_batch(brute.make_batch(7, 5), pos)
    pos[3, 0] = torch.nan
    logits = DGCNN(Variant(in_channels=3, k=3, widths=(4,)), 2).eval()(None, pos, clouds)
    assert logits.isnan().tolist() == [[True, True], [False, False]]


def test_triton_on_a_cpu_names_the_remedy(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with use_backend("triton"), pytest.raises(MatfuseError, match=r"needs a GPU.*'fused'"):
        knn(torch.rand(4, 3), 2)


def test_default_backend_imports_neither_triton_nor_pytorch_geometric():
    script = """
import sys, torch, matfuse
matfuse.nets.GeometryNet(3, 2, (4, 4), (0.5,))(torch.rand(30, 3), torch.rand(30, 3)).sum().backward()
print(*sys.modules)
"""
    modules = run_command(ROOT / "lib", sys.executable, "-c", script).stdout.split()
    assert "matfuse.ops.backends.numba" in modules
    assert not {"triton", "torch_geometric"}.intersection(modules)
