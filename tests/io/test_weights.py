import json

import pytest
import safetensors.torch
import torch

from matfuse.errors import MatfuseError
from matfuse.io.weights import read_weights, write_weights

CORRUPTIONS = {
    "truncated": lambda content: content[:-9],
    "altered weight": lambda content: content[:-1] + b"\1",
    "other format": lambda content: b"not a model",
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_file_is_rejected_by_name(tmp_path, corruption):
    path = tmp_path / "m.safetensors"
    write_weights(path, "model", {"net": {"w": torch.ones(50)}}, {})
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    with pytest.raises(MatfuseError, match=r"m\.safetensors cannot be read"):
        read_weights(path, "model")


def test_newer_format_version_asks_for_an_upgrade(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "m", {"matfuse": json.dumps({"kind": "model", "format": 3})})
    with pytest.raises(MatfuseError, match=r"format version 3.*Upgrade"):
        read_weights(tmp_path / "m", "model")
