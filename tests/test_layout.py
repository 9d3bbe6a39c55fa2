"""The import direction between packages."""

from projects import ROOT

from tools.import_graph import find_imports

PACKAGE = ROOT / "lib/matfuse"
LAYERS = [
    "__init__", "errors", "progress", "config", "seeding", "threads", "structures", "io", "transforms", "ops", "nn",
    "nets", "runtime", "datasets", "models", "features", "training", "inference", "evaluation", "pipeline", "cli",
    "__main__",
]  # fmt: skip


def get_layer(path):
    return LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))


def test_packages_import_only_lower_layers():
    imports = [(path, imported) for path in PACKAGE.rglob("*.py") for imported in find_imports(path)]
    assert len(imports) > 100
    assert [(path, imported) for path, imported in imports if get_layer(imported) > get_layer(path)] == []
