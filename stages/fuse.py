"""Average both branches' features over their voxel groups, for the fusion model."""

from collections.abc import Sequence

from matfuse.errors import exit_on_error
from matfuse.features.extraction import extract_to_store
from matfuse.features.groups import GROUP_INPUT_FIELDS, FuseSettings, extract_group_features
from matfuse.io.store import Store
from matfuse.models.fields import format_run_field, parse_runs
from matfuse.structures.sample import Record, Sample
from stages import params, paths
from stages.backend import select_backend_for_size
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    settings = params.read_section("fuse", FuseSettings)
    input_paths = [paths.CLOUDS, paths.FEATURES_2D, paths.FEATURES_3D]
    with launch_stage("fuse", settings, input_paths) as (runtime, checkpoint_directory):
        store = Store(*input_paths)
        runs = parse_runs("graph", store.fields)
        fields = [*GROUP_INPUT_FIELDS, *(format_run_field("graph", run) for run in runs)]

        def compute_records(samples: Sequence[Sample]) -> list[Record]:
            records = [store.read(sample, fields) for sample in samples]
            return extract_group_features(records, settings, runtime.device, runs)

        metadata = {**store.metadata, "fuse": settings.model_dump()}
        with select_backend_for_size(store, runtime):
            extract_to_store(paths.FUSED, store.samples, compute_records, metadata, runtime, checkpoint_directory)


if __name__ == "__main__":
    main()
