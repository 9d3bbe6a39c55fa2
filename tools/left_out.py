"""Measure how well `fusion` detects the test patches of a class that it was not trained on.

For each class, `fusion` is retrained without it on the stored features. The upstream networks are not retrained.
The scores are low confidence and, with `solver: ridge`, the novelty that rejects unknown patches.
"""

from collections.abc import Sequence
from copy import copy
from itertools import batched

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from matfuse.errors import MatfuseError, exit_on_error
from matfuse.io.store import Store
from matfuse.models.fusion import FUSION
from matfuse.nets.probes import ProbeNet
from matfuse.structures.sample import Sample
from matfuse.training.fit import create_job
from matfuse.training.job import TrainingJob
from matfuse.training.logits import compute_logits
from matfuse.training.solvers import fit_with_solver
from stages import params, paths
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    settings = params.read_section("train_fusion", FUSION.settings)
    # Without a class, the folds are no longer those that the geometry networks held out. The validation split still is.
    settings = settings.model_copy(update={"folds": 0})
    seed = params.read_seed()
    store = Store(*paths.get_store_paths("fusion"))
    test_samples = [sample for sample in store.samples if sample.split == "test"]
    if len({sample.label for sample in test_samples}) < 2:
        raise MatfuseError(f"The test split of {paths.PATCHES} has fewer than 2 classes. Add groups to data.path.")
    aurocs = {}
    for label in sorted({sample.label for sample in test_samples}):
        with launch_stage("left_out", (settings, seed, label), store.paths) as (runtime, checkpoint_directory):
            other_classes = copy(store)
            other_classes.samples = [sample for sample in store.samples if sample.label != label]
            job = create_job("fusion", FUSION, settings, other_classes, seed, runtime, checkpoint_directory)
            network = fit_with_solver(job, FUSION, settings, paths.OUTLIERS).network
            scores = _compute_scores(job, network, test_samples)
        is_left_out = [sample.label == label for sample in test_samples]
        aurocs[label] = {name: roc_auc_score(is_left_out, values) for name, values in scores.items()}
    table = pd.DataFrame(aurocs).T
    table.loc["mean AUROC"] = table.mean()
    print(table.round(3).to_string())


@torch.no_grad()
def _compute_scores(job: TrainingJob, network: nn.Module, samples: Sequence[Sample]) -> dict[str, Tensor]:
    """Return the main head's scores, which are higher for a sample that is more likely to be unknown."""
    batch_size = job.settings.micro_batch_size
    logits = compute_logits(network, job.dataset, samples, batch_size, job.runtime)
    scores = {"confidence": -logits[:, 0].softmax(1).amax(1)}
    if isinstance(network, ProbeNet):
        batches = job.dataset.load_batches(list(batched(samples, batch_size)), job.runtime)
        scores["novelty"] = torch.cat([network.predict_with_novelty(**batch)[1][:, 0] for batch in batches]).cpu()
    return scores


if __name__ == "__main__":
    main()
