"""Any timm model with `forward_intermediates`, as a backbone."""

import inspect
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from matfuse.nets.backbone import STAGE_COUNT, Backbone, Preprocessing, StageOutput


class TimmBackbone(Backbone):
    """timm's model `preprocessing.name`, without its head. `options` are passed to `timm.create_model`.

    The stages of a hierarchical model (ConvNeXt, ResNet, Swin) are its last four feature levels. Those of an isotropic
    model (ViT) are the quarters of its blocks, each followed by the model's final norm. A model with a fixed input
    size is built for `preprocessing.size`, so its position embedding is resampled once, when timm loads the weights.
    """

    def __init__(self, preprocessing: Preprocessing, **options: Any) -> None:
        model = _create_model(preprocessing, options)
        levels = list(model.feature_info)
        is_isotropic = len({level["reduction"] for level in levels}) == 1
        stage_levels = _group_levels(len(levels), is_isotropic)
        super().__init__(preprocessing, [levels[indices[-1]]["reduction"] for indices in stage_levels])
        self.widths: list[int] = [levels[indices[-1]]["num_chs"] for indices in stage_levels]
        self.model = model
        self._output_levels = [indices[-1] for indices in stage_levels]
        self._first_module = levels[stage_levels[0][0]]["module"]
        self._last_modules = [levels[index]["module"] for index in self._output_levels]
        self._forward_options = {"norm": is_isotropic, "stop_early": True, "intermediates_only": True}
        if _returns_class_token(model):
            self._forward_options["return_prefix_tokens"] = True
        model.prune_intermediate_layers(self._output_levels, prune_norm=not is_isotropic)
        model.head = nn.Identity()  # Pruning keeps the layers of the head that precede the classifier.

    def run_stages(self, x: Tensor, stage_count: int) -> list[StageOutput]:
        outputs = self.model.forward_intermediates(x, self._output_levels[:stage_count], **self._forward_options)
        if "return_prefix_tokens" in self._forward_options:
            return [StageOutput(feature_map, prefix_tokens[:, 0]) for feature_map, prefix_tokens in outputs]
        return [StageOutput(feature_map) for feature_map in outputs]

    def set_input_size(self, size: int) -> None:
        """A model with a fixed input size keeps it, unless timm can resample its position embedding or its windows."""
        if not self.model.pretrained_cfg.get("fixed_input_size"):
            super().set_input_size(size)
        elif hasattr(self.model, "set_input_size"):
            size += -size % self.strides[-1]  # Attention windows must tile every stage.
            with warnings.catch_warnings(action="ignore"):  # timm's resampling of Swin's bias uses deprecated indexing.
                self.model.set_input_size(img_size=(size, size))
            super().set_input_size(size)

    def freeze_except_last_stages(self, stage_count: int) -> None:
        """Freeze the parameters of all modules that precede the last `stage_count` stages, including the stem."""
        modules = list(self.model.modules())
        if stage_count == STAGE_COUNT:
            frozen_count = modules.index(self.model.get_submodule(self._first_module))
        else:
            *_, last_frozen = self.model.get_submodule(self._last_modules[-stage_count - 1]).modules()
            frozen_count = modules.index(last_frozen) + 1
        for index, module in enumerate(modules):
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(index >= frozen_count)


def _create_model(preprocessing: Preprocessing, options: dict[str, Any]) -> Any:
    import timm

    config: Any = timm.get_pretrained_cfg(preprocessing.name)
    size_option: dict[str, Any] = {"img_size": preprocessing.size} if config.fixed_input_size else {}
    with torch.random.fork_rng(devices=[]):  # Weight initialisation must not advance the caller's generator.
        return timm.create_model(preprocessing.name, num_classes=0, **size_option, **options)


def _group_levels(level_count: int, is_isotropic: bool) -> list[range]:
    """Return the indices in timm's `feature_info` that belong to each stage."""
    if level_count < STAGE_COUNT:
        raise ValueError(f"it has {level_count} feature levels, expected at least {STAGE_COUNT}")
    if is_isotropic:
        return [range(level_count * s // STAGE_COUNT, level_count * (s + 1) // STAGE_COUNT) for s in range(STAGE_COUNT)]
    return [range(index, index + 1) for index in range(level_count - STAGE_COUNT, level_count)]


def _returns_class_token(model: Any) -> bool:
    parameters = inspect.signature(model.forward_intermediates).parameters
    return getattr(model, "cls_token", None) is not None and "return_prefix_tokens" in parameters
