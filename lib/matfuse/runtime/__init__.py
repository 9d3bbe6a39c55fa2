"""Device selection, distributed set-up and checkpoint directories."""

from matfuse.runtime.context import Runtime
from matfuse.runtime.device import RuntimeSettings, resolve_runtime
from matfuse.runtime.process import initialize_runtime

__all__ = ["Runtime", "RuntimeSettings", "initialize_runtime", "resolve_runtime"]
