"""One module for each stage, run as `python -m stages.name`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# An experiment runs in a copy of the project. It must import that copy's library, not the installed one.
sys.path.insert(0, str(ROOT / "lib"))

from matfuse.threads import limit_spin_waiting  # noqa: E402

limit_spin_waiting()
