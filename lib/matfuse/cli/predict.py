"""`matfuse predict`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from matfuse.cli.loading import load_model_and_reader
from matfuse.cli.options import (
    DepthScaleOption,
    DeviceOption,
    FovOption,
    IntrinsicsOption,
    JsonOption,
    ModelPath,
    RejectUnknownOption,
    resolve_depth_path,
)
from matfuse.cli.startup import use_cheapest_backend

if TYPE_CHECKING:
    from matfuse.datasets.reader import FrameReader
    from matfuse.inference.classifier import Classifier, Prediction


def predict_material(
    model: ModelPath,
    color: Annotated[Path, Argument(help="A colour image, a directory of captures, or a PLY scan.")],
    depth: Annotated[Path | None, Argument(help="The colour image's depth map.")] = None,
    reject_unknown: RejectUnknownOption = True,
    intrinsics: IntrinsicsOption = None,
    fov: FovOption = None,
    depth_scale: DepthScaleOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Predict the material of a capture, or of each one in a directory."""
    if color.is_dir() and depth is None:
        classifier, reader = load_model_and_reader(model, device, intrinsics, fov, depth_scale, reject_unknown)
        _print_directory(classifier, reader, color, as_json)
        return
    is_scan = color.suffix.lower() == ".ply"
    depth = resolve_depth_path(color, color if is_scan else depth)
    classifier, reader = load_model_and_reader(model, device, intrinsics, fov, depth_scale, reject_unknown)
    if is_scan:
        from matfuse.io.ply import read_ply

        prediction = classifier.predict_points(read_ply(color), str(color), depth_scale=depth_scale)
    else:
        patches = classifier.extract_patches(reader.read_frame(color, depth), depth)
        with use_cheapest_backend(classifier.metadata, len(patches)):
            (prediction,) = classifier.predict_captures([patches])
    if as_json:
        print(json.dumps(asdict(prediction), indent=2))
        return
    ranking = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
    print(_format_prediction(prediction))
    print("then", ", ".join(f"{name} {probability:.1%}" for name, probability in ranking[1:3]))


def format_senses(senses: str) -> str:
    return senses if " and " in senses else f"{senses} alone"


def _format_prediction(prediction: "Prediction") -> str:
    name, probability = max(prediction.probabilities.items(), key=lambda item: item[1])
    most_probable = f"{name} {probability:.1%}"
    material = f"unknown (nearest: {most_probable})" if prediction.label is None else most_probable
    return f"{material}, from {format_senses(prediction.senses)}"


def _print_directory(classifier: "Classifier", reader: "FrameReader", root: Path, as_json: bool) -> None:
    from matfuse.datasets.diagnostics import Diagnostics
    from matfuse.inference.directory import predict_directory

    diagnostics = Diagnostics()
    predictions = dict(predict_directory(classifier, root, reader, diagnostics))
    if as_json:
        print(json.dumps([{"id": key, **asdict(prediction)} for key, prediction in predictions.items()], indent=2))
    else:
        for capture_id, prediction in predictions.items():
            print(f"{capture_id}: {_format_prediction(prediction)}")
    diagnostics.print_notes(root)
    diagnostics.raise_problems(root)
