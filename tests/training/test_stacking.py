import pytest
import torch

from matfuse.training.stacking import cross_validate_stacking, fit_stacking_weights


def test_weights_recover_those_that_generated_the_labels():
    scores = torch.randn(3, 6000, 4) * torch.tensor([1, 10, 1])[:, None, None]
    expected = torch.tensor([1.5, 0.05, 0])
    labels = torch.distributions.Categorical(logits=torch.tensordot(expected, scores, 1)).sample()
    weights = fit_stacking_weights(scores, labels, list(map(str, range(6000))))
    assert weights.tolist() == pytest.approx(expected.tolist(), rel=0.1, abs=0.03)


def test_selection_among_random_classifiers_does_not_raise_the_cross_validated_accuracy():
    scores = torch.randn(200, 200, 2)
    labels = torch.arange(200) % 2
    groups = [str(index // 2) for index in range(200)]
    in_sample = torch.tensordot(fit_stacking_weights(scores, labels, groups), scores, 1)
    cross_validated = cross_validate_stacking(scores, labels, groups)
    assert (in_sample.argmax(1) == labels).float().mean() > 0.75
    assert (cross_validated.argmax(1) == labels).float().mean() < 0.6
