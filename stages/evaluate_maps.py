"""Map the test frames that have pixel labels with the fusion model, and score the maps."""

from pathlib import Path

from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.discovery import list_captures
from matfuse.datasets.reader import FrameReader
from matfuse.datasets.settings import DataSettings
from matfuse.errors import exit_on_error
from matfuse.evaluation.map_results import write_map_results
from matfuse.evaluation.maps import map_labeled_frames
from matfuse.io.depth import DepthUnits
from matfuse.io.store import Store
from matfuse.progress import track_progress
from stages import params, paths


@exit_on_error()
def main() -> None:
    captures = _list_test_frames(params.read_section("data", DataSettings))
    if not captures:
        write_map_results([], [], paths.MAP_METRICS, paths.MAP_EXAMPLES)
        return
    from matfuse.inference.classifier import Classifier  # PyTorch takes seconds to import.
    from matfuse.runtime import RuntimeSettings, initialize_runtime

    runtime_settings = params.read_section("runtime", RuntimeSettings)
    initialize_runtime(runtime_settings)
    classifier = Classifier(paths.get_model_path("fusion"), runtime_settings)
    maps = map_labeled_frames(classifier, track_progress(captures, "evaluate_maps"))
    write_map_results(maps, classifier.classes, paths.MAP_METRICS, paths.MAP_EXAMPLES)


def _list_test_frames(settings: DataSettings) -> list[Capture]:
    """The demo's patches have no pixel labels, so the demo's test frames, which show other surfaces, stand in."""
    if Path(settings.path) == paths.DEMO:
        captures = list_captures(paths.DEMO_FRAMES, FrameReader(), Diagnostics())
        return [capture for capture in captures if capture.split == "test"]
    test_ids = {sample.id.rpartition("#")[0] for sample in Store(paths.PATCHES).samples if sample.split == "test"}
    captures = list_captures(Path(settings.path), FrameReader(units=DepthUnits(settings.depth_scale)), Diagnostics())
    return [capture for capture in captures if capture.read_mask and capture.id in test_ids]


if __name__ == "__main__":
    main()
