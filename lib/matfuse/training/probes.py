"""Fit a `ProbeNet` in closed form. No step reads the test split.

Each probe is fitted with each of `PENALTIES` in every held-out run. The held-out scores then give each head's
stacking weights, which select the probes and their penalties. The held-out novelties give the thresholds of rejection.
If too few groups can be held out, priors replace both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from matfuse.models.settings import FitSettings
from matfuse.nets.probes import Head, add_logit_deficits
from matfuse.progress import track_progress
from matfuse.training.calibration import fit_temperatures
from matfuse.training.cross_validation import HeldOutLogits, create_final_run, list_held_out_runs
from matfuse.training.fit import FitResult
from matfuse.training.job import TrainingJob
from matfuse.training.losses import compute_losses, count_correct
from matfuse.training.novelty import compute_thresholds
from matfuse.training.priors import bound_thresholds, can_calibrate, create_prior_thresholds, create_prior_weights
from matfuse.training.probe_runs import (
    PENALTIES,
    FittedRun,
    ProbeResources,
    ProbeScores,
    concatenate_scores,
    fit_run,
    score_held_out,
)
from matfuse.training.ridge import BLOCK_ROWS
from matfuse.training.stacking import cross_validate_stacking, fit_stacking_weights


class _Stack(NamedTuple):
    head_weights: list[Tensor]  # (probes * penalties,) for each head.
    temperatures: list[float]
    thresholds: Tensor
    typical_logits: Tensor
    probe_weights: dict[str, float]
    held_out: HeldOutLogits | None


@torch.no_grad()
def fit_probes(job: TrainingJob, settings: FitSettings, resources: ProbeResources) -> FitResult:
    """The history has one row. Its validation metrics are those of stacking weights that did not see the sample."""
    dataset = job.dataset
    runs = track_progress(list_held_out_runs(job, settings), f"{job.name}: probes")
    run_scores = [score_held_out(run_job, run, resources) for run_job, run in runs]
    held_out = concatenate_scores(run_scores) if run_scores else None

    final_run = create_final_run(job, settings)
    fitted = fit_run(job, final_run, resources)
    network = fitted.network
    if held_out and can_calibrate(held_out.samples, dataset.classes):
        stack = _fit_stack(network.heads, held_out, dataset.encode_labels(held_out.samples))
    else:
        stack = _create_prior_stack(network.heads, held_out)
    _set_weights(fitted, stack.head_weights)
    network.thresholds = stack.thresholds
    network.typical_logits = stack.typical_logits

    training_logits = torch.cat([network.classify_features(block) for block in fitted.features.split(BLOCK_ROWS)])
    metrics = _compute_metrics("train", training_logits, dataset.encode_labels(final_run.training_samples))
    if stack.held_out:
        metrics |= _compute_metrics("val", stack.held_out.logits, dataset.encode_labels(stack.held_out.samples))
    return FitResult(
        network=network.to(job.runtime.device),
        held_out_networks={},
        history=[{"epoch": 1, **metrics}],
        epoch=1,
        temperatures=stack.temperatures,
        validation_accuracy=metrics.get("val_accuracy"),
        held_out=stack.held_out,
        probe_weights=stack.probe_weights,
    )


def _fit_stack(heads: Sequence[Head], held_out: ProbeScores, labels: Tensor) -> _Stack:
    groups = [sample.group for sample in held_out.samples]
    head_scores = [_select_scores(held_out, head) for head in heads]
    head_weights = [fit_stacking_weights(scores, labels, groups) for scores in head_scores]
    logits = torch.stack([cross_validate_stacking(scores, labels, groups) for scores in head_scores], 1)
    typical_logits = logits.amax(2).mean(0) * torch.tensor([head.rejects_low_logits for head in heads])
    novelties = add_logit_deficits(held_out.novelties, logits, typical_logits)
    return _Stack(
        head_weights,
        fit_temperatures(logits, labels),
        bound_thresholds(compute_thresholds(novelties), groups),
        typical_logits,
        _compute_contributions(heads[0], head_weights[0], head_scores[0]),
        HeldOutLogits(held_out.samples, logits),
    )


def _create_prior_stack(heads: Sequence[Head], held_out: ProbeScores | None) -> _Stack:
    """`held_out` is only scored."""
    head_weights = [create_prior_weights(len(head.probes) * len(PENALTIES)) for head in heads]
    scored = None
    if held_out:
        logits = [
            torch.tensordot(weights, _select_scores(held_out, head), 1)
            for head, weights in zip(heads, head_weights, strict=True)
        ]
        scored = HeldOutLogits(held_out.samples, torch.stack(logits, 1))
    probe_weights = dict.fromkeys(heads[0].probes, round(1 / len(heads[0].probes), 3))
    thresholds = create_prior_thresholds(len(heads))
    return _Stack(head_weights, [1.0] * len(heads), thresholds, torch.zeros(len(heads)), probe_weights, scored)


def _select_scores(held_out: ProbeScores, head: Head) -> Tensor:
    """(probes * penalties, samples, classes)."""
    return torch.cat([held_out.scores[probe] for probe in head.probes])


def _set_weights(fitted: FittedRun, head_weights: Sequence[Tensor]) -> None:
    network = fitted.network
    network.linear.bias.zero_()
    network.linear.weight.zero_()
    # Views (inputs, heads * classes) of the network's weights, by probe.
    matrices = {part: network.linear.weight.T[columns] for part, columns in network.columns.items()}
    matrices |= {name: network.get_kernel(name).weight for name in network.kernel_parts}
    for index, (head, weights) in enumerate(zip(network.heads, head_weights, strict=True)):
        for probe, penalty_weights in zip(head.probes, weights.chunk(len(head.probes)), strict=True):
            head_matrix = matrices[probe].chunk(len(network.heads), 1)[index]
            head_matrix.copy_(torch.tensordot(penalty_weights, fitted.coefficients[probe], 1))


def _compute_contributions(head: Head, weights: Tensor, scores: Tensor) -> dict[str, float]:
    """Return each probe's fraction of the head's logits, by the norm of its weighted scores."""
    norms = (weights * scores.flatten(1).norm(dim=1)).view(len(head.probes), -1).sum(1)
    fractions = (norms / norms.sum().clamp_min(1e-9)).tolist()
    return {probe: round(fraction, 3) for probe, fraction in zip(head.probes, fractions, strict=True)}


def _compute_metrics(prefix: str, logits: Tensor, labels: Tensor) -> dict[str, float]:
    return {
        f"{prefix}_loss": compute_losses(logits, labels, 0)[:, 0].mean().item(),
        f"{prefix}_accuracy": count_correct(logits, labels).item() / len(labels),
    }
