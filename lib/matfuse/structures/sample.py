"""A labelled patch, and the arrays that the stages compute for it."""

from dataclasses import dataclass

import numpy as np

Record = dict[str, np.ndarray]
"""One sample's arrays by field name. The length of their first axes may differ between samples."""


@dataclass(frozen=True)
class Sample:
    id: str
    split: str  # train, val or test.
    label: str
    group: str  # The physical surface or recording.
