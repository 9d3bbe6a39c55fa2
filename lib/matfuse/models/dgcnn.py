"""`dg_v1` to `dg_v4`: dynamic graph networks on positions, colours and image features."""

from torch.nn.functional import normalize

from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.models.baseline import BaselineSettings
from matfuse.models.definition import InputWidths, Model
from matfuse.models.fields import Modality
from matfuse.nets.dgcnn import DGCNN, VARIANTS
from matfuse.structures.column import Columns
from matfuse.transforms.augmentation import Generators, sample_points
from matfuse.transforms.patches import PATCH_SIZE


@BatchedInputs
def prepare_inputs(settings: BaselineSettings, columns: Columns, rngs: Generators | None) -> Batch:
    points = sample_points(columns["pos"], settings.points, settings.augment, rngs)
    inputs = {"pos": points.pos, "batch": points.batch}
    inputs["x"] = points.gather_field(columns["rgb"]) / 255 if "rgb" in columns else points.pos
    if "grid" in columns:
        image = columns["grid"].stack_samples()
        inputs["image"] = normalize(image.float(), dim=3) if settings.normalize_image else image
        inputs["uv"] = (points.gather_field(columns["pixel"]) + 0.5) / PATCH_SIZE
    return inputs


def _define_model(variant_name: str, fields: list[str], modalities: Modality) -> Model:
    def build_network(settings: BaselineSettings, widths: InputWidths, num_classes: int) -> DGCNN:
        variant = VARIANTS[variant_name]._replace(image_channels=widths.get("image", 0))
        return DGCNN(variant, num_classes, settings.dropout)

    return Model(BaselineSettings, lambda settings: fields, prepare_inputs, build_network, heads=(modalities,))


V1 = _define_model("v1", ["pos"], Modality.DEPTH)
V2 = _define_model("v2", ["pos", "rgb"], Modality.COLOR | Modality.DEPTH)
V3 = _define_model("v3", ["pos", "rgb", "grid", "pixel"], Modality.COLOR | Modality.DEPTH)
V4 = _define_model("v4", ["pos", "rgb", "grid", "pixel"], Modality.COLOR | Modality.DEPTH)
