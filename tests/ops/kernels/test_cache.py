"""Where compiled kernels are cached, and when they are reused. Each kernel call runs in a new process."""

import os
import shutil
import sys

import pytest
from projects import ROOT, run_command

SCRIPT = """
import numpy as np
from matfuse.ops.kernels.segments import sum_segments

assert sum_segments(np.float32([[1], [2], [4]]), np.array([0, 1, 0]), 2).tolist() == [[5], [2]]
print("loaded" if sum_segments.stats.cache_hits else "compiled")
"""


def copy_package(directory):
    shutil.copytree(ROOT / "lib/matfuse", directory / "matfuse", ignore=shutil.ignore_patterns("__pycache__"))
    return directory


def call_kernel(site_directory, home, **variables):
    """Return whether the kernel was "compiled" or "loaded"."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    env |= {name: str(value) for name, value in (variables | {"HOME": home}).items()}
    return run_command(site_directory, sys.executable, "-c", SCRIPT, env=env).stdout.strip()


def test_cache_is_shared_between_checkouts_until_any_kernel_file_changes(tmp_path):
    assert call_kernel(ROOT / "lib", tmp_path / "home") == "compiled"
    assert call_kernel(copy_package(tmp_path), tmp_path / "home") == "loaded"
    with (tmp_path / "matfuse/ops/kernels/matmul.py").open("a") as file:
        file.write("# Edited.\n")
    assert call_kernel(tmp_path, tmp_path / "home") == "compiled"


def test_numba_cache_dir_is_used_with_one_entry_per_target(tmp_path):
    for target in ({}, {"NUMBA_CPU_FEATURES": ""}):
        assert call_kernel(ROOT / "lib", tmp_path / "home", NUMBA_CACHE_DIR=tmp_path / "cache", **target) == "compiled"
    assert len(list((tmp_path / "cache").rglob("*sum_segments*.nbc"))) == 2
    assert not list((tmp_path / "home").rglob("*.nbc"))


def test_kernel_runs_when_no_cache_directory_is_writable(tmp_path):
    """Regular files block the directories, because root ignores permissions."""
    (copy_package(tmp_path) / "matfuse/ops/kernels/__pycache__").touch()
    (tmp_path / "file").touch()
    assert call_kernel(tmp_path, tmp_path / "file/home") == "compiled"
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(("features", "expected"), [("+avx2,+avx512f", "True"), ("+avx2,-avx512f", "False")])
def test_tile_sizes_follow_the_features_in_the_cache_key(features, expected):
    script = "from matfuse.ops.kernels.simd import HAS_AVX512; print(HAS_AVX512)"
    result = run_command(ROOT / "lib", sys.executable, "-c", script, env=os.environ | {"NUMBA_CPU_FEATURES": features})
    assert result.stdout.strip() == expected
