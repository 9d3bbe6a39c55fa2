"""`matfuse map`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from matfuse.cli.loading import load_model_and_reader
from matfuse.cli.options import (
    DepthScaleOption,
    DeviceOption,
    FastOption,
    FovOption,
    IntrinsicsOption,
    ModelPath,
    RejectUnknownOption,
    resolve_depth_path,
)
from matfuse.cli.predict import format_senses

if TYPE_CHECKING:
    from matfuse.inference.segmentation.material_map import MaterialMap
    from matfuse.structures.frame import Frame

MapFiles = Callable[[Path, Path], tuple["Frame", "MaterialMap"]]
"""Reads and maps a colour image and its depth map."""


def map_materials(
    model: ModelPath,
    color: Annotated[Path, Argument(help="A colour image, or a directory of captures.")],
    depth: Annotated[Path | None, Argument(help="The colour image's depth map.")] = None,
    *,
    output: Annotated[Path, Option("--output", "-o", help="The directory to write.")],
    window: Annotated[int | None, Option(help="In pixels. By default, a training patch's viewing angle.")] = None,
    min_confidence: Annotated[float, Option(help="Leave pixels below this probability unknown.")] = 0,
    fast: FastOption = False,
    reject_unknown: RejectUnknownOption = True,
    intrinsics: IntrinsicsOption = None,
    fov: FovOption = None,
    depth_scale: DepthScaleOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Label every pixel of a frame, or of each frame in a directory."""
    from matfuse.inference.segmentation.files import check_output_directory

    if depth is not None or not color.is_dir():
        depth = resolve_depth_path(color, depth)
        check_output_directory(output)
    classifier, reader = load_model_and_reader(model, device, intrinsics, fov, depth_scale, reject_unknown)

    def map_files(color_path: Path, depth_path: Path) -> tuple["Frame", "MaterialMap"]:
        frame = reader.read_frame(color_path, depth_path)
        return frame, classifier.map_frame(frame, window, min_confidence, depth_path, fast)

    if depth is None:
        _map_directory(color, output, map_files)
    else:
        _map_capture(color, depth, output, map_files)


def _map_directory(root: Path, output: Path, map_files: MapFiles) -> None:
    from matfuse.datasets.diagnostics import Diagnostics
    from matfuse.inference.segmentation.directory import SUMMARY_FILE, map_directory

    diagnostics = Diagnostics()
    rows = map_directory(root, map_files, output, diagnostics)
    frame_count = len({row["frame"] for row in rows})
    for name in dict.fromkeys(row["material"] for row in rows):
        fraction, area = (
            sum(row[key] for row in rows if row["material"] == name) for key in ("share", "square_metres")
        )
        _print_material(name, fraction / frame_count, area)
    if rows:
        print(f"Sums over {frame_count} frames, in which overlapping views count twice. See {output / SUMMARY_FILE}.")
    diagnostics.print_notes(root)
    diagnostics.raise_problems(root)


def _map_capture(color: Path, depth: Path, output: Path, map_files: MapFiles) -> None:
    from matfuse.inference.segmentation.files import OVERLAY_FILE, list_materials, write_map

    frame, material_map = map_files(color, depth)
    write_map(output, frame, material_map)
    for name, fraction, area in sorted(list_materials(material_map), key=lambda row: -row[1]):
        _print_material(name, fraction, area)
    if material_map.depth_range:
        min_depth, max_depth = material_map.depth_range
        print(
            f"Depth range {min_depth:.2f} to {max_depth:.2f} m. "
            f"Depth coverage {material_map.depth_coverage:.1%} of the pixels. "
            f"Unknown area {material_map.unknown_area:.2f} square metres."
        )
    else:
        print("Depth coverage 0% of the pixels, so no area is measured.")
    print(f"From {format_senses(material_map.senses)}. See {output / OVERLAY_FILE}.")


def _print_material(name: str, fraction: float, area: float) -> None:
    if fraction:
        print(f"{fraction:6.1%} {area:8.2f} m2  {name}")
