"""Write the backbone's weights file, and build the frozen backbone from its contents."""

from dataclasses import asdict
from pathlib import Path

import torch

from matfuse.io.header import Metadata
from matfuse.io.weights import StateDict, compute_checksum, write_weights
from matfuse.nets.backbone import Backbone, Preprocessing
from matfuse.nets.convnext import ARCHITECTURES, ConvNeXt
from matfuse.nets.packed import pack_blocks
from matfuse.nets.timm_backbone import TimmBackbone
from matfuse.ops.dispatch import get_backend
from matfuse.runtime import Runtime


def write_backbone(path: Path, backbone: TimmBackbone, training_metadata: Metadata) -> None:
    state = backbone.model.state_dict()
    metadata = {"backbone": asdict(backbone.preprocessing), "backbone_sha256": compute_checksum(state)}
    write_weights(path, "backbone", {"backbone": state}, metadata | training_metadata)


def create_frozen_backbone(state: StateDict, metadata: Metadata, runtime: Runtime, scale: float = 1) -> Backbone:
    """`scale` multiplies the input size, which is then rounded to 2 or more cells of the third stage."""
    backbone = _create_backbone(Preprocessing(**metadata["backbone"]), state)
    if scale != 1:
        backbone.set_input_size(max(round(scale * backbone.grid_size), 2) * backbone.strides[2])
    backbone.requires_grad_(False).eval()
    if (
        runtime.device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and get_backend() != "tensor"
    ):
        pack_blocks(backbone, runtime.dtype)
    return backbone.to(runtime.device, runtime.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _create_backbone(preprocessing: Preprocessing, state: StateDict) -> Backbone:
    architecture_name = preprocessing.name.partition(".")[0]
    if architecture_name in ARCHITECTURES:
        return ConvNeXt(preprocessing, ARCHITECTURES[architecture_name], state)
    backbone = TimmBackbone(preprocessing)
    backbone.model.load_state_dict(state, assign=True)
    return backbone
