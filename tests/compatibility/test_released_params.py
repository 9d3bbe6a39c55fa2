"""`released_params.yaml` is the `params.yaml` of commit f6e5d76, and must never be edited."""

import shutil
from pathlib import Path

from projects import TINY_PARAMS, set_params

from matfuse import Classifier
from matfuse.nets.fusion import FusionNet
from matfuse.nets.geometry import GeometryNet
from matfuse.nets.texture import TextureNet
from stages import paths
from tools.pipeline import run_stage


def test_released_params_train_the_networks_of_that_release(project):
    shutil.copy(Path(__file__).with_name("released_params.yaml"), project / paths.PARAMS)
    set_params(project, TINY_PARAMS)
    for stage in ("check", "train_texture", "train_geometry", "extract_3d", "fuse", "train_fusion"):
        run_stage(project, stage)
    for name, network_class in {"texture": TextureNet, "geometry": GeometryNet, "fusion": FusionNet}.items():
        assert type(Classifier.load(project / paths.get_model_path(name)).net) is network_class
