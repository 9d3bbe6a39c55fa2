"""Run the named benchmark cases, or all of them, and print a Markdown table."""

import argparse

import torch

import stages  # noqa: F401  Puts this project's library first on sys.path.
from benchmarks import heads, images, networks, operators
from benchmarks.measure import TABLE_HEADER, measure_peak_flops
from matfuse.errors import exit_on_error
from matfuse.runtime import RuntimeSettings, initialize_runtime

CASES = {
    "geometry": networks.benchmark_geometry,
    "tanh": networks.benchmark_tanh,
    "dgcnn": networks.benchmark_dgcnn,
    "knn": operators.benchmark_knn,
    "pooling": operators.benchmark_pooling,
    "fusion": heads.benchmark_fusion,
    "backbone": images.benchmark_backbone,
    "packing": images.benchmark_packing,
    "inference": images.benchmark_inference,
    "maps": images.benchmark_maps,
    "commands": images.benchmark_commands,
}


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    arguments = parser.parse_args()
    if unknown_cases := set(arguments.cases) - set(CASES):
        parser.error(f"case must be one of {', '.join(CASES)}, got {unknown_cases.pop()!r}")
    runtime = initialize_runtime(RuntimeSettings(device=arguments.device))
    print(runtime.get_environment())
    print(f"float32 peak: {measure_peak_flops(runtime.device) / 1e9:.0f} GFLOP/s\n")
    print(TABLE_HEADER)
    for name in arguments.cases or CASES:
        torch.manual_seed(0)
        CASES[name](runtime.device)


if __name__ == "__main__":
    main()
