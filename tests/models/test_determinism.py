"""Training and inference use no operator that lacks a deterministic CUDA implementation."""

import re

import pytest
import torch
from projects import set_params
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy, interpolate
from torch.utils._python_dispatch import TorchDispatchMode

from matfuse.io.weights import read_weights
from matfuse.ops import use_backend
from matfuse.training.loop import train_network
from stages import paths
from tools.pipeline import run_stage


class DeterminismChecker(TorchDispatchMode):
    """Fail on the operators that PyTorch's documentation lists as nondeterministic on CUDA."""

    def __init__(self):
        super().__init__()
        section = torch.use_deterministic_algorithms.__doc__.split("operations will throw a")[1].split("In addition")[0]
        entries = [entry for entry in section.split("* :")[1:] if "CUDA" in entry or not re.search("MPS|ROCm", entry)]
        names = {re.search(r"(\w+)`", entry)[1].lower().replace("_", "") for entry in entries}
        # These are listed only for certain arguments, or under a name that differs from their kernel's.
        special_cases = {"interpolate", "scatterreduce", "embeddingbag", "cumsum", "bincount", "resize", "put"}
        self.forbidden_names = names - special_cases
        self.dispatched_names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__.replace("_", "")
        self.dispatched_names.add(name)
        assert not (
            name.startswith(("put", "gridsampler", *self.forbidden_names))
            or (name.startswith("upsample") and name.endswith("backward"))
            or (name == "scatterreduce" and "prod" in [arg for arg in args if isinstance(arg, str)])
            or (name == "embeddingbag" and args[4] == 2)
            or (name == "bincount" and len(args) > 1 and args[1] is not None)  # With weights.
            or (name == "cumsum" and args[0].is_floating_point())
        ), f"{operator} is not deterministic on CUDA"
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: cross_entropy(x[:, :, 0, 0], torch.tensor([0, 1])),
        lambda x: interpolate(x, 8, mode="bicubic").sum().backward(),
        lambda x: torch.bincount(torch.arange(2), x[:, 0, 0, 0].detach()),
        lambda x: adaptive_avg_pool2d(x, 3).sum().backward(),
    ],
)
def test_checker_detects_nondeterministic_operators(compute):
    with pytest.raises(AssertionError, match="not deterministic"), DeterminismChecker():
        compute(torch.rand(2, 3, 4, 4, requires_grad=True))


def test_tensor_backend_uses_deterministic_operators_and_matches_the_kernels(classifier, job, patches):
    samples = job.dataset.store.samples[::16]
    with use_backend("tensor"), DeterminismChecker() as checker:
        train_network(job, "run", samples, 1, samples)
        probabilities = classifier.predict_probabilities(patches)
    assert "addmm" in checker.dispatched_names
    assert probabilities == pytest.approx(classifier.predict_probabilities(patches), abs=0.02)


def test_finetuning_uses_deterministic_operators_and_updates_only_the_last_stages(project, trained_project):
    set_params(project, {"backbone.finetune.stages": 2, "backbone.finetune.epochs": 1})
    with DeterminismChecker():
        run_stage(project, "backbone")
    pretrained = read_weights(trained_project / paths.BACKBONE, "backbone")[0]["backbone"]
    finetuned = read_weights(project / paths.BACKBONE, "backbone")[0]["backbone"]
    updated = {key[: len("stages.0")] for key in pretrained if not torch.equal(pretrained[key], finetuned[key])}
    assert updated == {"stages.2", "stages.3"}
