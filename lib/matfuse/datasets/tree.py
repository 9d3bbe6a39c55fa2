"""List a data directory, through symbolic links."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from matfuse.errors import MatfuseError


@dataclass(frozen=True)
class Tree:
    """The entries below `root`, in an order that does not depend on the file system."""

    root: Path
    files: list[Path] = field(default_factory=list)
    directories: list[Path] = field(default_factory=list)
    broken_links: list[Path] = field(default_factory=list)

    def get_parts(self, path: Path) -> tuple[str, ...]:
        """Return the normalised names from below `root` down to `path`."""
        return tuple(map(normalize_file_name, path.parts[len(self.root.parts) :]))

    def describe_broken_links(self) -> list[str]:
        remedy = "Mount its disk, or remove the link."
        return [f"{link} links to {link.readlink()}, which does not exist. {remedy}" for link in self.broken_links]


def normalize_file_name(name: str) -> str:
    """Return a file's name in one Unicode form, whichever system wrote it."""
    return name if name.isascii() else unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def is_ignored_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "lost+found")


def list_parent_directories(path: Path) -> list[Path]:
    """Return the directories above `path`, nearest first. A symbolic link is not resolved."""
    return list(Path(os.path.normpath(path.absolute())).parents)


def find_file_beside(root: Path, name: str) -> Path | None:
    """Return the file `name` in the parent directory of `root`, if there is one."""
    paths = [parent / name for parent in list_parent_directories(root)[:1]]
    return next(filter(os.path.isfile, paths), None)


def list_tree(root: Path) -> Tree:
    if not root.is_dir():
        raise MatfuseError(f"The data directory {root} {'is not a directory' if root.exists() else 'does not exist'}.")
    tree = Tree(root)
    _append_entries(tree, root, (root.resolve(),))
    return tree


def _append_entries(tree: Tree, directory: Path, ancestors: tuple[Path, ...]) -> None:
    """`ancestors` are the resolved directories from the root down to `directory`. A link to one of them is a cycle."""
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: normalize_file_name(entry.name))
    except OSError as error:
        raise MatfuseError(f"{directory} cannot be read as a directory: {error.strerror}.") from None
    subdirectories = []
    for entry in entries:
        if is_ignored_file(entry.name):
            continue
        path = directory / entry.name
        if entry.is_symlink() and not path.exists():
            tree.broken_links.append(path)
        elif entry.is_dir():
            subdirectories.append(path)
        elif entry.is_file():
            tree.files.append(path)
    for path in subdirectories:
        target = path.resolve()
        if not any(ancestor.is_relative_to(target) for ancestor in ancestors):
            tree.directories.append(path)
            _append_entries(tree, path, (*ancestors, target))
