"""What an image's path says about its capture and its role."""

import re
from typing import NamedTuple

ROLES = {"color": "color", "colour": "color", "rgb": "color", "depth": "depth", "labels": "labels", "label": "labels"}
_ROLE = "(?P<role>color|colour|rgb|depth|labels?)"
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:(?P<name>.*)[-_. ])?{_ROLE}",  # 10_color
        rf"{_ROLE}[-_ ]?(?P<name>\d.*)",  # color_10
        rf"(?:(?P<name>.*)[-_. ])?{_ROLE}(?P<qualifier>[-_. (\d].*)",  # 10_color (1), 10_Color_1699999999.5
    )
]


class ImageName(NamedTuple):
    directories: tuple[str, ...]  # Without a last one that names the role.
    name: str
    qualifier: str  # What follows the role, such as a copy number or a timestamp.
    role: str  # color, depth, labels, or empty.


def parse_image_name(directories: tuple[str, ...], stem: str) -> ImageName:
    """The role is given by a `color/` or `depth/` directory, or else by a word in the stem."""
    role = ROLES.get(directories[-1].lower(), "") if directories else ""
    directories = directories[:-1] if role else directories
    if not (match := next(filter(None, (pattern.fullmatch(stem) for pattern in _PATTERNS)), None)):
        return ImageName(directories, stem, "", role)
    qualifier = match.groupdict().get("qualifier", "")
    return ImageName(directories, match["name"] or "frame", qualifier, role or ROLES[match["role"].lower()])
