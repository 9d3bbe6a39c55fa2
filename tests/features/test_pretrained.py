import pytest
import safetensors.torch
import timm
import torch
from projects import TINY_BACKBONE

from matfuse.errors import MatfuseError
from matfuse.features.pretrained import BackboneSettings, check_backbone, load_pretrained_backbone


@pytest.fixture(scope="module")
def weights_path(tmp_path_factory):
    """Random weights, which differ from those on the Hub."""
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    safetensors.torch.save_file(timm.create_model(TINY_BACKBONE).state_dict(), path)
    return path


def test_weights_are_read_from_a_local_file(weights_path):
    backbone = load_pretrained_backbone(BackboneSettings(name=TINY_BACKBONE, weights=str(weights_path)))
    expected = safetensors.torch.load_file(weights_path)
    assert all(torch.equal(value, expected[key]) for key, value in backbone.model.state_dict().items())


def test_weights_of_another_architecture_are_an_error(weights_path):
    with pytest.raises(MatfuseError, match=r"no tensor stem\.0\.weight of shape \(96, 3, 4, 4\)"):
        load_pretrained_backbone(BackboneSettings(name="convnext_tiny", weights=str(weights_path)))


def test_failed_download_names_the_offline_setting(monkeypatch):
    def refuse_connection(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(timm.models._builder, "load_state_dict_from_hf", refuse_connection)
    with pytest.raises(MatfuseError, match=r"could not be downloaded \(ConnectionError\).*backbone\.weights"):
        load_pretrained_backbone(BackboneSettings(name=TINY_BACKBONE))


def test_weights_of_a_deeper_architecture_are_an_error(weights_path, tmp_path):
    state = safetensors.torch.load_file(weights_path) | {"stages.2.blocks.6.gamma": torch.ones(160)}
    safetensors.torch.save_file(state, tmp_path / "deeper")
    with pytest.raises(MatfuseError, match=r"unexpected tensor stages\.2\.blocks\.6\.gamma"):
        load_pretrained_backbone(BackboneSettings(name=TINY_BACKBONE, weights=str(tmp_path / "deeper")))


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("vit_small_patch14_dinov2.lvd142m", 160, "backbone.size must be a multiple of 28 .* got 160"),
        (TINY_BACKBONE, 168, "backbone.size must be a multiple of 32 .* got 168"),
        ("resnet18.a1_in1", 160, "backbone.name: .* Did you mean 'resnet18.a1_in1k'"),
        ("inception_v3", 160, "backbone.name: inception_v3 .* at stride 4"),
        ("pit_ti_224.in1k", 224, "backbone.name: pit_ti_224.in1k .* 3 feature levels"),
    ],
)
def test_unusable_backbone_is_refused(name, size, message):
    with pytest.raises(MatfuseError, match=message):
        check_backbone(BackboneSettings(name=name, size=size))
