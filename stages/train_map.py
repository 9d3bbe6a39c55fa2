"""Fit the segmenters that `texture` and `fusion` map frames with."""

from matfuse.errors import exit_on_error
from matfuse.features.backbone import create_frozen_backbone
from matfuse.features.pretrained import BackboneSettings
from matfuse.io.store import Store
from matfuse.io.weights import read_weights, write_weights
from matfuse.models.segmenter import FAST_SEGMENTER, SEGMENTER
from matfuse.training.segmenter import train_segmenter
from stages import params, paths
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    settings = params.read_section("backbone", BackboneSettings)
    with launch_stage("train_map", settings, [paths.PATCHES, paths.BACKBONE]) as (runtime, checkpoint_directory):
        backbone_states, backbone_metadata = read_weights(paths.BACKBONE, "backbone")
        patches = Store(paths.PATCHES)
        patches.metadata |= backbone_metadata
        states, descriptions = {}, {}
        for name, scale in ((SEGMENTER, settings.map_scale), (FAST_SEGMENTER, settings.fast_map_scale)):
            backbone = create_frozen_backbone(backbone_states["backbone"], backbone_metadata, runtime, scale)
            segmenter, description = train_segmenter(backbone, patches, runtime, checkpoint_directory / name)
            states[name], descriptions[name] = segmenter.state_dict(), description | {"scale": scale}
        if runtime.rank > 0:
            return
        write_weights(paths.SEGMENTERS, "set of segmenters", states, descriptions)
        for name, description in descriptions.items():
            if (accuracy := description["validation_accuracy"]) is not None:
                print(f"{name}: {accuracy:.1%} on single patches of held-out groups, at {description['size']} pixels")


if __name__ == "__main__":
    main()
