"""A camera, as a file or an argument describes it."""

from dataclasses import dataclass, field

from matfuse.structures.intrinsics import Intrinsics

ARGUMENT_SOURCE = "the argument"


@dataclass(frozen=True)
class Camera:
    """`depth_scales` holds, in units a metre, each reading of the depth scale that the source states.

    There can be several, because tools use one key for units a metre, metres a unit and millimetres a unit.
    """

    intrinsics: Intrinsics | float  # A float is the horizontal field of view in degrees.
    depth_scales: tuple[float, ...] = ()
    source: str = field(default=ARGUMENT_SOURCE, compare=False)
