"""User-facing errors, and their conversion to messages and exit codes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class MatfuseError(Exception):
    """An error that the user can fix. Its message names the file or parameter, the value and the remedy."""


@contextmanager
def wrap_read_errors(source: object, expected_format: str) -> Iterator[None]:
    """Convert any exception from reading `source` to a `MatfuseError` that names it."""
    try:
        yield
    except MatfuseError:
        raise
    except FileNotFoundError:
        raise MatfuseError(f"{source} does not exist.") from None
    except Exception as error:  # Decoders raise anything from struct.error to SyntaxError.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise MatfuseError(f"{source} cannot be read as {expected_format}: {cause}") from error


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit without a traceback: with code 1 on a `MatfuseError` or an `OSError`, and with 130 on SIGINT."""
    try:
        yield
    except (MatfuseError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(130) from None
