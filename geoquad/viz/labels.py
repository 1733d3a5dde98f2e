"""What a table is about, and its figures in words."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoquad.errors import OptionError, counted, first_few

# The columns that analyses measure: 1 for a length, 2 for an area.
POWERS = {
    **dict.fromkeys(["overlap_length", "covered_length", "distance", "min_distance", "width"], 1),
    "feature_length": 1,
    "feature_area": 2,
    **dict.fromkeys(["overlap_area", "covered_area", "removed_area", "area"], 2),
}
SHARES = ("left_share", "right_share", "covered_share", "iou")
TITLES = {"sjoin": "Spatial join", "sjoin_nearest": "Joined to the nearest"}
LONGEST_CELL = 300  # characters


@dataclass(frozen=True)
class Subject:
    """How one question's table is drawn."""

    question: str
    title: str
    noun: str
    colour: Hashable = None  # the column to colour by
    sizes: tuple[str, ...] = ()  # the columns that say how large a row is, the best first
    others: tuple[str, ...] = ()  # further columns that it always has
    tiles: bool = False  # its rows cover the ground, and are not things found on it

    @property
    def columns(self) -> set[Hashable]:
        return {self.colour, *self.sizes, *self.others} - {None}


SUBJECTS = (
    Subject("coverage", "Coverage", "row", "covered_share", ("covered_area",), tiles=True),
    Subject("coverage", "Coverage", "row", "covered_share", ("covered_length",), tiles=True),
    Subject(
        "overlaps",
        "Overlaps",
        "overlap",
        "relation",
        ("overlap_area", "overlap_length"),
        ("left_id",),
    ),
    Subject(
        "summarize",
        "Features in each zone",
        "row",
        "feature_count",
        (),
        ("feature_length", "feature_area"),
        tiles=True,
    ),
    Subject("compare", "Changes", "row", "change", (), ("group", "overlap_area", "iou"), True),
    Subject("match", "Matches", "row", "status", (), ("left_id", "iou"), tiles=True),
    Subject("check", "Faults", "fault", "problem", ("area",), ("left_id", "width")),
    Subject(
        "encounters", "Encounters", "encounter", "min_distance", ("min_distance",), ("left_id",)
    ),
    Subject("near", "Near pairs", "pair", "distance", ("distance",), ("left_id",)),
    Subject("flatten", "Depth of overlap", "piece", "count", ("area",), ("ids",), tiles=True),
    Subject(
        "resolve", "Overlaps resolved", "feature", "removed_area", ("removed_area",), tiles=True
    ),
)


class Labels:
    """Names, units and figures for one table."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self.unit = "units" if table.crs is None else "m"
        notes, names = table.attrs.get("geoquad", {}), table.columns.tolist()
        question, options = notes.get("question"), notes.get("options", {})
        # A table with no description is known by its columns. It keeps those of the analyses
        # before it, so the last ones count.
        known = [x for x in SUBJECTS if question in (None, x.question) and self._fits(x)]
        moved = [
            x for x in options.get("extensive", []) + options.get("intensive", []) if x in names
        ]
        if question == "apportion" and not options and table.dtypes.iloc[-1].kind == "f":
            moved = names  # it was stored before options were recorded
        title = TITLES.get(question) or str(question or "features").capitalize()
        plain = Subject("", title, "feature", moved[-1] if moved else None, tiles=True)
        self.subject = max(known, key=lambda each: names.index(each.colour), default=plain)
        # In a table that keeps its source's columns, one called `area` may be in any unit.
        self._measured = self.subject.columns if self.subject.tiles else {*POWERS, *SHARES}
        sizes = self.subject.sizes
        self.size = next((name for name in sizes if (table[name] > 0).any()), None)

    def _fits(self, subject: Subject) -> bool:
        return subject.columns <= set(self.table.columns) and all(
            self.table[name].dtype.kind in "iuf" for name in subject.sizes
        )

    def column(self, name: Hashable) -> pd.Series:
        there = [each for each, dtype in self.table.dtypes.items() if dtype != "geometry"]
        if not isinstance(name, Hashable) or name not in there:
            raise OptionError(
                f"the table has no column {name!r} to colour by. It has: {first_few(there, 20)}."
            )
        return self.table[name]

    def sizes(self) -> np.ndarray:
        """How large each row is: NaN where that is not known."""
        if self.size is None:
            return np.full(len(self.table), np.nan)
        return self.table[self.size].to_numpy(float, na_value=np.nan)

    def power(self, name: Hashable) -> int:
        return POWERS.get(str(name), 0) if name in self._measured else 0

    def heading(self, name: Hashable) -> str:
        """A column's name, with the unit of its raw values."""
        power = self.power(name)
        return f"{name} ({self.unit}{'²' * (power - 1)})" if power else str(name)

    def figure(self, name: Hashable, value: float) -> str:
        """A value of a column, in a unit that suits it."""
        if name in SHARES and name in self._measured:
            return f"{number(100 * value)}%"
        if not value or not (power := self.power(name)):
            return f"{value:.6g}" if abs(value) < 10_000 else number(value)  # a year has no comma
        unit = self.unit
        if unit == "m" and value >= 1000**power:
            value, unit = value / 1000**power, "km"
        elif unit == "m" and 0 < value < 1 / 10**power:
            value, unit = (value * 100**power, "cm") if power == 2 else (value * 1000, "mm")
        return f"{number(value)} {unit}{'²' * (power - 1)}"

    def has_classes(self) -> bool:
        """Whether it is a coverage in which a zone has several rows."""
        shapes = self.table.geometry.to_numpy()
        return self.subject.colour == "covered_share" and bool(
            shapely.equals_identical(shapes[1:], shapes[:-1]).any()
        )

    def headline(self) -> str:
        """`12 overlaps, 340 m² in all`."""
        touches = self.subject.noun == "overlap" and (self.table["relation"] == "touches").any()
        rows = counted(len(self.table), "pair" if touches else self.subject.noun)
        if self.subject.question == "summarize":
            return f"{rows}, {counted(int(self.table['feature_count'].sum()), 'feature')} counted"
        if self.subject.question == "compare":
            return f"{rows}, {(self.table['change'] != 'unchanged').sum():,} with a change"
        if self.subject.question == "match":
            return f"{rows}, {(self.table['status'] == 'matched').sum():,} matched"
        if self.size is None:
            return rows
        if "distance" in self.size:
            return f"{rows}, the closest at {self.figure(self.size, np.nanmin(self.sizes()))}"
        verb = {"covered": "covered", "removed": "removed"}.get(self.size[:7], "in all")
        verb += ", summed over classes" if self.has_classes() else ""
        return f"{rows}, {self.figure(self.size, np.nansum(self.sizes()))} {verb}"


def number(value: float) -> str:
    """Four significant figures, or the whole number."""
    if math.isfinite(value) and 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def text(value: Any, most: int = LONGEST_CELL) -> str:
    """Any value on one line; nothing for a missing one."""
    if not isinstance(value, str):
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, tuple | list | np.ndarray):
            value = ", ".join(map(str, value))
        value = str(value)
    if not value.isprintable():
        value = "".join(each if each.isprintable() else " " for each in value)
    return value if len(value) <= most else value[: most - 1] + "…"
