"""Select the head of a model that reads the modalities which a patch has."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from matfuse.errors import MatfuseError
from matfuse.models.fields import Modality
from matfuse.structures.frame import Frame
from matfuse.transforms.depth_noise import estimate_depth_noise
from matfuse.transforms.patches import has_color, has_depth

_SENSES = {Modality.COLOR | Modality.DEPTH: "colour and depth", Modality.COLOR: "colour", Modality.DEPTH: "depth"}


@dataclass(frozen=True)
class HeadSelector:
    model_name: str
    heads: tuple[Modality, ...]
    max_depth_noise: float | None  # Pixel widths.

    def select_modalities(self, patch: Frame) -> Modality | None:
        """Return the first of `heads` whose modalities `patch` has, or None if there is no such head.

        A black image counts as missing only if the model has a head that does not read colour to fall back on.
        Likewise, depth that is noisier than the training data's counts as missing only if colour can replace it.
        """
        available = Modality.DEPTH if has_depth(patch) else Modality(0)
        if Modality.DEPTH not in self.heads[1:] or has_color(patch):
            available |= Modality.COLOR
        if Modality.COLOR in available and Modality.COLOR in self.heads and self._has_noisy_depth(patch):
            available = Modality.COLOR
        return next((modalities for modalities in self.heads if modalities in available), None)

    def select_head(self, patch: Frame) -> int | None:
        modalities = self.select_modalities(patch)
        return self.heads.index(modalities) if modalities else None

    def check_any_accepted(self, selections: Iterable[Modality | None], frame_name: object) -> None:
        if not any(selections):
            cause = "and its colour is black" if Modality.COLOR in self.heads else f"which {self.model_name} needs"
            raise MatfuseError(f"{frame_name} has no usable depth, {cause}.")

    def _has_noisy_depth(self, patch: Frame) -> bool:
        return self.max_depth_noise is not None and estimate_depth_noise(patch) > self.max_depth_noise


def describe_modalities(selections: Iterable[Modality | None]) -> str:
    """Return the `senses` of a result, from what `select_modalities` gave for its patches."""
    return _SENSES[reduce(or_, filter(None, selections))]
