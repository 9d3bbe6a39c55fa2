from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler, normalize

from matfuse.io.store import Store
from matfuse.nets.probes import Head, ProbeNet
from matfuse.training.cross_validation import list_folds
from matfuse.training.probe_runs import PENALTIES, ProbeResources, score_held_out
from matfuse.training.probes import fit_probes

LINEAR_HEAD = Head(["input"], ["input"])
KERNEL_HEAD = Head(["input"], ["input"], {"kernel": ["input"]})


@pytest.fixture
def create_probe_job(create_linear_job):
    def create_job(*arguments, heads=(LINEAR_HEAD,), **settings):
        job = create_linear_job(*arguments, **settings)
        return replace(job, build_network=lambda: ProbeNet({"input": 2}, heads, 2))

    return create_job


def compute_features(sample):
    return np.random.default_rng(int(sample.id)).normal([3 * (sample.label == "a"), 40], [0.5, 9])


def test_held_out_scores_match_a_scikit_learn_pipeline(create_probe_job, samples):
    job = create_probe_job(samples, lambda sample: {"x": compute_features(sample)})
    run = list_folds(job, 2)[0]
    run = replace(run, training_samples=samples[:40], held_out_samples=samples[40:60])
    with torch.no_grad():
        scores = score_held_out(job, run, ProbeResources()).scores["input"]
    features = np.array([compute_features(sample) for sample in samples])
    targets = [0.5 if sample.label == "a" else -0.5 for sample in samples[:40]]
    for penalty, penalty_scores in zip(PENALTIES, scores, strict=True):
        pipeline = make_pipeline(StandardScaler(), Ridge(penalty * features.shape[1])).fit(features[:40], targets)
        assert penalty_scores[:, 0].numpy() == pytest.approx(pipeline.predict(features[40:60]), abs=1e-4)


@pytest.mark.parametrize("folds", [0, 3])
def test_separable_classes_are_learnt_without_reading_the_test_split(create_probe_job, samples, folds):
    job = create_probe_job(samples, lambda sample: {"x": compute_features(sample)}, folds=folds, refit=True)
    with mock.patch.object(Store, "get_rows", autospec=True, side_effect=Store.get_rows) as get_rows:
        result = fit_probes(job, job.settings, ProbeResources())
    assert {call.args[1].split for call in get_rows.call_args_list} == {"train", "val"}
    features = torch.tensor(np.float32([compute_features(sample) for sample in samples[60:]]))
    assert result.network(input=features)[:, 0].argmax(1).tolist() == [0, 1] * 15
    assert result.validation_accuracy > 0.95


def test_validation_reads_out_of_fold_features_and_refit_reads_the_final_ones(create_probe_job, samples):
    def compute_fields(sample):
        out_of_fold = {f"means_3d@{run}": [0, 0] for run in ("validation", "fold 1 of 2", "fold 2 of 2")}
        return {"means_3d": [sample.label == "a", sample.label == "b"], **out_of_fold}

    metadata = {"geometry": {"settings": {"folds": 2, "refit": True}}}
    job = create_probe_job(samples, compute_fields, metadata, folds=2, refit=True)
    result = fit_probes(job, job.settings, ProbeResources())
    assert result.validation_accuracy == 0.5
    assert result.history[0]["train_accuracy"] == 1


@pytest.mark.parametrize("refit", [False, True])
def test_one_group_gives_a_classifier_and_no_score(create_probe_job, samples, refit):
    samples = [replace(sample, split="train", group="wall") for sample in samples]
    job = create_probe_job(samples[:8], lambda sample: {"x": compute_features(sample)}, folds=3, refit=refit)
    result = fit_probes(job, job.settings, ProbeResources())
    features = torch.tensor(np.float32([compute_features(sample) for sample in samples[8:]]))
    assert np.equal(result.network(input=features)[:, 0].argmax(1).tolist(), [0, 1] * 41).mean() > 0.9
    assert (result.validation_accuracy, result.held_out) == (None, None)


def test_kernel_scores_match_scikit_learn(create_probe_job, samples):
    job = create_probe_job(samples, lambda sample: {"x": compute_features(sample)}, heads=[KERNEL_HEAD])
    run = replace(list_folds(job, 2)[0], training_samples=samples[:40], held_out_samples=samples[40:60])
    with torch.no_grad():
        scores = score_held_out(job, run, ProbeResources()).scores["kernel"]
    features = np.array([compute_features(sample) for sample in samples[:60]])
    features = normalize(StandardScaler().fit(features[:40]).transform(features))
    kernel = 4 * rbf_kernel(features, features[:40], gamma=1 / 8)
    targets = [0.5 if sample.label == "a" else -0.5 for sample in samples[:40]]
    for penalty, penalty_scores in zip(PENALTIES, scores, strict=True):
        pipeline = make_pipeline(KernelCenterer(), KernelRidge(penalty, kernel="precomputed")).fit(kernel[:40], targets)
        assert penalty_scores[:, 0].numpy() == pytest.approx(pipeline.predict(kernel[40:]), abs=0.02)


def test_only_the_head_with_a_kernel_separates_xor_after_reloading(create_probe_job, samples):
    def compute_xor_features(sample):
        sign = 1 if int(sample.id) // 2 % 2 else -1
        return np.random.default_rng(int(sample.id)).normal([sign, sign if sample.label == "a" else -sign], 0.1)

    heads = [LINEAR_HEAD, KERNEL_HEAD]
    job = create_probe_job(samples, lambda sample: {"x": compute_xor_features(sample)}, heads=heads, folds=3)
    network = job.build_network()
    network.load_state_dict(fit_probes(job, job.settings, ProbeResources()).network.state_dict())
    features = torch.tensor(np.float32([compute_xor_features(sample) for sample in samples[60:]]))
    is_correct = network(input=features).argmax(2) == torch.tensor([0, 1] * 15)[:, None]
    linear_accuracy, kernel_accuracy = is_correct.float().mean(0)
    assert linear_accuracy < 0.8
    assert kernel_accuracy == 1
