"""Launch a stage on its device, in `runtime.processes` processes, with a checkpoint directory."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matfuse.runtime import Runtime, RuntimeSettings, initialize_runtime
from matfuse.runtime.checkpoints import compute_fingerprint, open_checkpoint_directory
from matfuse.runtime.distributed import is_distributed_worker
from stages import ROOT, params, paths

_LOCAL_TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


@contextmanager
def launch_stage(name: str, settings: object, input_paths: Sequence[Path]) -> Iterator[tuple[Runtime, Path]]:
    """Yield the runtime and the checkpoint directory.

    In a distributed run, the initial process instead reruns its command line under torchrun and exits with its status.
    """
    runtime_settings = params.read_section("runtime", RuntimeSettings)
    if not is_distributed_worker() and (runtime_settings.processes > 1 or "MATFUSE_LAUNCHER" in os.environ):
        launcher = shlex.split(os.environ.get("MATFUSE_LAUNCHER", "")) or _LOCAL_TORCHRUN
        command = [*launcher, f"--nproc-per-node={runtime_settings.processes}", *sys.orig_argv[1:]]
        raise SystemExit(subprocess.call(command))
    runtime = initialize_runtime(runtime_settings)
    fingerprint = compute_fingerprint(
        (settings, runtime_settings, runtime.get_environment()), [ROOT / "lib", ROOT / "stages"], input_paths
    )
    with open_checkpoint_directory(paths.SCRATCH / name, fingerprint, runtime) as checkpoint_directory:
        yield runtime, checkpoint_directory
