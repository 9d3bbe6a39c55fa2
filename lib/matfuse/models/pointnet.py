"""`pointnet`: the same points and node inputs as `geometry`, with no graph."""

from matfuse.models.baseline import BaselineSettings
from matfuse.models.definition import Model
from matfuse.models.fields import Modality
from matfuse.models.points import prepare_node_inputs
from matfuse.nets.pointnet import PointNet

POINTNET = Model(
    BaselineSettings,
    fields=lambda settings: ["x", "pos"],
    inputs=prepare_node_inputs,
    build=lambda settings, widths, num_classes: PointNet(widths["x"], num_classes, settings.dropout),
    heads=(Modality.DEPTH,),
)
