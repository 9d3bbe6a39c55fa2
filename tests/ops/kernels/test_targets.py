"""Tile sizes depend on the target CPU. The other tests run the host's; these run the rest in a subprocess."""

import os
import sys

import pytest
from projects import ROOT, run_command

from matfuse.ops.kernels.simd import HAS_AVX512

pytestmark = pytest.mark.slow


def run_kernel_tests(cache_directory, preamble, **variables):
    """Run `preamble`, then the brute-force tests of the kernels that have tiles."""
    arguments = ["--noconftest", "tests/ops/kernels/test_agc.py", "tests/ops/kernels/test_kdtree.py"]
    script = (
        "import pytest, torch; from matfuse.ops.kernels import simd; torch.manual_seed(0); "
        f"{preamble}; raise SystemExit(pytest.main({arguments}))"
    )
    variables |= {"NUMBA_CACHE_DIR": str(cache_directory), "PYTHONPATH": str(ROOT / "lib")}
    run_command(ROOT, sys.executable, "-c", script, env=os.environ | variables)


@pytest.mark.skipif(not HAS_AVX512, reason="the other tests already run AVX2's tile sizes on this CPU")
def test_kernels_compiled_for_avx2_match_brute_force(tmp_path):
    run_kernel_tests(tmp_path, "assert not simd.HAS_AVX512", NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma")


@pytest.mark.skipif(HAS_AVX512, reason="the other tests already run AVX-512's tile sizes on this CPU")
def test_avx512_tile_sizes_match_brute_force(tmp_path):
    """LLVM splits the wide vectors into the host's registers."""
    run_kernel_tests(tmp_path, "simd.HAS_AVX512 = True")
