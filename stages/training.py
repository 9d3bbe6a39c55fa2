"""The body of every training stage."""

import sys
from pathlib import Path

from matfuse.io.header import Metadata
from matfuse.io.store import Store
from matfuse.io.tables import write_table
from matfuse.io.weights import write_weights
from matfuse.models.definition import Model
from matfuse.models.settings import FitSettings
from matfuse.models.texture import TextureSettings
from matfuse.training.fit import FitResult, create_job
from matfuse.training.model_files import write_model
from matfuse.training.priors import can_calibrate
from matfuse.training.solvers import fit_with_solver
from stages import params, paths
from stages.backend import select_backend_for_size
from stages.launch import launch_stage

_CURVE_COLUMNS = ("epoch", "train_loss", "train_accuracy", "val_loss", "val_accuracy")


def train_model(
    name: str,
    model: Model,
    settings: FitSettings,
    folds_path: Path | None = None,
    metadata: Metadata | None = None,
    segmenters_path: Path | None = None,
) -> None:
    """Write the model file, with the extra `metadata` and the segmenters at `segmenters_path`, and its curves.

    If `folds_path` is given, write the held-out runs' networks there.
    """
    seed = params.read_seed()
    store_paths = paths.get_store_paths(name)
    with launch_stage(f"train_{name}", (settings, seed), store_paths) as (runtime, checkpoint_directory):
        store = Store(*store_paths)
        store.metadata |= metadata or {}
        job = create_job(name, model, settings, store, seed, runtime, checkpoint_directory)
        with select_backend_for_size(store, runtime):
            result = fit_with_solver(job, model, settings, paths.OUTLIERS)
        if runtime.rank > 0:
            return
        if isinstance(settings, TextureSettings) and (keys := settings.list_ignored_changes()):
            print(f"note: train_{name}.solver is ridge, which ignores {', '.join(keys)}.", file=sys.stderr)
        write_model(
            paths.get_model_path(name), job, result, paths.BACKBONE, paths.get_model_path("geometry"), segmenters_path
        )
        curves = [{metric: round(value, 4) for metric, value in metrics.items()} for metrics in result.history]
        write_table(paths.METRICS / f"curves/{name}.csv", curves, _CURVE_COLUMNS)
        if folds_path:
            states = {run: network.state_dict() for run, network in result.held_out_networks.items()}
            write_weights(folds_path, "set of folds", states, {})
        print(f"{name}: {_describe_score(result, job.dataset.classes)} {_describe_selection(result)}")
        if not (result.held_out and can_calibrate(result.held_out.samples, job.dataset.classes)):
            print(f"note: {name} has too few groups to calibrate its confidence, and uses priors.", file=sys.stderr)


def _describe_score(result: FitResult, classes: list[str]) -> str:
    if not result.held_out:
        return "no score could be measured, since no group can be held out; trained"
    class_count = len({sample.label for sample in result.held_out.samples})
    coverage = f" with {class_count} of the {len(classes)} classes" if class_count < len(classes) else ""
    return f"{result.validation_accuracy:.1%} on held-out groups{coverage},"


def _describe_selection(result: FitResult) -> str:
    if not result.probe_weights:
        return f"at epoch {result.epoch}"
    return "from " + ", ".join(f"{part} {weight:.0%}" for part, weight in result.probe_weights.items())
