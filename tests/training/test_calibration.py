import pytest
import torch

from matfuse.training.calibration import fit_temperatures


def test_calibration_recovers_the_temperature_of_the_label_distribution():
    logits = 3 * torch.randn(5000, 1, 4)
    labels = torch.distributions.Categorical(logits=logits[:, 0] / 2).sample()
    assert fit_temperatures(logits, labels) == [pytest.approx(2, rel=0.1)]


def test_few_correct_samples_do_not_calibrate_to_certainty():
    """With 8 samples, 1/10 of each target is spread over the 2 classes, which leaves 0.95 on the label."""
    logits = torch.tensor([[[3.0, 0]]] * 8)
    (temperature,) = fit_temperatures(logits, torch.zeros(8, dtype=torch.long))
    assert (logits / temperature).softmax(2).max() == pytest.approx(0.95, abs=0.01)
