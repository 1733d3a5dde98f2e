"""Shapes as Matplotlib artists: a few long paths, since one path for each shape is slow."""

from dataclasses import dataclass

import numpy as np
import shapely
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.typing import ColorType

from geoquad._arrays import Floats, Geometries
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.parts import explode
from geoquad.viz.spots import spots

POINT, LINE, RING = 0, 1, 2  # dimensions
VISIBLE = 4.0  # points; a shape that is smaller on the page gets a marker
THIN = 4  # a shape too thin to have an inside must be this many times longer
VERTICES_PER_PATH = 20_000  # Agg refuses a path that crosses too many pixels


@dataclass(frozen=True)
class Look:
    fill: ColorType
    edge: ColorType  # of polygons
    width: float  # of their edges
    colour: ColorType  # of lines and points
    line: float
    dot: float
    zorder: float


def view(ax: Axes) -> Floats:
    return np.array(ax.viewLim.extents)


def draw(ax: Axes, shapes: Geometries, look: Look) -> None:
    parts = explode(shapes)[0]
    dimensions = shapely.get_dimensions(parts)
    styles = (RING, look.fill, look.edge, look.width), (LINE, "none", look.colour, look.line)
    for kind, face, edge, width in styles:
        if paths := _paths(parts[dimensions == kind], kind):
            collection = PathCollection(
                paths, facecolors=face, edgecolors=edge, linewidths=width, zorder=look.zorder
            )
            collection.set(joinstyle="round", capstyle="round", snap=False)
            ax.add_collection(collection, autolim=False)
    if len(points := shapely.get_coordinates(parts[dimensions == POINT])):
        ax.add_line(_dots(points, look.colour, look.dot, look.zorder))


def swatch(shapes: Geometries, look: Look, as_dots: bool = False) -> Artist:
    """A legend's handle: a patch, a line or a dot, as most of `shapes` are drawn."""
    dimensions = shapely.get_dimensions(shapes)
    kind = POINT if as_dots else np.bincount(dimensions[dimensions >= 0], minlength=1).argmax()
    if kind == POINT:
        return _dots(np.empty((0, 2)), look.colour, max(look.dot, 4))
    if kind == LINE:
        return Line2D([], [], c=look.colour, lw=max(look.line, 1), ls="-", marker="")
    return Patch(facecolor=look.fill, edgecolor=look.edge, linewidth=0.7)


def _dots(points: Floats, colour: ColorType, size: float, zorder: float = 2) -> Line2D:
    return Line2D(
        points[:, 0], points[:, 1], ls="", marker="o", ms=size, mew=0, mfc=colour, zorder=zorder
    )


class Markers(Line2D):
    """A marker on each shape that is too small to see, chosen anew at each zoom."""

    def __init__(
        self, shapes: Geometries, always: bool = False, **style: ColorType | float
    ) -> None:
        centres, sizes = spots(shapes)
        wanted = ~np.isnan(sizes) & (always | (shapely.get_dimensions(shapes) > 0))
        self._centres, self._sizes = centres[wanted], sizes[wanted]
        areas, borders = shapely.area(shapes[wanted]), shapely.length(shapes[wanted])
        widths = 2 * areas / np.where(areas > 0, borders, 1)
        # A width of a twentieth of `VISIBLE` is a hairline.
        # A line is drawn with a width, so it is seen at half the length.
        thinned = np.clip(20 * widths, self._sizes / THIN, self._sizes)
        self._sizes = np.where(
            shapely.get_dimensions(shapes[wanted]) == 1, 2 * self._sizes, thinned
        )
        super().__init__([], [], linestyle="", marker="o")
        self.update(style)

    def needed(self) -> Floats:
        assert self.axes is not None
        self.axes.apply_aspect()
        points = self.axes.bbox.width * 72 / self.axes.figure.dpi
        return self._centres[self._sizes * points < VISIBLE * abs(self.axes.viewLim.width)]

    def draw(self, renderer: RendererBase) -> None:
        self.set_data(*self.needed().T)
        super().draw(renderer)


def _paths(parts: Geometries, kind: int) -> list[Path]:
    if not len(parts):
        return []
    xy, paths, features, _, _ = coordinates_of(parts)
    codes = np.full(len(xy), Path.LINETO)
    if kind == RING:
        codes[paths[1:] - 1] = Path.CLOSEPOLY
    codes[paths[:-1]] = Path.MOVETO  # last, as a ring may have collapsed to one vertex
    starts = paths[features[:-1]]  # cut between parts only, so that a hole stays with its shell
    cuts = starts[1:][np.diff(starts // VERTICES_PER_PATH) > 0]
    return [Path(*pair) for pair in zip(np.split(xy, cuts), np.split(codes, cuts), strict=True)]
