"""Neighbour search and pooling."""

from functools import partial

import torch
from scipy.spatial import KDTree
from torch import Tensor

from benchmarks import textbook
from benchmarks.inputs import render_clouds, render_frame
from benchmarks.measure import HAS_REFERENCE, Workload, list_backends, print_comparison
from matfuse import ops
from matfuse.nn import NearestVoxelPool

_MAX_CPU_CDIST_POINTS = 10_000  # Beyond this, `cdist` is a hundred times slower than a tree.
_SPATIAL_POINT_COUNTS = {"cpu": (1000, 10_000, 100_000, 300_000), "cuda": (1000, 10_000, 100_000)}
_FEATURE_SIZES = {"cpu": ((1, 1000), (1, 2000)), "cuda": ((1, 1000), (32, 1000))}


def benchmark_knn(device: torch.device) -> None:
    points = torch.from_numpy(render_frame(4, 640, 520).compute_points()).flatten(0, 1)
    points = points[points.isfinite().all(1)]
    for point_count in _SPATIAL_POINT_COUNTS[device.type]:
        rows = torch.randperm(len(points))[:point_count].sort().values
        _benchmark_search(points[None, rows].to(device), 9)
    for cloud_count, point_count in _FEATURE_SIZES[device.type]:
        for dimensions in (16, 64, 128):  # Gaussian noise, in which a tree prunes nothing.
            _benchmark_search(torch.randn(cloud_count, point_count, dimensions, device=device), 20)


def benchmark_pooling(device: torch.device) -> None:
    baseline: ops.Backend = "reference" if HAS_REFERENCE else "tensor"
    for cloud_count in (1, 8):
        _, pos, _, batch = render_clouds(cloud_count, 10_000, device)
        pool = partial(NearestVoxelPool(0.05), torch.randn(len(pos), 16, device=device), pos, batch.index)
        baselines = {f"{baseline} back end": ops.use_backend(baseline)(pool)}
        print_comparison(f"NVP, {cloud_count} x 10,000 points", pool, baselines, device, backends=list_backends(device))


def _benchmark_search(clouds: Tensor, k: int) -> None:
    """Time the search in `clouds` (B, N, D)."""
    cloud_count, point_count, dimensions = clouds.shape
    x = clouds.flatten(0, 1)
    batch = torch.arange(len(x), device=x.device) // point_count if cloud_count > 1 else None
    baselines: dict[str, Workload] = {}
    if x.is_cpu:
        baselines["SciPy"] = lambda: [
            KDTree(cloud).query(cloud, k, workers=torch.get_num_threads()) for cloud in clouds.numpy()
        ]
    if HAS_REFERENCE:
        import torch_cluster

        baselines["torch-cluster"] = partial(torch_cluster.knn, x, x, k, batch, batch)
    if point_count <= _MAX_CPU_CDIST_POINTS or not x.is_cpu:
        baselines["cdist + topk"] = partial(textbook.search_knn, clouds, clouds, k)
    case = f"kNN, k = {k}, {cloud_count} x {point_count:,} points in {dimensions}D"
    search = partial(ops.knn, x, k, batch)
    print_comparison(case, search, baselines, x.device, backends=list_backends(x.device), measures_memory=not x.is_cpu)
