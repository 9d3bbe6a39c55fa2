"""Every Python code block of README.md and docs/ runs, on its own, in a trained project."""

import re
import sys
import textwrap
from types import ModuleType

import pytest
from projects import ROOT

from matfuse import Classifier
from matfuse.io.store import Store
from matfuse.models.registry import BASELINES
from stages import paths
from tools.pipeline import run_stage

CODE_BLOCK = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def extract_snippets():
    """Return each code block by `file:line`."""
    snippets = {}
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = path.read_text(encoding="utf-8")
        for match in CODE_BLOCK.finditer(text):
            line_number = text.count("\n", 0, match.start(1)) + 1
            snippets[f"{path.name}:{line_number}"] = textwrap.dedent(match[1])
    return snippets


SNIPPETS = extract_snippets()


@pytest.mark.parametrize("location", SNIPPETS)
def test_snippet_runs(project, monkeypatch, location):
    monkeypatch.chdir(project)
    exec(compile(SNIPPETS[location], location, "exec"), {"__name__": "__main__"})


def test_documented_model_trains_and_predicts_from_color_alone(project, monkeypatch):
    (snippet,) = [snippet for snippet in SNIPPETS.values() if "PROBE = Model(" in snippet]
    module = ModuleType("matfuse.models.probe")
    exec(snippet, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(BASELINES, "probe", "probe:PROBE")
    run_stage(project, "train_baseline", "probe")
    run_stage(project, "evaluate", "probe")
    patches = Store(project / paths.PATCHES)
    record = patches.read(patches.samples[0])
    classifier = Classifier.load(project / paths.get_model_path("probe"))
    assert classifier.predict(record["color"], 0 * record["depth"], record["intrinsics"]).senses == "colour"
