"""Commands that work on the pipeline without being stages of it, run as `python -m tools.name`."""

import stages  # noqa: F401  It puts this project's library first on the path.
