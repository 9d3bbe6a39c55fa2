# Every setting of the pipeline. docs/pipeline.md explains the stages, and `matfuse preset default` restores this file.

seed: 0
baselines: []  # Any of deepten, pointnet, dg_v1, dg_v2, dg_v3, dg_v4.

data:
  # The absolute path of your captures, or of GeoMat. data/demo is generated, and is replaced: put nothing in it.
  path: data/demo
  depth_scale: null  # Units a metre. null reads integers as millimetres and floats as metres.
  patch_degrees: 14.25  # Whole frames are cut into patches that span this viewing angle.
  validation_fraction: 0.2  # Of each class, in whole groups, where there is no val/ folder.
  test_fraction: 0.25  # The same, where there is no test/ folder.

runtime:
  device: auto  # auto, cpu or cuda.
  precision: auto  # auto, float32 or bfloat16. auto takes bfloat16 where the hardware has it.
  ops: fused  # fused, tensor (fused, in PyTorch alone) or reference (after `make reference`).
  threads: null  # null lets PyTorch choose. The last bits of a result depend on it.
  processes: 1  # One for each GPU.

demo:
  seed: 0
  train_surfaces: 5  # Of each class.
  test_surfaces: 3
  patches: 8  # Of each surface.

project:
  points: 512  # Kept of each patch's 10,000.
  frame: plane  # plane turns each cloud to face its fitted plane; camera does not.
  node_inputs: plane  # plane (relief at four scales), hha or color.

backbone:
  name: convnext_tiny.fb_in22k_ft_in1k  # Any ConvNeXt in timm.
  weights: null  # A local model.safetensors. null downloads it.
  size: 160  # Patches are resized to this many pixels.
  finetune:
    stages: 0  # How many of the four learn, counted from the last. 0 keeps the backbone frozen.
    drop_path: 0.1
    epochs: 5
    batch_size: 32
    micro_batch: null
    learning_rate: 0.0002
    schedule: cosine
    weight_decay: 0.0
    label_smoothing: 0.1

extract_2d:
  views: 4  # Of the 8 flips and quarter turns. Training draws one, and prediction averages them.
  relief_stages: 3  # How many stages the relief image passes through. 0 leaves it out.

train_texture:
  color_stages: [0.35, 0.35, 0.35, 1.0]  # The scale of each of the backbone's stages. 0 leaves it out.
  deviation: true  # Read each channel's deviation as well as its mean.
  dropout: 0.5
  # These are in every training section.
  epochs: 12  # At most: validation data chooses.
  batch_size: 32
  micro_batch: null  # Samples in memory at once, if fewer than a batch. Their gradients add up.
  learning_rate: 0.002
  schedule: cosine  # cosine, or halve (every 20 epochs).
  weight_decay: 0.7
  label_smoothing: 0.2
  folds: 5  # Cross-validate by group, to score and calibrate. 0 uses the validation split.
  refit: true  # At the end, train again on training plus validation data.

train_geometry:
  points: 128
  widths: [32, 32, 64]  # Of the MUNEGC blocks.
  voxel_sizes: [0.35, 0.7]  # Of the pooling between them. A cloud spans -1 to 1.
  neighbours: 9
  hidden: 16  # Units of the filter network. Widths and this are fastest as multiples of 16.
  graphs: both  # both, space or feature.
  combine: mean  # mean or max of the two graphs.
  spherical: false  # Give an edge's offset as radius, azimuth and inclination.
  feature_offsets: false  # Add x_i - x_j to an edge's attributes.
  tanh: false  # End the filter network in a bias and tanh.
  nearest_voxel: true  # false is plain voxel pooling.
  pooling: max  # max or mean.
  dropout: 0.2
  input_noise: 0.5  # The deviation of a random shift of each cloud's node inputs.
  augment:
    drop: 0.2  # The share of points to drop.
    rotate: 180  # Up to this many degrees about z.
    mirror: true
    crop: 0.875  # Keep at least this share, nearest to a random point.
  epochs: 20
  batch_size: 32
  micro_batch: null
  learning_rate: 0.03
  schedule: cosine
  weight_decay: 0.0
  label_smoothing: 0.2
  folds: 5
  refit: true

fuse:
  voxel_size: 0.7

train_fusion:
  width: 16  # That each branch's features are projected to.
  # The scale of each part that the classifier reads. 0 leaves it out.
  group_weight: 0.5  # The fused voxel groups.
  graph_weight: 1.0  # The mean of their 3D sides.
  node_weight: 2.0  # The node inputs' statistics.
  color_weight: 1.0  # The colour image's.
  relief_weight: 0.35  # The relief image's.
  color_stages: [0.35, 0.35, 0.35, 1.0]
  relief_stages: [1.0, 1.0, 1.0, 0.0]
  deviation: true
  dropout: 0.5
  epochs: 12
  batch_size: 32
  micro_batch: null
  learning_rate: 0.002
  schedule: cosine
  weight_decay: 0.7
  label_smoothing: 0.2
  folds: 5
  refit: true

train_baseline:
  points: 256
  dropout: 0.2
  input_noise: 0.5
  augment:
    drop: 0.2
    rotate: 180
    mirror: true
    crop: 0.875
  epochs: 20
  batch_size: 32
  micro_batch: null
  learning_rate: 0.02
  schedule: cosine
  weight_decay: 0.0
  label_smoothing: 0.2
  folds: 0
  refit: false
  # Where one baseline differs, such as {dg_v1: {label_smoothing: 0.1}}.
  overrides: {}

evaluate:
  stress_samples: 64  # Test patches scored again in the dark, blurred, with noisy depth and so on. 0 skips that.
