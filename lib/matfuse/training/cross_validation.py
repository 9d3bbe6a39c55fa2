"""The runs of a model's training: those that hold out whole groups, and the final one."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from matfuse.datasets.splits import assign_folds
from matfuse.models.settings import FitSettings
from matfuse.structures.sample import Sample
from matfuse.training.job import TrainingJob
from matfuse.training.leakage import (
    REFIT_RUN,
    VALIDATION_RUN,
    exclude_finetuning_samples,
    select_out_of_fold_features,
    select_validation_features,
)
from matfuse.training.logits import compute_logits
from matfuse.training.loop import train_network


@dataclass(frozen=True)
class Run:
    name: str
    training_samples: Sequence[Sample]
    held_out_samples: Sequence[Sample]


@dataclass(frozen=True)
class HeldOutRun:
    """A run's network, and its `logits` (samples, heads, classes) for `samples` that nothing was trained on."""

    name: str
    network: nn.Module
    samples: Sequence[Sample]
    logits: Tensor


@dataclass(frozen=True)
class HeldOutLogits:
    samples: Sequence[Sample]
    logits: Tensor  # (samples, heads, classes)


def concatenate_runs(runs: Sequence[HeldOutRun]) -> HeldOutLogits:
    return HeldOutLogits([sample for run in runs for sample in run.samples], torch.cat([run.logits for run in runs]))


def score_run(job: TrainingJob, name: str, network: nn.Module, samples: Sequence[Sample]) -> HeldOutRun:
    logits = compute_logits(network, job.dataset, samples, job.settings.micro_batch_size, job.runtime)
    return HeldOutRun(name, network, samples, logits)


def list_folds(job: TrainingJob, fold_count: int) -> list[Run]:
    """Return a run for each fold that has a sample to score. A group lies in one fold."""
    if not fold_count:
        return []
    samples = job.dataset.select_samples("train", "val")
    group_folds = assign_folds([sample.label for sample in samples], [sample.group for sample in samples], fold_count)
    scorable_samples = exclude_finetuning_samples(job, samples)
    runs = []
    for fold in range(fold_count):
        if held_out_samples := [sample for sample in scorable_samples if group_folds[sample.group] == fold]:
            training_samples = [sample for sample in samples if group_folds[sample.group] != fold]
            runs.append(Run(f"fold {fold + 1} of {fold_count}", training_samples, held_out_samples))
    return runs


def list_held_out_runs(job: TrainingJob, settings: FitSettings) -> list[tuple[TrainingJob, Run]]:
    """Return the runs that score and calibrate a model, each with `job` reading that run's out-of-fold features.

    They are the folds, or else the validation run. The list is empty if no group can be held out.
    """
    validation = _create_validation_run(job)
    fallback = [(select_validation_features(job, settings.refit), validation)] if validation.held_out_samples else []
    return [(select_out_of_fold_features(job, fold.name), fold) for fold in list_folds(job, settings.folds)] or fallback


def create_final_run(job: TrainingJob, settings: FitSettings) -> Run:
    """Return the run whose network is written to the model file."""
    if settings.refit:
        return Run(REFIT_RUN, job.dataset.select_samples("train", "val"), [])
    return _create_validation_run(job)


def _create_validation_run(job: TrainingJob) -> Run:
    return Run(VALIDATION_RUN, job.dataset.select_samples("train"), job.dataset.select_samples("val"))


def cross_validate_model(job: TrainingJob, fold_count: int, epoch_count: int) -> list[HeldOutRun]:
    """Train a network on each fold by SGD, and score it."""
    runs = []
    for fold in list_folds(job, fold_count):
        fold_job = select_out_of_fold_features(job, fold.name)
        network = train_network(fold_job, fold.name, fold.training_samples, epoch_count).network
        runs.append(score_run(fold_job, fold.name, network, fold.held_out_samples))
    return runs
