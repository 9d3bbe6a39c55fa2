"""Fit the probes of a `ProbeNet` on one run's training samples, and score its held-out samples."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from matfuse.io.weights import StateDict
from matfuse.nets.probes import ProbeNet
from matfuse.seeding import derive_seed
from matfuse.structures.sample import Sample
from matfuse.training.cross_validation import Run
from matfuse.training.job import TrainingJob
from matfuse.training.kernel_ridge import solve_kernel_ridge
from matfuse.training.losses import compute_sample_weights
from matfuse.training.novelty import fit_detectors, select_evenly
from matfuse.training.ridge import BLOCK_ROWS, solve_ridge

PENALTIES = (0.03, 0.2, 1.2, 7)
"""For features whose mean squared norm is 1."""

_NORM_SAMPLE_COUNT = 256
_MAX_KERNEL_REFERENCES = 2048
_VARIANCE_EPSILON = 1e-5


@dataclass(frozen=True)
class ProbeResources:
    """What the probes need besides the dataset."""

    outliers: dict[str, Tensor] = field(default_factory=dict)  # From `read_outliers`.
    encoder_states: Mapping[str, StateDict] = field(default_factory=dict)  # Of `encoder.network`, by run.


@dataclass(frozen=True)
class ProbeScores:
    """The outputs of every probe, with every penalty, for `samples`."""

    samples: Sequence[Sample]
    scores: dict[str, Tensor]  # (penalties, samples, classes), by probe.
    novelties: Tensor  # (samples, heads, 2), from `ProbeNet.detect_novelty`.


@dataclass(frozen=True)
class FittedRun:
    network: ProbeNet  # On the CPU. All that does not depend on the stacking weights is fitted.
    coefficients: dict[str, Tensor]  # (penalties, inputs, classes), by probe.
    features: Tensor  # Of the training samples, standardised.


def fit_run(job: TrainingJob, run: Run, resources: ProbeResources) -> FittedRun:
    """Every rank solves the same systems on its CPU, so the result needs no communication."""
    network = _create_network(job, run, resources)
    features = _extract_features(job, network, run.training_samples)
    sample_weights = compute_sample_weights(run.training_samples)
    _standardize_in_place(network, features, sample_weights)
    fit_detectors(network, features, resources.outliers)
    class_count = len(job.dataset.classes)
    targets = torch.eye(class_count)[job.dataset.encode_labels(run.training_samples)] - 1 / class_count
    coefficients = {
        part: solve_ridge(features[:, columns], targets, sample_weights, PENALTIES)
        for part, columns in network.columns.items()
    }
    for name in network.kernel_parts:
        similarities, reference_kernel = _fit_kernel(job, network, name, features, sample_weights)
        coefficients[name] = solve_kernel_ridge(similarities, reference_kernel, targets, sample_weights, PENALTIES)
    return FittedRun(network, coefficients, features)


def score_held_out(job: TrainingJob, run: Run, resources: ProbeResources) -> ProbeScores:
    fitted = fit_run(job, run, resources)
    network = fitted.network
    features = _extract_features(job, network, run.held_out_samples)
    novelties = []
    for block in features.split(BLOCK_ROWS):
        block.copy_(network.standardize_features(block))
        novelties.append(network.detect_novelty(block))
    scores = {
        probe: torch.cat([network.compute_probe_inputs(rows, probe) @ matrix for rows in features.split(BLOCK_ROWS)], 1)
        for probe, matrix in fitted.coefficients.items()
    }
    return ProbeScores(run.held_out_samples, scores, torch.cat(novelties))


def concatenate_scores(runs: Sequence[ProbeScores]) -> ProbeScores:
    return ProbeScores(
        [sample for run in runs for sample in run.samples],
        {probe: torch.cat([run.scores[probe] for run in runs], 1) for probe in runs[0].scores},
        torch.cat([run.novelties for run in runs]),
    )


def _create_network(job: TrainingJob, run: Run, resources: ProbeResources) -> ProbeNet:
    """Load a trained encoder. One with random weights instead sets its norms from a batch of the training samples."""
    torch.manual_seed(derive_seed(job.seed, run.name))
    network = cast(ProbeNet, job.build_network())
    if resources.encoder_states:
        network.get_submodule("encoder.network").load_state_dict(resources.encoder_states[run.name])
    elif network.encoder is not None:
        indices = select_evenly(len(run.training_samples), _NORM_SAMPLE_COUNT)
        (batch,) = job.dataset.load_batches([[run.training_samples[index] for index in indices]], job.runtime)
        network.to(job.runtime.device).train().forward_features(**batch)
    return network.eval()


def _allocate_matrix(job: TrainingJob, row_count: int, column_count: int) -> Tensor:
    """Return zeros that are backed by a temporary file, so that they need not fit in memory."""
    with tempfile.TemporaryFile(dir=job.checkpoint_directory) as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=(row_count, column_count)))


def _extract_features(job: TrainingJob, network: ProbeNet, samples: Sequence[Sample]) -> Tensor:
    """Return (samples, D)."""
    features = _allocate_matrix(job, len(samples), len(network.mean))
    batch_size = job.settings.micro_batch_size
    batches = job.dataset.load_batches(list(batched(samples, batch_size)), job.runtime)
    network.to(job.runtime.device)
    for rows, batch in zip(features.split(batch_size), batches, strict=True):
        rows.copy_(network.forward_features(**batch))
    network.cpu()
    return features


def _standardize_in_place(network: ProbeNet, features: Tensor, sample_weights: Tensor) -> None:
    """Set the network's statistics. They are class-balanced, like the regression, which then needs no intercept."""
    blocks = list(zip(features.split(BLOCK_ROWS), (sample_weights / len(features)).split(BLOCK_ROWS), strict=True))
    network.mean = torch.stack([weights @ block for block, weights in blocks]).sum(0)
    variance = torch.stack([weights @ (block - network.mean).square() for block, weights in blocks]).sum(0)
    network.std = (variance + _VARIANCE_EPSILON).sqrt()
    for block, _ in blocks:
        block.copy_(network.standardize_features(block))


def _fit_kernel(
    job: TrainingJob, network: ProbeNet, name: str, features: Tensor, sample_weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Set the R references and the mean of the kernel `name`, and zero its weight.

    Return the centred similarities (samples, R) of the standardised `features`, and the references' kernel (R, R).
    """
    kernel = network.get_kernel(name)
    indices = select_evenly(len(features), _MAX_KERNEL_REFERENCES)
    kernel.references = normalize(network.select_parts(features[indices], network.kernel_parts[name]))
    kernel.weight = torch.zeros(len(indices), network.linear.out_features)
    similarities = _allocate_matrix(job, len(features), len(indices))
    for rows, block in zip(similarities.split(BLOCK_ROWS), features.split(BLOCK_ROWS), strict=True):
        rows.copy_(network.compute_probe_inputs(block, name))
    reference_kernel = similarities[indices]
    kernel.mean = sample_weights @ similarities / len(features)
    return similarities.sub_(kernel.mean), reference_kernel
