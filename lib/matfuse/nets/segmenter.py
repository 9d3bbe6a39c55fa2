"""Class probabilities for the cells of a frame, from one pass of the backbone over each of its tiles."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from matfuse.nets.backbone import StageOutput
from matfuse.nets.probes import ProbeNet
from matfuse.nn.propagation import CellGraph
from matfuse.transforms.relief_descriptors import LOCAL_CHANNEL_COUNT
from matfuse.transforms.resize import resize_to_square

CELLS_PER_TILE = 8
"""Along each side, for pooling."""

UPSAMPLING = 2
"""The output has this many times as many cells along each side."""

APPEARANCE = "appearance"
"""The key of a feature map of the colour image that is only embedded. No probe reads it."""

EMBEDDING_WIDTHS = {APPEARANCE: 12, "relief": 3}
"""At most, by the part whose feature map is embedded."""

_RELIEF_SCALE = 0.4  # Of its embedding, where colour's is 1.
_MEAN_SHIFT_STEPS, _DIFFUSION_STEPS = 3, 16
_MAX_NOVELTY = 2  # Bounds a single tile's influence on its region.
_MIN_WEIGHT = 1e-6


class TileCells(NamedTuple):
    embeddings: Tensor  # (tiles, E, UPSAMPLING * CELLS_PER_TILE, UPSAMPLING * CELLS_PER_TILE)
    scores: Tensor  # (tiles, classes + 1, CELLS_PER_TILE, CELLS_PER_TILE): the logits, then the novelty.


class Segmenter(nn.Module):
    """Probes on the statistics of each tile, whose logits are pooled over regions of similar appearance.

    `encode_tiles` attributes the linear probes' logits to a tile's cells, and embeds each cell so that the cells of
    one patch lie about 1 apart. `pool_regions` averages the logits over cells that are near in the frame and in the
    embedding. `probes` has one head for each combination of modalities, and `widths` has the channels of each part
    that is embedded.
    """

    temperatures: Tensor

    def __init__(self, probes: ProbeNet, widths: Mapping[str, int]) -> None:
        super().__init__()
        self.probes = probes
        self.embeddings = nn.ModuleDict(
            {part: nn.Linear(width, min(width, EMBEDDING_WIDTHS[part])) for part, width in widths.items()}
        )
        self.register_buffer("temperatures", torch.ones(len(probes.heads)))

    def encode_tiles(self, parts: Mapping[str, StageOutput], heads: Tensor) -> TileCells:
        """`parts` has the output for APPEARANCE and the probes' parts. `heads` (tiles,) selects each tile's head."""
        tile_indices = torch.arange(len(heads), device=heads.device)
        statistics = {name: parts[name].compute_statistics() for name in self.probes.columns}
        logits, novelties = self.probes.predict_with_novelty(**{name: s.flatten(1) for name, s in statistics.items()})
        cell_logits = logits[tile_indices, heads][..., None, None]
        gradients = self.probes.compute_feature_gradients()[heads]
        for name, columns in self.probes.columns.items():
            feature_map = parts[name].feature_map.float()
            cell_logits = cell_logits + _attribute_logits(feature_map, statistics[name], gradients[..., columns])
        cell_logits = cell_logits / self.temperatures[heads].view(-1, 1, 1, 1)
        novelty = novelties[tile_indices, heads].clamp(max=_MAX_NOVELTY).view(-1, 1, 1, 1).expand_as(cell_logits[:, :1])
        embeddings = [self._embed_cells(name, parts[name], heads) for name in EMBEDDING_WIDTHS]
        return TileCells(torch.cat(embeddings, 1), torch.cat([cell_logits, novelty], 1))

    def _embed_cells(self, name: str, part: StageOutput, heads: Tensor) -> Tensor:
        """The embedding is 0, which is the mean of the training data, in a tile whose head lacks the modality."""
        probe = "color_1" if name == APPEARANCE else name
        is_read = torch.tensor([probe in head.parts for head in self.probes.heads], device=heads.device)[heads]
        scales = is_read.view(-1, 1, 1, 1) * (_RELIEF_SCALE if name == "relief" else 1.0)
        channels = select_embedded_channels(name, part.feature_map).float().movedim(1, 3)
        return scales * resize_cells(self.embeddings[name](channels).movedim(3, 1), UPSAMPLING * CELLS_PER_TILE)


def pool_regions(cells: TileCells, is_valid: Tensor) -> Tensor:
    """Return (classes + 1, rows * S, columns * S), where S = UPSAMPLING * CELLS_PER_TILE: probabilities, then novelty.

    `is_valid` (rows, columns) gives the tiles' layout, and marks those that a head has scored. A tile that shows
    several materials is unlike the training patches, so a cell's weight falls with its distance from its tile's mean.
    """
    rows, columns = is_valid.shape
    shape = rows * CELLS_PER_TILE, columns * CELLS_PER_TILE
    graph = CellGraph(shape, is_valid.device)
    embeddings = _stitch_tiles(avg_pool2d(cells.embeddings, UPSAMPLING), rows)
    for _ in range(_MEAN_SHIFT_STEPS):
        embeddings = graph.average_neighbors(graph.compute_weights(embeddings, embeddings), embeddings)

    by_tile = embeddings.view(rows, CELLS_PER_TILE, columns, CELLS_PER_TILE, -1)
    deviations = (by_tile - by_tile.mean((1, 3), keepdim=True)).square().sum(4)
    is_valid_cell = is_valid[:, None, :, None].expand_as(deviations).reshape(-1, 1)
    cell_weights = (1 + deviations).pow(-2).view(-1, 1).clamp_min(_MIN_WEIGHT) * is_valid_cell
    sums = torch.cat([_stitch_tiles(cells.scores, rows) * cell_weights, cell_weights], 1)
    sums = graph.average_neighbors(graph.compute_weights(embeddings, embeddings), sums, _DIFFUSION_STEPS)
    logits, novelty = (sums[:, :-1] / sums[:, -1:].clamp_min(1e-30)).split([sums.shape[1] - 2, 1], 1)
    values = torch.cat([logits.softmax(1) * is_valid_cell, novelty], 1)

    fine_graph = CellGraph(shape, is_valid.device, dilations=[1], upsampling=UPSAMPLING)
    fine_weights = fine_graph.compute_weights(_stitch_tiles(cells.embeddings, rows), embeddings)
    return fine_graph.average_neighbors(fine_weights, values).T.unflatten(1, (UPSAMPLING * shape[0], -1))


def select_embedded_channels(part: str, feature_map: Tensor) -> Tensor:
    return feature_map[:, :LOCAL_CHANNEL_COUNT] if part == "relief" else feature_map


def resize_cells(feature_map: Tensor, cell_count: int) -> Tensor:
    return resize_to_square(feature_map, cell_count, "bilinear", antialias=True)


def _attribute_logits(feature_map: Tensor, statistics: Tensor, gradients: Tensor) -> Tensor:
    """Return (tiles, classes, cells, cells): the first-order change in the logits if all positions were like a cell's.

    A position x changes the mean by x - mean, and the deviation by ((x - mean)^2 / std - std) / 2. Both average to 0
    over the tile. `gradients` (tiles, classes, statistics * C) are with respect to the flattened `statistics`.
    """
    mean, std = statistics[:, :1], statistics[:, 1:2] + 1e-6
    mean_gradients, std_gradients = gradients.mT.split(mean.shape[2], 1)[:2]
    offsets = feature_map.flatten(2).mT - mean
    changes = offsets @ mean_gradients + offsets.square() @ (std_gradients / (2 * std.mT)) - std @ std_gradients / 2
    return resize_cells(changes.mT.unflatten(2, feature_map.shape[2:]), CELLS_PER_TILE)


def _stitch_tiles(tiles: Tensor, row_count: int) -> Tensor:
    """(rows * columns, C, S, S) -> (rows * S * columns * S, C), in the frame's row-major order."""
    return tiles.unflatten(0, (row_count, -1)).permute(0, 3, 1, 4, 2).flatten(0, 3)
