"""The import graph of the project's own modules, read from their source without importing them."""

import ast
from collections.abc import Iterator
from pathlib import Path

from stages import ROOT

_SOURCE_ROOTS = (ROOT / "lib", ROOT)
_REGISTRY_LOOKUP = "matfuse.models.registry.get_model"  # Imports a model's module by name, at run time.


def find_source(module: str) -> Path | None:
    """Return the file that defines `module`, or None if it is not one of the project's modules."""
    bases = [root.joinpath(*module.split(".")) for root in _SOURCE_ROOTS]
    candidates = [path for base in bases for path in (base.with_suffix(".py"), base / "__init__.py")]
    return next((path for path in candidates if path.is_file()), None)


def find_imports(path: Path) -> set[Path]:
    """Return the project's files that `path` imports directly, in any scope, with their packages' `__init__.py`."""
    return {source for name in _parse_references(path) for source in _resolve_reference(name)}


def find_transitive_imports(module: str) -> set[Path]:
    """Return every project file that running `module` can import, its own included."""
    visited: set[Path] = set()
    frontier = set(_resolve_reference(module))
    while frontier:
        visited |= frontier
        frontier = {source for path in frontier for source in find_imports(path)} - visited
    return visited


def _parse_bindings(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (local name, dotted target) for each import statement of `path`."""
    root = next(root for root in _SOURCE_ROOTS if path.is_relative_to(root))
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(root).parts[: -node.level] if node.level else ()
            module = ".".join(filter(None, [*package, node.module]))
            yield from ((alias.asname or alias.name, f"{module}.{alias.name}") for alias in node.names)


def _parse_references(path: Path) -> Iterator[str]:
    """Yield the dotted names that `path` imports, and the attributes that it reads from them, as in `ops.knn`."""
    bindings = list(_parse_bindings(path))
    yield from (target for _, target in bindings)
    attributes = [ast.unparse(node) for node in ast.walk(ast.parse(path.read_bytes())) if type(node) is ast.Attribute]
    for name, target in bindings:
        yield from (
            target + attribute.removeprefix(name) for attribute in attributes if attribute.startswith(f"{name}.")
        )


def _resolve_reference(name: str) -> Iterator[Path]:
    """Yield the file of each module along a dotted name. Lazy re-exports are followed through `__init__.pyi`."""
    if name == _REGISTRY_LOOKUP:
        yield from (ROOT / "lib/matfuse/models").glob("*.py")
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        source = find_source(".".join(parts[:length]))
        if source is None:
            return
        yield source
        stub = source.with_suffix(".pyi")
        if length < len(parts) and stub.exists():
            target = dict(_parse_bindings(stub)).get(parts[length])
            if target not in (None, ".".join(parts[: length + 1])):
                yield from _resolve_reference(str(target))
