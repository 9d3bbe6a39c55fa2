"""Compute a model's fields from patches, with the same functions as the stages."""

from collections.abc import Sequence

from matfuse.features.backbone import create_frozen_backbone
from matfuse.features.cache import FeatureCache
from matfuse.features.graph import extract_graph_features
from matfuse.features.groups import GROUP_INPUT_FIELDS, FuseSettings, extract_group_features
from matfuse.features.image import ImageSettings, extract_image_features
from matfuse.io.header import Metadata
from matfuse.io.weights import StateDict
from matfuse.models.fields import Modality, collect_modalities, collect_upstream_networks
from matfuse.models.geometry import GeometrySettings, load_graph_network
from matfuse.runtime import Runtime
from matfuse.structures.frame import Frame
from matfuse.structures.sample import Record
from matfuse.transforms.cloud import CloudSettings, make_cloud
from matfuse.transforms.surface import fit_surface


class Encoder:
    """The upstream networks of a model file, whose `states` and `metadata` come from `read_weights`."""

    def __init__(
        self, fields: Sequence[str], states: dict[str, StateDict], metadata: Metadata, runtime: Runtime
    ) -> None:
        self.feature_cache: FeatureCache | None = None
        self._fields = set(fields)
        self._metadata = metadata
        self._device = runtime.device
        self._reads_depth = Modality.DEPTH in collect_modalities(fields)
        self._backbone = None
        self._geometry = None
        upstream_networks = collect_upstream_networks(fields)
        if "backbone" in upstream_networks:
            self._backbone = create_frozen_backbone(states["backbone"], metadata, runtime)
        if "geometry" in upstream_networks:
            self._geometry = load_graph_network(metadata["geometry"], states["geometry"]).to(runtime.device)
            self._fields.update(GROUP_INPUT_FIELDS)

    def encode_patches(self, patches: Sequence[Frame], view_count: int | None = None) -> list[Record]:
        """Return one record per patch. `view_count` defaults to that of training."""
        records = [Record() for _ in patches]
        surfaces = []
        if self._reads_depth:
            cloud_settings = CloudSettings(**self._metadata["cloud"])
            surfaces = [fit_surface(patch) for patch in patches]
            records = [
                make_cloud(surface, patch.color, cloud_settings)
                for surface, patch in zip(surfaces, patches, strict=True)
            ]
        if self._backbone is not None:
            image = ImageSettings(**self._metadata["image"])
            view_count = view_count or image.views
            features = extract_image_features(
                self._backbone, patches, surfaces, view_count, self._fields, self.feature_cache, image.relief_image
            )
            _merge_records(records, features)
        if self._geometry is not None:
            geometry_settings = GeometrySettings(**self._metadata["geometry"]["settings"])
            _merge_records(records, extract_graph_features({"graph": self._geometry}, geometry_settings, records))
            fuse_settings = FuseSettings(**self._metadata["fuse"])
            _merge_records(records, extract_group_features(records, fuse_settings, self._device))
        return records


def _merge_records(records: Sequence[Record], updates: Sequence[Record]) -> None:
    for record, update in zip(records, updates, strict=True):
        record.update(update)
