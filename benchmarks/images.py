"""Cases that run the image backbone. All but `benchmark_packing` need a trained `models/fusion.safetensors`."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor

from benchmarks.inputs import read_demo_scene, render_frame
from benchmarks.measure import Workload, print_comparison
from matfuse import Classifier
from matfuse.features.backbone import create_frozen_backbone
from matfuse.io.weights import read_weights
from matfuse.nets.packed import pack_blocks
from matfuse.runtime import Runtime, RuntimeSettings, resolve_runtime
from matfuse.structures.frame import Frame
from matfuse.transforms.patches import PATCH_SIZE
from stages import paths

_MODEL_PATH = paths.get_model_path("fusion")


def benchmark_backbone(device: torch.device) -> None:
    networks, metadata = read_weights(_MODEL_PATH, "model")
    runtime = _resolve_default_runtime(device)
    timm_model: Any = timm.create_model(metadata["backbone"]["name"]).eval().to(device)
    images = torch.from_numpy(np.stack([render_frame(index).color for index in range(16)]))
    for size in (160, 224):
        resized_metadata = metadata | {"backbone": metadata["backbone"] | {"size": size}}
        batches = torch.randn(len(images), 3, size, size, device=device).split(8)
        for dtype_name, dtype in _list_dtypes(runtime).items():
            backbone = create_frozen_backbone(networks["backbone"], resized_metadata, replace(runtime, dtype=dtype))
            print_comparison(
                f"ConvNeXt, {len(images)} images at {size} px, {dtype_name}",
                partial(_run_batches, backbone, images.split(backbone.micro_batch_size)),
                {"timm": partial(_run_batches, timm_model.forward_features, batches)},
                device,
            )


def benchmark_packing(device: torch.device) -> None:
    """The packed blocks' private operators against timm's two public forms of a block, in the same dtype and layout."""
    if device.type != "cpu":
        return
    for dtype_name, dtype in _list_dtypes(_resolve_default_runtime(device)).items():
        packed, linear, convolutional = (
            timm.create_model("convnext_tiny", conv_mlp=conv_mlp).requires_grad_(False).eval()
            for conv_mlp in (False, False, True)
        )
        pack_blocks(packed, dtype)
        batch = torch.randn(5, 3, 160, 160).to(dtype, memory_format=torch.channels_last)
        workload, *baselines = (
            partial(_run_batches, model.to(dtype).to(memory_format=torch.channels_last), [batch])
            for model in (packed, linear, convolutional)
        )
        print_comparison(
            f"ConvNeXt-T with packed blocks, {len(batch)} images at 160 px, {dtype_name}",
            workload,
            dict(zip(("timm with linear layers", "timm with 1x1 convolutions"), baselines, strict=True)),
            device,
        )


def benchmark_inference(device: torch.device) -> None:
    classifier = Classifier.load(_MODEL_PATH, device.type)
    networks, metadata = read_weights(_MODEL_PATH, "model")
    backbone = create_frozen_backbone(networks["backbone"], metadata, _resolve_default_runtime(device))
    views = torch.zeros(metadata["image"]["views"], PATCH_SIZE, PATCH_SIZE, 3, dtype=torch.uint8)

    def predict_patch(patch: Frame) -> object:
        return classifier.predict(patch.color, patch.depth, patch.intrinsics)

    @torch.inference_mode()
    def run_backbone() -> object:
        return backbone(views), backbone(views, metadata["image"]["relief_stages"])

    predict_one = partial(predict_patch, render_frame(0))
    print_comparison("predict, loaded", predict_one, {"its backbone passes": run_backbone}, device)


def benchmark_maps(device: torch.device) -> None:
    """A loaded model's map from arrays, against one plain float32 pass of DINOv2-S over about as many pixels."""
    classifier = Classifier.load(_MODEL_PATH, device.type)
    scene = read_demo_scene()
    transformer = timm.create_model("vit_small_patch14_dinov2", img_size=(476, 644)).eval().to(device)
    baselines = {"timm's DINOv2-S": partial(_run_batches, transformer, [torch.randn(1, 3, 476, 644, device=device)])}
    for fast in (False, True):
        map_scene = partial(classifier.map, scene.color, scene.depth, scene.intrinsics, fast=fast)
        print_comparison(f"map, 640x480{', fast' * fast}", map_scene, baselines, device)


def benchmark_commands(device: torch.device) -> None:
    color_path = min(paths.DEMO.rglob("*_color.jpg"))
    depth_path = color_path.with_name(color_path.name.replace("color.jpg", "depth.png"))
    print_comparison(
        "matfuse predict",
        _make_python_call("-m", "matfuse", "predict", _MODEL_PATH, color_path, depth_path),
        {"importing its libraries": _make_python_call("-c", "import cv2, h5py, numba, pydantic, timm, torch, typer")},
        device,
    )
    print_comparison(
        "matfuse --help",
        _make_python_call("-m", "matfuse", "--help"),
        {"importing typer": _make_python_call("-c", "import typer")},
        device,
    )


def _resolve_default_runtime(device: torch.device) -> Runtime:
    return resolve_runtime(RuntimeSettings.model_validate({"device": device.type}))


def _list_dtypes(runtime: Runtime) -> dict[str, torch.dtype]:
    """The runtime's dtype and float32, by name."""
    return {str(dtype).removeprefix("torch."): dtype for dtype in (runtime.dtype, torch.float32)}


@torch.inference_mode()
def _run_batches(forward: Callable[[Tensor], object], batches: Sequence[Tensor]) -> object:
    return [forward(batch) for batch in batches]


def _make_python_call(*arguments: object) -> Workload:
    return partial(subprocess.check_call, [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
