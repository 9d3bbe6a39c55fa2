import pytest
import timm
import torch
from projects import TINY_BACKBONE

from matfuse import Classifier
from matfuse.features.backbone import create_frozen_backbone
from matfuse.io.store import Store
from matfuse.nets.backbone import Preprocessing
from matfuse.nets.convnext import ARCHITECTURES, ConvNeXt
from matfuse.nets.packed import PackedConvNeXtBlock
from matfuse.runtime import Runtime
from matfuse.transforms.patches import record_to_frame
from stages import paths

IMAGE_SIZE = 64


@pytest.mark.parametrize("name", [TINY_BACKBONE, "convnext_tiny.fb_in22k_ft_in1k"])  # 1x1 convolutions; linear layers.
@pytest.mark.parametrize(
    ("capability", "dtype", "min_error", "max_error"),
    [("AVX2", torch.float32, 0, 1e-4), ("AVX512", torch.float32, 0, 1e-4), ("AVX2", torch.bfloat16, 1e-3, 0.1)],
)
@torch.no_grad()
def test_frozen_backbone_matches_timm(monkeypatch, name, capability, dtype, min_error, max_error):
    """The capability is patched, so that both the packed and the plain blocks run on every processor."""
    reference = timm.create_model(name, pretrained=True).eval()
    images = torch.randint(256, (2, IMAGE_SIZE, IMAGE_SIZE, 3), dtype=torch.uint8)
    expected = reference.forward_intermediates(images.permute(0, 3, 1, 2) / 255, intermediates_only=True)[-4:]
    state = {key: value for key, value in reference.state_dict().items() if key.startswith(("stem", "stages"))}
    metadata = {"backbone": {"name": name, "size": IMAGE_SIZE, "mean": [0.0] * 3, "std": [1.0] * 3}}
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    backbone = create_frozen_backbone(state, metadata, Runtime(torch.device("cpu"), dtype))
    assert any(isinstance(module, PackedConvNeXtBlock) for module in backbone.modules()) == (capability == "AVX512")
    for (feature_map, _), expected_map in zip(backbone(images), expected, strict=True):
        assert min_error <= (feature_map - expected_map).norm() / expected_map.norm() < max_error


def test_model_trained_in_float32_uses_bfloat16_only_on_request(trained_project, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    store = Store(trained_project / paths.PATCHES)
    patches = [record_to_frame(store.read(sample)) for sample in store.samples[::16]]
    model_path = trained_project / paths.get_model_path("fusion")
    float32, auto, bfloat16 = (
        Classifier.load(model_path, "cpu", precision).predict_probabilities(patches)
        for precision in ("float32", "auto", "bfloat16")
    )
    assert (auto == float32).all()
    assert 0 < abs(bfloat16 - float32).max() < 0.05


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_convnext_has_the_parameters_and_norms_of_timm(name):
    with torch.device("meta"):
        reference = timm.create_model(name)
    del reference.head
    convnext = ConvNeXt(Preprocessing(name, IMAGE_SIZE, [], []), ARCHITECTURES[name], reference.state_dict())
    epsilons, expected = (
        {key: module.eps for key, module in network.named_modules() if isinstance(module, torch.nn.LayerNorm)}
        for network in (convnext, reference)
    )
    assert epsilons == expected
