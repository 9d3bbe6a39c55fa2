"""Pass each patch's colour and relief images through the backbone, and the generated outlier images too."""

from collections.abc import Sequence

from matfuse.errors import exit_on_error
from matfuse.features.backbone import create_frozen_backbone
from matfuse.features.cache import FeatureCache
from matfuse.features.extraction import extract_to_store
from matfuse.features.image import ImageSettings, extract_color_statistics, extract_image_features
from matfuse.io.header import Metadata
from matfuse.io.store import Store, write_store
from matfuse.io.weights import read_weights
from matfuse.nets.backbone import Backbone
from matfuse.structures.sample import Record, Sample
from matfuse.transforms.outliers import render_outlier_images
from matfuse.transforms.patches import record_to_frame
from matfuse.transforms.surface import fit_surface
from stages import params, paths
from stages.feature_cache import open_project_cache
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    settings = params.read_section("extract_2d", ImageSettings)
    with launch_stage("extract_2d", settings, [paths.PATCHES, paths.BACKBONE]) as (runtime, checkpoint_directory):
        store = Store(paths.PATCHES)
        states, backbone_metadata = read_weights(paths.BACKBONE, "backbone")
        backbone = create_frozen_backbone(states["backbone"], backbone_metadata, runtime)

        def compute_records(samples: Sequence[Sample]) -> list[Record]:
            patches = [record_to_frame(store.read(sample)) for sample in samples]
            surfaces = [fit_surface(patch) for patch in patches]
            return extract_image_features(
                backbone, patches, surfaces, settings.views, settings.list_fields(), cache, settings.relief_image
            )

        metadata = {**backbone_metadata, **store.metadata, "image": settings.model_dump()}
        with open_project_cache(backbone_metadata, runtime) as cache:
            extract_to_store(paths.FEATURES_2D, store.samples, compute_records, metadata, runtime, checkpoint_directory)
            if runtime.rank == 0:
                _write_outliers(backbone, backbone_metadata, cache)


def _write_outliers(backbone: Backbone, metadata: Metadata, cache: FeatureCache) -> None:
    images = render_outlier_images()
    records = extract_color_statistics(backbone, list(images.values()), cache)
    with write_store(paths.OUTLIERS) as store:
        store.metadata = metadata
        for name, record in zip(images, records, strict=True):
            store.add(Sample(name, "train", "outlier", name), record)


if __name__ == "__main__":
    main()
