"""Train the classifier on the features of the colour image."""

from matfuse.errors import exit_on_error
from matfuse.models.texture import TEXTURE
from stages import params, paths
from stages.training import train_model


@exit_on_error()
def main() -> None:
    train_model(
        "texture", TEXTURE, params.read_section("train_texture", TEXTURE.settings), segmenters_path=paths.SEGMENTERS
    )


if __name__ == "__main__":
    main()
