"""The geometry network's feature graph of each cloud."""

from collections.abc import Mapping, Sequence
from itertools import batched, pairwise
from typing import Any

import torch

from matfuse.datasets.batches import collate_inputs, move_to_device
from matfuse.features.extraction import to_float16_array
from matfuse.models.geometry import GeometrySettings
from matfuse.models.points import prepare_node_inputs
from matfuse.structures.sample import Record


@torch.no_grad()
def extract_graph_features(
    networks: Mapping[str, Any], settings: GeometrySettings, clouds: Sequence[Record]
) -> list[Record]:
    """Return each network's node features (m, C) under its key in `networks`, and the positions `nodes` (m, 3).

    Pooling depends only on positions, so `nodes` is the same for every network.
    """
    records = []
    for batch_clouds in batched(clouds, settings.micro_batch_size):
        inputs = collate_inputs([prepare_node_inputs(settings, cloud, None) for cloud in batch_clouds])
        outputs = Record()
        for field, network in networks.items():
            x, pos, batch = network.forward_features(**move_to_device(inputs, next(network.parameters()).device))
            outputs |= {field: to_float16_array(x), "nodes": pos.cpu().numpy()}
        for start, stop in pairwise(batch.ptr.tolist()):
            records.append({field: values[start:stop] for field, values in outputs.items()})
    return records
