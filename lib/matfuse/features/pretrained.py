"""The `backbone` settings, and the pretrained timm model that they select."""

import math
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from matfuse.config import Fraction, Settings, format_suggestion
from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.weights import StateDict
from matfuse.models.settings import TrainingSettings
from matfuse.nets.backbone import STAGE_COUNT, Preprocessing
from matfuse.nets.timm_backbone import TimmBackbone

Scale = Annotated[float, Field(gt=0, le=1)]


class FinetuneSettings(TrainingSettings):
    stages: Annotated[int, Field(ge=0, le=4)] = 0
    drop_path: Fraction = 0.1
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 0.0002
    label_smoothing: Fraction = 0.1


class BackboneSettings(Settings):
    name: Annotated[str, Field(pattern=r"^(timm/)?[\w.-]+$")] = "convnext_tiny.fb_in22k_ft_in1k"
    weights: str | None = None
    size: Annotated[int, Field(ge=64, le=512)] = 160
    map_scale: Scale = 0.6
    fast_map_scale: Scale = 0.3
    finetune: FinetuneSettings = FinetuneSettings()


def check_backbone(settings: BackboneSettings) -> None:
    """Raise an error unless `settings` give the feature maps that the stores need. This loads no weights."""
    preprocessing = _resolve_preprocessing(settings)
    strides = _trace_strides(settings, _get_native_preprocessing(preprocessing), "backbone.name")
    cell_stride = strides[2]
    if any(cell_stride % stride for stride in strides[:2]) or strides[3] not in (cell_stride, 2 * cell_stride):
        raise MatfuseError(
            f"backbone.name: {preprocessing.name} has the strides {strides}. The first two must divide the third, and "
            "the fourth must be the third or twice the third. Choose another model."
        )
    if settings.size % (2 * cell_stride):
        raise MatfuseError(
            f"backbone.size must be a multiple of {2 * cell_stride} for {preprocessing.name}, got {settings.size}."
        )
    _trace_strides(settings, preprocessing, "backbone.size")


def load_pretrained_backbone(settings: BackboneSettings) -> TimmBackbone:
    """Load the weights from the file `settings.weights` or, if that is None, from the Hugging Face Hub."""
    check_backbone(settings)
    preprocessing = _resolve_preprocessing(settings)
    options = {"pretrained": True, **_get_finetuning_options(settings)}
    if settings.weights:
        with wrap_read_errors(settings.weights, f"safetensors weights of {preprocessing.name}"):
            state = safetensors.torch.load(Path(settings.weights).read_bytes())
            _check_state(state, preprocessing)
        backbone = TimmBackbone(preprocessing, pretrained_cfg_overlay={"state_dict": state}, **options)
    else:
        try:
            backbone = TimmBackbone(preprocessing, **options)
        except Exception as error:  # The Hub client's exceptions have no common base class.
            raise MatfuseError(
                f"The weights of {preprocessing.name} could not be downloaded ({type(error).__name__}). Connect to the "
                "Hugging Face Hub, or set backbone.weights to a copy of its model.safetensors."
            ) from error
    return backbone.to(memory_format=torch.channels_last)


def _resolve_preprocessing(settings: BackboneSettings) -> Preprocessing:
    """Look up the input normalisation of `settings.name` in timm's registry."""
    import timm

    name = settings.name.removeprefix("timm/")
    names = [*timm.list_pretrained(), *timm.list_models(pretrained=settings.weights is None, include_tags=False)]
    if name not in names:
        raise MatfuseError(f"backbone.name: timm has no pretrained model '{name}'. {_suggest_name(name, names)}")
    config: Any = timm.get_pretrained_cfg(name)
    return Preprocessing(name, settings.size, list(config.mean), list(config.std))


def _suggest_name(name: str, names: list[str]) -> str:
    if get_close_matches(name, names):
        return format_suggestion(name, names)
    return "Choose from `timm.list_pretrained()`."


def _get_native_preprocessing(preprocessing: Preprocessing) -> Preprocessing:
    """Return `preprocessing` with the input size that the model was pretrained at."""
    import timm

    config: Any = timm.get_pretrained_cfg(preprocessing.name)
    return replace(preprocessing, size=config.input_size[-1])


def _get_finetuning_options(settings: BackboneSettings) -> dict[str, Any]:
    """Some models have no stochastic depth, so the option is passed only if it is used."""
    finetune = settings.finetune
    return {"drop_path_rate": finetune.drop_path} if finetune.stages and finetune.drop_path else {}


def _trace_strides(settings: BackboneSettings, preprocessing: Preprocessing, key: str) -> list[int]:
    """Return the strides, after a forward pass on the meta device has confirmed them. An error names `key`."""
    size = preprocessing.size
    try:
        with torch.device("meta"), torch.no_grad():
            backbone = TimmBackbone(preprocessing, **_get_finetuning_options(settings)).eval()
            stages = backbone.run_stages(torch.empty(1, 3, size, size), STAGE_COUNT)
        for stage, width, stride in zip(stages, backbone.widths, backbone.strides, strict=True):
            shape = tuple(stage.feature_map.shape[1:])
            if shape not in [(width, side, side) for side in (size // stride, math.ceil(size / stride))]:
                raise ValueError(f"a feature map has shape {shape}, expected {width} channels at stride {stride}")
    except Exception as error:  # timm's models reject options and sizes with exceptions of many types.
        raise MatfuseError(
            f"{key}: {preprocessing.name} does not give four feature maps at {size} pixels: {error}. "
            f"Choose another value of {key}."
        ) from error
    return backbone.strides


def _check_state(state: StateDict, preprocessing: Preprocessing) -> None:
    """Raise a ValueError if `state` belongs to another architecture. timm would skip missing and extra tensors."""
    remedy = "Set backbone.name to the model that these weights belong to."
    with torch.device("meta"):
        model = TimmBackbone(_get_native_preprocessing(preprocessing)).model
    expected_state = model.state_dict()
    for key, expected in expected_state.items():
        if key not in state or state[key].shape != expected.shape:
            raise ValueError(f"it has no tensor {key} of shape {tuple(expected.shape)}. {remedy}")
    module_names = {key.partition(".")[0] for key in expected_state}
    for key in sorted(state.keys() - expected_state.keys() - dict(model.named_buffers()).keys()):
        if key.partition(".")[0] in module_names:
            raise ValueError(f"it has an unexpected tensor {key}. {remedy}")
