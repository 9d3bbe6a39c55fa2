"""Train the graph network on the clouds, and keep the network of each held-out run for `extract_3d`."""

from matfuse.errors import exit_on_error
from matfuse.models.geometry import GEOMETRY
from stages import params, paths
from stages.training import train_model


@exit_on_error()
def main() -> None:
    train_model("geometry", GEOMETRY, params.read_section("train_geometry", GEOMETRY.settings), paths.GEOMETRY_FOLDS)


if __name__ == "__main__":
    main()
