"""The paths that the stages read and write."""

from pathlib import Path

PARAMS = Path("params.yaml")
SCRATCH = Path(".scratch")
DIGEST_CACHE = SCRATCH / "digests.json"
FEATURE_CACHE = SCRATCH / "features"
CHECKED = Path("data/checked")
DEMO = Path("data/demo")
DEMO_SCENE = Path("data/demo_scene")
DEMO_FRAMES = Path("data/demo_frames")
DATA_MANIFEST = Path("data/captures.manifest")
WEIGHTS_MANIFEST = Path("data/weights.manifest")
PATCHES = Path("data/patches.h5")
CLOUDS = Path("data/clouds.h5")
FEATURES_2D = Path("features/2d.h5")
OUTLIERS = Path("features/outliers.h5")
FEATURES_3D = Path("features/3d.h5")
FUSED = Path("features/fused.h5")
BACKBONE = Path("models/backbone.safetensors")
GEOMETRY_FOLDS = Path("models/geometry_folds.safetensors")
SEGMENTERS = Path("models/segmenters.safetensors")
METRICS = Path("metrics")
MAP_METRICS = Path("metrics/maps/fusion.json")
MAP_EXAMPLES = Path("features/map_examples.json")
REPORT = Path("report")


def get_model_path(name: str) -> Path:
    return Path(f"models/{name}.safetensors")


def get_store_paths(name: str) -> tuple[Path, ...]:
    """Return the stores that the model `name` reads, which are its stage's data dependencies in dvc.yaml."""
    if name == "fusion":
        return FEATURES_2D, FUSED
    return (FEATURES_2D,) if name == "texture" else (CLOUDS, FEATURES_2D)
