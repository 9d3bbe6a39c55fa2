"""Label a frame's pixels with a segmenter, which passes each tile through the backbone once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import cv2
import numpy as np
import torch
from torch import Tensor

from matfuse.errors import MatfuseError
from matfuse.features.backbone import create_frozen_backbone
from matfuse.features.tiles import extract_tile_parts
from matfuse.inference.segmentation.labels import PixelLabels, upsample_labels
from matfuse.io.header import Metadata
from matfuse.io.weights import StateDict
from matfuse.models.fields import Modality
from matfuse.models.segmenter import FAST_SEGMENTER, HEADS, SEGMENTER, load_segmenter
from matfuse.nets.backbone import Backbone
from matfuse.nets.segmenter import CELLS_PER_TILE, UPSAMPLING, Segmenter, TileCells, pool_regions
from matfuse.runtime import Runtime
from matfuse.structures.frame import Frame
from matfuse.transforms.patches import compute_window_starts, crop_patch

MAX_TILES = 12_500
_MIN_TOTAL_PROBABILITY = 0.5  # Below it, a pixel lies in a tile that no head accepts.
_MAX_GAP = 0.1  # Between adjacent tiles, as a fraction of their side.
_OUTPUT_CELLS = UPSAMPLING * CELLS_PER_TILE  # Along each side of a tile.


@dataclass(frozen=True)
class TileGrid:
    """Evenly spaced tiles of `window` pixels that span an image of `shape` (height, width)."""

    shape: tuple[int, ...]
    window: int

    def __post_init__(self) -> None:
        if self.tile_count > MAX_TILES:
            raise MatfuseError(
                f"A window of {self.window} pixels gives {self.tile_count:,} tiles in this frame, past the limit of "
                f"{MAX_TILES:,}. Give a larger window."
            )

    @property
    def tile_count(self) -> int:
        return math.prod(map(len, self.list_starts()))

    def list_starts(self) -> list[list[int]]:
        """Return the tops and the lefts: the fewest that leave no gap above _MAX_GAP."""
        counts = [math.ceil((side / self.window + _MAX_GAP) / (1 + _MAX_GAP) - 1e-9) for side in self.shape]
        return [compute_window_starts(side, self.window, count) for side, count in zip(self.shape, counts, strict=True)]

    def crop_tiles(self, frame: Frame) -> Iterator[Frame]:
        """Crop each tile on demand. At MAX_TILES, a list of them would take about 1 GB."""
        tops, lefts = self.list_starts()
        return (crop_patch(frame, left, top, self.window) for top in tops for left in lefts)

    def pool_cells(self, cells: TileCells, is_valid: Tensor) -> Tensor:
        """Apply `pool_regions` to all tiles, and resample its result to evenly spaced cells."""
        starts = self.list_starts()
        vertical, horizontal = (m.to(is_valid.device) for m in map(self._create_resampling_matrix, self.shape, starts))
        return vertical @ pool_regions(cells, is_valid.view(*map(len, starts))) @ horizontal.T

    def _create_resampling_matrix(self, side: int, starts: list[int]) -> Tensor:
        cell_size = self.window / _OUTPUT_CELLS
        centers = np.add.outer(starts, (np.arange(_OUTPUT_CELLS) + 0.5) * cell_size).ravel()
        targets = (np.arange(len(centers)) + 0.5) * side / len(centers)
        weights = np.exp(-2 * (np.subtract.outer(targets, centers) / cell_size) ** 2)
        weights[weights < 1e-4] = 0  # Denormal numbers would slow the products.
        return torch.from_numpy(weights / weights.sum(1, keepdims=True)).float()


@dataclass(frozen=True)
class TileLabeler:
    """In each method, `modalities` has the head of each tile of `grid`, or None if no head accepts the tile."""

    backbone: Backbone
    segmenter: Segmenter

    def label_pixels(
        self, frame: Frame, grid: TileGrid, modalities: Sequence[Modality | None], reject_unknown: bool
    ) -> PixelLabels:
        size = grid.shape[1], grid.shape[0]
        values = self.compute_cell_values(frame, grid, modalities).cpu().numpy()
        probabilities, novelty = values[:-1], values[-1]
        class_indices = np.unique(probabilities.argmax(0))
        labels, confidence = upsample_labels(probabilities[class_indices], class_indices, size)
        is_known = cv2.resize(probabilities.sum(0), size) >= _MIN_TOTAL_PROBABILITY
        if reject_unknown:
            is_known &= cv2.resize(novelty, size) <= 1
        return PixelLabels(labels, confidence.clip(0, 1) * is_known)

    @torch.no_grad()
    def compute_cell_values(self, frame: Frame, grid: TileGrid, modalities: Sequence[Modality | None]) -> Tensor:
        """Return the result of `pool_regions` on evenly spaced cells."""
        heads = torch.tensor([HEADS.index(head) if head else -1 for head in modalities], device=self.backbone.device)
        batch_size = self.backbone.micro_batch_size
        batches = [
            self.segmenter.encode_tiles(extract_tile_parts(self.backbone, tiles), batch_heads)
            for tiles, batch_heads in zip(
                batched(grid.crop_tiles(frame), batch_size), heads.split(batch_size), strict=True
            )
        ]
        return grid.pool_cells(TileCells(*map(torch.cat, zip(*batches, strict=True))), heads >= 0)


def load_tile_labeler(
    states: Mapping[str, StateDict], metadata: Metadata, runtime: Runtime, fast: bool
) -> TileLabeler | None:
    """Return None if the model file with these `states` and `metadata` has no segmenter."""
    name = FAST_SEGMENTER if fast else SEGMENTER
    if name not in states:
        return None
    backbone = create_frozen_backbone(states["backbone"], metadata, runtime, metadata[name]["scale"])
    segmenter = load_segmenter(metadata[name], states[name], len(metadata["model"]["classes"]))
    return TileLabeler(backbone, segmenter.to(runtime.device))
