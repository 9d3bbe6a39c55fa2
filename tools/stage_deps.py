"""Generate the code dependencies in dvc.yaml from each stage's imports: `python -m tools.stage_deps [--check]`."""

import argparse
import re
import textwrap
from pathlib import Path

from matfuse.errors import MatfuseError, exit_on_error
from matfuse.io.atomic import write_bytes
from stages import ROOT
from tools.import_graph import find_transitive_imports

_STAGE = re.compile(
    r"(?P<head>cmd: python -m (?P<module>stages\.\w+).*?(?P<indent> +)# Generated:\n).*?(?P<tail> *\]\n)", re.DOTALL
)
_LINE_LENGTH = 120


def list_code_deps(module: str) -> list[str]:
    """Return the paths of the code that `module` imports.

    A package whose modules are all imported is listed as one directory. That covers its templates and any module
    added to it later, and DVC checks it faster.
    """
    sources = find_transitive_imports(module)

    def collapse_path(path: Path) -> Path:
        is_complete = path.parent != ROOT and set(path.parent.rglob("*.py")) <= sources
        return collapse_path(path.parent) if is_complete else path

    return sorted({collapse_path(source).relative_to(ROOT).as_posix() for source in sources})


def update_code_deps(pipeline: str) -> str:
    """Return the text of dvc.yaml with each `# Generated:` block rewritten."""

    def format_stage(match: re.Match[str]) -> str:
        deps = " ".join(f"{path}," for path in list_code_deps(match["module"]))
        lines = textwrap.fill(deps, _LINE_LENGTH, initial_indent=match["indent"], subsequent_indent=match["indent"])
        return f"{match['head']}{lines}\n{match['tail']}"

    return _STAGE.sub(format_stage, pipeline)


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if dvc.yaml is out of date, and write nothing")
    arguments = parser.parse_args()
    path = ROOT / "dvc.yaml"
    current = path.read_text(encoding="utf-8")
    updated = update_code_deps(current)
    if updated == current:
        return
    if arguments.check:
        raise MatfuseError("The code dependencies in dvc.yaml are out of date. Run `python -m tools.stage_deps`.")
    write_bytes(path, updated.encode())


if __name__ == "__main__":
    main()
