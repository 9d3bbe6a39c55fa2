"""Compare settings of a model by cross-validation on the stored features. It writes no output and reads no test sample.

python -m tools.cross_validate fusion "" relief_weight=0 "group_weight=0 width=256"
"""

import re
import sys
from collections import Counter
from typing import Any

import torch
from ruamel.yaml import YAML
from torch.nn.functional import cross_entropy

from matfuse.config import lowercase_keys, validate_settings
from matfuse.datasets.model_dataset import ModelDataset
from matfuse.errors import MatfuseError, exit_on_error, wrap_read_errors
from matfuse.io.store import Store
from matfuse.models.baseline import BaselineSectionSettings
from matfuse.models.definition import Model
from matfuse.models.registry import MAIN_MODELS, get_model
from matfuse.models.settings import FitSettings
from matfuse.training.calibration import fit_temperatures
from matfuse.training.cross_validation import HeldOutLogits, concatenate_runs, cross_validate_model
from matfuse.training.fit import create_job
from matfuse.training.job import TrainingJob
from matfuse.training.solvers import fit_with_solver
from stages import params, paths
from stages.launch import launch_stage

_DEFAULT_FOLD_COUNT = 5


@exit_on_error()
def main() -> None:
    name = params.get_model_name()
    model = get_model(name)
    base_values = _read_settings(name).model_dump()
    base_values["folds"] = base_values["folds"] or _DEFAULT_FOLD_COUNT
    store_paths = paths.get_store_paths(name)
    print("accuracy  by group  log loss by group  settings")
    for trial in sys.argv[2:] or [""]:
        overrides, seed = _parse_trial(trial)
        settings = validate_settings(model.settings, base_values | overrides, f"'{trial}'")
        if not settings.folds:
            raise MatfuseError(f"'{trial}': folds must be at least 2, got {settings.folds}.")
        with launch_stage("cross_validate", (name, settings, seed), store_paths) as (runtime, checkpoint_directory):
            job = create_job(name, model, settings, Store(*store_paths), seed, runtime, checkpoint_directory)
            held_out = _cross_validate(job, model, settings)
        if held_out is None:
            raise MatfuseError("No score can be measured, since no group can be held out. Add groups to data.path.")
        if runtime.rank == 0:
            print(_format_scores(held_out, job.dataset), trial or "as in params.yaml", flush=True)


def _cross_validate(job: TrainingJob, model: Model, settings: FitSettings) -> HeldOutLogits | None:
    if settings.is_closed_form:
        return fit_with_solver(job, model, settings, paths.OUTLIERS).held_out
    runs = cross_validate_model(job, settings.folds, settings.epochs)
    return concatenate_runs(runs) if runs else None


def _read_settings(name: str) -> FitSettings:
    if name in MAIN_MODELS:
        return params.read_section(f"train_{name}", get_model(name).settings)
    return params.read_section("train_baseline", BaselineSectionSettings).apply_overrides(name)


def _parse_trial(trial: str) -> tuple[dict[str, Any], int]:
    """Parse space-separated `key=value` pairs with YAML values. Return the overridden settings and the seed."""
    with wrap_read_errors(f"'{trial}'", "key=value settings"):
        pairs = re.findall(r"(\w+)=(.*?)(?=\s+\w+=|$)", trial)
        if trial.strip() and not pairs:
            raise ValueError("it contains no '='")
        overrides = lowercase_keys({key: YAML(typ="safe").load(value) for key, value in pairs})
        seed = int(overrides.pop("seed", params.read_seed()))
    return overrides, seed


def _format_scores(held_out: HeldOutLogits, dataset: ModelDataset) -> str:
    """Errors are correlated within a group, so the scores that weight all groups equally have the lower variance."""
    samples = held_out.samples
    labels = dataset.encode_labels(samples)
    main_logits = held_out.logits[:, 0] / fit_temperatures(held_out.logits, labels)[0]
    correctness = (main_logits.argmax(1) == labels).float()
    losses = cross_entropy(main_logits, labels, reduction="none")
    group_sizes = Counter(sample.group for sample in samples)
    weights = torch.tensor([1 / group_sizes[sample.group] / len(group_sizes) for sample in samples])
    return f"{correctness.mean():8.1%}  {correctness @ weights:8.1%}  {losses @ weights:17.3f} "


if __name__ == "__main__":
    main()
