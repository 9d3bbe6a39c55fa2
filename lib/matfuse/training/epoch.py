"""One epoch of training, with gradient accumulation over micro-batches and data parallelism over ranks."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from matfuse.errors import MatfuseError
from matfuse.models.settings import TrainingSettings
from matfuse.runtime import Runtime
from matfuse.seeding import derive_seed
from matfuse.structures.sample import Sample
from matfuse.training.job import TrainingJob
from matfuse.training.logits import add_head_dimension
from matfuse.training.losses import compute_losses, compute_sample_weights, count_correct

_HALVING_EPOCHS = 20
_MIN_MICRO_BATCH_SIZE = 2  # Batch norm needs two samples.


class _Step(NamedTuple):
    batch_size: int  # Over all ranks.
    micro_batches: list[np.ndarray]  # The sample indices of this rank.


def train_one_epoch(
    job: TrainingJob,
    run: str,
    network: nn.Module,
    optimizer: Optimizer,
    samples: Sequence[Sample],
    epoch: int,
    epoch_count: int,
) -> dict[str, float]:
    """Return the main head's `train_loss` and `train_accuracy` over all ranks. `epoch` counts from 0."""
    settings, runtime = job.settings, job.runtime
    seed = derive_seed(job.seed, run, epoch)
    torch.manual_seed(derive_seed(seed, runtime.rank))
    labels = job.dataset.encode_labels(samples).to(runtime.device)
    weights = compute_sample_weights(samples).to(runtime.device)
    steps = _shard_batches(np.random.default_rng(seed).permutation(len(samples)), settings, runtime)
    sample_batches = [[samples[index] for index in indices] for step in steps for indices in step.micro_batches]
    batches = job.dataset.load_batches(sample_batches, runtime, seed)
    totals = torch.zeros(2, device=runtime.device)
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d)]
    network.train()
    for step_index, step in enumerate(steps):
        optimizer.param_groups[0]["lr"] = _compute_learning_rate(settings, epoch + step_index / len(steps), epoch_count)
        # A cumulative average over the first steps. A small dataset would otherwise retain the initial statistics.
        for norm in norms:
            norm.momentum = max(0.1, 1 / (1 + step_index + epoch * len(steps)))
        for micro_batch in step.micro_batches:
            indices = torch.from_numpy(micro_batch).to(runtime.device, non_blocking=True)
            defers_sync = isinstance(network, DistributedDataParallel) and micro_batch is not step.micro_batches[-1]
            with network.no_sync() if defers_sync else nullcontext():  # type: ignore[operator]
                batch = next(batches)
                with runtime.autocast():
                    logits = network(**batch)
                logits = add_head_dimension(logits.float())
                losses = compute_losses(logits, labels[indices], settings.label_smoothing)
                loss = (losses.sum(1) * weights[indices]).sum() * (runtime.world_size / step.batch_size)
                loss.backward()
            totals += torch.stack([losses.detach()[:, 0].sum(), count_correct(logits, labels[indices])])
        optimizer.step()
        optimizer.zero_grad()
    if runtime.world_size > 1:
        for buffer in network.buffers():
            torch.distributed.broadcast(buffer, 0)
    total_loss, correct_count = np.sum(runtime.all_gather(totals.tolist()), axis=0).tolist()
    return {"train_loss": total_loss / len(samples), "train_accuracy": correct_count / len(samples)}


def _shard_batches(order: np.ndarray, settings: TrainingSettings, runtime: Runtime) -> list[_Step]:
    """Split the sample indices `order` into batches, and this rank's shard of each into micro-batches."""
    min_batch_size = _MIN_MICRO_BATCH_SIZE * runtime.world_size
    if min(len(order), settings.batch_size) < min_batch_size:
        raise MatfuseError(
            f"runtime.processes is {runtime.world_size}, which needs at least {min_batch_size} samples a step, but "
            f"batch_size is {settings.batch_size} and there are {len(order)} training samples. Use fewer processes."
        )
    steps = []
    for batch in _split_evenly(order, min_batch_size, settings.batch_size):
        shard = batch[runtime.rank :: runtime.world_size].copy()
        steps.append(_Step(len(batch), _split_evenly(shard, _MIN_MICRO_BATCH_SIZE, settings.micro_batch or len(batch))))
    return steps


def _split_evenly(indices: np.ndarray, min_size: int, max_size: int) -> list[np.ndarray]:
    """Split `indices` into chunks of nearly equal size. `min_size` takes precedence over `max_size`."""
    return np.array_split(indices, min(math.ceil(len(indices) / max_size), len(indices) // min_size))


def _compute_learning_rate(settings: TrainingSettings, epoch: float, epoch_count: int) -> float:
    if settings.schedule == "halve":
        return settings.learning_rate * 0.5 ** (epoch // _HALVING_EPOCHS)
    return settings.learning_rate * (1 + math.cos(math.pi * epoch / epoch_count)) / 2
