"""The conventions in which camera files state a depth scale."""

import math
import re
from collections.abc import Mapping
from typing import Any

from matfuse.io.cameras.fields import Fields, normalize_name

_KEY = re.compile(r"(?!.*disparity)(.*depth.*(scale|unit|factor|shift).*|(scale|factor)depth)|unitsper(meter|metre)")
_UNITS_PER_METRE = {"m": 1, "meter": 1, "metre": 1, "cm": 100, "mm": 1000, "millimeter": 1000, "millimetre": 1000}


def parse_depth_scales(fields: Fields) -> tuple[float, ...]:
    """Return, in units a metre, each reading of the stated depth scale; nothing if `fields` state none."""
    units = {
        key: _UNITS_PER_METRE.get(normalize_name(fields[key]).removesuffix("s"))
        for key in filter(_KEY.fullmatch, fields)
    }
    unit = next(filter(None, units.values()), None)
    scales = {scale for key in units if not units[key] for scale in _list_readings(fields, key, unit)}
    # Replica and RealSense scripts write `scale`. In Nerfstudio's files it is a factor on the poses.
    if not units and "flx" not in fields and isinstance(fields.get("scale"), str | int | float):
        scales = (
            set() if 0.01 <= (fields.get_number("scale") or 1) < 100 else set(_list_readings(fields, "scale", None))
        )
    return tuple(sorted(scales or filter(None, [unit])))


def find_nested_depth_scales(document: Any, nesting: int, prefix: str = "") -> set[float]:
    """Return the readings of the depth scales in any section, such as `device`, or `scale` in the section `depth`."""
    if not isinstance(document, Mapping) or not nesting:
        return set()
    scales = set(parse_depth_scales(Fields({f"{prefix}{key}": value for key, value in document.items()})))
    for key, value in document.items():
        scales |= find_nested_depth_scales(value, nesting - 1, "depth" if "depth" in normalize_name(key) else "")
    return scales


def _list_readings(fields: Fields, key: str, unit: float | None) -> list[float]:
    """`unit` is the units a metre of a unit that another key names."""
    value = fields.get_number(key)
    if value is None or not 0 < value < math.inf:
        raise ValueError(f"'{key}' must be a positive number, got {value}")
    if value < 0.01:  # RealSense and Nerfstudio: metres a unit.
        return [1 / value]
    if "camk" in fields:  # BOP: millimetres a unit.
        return [1000 / value]
    if value < 100:  # Metres a unit, or BOP's convention without its matrix.
        return [unit / value] if unit else [1 / value, 1000 / value]
    return [value, 1e6 / value] if key.endswith("units") else [value]  # RealSense's presets: micrometres a unit.
