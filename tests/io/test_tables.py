import csv

from hypothesis import given
from hypothesis import strategies as st

from matfuse.io.tables import read_table, write_table


@given(st.text("=+-@'\" ,é1NA", min_size=1))
def test_text_round_trips_and_never_starts_a_formula(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(path, [{"name": name, "value": -1}])
    _, (cell, _) = csv.reader(path.read_text().splitlines())
    assert cell[0] not in "=+-@"
    assert read_table(path, ["name"]).to_dict("records") == [{"name": name, "value": -1}]
