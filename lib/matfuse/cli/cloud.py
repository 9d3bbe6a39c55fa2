"""`matfuse cloud`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from matfuse.cli.options import (
    ColorPath,
    DepthPath,
    DepthScaleOption,
    FovOption,
    IntrinsicsOption,
    check_files,
    parse_camera_options,
)
from matfuse.errors import MatfuseError


def write_cloud(
    color: ColorPath,
    depth: DepthPath,
    output: Annotated[Path, Option("--output", "-o", help="The PLY file to write.")],
    intrinsics: IntrinsicsOption = None,
    fov: FovOption = None,
    depth_scale: DepthScaleOption = None,
) -> None:
    """Write a frame as a PLY, in metres: x right, y down, z forward."""
    from matfuse.datasets.reader import FrameReader
    from matfuse.io.atomic import open_atomic_path
    from matfuse.io.depth import DepthUnits
    from matfuse.io.ply import write_ply

    if output.suffix.lower() != ".ply" or output.is_dir():
        raise MatfuseError(f"--output must name a .ply file, got {output}.")
    check_files(color, depth)
    frame = FrameReader(parse_camera_options(intrinsics, fov), DepthUnits(depth_scale)).read_frame(color, depth)
    depths = frame.depth[frame.depth > 0]
    if not len(depths):
        raise MatfuseError(f"{depth} has no valid depth: every pixel is a hole.")
    with open_atomic_path(output) as temporary_path:
        write_ply(temporary_path, frame, frame.color)
    print(f"Wrote {len(depths):,} points to {output}, at depths of {depths.min():.2f} to {depths.max():.2f} m.")
