"""The `data` section of params.yaml."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from matfuse.config import Settings

SplitFraction = Annotated[float, Field(gt=0, lt=1)]


class DataSettings(Settings):
    path: Annotated[str, Field(min_length=1)] = "data/demo"
    depth_scale: PositiveFloat | None = None
    patch_degrees: Annotated[float, Field(ge=1, le=120)] = 14.25
    validation_fraction: SplitFraction = 0.2
    test_fraction: SplitFraction = 0.25
