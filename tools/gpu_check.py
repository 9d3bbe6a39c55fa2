"""Check and measure a GPU machine, with random weights and without DVC or a network.

It checks the operators against brute force, two runs of the pipeline for identical bytes, and every model against the
CPU. Then it prints one table: each back end against plain PyTorch, each stage's time, and maps per second.
"""

import argparse
import contextlib
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch
from ruamel.yaml import YAML
from torch import Tensor, nn

from benchmarks import textbook
from benchmarks.__main__ import CASES
from benchmarks.inputs import read_demo_scene
from benchmarks.measure import TABLE_HEADER, format_milliseconds, list_backends, measure_seconds, print_row
from matfuse.datasets.batches import collate_inputs, move_to_device
from matfuse.errors import MatfuseError, exit_on_error
from matfuse.inference.classifier import Classifier
from matfuse.io.store import Store
from matfuse.models.registry import BASELINES, MAIN_MODELS
from matfuse.nets.dgcnn import DGCNN, Variant
from matfuse.nets.geometry import GeometryNet
from matfuse.ops import Backend, knn, use_backend
from matfuse.pipeline.params import Params
from matfuse.runtime import RuntimeSettings, initialize_runtime
from matfuse.transforms.patches import record_to_frame
from stages import ROOT, paths
from tools.pipeline import list_stage_commands, run_stage

_DEFAULT_CASES = ("knn", "pooling", "dgcnn", "geometry")
_CLOUD_SIZES = (3, 1, 700, 29, 300)
_OPERATOR_TOLERANCE = 1e-3
_MODEL_TOLERANCE = 0.02  # In a deep network, rounding changes some feature-space neighbours.


def check_knn(device: torch.device) -> Iterator[str]:
    """Yield a message for each search that differs from a float64 sort. Integer coordinates give exact ties."""
    batch = torch.repeat_interleave(torch.tensor(_CLOUD_SIZES))
    for dimensions, k in ((3, 9), (6, 20), (64, 20), (128, 40)):
        x = torch.randint(4, (len(batch), dimensions)).double()
        distances = torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist").fill_diagonal_(-1)
        distances, order = distances.masked_fill_(batch[:, None] != batch, torch.inf).sort(stable=True)
        expected = order[:, :k].where(distances[:, :k].isfinite(), order[:, :1])
        if not torch.equal(knn(x.to(device, torch.float32), k, batch.to(device)).cpu(), expected):
            yield f"knn with k = {k} in {dimensions} dimensions differs from brute force"


def check_networks(device: torch.device) -> Iterator[str]:
    """Yield a message for each network whose logits or gradients differ from the textbook formulas in float64."""
    dgcnn = DGCNN(Variant(in_channels=6, k=20, widths=(64,)), 19, dropout=0)
    geometry_net = GeometryNet(3, 19, widths=(16, 32), voxel_sizes=(0.2,), dropout=0)

    def apply_dense_dgcnn(net: nn.Module, x: Tensor, pos: Tensor, batch: Tensor) -> Tensor:
        return textbook.apply_dgcnn(net, torch.cat([pos, x], 1).unflatten(0, (8, -1)))

    cases: list[tuple[nn.Module, Callable[..., Tensor], Sequence[int]]] = [
        (dgcnn, apply_dense_dgcnn, [100] * 8),
        (geometry_net, textbook.apply_geometry_net, _CLOUD_SIZES),
    ]
    for net, apply_textbook, cloud_sizes in cases:
        batch = torch.repeat_interleave(torch.tensor(cloud_sizes))
        x, pos = torch.rand(2, len(batch), 3)
        float64_net = deepcopy(net).double()
        expected = _compute_results(float64_net, apply_textbook(float64_net, x.double(), pos.double(), batch))
        actual = _compute_results(net, net.to(device)(x.to(device), pos.to(device), batch.to(device)))
        error = _compute_relative_error(actual, expected)
        if not error <= _OPERATOR_TOLERANCE:
            yield f"{type(net).__name__} differs from the textbook formulas by a relative {error:.1e}"


def check_model(project: Path, name: str, device: torch.device, backends: Sequence[Backend]) -> Iterator[str]:
    """Yield a message for each back end on which a trained model's results differ from those on the CPU."""
    patches = Store(project / paths.PATCHES)
    samples = patches.samples[:: len(patches.samples) // 8]
    frames = [record_to_frame(patches.read(sample)) for sample in samples]
    store = Store(*(project / path for path in paths.get_store_paths(name)))

    def evaluate(device: torch.device, backend: Backend) -> tuple[np.ndarray, list[Tensor]]:
        classifier = Classifier.load(project / paths.get_model_path(name), device.type, "float32")
        dataset = classifier.model.create_dataset(classifier.settings, store)
        inputs = move_to_device(collate_inputs([dataset.read_inputs(sample) for sample in samples]), device)
        net = deepcopy(classifier.net)
        with use_backend(backend):
            return classifier.predict_probabilities(frames), _compute_results(net, net(**inputs))

    expected_probabilities, expected = evaluate(torch.device("cpu"), "fused")
    for backend in backends:
        probabilities, actual = evaluate(device, backend)
        error = np.max([abs(probabilities - expected_probabilities).max(), _compute_relative_error(actual, expected)])
        print(f"{name} on the {backend} back end differs from the CPU by {error:.1e}.", flush=True)
        if not error <= _MODEL_TOLERANCE:
            yield f"{name} on the {backend} back end differs from the CPU by {error:.1e}, over {_MODEL_TOLERANCE}."


def check_identical_files(first: Path, second: Path) -> Iterator[str]:
    """Yield a message for each output that is not byte-identical in the two projects."""
    names = {path.relative_to(root) for root in (first, second) for path in root.rglob("*") if path.is_file()}
    outputs = sorted(name for name in names if not name.is_relative_to(paths.SCRATCH))  # Its caches hold file times.
    _, different, missing = filecmp.cmpfiles(first, second, outputs, shallow=False)
    yield from (f"{name} differs between two runs." for name in different + missing)


def write_random_weights(backbone_name: str, path: Path) -> Path:
    # timm's initial layer scale is 1e-6, which would make every block the identity.
    safetensors.torch.save_file(timm.create_model(backbone_name, ls_init_value=0.1).state_dict(), path)
    return path


def write_params(project: Path, runtime: RuntimeSettings, backbone_name: str, weights: Path) -> None:
    """Configure a short run of every stage, with fine-tuning and all the baselines."""
    params = Params(runtime=runtime).model_dump(mode="json")
    params["baselines"] = list(BASELINES)
    params["demo"] |= {"train_surfaces": 3, "test_surfaces": 1, "patches": 3}
    params["backbone"] |= {"name": backbone_name, "weights": str(weights.resolve())}
    params["backbone"]["finetune"] |= {"stages": 1, "epochs": 1}
    for name in (*MAIN_MODELS, "baseline"):
        params[f"train_{name}"] |= {"epochs": 2, "folds": 2}
    project.mkdir()
    YAML().dump(params, project / paths.PARAMS)


def time_stages(project: Path) -> dict[str, float]:
    """Run the pipeline in this process, and return the seconds of each stage."""
    seconds = {}
    for module, *arguments in list_stage_commands(project / paths.PARAMS):
        name = module.removeprefix("stages.")
        start = time.perf_counter()
        run_stage(project, name, *arguments)
        seconds["@".join([name, *arguments])] = time.perf_counter() - start
    return seconds


def print_table(
    project: Path, cases: Sequence[str], stage_seconds: Mapping[str, float], device: torch.device, backend: Backend
) -> None:
    print(TABLE_HEADER)
    with contextlib.chdir(project), use_backend(backend):
        for case in cases:
            CASES[case](device)
        for name, seconds in stage_seconds.items():
            print_row(f"stage {name}", backend, format_milliseconds(seconds))
        classifier = Classifier.load(paths.get_model_path("fusion"), device.type)
        (seconds,) = measure_seconds([partial(classifier.map_frame, read_demo_scene())], device)
        print_row(f"map, 640x480: {1 / seconds:.1f} frames per second", backend, format_milliseconds(seconds))


def _compute_results(net: nn.Module, logits: Tensor) -> list[Tensor]:
    """Return the logits, and the gradient of their mean square with respect to all parameters, on the CPU."""
    gradients = torch.autograd.grad(logits.square().mean(), list(net.parameters()), materialize_grads=True)
    return [logits.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()]


def _compute_relative_error(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    return float(np.max([(a - b).norm() / b.norm() for a, b in zip(actual, expected, strict=True)]))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="convnext_atto.d2_in1k", help="timm's name of a ConvNeXt")
    parser.add_argument("--weights", type=Path, help="the backbone's model.safetensors, instead of random weights")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu tests this tool without a GPU")
    parser.add_argument("--benchmarks", nargs="*", default=_DEFAULT_CASES, choices=CASES, help="the table's cases")
    return parser.parse_args()


def _raise_failures(failures: Sequence[str]) -> None:
    if failures:
        raise MatfuseError("\n".join(failures))


@exit_on_error()
def main() -> None:
    arguments = _parse_arguments()
    backends = list_backends(torch.device(arguments.device))
    settings = RuntimeSettings(device=arguments.device, ops=backends[0])
    runtime = initialize_runtime(settings)
    print(runtime.get_environment(), flush=True)
    for backend in backends:
        torch.manual_seed(0)
        with use_backend(backend):
            failures = [*check_knn(runtime.device), *check_networks(runtime.device)]
        _raise_failures([f"On the {backend} back end, {failure}." for failure in failures])
    print("The operators match brute force.", flush=True)

    with tempfile.TemporaryDirectory() as directory:
        weights = arguments.weights or write_random_weights(arguments.backbone, Path(directory, "weights.safetensors"))
        first, second = Path(directory, "first"), Path(directory, "second")
        for project in (first, second):
            write_params(project, settings, arguments.backbone, weights)
        # The first run has its own process, and fills the kernel caches for the second, which is timed.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
        if subprocess.call([sys.executable, "-m", "tools.pipeline"], cwd=first, env=environment):
            raise MatfuseError("The first run of the pipeline failed. Its error is above.")
        stage_seconds = time_stages(second)
        failures = list(check_identical_files(first, second))
        for name in (*MAIN_MODELS, *BASELINES):
            failures += check_model(second, name, runtime.device, backends)
        _raise_failures(failures)
        print(f"Two runs wrote identical bytes, and every model matches the CPU. Backbone: {arguments.backbone}\n")
        print_table(second, arguments.benchmarks, stage_seconds, runtime.device, settings.ops)


if __name__ == "__main__":
    main()
