"""Export the colour path of a model's maps to ONNX."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from matfuse.datasets.demo.render import render_scene
from matfuse.errors import MatfuseError
from matfuse.features.tiles import extract_color_parts
from matfuse.inference.classifier import Classifier
from matfuse.inference.segmentation.tiles import TileGrid, TileLabeler
from matfuse.io.atomic import write_bytes
from matfuse.io.frames import create_frame
from matfuse.io.images import check_size
from matfuse.models.fields import Modality
from matfuse.models.segmenter import HEADS
from matfuse.nets.backbone import StageOutput
from matfuse.ops.dispatch import use_backend
from matfuse.structures.frame import Frame
from matfuse.transforms.patches import PATCH_SIZE, compute_window_size, resize_image

TOLERANCE = 0.02
"""Of a probability. OpenCV rounds resized tiles in fixed point, so a pixel value can differ by 1."""

_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
_MAX_OUTPUT_VALUES = 2**29  # 2 GB of float32.
_MAX_TILES = 1000  # The graph processes all tiles at once.


class ColorMapNet(nn.Module):
    """`TileLabeler` for a frame without depth, in tensor operations alone.

    Shapes: image (H, W, 3) uint8 -> probabilities (H, W, classes), unknown (H, W) bool.
    """

    def __init__(self, labeler: TileLabeler, grid: TileGrid) -> None:
        super().__init__()
        self.backbone = labeler.backbone
        self.segmenter = labeler.segmenter
        self._grid = grid
        self._rows, self._columns = (torch.tensor(s)[:, None] + torch.arange(grid.window) for s in grid.list_starts())
        self._resize_matrix = torch.from_numpy(_create_patch_matrix(grid.window))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        tiles = image[self._rows][:, :, self._columns].permute(0, 2, 4, 1, 3).flatten(0, 1).float()
        if self._grid.window != PATCH_SIZE:
            tiles = (self._resize_matrix @ tiles @ self._resize_matrix.T).round().clamp(0, 255)
        columns = self.segmenter.probes.columns["relief"]
        relief = StageOutput(tiles.new_zeros(len(tiles), (columns.stop - columns.start) // 2, 2, 2))
        parts = extract_color_parts(self.backbone, tiles.permute(0, 2, 3, 1)) | {"relief": relief}
        heads = torch.full((len(tiles),), HEADS.index(Modality.COLOR))
        values = self._grid.pool_cells(self.segmenter.encode_tiles(parts, heads), heads >= 0)
        values = interpolate(values[None], self._grid.shape, mode="bilinear")[0]
        return values[:-1].permute(1, 2, 0), values[-1] > 1


def export_onnx(model_path: Path, path: Path, size: tuple[int, int], fov: float, fast: bool) -> tuple[str, float]:
    """Write the graph for a camera's images of `size` (width, height), with a field of view of `fov` degrees.

    Return the model's name, and the graph's largest difference from matfuse's own map of a rendered scene.
    """
    check_size("--size", size[::-1])
    frame = create_frame(resize_image(render_scene(0)[0], size), None, fov)
    classifier, labeler = _load_exportable_model(model_path, fast)
    grid = TileGrid(size[::-1], compute_window_size(frame, classifier.metadata["view_angle"]))
    _check_limits(grid, len(classifier.classes))
    model = _trace_model(ColorMapNet(labeler, grid).eval(), torch.from_numpy(frame.color))
    for key, value in {"classes": classifier.classes, "field_of_view": fov}.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    content = model.SerializeToString()
    error = _measure_difference(content, labeler, grid, frame)
    if not error <= TOLERANCE:
        raise MatfuseError(
            f"{path} was not written: with the backbone {labeler.backbone.preprocessing.name}, onnxruntime's "
            f"probabilities differ from matfuse's by {error:.2g}; expected at most {TOLERANCE}."
        )
    write_bytes(path, content)
    return classifier.name, error


def _load_exportable_model(path: Path, fast: bool) -> tuple[Classifier, TileLabeler]:
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise MatfuseError(f"Exporting needs {', '.join(missing)}. Install them: pip install {' '.join(_PACKAGES)}")
    with use_backend("tensor"):  # The other back ends may pack the backbone into operators that ONNX lacks.
        classifier = Classifier.load(path, "cpu", "float32")
        labeler = classifier.get_tile_labeler(fast)
    if labeler is None:
        is_outdated = classifier.name in ("texture", "fusion")
        remedy = "Train it again with this version." if is_outdated else "Export texture or fusion."
        raise MatfuseError(f"{path} cannot be exported: its model, {classifier.name}, has no segmenter. {remedy}")
    return classifier, labeler


def _check_limits(grid: TileGrid, class_count: int) -> None:
    height, width = grid.shape
    if height * width * class_count > _MAX_OUTPUT_VALUES or grid.tile_count > _MAX_TILES:
        raise MatfuseError(
            f"{width}x{height} pixels, in {grid.tile_count:,} tiles and with {class_count} classes, are past the limit "
            f"of {_MAX_OUTPUT_VALUES:,} probabilities or of {_MAX_TILES:,} tiles. Give a smaller --size or --fov."
        )


def _create_patch_matrix(window: int) -> np.ndarray:
    """(PATCH_SIZE, window): how `crop_patch` resizes colour along one axis."""
    return resize_image(np.eye(window, dtype=np.float32), (PATCH_SIZE, window)).T.copy()


@torch.no_grad()
def _trace_model(net: ColorMapNet, image: Tensor) -> Any:
    net(image)  # Fills the caches of constants with real tensors. Tracing would fill them with fake ones.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    names = {"input_names": ["image"], "output_names": ["probabilities", "unknown"]}
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(net, (image,), verbose=False, **names)  # type: ignore[arg-type]
    except torch.onnx.OnnxExporterError as error:
        name = net.backbone.preprocessing.name
        raise MatfuseError(f"PyTorch cannot export the backbone {name} to ONNX ({type(error).__name__}).") from error
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with the paths of this installation.
    return program.model_proto


def _measure_difference(content: bytes, labeler: TileLabeler, grid: TileGrid, frame: Frame) -> float:
    """Compare the graph's probability of each pixel's label with the confidence that `matfuse map` gives it."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    probabilities, _ = session.run(None, {"image": frame.color})
    labels, confidence = labeler.label_pixels(frame, grid, [Modality.COLOR] * grid.tile_count, reject_unknown=False)
    return float(np.abs(np.take_along_axis(probabilities, labels[..., None], 2)[..., 0] - confidence).max())
