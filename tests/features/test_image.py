import numpy as np
import timm
import torch
from projects import TINY_BACKBONE
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn.functional import interpolate

from matfuse.features.image import extract_image_features
from matfuse.features.pretrained import BackboneSettings, load_pretrained_backbone
from matfuse.io.store import Store
from matfuse.transforms.patches import record_to_frame
from stages import paths


@torch.no_grad()
def test_image_features_match_timm_on_the_uncropped_image(trained_project):
    store = Store(trained_project / paths.PATCHES)
    patch = record_to_frame(store.read(store.samples[0]))
    backbone = load_pretrained_backbone(BackboneSettings(name=TINY_BACKBONE, size=224)).eval()
    (record,) = extract_image_features(backbone, [patch], [], 2, ["grid", "grid_last", "color_4"])

    image = (torch.tensor(patch.color) / 255 - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(IMAGENET_DEFAULT_STD)
    views = interpolate(torch.stack([image, image.flip(1)]).permute(0, 3, 1, 2), 224, mode="bicubic")
    first, second, third, last = timm.create_model(TINY_BACKBONE, pretrained=True, features_only=True).eval()(views)
    cell = [first[0, :, 8:12, 20:24].amax((1, 2)), second[0, :, 4:6, 10:12].amax((1, 2)), third[0, :, 2, 5]]
    statistics = torch.stack([last.mean((2, 3)), last.std((2, 3), correction=0)], 1)
    np.testing.assert_allclose(record["grid"][2, 5], torch.cat(cell), rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(record["grid_last"][2, 5], last[0, :, 2, 5], rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(record["color_4"], statistics, rtol=2e-3, atol=2e-3)
