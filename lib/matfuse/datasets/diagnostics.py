"""The problems and notes that are collected while a directory is read, so that one pass reports them all."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from matfuse.errors import MatfuseError

_MAX_PRINTED = 20


@dataclass
class Diagnostics:
    """A problem stops training and scoring. A note does not."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collect_problem(self) -> Iterator[None]:
        """Record a MatfuseError that the block raises, and continue after the block."""
        try:
            yield
        except MatfuseError as error:
            self.problems.append(str(error))

    def raise_problems(self, root: object) -> None:
        if self.problems:
            raise MatfuseError("\n".join(_truncate_messages(self.problems, root)))

    def print_notes(self, root: object) -> None:
        sys.stderr.writelines(f"note: {note}\n" for note in _truncate_messages(self.notes, root))


def _truncate_messages(messages: list[str], root: object) -> list[str]:
    messages = list(dict.fromkeys(messages))
    if len(messages) <= _MAX_PRINTED:
        return messages
    return [*messages[:_MAX_PRINTED], f"And {len(messages) - _MAX_PRINTED} more: `matfuse check {root}` lists them."]
