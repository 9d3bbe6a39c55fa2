# Each stage's deps list its data, then the code that it imports. `python -m tools.stage_deps` generates the latter.
stages:
  check:
    cmd: python -m stages.check
    deps: [
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/demo/__init__.py, lib/matfuse/datasets/demo/materials.py,
      lib/matfuse/datasets/demo/render.py, lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/settings.py,
      lib/matfuse/errors.py, lib/matfuse/evaluation/__init__.py, lib/matfuse/evaluation/robustness.py,
      lib/matfuse/features/__init__.py, lib/matfuse/features/cache.py, lib/matfuse/features/extraction.py,
      lib/matfuse/features/groups.py, lib/matfuse/features/image.py, lib/matfuse/features/pretrained.py,
      lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py,
      lib/matfuse/io/header.py, lib/matfuse/io/store.py, lib/matfuse/io/weights.py, lib/matfuse/models/__init__.py,
      lib/matfuse/models/baseline.py, lib/matfuse/models/definition.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/fusion.py, lib/matfuse/models/geometry.py, lib/matfuse/models/points.py,
      lib/matfuse/models/registry.py, lib/matfuse/models/settings.py, lib/matfuse/models/statistics.py,
      lib/matfuse/models/texture.py, lib/matfuse/nets/__init__.py, lib/matfuse/nets/backbone.py,
      lib/matfuse/nets/encoders.py, lib/matfuse/nets/fusion.py, lib/matfuse/nets/geometry.py,
      lib/matfuse/nets/probes.py, lib/matfuse/nets/texture.py, lib/matfuse/nets/timm_backbone.py,
      lib/matfuse/nn/__init__.py, lib/matfuse/nn/agc.py, lib/matfuse/nn/group_fusion.py, lib/matfuse/nn/kernel.py,
      lib/matfuse/nn/munegc.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/parts.py, lib/matfuse/nn/voxel_pool.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/attention.py, lib/matfuse/ops/backends,
      lib/matfuse/ops/dense_search.py, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/fusion.py, lib/matfuse/ops/kernels, lib/matfuse/ops/neighbors.py, lib/matfuse/ops/segments.py,
      lib/matfuse/ops/structures.py, lib/matfuse/ops/voxels.py, lib/matfuse/pipeline/__init__.py,
      lib/matfuse/pipeline/params.py, lib/matfuse/progress.py, lib/matfuse/runtime/__init__.py,
      lib/matfuse/runtime/context.py, lib/matfuse/runtime/device.py, lib/matfuse/runtime/distributed.py,
      lib/matfuse/runtime/pools.py, lib/matfuse/runtime/process.py, lib/matfuse/seeding.py,
      lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py, lib/matfuse/structures/distortion.py,
      lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/sample.py,
      lib/matfuse/threads.py, lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py,
      lib/matfuse/transforms/cloud.py, lib/matfuse/transforms/corruptions.py, lib/matfuse/transforms/node_inputs.py,
      lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/relief.py,
      lib/matfuse/transforms/resize.py, lib/matfuse/transforms/surface.py, lib/matfuse/transforms/views.py,
      stages/__init__.py, stages/check.py, stages/paths.py,
    ]
    params:
      - params.yaml:
    outs: [data/checked]

  demo:
    cmd: python -m stages.demo
    deps: [
      data/checked,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/demo,
      lib/matfuse/errors.py, lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/digests.py,
      lib/matfuse/io/generated.py, lib/matfuse/io/labels/__init__.py, lib/matfuse/io/labels/classes.py,
      lib/matfuse/io/text.py, lib/matfuse/progress.py, lib/matfuse/structures/__init__.py,
      lib/matfuse/structures/distortion.py, lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/label_mask.py,
      lib/matfuse/threads.py, stages/__init__.py, stages/demo.py, stages/params.py, stages/paths.py,
    ]
    params: [demo]
    # DVC would delete these directories with any file that a user put there. The stage refuses instead.
    outs:
      - data/demo: {persist: true}
      - data/demo_scene: {persist: true}
      - data/demo_frames: {persist: true}

  # DVC follows no symbolic link to a directory, and does not hash a file that only a parameter names.
  manifest:
    cmd: python -m stages.manifest
    always_changed: true
    deps: [
      data/checked, "${data.path}",
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py,
      lib/matfuse/datasets/manifest.py, lib/matfuse/datasets/settings.py, lib/matfuse/datasets/tree.py,
      lib/matfuse/errors.py, lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/cameras/__init__.py,
      lib/matfuse/io/cameras/names.py, lib/matfuse/io/digests.py, lib/matfuse/io/labels/__init__.py,
      lib/matfuse/io/labels/classes.py, lib/matfuse/io/text.py, lib/matfuse/structures/__init__.py,
      lib/matfuse/structures/label_mask.py, lib/matfuse/threads.py, stages/__init__.py, stages/manifest.py,
      stages/params.py, stages/paths.py,
    ]
    outs: [data/captures.manifest, data/weights.manifest]

  project:
    cmd: python -m stages.project
    deps: [
      data/captures.manifest,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py,
      lib/matfuse/datasets/annotations.py, lib/matfuse/datasets/cameras.py, lib/matfuse/datasets/candidates.py,
      lib/matfuse/datasets/capture.py, lib/matfuse/datasets/diagnostics.py, lib/matfuse/datasets/directory.py,
      lib/matfuse/datasets/discovery.py, lib/matfuse/datasets/duplicates.py, lib/matfuse/datasets/geomat.py,
      lib/matfuse/datasets/names.py, lib/matfuse/datasets/pairs.py, lib/matfuse/datasets/projection.py,
      lib/matfuse/datasets/provenance.py, lib/matfuse/datasets/reader.py, lib/matfuse/datasets/settings.py,
      lib/matfuse/datasets/splits.py, lib/matfuse/datasets/summary.py, lib/matfuse/datasets/tree.py,
      lib/matfuse/datasets/unused.py, lib/matfuse/datasets/validation.py, lib/matfuse/errors.py,
      lib/matfuse/io/__init__.py, lib/matfuse/io/arrays.py, lib/matfuse/io/atomic.py, lib/matfuse/io/cameras,
      lib/matfuse/io/color.py, lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/depth.py, lib/matfuse/io/frames.py,
      lib/matfuse/io/header.py, lib/matfuse/io/images.py, lib/matfuse/io/labels, lib/matfuse/io/orientation.py,
      lib/matfuse/io/store.py, lib/matfuse/io/text.py, lib/matfuse/progress.py, lib/matfuse/structures/__init__.py,
      lib/matfuse/structures/camera.py, lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py,
      lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/label_mask.py, lib/matfuse/structures/sample.py,
      lib/matfuse/threads.py, lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/cloud.py,
      lib/matfuse/transforms/labeled_windows.py, lib/matfuse/transforms/node_inputs.py,
      lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/signature.py,
      lib/matfuse/transforms/surface.py, stages/__init__.py, stages/params.py, stages/paths.py, stages/project.py,
    ]
    params: [data, project]
    outs: [data/patches.h5, data/clouds.h5]

  backbone:
    cmd: python -m stages.backbone
    deps: [
      data/patches.h5, data/weights.manifest,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/errors.py, lib/matfuse/features/__init__.py,
      lib/matfuse/features/backbone.py, lib/matfuse/features/pretrained.py, lib/matfuse/io/__init__.py,
      lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py,
      lib/matfuse/io/store.py, lib/matfuse/io/weights.py, lib/matfuse/models/__init__.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/settings.py, lib/matfuse/nets/__init__.py, lib/matfuse/nets/backbone.py,
      lib/matfuse/nets/convnext.py, lib/matfuse/nets/packed.py, lib/matfuse/nets/timm_backbone.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/backends, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/kernels, lib/matfuse/ops/structures.py, lib/matfuse/progress.py, lib/matfuse/runtime/__init__.py,
      lib/matfuse/runtime/checkpoints.py, lib/matfuse/runtime/context.py, lib/matfuse/runtime/device.py,
      lib/matfuse/runtime/distributed.py, lib/matfuse/runtime/process.py, lib/matfuse/seeding.py,
      lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py, lib/matfuse/structures/sample.py,
      lib/matfuse/threads.py, lib/matfuse/training/__init__.py, lib/matfuse/training/epoch.py,
      lib/matfuse/training/finetuning.py, lib/matfuse/training/job.py, lib/matfuse/training/leakage.py,
      lib/matfuse/training/logits.py, lib/matfuse/training/loop.py, lib/matfuse/training/losses.py,
      lib/matfuse/training/selection.py, lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py,
      lib/matfuse/transforms/resize.py, lib/matfuse/transforms/views.py, stages/__init__.py, stages/backbone.py,
      stages/launch.py, stages/params.py, stages/paths.py,
    ]
    params: [backbone, seed, runtime]
    outs: [models/backbone.safetensors]

  extract_2d:
    cmd: python -m stages.extract_2d
    deps: [
      data/patches.h5, models/backbone.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/errors.py, lib/matfuse/features/__init__.py,
      lib/matfuse/features/backbone.py, lib/matfuse/features/cache.py, lib/matfuse/features/extraction.py,
      lib/matfuse/features/image.py, lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py,
      lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py, lib/matfuse/io/store.py,
      lib/matfuse/io/weights.py, lib/matfuse/nets/__init__.py, lib/matfuse/nets/backbone.py,
      lib/matfuse/nets/convnext.py, lib/matfuse/nets/packed.py, lib/matfuse/nets/timm_backbone.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/backends, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/kernels, lib/matfuse/ops/structures.py, lib/matfuse/progress.py, lib/matfuse/runtime,
      lib/matfuse/structures/__init__.py, lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py,
      lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/sample.py, lib/matfuse/threads.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/cloud.py, lib/matfuse/transforms/node_inputs.py,
      lib/matfuse/transforms/outliers.py, lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py,
      lib/matfuse/transforms/relief.py, lib/matfuse/transforms/resize.py, lib/matfuse/transforms/surface.py,
      lib/matfuse/transforms/views.py, stages/__init__.py, stages/extract_2d.py, stages/feature_cache.py,
      stages/launch.py, stages/params.py, stages/paths.py,
    ]
    params: [extract_2d, runtime]
    outs: [features/2d.h5, features/outliers.h5]

  train_map:
    cmd: python -m stages.train_map
    deps: [
      data/patches.h5, models/backbone.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/splits.py, lib/matfuse/errors.py,
      lib/matfuse/features/__init__.py, lib/matfuse/features/backbone.py, lib/matfuse/features/extraction.py,
      lib/matfuse/features/pretrained.py, lib/matfuse/features/tiles.py, lib/matfuse/io/__init__.py,
      lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py,
      lib/matfuse/io/store.py, lib/matfuse/io/weights.py, lib/matfuse/models/__init__.py,
      lib/matfuse/models/definition.py, lib/matfuse/models/fields.py, lib/matfuse/models/segmenter.py,
      lib/matfuse/models/settings.py, lib/matfuse/models/statistics.py, lib/matfuse/nets/__init__.py,
      lib/matfuse/nets/backbone.py, lib/matfuse/nets/convnext.py, lib/matfuse/nets/packed.py,
      lib/matfuse/nets/probes.py, lib/matfuse/nets/segmenter.py, lib/matfuse/nets/timm_backbone.py,
      lib/matfuse/nn/__init__.py, lib/matfuse/nn/kernel.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/propagation.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/backends, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/kernels, lib/matfuse/ops/segments.py, lib/matfuse/ops/structures.py, lib/matfuse/progress.py,
      lib/matfuse/runtime, lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
      lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py,
      lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/training/__init__.py,
      lib/matfuse/training/calibration.py, lib/matfuse/training/concurrent_runs.py,
      lib/matfuse/training/cross_validation.py, lib/matfuse/training/embedding.py, lib/matfuse/training/epoch.py,
      lib/matfuse/training/fit.py, lib/matfuse/training/job.py, lib/matfuse/training/kernel_ridge.py,
      lib/matfuse/training/leakage.py, lib/matfuse/training/logits.py, lib/matfuse/training/loop.py,
      lib/matfuse/training/losses.py, lib/matfuse/training/novelty.py, lib/matfuse/training/priors.py,
      lib/matfuse/training/probe_runs.py, lib/matfuse/training/probes.py, lib/matfuse/training/ridge.py,
      lib/matfuse/training/segmenter.py, lib/matfuse/training/selection.py, lib/matfuse/training/stacking.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/outliers.py,
      lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py,
      lib/matfuse/transforms/relief_descriptors.py, lib/matfuse/transforms/resize.py, lib/matfuse/transforms/surface.py,
      stages/__init__.py, stages/launch.py, stages/params.py, stages/paths.py, stages/train_map.py,
    ]
    params: [backbone, runtime]
    outs: [models/segmenters.safetensors]

  train_texture:
    cmd: python -m stages.train_texture
    deps: [
      features/2d.h5, features/outliers.h5, models/backbone.safetensors, models/segmenters.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/splits.py, lib/matfuse/errors.py,
      lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py,
      lib/matfuse/io/header.py, lib/matfuse/io/store.py, lib/matfuse/io/tables.py, lib/matfuse/io/weights.py,
      lib/matfuse/models/__init__.py, lib/matfuse/models/definition.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/settings.py, lib/matfuse/models/statistics.py, lib/matfuse/models/texture.py,
      lib/matfuse/nets/__init__.py, lib/matfuse/nets/probes.py, lib/matfuse/nets/texture.py, lib/matfuse/nn/__init__.py,
      lib/matfuse/nn/kernel.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/parts.py, lib/matfuse/ops/__init__.py,
      lib/matfuse/ops/backends, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py, lib/matfuse/ops/kernels,
      lib/matfuse/ops/segments.py, lib/matfuse/ops/structures.py, lib/matfuse/progress.py, lib/matfuse/runtime,
      lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
      lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/training/__init__.py,
      lib/matfuse/training/calibration.py, lib/matfuse/training/concurrent_runs.py,
      lib/matfuse/training/cross_validation.py, lib/matfuse/training/epoch.py, lib/matfuse/training/fit.py,
      lib/matfuse/training/job.py, lib/matfuse/training/kernel_ridge.py, lib/matfuse/training/leakage.py,
      lib/matfuse/training/logits.py, lib/matfuse/training/loop.py, lib/matfuse/training/losses.py,
      lib/matfuse/training/model_files.py, lib/matfuse/training/novelty.py, lib/matfuse/training/priors.py,
      lib/matfuse/training/probe_runs.py, lib/matfuse/training/probes.py, lib/matfuse/training/ridge.py,
      lib/matfuse/training/selection.py, lib/matfuse/training/solvers.py, lib/matfuse/training/stacking.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, stages/__init__.py, stages/backend.py,
      stages/launch.py, stages/params.py, stages/paths.py, stages/train_texture.py, stages/training.py,
    ]
    params: [train_texture, seed, runtime]
    outs:
      - models/texture.safetensors
    plots:
      - metrics/curves/texture.csv: {cache: false, x: epoch, y: val_accuracy}

  train_geometry:
    cmd: python -m stages.train_geometry
    deps: [
      data/clouds.h5, features/2d.h5, models/backbone.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/splits.py, lib/matfuse/errors.py,
      lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py,
      lib/matfuse/io/header.py, lib/matfuse/io/store.py, lib/matfuse/io/tables.py, lib/matfuse/io/weights.py,
      lib/matfuse/models/__init__.py, lib/matfuse/models/definition.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/geometry.py, lib/matfuse/models/points.py, lib/matfuse/models/settings.py,
      lib/matfuse/models/statistics.py, lib/matfuse/models/texture.py, lib/matfuse/nets/__init__.py,
      lib/matfuse/nets/encoders.py, lib/matfuse/nets/geometry.py, lib/matfuse/nets/probes.py,
      lib/matfuse/nets/texture.py, lib/matfuse/nn/__init__.py, lib/matfuse/nn/agc.py, lib/matfuse/nn/group_fusion.py,
      lib/matfuse/nn/kernel.py, lib/matfuse/nn/munegc.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/parts.py,
      lib/matfuse/nn/voxel_pool.py, lib/matfuse/ops/__init__.py, lib/matfuse/ops/attention.py, lib/matfuse/ops/backends,
      lib/matfuse/ops/dense_search.py, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/fusion.py, lib/matfuse/ops/kernels, lib/matfuse/ops/neighbors.py, lib/matfuse/ops/segments.py,
      lib/matfuse/ops/structures.py, lib/matfuse/ops/voxels.py, lib/matfuse/progress.py, lib/matfuse/runtime,
      lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
      lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py,
      lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/training/__init__.py,
      lib/matfuse/training/calibration.py, lib/matfuse/training/concurrent_runs.py,
      lib/matfuse/training/cross_validation.py, lib/matfuse/training/epoch.py, lib/matfuse/training/fit.py,
      lib/matfuse/training/job.py, lib/matfuse/training/kernel_ridge.py, lib/matfuse/training/leakage.py,
      lib/matfuse/training/logits.py, lib/matfuse/training/loop.py, lib/matfuse/training/losses.py,
      lib/matfuse/training/model_files.py, lib/matfuse/training/novelty.py, lib/matfuse/training/priors.py,
      lib/matfuse/training/probe_runs.py, lib/matfuse/training/probes.py, lib/matfuse/training/ridge.py,
      lib/matfuse/training/selection.py, lib/matfuse/training/solvers.py, lib/matfuse/training/stacking.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py,
      lib/matfuse/transforms/node_inputs.py, lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py,
      lib/matfuse/transforms/surface.py, stages/__init__.py, stages/backend.py, stages/launch.py, stages/params.py,
      stages/paths.py, stages/train_geometry.py, stages/training.py,
    ]
    params: [train_geometry, seed, runtime]
    outs:
      - models/geometry.safetensors
      - models/geometry_folds.safetensors
    plots:
      - metrics/curves/geometry.csv: {cache: false, x: epoch, y: val_accuracy}

  extract_3d:
    cmd: python -m stages.extract_3d
    deps: [
      data/clouds.h5, models/geometry.safetensors, models/geometry_folds.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/errors.py, lib/matfuse/features/__init__.py,
      lib/matfuse/features/extraction.py, lib/matfuse/features/graph.py, lib/matfuse/io/__init__.py,
      lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py,
      lib/matfuse/io/store.py, lib/matfuse/io/weights.py, lib/matfuse/models/__init__.py,
      lib/matfuse/models/definition.py, lib/matfuse/models/fields.py, lib/matfuse/models/geometry.py,
      lib/matfuse/models/points.py, lib/matfuse/models/settings.py, lib/matfuse/models/statistics.py,
      lib/matfuse/nets/__init__.py, lib/matfuse/nets/encoders.py, lib/matfuse/nets/geometry.py,
      lib/matfuse/nets/probes.py, lib/matfuse/nn/__init__.py, lib/matfuse/nn/agc.py, lib/matfuse/nn/group_fusion.py,
      lib/matfuse/nn/kernel.py, lib/matfuse/nn/munegc.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/voxel_pool.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/attention.py, lib/matfuse/ops/backends,
      lib/matfuse/ops/dense_search.py, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/fusion.py, lib/matfuse/ops/kernels, lib/matfuse/ops/neighbors.py, lib/matfuse/ops/segments.py,
      lib/matfuse/ops/structures.py, lib/matfuse/ops/voxels.py, lib/matfuse/progress.py,
      lib/matfuse/runtime/__init__.py, lib/matfuse/runtime/checkpoints.py, lib/matfuse/runtime/context.py,
      lib/matfuse/runtime/device.py, lib/matfuse/runtime/distributed.py, lib/matfuse/runtime/process.py,
      lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
      lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py,
      lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/transforms/__init__.py,
      lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py, lib/matfuse/transforms/node_inputs.py,
      lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/surface.py,
      stages/__init__.py, stages/backend.py, stages/extract_3d.py, stages/launch.py, stages/params.py, stages/paths.py,
    ]
    params: [runtime]
    outs: [features/3d.h5]

  fuse:
    cmd: python -m stages.fuse
    deps: [
      data/clouds.h5, features/2d.h5, features/3d.h5,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/errors.py, lib/matfuse/features/__init__.py, lib/matfuse/features/extraction.py,
      lib/matfuse/features/groups.py, lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py,
      lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py, lib/matfuse/io/store.py,
      lib/matfuse/models/__init__.py, lib/matfuse/models/fields.py, lib/matfuse/models/statistics.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/backends, lib/matfuse/ops/dense_search.py,
      lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py, lib/matfuse/ops/fusion.py, lib/matfuse/ops/kernels,
      lib/matfuse/ops/neighbors.py, lib/matfuse/ops/segments.py, lib/matfuse/ops/structures.py,
      lib/matfuse/ops/voxels.py, lib/matfuse/progress.py, lib/matfuse/runtime/__init__.py,
      lib/matfuse/runtime/checkpoints.py, lib/matfuse/runtime/context.py, lib/matfuse/runtime/device.py,
      lib/matfuse/runtime/distributed.py, lib/matfuse/runtime/process.py, lib/matfuse/structures/__init__.py,
      lib/matfuse/structures/column.py, lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py,
      lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/sample.py, lib/matfuse/threads.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py,
      lib/matfuse/transforms/node_inputs.py, lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py,
      lib/matfuse/transforms/surface.py, stages/__init__.py, stages/backend.py, stages/fuse.py, stages/launch.py,
      stages/params.py, stages/paths.py,
    ]
    params: [fuse, runtime]
    outs: [features/fused.h5]

  train_fusion:
    cmd: python -m stages.train_fusion
    deps: [
      data/patches.h5, features/2d.h5, features/fused.h5, features/outliers.h5, models/backbone.safetensors,
      models/geometry.safetensors, models/segmenters.safetensors,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/splits.py, lib/matfuse/errors.py,
      lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py, lib/matfuse/io/deferred_error_file.py,
      lib/matfuse/io/header.py, lib/matfuse/io/store.py, lib/matfuse/io/tables.py, lib/matfuse/io/weights.py,
      lib/matfuse/models/__init__.py, lib/matfuse/models/definition.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/fusion.py, lib/matfuse/models/settings.py, lib/matfuse/models/statistics.py,
      lib/matfuse/models/texture.py, lib/matfuse/nets/__init__.py, lib/matfuse/nets/encoders.py,
      lib/matfuse/nets/fusion.py, lib/matfuse/nets/geometry.py, lib/matfuse/nets/probes.py, lib/matfuse/nets/texture.py,
      lib/matfuse/nn/__init__.py, lib/matfuse/nn/agc.py, lib/matfuse/nn/group_fusion.py, lib/matfuse/nn/kernel.py,
      lib/matfuse/nn/munegc.py, lib/matfuse/nn/novelty.py, lib/matfuse/nn/parts.py, lib/matfuse/nn/voxel_pool.py,
      lib/matfuse/ops/__init__.py, lib/matfuse/ops/attention.py, lib/matfuse/ops/backends,
      lib/matfuse/ops/dense_search.py, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py,
      lib/matfuse/ops/fusion.py, lib/matfuse/ops/kernels, lib/matfuse/ops/neighbors.py, lib/matfuse/ops/segments.py,
      lib/matfuse/ops/structures.py, lib/matfuse/ops/voxels.py, lib/matfuse/progress.py, lib/matfuse/runtime,
      lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
      lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py,
      lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/training/__init__.py,
      lib/matfuse/training/calibration.py, lib/matfuse/training/concurrent_runs.py,
      lib/matfuse/training/cross_validation.py, lib/matfuse/training/depth_noise.py, lib/matfuse/training/epoch.py,
      lib/matfuse/training/fit.py, lib/matfuse/training/job.py, lib/matfuse/training/kernel_ridge.py,
      lib/matfuse/training/leakage.py, lib/matfuse/training/logits.py, lib/matfuse/training/loop.py,
      lib/matfuse/training/losses.py, lib/matfuse/training/model_files.py, lib/matfuse/training/novelty.py,
      lib/matfuse/training/priors.py, lib/matfuse/training/probe_runs.py, lib/matfuse/training/probes.py,
      lib/matfuse/training/ridge.py, lib/matfuse/training/selection.py, lib/matfuse/training/solvers.py,
      lib/matfuse/training/stacking.py, lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py,
      lib/matfuse/transforms/depth_noise.py, lib/matfuse/transforms/median.py, lib/matfuse/transforms/patches.py,
      lib/matfuse/transforms/rectification.py, stages/__init__.py, stages/backend.py, stages/launch.py,
      stages/params.py, stages/paths.py, stages/train_fusion.py, stages/training.py,
    ]
    params: [train_fusion, seed, runtime]
    outs:
      - models/fusion.safetensors
    plots:
      - metrics/curves/fusion.csv: {cache: false, x: epoch, y: val_accuracy}

  train_baseline:
    foreach: ${baselines}
    do:
      cmd: python -m stages.train_baseline ${item}
      deps: [
        data/clouds.h5, features/2d.h5, models/backbone.safetensors,
        # Generated:
        lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py,
        lib/matfuse/datasets/batches.py, lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/splits.py,
        lib/matfuse/errors.py, lib/matfuse/io/__init__.py, lib/matfuse/io/atomic.py,
        lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/header.py, lib/matfuse/io/store.py,
        lib/matfuse/io/tables.py, lib/matfuse/io/weights.py, lib/matfuse/models, lib/matfuse/nets/__init__.py,
        lib/matfuse/nets/backbone.py, lib/matfuse/nets/deepten.py, lib/matfuse/nets/dgcnn.py,
        lib/matfuse/nets/encoders.py, lib/matfuse/nets/fusion.py, lib/matfuse/nets/geometry.py,
        lib/matfuse/nets/pointnet.py, lib/matfuse/nets/probes.py, lib/matfuse/nets/segmenter.py,
        lib/matfuse/nets/texture.py, lib/matfuse/nn, lib/matfuse/ops, lib/matfuse/progress.py, lib/matfuse/runtime,
        lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/column.py,
        lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py, lib/matfuse/structures/intrinsics.py,
        lib/matfuse/structures/sample.py, lib/matfuse/threads.py, lib/matfuse/training/__init__.py,
        lib/matfuse/training/calibration.py, lib/matfuse/training/concurrent_runs.py,
        lib/matfuse/training/cross_validation.py, lib/matfuse/training/epoch.py, lib/matfuse/training/fit.py,
        lib/matfuse/training/job.py, lib/matfuse/training/kernel_ridge.py, lib/matfuse/training/leakage.py,
        lib/matfuse/training/logits.py, lib/matfuse/training/loop.py, lib/matfuse/training/losses.py,
        lib/matfuse/training/model_files.py, lib/matfuse/training/novelty.py, lib/matfuse/training/priors.py,
        lib/matfuse/training/probe_runs.py, lib/matfuse/training/probes.py, lib/matfuse/training/ridge.py,
        lib/matfuse/training/selection.py, lib/matfuse/training/solvers.py, lib/matfuse/training/stacking.py,
        lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py,
        lib/matfuse/transforms/node_inputs.py, lib/matfuse/transforms/patches.py,
        lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/relief_descriptors.py,
        lib/matfuse/transforms/resize.py, lib/matfuse/transforms/surface.py, stages/__init__.py, stages/backend.py,
        stages/launch.py, stages/params.py, stages/paths.py, stages/train_baseline.py, stages/training.py,
      ]
      params: [train_baseline, seed, runtime]
      outs:
        - models/${item}.safetensors
      plots:
        - metrics/curves/${item}.csv: {cache: false, x: epoch, y: val_accuracy}

  # The stores that a model reads follow from its file and the patches, so those two stand for them here.
  evaluate:
    foreach: [texture, geometry, fusion]
    do: &evaluate
      cmd: python -m stages.evaluate ${item}
      deps: [
        "models/${item}.safetensors", data/patches.h5,
        # Generated:
        lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py,
        lib/matfuse/datasets/batches.py, lib/matfuse/datasets/model_dataset.py, lib/matfuse/errors.py,
        lib/matfuse/evaluation/__init__.py, lib/matfuse/evaluation/calibration.py, lib/matfuse/evaluation/metrics.py,
        lib/matfuse/evaluation/results.py, lib/matfuse/evaluation/robustness.py, lib/matfuse/evaluation/stores.py,
        lib/matfuse/features/__init__.py, lib/matfuse/features/backbone.py, lib/matfuse/features/cache.py,
        lib/matfuse/features/encoder.py, lib/matfuse/features/extraction.py, lib/matfuse/features/graph.py,
        lib/matfuse/features/groups.py, lib/matfuse/features/image.py, lib/matfuse/features/tiles.py,
        lib/matfuse/inference/__init__.py, lib/matfuse/inference/classifier.py, lib/matfuse/inference/heads.py,
        lib/matfuse/inference/inputs.py, lib/matfuse/inference/segmentation/__init__.py,
        lib/matfuse/inference/segmentation/areas.py, lib/matfuse/inference/segmentation/dense_crf.py,
        lib/matfuse/inference/segmentation/labels.py, lib/matfuse/inference/segmentation/material_map.py,
        lib/matfuse/inference/segmentation/tiles.py, lib/matfuse/inference/segmentation/windows.py,
        lib/matfuse/io/__init__.py, lib/matfuse/io/arrays.py, lib/matfuse/io/atomic.py,
        lib/matfuse/io/cameras/__init__.py, lib/matfuse/io/cameras/resolution.py, lib/matfuse/io/color.py,
        lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/depth.py, lib/matfuse/io/frames.py,
        lib/matfuse/io/header.py, lib/matfuse/io/images.py, lib/matfuse/io/orientation.py, lib/matfuse/io/ply.py,
        lib/matfuse/io/store.py, lib/matfuse/io/tables.py, lib/matfuse/io/weights.py, lib/matfuse/models,
        lib/matfuse/nets, lib/matfuse/nn, lib/matfuse/ops, lib/matfuse/progress.py, lib/matfuse/runtime,
        lib/matfuse/seeding.py, lib/matfuse/structures/__init__.py, lib/matfuse/structures/camera.py,
        lib/matfuse/structures/column.py, lib/matfuse/structures/distortion.py, lib/matfuse/structures/frame.py,
        lib/matfuse/structures/intrinsics.py, lib/matfuse/structures/sample.py, lib/matfuse/threads.py,
        lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py,
        lib/matfuse/transforms/corruptions.py, lib/matfuse/transforms/depth_noise.py, lib/matfuse/transforms/median.py,
        lib/matfuse/transforms/node_inputs.py, lib/matfuse/transforms/patches.py,
        lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/relief.py,
        lib/matfuse/transforms/relief_descriptors.py, lib/matfuse/transforms/resize.py, lib/matfuse/transforms/scan.py,
        lib/matfuse/transforms/surface.py, lib/matfuse/transforms/views.py, stages/__init__.py, stages/evaluate.py,
        stages/feature_cache.py, stages/params.py, stages/paths.py,
      ]
      params: [evaluate, runtime]
      metrics:
        - metrics/${item}.json: {cache: false}
      outs:
        - metrics/details/${item}.json: {cache: false}
      plots:
        - metrics/predictions/${item}.csv: {cache: false, template: confusion, x: predicted, y: actual}

  evaluate_baseline:
    foreach: ${baselines}
    do: *evaluate

  evaluate_maps:
    cmd: python -m stages.evaluate_maps
    deps: [
      models/fusion.safetensors, data/patches.h5, data/captures.manifest, data/demo_frames,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py,
      lib/matfuse/datasets/annotations.py, lib/matfuse/datasets/batches.py, lib/matfuse/datasets/cameras.py,
      lib/matfuse/datasets/candidates.py, lib/matfuse/datasets/capture.py, lib/matfuse/datasets/diagnostics.py,
      lib/matfuse/datasets/directory.py, lib/matfuse/datasets/discovery.py, lib/matfuse/datasets/duplicates.py,
      lib/matfuse/datasets/geomat.py, lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/names.py,
      lib/matfuse/datasets/pairs.py, lib/matfuse/datasets/reader.py, lib/matfuse/datasets/settings.py,
      lib/matfuse/datasets/splits.py, lib/matfuse/datasets/summary.py, lib/matfuse/datasets/tree.py,
      lib/matfuse/datasets/unused.py, lib/matfuse/errors.py, lib/matfuse/evaluation/__init__.py,
      lib/matfuse/evaluation/calibration.py, lib/matfuse/evaluation/map_results.py, lib/matfuse/evaluation/maps.py,
      lib/matfuse/features/__init__.py, lib/matfuse/features/backbone.py, lib/matfuse/features/cache.py,
      lib/matfuse/features/encoder.py, lib/matfuse/features/extraction.py, lib/matfuse/features/graph.py,
      lib/matfuse/features/groups.py, lib/matfuse/features/image.py, lib/matfuse/features/tiles.py,
      lib/matfuse/inference/__init__.py, lib/matfuse/inference/classifier.py, lib/matfuse/inference/heads.py,
      lib/matfuse/inference/inputs.py, lib/matfuse/inference/segmentation/__init__.py,
      lib/matfuse/inference/segmentation/areas.py, lib/matfuse/inference/segmentation/dense_crf.py,
      lib/matfuse/inference/segmentation/labels.py, lib/matfuse/inference/segmentation/material_map.py,
      lib/matfuse/inference/segmentation/overlay.py, lib/matfuse/inference/segmentation/tiles.py,
      lib/matfuse/inference/segmentation/windows.py, lib/matfuse/io/__init__.py, lib/matfuse/io/arrays.py,
      lib/matfuse/io/atomic.py, lib/matfuse/io/cameras, lib/matfuse/io/color.py, lib/matfuse/io/deferred_error_file.py,
      lib/matfuse/io/depth.py, lib/matfuse/io/frames.py, lib/matfuse/io/header.py, lib/matfuse/io/images.py,
      lib/matfuse/io/labels, lib/matfuse/io/orientation.py, lib/matfuse/io/ply.py, lib/matfuse/io/store.py,
      lib/matfuse/io/text.py, lib/matfuse/io/weights.py, lib/matfuse/models, lib/matfuse/nets, lib/matfuse/nn,
      lib/matfuse/ops, lib/matfuse/progress.py, lib/matfuse/runtime/__init__.py, lib/matfuse/runtime/context.py,
      lib/matfuse/runtime/device.py, lib/matfuse/runtime/distributed.py, lib/matfuse/runtime/pools.py,
      lib/matfuse/runtime/process.py, lib/matfuse/seeding.py, lib/matfuse/structures, lib/matfuse/threads.py,
      lib/matfuse/transforms/__init__.py, lib/matfuse/transforms/augmentation.py, lib/matfuse/transforms/cloud.py,
      lib/matfuse/transforms/depth_noise.py, lib/matfuse/transforms/labeled_windows.py,
      lib/matfuse/transforms/median.py, lib/matfuse/transforms/node_inputs.py, lib/matfuse/transforms/patches.py,
      lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/relief.py,
      lib/matfuse/transforms/relief_descriptors.py, lib/matfuse/transforms/resize.py, lib/matfuse/transforms/scan.py,
      lib/matfuse/transforms/signature.py, lib/matfuse/transforms/surface.py, lib/matfuse/transforms/views.py,
      stages/__init__.py, stages/evaluate_maps.py, stages/params.py, stages/paths.py,
    ]
    params: [data, runtime]
    outs:
      - metrics/maps/fusion.json: {cache: false}
      - features/map_examples.json

  report:
    cmd: python -m stages.report
    deps: [
      metrics, data/patches.h5, data/clouds.h5, features,
      # Generated:
      lib/matfuse/__init__.py, lib/matfuse/config.py, lib/matfuse/datasets/__init__.py, lib/matfuse/datasets/batches.py,
      lib/matfuse/datasets/capture.py, lib/matfuse/datasets/diagnostics.py, lib/matfuse/datasets/geomat.py,
      lib/matfuse/datasets/model_dataset.py, lib/matfuse/datasets/tree.py, lib/matfuse/errors.py,
      lib/matfuse/evaluation/__init__.py, lib/matfuse/evaluation/calibration.py, lib/matfuse/evaluation/metrics.py,
      lib/matfuse/evaluation/report, lib/matfuse/evaluation/results.py, lib/matfuse/io/__init__.py,
      lib/matfuse/io/arrays.py, lib/matfuse/io/atomic.py, lib/matfuse/io/color.py,
      lib/matfuse/io/deferred_error_file.py, lib/matfuse/io/depth.py, lib/matfuse/io/header.py,
      lib/matfuse/io/images.py, lib/matfuse/io/store.py, lib/matfuse/io/tables.py, lib/matfuse/io/weights.py,
      lib/matfuse/models/__init__.py, lib/matfuse/models/definition.py, lib/matfuse/models/fields.py,
      lib/matfuse/models/registry.py, lib/matfuse/models/settings.py, lib/matfuse/ops/__init__.py,
      lib/matfuse/ops/backends, lib/matfuse/ops/dispatch.py, lib/matfuse/ops/dtypes.py, lib/matfuse/ops/kernels,
      lib/matfuse/ops/structures.py, lib/matfuse/runtime/__init__.py, lib/matfuse/runtime/context.py,
      lib/matfuse/runtime/device.py, lib/matfuse/runtime/distributed.py, lib/matfuse/runtime/process.py,
      lib/matfuse/seeding.py, lib/matfuse/structures, lib/matfuse/threads.py, lib/matfuse/transforms/__init__.py,
      lib/matfuse/transforms/cloud.py, lib/matfuse/transforms/labeled_windows.py, lib/matfuse/transforms/node_inputs.py,
      lib/matfuse/transforms/patches.py, lib/matfuse/transforms/rectification.py, lib/matfuse/transforms/surface.py,
      stages/__init__.py, stages/params.py, stages/paths.py, stages/report.py,
    ]
    params: [baselines]
    outs: [report/index.html]

plots:
  - loss:
      x: epoch
      y:
        metrics/curves/texture.csv: [train_loss, val_loss]
        metrics/curves/geometry.csv: [train_loss, val_loss]
        metrics/curves/fusion.csv: [train_loss, val_loss]
