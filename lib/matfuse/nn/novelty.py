"""Measure how unlike the training data a feature vector is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from matfuse.nn.kernel import resize_buffers


class NoveltyDetector(nn.Module):
    """Two scores of the features, normalised to unit length.

    - The cosine distance to the nearest of `references`, which are training samples (Sun et al., 2022).
    - A linear map that is fitted to give 0 for the references and 1 for generated outliers (Hendrycks et al., 2019).
      It detects images that lie close to a plain material, such as a gradient or a clear sky.

    Shapes: features (B, width) -> distances (B,), outlier scores (B,).
    """

    references: Tensor
    outlier_weight: Tensor
    outlier_bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("references", torch.zeros(1, width))
        self.register_buffer("outlier_weight", torch.zeros(width))
        self.register_buffer("outlier_bias", torch.zeros(()))
        self.register_load_state_dict_pre_hook(resize_buffers)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        features = normalize(features)
        return 1 - (features @ self.references.T).amax(1), features @ self.outlier_weight + self.outlier_bias
