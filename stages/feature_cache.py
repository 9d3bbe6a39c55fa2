"""The feature cache that `extract_2d` and `evaluate` share."""

from contextlib import AbstractContextManager

from matfuse.features.cache import FeatureCache, open_feature_cache
from matfuse.io.header import Metadata
from matfuse.ops.dispatch import get_backend
from matfuse.runtime import Runtime
from matfuse.runtime.checkpoints import compute_fingerprint
from stages import ROOT, paths


def open_project_cache(metadata: Metadata, runtime: Runtime) -> AbstractContextManager[FeatureCache]:
    """`metadata` is that of the backbone's file or of a model file, which may have no backbone."""
    settings = (metadata.get("backbone"), metadata.get("backbone_sha256"), get_backend(), runtime.get_environment())
    return open_feature_cache(paths.FEATURE_CACHE, compute_fingerprint(settings, [ROOT / "lib"], []), runtime)
