"""Rows sorted into a few coloured classes, the same in every kind of picture."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.viz.labels import Labels, text

INK, FAINT, PLAIN, MISSING = "#22272e", "#667080", "#dcdcd6", "#8d939c"
LAYERS = (("#efeee9", "#bdbab0"), ("#cfe0ee", "#93b2cc"))  # fill and edge, left then right
PARTNERS = ("#1f6fb5", "#2f9461")  # a row's own two features
STRONG = (
    *("#d7301f", "#0072b2", "#e69f00", "#7b3294", "#009e73"),
    *("#cc79a7", "#56b4e9", "#8c510a", "#99a800", "#1b2a49"),
)
RAMP = ("#fdc55b", "#f98e3c", "#e8502f", "#bd1f48", "#7d1466", "#35104f")
# A word that an analysis uses has the same colour on every map.
WORDS = {
    "relation": ("partial", "contains", "within", "equal", "touches"),
    "problem": ("overlap", "gap", "sliver", "nested", "duplicate", "invalid", "empty"),
    "change": ("removed", "split", "reshaped", "merged", "added", "regrouped", "unchanged"),
    "status": ("missed", "matched", "extra"),
}
NOTHING = {"removed_area": 0, "covered_share": 0, "covered_area": 0, "count": 1, "feature_count": 0}
SKEWED = 20  # values whose largest is this many medians get classes by powers of ten
LONGEST_LABEL = 40
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
NO_DATA = 1e300  # GIS software writes the largest float for a missing value


@dataclass(frozen=True)
class Classes:
    title: str
    codes: Ints  # each row's class
    labels: list[str]
    colours: list[str]

    def legend(self) -> list[tuple[int, str, str]]:
        """The code, colour and label, with a count, of each class that has rows."""
        counts = np.bincount(self.codes, minlength=len(self.labels))
        return [
            (code, self.colours[code], f"{self.labels[code]}  ({counts[code]:,})")
            for code in np.flatnonzero(counts).tolist()
        ]


def classify(words: Labels, column: Hashable = None) -> Classes:
    """Classes by `column`, or by the one that suits the table."""
    name = words.subject.colour if column is None else column
    if name is None:
        return Classes("", np.zeros(len(words.table), np.int64), ["feature"], [RAMP[1]])
    values = words.column(name)
    if values.dtype == object and pd.api.types.infer_dtype(values) in NUMBERS:
        values = pd.to_numeric(values)
    keys = values.dtype.kind in "iu" and (values >= 2**53).any()  # which floats would merge
    if values.dtype.kind in "iuf" and not keys:
        codes, labels, colours = _by_amount(words, name, values.to_numpy(float, na_value=np.nan))
    else:
        codes, labels, colours = _by_name(name, values)
    codes = np.where(codes < 0, len(labels), codes)
    return Classes(text(name, LONGEST_LABEL), codes, [*labels, "no value"], [*colours, MISSING])


def _by_name(name: Hashable, values: pd.Series) -> tuple[Ints, list[str], list[str]]:
    if values.dtype == object or isinstance(values.dtype, pd.ArrowDtype):
        values = values.map(text, na_action="ignore")  # lists and dicts cannot be counted
    codes, found = pd.factorize(values)
    labels = [text(each, LONGEST_LABEL) for each in found]
    fixed = WORDS.get(str(name), ())
    if set(labels) <= set(fixed):
        return (
            codes,
            labels,
            [PLAIN if x == "unchanged" else STRONG[fixed.index(x)] for x in labels],
        )
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    rank = np.append(np.argsort(order), -1)[codes]
    shown = [labels[each] for each in order[: len(STRONG)]]
    if len(labels) > len(STRONG):
        shown[-1] = f"{len(labels) - len(STRONG) + 1:,} others"
    return np.minimum(rank, len(STRONG) - 1), shown, list(STRONG[: len(shown)])


def _by_amount(words: Labels, name: Hashable, values: Floats) -> tuple[Ints, list[str], list[str]]:
    own = words.subject.tiles and name in words.subject.columns
    nothing = NOTHING.get(str(name), np.nan) if own else np.nan
    some = (np.abs(values) < NO_DATA) & (values != nothing)
    distinct, codes = np.unique(values[some]), np.full(len(values), -1)
    if len(distinct) <= len(RAMP):
        edges, labels = distinct, [words.figure(name, value) for value in distinct]
    else:
        edges = breaks(values[some], len(RAMP))
        labels = ranges(words, name, edges)
        if not words.power(name) and (distinct % 1 == 0).all() and (edges % 1 == 0).all():
            tops = [*(edges[1:-1] - 1), distinct[-1]]
            labels = [
                f"{low:.15g}" + f" – {top:.15g}" * bool(top > low)
                for low, top in zip(np.maximum(edges[:-1], distinct[0]), tops, strict=True)
            ]
    codes[some] = np.searchsorted(edges[1 : len(labels)], values[some], side="right") + 1
    codes[values == nothing] = 0
    steps = np.linspace(0, len(RAMP) - 1, len(labels)).round() if len(labels) > 2 else (2, 4)
    colours = [RAMP[int(step)] for step in steps][: len(labels)]
    if words.power(name) and "distance" in str(name):  # the closest matter most
        colours.reverse()
    return codes, [words.figure(name, nothing), *labels], [PLAIN, *colours]


def breaks(values: Floats, most: int) -> Floats:
    """Round edges of at most `most` classes that hold all the values, which are finite."""
    low, high, positive = values.min(), values.max(), values[values > 0]
    if low >= 0 and len(positive) and high > SKEWED * np.median(positive):
        top = np.floor(np.log10(high)) + 1
        bottom = np.floor(np.log10(np.quantile(positive, 0.02)))
        stride = min(np.ceil((top - bottom) / most), 2)
        edges = 10 ** np.arange(top, bottom - stride, -stride)[most::-1]
        edges[0] = edges[0] if edges[0] <= low else 0
        return edges
    span = (high - low) or abs(high) or 1
    for step in 10 ** np.floor(np.log10(span / most)) * np.array([1, 2, 5, 10, 20]):
        first, last = np.floor(low / step), np.ceil(high / step)
        if last - first <= most:
            break
    # Through text, so that 3 × 0.2 is the 0.6 that the legend says.
    return np.array([float(f"{n * step:.15g}") for n in np.arange(first, max(last, first + 1) + 1)])


def ranges(words: Labels, name: Hashable, edges: Floats) -> list[str]:
    """A label for each class between `edges`."""
    figures = [words.figure(name, edge) for edge in edges]
    if len(set(figures)) < len(figures):
        figures = [f"{edge:,.15g}" for edge in edges]
    return [f"{low} – {high}" for low, high in pairwise(figures)]
