"""Rows sorted into a few coloured classes, the same in every kind of picture."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints, Rows
from geoquad.errors import OptionError, first_few
from geoquad.viz.formatting import text
from geoquad.viz.labels import Labels
from geoquad.viz.scales import TIME, Amounts, binned

PLAIN, MISSING = "#dcdcd6", "#8d939c"
LAYERS = (("#efeee9", "#bdbab0"), ("#cfe0ee", "#93b2cc"))  # fill and edge, left then right
PARTNERS = ("#1f6fb5", "#2f9461")  # a row's own two features
STRONG = (
    *("#d7301f", "#0072b2", "#e69f00", "#7b3294", "#009e73"),
    *("#cc79a7", "#56b4e9", "#8c510a", "#99a800", "#4f5b66"),
)
RAMP = ("#fdc55b", "#f98e3c", "#e8502f", "#bd1f48", "#7d1466", "#35104f")
RAMP_ON_DARK = ("#8f2d86", "#c43c75", "#f0605d", "#fb9565", "#fdc98c", "#fbf8bd")
SHADES = ("#ffffff", 0), ("#ffffff", 0.55), ("#000000", 0.45), ("#ffffff", 0.3), ("#000000", 0.22)
LONGEST_LABEL = 40
MOST_STEPS = 20  # of a scale

Bins = int | list[object] | None  # at most how many classes, or their limits


@dataclass(frozen=True)
class Palette:
    """Colours in place of our own."""

    # For the classes with these numbers: in order for a scale (True), or else to be told apart.
    pick: Callable[[list[int], bool], list[str] | None] = lambda *_: None
    named: Mapping[str, str] = field(default_factory=dict)
    dark: bool = False  # the paper


OWN = Palette()


@dataclass(frozen=True)
class ColourClasses:
    column: Hashable
    codes: Ints  # each row's class
    labels: list[str]
    colours: list[str]
    quiet: int | None = None  # the class of the rows where nothing was found
    amounts: Amounts | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)  # the user's names for classes

    def legend(self, rows: Rows = slice(None)) -> list[tuple[int, int]]:
        """The code and the count of each class that has some of `rows`."""
        counts = np.bincount(self.codes[rows], minlength=len(self.labels))
        return [(code, int(counts[code])) for code in np.flatnonzero(counts).tolist()]

    def label(self, code: int, count: int) -> str:
        return f"{self.labels[code]}  ({count:,})"


def classify(
    labels: Labels,
    column: Hashable = None,
    bins: Bins = None,
    palette: Palette = OWN,
    shown: Rows = slice(None),
) -> ColourClasses:
    """Classes by `column`, or by the one that suits the table.

    Of many names, those that are commonest in the rows `shown` get colours of their own.
    """
    subject = labels.subject
    name = subject.colour if column is None else column
    values = pd.Series(subject.noun, labels.table.index) if name is None else labels.column(name)
    amounts, own = Amounts.of(values, labels.unit(name)), name == subject.colour
    are_codes = name in labels.by and values.dtype.kind in "iuf"
    quiet: int | None
    if amounts is not None and (bins is not None or not (palette.named or are_codes)):
        if palette.named:
            raise OptionError("with bins, cmap must be a colour map or a list, not a dict.")
        nothing = subject.quiet if own else 0 if subject.quiet == 0 and labels.unit(name) else None
        nothing = None if isinstance(nothing, str) else nothing
        codes, names = _by_amount(amounts, nothing, bins)
        closest_first = bool(amounts.unit) and "distance" in str(name)
        quiet, colours = 0, [PLAIN, *_scale(len(names) - 1, palette, closest_first)]
    elif bins is not None:
        raise OptionError(
            f"bins are for numbers and times, and the colours show {name!r}, which has neither. "
            "Give another column, or leave bins out."
            if name is not None
            else "bins need a column of numbers or times to colour by. Give column."
        )
    else:
        amounts, ranked = None, _ranks(values)
        fixed = tuple(palette.named) or (subject.categories if own else ()) or ranked
        choice = _shades() if are_codes else STRONG
        codes, names = _by_name(values, fixed, shown, len(choice))
        quiet = names.index(str(subject.quiet)) if own and subject.quiet in names else None
        if palette.named:
            quiet, colours = None, _named(name, values, palette.named)
        elif ranked and tuple(names) == ranked:
            colours = _scale(len(names), palette)
        else:
            colours = [RAMP[1], *choice][name is not None :][: len(names)]
            used = [k for k in np.unique(codes).tolist() if k not in (-1, quiet)]
            for k, colour in zip(used, palette.pick(used, False) or (), strict=False):
                colours[k] = colour
            colours = [PLAIN if k == quiet else colour for k, colour in enumerate(colours)]
    codes = np.where(codes < 0, len(names), codes)
    return ColourClasses(name, codes, [*names, "no value"], [*colours, MISSING], quiet, amounts)


def mixed(colour: str, other: str, share: float) -> str:
    """`colour` with a share of `other`."""
    a, b = (np.frombuffer(bytes.fromhex(each[1:7]), np.uint8) for each in (colour, other))
    return "#" + (a * (1 - share) + b * share).round().astype(np.uint8).tobytes().hex()


def is_dark(colour: str) -> bool:
    return bool(np.dot([*bytes.fromhex(colour[1:7])], (0.299, 0.587, 0.114)) < 70)  # BT.601 luma


def border(colour: str) -> str:
    """For the edge between two neighbours of that colour."""
    return mixed(colour, "#ffffff", 0.4) if is_dark(colour) else mixed(colour, "#000000", 0.3)


def _shades() -> tuple[str, ...]:
    """The strong colours, and then lighter and darker ones: enough for a legend of land cover."""
    return tuple(mixed(colour, other, share) for other, share in SHADES for colour in STRONG)


def _ranks(values: pd.Series) -> tuple[str, ...]:
    """The classes of a column that has them in an order, as from `pandas.cut`."""
    kind = values.dtype
    if isinstance(kind, pd.CategoricalDtype) and kind.ordered:
        ranks = tuple(text(each, LONGEST_LABEL) for each in kind.categories)
        return ranks if len(set(ranks)) == len(ranks) <= MOST_STEPS else ()
    return ()


def _named(name: Hashable, values: pd.Series, named: Mapping[str, str]) -> list[str]:
    labels = dict.fromkeys(text(each, LONGEST_LABEL) for each in values.dropna())
    if lacking := [repr(label) for label in labels if label not in named]:
        raise OptionError(
            f"cmap has no colour for {first_few(lacking)} in {name!r}. Give one to each class."
        )
    return [*named.values()]


def _by_name(
    values: pd.Series, fixed: tuple[str, ...], rows: Rows, most: int
) -> tuple[Ints, list[str]]:
    """A word that an analysis uses has the same place, and so the same colour, on every map."""
    if values.dtype == object or isinstance(values.dtype, pd.ArrowDtype):
        values = values.map(text, na_action="ignore")  # lists and dicts cannot be counted
    codes, found = pd.factorize(values)
    labels = [text(each, LONGEST_LABEL) for each in found]
    if fixed and set(labels) <= set(fixed):
        return np.array([*map(fixed.index, labels), -1])[codes], [*fixed]
    order = np.argsort(-np.bincount(codes[rows] + 1, minlength=len(found) + 1)[1:], kind="stable")
    rank = np.append(np.argsort(order), -1)[codes]
    shown = [labels[each] for each in order[:most]]
    if len(labels) > most:
        shown[-1] = f"{len(labels) - most + 1:,} others"
    return np.minimum(rank, most - 1), shown


def _by_amount(amounts: Amounts, nothing: float | None, bins: Bins) -> tuple[Ints, list[str]]:
    """Class 0 is for the value that means `nothing`."""
    values, nothing = amounts.values, np.nan if nothing is None else nothing
    given = None if bins is None or isinstance(bins, int) else _edges(bins, amounts)
    nothing = np.nan if given is not None and given[0] < nothing else nothing
    some = ~np.isnan(values) & (values != nothing)
    most = bins if isinstance(bins, int) else len(RAMP)
    codes = np.full(len(values), -1)
    if given is not None:
        labels = [f"under {amounts.name(given[0])}", *amounts.ranges(given)]
        labels.append(f"over {amounts.name(given[-1])}")
        inner = binned(values[some], given) + 1 - (values[some] < given[0])
        inner += values[some] > given[-1]
        first, last = inner.min(initial=1), inner.max(initial=len(labels) - 2)
        codes[some], labels = inner - first + 1, labels[first : last + 1]
    else:
        inner, labels = amounts.graded(values[some], most, most)
        codes[some] = inner + 1
    codes[values == nothing] = 0
    return codes, ["" if np.isnan(nothing) else amounts.name(nothing), *labels]


def _edges(bins: list[object], amounts: Amounts) -> Floats:
    """The user's limits, as the column's own numbers."""
    limits = pd.Series(bins)
    try:
        if amounts.unit == TIME and limits.dtype.kind not in "iuf":
            limits = pd.to_datetime(limits)
            limits = limits.dt.tz_convert(amounts.zone or None) if limits.dt.tz else limits
        elif amounts.unit == "s" and limits.dtype.kind not in "iuf":
            limits = pd.to_timedelta(limits)
        found = Amounts.of(limits, "" if amounts.unit == TIME else amounts.unit)
    except (ValueError, TypeError):
        found = None
    if found is None or found.unit != amounts.unit or not (np.diff(found.values) > 0).all():
        what = "times" if amounts.unit == TIME else "finite numbers"
        raise OptionError(f"bins must be {what} that rise, not {bins!r}.")
    return found.values


def _scale(count: int, palette: Palette, backwards: bool = False) -> list[str]:
    if picked := palette.pick([*range(count)], True):
        return picked
    ramp = RAMP_ON_DARK if palette.dark else RAMP
    steps = np.linspace(0, len(ramp) - 1, count) if count > 2 else np.array([2, 4][:count])
    steps = steps.round() if count <= len(ramp) else steps
    colours = [mixed(ramp[int(x)], ramp[int(np.ceil(x))], x % 1) for x in steps]
    return colours[::-1] if backwards else colours
