"""Train the baseline named on the command line."""

from matfuse.errors import exit_on_error
from matfuse.models.baseline import BaselineSectionSettings
from matfuse.models.registry import get_model
from stages import params
from stages.training import train_model


@exit_on_error()
def main() -> None:
    name = params.get_model_name()
    settings = params.read_section("train_baseline", BaselineSectionSettings).apply_overrides(name)
    train_model(name, get_model(name), settings)


if __name__ == "__main__":
    main()
