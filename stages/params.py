"""Read a stage's parameters from `params.yaml` and from its command line."""

import sys
from typing import Any

from matfuse.config import Seed, Settings, read_params, validate_settings
from matfuse.errors import MatfuseError
from stages import paths


class _SeedSettings(Settings):
    seed: Seed


def read_value(key: str) -> Any:
    values = read_params(paths.PARAMS)
    if key not in values:
        raise MatfuseError(
            f"{paths.PARAMS} has no key '{key}'. Add it, or restore all defaults with `matfuse preset default`."
        )
    return values[key]


def read_section[S: Settings](key: str, settings_class: type[S]) -> S:
    return validate_settings(settings_class, read_value(key), str(paths.PARAMS), key)


def read_seed() -> int:
    return validate_settings(_SeedSettings, {"seed": read_value("seed")}, str(paths.PARAMS)).seed


def get_model_name() -> str:
    """Return the first command-line argument of a stage or tool that runs once per model."""
    if len(sys.argv) < 2:
        raise MatfuseError("The model name is missing. Pass it as the first argument, such as fusion.")
    return sys.argv[1]
