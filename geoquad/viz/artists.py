"""Shapes as Matplotlib artists: a few long paths, since one path for each shape is slow."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path

from geoquad._arrays import Floats, Geometries
from geoquad.viz.outlines import LINE, POINT, RING, Outlines, outlines, spots

VISIBLE = 4.0  # points; a shape that is smaller on the page gets a marker
THIN = 4  # a shape too thin to have an inside must be this many times longer
VERTICES_PER_PATH = 20_000  # Agg refuses a path that crosses too many pixels


def draw(
    ax: Axes, shapes: Geometries, fill: Any, edge: Any, width: float, dot: float, zorder: float
) -> None:
    """Polygons with edges of `width`, lines at twice that, and points of size `dot`."""
    runs = outlines(shapes)
    for kind, face, weight in (RING, fill, width), (LINE, "none", 2 * width):
        if paths := _paths(runs, kind):
            collection = PathCollection(
                paths, facecolors=face, edgecolors=edge, linewidths=weight, zorder=zorder
            )
            collection.set(joinstyle="round", capstyle="round", snap=False)
            ax.add_collection(collection, autolim=False)
    if len(points := runs.xy[np.repeat(runs.kinds == POINT, runs.counts)]):
        ax.add_line(Line2D(*points.T, ls="", marker="o", ms=dot, mew=0, c=edge, zorder=zorder))


class Markers(Line2D):
    """A marker on each shape that is too small to see, chosen anew at each zoom."""

    def __init__(self, shapes: Geometries, **style: Any) -> None:
        centres, sizes = spots(shapes)
        wanted = ~np.isnan(sizes)
        self._centres, self._sizes = centres[wanted], sizes[wanted]
        areas, borders = shapely.area(shapes[wanted]), shapely.length(shapes[wanted])
        widths = 2 * areas / np.where(areas > 0, borders, 1)
        # A width of a twentieth of `VISIBLE` is a hairline.
        self._sizes = np.clip(20 * widths, self._sizes / THIN, self._sizes)
        super().__init__([], [], linestyle="", marker="o", **style)

    def needed(self) -> Floats:
        assert self.axes is not None
        self.axes.apply_aspect()
        points = self.axes.bbox.width * 72 / self.axes.figure.dpi
        return self._centres[self._sizes * points < VISIBLE * abs(self.axes.viewLim.width)]

    def draw(self, renderer: Any) -> None:
        self.set_data(*self.needed().T)
        super().draw(renderer)


def _paths(runs: Outlines, kind: int) -> list[Path]:
    chosen = (runs.kinds == kind) & (runs.counts > 0)
    if not chosen.any():
        return []
    xy, counts = runs.xy[np.repeat(chosen, runs.counts)], runs.counts[chosen]
    ends = np.cumsum(counts)
    codes = np.full(len(xy), Path.LINETO)
    codes[ends - counts] = Path.MOVETO
    if kind == RING:
        codes[ends - 1] = Path.CLOSEPOLY
    # Cut between shapes only, so that a hole stays with its shell.
    starts = (ends - counts)[np.diff(runs.owners[chosen], prepend=-1) > 0]
    cuts = starts[1:][np.diff(starts // VERTICES_PER_PATH) > 0]
    return [Path(*pair) for pair in zip(np.split(xy, cuts), np.split(codes, cuts), strict=True)]
