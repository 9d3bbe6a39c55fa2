"""The interface of an image backbone, and the preprocessing that all backbones share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from matfuse.transforms.resize import resize_to_square

STAGE_COUNT = 4


@dataclass(frozen=True)
class Preprocessing:
    """Stored with the weights: timm's model name, the input's side in pixels, and its per-channel normalisation."""

    name: str
    size: int
    mean: list[float]
    std: list[float]


class StageOutput(NamedTuple):
    feature_map: Tensor  # (B, C, size / stride, size / stride)
    class_token: Tensor | None = None  # (B, C), if the backbone has one.

    def compute_statistics(self) -> Tensor:
        """(B, 2 or 3, C): the spatial mean, the spatial standard deviation, and the class token if there is one."""
        cells = self.feature_map.flatten(2).mT.float()
        mean = cells.mean(1, keepdim=True)
        std = (cells - mean).square_().mean(1, keepdim=True).sqrt_()
        class_token = [] if self.class_token is None else [self.class_token[:, None].float()]
        return torch.cat([mean, std, *class_token], 1)


class Backbone(nn.Module, ABC):
    """A feature extractor with four stages, whose output strides in pixels are `strides`.

    Images are resized without cropping, which keeps the feature maps aligned with the depth.

    Shapes: images (B, H, W, 3) uint8 -> a `StageOutput` for each of the first `stage_count` stages.
    """

    def __init__(self, preprocessing: Preprocessing, strides: list[int]) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.strides = strides

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    @property
    def grid_size(self) -> int:
        """The side of the third stage's feature map."""
        return self.preprocessing.size // self.strides[2]

    @property
    def micro_batch_size(self) -> int:
        """Images per forward pass. A CPU is fastest while the activations fit in its cache."""
        size_at_224 = 3 if self.device.type == "cpu" else 64
        return max(1, size_at_224 * 224**2 // self.preprocessing.size**2)

    def forward(self, images: Tensor, stage_count: int = STAGE_COUNT, antialias: bool = False) -> list[StageOutput]:
        return self.run_stages(self._preprocess_images(images, antialias), stage_count)

    @abstractmethod
    def run_stages(self, x: Tensor, stage_count: int) -> list[StageOutput]:
        """Run the first `stage_count` stages, and no later one, on preprocessed images (B, 3, size, size)."""

    def set_input_size(self, size: int) -> None:
        """Resize images to `size` pixels from now on."""
        self.preprocessing = replace(self.preprocessing, size=size)

    def _preprocess_images(self, images: Tensor, antialias: bool) -> Tensor:
        """Normalise and resize `images` in float32, then convert them to the parameters' dtype and memory format."""
        device = self.device
        statistics = torch.tensor([self.preprocessing.mean, self.preprocessing.std])[:, :, None, None]
        mean, std = statistics.to(device, non_blocking=True)
        x = (images.to(device, non_blocking=True).permute(0, 3, 1, 2).contiguous() / 255 - mean) / std
        with torch.autocast(device.type, enabled=False):
            x = resize_to_square(x, self.preprocessing.size, "bicubic", antialias)
        return x.to(self.dtype, memory_format=torch.channels_last)
