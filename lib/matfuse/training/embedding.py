"""Linear discriminant analysis in which each patch is a class, so that it needs no labels."""

import torch
from torch import Tensor, nn

_SHRINKAGE = 0.1  # Of the within-patch covariance, whose diagonal is 1.


def fit_embedding(layer: nn.Linear, cells: Tensor) -> None:
    """Set `layer` to the directions in which `cells` (patches, cells, C) vary least within a patch and most between.

    The embedding has zero mean, and the median distance of a cell from its patch's mean is 1.
    """
    cells = cells.double()
    means = cells.mean(1)
    offsets = (cells - means[:, None]).flatten(0, 1)
    std = offsets.std(0) + 1e-6
    within = torch.cov((offsets / std).T) + _SHRINKAGE * torch.eye(len(std))
    whitening = torch.linalg.cholesky(within).inverse() / std
    _, directions = torch.linalg.eigh(torch.cov(whitening @ means.T))
    weight = directions[:, -layer.out_features :].T @ whitening
    weight /= (offsets @ weight.T).norm(dim=1).median().clamp_min(1e-3)
    layer.load_state_dict({"weight": weight, "bias": -weight @ means.mean(0)})
