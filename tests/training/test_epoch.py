from dataclasses import replace

import pytest
import torch

from matfuse.training.loop import train_network


def compute_fields(sample):
    return {"x": [1 if sample.label == "a" else -1, int(sample.id) / 90]}


def test_micro_batches_accumulate_to_the_gradient_of_the_whole_batch(create_linear_job, samples, tmp_path):
    weights = []
    for micro_batch in (None, 3):
        job = create_linear_job(samples, compute_fields, micro_batch=micro_batch)
        weights.append(train_network(job, "run", samples[:30], 3).network.weight)
        (tmp_path / "run.pt").unlink()
    torch.testing.assert_close(*weights)


def test_batch_norm_has_the_data_statistics_after_three_steps(create_linear_job, samples):
    job = create_linear_job(samples, compute_fields)
    job = replace(job, build_network=lambda: torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 2)))
    norm = train_network(job, "run", samples[60:], 1).network[0]
    assert norm.running_mean.tolist() == pytest.approx([0, 74.5 / 90], abs=1e-6)


def test_class_weights_give_even_odds_on_imbalanced_data(create_linear_job, samples):
    """The inputs are constant, so an unweighted loss would converge to the class frequencies, 0.9 and 0.1."""
    imbalanced = [replace(sample, label="b" if index < 3 else "a") for index, sample in enumerate(samples[:30])]
    job = create_linear_job(imbalanced, lambda sample: {"x": [0, 0]}, batch_size=30, learning_rate=0.3)
    network = train_network(job, "run", imbalanced, 60).network
    assert network.bias.softmax(0).tolist() == pytest.approx([0.5, 0.5], abs=0.03)
