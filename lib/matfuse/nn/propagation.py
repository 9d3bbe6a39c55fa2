"""Average values over the regions of an image, by random walks between cells with similar embeddings.

Each cell is linked to a fixed number of others, so time and memory are linear in the number of cells.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_DILATIONS = (1, 3, 9)
_KERNEL_EXPONENT = 2.5
_BLOCK_SIZE = 4096  # Cells whose neighbours are gathered at a time.


class CellGraph:
    """Links each cell of a grid of `shape` (rows, columns) to itself and to its 8 neighbours at each of `dilations`.

    With `upsampling`, the cells of a grid that is so many times finer are linked to those of `shape` instead.
    All values are (cells, channels), in row-major order.
    """

    def __init__(
        self, shape: tuple[int, int], device: torch.device, dilations: Sequence[int] = _DILATIONS, upsampling: int = 1
    ) -> None:
        self._neighbors = _list_neighbors(shape, tuple(dilations), upsampling, device)
        self._has_self_links = upsampling == 1

    def compute_weights(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return (cells, neighbours), proportional to (1 + |query - key|^2)^-2.5, with rows that sum to 1.

        The heavy tail adapts to the contrast of each material. A cell's link to itself is only as strong as its best
        other link, so that an isolated cell joins the region that is most like it.
        """
        blocks = zip(self._neighbors.split(_BLOCK_SIZE), queries.split(_BLOCK_SIZE), strict=True)
        distances = torch.cat(
            [(_gather_rows(keys, indices) - rows[:, None]).square().sum(2) for indices, rows in blocks]
        )
        if self._has_self_links:
            distances = torch.cat([distances[:, 1:].amin(1, keepdim=True), distances[:, 1:]], 1)
        return (-_KERNEL_EXPONENT * (1 + distances).log()).softmax(1)

    def average_neighbors(self, weights: Tensor, values: Tensor, step_count: int = 1) -> Tensor:
        """Replace each cell's values by the weighted mean of its neighbours', `step_count` times."""
        for _ in range(step_count):
            if torch.compiler.is_exporting():  # ONNX has no such operator, and would loop over the cells.
                values = (weights[:, None] @ _gather_rows(values, self._neighbors))[:, 0]
            else:
                values = embedding_bag(self._neighbors, values.contiguous(), per_sample_weights=weights, mode="sum")
        return values


def _gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    return values.index_select(0, indices.flatten()).unflatten(0, indices.shape)


@lru_cache(8)
def _list_neighbors(
    shape: tuple[int, int], dilations: tuple[int, ...], upsampling: int, device: torch.device
) -> Tensor:
    """Return (cells, 1 + 8 * dilations), starting with the cell itself. Indices are clamped to the grid."""
    directions = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]
    offsets = np.concatenate([[(0, 0)], *(np.multiply(directions, dilation) for dilation in dilations)])
    rows, columns = (
        (np.arange(side * upsampling)[:, None] // upsampling + axis_offsets).clip(0, side - 1)
        for side, axis_offsets in zip(shape, offsets.T, strict=True)
    )
    return torch.from_numpy(rows[:, None] * shape[1] + columns).flatten(0, 1).to(device)
