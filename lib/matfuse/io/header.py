"""The header that every store and weights file carries."""

import json
from pathlib import Path
from typing import Any

import safetensors

from matfuse.errors import MatfuseError, wrap_read_errors

HEADER_KEY = "matfuse"

_FORMAT_VERSIONS = {"model": 2}
"""The version that each kind of file is written in, where it is not 1. Models of version 2 add the ridge solver."""

Metadata = dict[str, Any]
"""The settings that produced a file, merged with those of its inputs. The header stores it under `recipe`."""


def serialize_header(kind: str, metadata: Metadata) -> str:
    return json.dumps({"kind": kind, "format": _FORMAT_VERSIONS.get(kind, 1), "recipe": metadata}, sort_keys=True)


def read_model_metadata(path: Path) -> Metadata:
    """Read a model file's header alone, which does not import PyTorch."""
    with wrap_read_errors(path, "a matfuse model"), safetensors.safe_open(path, "numpy") as file:
        return parse_header((file.metadata() or {}).get(HEADER_KEY), "model", path)


def parse_header(text: str | None, kind: str, name: object) -> Metadata:
    if text is None:
        raise MatfuseError(f"{name} is not a matfuse {kind}.")
    header = json.loads(text)
    max_version = _FORMAT_VERSIONS.get(header["kind"], 1)
    if header["format"] > max_version:
        raise MatfuseError(
            f"{name} has format version {header['format']}, and this matfuse reads up to {max_version}. "
            "Upgrade matfuse."
        )
    if header["kind"] != kind:
        raise MatfuseError(f"{name} holds a {header['kind']}; expected a {kind}.")
    return header["recipe"]
