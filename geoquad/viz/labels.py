"""What one table is about, in words."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.errors import CRSError, OptionError, counted, first_few
from geoquad.io.dataset import JsonObject
from geoquad.viz.formatting import text, total_text, unit_of, with_unit
from geoquad.viz.ground import ground_groups, new_lengths
from geoquad.viz.subjects import SUBJECTS, UNKNOWN, Subject, Total

SIDES, SUFFIXES = ("left_id", "right_id"), ("_left", "_right")
STATISTIC = re.compile(r"band_\d+_(sum|mean|min|max)")


class Labels:
    """Names, units and totals for one table."""

    def __init__(self, table: gpd.GeoDataFrame) -> None:
        self.table = table
        self.notes: JsonObject = table.attrs.get("geoquad", {})
        self.options: JsonObject = self.notes.get("options", {})
        subject = self._subject()
        # In a table that keeps its source's columns, one called `area` may be in any unit.
        self.measured = subject.columns | {*subject.optional}
        self.added = [] if subject.colour else self._added()
        self.subject = replace(subject, colour=self.added[-1]) if self.added else subject
        self.size = next((name for name in subject.sizes if (table[name] > 0).any()), None)
        # The columns whose classes give a zone several rows.
        by = self.options.get("by") if subject.by_class and not self.options.get("wide") else None
        self.by = [x for x in (by if isinstance(by, list) else [by]) if x in table.columns]

    def _subject(self) -> Subject:
        question, names = self.notes.get("question"), self.table.columns.tolist()
        known = [x for x in SUBJECTS if question in (None, x.question) and self._fits(x)]
        # A table with no description is known by its columns. It keeps those of the analyses
        # before it, so the last ones count.
        if coloured := [each for each in known if each.colour is not None]:
            return max(coloured, key=lambda each: names.index(each.colour))
        if question is None:
            return UNKNOWN
        return known[0] if known else replace(UNKNOWN, title=str(question).capitalize())

    def _added(self) -> list[Hashable]:
        """The columns that the analysis added under names of the user's."""
        moved = self.options.get("extensive", []) + self.options.get("intensive", [])
        return [x for x in (*moved, self.options.get("distance_col")) if x in self.table.columns]

    def of_raster(self) -> Hashable:
        """A band's classes or its first statistic, which say more than the cells' count or area."""
        if not self.notes.get("raster"):
            return None
        statistics = (x for x in self.table.columns if STATISTIC.fullmatch(str(x)))
        return self.by[0] if len(self.by) == 1 else next(statistics, None)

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

    def sizes(self) -> Floats:
        """How large each row is: NaN where that is not known."""
        if self.size is None:
            return np.full(len(self.table), np.nan)
        return self.table[self.size].to_numpy(float, na_value=np.nan)

    def unit(self, name: Hashable) -> str:
        if self.options.get("wide") or self.options.get("covers"):  # such as covered_share_flood
            name = next((x for x in self.measured if str(name).startswith(f"{x}_")), name)
        return unit_of(name, self.table.crs is not None) if name in self.measured else ""

    def heading(self, name: Hashable, label: str | None = None) -> str:
        """A column's name, or the user's for it, with the unit of its raw values."""
        unit, said = self.unit(name), label or self._by_side(name)
        return f"{said} ({unit})" if unit not in ("", "%") else said

    def _by_side(self, name: Hashable) -> str:
        """`old` for `left_id`, and `lot (old)` for `lot_left`, where the sides have such words."""
        for word, id, suffix in zip(self.subject.sides, SIDES, SUFFIXES, strict=True):
            if f"_{word}" != suffix and (name == id or str(name).endswith(suffix)):
                return word if name == id else f"{str(name).removesuffix(suffix)} ({word})"
        return str(name)

    def id_column(self, side: int) -> Hashable:
        """The column of a source that names its features, if the table records one."""
        return (self.notes.get("ids") or [None, None])[side]

    def time_zone(self) -> str | None:
        """That of the times in a table of moving objects, if they are dates."""
        kind = self.table["start"].dtype if self.subject.tracks and "start" in self.table else None
        if kind is None or kind.kind != "M":
            return None
        return str(getattr(kind, "tz", None) or "no time zone given")

    def classes(self) -> Ints | None:
        """A number for each row's class, in a table that has a row for each zone and class."""
        if not self.by:
            return None
        keys = self.table[self.by].reset_index(drop=True)
        codes = keys.groupby(self.by, dropna=False, observed=True).ngroup().to_numpy(copy=True)
        codes[keys.isna().all(axis=1) & (self.table[self.subject.colour].to_numpy() == 0)] = -1
        return codes

    @cached_property
    def ground(self) -> Ints | None:
        """`ground_groups`, if the headline has a total of ground and some rows share theirs."""
        if self.size is None or all(total.how != "ground" for total in self.subject.totals):
            return None
        groups = ground_groups(np.array(self.table.geometry.array, object), self.sizes())
        classes = self.classes()
        if classes is not None and self.notes.get("raster") and self.size == "covered_area":
            # A cell is of one class, so a zone's classes share no ground.
            groups = pd.factorize(groups * (classes.max() + 2) + classes)[0]
        return groups if np.bincount(groups[self.sizes() > 0]).max() > 1 else None

    @cached_property
    def unshared(self) -> Floats | None:
        """`new_lengths`, if rows share ground and each row's geometry is just what was measured."""
        if self.ground is None or self.size != "overlap_length":
            return None
        shapes = np.array(self.table.geometry.array, object)
        try:
            return new_lengths(shapes, self.sizes(), self.table.crs)
        except CRSError:  # some are off the map, and have no true lengths
            return None

    def noun(self) -> str:
        if self.subject.noun == "overlap" and (self.table["relation"] == "touches").any():
            return "pair"
        return "row" if self.classes() is not None else self.subject.noun

    def scope(self) -> str:
        """What follows the count of rows: ` within 25 m`."""
        # The distance of `along` is for points alone.
        if self.subject.tiles or self.subject.question == "along":
            return ""
        distance, k = self.options.get("distance"), self.options.get("k")
        within = "" if distance is None else f" within {self._option('distance', distance)}"
        return within + (f", the nearest {k} to each" if k else "")

    def totals(self) -> list[tuple[Total, str, Floats]]:
        """Each total of the headline, with its unit and what each row gives to it."""
        found = []
        for total in self.subject.totals:
            if (name := total.column or self.size) is None:
                continue
            if total.how in ("sum", "ground", "min", "max"):
                values = self.table[name].to_numpy(float, na_value=np.nan)
            else:
                equal = self.table[name].isin([total.value]).to_numpy()
                counts = equal != (total.how == "is not")
                values = np.where(counts, 1, np.nan if total.how == "any" else 0.0)
            if total.without:
                values = np.where(
                    self.table[self.subject.colour].isin(total.without), np.nan, values
                )
            found.append((total, self.unit(name), values))
        return found

    def headline(self) -> str:
        """`12 overlaps, 340 m² in all`. `report/script/summary.js` does the same for some rows."""
        said = [counted(len(self.table), self.noun()) + self.scope()]
        for total, unit, values in self.totals():
            if not (known := ~np.isnan(values)).any():
                continue
            reduce = {"min": np.min, "max": np.max}.get(total.how, np.sum)
            value, bound = reduce(values[known]), ""
            if total.how == "ground" and self.unshared is not None:
                value = self.unshared[known].sum()
            elif total.how == "ground" and self.ground is not None:
                # Of rows that share ground, only the largest counts.
                value, bound = pd.Series(values).groupby(self.ground).max().sum(), "at least "
            said.append(total.template.format(bound + total_text(value, unit)))
        return ", ".join(said)

    def is_computed(self, name: Hashable) -> bool:
        """Whether the analysis worked the column out, under a name that comes from the user's."""
        if self.subject.question != "summarize":
            return name in self.added
        columns = self.table.columns.tolist()
        own = columns[columns.index("feature_area") :]
        return name in own and bool(re.search("_(sum|mean)(_|$)", str(name)))

    def asked(self, names: Sequence[str], alone: bool) -> str:
        """The question and its options, as sentences. `names` are those of the sources given."""
        left, right = (*names, *self.subject.roles[len(names) :])
        right = "the same layer" if alone else right
        said, sentences = [self.subject.asked.format(left=left, right=right)], self.subject.options
        for name, value in self.options.items():
            if exact := sentences.get(f"{name}={int(value) if value is False else value}"):
                said.append(exact)
            elif name in sentences and (value or (name == "distance" and value == 0)):
                said.append(sentences[name].format(self._option(name, value)))
        return " ".join(said).strip()

    def _option(self, name: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return text(value)
        unit = unit_of(name, self.table.crs is not None)
        unit = "" if name == "min_iou" else unit
        return with_unit(value, unit) if value else f"0 {unit}".strip()

    def terms(self) -> dict[str, str]:
        """The meanings of the columns and the words that the table has."""
        there = set(self.table.columns)
        if self.subject.categories:
            there |= set(self.table[self.subject.colour].dropna().astype(str))
        return {term: meaning for term, meaning in self.subject.terms.items() if term in there}
