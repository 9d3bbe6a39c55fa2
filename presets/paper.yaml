# The 2022 UCLA study at full size, for GeoMat and a GPU. `matfuse preset paper` writes it into params.yaml.

baselines: [deepten, pointnet, dg_v1, dg_v2, dg_v3, dg_v4]

project:
  points: 10000
  frame: camera
  node_inputs: hha

backbone:
  name: convnext_large.fb_in22k_ft_in1k
  size: 224
  finetune:
    stages: 3
    drop_path: 0.8
    epochs: 50
    batch_size: 32
    micro_batch: 8
    learning_rate: 0.00005
    schedule: halve
    label_smoothing: 0.1

extract_2d:
  views: 1
  relief_stages: 0

train_texture:
  <<: &schedule
    epochs: 50
    batch_size: 32
    learning_rate: 0.001
    schedule: halve
    weight_decay: 0
    label_smoothing: 0.2
    folds: 0
    refit: false
  solver: sgd
  color_stages: [0, 0, 0, 1]
  deviation: false
  dropout: 0
  label_smoothing: 0.1

train_geometry:
  <<: *schedule
  solver: sgd
  points: 10000
  widths: [16, 16, 32, 64, 128]
  voxel_sizes: [0.05, 0.08, 0.12, 0.24]
  hidden: 128
  input_noise: 0
  micro_batch: 8
  weight_decay: 0.0001

fuse:
  voxel_size: 0.24

train_fusion:
  <<: *schedule
  solver: sgd
  width: 512
  group_weight: 1
  graph_weight: 0
  node_weight: 0
  color_weight: 0
  relief_weight: 0
  color_stages: [0, 0, 0, 1]
  relief_stages: [0, 0, 0, 0]
  deviation: false
  dropout: 0.5
  weight_decay: 0.0001

train_baseline:
  <<: *schedule
  points: 1000
  normalize_image: false
  input_noise: 0
  overrides:
    dg_v1: {label_smoothing: 0.1}
    dg_v3: {label_smoothing: 0.1}
