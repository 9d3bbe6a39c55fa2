"""Run a network over stored samples in evaluation mode."""

from collections.abc import Sequence
from itertools import batched

import torch
from torch import Tensor, nn

from matfuse.datasets.model_dataset import ModelDataset
from matfuse.runtime import Runtime
from matfuse.structures.sample import Sample


def add_head_dimension(logits: Tensor) -> Tensor:
    """View (B, classes) or (B, heads, classes) as (B, heads, classes)."""
    return logits.view(len(logits), -1, logits.shape[-1])


@torch.no_grad()
def compute_logits(
    network: nn.Module, dataset: ModelDataset, samples: Sequence[Sample], batch_size: int, runtime: Runtime
) -> Tensor:
    """Return logits (samples, heads, classes), computed in float32. Batches are assigned to ranks round-robin."""
    network.eval()
    batches = list(batched(samples, batch_size))
    local_batches = dataset.load_batches(batches[runtime.rank :: runtime.world_size], runtime)
    local_logits = [network(**batch) for batch in local_batches]
    # Copying after the loop lets a GPU run while the next batch is loaded.
    by_rank = runtime.all_gather([logits.cpu() for logits in local_logits])
    ordered = [by_rank[index % runtime.world_size][index // runtime.world_size] for index in range(len(batches))]
    return add_head_dimension(torch.cat(ordered))
