"""A labelled capture that can be read later."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from matfuse.structures.frame import Frame
from matfuse.structures.label_mask import LabelMask
from matfuse.transforms.labeled_windows import select_labeled_windows
from matfuse.transforms.patches import compute_window_size, crop_patch, has_depth, tile_frame


class LabeledPatch(NamedTuple):
    id: str
    label: str
    frame: Frame


@dataclass(frozen=True)
class Capture:
    """A frame with either one `label`, or pixel labels that `read_mask` reads for the colour image's shape."""

    id: str  # Its path in the data directory, without the role and the extension.
    split: str  # train, val, test, or empty until one is assigned.
    label: str
    group: str  # The physical surface or recording. Without a group directory, it is the id.
    source: str  # The file to name in a message about its depth.
    read: Callable[[], Frame]
    is_patch: bool = False  # Never tiled, whatever its intrinsics say.
    read_mask: Callable[[tuple[int, ...]], LabelMask] | None = None

    @property
    def has_named_group(self) -> bool:
        return self.group != self.id.casefold()

    def read_frame_and_mask(self) -> tuple[Frame, LabelMask | None]:
        frame = self.read()
        return frame, self.read_mask(frame.color.shape) if self.read_mask else None

    def extract_patches(self, frame: Frame, mask: LabelMask | None, degrees: float) -> list[LabeledPatch]:
        """Return the patches of the capture's frame that have depth."""
        if mask:
            size = compute_window_size(frame, degrees)
            patches = [
                LabeledPatch(f"{self.id}#{left},{top}", label, crop_patch(frame, left, top, size))
                for left, top, label in select_labeled_windows(mask, size)
            ]
        else:
            tiles = (
                [crop_patch(frame, 0, 0, min(frame.color.shape[:2]))] if self.is_patch else tile_frame(frame, degrees)
            )
            ids = [self.id] if len(tiles) == 1 else [f"{self.id}#{index}" for index in range(len(tiles))]
            patches = [LabeledPatch(patch_id, self.label, tile) for patch_id, tile in zip(ids, tiles, strict=True)]
        return [patch for patch in patches if has_depth(patch.frame)]
