import pytest
import torch
from torch import nn

from matfuse.training.embedding import fit_embedding


@torch.no_grad()
def test_embedding_keeps_the_direction_that_separates_patches_and_scales_it_by_the_spread_within_them():
    identities = torch.randn(200, 1)
    nuisance = 30 * torch.randn(200, 16, 3)
    cells = torch.cat([(5 + identities + 0.05 * torch.randn(200, 16))[..., None], nuisance], 2)
    layer = nn.Linear(4, 1)
    fit_embedding(layer, cells)
    embeddings = layer(cells)[..., 0]
    assert torch.corrcoef(torch.stack([embeddings.mean(1), identities[:, 0]]))[0, 1].abs() > 0.99
    assert (embeddings - embeddings.mean(1, keepdim=True)).abs().median() == pytest.approx(1, rel=1e-3)
    assert embeddings.mean() == pytest.approx(0, abs=1e-3)


@torch.no_grad()
def test_constant_cells_give_a_zero_embedding():
    layer = nn.Linear(4, 2)
    fit_embedding(layer, torch.full((2, 16, 4), -11.5))
    assert layer(torch.full((4,), -11.5)).abs().max() < 1e-3
