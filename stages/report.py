"""Write one self-contained HTML page that compares the current models."""

import json

from matfuse.errors import exit_on_error
from matfuse.evaluation.report.page import render_report
from matfuse.evaluation.results import read_results
from matfuse.io.atomic import write_bytes
from matfuse.io.store import Store
from matfuse.models.registry import MAIN_MODELS
from stages import params, paths


@exit_on_error()
def main() -> None:
    results = {name: read_results(paths.METRICS, name) for name in (*MAIN_MODELS, *params.read_value("baselines"))}
    store = Store(paths.PATCHES, paths.CLOUDS, paths.FEATURES_2D, paths.FEATURES_3D, paths.FUSED)
    maps = json.loads(paths.MAP_METRICS.read_bytes()) | {"examples": json.loads(paths.MAP_EXAMPLES.read_bytes())}
    write_bytes(paths.REPORT / "index.html", render_report(results, store, maps).encode())


if __name__ == "__main__":
    main()
