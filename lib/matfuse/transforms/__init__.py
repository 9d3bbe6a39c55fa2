"""Pure functions on arrays: patches, surfaces, point clouds, augmentation and corruptions."""
