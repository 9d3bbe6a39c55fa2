"""`classes.txt`: one class name on each line."""

import unicodedata
from pathlib import Path

from matfuse.errors import wrap_read_errors
from matfuse.io.text import decode_text
from matfuse.structures.label_mask import UNLABELED

CLASSES_FILE = "classes.txt"
_BACKGROUND_NAMES = ("background", "ignore", "unlabeled", "unlabelled", "void")


def normalize_class_name(name: object) -> str:
    """Return the name with single spaces, or "" for a name that annotation tools give to unlabelled pixels."""
    text = " ".join(unicodedata.normalize("NFC", str(name)).split())
    if name is None or not text or any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError(f"a class name must be text, not blank and without control characters, got {name!r}")
    return "" if text.strip("_").casefold() in _BACKGROUND_NAMES else text


def read_classes(path: Path) -> tuple[str, ...]:
    """Return the name of each index. It is "" for an index that marks unlabelled pixels."""
    with wrap_read_errors(path, "a list of classes"):
        lines = decode_text(path.read_bytes()).rstrip().splitlines()
        if not 0 < len(lines) <= UNLABELED:
            raise ValueError(f"it has {len(lines)} lines; expected 1 to {UNLABELED}")
        names: list[str] = []
        for number, line in enumerate(lines, 1):
            if not line.strip():
                raise ValueError(f"line {number} is blank, so the later indices are ambiguous. Remove or name it")
            name = normalize_class_name(line)
            if name and name.casefold() in map(str.casefold, names):
                raise ValueError(f"line {number} repeats the class '{name}'")
            names.append(name)
        return tuple(names)
