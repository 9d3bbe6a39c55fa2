"""`matfuse evaluate`."""

import json
from typing import Annotated, Literal

from typer import Option

from matfuse.cli.loading import load_model_and_reader
from matfuse.cli.options import (
    DataDirectory,
    DepthScaleOption,
    DeviceOption,
    FastOption,
    FovOption,
    IntrinsicsOption,
    JsonOption,
    ModelPath,
)

Split = Annotated[Literal["test", "val", "train", "all"], Option(help="Use all for a directory of new captures.")]


def evaluate_model(
    model: ModelPath,
    directory: DataDirectory,
    split: Split = "test",
    fast: FastOption = False,
    intrinsics: IntrinsicsOption = None,
    fov: FovOption = None,
    depth_scale: DepthScaleOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Score a model on a split of a data directory, without the captures that it was trained on."""
    from matfuse.evaluation.directory import predict_dataset, select_split
    from matfuse.evaluation.maps import compute_map_metrics, map_labeled_frames
    from matfuse.evaluation.metrics import compute_metrics, compute_rejected_fraction
    from matfuse.progress import track_progress

    classifier, reader = load_model_and_reader(model, device, intrinsics, fov, depth_scale)
    dataset = select_split(classifier, directory, split, reader)
    predictions = predict_dataset(classifier, dataset)
    metrics = compute_metrics(predictions)
    frames = [capture for capture in dataset.captures if capture.read_mask]
    scores = [item.score for item in map_labeled_frames(classifier, track_progress(frames, "map"), fast)]
    map_metrics = compute_map_metrics(scores, classifier.classes) if scores else {}
    if as_json:
        print(json.dumps(metrics | map_metrics, indent=2))
        return
    if map_metrics:
        iou = {f"iou {name}": value for name, value in map_metrics.pop("iou").items()}
        _print_metrics(f"{len(frames)} maps ({split})", map_metrics | iou)
    _print_metrics(f"{len(predictions)} patches ({split})", metrics)
    if rejected_fraction := compute_rejected_fraction(predictions):
        print(f"{rejected_fraction:.1%} of the patches are unknown to the model. They are scored like the others.")


def _print_metrics(heading: str, metrics: dict[str, float]) -> None:
    print(heading)
    for name, value in metrics.items():
        print(f"{name:24} {value:.4f}")
