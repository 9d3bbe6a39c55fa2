import pytest
import torch

from matfuse import Classifier
from matfuse.io.store import Store
from matfuse.models.registry import BASELINES, MAIN_MODELS
from matfuse.runtime import Runtime
from matfuse.training.fit import create_job
from matfuse.transforms.patches import record_to_frame
from stages import paths


@pytest.fixture(scope="module", params=MAIN_MODELS | BASELINES)
def classifier(request, trained_project):
    """Each model of the trained project."""
    return Classifier.load(trained_project / paths.get_model_path(request.param), "cpu")


@pytest.fixture
def job(classifier, trained_project, tmp_path):
    """A job that trains the model of `classifier`, without dropout."""
    store = Store(*(trained_project / path for path in paths.get_store_paths(classifier.name)))
    settings = classifier.settings.model_copy(update={"dropout": 0})
    runtime = Runtime(torch.device("cpu"), torch.float32)
    return create_job(classifier.name, classifier.model, settings, store, 0, runtime, tmp_path)


@pytest.fixture
def patches(trained_project):
    store = Store(trained_project / paths.PATCHES)
    return [record_to_frame(store.read(sample)) for sample in store.samples[::16]]
