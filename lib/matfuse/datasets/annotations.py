"""Find the pixel labels of each capture: a mask beside it, or its entry in an annotation file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path, PureWindowsPath

import numpy as np

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.pairs import Pair
from matfuse.datasets.tree import Tree, find_file_beside, normalize_file_name
from matfuse.errors import MatfuseError
from matfuse.io.cameras.names import parse_camera_scope
from matfuse.io.labels.classes import CLASSES_FILE, read_classes
from matfuse.io.labels.png import read_mask_image
from matfuse.io.labels.reader import ANNOTATION_SUFFIXES, read_annotations
from matfuse.io.labels.shapes import Annotation, rasterize_annotation
from matfuse.io.orientation import read_orientation
from matfuse.structures.label_mask import LabelMask

ReadMask = Callable[[tuple[int, ...]], LabelMask]
"""Reads the mask of a colour image of the given shape."""


class AnnotationIndex:
    """`mask_readers` has the labelled captures by id. `class_names` has every class that a file names, case-folded."""

    def __init__(self, tree: Tree, pairs: Sequence[Pair], diagnostics: Diagnostics) -> None:
        self.mask_readers: dict[str, ReadMask] = {}
        self.class_names: set[str] = set()
        self._tree = tree
        self._sources: dict[str, Path] = {}
        self._classes_paths = {path.parent: path for path in tree.files if path.name.lower() == CLASSES_FILE}
        # The root may be one split or one site of a larger directory.
        if any(pair.labels for pair in pairs) and (outer_path := find_file_beside(tree.root, CLASSES_FILE)):
            self._classes_paths.setdefault(tree.root, outer_path)
        self._read_classes = cache(read_classes)
        self._pairs_by_suffix: dict[tuple[str, ...], list[Pair]] = defaultdict(list)
        annotations = []
        for path in tree.files:
            if path.suffix.lower() in ANNOTATION_SUFFIXES and parse_camera_scope(path) is None:
                with diagnostics.collect_problem():
                    annotations += read_annotations(path)
                    if not path.stat().st_size:
                        diagnostics.notes.append(f"{path} is empty. If it should hold pixel labels, export it again.")
        for pair in pairs:
            parts = _fold_parts(tree.get_parts(pair.color))
            for start in range(len(parts) if annotations else 0):
                self._pairs_by_suffix[parts[start:]].append(pair)
            if pair.labels:
                self._add_reader(pair, pair.labels, partial(self._read_mask_image, pair.labels))
        for annotation in annotations:
            with diagnostics.collect_problem():
                self._add_annotation(annotation)
        for path in self._classes_paths.values() if self.mask_readers else ():
            with diagnostics.collect_problem():
                self.class_names |= {name.casefold() for name in self._read_classes(path)}

    def _add_annotation(self, annotation: Annotation) -> None:
        if annotation.shapes:
            self.class_names |= {shape.label.casefold() for shape in annotation.shapes}
            self._add_reader(self._find_pair(annotation), annotation.source, partial(rasterize_annotation, annotation))

    def _add_reader(self, pair: Pair, source: Path, read_mask: ReadMask) -> None:
        if pair.id in self._sources:
            raise MatfuseError(f"{self._sources[pair.id]} and {source} both label {pair.color}. Keep one of them.")
        self._sources[pair.id] = source
        self.mask_readers[pair.id] = partial(_read_upright_mask, pair.color, read_mask)

    def _find_pair(self, annotation: Annotation) -> Pair:
        """Match the longest ending of the image's path, among the captures nearest to the annotation file."""
        source_parts = _fold_parts(self._tree.get_parts(annotation.source))
        image_parts = _fold_parts(tuple(map(normalize_file_name, PureWindowsPath(annotation.image_name).parts)))
        # LabelMe names its file after the image, and `imagePath` is out of date once both are renamed.
        endings = [source_parts, (*source_parts[:-1], *image_parts)]
        endings += [image_parts[start:] for start in range(len(image_parts))]
        pairs = next(filter(None, map(self._pairs_by_suffix.get, endings)), [])
        for directory in annotation.source.parents:
            if nearest := [pair for pair in pairs if pair.color.is_relative_to(directory)]:
                if len(nearest) > 1:
                    raise MatfuseError(
                        f"{annotation.source} labels {annotation.image_name}, which may be {nearest[0].color} or "
                        f"{nearest[1].color}. Put the file in the directory of its images."
                    )
                return nearest[0]
        raise MatfuseError(
            f"{annotation.source} labels {annotation.image_name}, which is not a capture's colour image."
        )

    def _read_mask_image(self, path: Path, shape: tuple[int, ...]) -> LabelMask:
        if (classes_path := next(filter(None, map(self._classes_paths.get, path.parents)), None)) is None:
            raise MatfuseError(
                f"{path.parent} has label masks, but {self._tree.root} has no {CLASSES_FILE}. "
                "Add one with the name of each index on its own line."
            )
        return read_mask_image(path, self._read_classes(classes_path), shape)


def _fold_parts(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Return a path's parts case-folded and without the extension, which exports often change."""
    return tuple(part.casefold() for part in (*parts[:-1], Path(*parts[-1:]).stem))


def _read_upright_mask(color: Path, read_mask: ReadMask, shape: tuple[int, ...]) -> LabelMask:
    if (read_orientation(color) != np.eye(2)).any():
        raise MatfuseError(
            f"{color} has an EXIF orientation, which some annotation tools apply and others ignore. "
            "Save the capture without the tag, and check its labels."
        )
    return read_mask(shape)
