"""The study's four dynamic graph networks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from matfuse.nn.edgeconv import EdgeConv
from matfuse.nn.point_head import PointHead
from matfuse.ops.structures import BatchLike, to_cloud_batch


class Variant(NamedTuple):
    in_channels: int  # 3 for positions, 6 for positions and colours.
    k: int
    widths: Sequence[int]
    image_channels: int = 0  # Channels of the backbone's first three stages.
    image_width: int = 0  # Channels after their 1x1 convolution.
    image_in_graph: bool = False  # Whether the EdgeConv layers read the image features, or only the head.


VARIANTS = {
    "v1": Variant(3, 40, (64, 128, 256)),
    "v2": Variant(6, 20, (64, 64, 128, 256)),
    "v3": Variant(6, 40, (64, 128, 256), image_channels=1344, image_width=128, image_in_graph=True),
    "v4": Variant(6, 20, (64, 64), image_channels=896, image_width=64),
}


class DGCNN(nn.Module):
    """Dynamic Graph CNN (Wang et al., 2019): a `PointHead` on the concatenated outputs of a stack of EdgeConv layers.

    Shapes: x (N, 3) colours or None, pos (N, 3), batch (N,) -> logits (B, num_classes). Variants with image features
    also take image (B, rows, columns, image_channels) and uv (N, 2), each point's image coordinates in [0, 1].
    """

    def __init__(self, variant: Variant, num_classes: int, dropout: float = 0.2) -> None:
        super().__init__()
        self.uses_color = variant.in_channels > 3
        self.image_in_graph = variant.image_in_graph
        self.reduce = nn.Linear(variant.image_channels, variant.image_width) if variant.image_width else None
        widths = (variant.in_channels + variant.image_width * variant.image_in_graph, *variant.widths)
        self.layers = nn.ModuleList(EdgeConv(in_width, width, variant.k) for in_width, width in pairwise(widths))
        self.head = PointHead(sum(variant.widths) + variant.image_width, num_classes, dropout)

    @classmethod
    def variant(cls, name: str, num_classes: int) -> "DGCNN":
        """Create `v1`, `v2`, `v3` or `v4` as the study defines it."""
        if name not in VARIANTS:
            raise ValueError(f"name must be one of {', '.join(VARIANTS)}, got {name!r}.")
        return cls(VARIANTS[name], num_classes)

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor,
        batch: BatchLike = None,
        image: Tensor | None = None,
        uv: Tensor | None = None,
    ) -> Tensor:
        clouds = to_cloud_batch(batch, pos)
        if not self.uses_color:
            x = pos
        elif x is None or x.shape != (len(pos), 3):
            raise ValueError(f"x must hold colours of shape ({len(pos)}, 3), got {x if x is None else tuple(x.shape)}.")
        else:
            x = torch.cat([pos, x], 1)
        features = []
        if self.reduce is not None:
            if image is None or uv is None:
                raise ValueError("This variant reads image features, so image and uv are required.")
            features.append(sample_image_features(self.reduce(image), uv, clouds.index))
            if self.image_in_graph:
                x = torch.cat([x, features[0]], 1)
        for layer in self.layers:
            x = layer(x, clouds)
            features.append(x)
        return self.head(torch.cat(features, 1), clouds)


def sample_image_features(image: Tensor, uv: Tensor, batch: Tensor) -> Tensor:
    """Return the features of the cell that contains each point. u selects the column and v the row.

    Shapes: image (B, rows, columns, C), uv (N, 2) in [0, 1], batch (N,) -> (N, C).
    """
    _, row_count, column_count, _ = image.shape
    row = (uv[:, 1] * row_count).long().clamp_(0, row_count - 1)
    column = (uv[:, 0] * column_count).long().clamp_(0, column_count - 1)
    return image.flatten(0, 2).index_select(0, (batch * row_count + row) * column_count + column)
