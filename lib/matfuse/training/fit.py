"""Fit a model by SGD: select the epoch, cross-validate, calibrate and refit. No step reads the test split."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from torch import nn

from matfuse.errors import MatfuseError
from matfuse.io.store import Store
from matfuse.models.definition import Model
from matfuse.models.settings import FitSettings
from matfuse.runtime import Runtime
from matfuse.training.calibration import fit_temperatures
from matfuse.training.concurrent_runs import start_workers
from matfuse.training.cross_validation import (
    HeldOutLogits,
    Run,
    concatenate_runs,
    create_final_run,
    list_held_out_runs,
    score_run,
)
from matfuse.training.job import TrainingJob
from matfuse.training.leakage import VALIDATION_RUN, select_validation_features
from matfuse.training.loop import TrainingResult, train_network
from matfuse.training.losses import count_correct
from matfuse.training.priors import can_calibrate


@dataclass(frozen=True)
class FitResult:
    """`held_out_networks` maps the name of each run to its network, except for the run of the final `network`.

    `probe_weights` has each probe's fraction of the main head's logits, for a model that is fitted in closed form.
    `validation_accuracy` and `held_out` are None if no group could be held out.
    """

    network: nn.Module
    held_out_networks: dict[str, nn.Module]
    history: list[dict[str, float]]
    epoch: int
    temperatures: list[float]
    validation_accuracy: float | None
    held_out: HeldOutLogits | None
    probe_weights: dict[str, float] = field(default_factory=dict)


def create_job(
    name: str,
    model: Model,
    settings: FitSettings,
    store: Store,
    seed: int,
    runtime: Runtime,
    checkpoint_directory: Path,
) -> TrainingJob:
    model = model.select_variant(settings)
    dataset = model.create_dataset(settings, store)
    if missing := [key for key in dataset.fields if key not in store.fields]:
        raise MatfuseError(
            f"{name} reads the field '{missing[0]}', which is not in {' or '.join(map(str, store.paths))}. "
            f"The fields there are {', '.join(store.fields)}."
        )
    build_network = partial(model.build, settings, dataset.compute_input_widths(), len(dataset.classes))
    return TrainingJob(name, dataset, build_network, settings, seed, runtime, checkpoint_directory)


def fit_model(job: TrainingJob, settings: FitSettings) -> FitResult:
    """Without a validation split, every run trains for `settings.epochs`, and the history is the final run's."""
    dataset = job.dataset
    validation_samples = dataset.select_samples("val")
    held_out_runs = list_held_out_runs(job, settings)
    final_run = create_final_run(job, settings)
    later_runs = [
        (run_job, run)
        for run_job, run in [*held_out_runs, (job, final_run)]
        if not (validation_samples and run.name == VALIDATION_RUN)
    ]
    results: dict[str, TrainingResult] = {}
    epoch = settings.epochs
    with start_workers(later_runs, settings.epochs) as train_later_runs:
        if validation_samples:
            validation_job = select_validation_features(job, settings.refit)
            results[VALIDATION_RUN] = train_network(
                validation_job, VALIDATION_RUN, dataset.select_samples("train"), epoch, validation_samples
            )
            epoch = results[VALIDATION_RUN].epoch
        train_later_runs(epoch)

    def train_run(run_job: TrainingJob, run: Run) -> nn.Module:
        if run.name not in results:
            results[run.name] = train_network(run_job, run.name, run.training_samples, epoch)
        return results[run.name].network

    scored_runs = [
        score_run(run_job, run.name, train_run(run_job, run), run.held_out_samples) for run_job, run in held_out_runs
    ]
    network = train_run(job, final_run)
    held_out_networks = {name: result.network for name, result in results.items() if name != final_run.name}
    history = results.get(VALIDATION_RUN, results[final_run.name]).history
    held_out, accuracy = None, None
    if scored_runs:
        held_out = concatenate_runs(scored_runs)
        labels = dataset.encode_labels(held_out.samples)
        accuracy = (count_correct(held_out.logits, labels) / len(labels)).item()
    if held_out and can_calibrate(held_out.samples, dataset.classes):
        temperatures = fit_temperatures(held_out.logits, labels)
    else:  # Label smoothing already bounds the confidence.
        head_count = score_run(job, final_run.name, network, final_run.training_samples[:1]).logits.shape[1]
        temperatures = [1.0] * head_count
    return FitResult(network, held_out_networks, history, epoch, temperatures, accuracy, held_out)
