"""Layers on a feature vector that consists of named parts."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """Batch norm without affine parameters, then dropout, which acts as a ridge penalty before a linear layer.

    Shapes: {name: (B, widths[name])} -> the same.
    """

    def __init__(self, widths: Mapping[str, int], dropout: float) -> None:
        super().__init__()
        self.widths = dict(sorted(widths.items()))
        self.layers = nn.Sequential(nn.BatchNorm1d(sum(widths.values()), affine=False), nn.Dropout(dropout))

    def forward(self, parts: Mapping[str, Tensor]) -> dict[str, Tensor]:
        features = self.layers(torch.cat([parts[name] for name in self.widths], 1))
        return dict(zip(self.widths, features.split(list(self.widths.values()), 1), strict=True))


class WeightedLinear(nn.Module):
    """Linear([weights[name] * parts[name], ...]), over the parts with a non-zero weight.

    Weight decay regularises a part more strongly the smaller its weight is.

    Shapes: {name: (B, widths[name])} -> (B, out_channels).
    """

    def __init__(self, widths: Mapping[str, int], weights: Mapping[str, float], out_channels: int) -> None:
        super().__init__()
        self.weights = {name: weight for name, weight in sorted(weights.items()) if weight and name in widths}
        self.linear = nn.Linear(sum(widths[name] for name in self.weights), out_channels)
        nn.init.zeros_(self.linear.weight)

    def forward(self, parts: Mapping[str, Tensor]) -> Tensor:
        return self.linear(torch.cat([parts[name] * weight for name, weight in self.weights.items()], 1))
