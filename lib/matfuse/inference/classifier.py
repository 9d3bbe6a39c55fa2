"""A trained model, ready for new captures."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import batched, compress, pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from matfuse.config import validate_settings
from matfuse.datasets.batches import Batch, bind_settings, prepare_records
from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.features.encoder import Encoder
from matfuse.inference.heads import HeadSelector, describe_modalities
from matfuse.inference.inputs import create_frames, is_batch
from matfuse.inference.segmentation.areas import measure_depth
from matfuse.inference.segmentation.labels import PixelLabels, check_window
from matfuse.inference.segmentation.material_map import MaterialMap, create_material_map
from matfuse.inference.segmentation.tiles import TileGrid, TileLabeler, load_tile_labeler
from matfuse.inference.segmentation.windows import label_by_windows
from matfuse.io.depth import DepthUnits
from matfuse.io.weights import read_weights
from matfuse.models.fields import Modality
from matfuse.models.registry import get_model
from matfuse.nets.probes import ProbeNet
from matfuse.runtime import RuntimeSettings, resolve_runtime
from matfuse.structures.frame import Frame
from matfuse.transforms.patches import compute_window_size, is_single_patch, tile_frame
from matfuse.transforms.scan import extract_scan_patches


@dataclass(frozen=True)
class Prediction:
    """`label` is None for an unknown material. `confidence` is the highest of `probabilities` in either case."""

    label: str | None
    confidence: float
    probabilities: dict[str, float]
    senses: str  # The modalities that were used: "colour and depth", "colour" or "depth".


class PatchScores(NamedTuple):
    probabilities: np.ndarray  # (N, classes)
    is_unknown: np.ndarray  # (N,)


class Classifier:
    """`Classifier.load(path).predict(color, depth, intrinsics)`.

    `color` is (H, W, 3) RGB. `depth` is (h, w) over the same view: in the units of the model's training data, or else
    integers in millimetres and floats in metres, unless `depth_scale` gives its units a metre. `intrinsics` is
    (fx, fy, cx, cy[, width, height]), a 3x3 matrix, or the horizontal field of view in degrees. `depth` may be None
    for `texture` and `fusion`.

    For a batch, `color` and `depth` are lists or have a leading axis, and the result is a list. The frames share
    `intrinsics`, unless it is a list with a tuple or a matrix for each.

    With `reject_unknown`, what is far from the training data gets no label. That applies to the maps of `texture` and
    `fusion`, and to the predictions of a model that was fitted with `solver: ridge`.
    """

    def __init__(self, path: Path, settings: RuntimeSettings, reject_unknown: bool = True) -> None:
        self.reject_unknown = reject_unknown
        networks, self.metadata = read_weights(path, "model")
        with wrap_read_errors(path, "a matfuse model"):
            description = self.metadata["model"]
            if settings.precision == "auto" and description["run"]["precision"] == "float32":
                settings = settings.model_copy(update={"precision": "float32"})  # As in its training.
            runtime = resolve_runtime(settings)
            self.name: str = description["name"]
            self.classes: list[str] = description["classes"]
            model = get_model(self.name)
            self.settings = model.settings.model_validate(description["settings"])
            self.model = model.select_variant(self.settings)
            self.net = self.model.load_network(description, networks["net"]).to(runtime.device)
            self.heads = self.model.resolve_heads(self.settings, self.metadata)
            self.encoder = Encoder(self.model.fields(self.settings), networks, self.metadata, runtime)
            self._temperatures = torch.tensor(description["temperatures"])
            self.selector = HeadSelector(self.name, self.heads, self.metadata.get("max_depth_noise"))
            self._load_tile_labeler = partial(load_tile_labeler, networks, self.metadata, runtime)
            self._tile_labelers: dict[bool, TileLabeler | None] = {}
            self._device = runtime.device
            if len(self._temperatures) != len(self.heads):
                raise ValueError(
                    f"its network has {len(self._temperatures)} heads, but {self.name} declares {len(self.heads)}. "
                    "List each head's modalities in `Model.heads`."
                )

    @classmethod
    def load(
        cls, path: str | PathLike[str], device: str = "auto", precision: str = "auto", *, reject_unknown: bool = True
    ) -> "Classifier":
        settings = validate_settings(RuntimeSettings, {"device": device, "precision": precision}, "")
        return cls(Path(path), settings, reject_unknown)

    def predict(
        self, color: Any, depth: Any = None, intrinsics: Any = None, *, depth_scale: float | None = None
    ) -> Prediction | Any:
        """Predict the material of an image that shows one. The probabilities of a frame's patches are averaged."""
        frames = create_frames(color, depth, intrinsics, self.resolve_depth_units(depth_scale))
        predictions = self.predict_captures([self.extract_patches(frame, name) for name, frame in frames])
        return predictions if is_batch(color) else predictions[0]

    def predict_points(self, points: Any, name: str = "The scan", *, depth_scale: float | None = None) -> Prediction:
        """Predict the material of a scanned surface, whose origin lies on the scanner's side of it.

        `points` are (N, 3) in metres, unless `depth_scale` gives their units a metre.
        """
        if Modality.COLOR in self.heads[0]:
            raise MatfuseError(f"{self.name} needs a colour image. For points alone use geometry, pointnet or dg_v1.")
        scale = DepthUnits(depth_scale).scale
        pixel_width, view_angle = self.metadata["pixel_width"], self.metadata["view_angle"]
        with wrap_read_errors(name, "a scan of a surface"):
            patches = extract_scan_patches(np.asarray(points), pixel_width, view_angle, scale)
        return self.predict_captures([self._filter_valid_patches(patches, name)])[0]

    def map(
        self,
        color: Any,
        depth: Any = None,
        intrinsics: Any = None,
        *,
        depth_scale: float | None = None,
        window: int | None = None,
        min_confidence: float = 0,
        fast: bool = False,
    ) -> MaterialMap | Any:
        """Label every pixel. `window` is in pixels; by default it spans a training patch's viewing angle.

        `fast` trades accuracy for speed.
        """
        frames = create_frames(color, depth, intrinsics, self.resolve_depth_units(depth_scale))
        maps = [self.map_frame(frame, window, min_confidence, name, fast) for name, frame in frames]
        return maps if is_batch(color) else maps[0]

    def resolve_depth_units(self, depth_scale: float | None) -> DepthUnits:
        return DepthUnits(depth_scale, self.metadata.get("depth_scales", {}))

    def map_frame(
        self,
        frame: Frame,
        window: int | None = None,
        min_confidence: float = 0,
        name: object = "The frame",
        fast: bool = False,
    ) -> MaterialMap:
        if not 0 <= min_confidence <= 1:
            raise MatfuseError(f"min_confidence must be in [0, 1], got {min_confidence}.")
        if window is None:
            window = compute_window_size(frame, self.metadata["view_angle"])
        check_window(window, frame.color.shape)
        grid = TileGrid(frame.color.shape[:2], window)
        with ThreadPoolExecutor(1) as executor:  # The areas need no labels, so a GPU does not wait for them.
            measurements = executor.submit(measure_depth, frame, window)
            pixel_labels, senses = self._label_pixels(frame, grid, name, fast)
        return create_material_map(pixel_labels, measurements.result(), self.classes, senses, min_confidence)

    def _label_pixels(self, frame: Frame, grid: TileGrid, name: object, fast: bool) -> tuple[PixelLabels, str]:
        """Use the model's segmenter if it has one, unless most of the frame is black: it reads little of the relief."""
        modalities = [self.selector.select_modalities(tile) for tile in grid.crop_tiles(frame)]
        self.selector.check_any_accepted(modalities, name)
        senses = describe_modalities(modalities)
        labeler = self.get_tile_labeler(fast)
        if labeler and modalities.count(Modality.DEPTH) <= len(modalities) / 2:
            return labeler.label_pixels(frame, grid, modalities, self.reject_unknown), senses
        classify = partial(self.score_patches, views=1)  # Overlapping windows replace the other views.
        return label_by_windows(frame, grid.window, classify, len(self.classes), fast), senses

    def get_tile_labeler(self, fast: bool) -> TileLabeler | None:
        """Return the segmenter of this mode with its backbone, which are built on first use, or None without one."""
        if fast not in self._tile_labelers:
            self._tile_labelers[fast] = self._load_tile_labeler(fast)
        return self._tile_labelers[fast]

    def extract_patches(self, frame: Frame, name: object = "The frame") -> list[Frame]:
        """Tile a frame at the training patches' viewing angle. An image that training would not tile stays whole."""
        degrees = self.metadata["data"]["patch_degrees"]
        if not is_single_patch(frame, degrees):
            degrees = self.metadata["view_angle"]
        return self._filter_valid_patches(tile_frame(frame, degrees), name)

    def _filter_valid_patches(self, patches: list[Frame], name: object) -> list[Frame]:
        modalities = list(map(self.selector.select_modalities, patches))
        self.selector.check_any_accepted(modalities, name)
        return list(compress(patches, modalities))

    def predict_captures(self, captures: Sequence[Sequence[Frame]]) -> list[Prediction]:
        """Return, for each capture, the mean prediction of its patches. It is unknown if most of them are."""
        scores = self.score_patches([patch for patches in captures for patch in patches])
        offsets = np.cumsum([0, *map(len, captures)])
        predictions = []
        for patches, (start, stop) in zip(captures, pairwise(offsets), strict=True):
            mean = scores.probabilities[start:stop].mean(0, np.float64)
            label = None if scores.is_unknown[start:stop].mean() > 0.5 else self.classes[mean.argmax()]
            by_class = dict(zip(self.classes, mean.tolist(), strict=True))
            senses = describe_modalities(map(self.selector.select_modalities, patches))
            predictions.append(Prediction(label, float(mean.max()), by_class, senses))
        return predictions

    def score_patches(self, patches: Sequence[Frame], views: int | None = None) -> PatchScores:
        """Score patches of PATCH_SIZE. A patch that no head accepts gets probabilities of 0."""
        heads = {index: head for index, head in enumerate(map(self.selector.select_head, patches)) if head is not None}
        probabilities = np.zeros((len(patches), len(self.classes)), np.float32)
        is_unknown = np.zeros(len(patches), bool)
        fields = self.model.fields(self.settings)
        inputs = bind_settings(self.model.inputs, self.settings)
        for indices in map(list, batched(heads, self.settings.micro_batch_size)):
            records = self.encoder.encode_patches([patches[index] for index in indices], views)
            batch = prepare_records(inputs, [{name: r[name] for name in fields} for r in records], self._device)
            probabilities[indices], is_unknown[indices] = self.score_batch(batch, [heads[index] for index in indices])
        return PatchScores(probabilities, is_unknown)

    @torch.no_grad()
    def score_batch(self, batch: Batch, heads: Sequence[int | None]) -> PatchScores:
        """Score the network's inputs with each sample's head, from `selector`, and its temperature."""
        if self.reject_unknown and isinstance(self.net, ProbeNet):
            logits, novelties = self.net.predict_with_novelty(**batch)
        else:
            logits = self.net(**batch)
            novelties = torch.zeros(len(heads), len(self.heads))
        logits = logits.cpu().view(len(heads), len(self.heads), len(self.classes)) / self._temperatures[:, None]
        selected = np.arange(len(heads)), np.array(heads)
        return PatchScores(logits.softmax(2).numpy()[selected], novelties.cpu().numpy()[selected] > 1)

    def predict_probabilities(self, patches: Sequence[Frame], views: int | None = None) -> np.ndarray:
        return self.score_patches(patches, views).probabilities

    def predict_labels(self, patches: Sequence[Frame]) -> list[str | None]:
        """Return each patch's most probable class, even if it is unknown, or None if no head accepts the patch."""
        return [self.classes[row.argmax()] if row.any() else None for row in self.predict_probabilities(patches)]
