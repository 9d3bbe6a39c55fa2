from unittest import mock

import pytest
from projects import set_params

from matfuse.errors import MatfuseError
from matfuse.io.store import Store
from matfuse.training.fit import fit_model
from matfuse.training.logits import compute_logits
from stages import paths, training
from tools.pipeline import run_stage

RUNS = ["validation", "fold 1 of 2", "fold 2 of 2"]


@pytest.fixture
def create_stacked_job(create_linear_job, samples):
    """A factory of jobs whose in-sample feature reveals the label, and whose out-of-fold features are constant."""

    def create_job(stored_runs, geometry_refit=True, **settings):
        def compute_fields(sample):
            out_of_fold = {f"means_3d@{run}": [0, 0] for run in stored_runs}
            return {"means_3d": [sample.label == "a", sample.label == "b"], **out_of_fold}

        metadata = {"geometry": {"settings": {"folds": 2, "refit": geometry_refit}}}
        return create_linear_job(samples, compute_fields, metadata, **settings)

    return create_job


def test_validation_reads_out_of_fold_features_and_refit_reads_the_final_ones(create_stacked_job, samples):
    job = create_stacked_job(RUNS, folds=2, refit=True, learning_rate=0.5)
    result = fit_model(job, job.settings)
    assert result.validation_accuracy == 0.5
    assert {metrics["val_accuracy"] for metrics in result.history} == {0.5}
    test_logits = compute_logits(result.network, job.dataset, samples[60:], 30, job.runtime)
    assert test_logits[:, 0].argmax(1).tolist() == [0, 1] * 15


@pytest.mark.parametrize("missing_run", RUNS)
def test_missing_out_of_fold_field_is_an_error(create_stacked_job, missing_run):
    job = create_stacked_job([run for run in RUNS if run != missing_run], folds=2, refit=True)
    with pytest.raises(MatfuseError, match=f"store.h5 has no out-of-fold field 'means_3d@{missing_run}'"):
        fit_model(job, job.settings)


def test_without_refit_the_final_geometry_network_is_the_validation_runs(create_stacked_job):
    job = create_stacked_job([], geometry_refit=False, learning_rate=0.5)
    assert fit_model(job, job.settings).validation_accuracy == 1


def test_training_on_other_features_than_inference_computes_is_an_error(create_stacked_job):
    job = create_stacked_job(RUNS, refit=False)
    with pytest.raises(MatfuseError, match="linear has refit false and geometry has refit true"):
        fit_model(job, job.settings)


def collect_scored_samples(project, *stage):
    """Run a training stage, and return the samples that give its validation accuracy and its calibration."""
    with mock.patch.object(training, "write_model") as write_model:
        run_stage(project, *stage)
    _, _, result, *_ = write_model.call_args.args
    return set(result.held_out.samples)


def test_samples_that_finetuned_the_backbone_are_never_scored(project):
    set_params(project, {"backbone.finetune.stages": 1, "backbone.finetune.epochs": 1, "train_baseline.folds": 2})
    for stage in ("backbone", "extract_2d", "fuse"):
        run_stage(project, stage)
    samples = Store(project / paths.PATCHES).samples
    validation_samples = {sample for sample in samples if sample.split == "val"}
    for stage in (["train_texture"], ["train_geometry"], ["train_fusion"], ["train_baseline", "deepten"]):
        assert collect_scored_samples(project, *stage) == validation_samples
    non_test_samples = {sample for sample in samples if sample.split != "test"}
    assert collect_scored_samples(project, "train_baseline", "pointnet") == non_test_samples
