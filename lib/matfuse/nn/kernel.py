"""A kernel expansion over training samples."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

_SQUARED_BANDWIDTH = 4


class KernelExpansion(nn.Module):
    """out = (k(x, references) - mean) weight, with k(x, r) = 4 exp((cos(x, r) - 1) / 4).

    k is a Gaussian kernel on vectors of unit length. Its slope at cos = 1 is that of a linear kernel, so the same
    penalties suit both. `references` are training samples, and `mean` is the mean of k over the training data.

    Shapes: features (B, in_channels) -> (B, out_channels).
    """

    references: Tensor
    mean: Tensor
    weight: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.register_buffer("references", torch.zeros(1, in_channels))
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("weight", torch.zeros(1, out_channels))
        self.register_load_state_dict_pre_hook(resize_buffers)

    def forward(self, features: Tensor) -> Tensor:
        return self.compute_similarities(features) @ self.weight

    def compute_similarities(self, features: Tensor) -> Tensor:
        """Return k - mean (B, references)."""
        cosines = normalize(features) @ self.references.T
        return _SQUARED_BANDWIDTH * ((cosines - 1) / _SQUARED_BANDWIDTH).exp() - self.mean


def resize_buffers(module: nn.Module, state: Mapping[str, Tensor], prefix: str, *_: object) -> None:
    """A hook for `load_state_dict` that takes the shapes of buffers from `state`, where the training data set them."""
    for name, buffer in list(module.named_buffers(recurse=False)):
        setattr(module, name, buffer.new_empty(state[prefix + name].shape))
