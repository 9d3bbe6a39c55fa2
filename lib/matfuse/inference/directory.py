"""Run a classifier over a directory of captures, one block of patches at a time."""

from collections.abc import Iterator
from pathlib import Path

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.pairs import list_pairs
from matfuse.datasets.reader import FrameReader
from matfuse.inference.classifier import Classifier, Prediction
from matfuse.io.store import BLOCK_SIZE
from matfuse.progress import track_progress
from matfuse.structures.frame import Frame


def predict_directory(
    classifier: Classifier, root: Path, reader: FrameReader, diagnostics: Diagnostics
) -> Iterator[tuple[str, Prediction]]:
    """Yield each capture's id and prediction. One that cannot be classified goes to `diagnostics`."""
    pairs = list_pairs(root, diagnostics)
    patches_by_id: dict[str, list[Frame]] = {}
    for pair in track_progress(pairs, "predict"):
        with diagnostics.collect_problem():
            patches_by_id[pair.id] = classifier.extract_patches(reader.read_frame(pair.color, pair.depth), pair.depth)
        if patches_by_id and (sum(map(len, patches_by_id.values())) >= BLOCK_SIZE or pair is pairs[-1]):
            yield from zip(patches_by_id, classifier.predict_captures(list(patches_by_id.values())), strict=True)
            patches_by_id = {}
