import numpy as np

from matfuse.evaluation.robustness import evaluate_robustness
from matfuse.io.store import Store
from matfuse.transforms.patches import record_to_frame
from stages import paths


def test_each_condition_corrupts_one_modality_and_a_missing_prediction_is_incorrect(trained_project):
    store = Store(trained_project / paths.PATCHES)
    sample = store.samples[0]
    original = record_to_frame(store.read(sample))

    def list_failed_conditions(modality):
        def predict_labels(patches):
            is_intact = np.array_equal(getattr(patches[0], modality), getattr(original, modality), equal_nan=True)
            return [sample.label if is_intact else None]

        accuracies = evaluate_robustness(predict_labels, [sample], [original])
        return [condition for condition, accuracy in accuracies.items() if accuracy == 0]

    assert list_failed_conditions("color") == ["dark", "blur", "no colour"]
    assert list_failed_conditions("depth") == ["depth noise", "no depth"]
