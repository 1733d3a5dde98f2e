"""A result's first rows in a terminal. Where not all columns fit, those that answer come first."""

import re
import shutil
from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from geoquad.errors import counted

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from geoquad.io.dataset import Dataset

GAP = "  "
WIDEST, NARROWEST = 24, 10  # letters to a cell of text

NAME, ANSWER, DETAIL, ATTRIBUTE, BLANK = range(5)  # what a column is, by its claim to be shown
ANSWERS = re.compile(
    r"relation|problem|change|status|start|duration|count|ids|area|iou|detail|index_right"
    r"|(min_)?distance|feature_\w+|.+_(area|length|share|sum|mean|min|max)"
)
DETAILS = ("closest_time", "end", "width", "group")


def show_batches(batches: list["Dataset"], rows: int, asked: Collection[object]) -> None:
    """The first batches of a result that has so many `rows`."""
    import pandas as pd

    from geoquad.io.dataset import concatenated
    from geoquad.io.frames import series_of

    data = concatenated(batches)
    columns = {k: series_of(x) for k, x in data.columns.items()}
    head = pd.DataFrame(columns, pd.RangeIndex(data.length))
    show(head, [name for name in asked if name in columns], rows - data.length)


def show(head: "DataFrame", asked: Collection[object] = (), more_rows: int = 0) -> None:
    """`asked` are the columns that the command's options name, such as its --id."""
    width = shutil.get_terminal_size().columns
    columns = [_Column(name, values) for name, values in head.items()]
    ranks = [_rank(place, head, asked) for place in range(len(columns))]

    def span(places: list[int], most: int) -> int:
        return sum(columns[k].width(most) + len(GAP) for k in places) - len(GAP)

    needed = [place for place, rank in enumerate(ranks) if rank <= ANSWER]
    most = next((n for n in range(WIDEST, NARROWEST, -1) if span(needed, n) <= width), NARROWEST)
    shown: list[int] = []
    for place in sorted(range(len(columns)), key=ranks.__getitem__):
        crowded = ranks[place] == BLANK and span(list(range(len(columns))), most) > width
        if not shown or (span([*shown, place], most) <= width and not crowded):
            shown.append(place)
    for cells in zip(*(columns[place].padded(most) for place in sorted(shown)), strict=True):
        click.echo(GAP.join(cells).rstrip())
    more = [(more_rows, "more row"), (len(columns) - len(shown), "more column")]
    if left_out := " and ".join(counted(count, noun) for count, noun in more if count):
        click.echo(f"... and {left_out}. Add -o FILE for the whole table.")


def _rank(place: int, table: "DataFrame", asked: Collection[object]) -> int:
    name, values = str(table.columns[place]), table.iloc[:, place]
    if name in ("left_id", "right_id", *asked) or not (place or asked):
        return NAME
    # Polygons have no length beside their area, and lines no area. Any other zero is an answer.
    stem, _, metric = name.rpartition("_")
    is_paired = metric in ("area", "length") and {f"{stem}_area", f"{stem}_length"} <= {*table}
    if (is_paired and not values.fillna(0).any()) or values.isna().all():
        return BLANK
    if name in DETAILS or (name == "iou" and "left_share" in table):
        return DETAIL
    if ANSWERS.fullmatch(name):
        return ANSWER
    # What a join adds comes after this column.
    return DETAIL if "index_right" in table.columns[:place] else ATTRIBUTE


class _Column:
    def __init__(self, name: object, values: "Series") -> None:
        self._kind = values.dtype.kind
        zone = getattr(values.dtype, "tz", None)
        self._name = _text(f"{name} ({zone})" if zone else name)[:WIDEST]
        missing = values.isna().tolist()
        if self._kind == "M":
            values = values.dt.strftime("%Y-%m-%d %H:%M:%S")
        self._cells = ["" if none else _text(x) for x, none in zip(values, missing, strict=True)]

    def width(self, most: int) -> int:
        longest = max(map(len, self._cells))
        return max(len(self._name), longest if self._kind in "iufM" else min(longest, most))

    def padded(self, most: int) -> list[str]:
        width, pad = self.width(most), str.rjust if self._kind in "iuf" else str.ljust
        cells = (x if len(x) <= width else x[: width - 1] + "…" for x in self._cells)
        return [pad(each, width) for each in (self._name, *cells)]


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e16 else f"{value:.4g}"
    return "".join(c if c.isprintable() else " " for c in str(value))  # no escape codes
