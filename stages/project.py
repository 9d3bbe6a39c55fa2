"""Tile the captures into patches, and back-project each patch's depth into a cloud."""

from matfuse.datasets.projection import project_dataset
from matfuse.datasets.settings import DataSettings
from matfuse.errors import exit_on_error
from matfuse.transforms.cloud import CloudSettings
from stages import params, paths


@exit_on_error()
def main() -> None:
    data_settings = params.read_section("data", DataSettings)
    project_dataset(data_settings, params.read_section("project", CloudSettings), paths.PATCHES, paths.CLOUDS)


if __name__ == "__main__":
    main()
