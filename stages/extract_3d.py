"""Pass each cloud through the final geometry network, and through the network of each held-out run."""

from collections.abc import Sequence

from torch import nn

from matfuse.errors import exit_on_error
from matfuse.features.extraction import extract_to_store
from matfuse.features.graph import extract_graph_features
from matfuse.io.store import Store
from matfuse.io.weights import read_weights
from matfuse.models.fields import format_run_field
from matfuse.models.geometry import GRAPH, GeometrySettings, load_graph_network
from matfuse.structures.sample import Record, Sample
from stages import paths
from stages.backend import select_backend_for_size
from stages.launch import launch_stage


@exit_on_error()
def main() -> None:
    input_paths = [paths.CLOUDS, paths.get_model_path("geometry"), paths.GEOMETRY_FOLDS]
    with launch_stage("extract_3d", None, input_paths) as (runtime, checkpoint_directory):
        store = Store(paths.CLOUDS)
        model_states, model_metadata = read_weights(paths.get_model_path("geometry"), "model")
        run_states, _ = read_weights(paths.GEOMETRY_FOLDS, "set of folds")
        description = model_metadata["model"]
        settings = GeometrySettings.model_validate(description["settings"])
        networks: dict[str, nn.Module] = {
            "graph": load_graph_network(description, model_states["net"]).to(runtime.device)
        }
        for run, state in run_states.items():
            networks[format_run_field("graph", run)] = GRAPH.load_network(description, state).to(runtime.device)

        def compute_records(samples: Sequence[Sample]) -> list[Record]:
            return extract_graph_features(networks, settings, [store.read(sample) for sample in samples])

        metadata = {**store.metadata, "geometry": description}
        with select_backend_for_size(store, runtime):
            extract_to_store(paths.FEATURES_3D, store.samples, compute_records, metadata, runtime, checkpoint_directory)


if __name__ == "__main__":
    main()
