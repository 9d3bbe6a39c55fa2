"""Train the classifier on the features of both branches."""

from matfuse.errors import exit_on_error
from matfuse.io.store import Store
from matfuse.models.fusion import FUSION
from matfuse.training.depth_noise import compute_max_depth_noise
from stages import params, paths
from stages.training import train_model


@exit_on_error()
def main() -> None:
    settings = params.read_section("train_fusion", FUSION.settings)
    metadata = {"max_depth_noise": compute_max_depth_noise(Store(paths.PATCHES))} if settings.is_closed_form else {}
    train_model("fusion", FUSION, settings, metadata=metadata, segmenters_path=paths.SEGMENTERS)


if __name__ == "__main__":
    main()
