"""The static map."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import shapely

from geoquad._arrays import Floats
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.errors import OptionError, needs
from geoquad.io import atomic_file
from geoquad.layer.source import Given
from geoquad.viz.colours import FAINT, INK, LAYERS, PARTNERS, PLAIN
from geoquad.viz.labels import number, text
from geoquad.viz.partners import SIDES, partners
from geoquad.viz.scene import Backdrop, Scene, extent, longer_side, padded, stage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE = {"figsize": (9, 6.5), "layout": "compressed"}
DPI = 150
CONTEXT = 12  # a close-up takes in the two features if they are under this many overlaps long

Key = list[tuple[Any, str]]  # a legend's handles and labels


def plot(
    table: gpd.GeoDataFrame,
    left: Given | None = None,
    right: Given | None = None,
    *,
    column: Hashable = None,
    row: Hashable = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the result of any analysis, with a marker on each row that is too small to see.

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
    if ax is not None and not isinstance(ax, pyplot.Axes):
        raise OptionError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    scene = stage(table, (left, right), column)
    if row is None:
        return _overview(scene, ax or pyplot.subplots(**FIGURE)[1])
    at = _position(scene, row)
    found = [side[0] for side in partners(scene, np.array([at]))]
    return _close_up(scene, at, found, ax or pyplot.subplots(**FIGURE)[1])


def save(table: Any, path: str, backdrops: Sequence[Backdrop], overwrite: bool) -> None:
    """Write the map to a file, with no window and no display."""
    figure = needs("matplotlib.figure", "plot").Figure(**FIGURE)
    _overview(stage(table, backdrops, None), figure.subplots())
    with atomic_file(path, overwrite=overwrite) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower(), dpi=DPI, bbox_inches="tight")


def _position(scene: Scene, row: Hashable) -> int:
    index = scene.words.table.index
    if not isinstance(row, Hashable) or row not in index:
        raise OptionError(f"the table has no row {row!r}. Give one label from its index.")
    found = np.atleast_1d(np.arange(len(index))[index.get_loc(row)])
    if len(found) > 1:
        raise OptionError(f"the table has several rows labelled {row!r}. Use reset_index() first.")
    if scene.shapes[found[0]] is None:
        raise OptionError(f"row {row!r} has no geometry to show. Choose another.")
    return int(found[0])


def _overview(scene: Scene, ax: "Axes") -> "Axes":
    from geoquad.viz.artists import Markers, draw

    subject, classes = scene.words.subject, scene.classes
    # On a map of zones, markers would only say that zones are small.
    marked = not subject.tiles or subject.colour in ("count", "removed_area")
    key, markers = [], []
    counts = np.bincount(classes.codes)
    plain = sum(counts[code] for code, colour, _ in classes.legend() if colour == PLAIN)
    crowd = max(len(scene.shapes) - plain, 1)
    dot, width = np.clip(22 / crowd**0.25, 1.2, 6), np.clip(3.5 / crowd**0.25, 0.2, 0.9)
    for code, colour, label in classes.legend():
        shapes = scene.shapes[classes.codes == code]
        # Rare classes go on top, where common ones cannot bury them.
        zorder = 3 + (code / 100 if subject.tiles else 1 / (1 + counts[code]))
        areas = subject.tiles and (shapely.get_dimensions(shapes) == 2).any()
        only_areas = areas and (shapely.get_dimensions(shapes) % 3 == 2).all()
        edge, weight = (
            ("white", min(width / 2, 20 / len(scene.shapes) ** 0.5))
            if only_areas
            else (colour, width)
        )
        draw(ax, shapes, colour, edge, weight, dot, zorder)
        if marked and colour != PLAIN:
            markers.append(
                Markers(shapes, c=colour, ms=dot, mec="w", mew=dot / 12, zorder=zorder + 1)
            )
            ax.add_line(markers[-1])
        key.append((_swatch(colour, colour), label))
    _frame(scene, ax, padded(scene.box(), 0.03, scene.crs))
    covers = subject.colour == "covered_share" and len(scene.layers) == 2
    if covers:  # the zones would hide what covers them
        draw(ax, scene.layers[1], "none", PARTNERS[0], width / 2, 2, 3.5)
        key.append((_swatch("none", PARTNERS[0]), text(scene.backdrops[1].name, 40)))
    else:
        key += _backdrops(scene, ax)
    title, notes = f"{subject.title}: " * subject.tiles + scene.words.headline(), scene.undrawn()
    if any(len(each.needed()) for each in markers):
        notes.append("Dots mark what is too small to see at this scale.")
    if scene.words.has_classes():
        notes.append("A zone with several rows shows the highest.")
    _caption(scene, ax, title, classes.title, key, notes)
    return ax


def _close_up(scene: Scene, at: int, found: list[Any], ax: "Axes") -> "Axes":
    from geoquad.viz.artists import Markers, draw

    words, shape = scene.words, scene.shapes[at : at + 1]
    code = scene.classes.codes[at]
    colour, label = scene.classes.colours[code], scene.classes.labels[code]
    key, near = [(_swatch(colour, colour), label)], [shape]
    for side, group in enumerate(found):
        if len(group):
            near.append(scene.layers[-side][group])
            look = (PARTNERS[side], 0.16), PARTNERS[side]
            draw(ax, near[-1], *look, 1.0, 4, 2)
            name = text(words.table[SIDES[side]].iloc[at], 40)
            key.append((_swatch(*look), f"{SIDES[side]}: {name}"))
    draw(ax, shape, colour, colour, 1.5, 7, 3)
    ax.add_line(Markers(shape, ms=14, mfc="none", mec=colour, mew=1.5, zorder=4))

    own, both = shapely.bounds(shape[0]), extent(np.concatenate(near))
    assert both is not None
    fits = len(near) > 1 and not 0 < CONTEXT * longer_side(own) < longer_side(both)
    _frame(scene, ax, padded(both, 0.06, scene.crs) if fits else padded(own, 0.5, scene.crs))
    key += _backdrops(scene, ax)
    title = f"{words.subject.noun.capitalize()} {text(words.table.index[at], 40)}"
    sizes = [(name, words.table[name].iloc[at]) for name in words.subject.sizes]
    figures = [words.figure(name, value) for name, value in sizes if value > 0]
    _caption(scene, ax, ": ".join([title, *figures]), scene.classes.title, key, [])
    return ax


def _backdrops(scene: Scene, ax: "Axes") -> Key:
    from geoquad.viz.artists import draw

    key = []
    for side, (backdrop, shapes) in enumerate(zip(scene.backdrops, scene.layers, strict=True)):
        fill, edge = LAYERS[side]
        look = (fill, 0.6 if side else 1), edge
        seen = shapely.intersects(shapely.box(*ax.viewLim.extents), shapely.envelope(shapes)).sum()
        draw(ax, shapes, *look, 0.5 if seen < 2000 else 0.2, 2, 0.5 + side / 10)
        key.append((_swatch(*look), text(backdrop.name, 40)))
    return key


def _swatch(fill: Any, edge: Any) -> Any:
    return needs("matplotlib.patches", "plot").Patch(facecolor=fill, edgecolor=edge, linewidth=0.7)


def _frame(scene: Scene, ax: "Axes", box: Floats) -> None:
    """Set the view, and give it a scale bar, or else coordinates."""
    ax.set(xlim=box[::2], ylim=box[1::2], aspect=scene.aspect(box))
    for spine in ax.spines.values():
        spine.set(color="#c9ccd1", linewidth=0.6)
    ax.tick_params(colors=FAINT, labelsize=8, length=2, width=0.5)
    metres = scene.metres(box)
    if metres is None:
        if is_lonlat(scene.crs) and half_turn(scene.crs) == 180:
            ax.xaxis.set_major_formatter(lambda x, _: _degrees((x + 180) % 360 - 180, "EW"))
            ax.yaxis.set_major_formatter(lambda y, _: _degrees(y, "NS"))
        return
    ax.set(xticks=[], yticks=[])
    room = (box[2] - box[0]) * metres / 4
    length = max(
        n for n in np.array([1, 2, 5]) * 10 ** np.floor(np.log10(room)) if n <= room * 1.01
    )
    label = f"{number(length / 1000)} km" if length >= 1000 else f"{number(length)} m"
    bar = needs("mpl_toolkits.axes_grid1.anchored_artists", "plot").AnchoredSizeBar
    style = {"color": INK, "pad": 0.4, "sep": 3, "label_top": True}
    style["fontproperties"] = needs("matplotlib.font_manager", "plot").FontProperties(size=8)
    scale = ax.add_artist(bar(ax.transData, length / metres, label, "lower left", **style))
    scale.set(in_layout=False, clip_on=True)  # it outgrows the axes if the user zooms in
    scale.patch.set(linewidth=0, alpha=0.8)  # type: ignore[attr-defined]


def _degrees(value: float, letters: str) -> str:
    letter = letters[int(value < 0)] if value % 180 else ""
    return f"{abs(value):g}°{letter}" if letters == "EW" or abs(value) <= 90 else ""


def _caption(
    scene: Scene, ax: "Axes", title: str, heading: str, key: Key, notes: list[str]
) -> None:
    place = "No CRS." if scene.crs is None else f"{text(scene.crs.name, 50)}."
    texts = [
        ax.set_title(title, loc="left", fontsize=12, color=INK),
        ax.set_xlabel("\n".join([*notes, place]), loc="left", fontsize=8, color=FAINT),
    ]
    texts[1].set_multialignment("left")
    if key:
        legend = ax.legend(
            [handle for handle, _ in key],
            ["-"] * len(key),  # Matplotlib drops a label that starts with an underscore
            title=heading,
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            alignment="left",
            frameon=False,
            fontsize=9,
        )
        for entry, (_, label) in zip(legend.get_texts(), key, strict=True):
            entry.set_text(label)
        texts += [legend.get_title(), *legend.get_texts()]
    for each in texts:
        each.set(parse_math=False, usetex=False)
