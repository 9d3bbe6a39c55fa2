"""The list of commands."""

import io
import sys

from typer import Typer

from matfuse.cli.check import check_directory
from matfuse.cli.cloud import write_cloud
from matfuse.cli.evaluate import evaluate_model
from matfuse.cli.export import export_model
from matfuse.cli.map import map_materials
from matfuse.cli.predict import predict_material
from matfuse.cli.projects import compare_runs, create_project, select_preset
from matfuse.cli.startup import reduce_garbage_collection
from matfuse.errors import exit_on_error
from matfuse.threads import limit_spin_waiting

app = Typer(
    help="Recognise materials from colour and depth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("init")(create_project)
app.command("preset")(select_preset)
app.command("check")(check_directory)
app.command("cloud")(write_cloud)
app.command("predict")(predict_material)
app.command("map")(map_materials)
app.command("evaluate")(evaluate_model)
app.command("export")(export_model)
app.command("compare")(compare_runs)


@exit_on_error()
def main() -> None:
    limit_spin_waiting()
    reduce_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale's encoding may lack a class name's characters.
    app()
