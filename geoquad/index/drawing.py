"""A picture of a quadtree: its cells, its boxes, and what a query finds."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Ints, Mask
from geoquad.errors import OptionError, needs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CELL, BOX, FOUND, QUERY = "#8d939c", "#5b7fa6", "#d7301f", "#22272e"
SMALL = 1 / 200  # of the picture's side; a smaller box is drawn as a dot too


def draw_tree(
    title: str,
    cells: tuple[Floats, Ints],
    boxes: Floats,
    query: Floats | None,
    found: Mask,
    ax: "Axes | None",
) -> "Axes":
    """`found` says which of `boxes` the query meets."""
    pyplot, kinds = needs("matplotlib.pyplot", "plot"), needs("matplotlib.collections", "plot")
    if ax is None:
        ax = pyplot.subplots(figsize=(7.5, 6), layout="compressed")[1]
    elif not isinstance(ax, pyplot.Axes):
        raise OptionError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    squares, depths = cells
    side = np.ptp(boxes.reshape(-1, 2), axis=0).max() if len(boxes) else 0

    def add(some: Floats, label: str, colour: str, fill: float, width: ArrayLike) -> None:
        corners = some[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        look = {"facecolors": [(colour, fill)], "edgecolors": colour, "linewidths": width}
        ax.add_collection(kinds.PolyCollection(corners, label=f"{label} ({len(some):,})", **look))
        tiny = some[(some[:, 2:] - some[:, :2]).max(axis=1) <= SMALL * side]
        if fill and len(tiny):
            ax.plot(*((tiny[:, :2] + tiny[:, 2:]) / 2).T, ".", color=colour, markersize=3)

    add(squares, "cells", CELL, 0, np.maximum(1.2 * 0.75**depths, 0.25))
    add(boxes[~found], "boxes" if query is None else "other boxes", BOX, 0.25, 0.5)
    if query is not None:
        add(boxes[found], "candidates", FOUND, 0.45, 0.7)
        x, y = query[[0, 2, 2, 0, 0]], query[[1, 1, 3, 3, 1]]
        ax.plot(x, y, "s-", color=QUERY, linewidth=1.5, markersize=3, label="query")
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_title(title, loc="left", fontsize=12)
    ax.tick_params(labelsize=8, colors="#667080", length=2)
    ax.spines[:].set_visible(False)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return ax
