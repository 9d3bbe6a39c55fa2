"""The original ConvNeXt for inference, with timm's parameter names and results. Importing timm takes seconds."""

from collections import OrderedDict
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from matfuse.nets.backbone import Backbone, Preprocessing, StageOutput

_NORM_EPSILON = 1e-6


class Architecture(NamedTuple):
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    conv_mlp: bool = False  # Whether the MLPs are 1x1 convolutions instead of linear layers.


ARCHITECTURES = {
    "convnext_atto": Architecture((2, 2, 6, 2), (40, 80, 160, 320), conv_mlp=True),
    "convnext_tiny": Architecture((3, 3, 9, 3), (96, 192, 384, 768)),
    "convnext_small": Architecture((3, 3, 27, 3), (96, 192, 384, 768)),
    "convnext_base": Architecture((3, 3, 27, 3), (128, 256, 512, 1024)),
    "convnext_large": Architecture((3, 3, 27, 3), (192, 384, 768, 1536)),
}
"""By timm's name, without the tag of the weights."""


class ConvNeXt(Backbone):
    """The stem and stages of ConvNeXt (Liu et al., A ConvNet for the 2020s, 2022), with the weights `state`."""

    def __init__(self, preprocessing: Preprocessing, architecture: Architecture, state: dict[str, Tensor]) -> None:
        super().__init__(preprocessing, strides=[4, 8, 16, 32])
        depths, widths, conv_mlp = architecture
        with torch.device("meta"):  # Skips the random initialisation.
            self.stem = nn.Sequential(nn.Conv2d(3, widths[0], 4, stride=4), _ChannelNorm(widths[0]))
            downsamplers = [nn.Identity(), *(_make_downsampler(*pair) for pair in pairwise(widths))]
            self.stages = nn.Sequential()
            for downsample, depth, width in zip(downsamplers, depths, widths, strict=True):
                blocks = nn.Sequential(*(ConvNeXtBlock(width, conv_mlp) for _ in range(depth)))
                self.stages.append(nn.Sequential(OrderedDict(downsample=downsample, blocks=blocks)))
        self.load_state_dict(state, assign=True)

    def run_stages(self, x: Tensor, stage_count: int) -> list[StageOutput]:
        x = self.stem(x)
        outputs = []
        for stage in self.stages[:stage_count]:
            x = stage(x)
            outputs.append(StageOutput(x))
        return outputs


class ConvNeXtBlock(nn.Module):
    """x + gamma * fc2(GELU(fc1(norm(conv_dw(x))))). Shapes: (B, C, H, W) -> (B, C, H, W)."""

    def __init__(self, width: int, conv_mlp: bool) -> None:
        super().__init__()
        self.conv_mlp = conv_mlp
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = _ChannelNorm(width)
        fc1, fc2 = (
            nn.Conv2d(*channels, 1) if conv_mlp else nn.Linear(*channels)
            for channels in ((width, 4 * width), (4 * width, width))
        )
        self.mlp = nn.Sequential(OrderedDict(fc1=fc1, act=nn.GELU(), fc2=fc2))
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv_dw(x))
        y = self.mlp(y) if self.conv_mlp else self.mlp(y.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return y * self.gamma.view(1, -1, 1, 1) + x


class _ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of (B, C, H, W)."""

    def __init__(self, width: int) -> None:
        super().__init__(width, _NORM_EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _make_downsampler(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(_ChannelNorm(in_channels), nn.Conv2d(in_channels, out_channels, 2, stride=2))
