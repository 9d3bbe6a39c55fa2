import os
import subprocess
import sys

import pytest
from projects import ROOT

# OpenMP reads its environment when PyTorch loads it, and prints what it read.
ENTRY_POINTS = {
    "stage": "import stages.train_texture",
    "command": "import sys; from matfuse.cli.app import main; sys.argv[1:] = ['predict', 'missing', '.']; main()",
}


def read_openmp_settings(code):
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key} | {
        "OMP_DISPLAY_ENV": "verbose"
    }
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True)
    return result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="GOMP_SPINCOUNT belongs to GNU OpenMP")
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_openmp_threads_do_not_spin(entry_point):
    assert "GOMP_SPINCOUNT = '0'" in read_openmp_settings(ENTRY_POINTS[entry_point])
