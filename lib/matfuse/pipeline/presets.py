"""Write the default settings, overridden by a preset, into `params.yaml`."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from matfuse.config import format_suggestion, read_params, validate_settings
from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.atomic import write_bytes
from matfuse.pipeline.params import Params


def apply_preset(name: str, params_path: Path) -> None:
    """`name` is `default` or a file's stem in `presets/` beside `params_path`. Comments and `data` are preserved."""
    yaml = _create_round_trip_yaml()
    with wrap_read_errors(params_path, "YAML settings"):
        document = yaml.load(params_path) or {}
    values = _read_preset(name, params_path.parent / "presets").model_dump(mode="json")
    values["data"] = document.get("data", values["data"])
    _update_document(document, values)
    buffer = io.BytesIO()
    yaml.dump(document, buffer)
    write_bytes(params_path, buffer.getvalue())


def _create_round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.width = 1000
    yaml.default_flow_style = None
    yaml.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _read_preset(name: str, directory: Path) -> Params:
    preset_paths = {path.stem: path for path in sorted(directory.glob("*.yaml"))}
    if name in preset_paths:
        return validate_settings(Params, read_params(preset_paths[name]), str(preset_paths[name]))
    if name == "default":
        return Params()
    raise MatfuseError(f"There is no preset '{name}'. {format_suggestion(name, [*preset_paths, 'default'])}")


def _update_document(document: dict[str, Any], values: dict[str, Any]) -> None:
    """Make `document` equal to `values` in place, so that its comments and its unchanged scalars keep their form."""
    for key in [key for key in document if key not in values]:
        del document[key]
    for key, value in values.items():
        current = document.get(key)
        if isinstance(value, dict) and isinstance(current, dict):
            _update_document(current, value)
        elif key in document and current == value:
            continue
        elif isinstance(value, list) and isinstance(current, list):
            current.clear()
            current.extend(value)
        else:
            document[key] = value
