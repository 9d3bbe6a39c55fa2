"""Settings shared by the baseline models."""

from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from matfuse.config import lowercase_keys, validate_settings
from matfuse.models.points import PointSettings
from matfuse.transforms.cloud import PointCount


class BaselineSettings(PointSettings):
    epochs: PositiveInt = 20
    learning_rate: PositiveFloat = 0.02
    points: PointCount = 256
    normalize_image: bool = False  # As in files from before this setting existed.


class BaselineSectionSettings(BaselineSettings):
    """The `train_baseline` section. `overrides` maps a baseline's name to its differences from the shared values."""

    overrides: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def apply_overrides(self, name: str) -> BaselineSettings:
        """Return the settings of the baseline `name`."""
        values = self.model_dump(exclude={"overrides"}) | lowercase_keys(self.overrides.get(name, {}))
        return validate_settings(BaselineSettings, values, "", f"train_baseline.overrides.{name}")
