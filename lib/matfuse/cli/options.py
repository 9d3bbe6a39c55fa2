"""The arguments that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from matfuse.errors import MatfuseError

if TYPE_CHECKING:
    from matfuse.io.cameras.reader import CameraFile

ModelPath = Annotated[Path, Argument(help="A model file, such as models/fusion.safetensors.")]
ColorPath = Annotated[Path, Argument(help="The colour image.")]
DepthPath = Annotated[Path, Argument(help="The depth map.")]
DataDirectory = Annotated[Path, Argument(help="A data directory.")]
IntrinsicsOption = Annotated[
    str | None,
    Option("--intrinsics", metavar="FILE|fx,fy,cx,cy", help="By default, the nearest camera file up the tree."),
]
FovOption = Annotated[
    float | None, Option("--fov", metavar="DEGREES", help="The horizontal field of view, instead of intrinsics.")
]
DepthScaleOption = Annotated[
    float | None,
    Option(
        "--depth-scale",
        metavar="UNITS_PER_METRE",
        help="By default, the camera file's or the model's. Without those, integers are millimetres and floats metres.",
    ),
]
DeviceOption = Annotated[str, Option("--device", help="auto, cpu or cuda.")]
RejectUnknownOption = Annotated[
    bool, Option("--reject-unknown/--no-reject-unknown", help="Give no label to what is far from the training data.")
]
FastOption = Annotated[bool, Option("--fast", help="Trade a map's accuracy for speed.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def parse_camera_options(intrinsics: str | None, fov: float | None) -> "CameraFile | None":
    from matfuse.io.cameras.reader import CameraFile, parse_camera_argument
    from matfuse.structures.camera import Camera

    if intrinsics is not None and fov is not None:
        raise MatfuseError("Give --intrinsics or --fov, not both.")
    if fov is not None:
        return CameraFile("--fov", {"": Camera(fov)})
    return None if intrinsics is None else parse_camera_argument(intrinsics)


def check_files(*paths: Path) -> None:
    """Raise for a missing input before a model takes seconds to load."""
    for path in paths:
        if not path.is_file():
            raise MatfuseError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def resolve_depth_path(color: Path, depth: Path | None) -> Path:
    """Return the depth map's file, which is `color` itself for an NPZ that holds both."""
    check_files(color, depth or color)
    if depth is None and color.suffix.lower() != ".npz":
        raise MatfuseError(f"Give the depth map of {color} after it.")
    return depth or color
