"""Render the report's figures as PNG.

No figure contains a class name. The page shows names as HTML text, so they do not depend on Matplotlib's fonts.
"""

import io
import math
from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from matfuse.structures.sample import Record
from matfuse.transforms.cloud import transform_points
from matfuse.transforms.patches import record_to_frame
from matfuse.transforms.surface import fit_surface

_DPI = 110
_PANEL_INCHES = 1.2
_MAX_CURVE_COLUMNS = 5


@matplotlib.rc_context({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
def render_curves(curves: Mapping[str, pd.DataFrame]) -> bytes:
    """Plot each model's loss above its accuracy, by epoch."""
    column_count = min(len(curves), _MAX_CURVE_COLUMNS)
    row_count = 2 * math.ceil(len(curves) / column_count)
    figure = Figure((2.5 * column_count, 1.9 * row_count), layout="constrained")
    grid = figure.add_gridspec(row_count, column_count)
    for index, (name, curve) in enumerate(curves.items()):
        row, column = divmod(index, column_count)
        loss_axes = figure.add_subplot(grid[2 * row, column], title=name)
        accuracy_axes = figure.add_subplot(grid[2 * row + 1, column], xlabel="epoch", ylim=(0, 1.02))
        for axes, metric in ((loss_axes, "loss"), (accuracy_axes, "accuracy")):
            axes.plot(curve["epoch"], curve[f"train_{metric}"], ".-", label="training", markersize=4)
            if pd.api.types.is_numeric_dtype(curve[f"val_{metric}"]):  # Its cells are empty without held-out samples.
                axes.plot(curve["epoch"], curve[f"val_{metric}"], ".-", label="validation", markersize=4)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.set_ylabel(metric if column == 0 else "")
    figure.axes[0].legend(frameon=False)
    return _encode_png(figure)


def render_patch(record: Record) -> bytes:
    """Show a patch's colour, its height above the fitted plane, and an oblique view of its cloud."""
    patch = record_to_frame(record)
    surface = fit_surface(patch)
    figure, (color_axes, height_axes, cloud_axes) = _create_panels(3)
    color_axes.imshow(patch.color)
    height_axes.imshow(np.where(surface.valid, surface.height, np.nan), cmap="cividis", vmin=-2, vmax=2)
    x, y, z = (surface.points[surface.valid] @ surface.compute_rotation().T).T
    colors = patch.color[surface.valid] / 255
    cloud_axes.scatter(x - 0.35 * y, 2 * -z - 0.6 * y - 0.15 * x, 1.5, colors, linewidths=0, marker="s")
    cloud_axes.set_aspect("equal", "datalim")
    return _encode_png(figure)


def render_voxel_groups(record: Record) -> bytes:
    """Show a patch's colour, then its image cells (squares) and graph nodes (circles), coloured by voxel group."""
    palette = np.array(matplotlib.colormaps["tab20"].colors)  # type: ignore[attr-defined]
    # tab20 has pairs of similar colours, which a stride of 7 keeps apart.
    cell_colors = palette[7 * record["cell_groups"] % len(palette)]
    node_colors = palette[7 * record["node_groups"] % len(palette)]
    cell_x, cell_y, _ = transform_points(record["cells"], record["to_cloud"]).T
    node_x, node_y, _ = record["nodes"].T
    figure, (color_axes, group_axes) = _create_panels(2)
    color_axes.imshow(record["color"])
    group_axes.scatter(cell_x, cell_y, 3000 / len(cell_x), cell_colors, marker="s", linewidths=0)
    group_axes.scatter(node_x, node_y, min(30, 600 / len(node_x)), node_colors, edgecolors="black", linewidths=0.7)
    group_axes.set(aspect="equal", xlim=(-1.1, 1.1), ylim=(1.1, -1.1))
    return _encode_png(figure)


def _create_panels(panel_count: int) -> tuple[Figure, list[Axes]]:
    """Return a figure with one column of square, frameless axes."""
    figure = Figure((_PANEL_INCHES, 1.03 * _PANEL_INCHES * panel_count))
    figure.subplots(panel_count, gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1, "hspace": 0.04})
    for axes in figure.axes:
        axes.set_axis_off()
    return figure, figure.axes


def _encode_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    return buffer.getvalue()
