"""Map every capture in a directory with one loaded model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.pairs import Pair, list_pairs
from matfuse.errors import MatfuseError
from matfuse.inference.segmentation.files import build_table, check_output_directory, write_map
from matfuse.inference.segmentation.material_map import MaterialMap
from matfuse.io.generated import is_replaceable_file, record_generated_file
from matfuse.io.tables import write_table
from matfuse.progress import track_progress
from matfuse.structures.frame import Frame

SUMMARY_FILE = "summary.csv"


def _check_output_tree(output_directory: Path, pairs: list[Pair]) -> None:
    """Raise if mapping `pairs` would overwrite a file that no earlier run wrote, or that was edited."""
    if output_directory.exists() and not output_directory.is_dir():
        raise MatfuseError(f"{output_directory} is a file; expected a directory.")
    for pair in pairs:
        check_output_directory(output_directory / pair.id)
    if not is_replaceable_file(summary_path := output_directory / SUMMARY_FILE):
        raise MatfuseError(
            f"{summary_path} is not the unchanged output of an earlier run. Move it, or give another directory."
        )


def map_directory(
    root: Path,
    map_files: Callable[[Path, Path], tuple[Frame, MaterialMap]],
    output_directory: Path,
    diagnostics: Diagnostics,
) -> list[dict[str, Any]]:
    """Write each capture's map to `output_directory/<id>`, and one table of all of them. Return the table's rows.

    `map_files` takes the colour and depth files. A capture that cannot be mapped goes to `diagnostics`.
    """
    pairs = list_pairs(root, diagnostics)
    _check_output_tree(output_directory, pairs)
    rows: list[dict[str, Any]] = []
    for pair in track_progress(pairs, "map"):
        with diagnostics.collect_problem():
            frame, material_map = map_files(pair.color, pair.depth)
            write_map(output_directory / pair.id, frame, material_map)
            rows += [{"frame": pair.id, **row} for row in build_table(material_map)]
    if rows:
        write_table(output_directory / SUMMARY_FILE, rows)
        record_generated_file(output_directory / SUMMARY_FILE)
    return rows
