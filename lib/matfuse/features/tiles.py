"""The feature maps that a segmenter reads, from a training patch or from a tile of a frame."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from matfuse.nets.backbone import Backbone, StageOutput
from matfuse.nets.segmenter import APPEARANCE
from matfuse.structures.frame import Frame
from matfuse.transforms.relief_descriptors import compute_relief_descriptors

_BLACK_OFFSET = 8.0  # Of 255. It bounds the noise of the logarithm.


def extract_color_parts(backbone: Backbone, images: Tensor) -> dict[str, StageOutput]:
    """Return APPEARANCE, and `color_s` for each stage s whose stride divides the backbone's input size.

    `images` are (B, P, P, 3). A ViT's attention makes the tokens of one tile alike, which would cut regions along the
    tiles, so its APPEARANCE is the logarithm of the colour. That of a hierarchical backbone is its first stage.
    """
    stage_count = sum(backbone.preprocessing.size % stride == 0 for stride in backbone.strides)
    stages = backbone(images, stage_count, antialias=True)
    appearance = stages[0]
    if len(set(backbone.strides)) == 1:
        appearance = StageOutput((images.to(backbone.device).permute(0, 3, 1, 2) + _BLACK_OFFSET).log())
    return {f"color_{stage}": output for stage, output in enumerate(stages, 1)} | {APPEARANCE: appearance}


def extract_tile_parts(backbone: Backbone, patches: Sequence[Frame]) -> dict[str, StageOutput]:
    """Return the colour parts, and `relief`."""
    color, depth, focal_lengths = (
        torch.from_numpy(np.stack(arrays)).to(backbone.device)
        for arrays in zip(*((patch.color, patch.depth, patch.intrinsics.fx) for patch in patches), strict=True)
    )
    relief = compute_relief_descriptors(depth.float(), focal_lengths.float())
    return extract_color_parts(backbone, color) | {"relief": StageOutput(relief)}
