"""Round limits for classes of numbers, durations and times, and a label for each class."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.viz.formatting import number, with_unit

SKEWED = 20  # values whose largest is this many medians get classes by powers of ten
SIGNIFICANT = 9
NO_DATA = 1e300  # GIS software writes the largest float for a missing value
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
MINUTE, HOUR, DAY = 60, 3600, 86_400
DURATIONS = np.r_[
    [1, 2, 5, 10, 15, 30],
    MINUTE * np.array([1, 2, 5, 10, 15, 30]),
    HOUR * np.array([1, 2, 3, 6, 12]),
    DAY * np.array([1, 2, 5, 10]),
]
MONTHS = (1, 2, 3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)))
DIGITS = "0123456789.,-+e"
TIME = "time"  # the unit of seconds since 1970, by the clock of their own zone
EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Amounts:
    """A column as numbers, with NaN where one is missing."""

    values: Floats
    unit: str
    zone: str = ""  # of times

    @classmethod
    def of(cls, column: pd.Series, unit: str) -> "Amounts | None":
        """None for a column of names."""
        held = "" if column.dtype.kind in "iuf" else pd.api.types.infer_dtype(column)
        if held in NUMBERS and column.dtype == object:
            column = pd.to_numeric(column)
        if column.dtype.kind == "m" or held == "timedelta":
            seconds = pd.to_timedelta(column.astype(object)).dt.total_seconds()
            return cls(_rounded(seconds.to_numpy(float)), "s")
        if column.dtype.kind == "M" or held in ("date", "datetime"):
            mixed = column.dtype == object and any(getattr(x, "tzinfo", None) for x in column)
            times = pd.DatetimeIndex(
                pd.to_datetime(column.astype(object), utc=mixed, errors="coerce")
            )
            seconds = (times.tz_localize(None).as_unit("us") - EPOCH).total_seconds()
            return cls(seconds.to_numpy(float), TIME, str(times.tz or ""))
        if column.dtype.kind not in "iuf":
            return None
        if column.dtype.kind != "f" and (column >= 2**53).any():  # keys, which floats would merge
            return None
        values = column.to_numpy(float, na_value=np.nan)
        values = np.where(np.abs(values) < NO_DATA, values, np.nan)
        return cls(_rounded(values) if unit else values, unit)

    def name(self, value: float) -> str:
        return _moments(np.array([value]))[0] if self.unit == TIME else with_unit(value, self.unit)

    def graded(self, values: Floats, most: int, singly: int) -> tuple[Ints, list[str]]:
        """The class of each finite value, and the labels. Up to `singly` values get one each."""
        distinct = np.unique(values)
        if len(distinct) <= singly:
            names = _moments(distinct) if self.unit == TIME else [*map(self.name, distinct)]
            if len(set(names)) == len(names):
                return np.searchsorted(distinct, values), names
        edges = self.edges(values, most)
        if self.unit or (distinct % 1).any() or (edges % 1).any():
            return binned(values, edges), self.ranges(edges)
        lows, tops = np.maximum(edges[:-1], distinct[0]), [*(edges[1:-1] - 1), distinct[-1]]
        return binned(values, edges), [
            f"{low:.15g}" + f" – {top:.15g}" * bool(top > low)
            for low, top in zip(lows, tops, strict=True)
        ]

    def edges(self, values: Floats, most: int) -> Floats:
        """Round edges of at most `most` classes that hold all the values, which are finite."""
        low, high = values.min(), values.max()
        if self.unit in ("s", TIME) and high - low > most:
            if self.unit == "s" and _is_skewed(values):
                limits = np.array([0, 10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 10 * DAY])
                limits = limits[np.searchsorted(limits, low, "right") - 1 :]
                top = DURATIONS[np.searchsorted(DURATIONS, high)] if high < 10 * DAY else high
                inner = limits[limits < top]
                return np.r_[inner[0], inner[1:][max(len(inner) - most, 0) :], top]
            if (edges := _stepped(low, high, DURATIONS, most)) is not None:
                return edges
            if self.unit == "s":
                return DAY * breaks(values / DAY, most)
            months = np.array([low, high]).astype("M8[s]").astype("M8[M]").astype(int) + 1970 * 12
            edges = _stepped(months[0], months[1] + 1, MONTHS, most)
            if edges is not None:
                return (edges - 1970 * 12).astype("M8[M]").astype("M8[s]").astype(float)
        return breaks(values, most)

    def ranges(self, edges: Floats) -> list[str]:
        """A label for each class between `edges`."""
        names = _times(edges) if self.unit == TIME else [self.name(edge) for edge in edges]
        if not self.unit and np.abs(edges).max() >= 10_000:  # they are not years
            names = [*map(number, edges)]
        if len(set(names)) < len(names):
            names = [f"{edge:,.15g}" for edge in edges]
        if self.unit == TIME:  # a day is said once
            ends = [b[11:] if len(b) > 10 and a[:10] == b[:10] else b for a, b in pairwise(names)]
            return [f"{low} – {high}" for low, high in zip(names, ends, strict=False)]
        # and so is a unit
        return [f"{a.removesuffix(b.lstrip(DIGITS))} – {b}" for a, b in pairwise(names)]


def binned(values: Floats, edges: Floats) -> Ints:
    """Each value's class, which includes its lower edge. The last includes both."""
    return np.searchsorted(edges[1:-1], values, side="right")


def breaks(values: Floats, most: int) -> Floats:
    low, high = values.min(), values.max()
    if _is_skewed(values):
        top = np.floor(np.log10(high)) + 1
        bottom = np.floor(np.log10(np.quantile(values[values > 0], 0.02)))
        stride = min(np.ceil((top - bottom) / most), 2)
        edges = 10 ** np.arange(top, bottom - stride, -stride)[most::-1]
        edges[0] = edges[0] if edges[0] <= low else 0
        return edges
    span = (high - low) or abs(high) or 1
    steps = 10 ** np.floor(np.log10(span / most)) * np.array([1, 2, 5, 10, 20])
    found = _stepped(low, high, steps, most)
    return np.array([low, high]) if found is None else found


def _rounded(values: Floats) -> Floats:
    """Two measurements of the same thing differ in their last digits, and belong in one class."""
    sizes = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
    scale = 10 ** np.clip(SIGNIFICANT - 1 - sizes, 0, 22)  # 1e22 is the last exact power of ten
    return np.asarray(np.where(sizes > -22, np.round(values * scale) / scale, values))


def _is_skewed(values: Floats) -> bool:
    positive = values[values > 0]
    return bool(values.min() >= 0 and len(positive) and values.max() > SKEWED * np.median(positive))


def _stepped(low: float, high: float, steps: Iterable[float], most: int) -> Floats | None:
    """Multiples of the first step that needs no more than `most` classes."""
    for step in steps:
        first, last = np.floor(low / step), np.ceil(high / step)
        if last - first <= most:
            multiples = np.arange(first, max(last, first + 1) + 1)
            # Through text, so that 3 × 0.2 is the 0.6 that the legend says.
            return np.array([float(f"{n * step:.15g}") for n in multiples])
    return None


def _moments(seconds: Floats) -> list[str]:
    """All alike, and to the second if that tells them apart."""
    whole = np.floor(seconds)
    times = whole if len(np.unique(whole)) == len(whole) else seconds
    return _times(times, ("D", "m", "s", "ms"))


def _times(seconds: Floats, units: tuple[str, ...] = ("Y", "M", "D", "m", "s", "ms")) -> list[str]:
    """As briefly as tells them all."""
    times = np.round(seconds * 1000).astype("M8[ms]")
    unit = next(x for x in units if (times.astype(f"M8[{x}]") == times).all())
    return [str(each).replace("T", " ") for each in times.astype(f"M8[{unit}]")]
