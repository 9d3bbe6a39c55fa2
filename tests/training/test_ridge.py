import pytest
import torch
from sklearn.linear_model import Ridge

from matfuse.training import ridge


@pytest.mark.parametrize(("sample_count", "width"), [(12, 30), (50, 7)], ids=["dual", "primal"])
def test_solution_matches_scikit_learn(monkeypatch, sample_count, width):
    monkeypatch.setattr(ridge, "BLOCK_ROWS", 16)
    features = torch.randn(sample_count, width)
    targets = torch.randn(sample_count, 3)
    weights = torch.rand(sample_count) + 0.1
    solutions = ridge.solve_ridge(features, targets, weights, [0.1, 5])
    for penalty, solution in zip([0.1, 5], solutions, strict=True):
        expected = Ridge(penalty, fit_intercept=False).fit(features.numpy(), targets.numpy(), weights.numpy()).coef_.T
        assert solution.numpy() == pytest.approx(expected, abs=1e-4)
