"""A training step, forward and backward, in float32."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks import textbook
from benchmarks.inputs import render_clouds
from benchmarks.measure import HAS_REFERENCE, Workload, list_backends, print_comparison
from matfuse.nets import DGCNN, GeometryNet
from matfuse.nn import AGC, MUNEGC
from matfuse.ops import use_backend

# A GPU needs larger batches to be saturated.
_GEOMETRY_SIZES = {
    "cpu": ((1, 10_000), (4, 10_000), (1, 1024), (8, 1024)),
    "cuda": ((4, 10_000), (32, 10_000), (4, 1024), (32, 1024)),
}
_DGCNN_BATCH_SIZES = {"cpu": (2, 8), "cuda": (8, 32)}
_DGCNN_POINT_COUNT = 1000


def benchmark_geometry(device: torch.device) -> None:
    _benchmark_geometry_net("GeometryNet step", MUNEGC, device)


def benchmark_tanh(device: torch.device) -> None:
    convolution = partial(MUNEGC, spherical=True, feature_offsets=True, tanh=True)
    _benchmark_geometry_net("GeometryNet step with tanh", convolution, device)


def benchmark_dgcnn(device: torch.device) -> None:
    for name in ("v1", "v2"):
        for cloud_count in _DGCNN_BATCH_SIZES[device.type]:
            net = DGCNN.variant(name, 19).to(device)
            _, pos, rgb, batch = render_clouds(cloud_count, _DGCNN_POINT_COUNT, device)
            dense_input = (torch.cat([pos, rgb], 1) if net.uses_color else pos).view(
                cloud_count, _DGCNN_POINT_COUNT, -1
            )
            step = _make_step(net, partial(net, rgb, pos, batch))
            baselines = {"dense PyTorch": _make_step(net, partial(textbook.apply_dgcnn, net, dense_input))}
            case = f"dg_{name} step, {cloud_count} x {_DGCNN_POINT_COUNT:,} points"
            print_comparison(case, step, baselines, device, backends=list_backends(device), measures_memory=True)


def _benchmark_geometry_net(name: str, convolution: Callable[[int, int], nn.Module], device: torch.device) -> None:
    for cloud_count, point_count in _GEOMETRY_SIZES[device.type]:
        net = GeometryNet(3, 19, convolution=convolution).to(device)
        x, pos, _, batch = render_clouds(cloud_count, point_count, device)
        forward = partial(net, x, pos, batch)
        step = _make_step(net, forward)
        baselines = {"reference": use_backend("reference")(step)} if HAS_REFERENCE else {}
        if convolution is MUNEGC:
            baselines["dense PyTorch"] = _make_step(net, partial(textbook.apply_geometry_net, net, x, pos, batch.index))
        print_comparison(
            f"{name}, {cloud_count} x {point_count:,} points",
            step,
            baselines or {"tensor back end": use_backend("tensor")(step)},
            device,
            backends=list_backends(device),
            measures_memory=True,
            flop_count=_count_filter_flops(net, forward),
        )


def _make_step(net: nn.Module, forward: Callable[[], Tensor]) -> Workload:
    def run_step() -> None:
        net.zero_grad(set_to_none=False)
        forward().logsumexp(1).mean().backward()

    return run_step


def _count_filter_flops(net: nn.Module, forward: Workload) -> int:
    """Count the AGCs' matrix products in a step. The backward pass costs twice the forward pass."""
    flop_counts = []

    def count_layer(layer: AGC, inputs: tuple[Tensor, ...]) -> None:
        node_count, k, edge_channels = inputs[1].shape
        # Without tanh the last layer runs once for each node, on an outer product, instead of once for each edge.
        last_layer = layer.in_channels * (k + layer.out_channels if layer.last.bias is None else k * layer.out_channels)
        flop_counts.append(6 * node_count * layer.first.out_features * (k * edge_channels + last_layer))

    hooks = [layer.register_forward_pre_hook(count_layer) for layer in net.modules() if isinstance(layer, AGC)]
    forward()
    for hook in hooks:
        hook.remove()
    return sum(flop_counts)
