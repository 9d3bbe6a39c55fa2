"""Compile the Triton kernels for a CUDA compute capability without a GPU, and print the name of each.

Each launch is replaced by a compilation with the same arguments, so outputs stay uninitialised. It runs in its own
process, because Triton chooses between its compiler and its interpreter on import.
"""

import sys
from contextlib import suppress
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from matfuse.ops import Segments, to_cloud_batch
from matfuse.ops.backends import triton as backend
from matfuse.ops.structures import FilterWeights, Graph


def replace_launches(capability):
    run = triton.JITFunction.run

    def compile_kernel(kernel, *args, grid, warmup, **kwargs):
        assert run(kernel, *args, grid=grid, warmup=True, **kwargs).asm["cubin"]
        print(f"{kernel.fn.__module__}.{kernel.fn.__name__}")

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.run = compile_kernel


def call_overrides():
    """Take each branch on a compile-time constant."""
    pos = torch.rand(64, 3)
    x = torch.rand(64, 16, requires_grad=True)
    batch = to_cloud_batch(None, pos)
    graph = Graph(torch.zeros(64, 9, dtype=torch.int32))
    backend.search_knn(pos, 9, batch)
    backend.search_knn(x.detach(), 20, batch)
    backend.compute_voxel_keys(pos, 2, batch)
    with suppress(IndexError):  # Its last step indexes with the search's output.
        backend.group_by_key(pos, batch.index, 1, batch, reassign=True)
    edges = backend.compute_edge_offsets(pos, graph)
    weights = FilterWeights(torch.rand(128, 3, requires_grad=True), torch.rand(128), torch.rand(16, 16, 128), None)
    outputs = [
        backend.apply_agc(x, edges, graph, weights),
        backend.apply_agc(x.detach(), edges, graph, weights),
        backend.compute_segment_mean(x, batch),
        backend.compute_segment_max(pos, batch),
        backend.compute_segment_max(x, Segments(batch.index, 1)),
    ]
    for is_training in (True, False):
        norm = torch.nn.BatchNorm1d(64).train(is_training)
        outputs.append(backend.apply_edge_conv(x, graph, torch.nn.Linear(32, 64), norm, 0.2))
        outputs.append(backend.apply_pooled_linear(x, batch, torch.nn.Linear(16, 64), norm))
    sum(output.sum() for output in outputs).backward()


if __name__ == "__main__":
    replace_launches(int(sys.argv[1]))
    call_overrides()
