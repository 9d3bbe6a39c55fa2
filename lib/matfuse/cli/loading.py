"""Load a model for a command, with the reader of its input frames."""

from pathlib import Path
from typing import TYPE_CHECKING

from matfuse.cli.options import parse_camera_options

if TYPE_CHECKING:
    from matfuse.datasets.reader import FrameReader
    from matfuse.inference.classifier import Classifier


def load_model_and_reader(
    model: Path,
    device: str,
    intrinsics: str | None,
    fov: float | None,
    depth_scale: float | None,
    reject_unknown: bool = True,
) -> tuple["Classifier", "FrameReader"]:
    camera_file = parse_camera_options(intrinsics, fov)  # First, so that a bad argument fails before the slow imports.
    from matfuse.datasets.reader import FrameReader
    from matfuse.inference.classifier import Classifier

    classifier = Classifier.load(model, device, reject_unknown=reject_unknown)
    return classifier, FrameReader(camera_file, classifier.resolve_depth_units(depth_scale))
