"""The pipeline packs blocks only on AVX-512. These tests pack them on any CPU that has oneDNN."""

import copy

import pytest
import timm
import torch

from matfuse.nets.packed import PackedMlp, pack_blocks

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")

CONVNEXT = "convnext_tiny"
VIT = "vit_small_patch14_dinov2"
BLOCK_COUNT = 4


def create_model(name, **options):
    """A small model with random parameters. timm's initial layer scale would hide any error in a block."""
    if name == VIT:
        options |= {"depth": BLOCK_COUNT, "embed_dim": 48, "num_heads": 3, "img_size": (70, 42)}
    else:
        options |= {"depths": (1, 1, 1, 1), "dims": (16, 32, 48, 64)}
    model = timm.create_model(name, **options)
    for parameter in model.requires_grad_(False).parameters():
        parameter.normal_(std=0.3)
    return model.eval().to(memory_format=torch.channels_last)


def count_packed_blocks(model):
    return sum(isinstance(module, PackedMlp) for module in model.modules())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (CONVNEXT, {}),
        (CONVNEXT, {"conv_mlp": True}),
        (VIT, {}),
        (VIT, {"init_values": 0, "qkv_bias": False, "proj_bias": False}),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_packed_blocks_match_timm(name, options, dtype, tolerance):
    if dtype == torch.bfloat16 and torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip("oneDNN needs AVX-512 for bfloat16")
    model = create_model(name, **options)
    packed = copy.deepcopy(model)
    pack_blocks(packed, dtype)
    x = torch.randn(2, 3, 70, 42).to(memory_format=torch.channels_last)
    expected = model.forward_features(x)
    assert count_packed_blocks(packed) == BLOCK_COUNT
    assert (packed.to(dtype).forward_features(x.to(dtype)) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("convnextv2_tiny", {}),
        (CONVNEXT, {"act_layer": "gelu_tanh"}),
        (CONVNEXT, {"norm_layer": "rmsnorm2d", "conv_mlp": True}),
        (VIT, {"act_layer": "quick_gelu"}),
        (VIT, {"qk_norm": True}),
        (VIT, {"scale_attn_norm": True}),
        (VIT, {"scale_mlp_norm": True}),
    ],
)
def test_blocks_of_other_architectures_are_not_packed(name, options):
    model = create_model(name, **options)
    pack_blocks(model, torch.float32)
    assert count_packed_blocks(model) == 0
