"""`deepten`: a residual encoding of the backbone's last stage."""

from matfuse.datasets.batches import BatchedInputs
from matfuse.models.baseline import BaselineSettings
from matfuse.models.definition import Model
from matfuse.models.fields import Modality
from matfuse.nets.deepten import DeepTEN

DEEPTEN = Model(
    BaselineSettings,
    fields=lambda settings: ["grid_last"],
    inputs=BatchedInputs(lambda settings, columns, rngs: {"image": columns["grid_last"].stack_samples()}),
    build=lambda settings, widths, num_classes: DeepTEN(widths["image"], num_classes),
    heads=(Modality.COLOR,),
)
