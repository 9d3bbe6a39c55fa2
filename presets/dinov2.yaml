# DINOv2-S in place of ConvNeXt-T. `matfuse preset dinov2` writes it into params.yaml.

backbone:
  name: vit_small_patch14_dinov2.lvd142m
  size: 168
  map_scale: 1.0

extract_2d:
  relief_image: bands
  relief_stages: 2  # The first 6 of its 12 blocks.

train_geometry:
  solver: ridge
  relief_stages: [1, 1, 0, 0]

train_fusion:
  solver: ridge
  width: 1024
  relief_stages: [1, 1, 0, 0]
