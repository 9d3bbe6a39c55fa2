"""Convert a data directory into two stores: its patches, and their clouds."""

from pathlib import Path

import numpy as np

from matfuse.datasets.provenance import describe_training_data
from matfuse.datasets.settings import DataSettings
from matfuse.datasets.validation import load_training_dataset
from matfuse.io.store import write_store
from matfuse.progress import track_progress
from matfuse.transforms.cloud import CloudSettings, make_cloud
from matfuse.transforms.patches import compute_view_angle, frame_to_record
from matfuse.transforms.surface import fit_surface


def project_dataset(data: DataSettings, settings: CloudSettings, patches_path: Path, clouds_path: Path) -> None:
    dataset, diagnostics = load_training_dataset(data)
    diagnostics.print_notes(data.path)
    diagnostics.raise_problems(data.path)
    view_angles, pixel_widths = [], []
    with write_store(patches_path) as patches, write_store(clouds_path) as clouds:
        for sample, patch in dataset.read_patches(track_progress(dataset.captures, "project")):
            surface = fit_surface(patch)
            patches.add(sample, frame_to_record(patch))
            clouds.add(sample, make_cloud(surface, patch.color, settings))
            if sample.split != "test":
                view_angles.append(compute_view_angle(patch))
                pixel_widths.append(surface.pixel_width)
        patches.metadata = {
            "data": data.model_dump(exclude={"path", "depth_scale"}),
            "view_angle": float(np.median(view_angles)),
            "pixel_width": float(np.median(pixel_widths)),
            **describe_training_data(dataset),
        }
        clouds.metadata = {**patches.metadata, "cloud": settings.model_dump()}
