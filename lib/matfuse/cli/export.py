"""`matfuse export`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from matfuse.cli.options import FastOption, ModelPath, check_files
from matfuse.errors import MatfuseError


def export_model(
    model: ModelPath,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file to write.")],
    size: Annotated[str, Option(metavar="WIDTHxHEIGHT", help="Of the camera's images.")] = "640x480",
    fov: Annotated[float, Option(metavar="DEGREES", help="The camera's horizontal field of view.")] = 77.3,
    fast: FastOption = False,
) -> None:
    """Write the colour path of texture's or fusion's maps as ONNX, for one camera."""
    check_files(model)
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise MatfuseError(f"--output must be a file whose name ends in .onnx, got {output}.")
    if not (match := re.fullmatch(r"([1-9]\d*)\s*[xX\u00d7]\s*([1-9]\d*)", size.strip())):
        raise MatfuseError(f"--size must be WIDTHxHEIGHT, such as 640x480, got '{size}'.")
    width, height = map(int, match.groups())
    from matfuse.inference.export import export_onnx

    model_name, error = export_onnx(model, output, (width, height), fov, fast)
    print(f"Wrote {output} for {width}x{height} images with a field of view of {fov:g} degrees (--size, --fov).")
    print(f"In onnxruntime, its probabilities differ by at most {error:.1g} from those of a map without depth.")
    if model_name == "fusion":
        print("It reads colour alone: materials that differ only in relief need `matfuse map`.")
