"""The mean features of both branches in each voxel group. The groups have no parameters, so they are computed once."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from matfuse.config import Settings, VoxelSize
from matfuse.features.extraction import to_float16_array
from matfuse.models.fields import format_run_field
from matfuse.models.statistics import compute_node_statistics
from matfuse.ops.fusion import compute_presence_mask, compute_rectified_means, group_point_sets
from matfuse.ops.segments import batch_to_ptr
from matfuse.structures.column import Column
from matfuse.structures.sample import Record
from matfuse.transforms.cloud import transform_points

GROUP_INPUT_FIELDS = ("x", "nodes", "cells", "to_cloud", "grid", "grid_last", "graph")


class FuseSettings(Settings):
    voxel_size: VoxelSize = 0.7


@torch.no_grad()
def extract_group_features(
    records: Sequence[Record], settings: FuseSettings, device: torch.device, runs: Sequence[str] = ()
) -> list[Record]:
    """Return these fields for each record of GROUP_INPUT_FIELDS, where G is its number of groups.

    `means_2d` and `means_3d` (G, C): the mean features of the image cells and of the graph nodes in each group.
    `means_3d@run` (G, C): the same from `graph@run`, for each of `runs`.
    `present` (G, 2): whether a group contains a node, and whether it contains a cell.
    `cell_groups` and `node_groups`: the group index of each cell and of each node.
    `node_statistics` (1, 2, C): the mean and standard deviation of the node inputs `x`.
    """
    node_positions = [record["nodes"] for record in records]
    cell_positions = [transform_points(record["cells"], record["to_cloud"]) for record in records]
    (node_groups, cell_groups), group_batch = group_point_sets(
        [_concatenate_arrays(node_positions, device), _concatenate_arrays(cell_positions, device)],
        [_build_batch_vector(node_positions, device), _build_batch_vector(cell_positions, device)],
        settings.voxel_size,
    )
    group_count = len(group_batch)
    cell_means = compute_rectified_means(_gather_cell_features(records, device), cell_groups, group_count)
    group_fields = {
        "means_2d": to_float16_array(cell_means),
        "present": compute_presence_mask([node_groups, cell_groups], group_count).cpu().numpy(),
    }
    graph_fields = {"means_3d": "graph"}
    graph_fields |= {format_run_field("means_3d", run): format_run_field("graph", run) for run in runs}
    for mean_field, graph_field in graph_fields.items():
        node_features = _concatenate_arrays([record[graph_field] for record in records], device)
        group_fields[mean_field] = to_float16_array(compute_rectified_means(node_features, node_groups, group_count))
    node_statistics = compute_node_statistics(Column.from_arrays([record["x"] for record in records]).move_to(device))
    node_statistics_by_record = node_statistics.cpu().numpy()[:, None]
    cell_groups_by_record = cell_groups.cpu().split([len(pos) for pos in cell_positions])
    node_groups_by_record = node_groups.cpu().split([len(pos) for pos in node_positions])
    return [
        {
            **{field: values[start:stop] for field, values in group_fields.items()},
            "cell_groups": (cell_groups_by_record[index] - start).int().numpy(),
            "node_groups": (node_groups_by_record[index] - start).int().numpy(),
            "node_statistics": node_statistics_by_record[index],
        }
        for index, (start, stop) in enumerate(pairwise(batch_to_ptr(group_batch).tolist()))
    ]


def _concatenate_arrays(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).to(device)


def _build_batch_vector(point_sets: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return _concatenate_arrays([np.full(len(pos), index) for index, pos in enumerate(point_sets)], device)


def _gather_cell_features(records: Sequence[Record], device: torch.device) -> Tensor:
    """Return (cells, C): the channels of `grid`, then those of `grid_last` upsampled by 2."""
    grid = _concatenate_arrays([record["grid"][None] for record in records], device)
    grid_last = _concatenate_arrays([record["grid_last"][None] for record in records], device)
    return torch.cat([grid, grid_last.repeat_interleave(2, 1).repeat_interleave(2, 2)], 3).flatten(0, 2)
