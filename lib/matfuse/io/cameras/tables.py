"""Cameras as bare numbers in text: a matrix, or one row of parameters."""

import re
from typing import Any

from matfuse.io.cameras.fields import split_numbers

_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"[A-Za-z_]\w*[\"']?[ \t]*[:=][ \t]*[^\s;,]|^\s*[-{]\s", re.MULTILINE)


def is_table(text: str) -> bool:
    """Whether `text` has at least the 4 numbers of a camera, and no `key: value` line."""
    return _count_numbers(split_numbers(text)) >= 4 and not _KEY_AND_VALUE.search(text)


def parse_table(text: str, suffix: str) -> Any:
    """Return the numbers as a list, or by column name if a header names `fx`. Title lines are skipped."""
    rows = [cells for line in text.splitlines() if (cells := split_numbers(line))]
    title_count = next((index for index, row in enumerate(rows) if _count_numbers(row) > len(row) / 2), 0)
    cells = [cell for row in rows[title_count:] for cell in row]
    header = rows[title_count - 1] if title_count else []
    if "fx" in map(str.lower, header):
        if len(header) != len(cells):
            raise ValueError(f"its header names {len(header)} columns, and it has {len(cells)} numbers")
        return dict(zip(header, cells, strict=True))
    return cells[2:] + cells[:2] if suffix == ".pincam" else cells  # ARKitScenes puts the width and height first.


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
