"""Evaluate the model named on the command line on the test split, as captured and with corrupted inputs."""

from matfuse.errors import exit_on_error
from matfuse.evaluation.metrics import build_empty_prediction_table
from matfuse.evaluation.results import write_results
from matfuse.io.header import read_model_metadata
from matfuse.io.store import Store
from stages import params, paths


@exit_on_error()
def main() -> None:
    name = params.get_model_name()
    patches = Store(paths.PATCHES)
    if any(sample.split == "test" for sample in patches.samples):
        _evaluate_model(name, patches)
        return
    write_results(paths.METRICS, build_empty_prediction_table(), {}, read_model_metadata(paths.get_model_path(name)))
    print(f"{name}: no test score could be measured, since the data has too few groups for a test split.")


def _evaluate_model(name: str, patches: Store) -> None:
    # These import PyTorch, which takes seconds.
    from matfuse.evaluation.robustness import EvaluateSettings
    from matfuse.evaluation.stores import evaluate_subset_robustness, predict_test_split
    from matfuse.inference.classifier import Classifier
    from matfuse.runtime import RuntimeSettings, initialize_runtime
    from stages.feature_cache import open_project_cache

    settings = params.read_section("evaluate", EvaluateSettings)
    runtime_settings = params.read_section("runtime", RuntimeSettings)
    runtime = initialize_runtime(runtime_settings)
    classifier = Classifier(paths.get_model_path(name), runtime_settings)
    predictions = predict_test_split(classifier, Store(*paths.get_store_paths(name)), patches, runtime)
    with open_project_cache(classifier.metadata, runtime) as cache:
        classifier.encoder.feature_cache = cache
        robustness = evaluate_subset_robustness(classifier, patches, predictions, settings.stress_samples)
    write_results(paths.METRICS, predictions, robustness, classifier.metadata)


if __name__ == "__main__":
    main()
