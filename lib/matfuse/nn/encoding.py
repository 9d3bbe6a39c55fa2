"""The residual encoding layer of DeepTEN."""

import torch
from torch import Tensor, nn


class ResidualEncoding(nn.Module):
    """Residual encoding (Zhang, Xue and Dana, Deep TEN: Texture Encoding Network, 2017).

        e_k = sum_i a_ik (x_i - c_k),    a_ik = softmax_k(-s_k |x_i - c_k|^2)

    The codewords c and the scales s are learned.

    Shapes: x (B, n, channels) -> (B, codewords, channels).
    """

    def __init__(self, channels: int, codewords: int) -> None:
        super().__init__()
        bound = (channels * codewords) ** -0.5
        self.codewords = nn.Parameter(torch.empty(codewords, channels).uniform_(-bound, bound))
        self.scales = nn.Parameter(torch.rand(codewords))

    def forward(self, x: Tensor) -> Tensor:
        distances = x.square().sum(2, keepdim=True) - 2 * x @ self.codewords.T + self.codewords.square().sum(1)
        assignments = (-self.scales * distances).softmax(2)
        return assignments.mT @ x - assignments.sum(1)[:, :, None] * self.codewords
