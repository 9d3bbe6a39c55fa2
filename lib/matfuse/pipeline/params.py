"""The schema of `params.yaml`, with the constraints between its sections."""

from typing import Any, Self

from pydantic import field_validator, model_validator

from matfuse.config import Seed, Settings, format_suggestion
from matfuse.datasets.demo.render import DemoSettings
from matfuse.datasets.settings import DataSettings
from matfuse.evaluation.robustness import EvaluateSettings
from matfuse.features.groups import FuseSettings
from matfuse.features.image import ImageSettings
from matfuse.features.pretrained import BackboneSettings
from matfuse.models.baseline import BaselineSectionSettings
from matfuse.models.fusion import FusionSettings
from matfuse.models.geometry import GeometrySettings
from matfuse.models.registry import BASELINES
from matfuse.models.texture import TextureSettings
from matfuse.runtime import RuntimeSettings
from matfuse.transforms.cloud import CloudSettings


class Params(Settings):
    seed: Seed = 0
    baselines: tuple[str, ...] = ()
    data: DataSettings = DataSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    demo: DemoSettings = DemoSettings()
    project: CloudSettings = CloudSettings()
    backbone: BackboneSettings = BackboneSettings()
    extract_2d: ImageSettings = ImageSettings(relief_image="bands")
    train_texture: TextureSettings = TextureSettings(solver="ridge")
    train_geometry: GeometrySettings = GeometrySettings(solver="ridge")
    fuse: FuseSettings = FuseSettings()
    train_fusion: FusionSettings = FusionSettings(solver="ridge", width=1024)
    train_baseline: BaselineSectionSettings = BaselineSectionSettings(normalize_image=True)
    evaluate: EvaluateSettings = EvaluateSettings()

    @field_validator("baselines", "train_baseline")
    @classmethod
    def _check_baseline_names(cls, value: Any) -> Any:
        for name in value if isinstance(value, tuple) else value.overrides:
            if name not in BASELINES:
                raise ValueError(f"there is no baseline '{name}'. {format_suggestion(name, list(BASELINES))}")
        return value

    @model_validator(mode="after")
    def _check_point_counts(self) -> Self:
        point_counts = {"train_geometry": self.train_geometry.points}
        for name in (*self.baselines, *self.train_baseline.overrides):
            point_counts[f"train_baseline ({name})"] = self.train_baseline.apply_overrides(name).points
        for section, point_count in point_counts.items():
            if point_count > self.project.points:
                raise ValueError(
                    f"{section}: points must be at most project.points ({self.project.points}), got {point_count}."
                )
        return self

    @model_validator(mode="after")
    def _check_relief_stages(self) -> Self:
        weights_by_section = {"train_fusion": self.train_fusion.relief_stages}
        if self.train_geometry.is_closed_form:
            weights_by_section["train_geometry"] = self.train_geometry.relief_stages
        for section, weights in weights_by_section.items():
            if any(weights[self.extract_2d.relief_stages :]):
                raise ValueError(
                    f"{section}.relief_stages must be 0 after the first {self.extract_2d.relief_stages} stages "
                    f"(extract_2d.relief_stages), got {list(weights)}."
                )
        return self

    @model_validator(mode="after")
    def _check_fusion_inputs(self) -> Self:
        geometry, fusion = self.train_geometry, self.train_fusion
        if fusion.folds not in (0, geometry.folds):
            raise ValueError(
                f"train_fusion.folds must be 0 or train_geometry.folds ({geometry.folds}), got {fusion.folds}. "
                "Each fold of fusion reads the geometry network that held out the same groups."
            )
        if geometry.refit and not fusion.refit:
            raise ValueError(
                "train_fusion.refit must be true if train_geometry.refit is, since fusion must be trained on the "
                "features of the final geometry network. Set both to the same value."
            )
        return self
