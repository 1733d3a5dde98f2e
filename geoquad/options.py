"""The options that analyses share, checked once at the door."""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from numbers import Integral
from typing import Any, Literal, NamedTuple, ParamSpec, TypedDict, TypeGuard, TypeVar, cast

import numpy as np

from geoquad._threads import Pool
from geoquad._units import WITH_UNIT as WITH_UNIT
from geoquad._units import Metres as Metres
from geoquad._units import amount as amount
from geoquad._units import length as length
from geoquad.crs.identify import CrsLike, GivenCrs, given_crs
from geoquad.errors import OptionError
from geoquad.io.dataset import geometry_names
from geoquad.io.save import Target

Arguments = ParamSpec("Arguments")
Table = TypeVar("Table")

Measure = Literal["auto", "planar", "ellipsoid"]
Invalid = Literal["repair", "skip", "raise"]
Antimeridian = Literal["as_drawn", "cross"] | None
Output = str | os.PathLike[str] | Target | None
Distance = float | str  # metres, or with a unit
Side = TypeVar("Side")
Sides = tuple[Side, Side]  # one value for each source
XY = Sequence[Hashable] | Sides[Sequence[Hashable] | None] | None  # the columns of x and y
Names = str | tuple[str | None, str | None] | None
Columns = Iterable[Hashable] | tuple[Iterable[Hashable] | None, Iterable[Hashable] | None] | None


class Rules(NamedTuple):
    """How a layer's features are taken. It is all that its valid geometry depends on."""

    # The method for invalid features. With None, they are taken as they are drawn.
    repair: Literal["structure", "geopandas", "linework"] | None
    on_globe: bool  # else coordinates are plain numbers, as they are to GeoPandas
    lists_invalid: bool = False  # invalid features are among the rows, so they get no warning
    invalid: str = "repair"
    antimeridian: str | None = None  # None where an edge over 180° wide is an error

    @property
    def skips_impossible(self) -> bool:
        """Whether a feature with impossible or unreadable coordinates is no error."""
        return self.invalid == "skip" or (self.lists_invalid and self.invalid != "raise")


AS_DEFINED = Rules("structure", on_globe=True)  # in docs/definitions.md
AS_GEOPANDAS = Rules("geopandas", on_globe=False)
AS_DRAWN = Rules(None, on_globe=False)


@dataclass(frozen=True)
class Question:
    """What an analysis needs of its sources."""

    name: str
    roles: tuple[str, str] = ("left", "right")  # what messages call sources that are not files
    rules: Rules = AS_DEFINED
    # With these, features of a lower dimension are refused, and such parts of others set aside.
    least_dimensions: tuple[int, int] | None = None
    distances: bool = False  # it is about distances, so "auto" depends on their distortion
    whole_right: bool = False  # right features matter however far they are from the left source
    only_near: bool = False  # far features' faults do not count, so they need not be checked
    cure: str = "Leave those out, or buffer them."  # for features of too low a dimension
    takes_raster: bool = False  # as its right source
    tiles: bool = False  # it runs on Dask even where no source streams

    @property
    def if_too_large(self) -> str:
        part = "Take a part of it, with --where or --bbox (geoquad.scan in Python)"
        tiles = "or run in tiles: add --workers 2 --memory-limit 1GB (geoquad.tiled in Python)"
        return f"{part}, {tiles}." if self.tiles else f"{part}."


@dataclass(frozen=True)
class Options:
    """Those of one call."""

    question: Question
    settings: dict[str, Any]  # the question's own options
    id: Sides[Hashable]
    columns: Sides[list[Hashable] | None]  # to carry; None for all
    columns_by_side: bool  # else one list serves both, and a name need only be in one source
    uses: Sides[Sequence[Hashable]]  # other columns that the question may look at
    layer: Sides[str | None]
    encoding: Sides[str | None]
    measure: str
    crs: GivenCrs
    geometry_columns: Sides[tuple[Hashable, ...]]  # a table's columns of x and y, or of shapes
    antimeridian: str | None
    invalid: str
    pool: Pool = field(repr=False)
    with_units: tuple[str, ...] = ()  # the settings that were given with a unit
    arrow: bool = False
    output: Target | None = None

    @property
    def rules(self) -> Rules:
        return self.question.rules._replace(invalid=self.invalid, antimeridian=self.antimeridian)

    @property
    def is_tiled(self) -> bool:
        return bool(self.output and self.output.runner)

    def to_read(self, *sides: int) -> list[Hashable] | None:
        """The columns that a source on these sides must bring; None for all."""
        if any(self.columns[side] is None for side in sides):
            return None
        lists = ([self.id[k], *self.uses[k], *(self.columns[k] or ())] for k in sides)
        return [name for some in lists for name in some if name is not None]


class Delivery(TypedDict, total=False):
    """The keywords that say what form a result takes. `overlaps` describes them."""

    arrow: bool
    output: Output
    overwrite: bool


class _Common(TypedDict, total=False):
    measure: Measure
    crs: CrsLike
    invalid: Invalid
    threads: int | None
    progress: bool | None
    encoding: Names
    xy: XY
    geometry_column: Names
    antimeridian: Antimeridian


class SourceKeywords(_Common, total=False):
    layer: Names


class Shared(SourceKeywords, Delivery, total=False):
    """The keywords that every analysis takes. `overlaps` describes them."""


class OfOneLayer(_Common, Delivery, total=False):
    """The same, for analyses whose first argument is itself called `layer`."""

    layer_name: str | None


def first_is_layer(analysis: Callable[Arguments, Table]) -> Callable[Arguments, Table]:
    """For an analysis that takes `OfOneLayer`: explain a `layer=` that is meant as elsewhere."""

    @wraps(analysis)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Table:
        if arguments and "layer" in keywords:
            raise OptionError(
                f"in {analysis.__name__}, layer is the source itself. To choose a layer of a file, "
                f"give layer_name={keywords['layer']!r}."
            )
        return analysis(*arguments, **keywords)

    return checked


def shared_among(arguments: Mapping[str, object]) -> Shared:
    """For a function whose signature spells the shared keywords out: give it `locals()`."""
    return cast(Shared, {k: x for k, x in arguments.items() if k in Shared.__annotations__})


def gather(
    question: Question,
    shared: Shared | OfOneLayer,
    *,
    id: object = None,
    columns: object = None,
    uses: Sides[Sequence[Hashable]] = ((), ()),
    **settings: object,
) -> Options:
    if unknown := shared.keys() - {*Shared.__annotations__, *OfOneLayer.__annotations__}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    threads, progress, crs = shared.get("threads"), shared.get("progress"), shared.get("crs")
    if threads is not None:
        threads = positive_integer("threads", threads)
    if progress is not None:
        progress = flag("progress", progress)
    if (antimeridian := shared.get("antimeridian")) is not None:
        choice("antimeridian", antimeridian, ("as_drawn", "cross"))
    by_side = _lists_by_side(columns) if isinstance(columns, tuple | list) else None
    left_columns, right_columns = map(names, by_side or [names(columns)] * 2)
    return Options(
        question=question,
        settings={k: float(x) if isinstance(x, Metres) else x for k, x in settings.items()},
        with_units=tuple(k for k, x in settings.items() if isinstance(x, Metres)),
        uses=uses,
        id=_for_each_side("id", id),
        columns=(left_columns, right_columns),
        columns_by_side=bool(by_side),
        layer=_for_each_side("layer", shared.get("layer", shared.get("layer_name"))),
        encoding=_for_each_side("encoding", shared.get("encoding")),
        measure=choice("measure", shared.get("measure", "auto"), ("auto", "planar", "ellipsoid")),
        crs=given_crs(crs),
        geometry_columns=_geometry_columns(shared.get("xy"), shared.get("geometry_column")),
        antimeridian=antimeridian,
        invalid=choice("invalid", shared.get("invalid", "repair"), ("repair", "skip", "raise")),
        pool=Pool(threads, progress),
        arrow=flag("arrow", shared.get("arrow", False)),
        output=_target(shared),
    )


def _target(shared: Delivery) -> Target | None:
    output, overwrite = shared.get("output"), flag("overwrite", shared.get("overwrite", False))
    if output is not None and shared.get("arrow"):
        raise OptionError("give arrow=True for a table, or output for a file, but not both.")
    if output is None or isinstance(output, Target):
        return output
    return Target(output, overwrite=overwrite)


def _geometry_columns(xy: XY, column: Names) -> Sides[tuple[Hashable, ...]]:
    pairs = _lists_by_side(xy) or (xy, xy)
    left, right = map(geometry_names, pairs, _for_each_side("geometry_column", column))
    return left, right


def _lists_by_side(value: object) -> Sequence[object] | None:
    """If it is two lists, of which either may be None."""
    sides = list(value) if _is_list(value) else []
    return sides if len(sides) == 2 and all(x is None or _is_list(x) for x in sides) else None


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise OptionError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def positive_integer(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise OptionError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise OptionError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def names(value: object) -> list[Hashable] | None:
    """One column name or several, as a list without repeats."""
    if value is None:
        return None
    listed = list(value) if _is_list(value) else [value]
    if not all(isinstance(name, Hashable) for name in listed):
        raise OptionError(f"{value!r} is not a list of column names.")
    return list(dict.fromkeys(listed))


def _is_list(value: object) -> TypeGuard[Iterable[Hashable]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _for_each_side(name: str, value: object) -> Sides[Any]:
    sides = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(sides) != 2 or not all(isinstance(side, Hashable) for side in sides):
        raise OptionError(f"{name} must be one name, or two as (left, right).")
    return sides[0], sides[1]
