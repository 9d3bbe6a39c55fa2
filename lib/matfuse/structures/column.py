"""One field of a batch of samples, as a tensor on any device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Column:
    """Sample b has the `lengths[b]` rows of `values` from `starts[b]`. `values` may hold other samples' rows too.

    `starts` and `lengths` stay on the host, so that no shape depends on a value that a GPU computes.
    """

    values: Tensor
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        lengths = np.array([len(array) for array in arrays])
        return cls(torch.from_numpy(np.concatenate(arrays)), lengths.cumsum() - lengths, lengths)

    def pin_memory(self) -> Self:
        """`DataLoader` calls this for a GPU."""
        return replace(self, values=self.values.pin_memory())

    def move_to(self, device: torch.device) -> Self:
        return replace(self, values=self.values.to(device, non_blocking=True))

    def upload(self, array: np.ndarray) -> Tensor:
        """Copy `array` to the device of `values`."""
        return torch.from_numpy(array).to(self.values.device, non_blocking=True)

    def gather_rows(self, sample_indices: Tensor, row_indices: Tensor) -> Tensor:
        """Return row `row_indices[i]` of sample `sample_indices[i]`, for each i."""
        return self.values.index_select(0, self.upload(self.starts)[sample_indices] + row_indices)

    def concatenate_samples(self) -> Tensor:
        """Return the rows of all samples, in order."""
        shifts = self.starts - (self.lengths.cumsum() - self.lengths)
        return self.values.index_select(0, self.upload(shifts.repeat(self.lengths) + np.arange(self.lengths.sum())))

    def compute_batch_vector(self) -> Tensor:
        """Return the sample of each row of `concatenate_samples`."""
        return self.upload(np.arange(len(self.lengths)).repeat(self.lengths))

    def stack_samples(self) -> Tensor:
        """Return (B, rows, ...). All samples must have the same number of rows."""
        (length,) = set(self.lengths.tolist())
        return self.concatenate_samples().unflatten(0, (-1, length))


Columns = dict[str, Column]
"""The fields of a batch, by name."""
