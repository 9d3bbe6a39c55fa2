import torch

from matfuse.nn import ResidualEncoding


def test_output_matches_explicit_residuals():
    layer = ResidualEncoding(channels=5, codewords=3)
    x = torch.randn(2, 7, 5)
    residuals = x[:, :, None] - layer.codewords
    assignments = (-layer.scales * residuals.square().sum(3)).softmax(2)
    torch.testing.assert_close(layer(x), (assignments[..., None] * residuals).sum(1))
