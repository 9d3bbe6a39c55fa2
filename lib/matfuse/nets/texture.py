"""The classifier of the texture branch."""

from collections.abc import Mapping

from torch import Tensor, nn

from matfuse.nn.parts import Standardize, WeightedLinear


class TextureNet(nn.Module):
    """A linear classifier on standardised image statistics, each scaled by its entry of `weights`.

    Shapes: one keyword argument (B, widths[name]) for each statistic -> logits (B, num_classes).
    """

    def __init__(
        self, widths: Mapping[str, int], weights: Mapping[str, float], num_classes: int, dropout: float
    ) -> None:
        super().__init__()
        self.standardise = Standardize(widths, dropout)  # The spelling is fixed by the keys of model files.
        self.head = WeightedLinear(widths, weights, num_classes)

    def forward(self, **statistics: Tensor) -> Tensor:
        return self.head(self.standardise(statistics))
