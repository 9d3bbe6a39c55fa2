"""One small model of each family, with random weights from a local file."""

from functools import partial

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from timm.models.swin_transformer import _cfg, _create_swin_transformer
from torch.nn.functional import avg_pool2d, interpolate

from matfuse.features.backbone import create_frozen_backbone, write_backbone
from matfuse.features.image import extract_image_features
from matfuse.features.pretrained import BackboneSettings, load_pretrained_backbone
from matfuse.features.tiles import extract_color_parts
from matfuse.io.weights import read_weights
from matfuse.runtime import Runtime
from matfuse.structures.frame import Frame
from matfuse.training.finetuning import FinetuningNet

SIZE = 96
VIT = "test_vit.r160_in1k"  # 6 blocks. Its position embedding is for 160 pixels.
STAGE_MODULES = {
    "test_convnext.r160_in1k": [["stages.0"], ["stages.1"], ["stages.2"], ["stages.3"]],
    "test_resnet.r160_in1k": [["layer1"], ["layer2"], ["layer3"], ["layer4"]],
    "swin_narrow": [["layers.0"], ["layers.1"], ["layers.2"], ["layers.3"]],
    VIT: [["blocks.0"], ["blocks.1", "blocks.2"], ["blocks.3"], ["blocks.4", "blocks.5", "norm"]],
}

default_cfgs = {"swin_narrow": _cfg()}  # `register_model` reads this name.


@timm.models.register_model
def swin_narrow(pretrained=False, **options):
    """timm has no small Swin."""
    sizes = {"embed_dim": 8, "depths": (2, 2, 2, 2), "num_heads": (1, 2, 2, 4)}
    return _create_swin_transformer("swin_narrow", pretrained, **sizes, **options)


@pytest.fixture(scope="module", params=STAGE_MODULES)
def settings(request, tmp_path_factory):
    """Norms and layer scales are random too, since their initial values would hide errors."""
    torch.manual_seed(0)
    model = timm.create_model(request.param).requires_grad_(False)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.uniform_(-0.5, 1)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    safetensors.torch.save_file(model.state_dict(), path)
    return BackboneSettings(name=request.param, weights=str(path), size=SIZE)


def compute_timm_stages(settings, color):
    """Return each stage's feature map (C, H, W), and its class token or None."""
    create_model = partial(timm.create_model, settings.name, True, pretrained_cfg_overlay={"file": settings.weights})
    config = timm.get_pretrained_cfg(settings.name)
    image = (torch.from_numpy(color) / 255 - torch.tensor(config.mean)) / torch.tensor(config.std)
    x = interpolate(image.permute(2, 0, 1)[None], SIZE, mode="bicubic")
    if settings.name == VIT:
        model = create_model(dynamic_img_size=True).eval()
        stages = model.get_intermediate_layers(x, [0, 2, 3, 5], reshape=True, return_prefix_tokens=True, norm=True)
        return [(feature_map[0], tokens[0, 0]) for feature_map, tokens in stages]
    if settings.name == "swin_narrow":
        return [
            (stage[0].permute(2, 0, 1), None) for stage in create_model(features_only=True, img_size=SIZE).eval()(x)
        ]
    return [(stage[0], None) for stage in create_model(features_only=True).eval()(x)[-4:]]


@torch.no_grad()
def test_features_from_the_weights_file_match_timm(settings, tmp_path):
    color = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    write_backbone(tmp_path / "backbone", load_pretrained_backbone(settings), {})
    states, metadata = read_weights(tmp_path / "backbone", "backbone")
    backbone = create_frozen_backbone(states["backbone"], metadata, Runtime(torch.device("cpu"), torch.float32))
    fields = ["color_1", "color_2", "color_3", "color_4", "grid", "grid_last"]
    (record,) = extract_image_features(backbone, [Frame(color, None, None)], [], 1, fields)

    stages = compute_timm_stages(settings, color)
    assert_close = partial(np.testing.assert_allclose, rtol=2e-3, atol=2e-3)
    for field, (feature_map, class_token) in zip(fields, stages, strict=False):
        rows = [feature_map.mean((1, 2)), feature_map.std((1, 2), correction=0), class_token]
        assert_close(record[field][0], torch.stack([row for row in rows if row is not None]))
    third, last = stages[2][0], stages[3][0]
    assert record["grid"].shape == (6, 6, sum(len(feature_map) for feature_map, _ in stages[:3]))
    assert_close(record["grid"][..., -len(third) :], third.permute(1, 2, 0))
    assert_close(record["grid_last"], avg_pool2d(last, 2 if settings.name == VIT else 1).permute(1, 2, 0))


@torch.no_grad()
def test_later_stages_do_not_run(settings):
    backbone = load_pretrained_backbone(settings)
    third_stage = backbone.model.get_submodule(STAGE_MODULES[settings.name][2][0])
    third_stage.register_forward_hook(lambda *_: pytest.fail("the third stage ran"))
    assert len(backbone(torch.zeros(1, 100, 100, 3, dtype=torch.uint8), 2)) == 2


@pytest.mark.parametrize("stage_count", [2, 4])
def test_finetuning_changes_only_the_last_stages(settings, stage_count):
    backbone = load_pretrained_backbone(settings)
    buffers = [buffer.clone() for buffer in backbone.buffers()]
    network = FinetuningNet(backbone, stage_count, num_classes=3).train()
    network(torch.randint(256, (2, 100, 100, 3), dtype=torch.uint8)).square().sum().backward()

    prefixes = tuple(f"{module}." for stage in STAGE_MODULES[settings.name][-stage_count:] for module in stage)
    parameters = dict(backbone.model.named_parameters())
    expected = [name for name in parameters if name.startswith(prefixes)]
    assert [name for name, parameter in parameters.items() if parameter.grad is not None] == expected
    assert all(map(torch.equal, backbone.buffers(), buffers))


def test_scaled_backbone_gives_the_stages_that_divide_its_input(settings, tmp_path):
    write_backbone(tmp_path / "backbone.safetensors", load_pretrained_backbone(settings), {})
    states, metadata = read_weights(tmp_path / "backbone.safetensors", "backbone")
    backbone = create_frozen_backbone(states["backbone"], metadata, Runtime(torch.device("cpu"), torch.float32), 0.5)
    parts = extract_color_parts(backbone, torch.zeros(1, 100, 100, 3, dtype=torch.uint8))
    expected_sides = {VIT: [3, 3, 3, 3], "swin_narrow": [16, 8, 4, 2]}.get(settings.name, [12, 6, 3])
    assert parts.pop("appearance").feature_map.shape[-1] == (100 if settings.name == VIT else expected_sides[0])
    assert [part.feature_map.shape[-1] for part in parts.values()] == expected_sides
