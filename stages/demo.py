"""Render the synthetic dataset, one frame to map, and frames with pixel labels."""

from concurrent.futures import ThreadPoolExecutor

from matfuse.datasets.demo.frames import write_labeled_frames
from matfuse.datasets.demo.render import DemoSettings, write_dataset, write_scene
from matfuse.errors import exit_on_error
from matfuse.io.generated import open_generated_directory
from stages import params, paths


@exit_on_error()
def main() -> None:
    settings = params.read_section("demo", DemoSettings)
    with (
        open_generated_directory(paths.DEMO) as dataset,
        open_generated_directory(paths.DEMO_SCENE) as scene,
        open_generated_directory(paths.DEMO_FRAMES) as frames,
        ThreadPoolExecutor(1) as executor,
    ):
        # NumPy releases the GIL on whole frames, so they render beside the patches.
        futures = [
            executor.submit(write_scene, scene, settings.seed),
            executor.submit(write_labeled_frames, frames, settings.seed),
        ]
        write_dataset(dataset, settings)
        for future in futures:
            future.result()


if __name__ == "__main__":
    main()
