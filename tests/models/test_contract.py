"""The behaviour that every registered model must have."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from matfuse import Classifier
from matfuse.datasets.batches import collate_inputs, move_to_device
from matfuse.models.fields import Modality
from matfuse.training.fit import FitResult
from matfuse.training.logits import add_head_dimension, compute_logits
from matfuse.training.model_files import write_model
from stages import paths


def test_model_overfits_one_batch_reloads_and_is_independent_of_batch(classifier, job, trained_project, tmp_path):
    dataset = job.dataset
    samples = list({sample.label: sample for sample in dataset.select_samples("train")}.values())
    labels = dataset.encode_labels(samples)
    batch = move_to_device(collate_inputs([dataset.read_inputs(sample) for sample in samples]), job.runtime.device)
    network = job.build_network()
    optimizer = torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(30):
        cross_entropy(add_head_dimension(network(**batch))[:, 0], labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = 1.0
    network(**batch)  # Sets the running statistics to those of the final weights.
    logits = compute_logits(network, dataset, samples, len(samples), job.runtime)
    assert logits[:, 0].argmax(1).tolist() == labels.tolist()

    result = FitResult(network, {}, [], 1, [1.0] * len(classifier.heads), 0, None)
    upstream_paths = trained_project / paths.BACKBONE, trained_project / paths.get_model_path("geometry")
    write_model(tmp_path / "model", job, result, *upstream_paths)
    reloaded = Classifier.load(tmp_path / "model", "cpu").net
    assert torch.equal(compute_logits(reloaded, dataset, samples, len(samples), job.runtime), logits)

    unbatched_logits = compute_logits(network, dataset, samples, 1, job.runtime)
    torch.testing.assert_close(unbatched_logits, logits, atol=2e-3, rtol=1e-3)


def test_prediction_depends_on_exactly_the_declared_modalities(classifier, patches):
    patch, other = patches[:2]
    variants = {Modality.COLOR: replace(patch, color=other.color), Modality.DEPTH: replace(patch, depth=other.depth)}
    original = classifier.predict_probabilities([patch])
    influential = {
        modality
        for modality, variant in variants.items()
        if not np.array_equal(classifier.predict_probabilities([variant]), original)
    }
    assert influential == set(classifier.heads[0])
