"""The title, the notes and the legend, set around a map so that it keeps most of the room."""

import textwrap
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox, ScaledTranslation

from geoquad._arrays import Floats, Geometries
from geoquad.viz.boxes import in_view
from geoquad.viz.figure.artists import view
from geoquad.viz.figure.frame import BAR
from geoquad.viz.figure.style import Style, setting

LINE = 1.25  # of a font's size
MARGIN = 3  # points
MOST_COLUMNS = 7
NAMES = 0.33  # of a small figure's width, at most, for a name in its legend
TIGHT = {"labelspacing": 0.2, "borderaxespad": 0.1, "handlelength": 1, "columnspacing": 0.8}
CORNERS = {"upper right": (1, 1), "upper left": (0, 1), "lower left": (0, 0), "lower right": (1, 0)}

Key = list[tuple[Artist, str]]  # a legend's handles and labels


@dataclass(frozen=True)
class Caption:
    title: str
    notes: list[str]
    heading: str  # of the legend
    key: Key
    rows: Geometries  # what a legend may not cover
    context: Geometries  # and what it had better not


def _figure_size(ax: Axes) -> Floats:
    """In points."""
    return np.array(ax.figure.bbox.size) * 72 / ax.figure.dpi


def available_size(ax: Axes) -> np.ndarray:
    """The width and the height, in points, that the map shares with all that is around it."""
    size, spec = _figure_size(ax), ax.get_subplotspec()
    if spec is None or not (_is_laid_out(ax) or _is_alone(ax)):
        return np.array(_place(ax).size) * size
    rows, columns = spec.get_gridspec().get_geometry()
    return np.asarray(size * (len(spec.colspan) / columns, len(spec.rowspan) / rows) - 2 * MARGIN)


def caption(ax: Axes, said: Caption, style: Style, legend: bool | str, has_bar: bool) -> None:
    available, ticks = available_size(ax), 0 if has_bar else style.note_size
    shape = ax.viewLim.height * float(ax.get_aspect()) / ax.viewLim.width
    takes_margins = _is_laid_out(ax) or _is_alone(ax)

    def arranged(taken: Floats | tuple[float, float]) -> tuple[float, str, str, np.ndarray]:
        """With a legend that takes this room: the map's width, the texts, and the four margins."""
        width = available[0] - taken[0] - 3.5 * ticks
        for _ in range(3):  # a narrower map needs more lines of text
            title = _wrapped(said.title, style.title_size, width + taken[0])
            notes = _wrapped(" ".join(said.notes), style.note_size, width * (1 - BAR * has_bar) - 8)
            top = _height(title, style.title_size) + MARGIN * bool(title)
            under = max(_height(notes, style.note_size), 2 * style.note_size * has_bar)
            under += MARGIN + LINE * ticks
            high = available[1] - taken[1] - (top + under) * takes_margins
            width = max(min(width, high / shape), 20)
        return width, title, notes, np.array([3.5 * ticks, under, taken[0], top])

    if style.narrow:  # long names would leave the map no room
        fit = partial(
            _wrapped, size=style.legend_size, width=NAMES * available[0], split_words=False
        )
        key = [(handle, fit(label)) for handle, label in said.key]
        said = replace(said, heading=fit(said.heading), key=key)
    taken, columns = np.zeros(2), 1
    if legend is True and said.key:
        beside, below = (_fitted(ax, said, style, x, available[0]) for x in (False, True))
        fits = beside[1][1] < available[1] - 2 * style.title_size
        wider = arranged((beside[1][0], 0))[0] * fits > 0.9 * arranged((0, below[1][1]))[0]
        size = arranged((0, 0))[0] * np.array([1, shape])
        corner = _empty_corner(ax, said, beside[1] / size) if style.narrow else None
        legend = corner or ("right" if wider else "below")
    if legend in ("right", "below") and said.key:
        columns, size = _fitted(ax, said, style, legend == "below", available[0])
        taken = size * (legend == "right", legend == "below")
    _, title, notes, margins = arranged(taken)

    place = setting("axes.titlelocation", "left")
    texts = [
        ax.set_title(title, loc=place, fontsize=style.title_size, pad=setting("axes.titlepad", 5)),
        ax.set_xlabel(notes, loc="left", fontsize=style.note_size, color=style.tone(0.6)),
    ]
    texts[1].set_multialignment("left")
    for each in texts:
        each.set(parse_math=False, usetex=False)
    if legend and said.key:
        _legend(ax, said, style, columns, str(legend), margins[1])
    if not _is_laid_out(ax) and ax.get_subplotspec() is not None and ax.get_in_layout():
        _set_margins(ax, margins, taken[1])


def _empty_corner(ax: Axes, said: Caption, shares: np.ndarray) -> str | None:
    """Where a legend that takes these shares of the map's sides would hide no row."""
    box, hidden = view(ax), {}
    sides = box[2:] - box[:2]
    for name, corner in CORNERS.items() if (shares < 1).all() else ():
        low = box[:2] + sides * (1 - shares) * corner
        covered = np.r_[low, low + sides * shares]
        if not in_view(said.rows, covered).any():
            hidden[name] = in_view(said.context, covered).sum()
    return min(hidden, key=hidden.__getitem__, default=None)


def _is_laid_out(ax: Axes) -> bool:
    """Whether Matplotlib will make room for what is around the map."""
    engine = ax.figure.figure.get_layout_engine()
    return isinstance(engine, ConstrainedLayoutEngine | TightLayoutEngine)


def _is_alone(ax: Axes) -> bool:
    """Whether the figure is a small one that has nothing else, so that its margins can be used."""
    figure = ax.figure
    spec, small = ax.get_subplotspec(), Style.of(ax, _figure_size(ax)[0]).narrow
    whole = spec is not None and spec.get_geometry()[:2] == (1, 1) and ax.get_in_layout()
    return small and whole and figure.axes == [ax] and not figure.texts


def _place(ax: Axes) -> Bbox:
    figure, spec = ax.figure.figure, ax.get_subplotspec()
    return spec.get_position(figure) if spec and ax.get_in_layout() else ax.get_position(True)


def _set_margins(ax: Axes, margins: np.ndarray, legend_height: float) -> None:
    """Shrink the axes, as for a colour bar."""
    size = np.tile(_figure_size(ax), 2)
    if _is_alone(ax):
        box, inset = np.array([0, 0, 1, 1]), margins + MARGIN + (0, legend_height, 0, 0)
    else:
        box, inset = np.array(_place(ax).extents), np.array([0, legend_height, margins[2], 0])
    box = box + inset / size * (1, 1, -1, -1)
    if (box[2:] > box[:2]).all():
        ax.set_position(Bbox.from_extents(*box))
        ax.set_in_layout(True)  # for a later `tight_layout`


def _fitted(ax: Axes, said: Caption, style: Style, below: bool, width: float) -> tuple[int, Floats]:
    """A legend's columns, as many as fit `width` if it is `below`, and its size in points."""
    for columns in range(min(len(said.key), MOST_COLUMNS) if below else 1, 0, -1):
        legend = _legend(ax, said, style, columns, "below" if below else "right", 0)
        size = np.array(legend.get_window_extent().size) * 72 / ax.figure.dpi + (MARGIN, 0)
        legend.remove()
        if size[0] <= width * 0.95:
            break
    return columns, size


def _legend(ax: Axes, said: Caption, style: Style, columns: int, place: str, drop: float) -> Legend:
    under = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
    outside = {
        "right": {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0},
        "below": {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under},
    }
    spacing: dict[str, float] = {"handlelength": 1.3, "handletextpad": 0.5, "columnspacing": 1.2}
    spacing |= TIGHT if style.narrow else {}
    how: Any = {name: setting(f"legend.{name}", own) for name, own in spacing.items()}
    legend = ax.legend(
        [handle for handle, _ in said.key],
        ["-"] * len(said.key),  # Matplotlib drops a label that starts with an underscore
        title="-" * bool(said.heading),
        ncols=columns,
        alignment="left",
        frameon=setting("legend.frameon", place not in outside),
        edgecolor=setting("legend.edgecolor", "none"),
        fontsize=style.legend_size,
        title_fontsize=setting("legend.title_fontsize", style.legend_size),
        **how | outside.get(place, {"loc": place}),
    )
    labels = [said.heading, *(label for _, label in said.key)]
    for entry, label in zip([legend.get_title(), *legend.get_texts()], labels, strict=True):
        entry.set(text=label, parse_math=False, usetex=False)
    return legend


def _wrapped(lines: str, size: float, width: float, split_words: bool = True) -> str:
    font = FontProperties(size=size)

    def wrap(line: str) -> str:
        length = text_to_path.get_text_width_height_descent(line, font, False)[0] if line else 0
        fitting = max(int(0.94 * len(line) * width / max(length, 1)), 12)
        return (
            line if length <= width else textwrap.fill(line, fitting, break_long_words=split_words)
        )

    return "\n".join(map(wrap, lines.split("\n")))


def _height(lines: str, size: float) -> float:
    return (lines.count("\n") + 1) * LINE * size if lines else 0
