"""Evaluate a model on the test split of the pipeline's stores."""

from itertools import batched

import numpy as np
import pandas as pd

from matfuse.evaluation.metrics import build_prediction_table, compute_correctness
from matfuse.evaluation.robustness import evaluate_robustness
from matfuse.inference.classifier import Classifier
from matfuse.io.store import Store
from matfuse.runtime import Runtime
from matfuse.transforms.patches import record_to_frame


def predict_test_split(classifier: Classifier, features: Store, patches: Store, runtime: Runtime) -> pd.DataFrame:
    """Return the prediction table from the stored `features`. `patches` determines each sample's head."""
    dataset = classifier.model.create_dataset(classifier.settings, features)
    samples = dataset.select_samples("test")
    batches = list(batched(samples, classifier.settings.micro_batch_size))
    tables = []
    for batch_samples, batch in zip(batches, dataset.load_batches(batches, runtime), strict=True):
        heads = [classifier.selector.select_head(record_to_frame(patches.read(sample))) for sample in batch_samples]
        tables.append(build_prediction_table(batch_samples, classifier.classes, *classifier.score_batch(batch, heads)))
    return pd.concat(tables, ignore_index=True)


def evaluate_subset_robustness(
    classifier: Classifier, patches: Store, predictions: pd.DataFrame, max_sample_count: int
) -> dict[str, float]:
    """Return the accuracy on a subset of `predictions`, as captured and under each condition.

    The subset is evenly spaced. Stores are ordered by class, so it is approximately stratified.
    """
    if not max_sample_count:
        return {}
    sample_count = min(max_sample_count, len(predictions))
    subset = predictions.iloc[np.linspace(0, len(predictions), sample_count, endpoint=False).astype(int)]
    samples_by_id = {sample.id: sample for sample in patches.samples}
    samples = [samples_by_id[sample_id] for sample_id in subset["id"]]
    frames = [record_to_frame(patches.read(sample)) for sample in samples]
    return {
        "as captured": compute_correctness(subset).mean(),
        **evaluate_robustness(classifier.predict_labels, samples, frames),
    }
