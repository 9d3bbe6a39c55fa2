import numpy as np
import pytest
import torch
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from matfuse.training import kernel_ridge


@pytest.mark.parametrize("reference_count", [12, 40])
def test_predictions_match_ridge_regression_on_nystroem_features(monkeypatch, reference_count):
    monkeypatch.setattr(kernel_ridge, "BLOCK_ROWS", 16)
    rng = np.random.default_rng(0)
    features, targets, weights = rng.normal(size=(40, 5)), rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 40)
    features[1] = features[0]  # The references' kernel matrix is singular.
    references = features[:reference_count]
    similarities = rbf_kernel(features, references)
    arguments = (torch.tensor(array).float() for array in (similarities, rbf_kernel(references), targets, weights))
    (coefficients,) = kernel_ridge.solve_kernel_ridge(*arguments, [0.5])

    embedded = Nystroem(n_components=reference_count).fit(references).transform(features)
    expected = Ridge(0.5, fit_intercept=False).fit(embedded, targets, weights).predict(embedded)
    assert similarities @ coefficients.numpy() == pytest.approx(expected, abs=0.01)
