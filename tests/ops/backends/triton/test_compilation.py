"""Offline compilation of every kernel. The interpreter accepts code that the compiler rejects."""

import os
import re
import sys
from pathlib import Path

import pytest
from projects import ROOT, run_command

pytest.importorskip("triton")


@pytest.mark.parametrize("capability", [pytest.param(80, marks=pytest.mark.slow), 90], ids="triton-sm_{}".format)
def test_every_kernel_compiles(capability):
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": str(ROOT / "lib")}
    script = Path(__file__).with_name("compile_kernels.py")
    compiled = run_command(ROOT, sys.executable, script, capability, env=environment).stdout.split()
    defined = {
        f"matfuse.ops.backends.triton.{path.stem}.{name}"
        for path in (ROOT / "lib/matfuse/ops/backends/triton").glob("*.py")
        for name in re.findall(r"@triton\.jit.*\ndef (\w+_kernel)\(", path.read_text())
    }
    assert defined
    assert set(compiled) == defined
