"""Weights files: safetensors with a JSON header. The tensors of each network have keys `<network>/<name>`."""

import hashlib
from collections import defaultdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from matfuse.errors import wrap_read_errors
from matfuse.io.atomic import write_bytes
from matfuse.io.header import HEADER_KEY, Metadata, parse_header, serialize_header

StateDict = dict[str, Tensor]


def compute_checksum(state: StateDict) -> str:
    """The SHA-256 of the names and bytes of the tensors, in order of name."""
    digest = hashlib.sha256()
    for name in sorted(state):
        digest.update(name.encode())
        digest.update(state[name].detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_weights(path: Path, kind: str, networks: dict[str, StateDict], metadata: Metadata) -> None:
    tensors = {
        f"{network}/{name}": tensor.detach().cpu().contiguous()
        for network, state in networks.items()
        for name, tensor in state.items()
    }
    header = serialize_header(kind, {**metadata, "checksum": compute_checksum(tensors)})
    write_bytes(path, safetensors.torch.save(tensors, {HEADER_KEY: header}))


def read_weights(path: Path, kind: str) -> tuple[dict[str, StateDict], Metadata]:
    """Return each network's state dict and the metadata, after verifying `kind` and the checksum."""
    with wrap_read_errors(path, f"a matfuse {kind}"), safetensors.safe_open(path, "pt") as file:
        metadata = parse_header((file.metadata() or {}).get(HEADER_KEY), kind, path)
        # The tensors are memory-mapped. Cloning them lets the file be replaced while the network is in use.
        tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if compute_checksum(tensors) != metadata.pop("checksum"):
            raise ValueError("checksum mismatch; the file is corrupt. Restore it, or run `dvc repro`.")
    networks: dict[str, StateDict] = defaultdict(dict)
    for key, tensor in tensors.items():
        network, name = key.split("/")
        networks[network][name] = tensor
    return dict(networks), metadata
