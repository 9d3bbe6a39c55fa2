"""Keep held-out samples out of the training data of the upstream networks that compute a model's inputs.

The geometry network is trained once for each held-out run, so a run reads that network's features. The backbone is
fine-tuned only once, so the samples that it was trained on are never scored.
"""

from collections.abc import Sequence
from dataclasses import replace

from matfuse.errors import MatfuseError
from matfuse.models.fields import collect_upstream_networks, format_run_field, get_field_spec
from matfuse.structures.sample import Sample
from matfuse.training.job import TrainingJob

VALIDATION_RUN = "validation"
"""The run that trains on the training split and holds out the validation split."""

REFIT_RUN = "refit"
"""The run that trains on both splits and holds out nothing."""


def select_out_of_fold_features(job: TrainingJob, run: str) -> TrainingJob:
    """Return `job` reading the features of the geometry network that held out the same samples as `run`."""
    store = job.dataset.store
    aliases = {field: format_run_field(field, run) for field in job.dataset.fields if get_field_spec(field).is_per_run}
    if not aliases:
        return job
    geometry_settings = store.metadata["geometry"]["settings"]
    if run == VALIDATION_RUN and not geometry_settings["refit"]:
        return job  # The final geometry network is that of the validation run.
    for field, run_field in aliases.items():
        if run_field not in store.fields:
            raise MatfuseError(
                f"{store.get_source_path(field)} has no out-of-fold field '{run_field}': it was written with "
                f"train_geometry.folds {geometry_settings['folds']}. Give {job.name} and geometry the same folds, "
                "and run `dvc repro`."
            )
    return replace(job, dataset=replace(job.dataset, aliases=aliases))


def select_validation_features(job: TrainingJob, is_refitted: bool) -> TrainingJob:
    """Return `job` for VALIDATION_RUN, whose network is the final one unless the model `is_refitted`."""
    validation_job = select_out_of_fold_features(job, VALIDATION_RUN)
    if validation_job.dataset.aliases and not is_refitted:
        raise MatfuseError(
            f"{job.name} has refit false and geometry has refit true, so {job.name} would be trained on the features "
            "of one geometry network and used with another's. Set refit to the same value for both."
        )
    return validation_job


def exclude_finetuning_samples(job: TrainingJob, samples: Sequence[Sample]) -> list[Sample]:
    """Return `samples` without those that the backbone was fine-tuned on, if the model reads its features."""
    if "backbone" not in collect_upstream_networks(job.dataset.fields):
        return list(samples)
    finetuned_splits = job.dataset.store.metadata.get("finetuned_splits", ())
    return [sample for sample in samples if sample.split not in finetuned_splits]
