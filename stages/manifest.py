"""Hash the inputs that DVC cannot track itself. It runs every time, and its outputs change only if an input does."""

from pathlib import Path

from matfuse.config import lowercase_keys
from matfuse.datasets.manifest import DigestCache, build_data_manifest
from matfuse.datasets.settings import DataSettings
from matfuse.errors import exit_on_error, wrap_read_errors
from matfuse.io.atomic import write_json
from stages import params, paths


@exit_on_error()
def main() -> None:
    cache = DigestCache(paths.DIGEST_CACHE)
    data_manifest = build_data_manifest(Path(params.read_section("data", DataSettings).path), cache)
    # The `check` stage has validated this section, whose settings class would import PyTorch.
    weights = lowercase_keys(params.read_value("backbone")).get("weights")
    with wrap_read_errors(weights, "backbone.weights"):
        weights_digest = cache.hash_file(Path(weights)) if weights else None
    write_json(paths.DATA_MANIFEST, data_manifest)
    write_json(paths.WEIGHTS_MANIFEST, {"sha256": weights_digest})
    cache.write_digests()


if __name__ == "__main__":
    main()
