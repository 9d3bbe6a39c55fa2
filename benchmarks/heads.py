"""An epoch of the study's fusion head: from stored group means, against grouping the features in every step."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.inputs import render_clouds
from benchmarks.measure import print_comparison
from matfuse.features.groups import FuseSettings
from matfuse.models.fusion import FusionSettings
from matfuse.nn import GroupFusion, NearestVoxelPool
from matfuse.ops import Segments, segment_mean
from matfuse.ops.fusion import compute_presence_mask, compute_rectified_means, group_point_sets

_BATCH_SIZE = 32
_STEP_COUNT = 4
_POINT_COUNT = 1024
_CHANNELS_2D = 1440


def benchmark_fusion(device: torch.device) -> None:
    default_fusion = GroupFusion(64, _CHANNELS_2D, FusionSettings().width, FuseSettings().voxel_size)
    _benchmark_head("default sizes", default_fusion.to(device), 10 * 10, device)
    _benchmark_head("the study's sizes", GroupFusion(128, _CHANNELS_2D).to(device), 14 * 14, device)


def _benchmark_head(name: str, fusion: GroupFusion, cell_count: int, device: torch.device) -> None:
    projections = fusion.linear_3d, fusion.linear_2d
    width = 2 * fusion.linear_3d.out_features
    norm = nn.BatchNorm1d(width).to(device)
    classifier = nn.Linear(width, 19).to(device)

    x, pos, _, point_batch = render_clouds(_BATCH_SIZE, _POINT_COUNT, device)
    _, node_pos, node_batch = NearestVoxelPool(fusion.size)(x, pos, point_batch.index)
    cell_pos = pos.view(_BATCH_SIZE, _POINT_COUNT, 3)[:, :cell_count].flatten(0, 1)
    cell_batch = torch.arange(_BATCH_SIZE, device=device).repeat_interleave(cell_count)
    features = [
        torch.randn(len(node_pos), fusion.linear_3d.in_features, device=device).half(),
        torch.randn(len(cell_pos), _CHANNELS_2D, device=device).half(),
    ]
    group_points = partial(group_point_sets, [node_pos, cell_pos], [node_batch, cell_batch], fusion.size)
    stored_indices, batch = group_points()
    means_3d, means_2d = (
        compute_rectified_means(x, index, len(batch)).half() for x, index in zip(features, stored_indices, strict=True)
    )
    stored_presence = compute_presence_mask(stored_indices, len(batch))

    def project_stored_means() -> Tensor:
        return fusion.project(means_3d.float(), means_2d.float(), stored_presence)

    def project_and_group() -> Tensor:
        indices, _ = group_points()
        presence = compute_presence_mask(indices, len(batch))
        means = [
            segment_mean(projection(x.float().relu()), Segments(index, len(batch))).where(is_present[:, None], 1)
            for projection, x, index, is_present in zip(projections, features, indices, presence.T, strict=True)
        ]
        return torch.cat(means, 1)

    def run_epoch(compute_group_features: Callable[[], Tensor]) -> None:
        for _ in range(_STEP_COUNT):
            pooled = segment_mean(norm(compute_group_features()).relu(), Segments(batch, _BATCH_SIZE))
            classifier(pooled).logsumexp(1).mean().backward()

    case = f"fusion head, {_BATCH_SIZE * _STEP_COUNT} patches, {name}"
    baselines = {"grouping in every step": partial(run_epoch, project_and_group)}
    print_comparison(case, partial(run_epoch, project_stored_means), baselines, device)
