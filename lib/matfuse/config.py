"""The base class of all settings, their validation, and the reader of params.yaml."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML

from matfuse.errors import MatfuseError, wrap_read_errors

Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
VoxelSize = Annotated[float, Field(ge=0.001)]


class Settings(BaseModel):
    """Immutable settings. Keys are case-insensitive, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        lowercased = lowercase_keys(values)
        for key in lowercased:
            if key not in cls.model_fields:
                raise ValueError(f"there is no setting '{key}'. {format_suggestion(key, list(cls.model_fields))}")
        return lowercased


def lowercase_keys(values: Mapping[Any, Any]) -> dict[str, Any]:
    lowercased = {str(key).strip().lower(): value for key, value in values.items()}
    if len(lowercased) < len(values):
        raise ValueError(f"two of the keys {', '.join(map(str, values))} differ only in letter case.")
    return lowercased


def format_suggestion(value: str, choices: list[str]) -> str:
    """A sentence that suggests the choice most similar to `value`, or lists all `choices` if none is similar."""
    matches = difflib.get_close_matches(value, choices, n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(choices)}."


def validate_settings[S: Settings](settings_class: type[S], values: Any, source: str, section: str = "") -> S:
    """Parse `values`, which come from `section` of `source`. The error has one line per invalid setting."""
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        lines = []
        for details in error.errors():
            key = ".".join(filter(None, [section, *map(str, details["loc"])]))
            lines.append(": ".join(filter(None, [source, key, _format_cause(details)])))
        raise MatfuseError("\n".join(lines)) from None


def _format_cause(details: Mapping[str, Any]) -> str:
    """Reword one entry of pydantic's `ValidationError.errors()`."""
    message: str = details["msg"]
    if details["type"] == "missing":
        return "this setting is missing."
    if details["type"] == "value_error":
        return message.removeprefix("Value error, ")
    return f"{message[0].lower()}{message[1:]}, got {details['input']!r}."


def read_params(path: Path) -> dict[str, Any]:
    with wrap_read_errors(path, "YAML settings"):
        values = YAML(typ="safe").load(path)
        if not isinstance(values, dict):
            raise ValueError("expected a mapping of `key: value` lines")
        return lowercase_keys(values)
