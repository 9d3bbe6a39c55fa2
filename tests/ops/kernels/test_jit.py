import sys

from projects import ROOT, run_command

SCRIPT = """
import os, warnings
import numba, torch

def get_state():
    settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return settings, dict(os.environ), list(warnings.filters), torch.get_num_threads()

before = get_state()
import matfuse.ops.backends.numba
assert get_state() == before
try:
    print(numba.threading_layer())
except ValueError:
    print("not initialised")
"""


def test_import_changes_no_global_setting_and_starts_no_thread_pool():
    assert run_command(ROOT / "lib", sys.executable, "-c", SCRIPT).stdout.strip() == "not initialised"
