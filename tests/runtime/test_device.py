import pytest
import torch

from matfuse.errors import MatfuseError
from matfuse.runtime import RuntimeSettings, resolve_runtime


@pytest.mark.parametrize(
    ("precision", "capabilities", "expected"),
    [
        ("auto", {"avx512_f": True, "avx512_bf16": True}, torch.bfloat16),
        ("auto", {"avx512_f": True, "avx512_bf16": False}, torch.float32),
        ("auto", {"neon": True}, torch.float32),
        ("float32", {"avx512_bf16": True}, torch.float32),
        ("bfloat16", {"avx512_bf16": False}, torch.bfloat16),
    ],
)
def test_auto_precision_is_bfloat16_only_with_native_support(monkeypatch, precision, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert resolve_runtime(RuntimeSettings(device="cpu", precision=precision)).dtype == expected


def test_cuda_without_a_gpu_is_an_error_and_auto_selects_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_runtime(RuntimeSettings(device="auto")).device.type == "cpu"
    with pytest.raises(MatfuseError, match="detects no GPU"):
        resolve_runtime(RuntimeSettings(device="cuda"))
