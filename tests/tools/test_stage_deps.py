import subprocess
import sys

import pytest
from projects import ROOT

from matfuse.config import read_params
from tools import import_graph
from tools.stage_deps import update_code_deps

SOURCES = {
    "package/__init__.py": "",
    "package/__init__.pyi": "from . import lazy as lazy\nfrom .first import value as value",
    "package/first.py": "",
    "package/second.py": "def load():\n    from . import first",
    "package/unused.py": "",
    "package/lazy/__init__.py": "",
    "package/lazy/__init__.pyi": "from .inner import run as run",
    "package/lazy/inner.py": "",
}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("import package.first", {"first.py"}),
        ("import package.second as alias", {"first.py", "second.py"}),
        ("from package import value", {"first.py"}),
        ("import package\npackage.lazy.run()", {"lazy/__init__.py", "lazy/inner.py"}),
        ("from package import lazy\nlazy.run()", {"lazy/__init__.py", "lazy/inner.py"}),
        ("import json, package", set()),
    ],
)
def test_import_graph_follows_every_form_of_import(tmp_path, monkeypatch, statement, expected):
    for name, source in (SOURCES | {"main.py": statement}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.setattr(import_graph, "_SOURCE_ROOTS", [tmp_path])
    expected = {tmp_path / "main.py", *(tmp_path / "package" / name for name in {"__init__.py", *expected})}
    assert import_graph.find_transitive_imports("main") == expected


def test_dvc_yaml_is_current_and_a_missing_dependency_is_restored():
    pipeline = (ROOT / "dvc.yaml").read_text()
    outdated = pipeline.replace("lib/matfuse/errors.py,", "")
    assert outdated != pipeline
    assert update_code_deps(outdated) == pipeline


def test_deps_cover_the_modules_that_python_loads():
    script = (
        "import sys, stages.project; print(*(getattr(m, '__file__', '') for m in [*sys.modules.values()]), sep='\\n')"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    loaded = [ROOT / line for line in output.splitlines() if line.startswith((f"{ROOT}/lib", f"{ROOT}/stages"))]
    deps = [ROOT / dep for dep in read_params(ROOT / "dvc.yaml")["stages"]["project"]["deps"]]
    assert len(loaded) > 10
    assert [path for path in loaded if not any(map(path.is_relative_to, deps))] == []
