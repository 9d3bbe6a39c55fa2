"""Validate all of params.yaml. The output never changes, so other stages wait for it but do not rerun for it."""

from pathlib import Path

from matfuse.config import read_params, validate_settings
from matfuse.errors import MatfuseError, exit_on_error
from matfuse.features.pretrained import check_backbone
from matfuse.io.atomic import write_bytes
from matfuse.pipeline.params import Params
from matfuse.runtime import resolve_runtime
from stages import paths


@exit_on_error()
def main() -> None:
    settings = validate_settings(Params, read_params(paths.PARAMS), str(paths.PARAMS))
    resolve_runtime(settings.runtime)
    check_backbone(settings.backbone)
    if Path(settings.data.path) not in (paths.DEMO, paths.DEMO_FRAMES) and not Path(settings.data.path).is_dir():
        raise MatfuseError(f"{paths.PARAMS}: data.path: there is no directory {settings.data.path}.")
    write_bytes(paths.CHECKED, b"params.yaml is valid.\n")


if __name__ == "__main__":
    main()
