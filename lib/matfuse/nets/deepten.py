"""DeepTEN on frozen backbone features."""

from torch import Tensor, nn

from matfuse.nn.encoding import ResidualEncoding


class DeepTEN(nn.Module):
    """DeepTEN (Zhang, Xue and Dana, Deep TEN: Texture Encoding Network, 2017).

        logits = Linear(L2Normalize(ResidualEncoding(ReLU(BatchNorm(Conv1x1(image))))))

    Shapes: image (B, rows, columns, in_channels) -> logits (B, num_classes).
    """

    def __init__(self, in_channels: int, num_classes: int, width: int = 128, codewords: int = 32) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Linear(in_channels, width), nn.BatchNorm1d(width), nn.ReLU())
        self.encoding = ResidualEncoding(width, codewords)
        self.head = nn.Linear(width * codewords, num_classes)

    def forward(self, image: Tensor) -> Tensor:
        x = self.reduce(image.flatten(0, 2)).unflatten(0, (len(image), -1))
        return self.head(nn.functional.normalize(self.encoding(x).flatten(1)))
