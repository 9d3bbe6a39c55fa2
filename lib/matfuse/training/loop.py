"""One training run. It resumes from the checkpoint of its last complete epoch, with bit-identical results."""

import io
import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from matfuse.errors import MatfuseError
from matfuse.io.atomic import write_bytes
from matfuse.progress import track_progress
from matfuse.seeding import derive_seed
from matfuse.structures.sample import Sample
from matfuse.training.epoch import train_one_epoch
from matfuse.training.job import TrainingJob
from matfuse.training.logits import compute_logits
from matfuse.training.losses import compute_losses, count_correct
from matfuse.training.selection import is_within_standard_errors


@dataclass(frozen=True)
class TrainingResult:
    network: nn.Module
    epoch: int  # The epoch of the network's weights, counted from 1.
    history: list[dict[str, float]]


def train_network(
    job: TrainingJob, run: str, samples: Sequence[Sample], epoch_count: int, validation_samples: Sequence[Sample] = ()
) -> TrainingResult:
    """Train a new network on `samples`. Keep the epoch that `validation_samples` select, or else the last.

    The name `run` seeds the initialisation, the order of the samples and their augmentation.
    """
    runtime = job.runtime
    torch.manual_seed(derive_seed(job.seed, run))
    network = job.build_network().to(runtime.device)
    optimizer = torch.optim.RAdam(network.parameters(), weight_decay=job.settings.weight_decay, foreach=True)
    checkpoint_path = job.checkpoint_directory / f"{run}.pt"
    checkpoint: dict[str, Any] = {"history": [], "validation_losses": []}
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, "cpu", weights_only=True)
        network.load_state_dict(checkpoint["network"])
        optimizer.load_state_dict(checkpoint["optimizer"])
    # find_unused_parameters stops DDP from rebuilding its buckets, which would change the summation order on resume.
    replica = DistributedDataParallel(network, find_unused_parameters=True) if runtime.world_size > 1 else network
    validation_labels = job.dataset.encode_labels(validation_samples)
    validation_groups = [sample.group for sample in validation_samples]
    for epoch in track_progress(range(len(checkpoint["history"]), epoch_count), f"{job.name}: {run}"):
        metrics = {"epoch": epoch + 1, **train_one_epoch(job, run, replica, optimizer, samples, epoch, epoch_count)}
        if validation_samples:
            logits = compute_logits(network, job.dataset, validation_samples, job.settings.micro_batch_size, runtime)
            losses = compute_losses(logits, validation_labels, job.settings.label_smoothing)[:, 0]
            metrics["val_loss"] = losses.mean().item()
            metrics["val_accuracy"] = count_correct(logits, validation_labels).item() / len(validation_samples)
            checkpoint["validation_losses"].append(losses)
        _check_finite(job, metrics)
        if validation_samples and is_within_standard_errors(
            torch.stack(checkpoint["validation_losses"]).numpy(), validation_groups
        ):
            checkpoint |= {"selected_network": deepcopy(network.state_dict()), "selected_epoch": epoch + 1}
        checkpoint["history"].append(metrics)
        checkpoint |= {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
        if runtime.rank == 0:
            buffer = io.BytesIO()
            torch.save(checkpoint, buffer)
            write_bytes(checkpoint_path, buffer.getvalue())
    network.load_state_dict(checkpoint.get("selected_network", checkpoint["network"]))
    return TrainingResult(network.eval(), checkpoint.get("selected_epoch", epoch_count), checkpoint["history"])


def _check_finite(job: TrainingJob, metrics: dict[str, float]) -> None:
    if not all(map(math.isfinite, metrics.values())):
        raise MatfuseError(
            f"The loss of {job.name} is not finite in epoch {metrics['epoch']}. "
            f"Lower its learning_rate, which is {job.settings.learning_rate:g}."
        )
