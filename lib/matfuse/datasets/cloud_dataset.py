"""The pipeline's point clouds as a PyTorch Geometric dataset."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import torch
from torch_geometric.data import Data, Dataset

from matfuse.errors import MatfuseError
from matfuse.io.store import Store

_FIELDS = ("pos", "x", "rgb")


class CloudDataset(Dataset):
    """The clouds of one or more splits of the store that the `project` stage writes, read on demand.

    Each item is a `Data` with these attributes, where n is at most `project.points`:

    - `pos` (n, 3): positions in (-1, 1).
    - `x` (n, C): the node inputs that `project.node_inputs` selects.
    - `rgb` (n, 3): colours in [0, 1].
    - `y` (1,): the index of the label in `classes`, which is the same in every split and in matfuse's models.
    - `sample_id` and `group`: the patch's id, and the name of its physical surface.

    Args:
        path: The store, usually `data/clouds.h5`.
        split: `train`, `val` or `test`, or a sequence of them.
        transform: Applied to each `Data` on access. Use `KNNGraph` to add `edge_index`.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        split: str | Sequence[str] = "train",
        transform: Callable[[Data], Data] | None = None,
    ) -> None:
        super().__init__(transform=transform)
        self._store = Store(Path(path).resolve())
        if missing_fields := [field for field in _FIELDS if field not in self._store.fields]:
            raise MatfuseError(f"{path} has no field '{missing_fields[0]}'. Pass a project's data/clouds.h5.")
        splits = {split} if isinstance(split, str) else set(split)
        stored_splits = {sample.split for sample in self._store.samples}
        if not splits or not splits <= stored_splits:
            raise MatfuseError(f"{path}: split must be among {', '.join(sorted(stored_splits))}, got {split!r}.")
        self._samples = [sample for sample in self._store.samples if sample.split in splits]
        self.classes = sorted({sample.label for sample in self._store.samples})

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def len(self) -> int:
        return len(self._samples)

    def get(self, idx: int) -> Data:
        sample = self._samples[idx]
        record = self._store.read(sample, _FIELDS)
        return Data(
            pos=torch.from_numpy(record["pos"]),
            x=torch.from_numpy(record["x"]).float(),
            rgb=torch.from_numpy(record["rgb"]) / 255,
            y=torch.tensor([self.classes.index(sample.label)]),
            sample_id=sample.id,
            group=sample.group,
        )
