"""Pair colour images with depth maps, and report every image that is left over."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.names import ImageName, parse_image_name
from matfuse.datasets.tree import Tree, list_tree
from matfuse.datasets.unused import UNSUPPORTED_SUFFIXES, report_unused_images
from matfuse.errors import MatfuseError
from matfuse.io.cameras.names import parse_camera_scope
from matfuse.io.images import IMAGE_SUFFIXES

_TIMESTAMP = re.compile(r"[-_ ](\d{10,}(?:\.\d+)?)")
_MAX_TIME_DIFFERENCE = 1e-10  # Relative to a time since 1970, whatever its unit: 0.17 s.
_MAP_IMAGES = ("labels.png", "confidence.png", "overlay.png")  # What `matfuse map` writes.
Key = tuple[str, ...]  # A capture's directories below the root, then its case-folded name.


@dataclass(frozen=True)
class Pair:
    parts: tuple[str, ...]  # Its directories below the root, then its name.
    color: Path
    depth: Path
    labels: Path | None = None

    @property
    def id(self) -> str:
        return "/".join(self.parts)


def list_pairs(root: Path, diagnostics: Diagnostics) -> list[Pair]:
    """Return the captures below `root`, whose directories need not be classes."""
    tree = list_tree(root)
    diagnostics.problems += tree.describe_broken_links()
    pairs = find_pairs(tree, diagnostics)
    if not pairs and not diagnostics.problems:
        raise MatfuseError(f"{root} holds no captures. Expected <name>_color.jpg with <name>_depth.png.")
    return pairs


def find_pairs(tree: Tree, diagnostics: Diagnostics) -> list[Pair]:
    """Return the tree's captures, sorted by directory and name. Every other image file goes to `diagnostics`."""
    map_directories = {path.parent for path in tree.files if path.name == "overlay.png"}
    map_directories &= {path.parent for path in tree.files if path.name == "materials.csv"}
    names = {
        path: parse_image_name(tree.get_parts(path.parent), tree.get_parts(path.with_suffix(""))[-1])
        for path in tree.files
        if path.suffix.lower() in IMAGE_SUFFIXES + UNSUPPORTED_SUFFIXES
        and parse_camera_scope(path) is None
        and not (path.parent in map_directories and path.name in _MAP_IMAGES)
    }
    paths_by_key = _group_by_capture(names)
    pairs = []
    for _, paths in sorted(paths_by_key.items()):
        colors, depths = ([path for path in paths if names[path].role in (role, "")] for role in ("color", "depth"))
        masks = [path for path in paths if names[path].role == "labels"]
        directories, name, qualifier, _ = names[(colors or paths)[0]]
        if len(colors) == len(depths) == 1 and len(masks) <= 1:
            pairs.append(Pair((*directories, name + qualifier), colors[0], depths[0], *masks))
        elif not colors or not depths:
            role, example = ("depth", f"depth{qualifier}.png") if colors else ("colour", f"color{qualifier}.jpg")
            diagnostics.problems.append(f"{paths[0]} has no {role} file. Add {name}_{example}, or remove this one.")
        else:
            duplicates = " and ".join(map(str, next(files for files in (colors, depths, masks) if len(files) > 1)))
            diagnostics.problems.append(f"{duplicates} have the same role in one capture. Keep one of them.")
    used_paths = {path for paths in paths_by_key.values() for path in paths}
    report_unused_images(
        {path: name for path, name in names.items() if path not in used_paths}, set(paths_by_key), diagnostics
    )
    return pairs


def _group_by_capture(names: Mapping[Path, ImageName]) -> dict[Key, list[Path]]:
    paths_by_name: dict[Key, list[Path]] = defaultdict(list)
    for path, name in names.items():
        suffix = path.suffix.lower()
        if suffix in IMAGE_SUFFIXES and (name.role or suffix == ".npz"):  # An NPZ without a role holds both.
            paths_by_name[*name.directories, name.name.casefold()].append(path)
    paths_by_key: dict[Key, list[Path]] = defaultdict(list)
    for key, paths in paths_by_name.items():
        qualifiers = {path: names[path].qualifier.casefold() for path in paths}
        has_unqualified = not all(qualifiers.values())
        qualifiers |= _match_timestamps(qualifiers, names)
        for path, qualifier in qualifiers.items():
            if not (has_unqualified and re.search("[a-z]", qualifier)):  # 10_depth_preview accompanies 10_depth.
                paths_by_key[*key[:-1], key[-1] + qualifier].append(path)
    return paths_by_key


def _match_timestamps(qualifiers: Mapping[Path, str], names: Mapping[Path, ImageName]) -> dict[Path, str]:
    """Give each depth map the qualifier of the colour image nearest in time, as two sensors' timestamps differ."""
    times = {path: float(match[1]) for path, text in qualifiers.items() if (match := _TIMESTAMP.fullmatch(text))}
    neighbors = pairwise(sorted((path for path in times if names[path].role != "labels"), key=times.__getitem__))
    matched: dict[Path, str] = {}
    for first, second in sorted(neighbors, key=lambda pair: times[pair[1]] - times[pair[0]]):
        is_free = first not in matched and second not in matched and names[first].role != names[second].role
        if is_free and math.isclose(times[first], times[second], rel_tol=_MAX_TIME_DIFFERENCE):
            matched[first] = matched[second] = qualifiers[first if names[first].role == "color" else second]
    return matched
