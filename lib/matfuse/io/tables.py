"""CSV files whose text cells round-trip exactly, and are never evaluated as formulas by a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from matfuse.io.atomic import write_bytes

if TYPE_CHECKING:
    import pandas as pd

_ESCAPE = "'"
_NEEDS_ESCAPE = re.compile(r"[-=+@\t\r']")  # A formula's first character, or the escape character itself.


def write_table(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> None:
    """Write `rows` as UTF-8. Text that starts like a formula is prefixed with an apostrophe.

    `columns` defaults to the keys of the first row. A missing value gives an empty cell.
    """
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns or list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _escape_cell(value) for column, value in row.items()} for row in rows)
    write_bytes(path, buffer.getvalue().encode())


def read_table(source: Path | IO[bytes], text_columns: Sequence[str] = ()) -> "pd.DataFrame":
    """Read a file from `write_table`. In `text_columns`, cells such as `01`, `True` and `NA` remain text."""
    import pandas as pd

    table = pd.read_csv(source, dtype=dict.fromkeys(text_columns, str), na_filter=False)
    for column in text_columns:
        table[column] = table[column].str.removeprefix(_ESCAPE)
    return table


def _escape_cell(value: object) -> object:
    return _ESCAPE + value if isinstance(value, str) and _NEEDS_ESCAPE.match(value) else value
