import html
import re
from collections import Counter

from projects import set_params

from matfuse.evaluation.metrics import read_predictions
from matfuse.models.registry import MAIN_MODELS
from stages import paths
from tools.pipeline import run_pipeline, run_stage

CLASS_NAMES = ["None", "nan", "01", "1.0", '<b>x<b> & "y", z', "=1+1", "$\\frac{$", "_砖é"]


def find_texts(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page)]


def test_class_names_remain_text_in_the_report(project):
    captures = (project / paths.DEMO).rename(project / "captures")
    for split in ("train", "test"):
        for directory, name in zip(sorted((captures / split).glob("*/")), CLASS_NAMES, strict=True):
            directory.rename(directory.with_name(name))
    set_params(project, {"data.path": "captures", "baselines": [], "evaluate.stress_samples": 0, "extract_2d.views": 1})
    set_params(project, {f"train_{name}.folds": 0 for name in MAIN_MODELS})
    run_pipeline(project)
    page = (project / "report/index.html").read_text(encoding="utf-8")
    assert "<b>x" not in page
    assert set(find_texts(r"<th>([^<]*)</th>", page)) == set(CLASS_NAMES)
    assert find_texts(r'"patch"><figcaption>([^<]*)</figcaption>', page) == 2 * sorted(CLASS_NAMES)
    assert ",'=1+1," in (project / "metrics/predictions/fusion.csv").read_text(encoding="utf-8")


def test_report_is_one_self_contained_file_of_the_current_models(project):
    (project / "report/notes.txt").write_text("not an output")
    set_params(project, {"baselines": ["pointnet"]})
    run_stage(project, "report")
    page = (project / "report/index.html").read_text(encoding="utf-8")
    assert sorted(path.name for path in (project / "report").iterdir()) == ["index.html", "notes.txt"]
    assert set(re.findall(r'(?:src|href)="([^,"]*)', page)) == {"data:image/png;base64", "data:image/jpeg;base64"}
    assert find_texts(r'"confusion scroll"><figcaption>([^<]*)', page) == ["texture", "geometry", "fusion", "pointnet"]


def test_confusion_matrix_has_a_row_for_each_actual_class(trained_project):
    page = (trained_project / "report/index.html").read_text(encoding="utf-8")
    table = page.split("<figcaption>geometry</figcaption>")[1].split("</table>")[0]
    columns = find_texts(r"<span>([^<]*)</span>", table)
    counts = {
        (actual, predicted): int(count)
        for actual, cells in re.findall(r"<th>([^<]*)</th>(.*)", table)
        for predicted, count in zip(columns, re.findall(r"<td[^>]*>(\d*)", cells), strict=True)
        if count
    }
    predictions = read_predictions(trained_project / "metrics/predictions/geometry.csv")
    assert counts == Counter(zip(predictions["actual"], predictions["predicted"], strict=True))
