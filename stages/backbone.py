"""Load the backbone's pretrained weights, and fine-tune its last `backbone.finetune.stages` stages."""

from matfuse.errors import exit_on_error
from matfuse.features.backbone import write_backbone
from matfuse.features.pretrained import BackboneSettings, load_pretrained_backbone
from matfuse.io.store import Store
from matfuse.training.finetuning import finetune_backbone
from stages import params, paths
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    settings = params.read_section("backbone", BackboneSettings)
    if not settings.finetune.stages:
        write_backbone(paths.BACKBONE, load_pretrained_backbone(settings), {})
        return
    seed = params.read_seed()
    input_paths = [paths.PATCHES, paths.WEIGHTS_MANIFEST]
    with launch_stage("backbone", (settings, seed), input_paths) as (runtime, checkpoint_directory):
        backbone = load_pretrained_backbone(settings)
        patches = Store(paths.PATCHES)
        metadata = finetune_backbone(backbone, settings.finetune, patches, seed, runtime, checkpoint_directory)
        if runtime.rank == 0:
            write_backbone(paths.BACKBONE, backbone, metadata)


if __name__ == "__main__":
    main()
