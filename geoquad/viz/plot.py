"""The static map."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Ints
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.errors import OptionError, needs
from geoquad.io import atomic_file
from geoquad.layer.open import Source
from geoquad.options import flag
from geoquad.viz.boxes import extent as extent_of
from geoquad.viz.boxes import meeting, padded
from geoquad.viz.colours import MOST_STEPS, Bins
from geoquad.viz.formatting import text
from geoquad.viz.partners import partners
from geoquad.viz.scene import NewNames, Scene, stage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from geoquad.viz.figure.palette import ColourMap

SIZE, DPI = (9, 6.5), 150


@dataclass(frozen=True)
class MapOptions:
    """What `plot` was asked, checked before there is a figure."""

    box: Floats
    title: str | None = None
    legend: bool | str = True
    markers: bool | None = None
    row: int | None = None  # a position
    partners: Sequence[Ints] = ()


def plot(
    table: gpd.GeoDataFrame,
    left: Source | None = None,
    right: Source | None = None,
    *,
    column: Hashable = None,
    row: Hashable = None,
    ax: "Axes | None" = None,
    title: str | None = None,
    labels: NewNames = None,
    cmap: "ColourMap" = None,
    bins: int | Sequence[object] | None = None,
    legend: bool | str = True,
    extent: ArrayLike | None = None,
    markers: bool | None = None,
) -> "Axes":
    """Draw the result of any analysis, in the Matplotlib style that is set.

    Parameters
    ----------
    table : GeoDataFrame
        What an analysis returned, or some of its rows.
    left, right : GeoDataFrame, GeoSeries or path, optional
        The sources of the table, to draw in quiet colours behind it.
    column : str, optional
        The column to colour by. By default the analysis's own, such as `relation`.
    row : index label, optional
        Show only this row, close up, with its two features if their sources are given.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    title : str, optional
        By default the count of rows and their total; "" for none.
    labels : list or dict, optional
        A name for each source. Or new names for any of "left", "right", a column and a class.
    cmap : str, Colormap, list or dict, optional
        The colours of the classes: a colour map, a list in the legend's order, or one by class.
    bins : int or list, optional
        For numbers and times: how many classes at most, or their limits.
    legend : bool or str, default True
        "right" or "below" the map, or a corner of it such as "lower left". True takes the side
        that leaves the larger map, or in a small figure an empty corner.
    extent : (xmin, ymin, xmax, ymax) or "all", optional
        What to show, in the table's coordinates. By default, all but a few remote rows.
    markers : bool, optional
        Whether rows that are too small to see get a dot. By default, where that helps.

    Returns
    -------
    matplotlib.axes.Axes
        In the table's coordinates, so that more can be drawn on it.

    Examples
    --------
    >>> import geoquad
    >>> sources = "data/countries.geojson", "data/lakes.shp"
    >>> ax = geoquad.plot(geoquad.overlaps(*sources), *sources, column="overlap_area")
    >>> ax.get_legend().get_title().get_text()
    'overlap_area'
    """
    pyplot = needs("matplotlib.pyplot", "plot")
    from geoquad.viz.figure.close_up import close_box
    from geoquad.viz.figure.page import CORNERS
    from geoquad.viz.figure.palette import palette
    from geoquad.viz.figure.style import paper_of

    if ax is not None and not isinstance(ax, pyplot.Axes):
        raise OptionError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    if title is not None and not isinstance(title, str):
        raise OptionError(f'title must be text, or "" for none, not {title!r}.')
    places = "right", "below", *CORNERS
    if not (legend in places if isinstance(legend, str) else isinstance(legend, bool | np.bool_)):
        raise OptionError(
            f"legend must be True, False or one of {', '.join(places)}, not {legend!r}."
        )
    legend = legend if isinstance(legend, str) else bool(legend)
    markers = None if markers is None else flag("markers", markers)
    limits, colours = _bins(bins), palette(cmap, paper_of(ax))
    scene = stage(table, (left, right), column, None, labels, row is not None, limits, colours)
    at = None if row is None else _position(scene, row)
    found = [] if at is None else [side[0] for side in partners(scene, np.array([at]))]
    box = _box(scene, extent) if at is None or extent is not None else close_box(scene, at, found)
    options = MapOptions(box, title, legend, markers, at, found)
    return _drawn(scene, ax or pyplot.subplots(**_figure())[1], options)


def save_plot(
    table: gpd.GeoDataFrame,
    path: str,
    sources: Sequence[Source],
    labels: Mapping[str, str],
    overwrite: bool,
) -> None:
    """Write the map to a file, with no window and no display."""
    figure = needs("matplotlib.figure", "plot").Figure(**_figure())
    from geoquad.viz.figure.palette import palette
    from geoquad.viz.figure.style import paper_of, setting

    scene = stage(table, sources, None, renamed=labels, palette=palette(None, paper_of(None)))
    _drawn(scene, figure.subplots(), MapOptions(_box(scene, None)))
    how = {"format": Path(path).suffix[1:].lower(), "dpi": setting("savefig.dpi", DPI)}
    with atomic_file(path, overwrite=overwrite) as draft:
        figure.savefig(draft, bbox_inches="tight", **how)


def _figure() -> dict[str, object]:
    from geoquad.viz.figure.style import setting

    return {"figsize": setting("figure.figsize", SIZE), "layout": "compressed"}


def _drawn(scene: Scene, ax: "Axes", options: MapOptions) -> "Axes":
    from geoquad.viz.figure.close_up import close_up
    from geoquad.viz.figure.frame import frame
    from geoquad.viz.figure.overview import overview
    from geoquad.viz.figure.page import available_size, caption
    from geoquad.viz.figure.style import Style

    available = available_size(ax)
    style, width = Style.of(ax, available[0]), 0.8 * float(available[0])
    has_bar = frame(scene, ax, options.box, style)
    if options.row is None:
        said = overview(scene, ax, style, width, options.markers)
    else:
        marked = options.markers is not False
        said = close_up(scene, ax, style, width, options.row, [*options.partners], marked)
    if has_bar and scene.is_stretched(options.box):
        said.notes.append("The bar is true only along x.")
    if not style.narrow:
        said.notes.append("No CRS." if scene.crs is None else f"{text(scene.crs.name, 50)}.")
    if options.title is not None:
        said = replace(said, title="\n".join(map(text, options.title.split("\n"))))
    caption(ax, said, style, options.legend, has_bar)
    return ax


def _bins(bins: object) -> Bins:
    if bins is None:
        return None
    if isinstance(bins, Integral) and not isinstance(bins, bool) and 1 <= int(bins) <= MOST_STEPS:
        return int(bins)
    if np.iterable(bins) and not isinstance(bins, str):
        limits = [*bins]
        if 2 <= len(limits) <= MOST_STEPS + 1:
            return limits
    raise OptionError(
        f"bins must be a number of classes from 1 to {MOST_STEPS}, or a list of their limits such "
        f"as [0, 10, 100], not {bins!r}."
    )


def _box(scene: Scene, extent: ArrayLike | None) -> Floats:
    if extent is None or (isinstance(extent, str) and extent == "all"):
        return padded(scene.box(whole=extent is not None), 0.02, scene.crs, 1 / 3)
    try:
        box = np.array(extent, float)
    except (TypeError, ValueError):
        box = np.empty(0)
    if box.shape == (4,) and np.isfinite(box).all() and is_lonlat(scene.crs):
        # The scene may be drawn past the antimeridian, and a box may go east across it.
        half, whole = half_turn(scene.crs), scene.box(whole=True)
        if (np.abs(box) > half * np.array([3, 1, 3, 1])).any():
            raise OptionError(
                f"extent {extent!r} is not in longitude and latitude, as the table is. Give "
                "(west, south, east, north), or transform the table with to_crs."
            )
        box[2] += 2 * half * (box[2] < 0 < box[0] and box[0] - box[2] > half)
        box[::2] += 2 * half * np.round((whole[::2].mean() - box[::2].mean()) / (2 * half))
    if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] <= box[:2]).any():
        raise OptionError(
            'extent must be "all", or (xmin, ymin, xmax, ymax) as in total_bounds, with each '
            f"minimum under its maximum, not {extent!r}."
        )
    drawn = extent_of(np.concatenate([scene.shapes, *scene.layers]))
    if drawn is not None and not meeting(drawn[None], box)[0]:
        raise OptionError(
            f"nothing lies in extent {extent!r}. Give (xmin, ymin, xmax, ymax) in the table's "
            f"coordinates, where it spans ({', '.join(f'{x:.7g}' for x in drawn)})."
        )
    return box


def _position(scene: Scene, row: Hashable) -> int:
    index = scene.labels.table.index
    if not isinstance(row, Hashable) or row not in index:
        raise OptionError(f"the table has no row {row!r}. Give one label from its index.")
    found = np.atleast_1d(np.arange(len(index))[index.get_loc(row)])
    if len(found) > 1:
        raise OptionError(f"the table has several rows labelled {row!r}. Use reset_index() first.")
    if scene.shapes[found[0]] is None:
        raise OptionError(f"row {row!r} has no geometry to show. Choose another.")
    return int(found[0])
