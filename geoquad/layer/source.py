"""What the user hands over, as a frame with a name to use in messages."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints
from geoquad.crs.densify import along_geodesics
from geoquad.crs.identify import crs_name, is_lonlat, is_map, same_crs
from geoquad.errors import CRSError, OptionError, first_few, warn
from geoquad.io.api import placed_frame, read_source
from geoquad.io.frames import parquet_of
from geoquad.options import Options

Given: TypeAlias = gpd.GeoDataFrame | gpd.GeoSeries | str | os.PathLike[str]
NUMBERS = "integer", "floating", "mixed-integer-float", "decimal", "empty"
ENCODED_FROM = 20_000  # features; fewer are decoded sooner than more kernels are loaded


@dataclass(frozen=True)
class Source:
    name: str
    frame: gpd.GeoDataFrame
    crs: CRS | None
    states_crs: bool
    id: Any = None
    columns: Sequence[Any] | None = None  # the attributes to carry; None for all
    stored: Sequence[str] | None = None  # a file's columns, of which `frame` may have only some
    encoded: Any = None  # a large file's geometry as `Encoded`; that of `frame` is then missing
    unreadable: dict[int, str] | None = None  # why some geometries are missing
    kept: Floats | None = None  # in a tile; see `Layer`

    @classmethod
    def of(cls, name: str, count: int, crs: CRS | None) -> "Source":
        """A name for features that geoquad made itself, which have no attributes."""
        return cls(name, pd.DataFrame(index=pd.RangeIndex(count)), crs, True)

    @cached_property
    def geometries(self) -> Geometries:
        return self.encoded or np.asarray(self.frame.geometry.array, dtype=object)

    @property
    def attribute_names(self) -> list[Any]:
        """All columns but the geometry."""
        columns, shape = self.frame.columns, self.frame.active_geometry_name
        padded = (shape, *[""] * (columns.nlevels - 1))  # as it is under several levels of names
        return [name for name in columns if name not in (shape, padded)]

    def column(self, name: Any) -> pd.Series:
        """A column, or a level of the index."""
        if name in self.attribute_names:
            values = self.frame[name]
            if values.ndim > 1:
                raise OptionError(f"{self.name} has several columns named {name!r}. Rename them.")
            return values
        if name is not None and name in self.frame.index.names:
            return self.frame.index.get_level_values(name).to_series(index=self.frame.index)
        if self.is_empty_file:
            return pd.Series([], self.frame.index, object, name)
        raise self.no_column(name)

    @property
    def is_empty_file(self) -> bool:
        """Such a file lacks no column, since some formats know columns only from their rows."""
        return self.stored is not None and not len(self.frame)

    def numbers(self, name: Any, cure: str) -> Floats:
        """A column as floats, with NaN where a value is missing."""
        values = self.column(name)
        if values.dtype == object and pd.api.types.infer_dtype(values) in NUMBERS:
            values = pd.to_numeric(values)
        if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
            raise OptionError(
                f"{self.name}: column {name!r} holds {values.dtype} values, not numbers. {cure}"
            )
        return values.to_numpy(float, na_value=np.nan)

    def no_column(self, name: Any) -> OptionError:
        there = first_few(self.stored or self.attribute_names, 20)
        cure = f"Its columns are: {there}." if there else "It has no attributes."
        return OptionError(f"{self.name} has no column {name!r}. {cure}")

    def labels(self, rows: Ints) -> Any:
        """The names of features, as a pandas array."""
        if self.id is None and isinstance(index := self.frame.index, pd.RangeIndex):
            return pd.arrays.NumpyExtensionArray(
                index.start + index.step * np.asarray(rows, np.int64)
            )
        if self.id is None:
            return self.frame.index.take(rows).to_flat_index().array
        return self.column(self.id).array.take(rows)

    def named(self, rows: Ints) -> str:
        """The first few of some features, for a message."""
        return first_few(self.labels(rows[:6]))


def open_sides(left: Given, right: Given | None, options: Options) -> tuple[Source, Source]:
    return as_sides(open_sources([left] if right is None else [left, right], options), options)


def open_both(left: Given, right: Given, options: Options) -> tuple[Source, Source]:
    """For a question that cannot be asked of one source."""
    return as_sides(open_sources([left, right], options), options)


def open_sources(given: Sequence[Given], options: Options) -> list[Source]:
    """Open one source or two, and check the options against them."""
    if files := [pair for pair in zip(given, options.layer, strict=False) if is_path(pair[0])]:
        from geoquad.io.files.size import check_fit

        check_fit(files)
    sources = [open_source(given, side, options) for side in range(len(given))]
    check_crs(sources, options)
    return sources


def is_path(given: Given) -> bool:
    return isinstance(given, str | os.PathLike)


def name_of(given: Sequence[Given], side: int, options: Options) -> str:
    """What messages call a source."""
    if isinstance(one := given[side], str | os.PathLike):
        return "standard input" if one == "-" else os.fspath(one)
    return f"the {options.question.roles[side]} source" if len(given) > 1 else "the source"


def columns_needed(given: Sequence[Given], side: int, options: Options) -> list[Any] | None:
    return options.to_read(side) if len(given) > 1 else options.to_read(0, 1)


def check_crs(sources: Sequence[Source], options: Options) -> None:
    if options.crs and all(source.states_crs for source in sources):
        stated = sources[0].crs
        if stated is not None and not any(same_crs(s.crs, options.crs) for s in sources):
            warn(
                f"--crs (crs= in Python) {crs_name(options.crs)} is not used: "
                f"{sources[0].name} says that it is in {crs_name(stated)}. The option is for a "
                "source that doesn't say, and does not reproject."
            )
    for source, other in zip(sources, reversed(sources), strict=True):
        if source.crs is None and other.crs is not None:
            raise CRSError(
                f"{source.name} has no CRS, but {other.name} is in {crs_name(other.crs)}. "
                "Say what its coordinates are with --crs (crs= in Python)."
            )
        if source.crs is None and options.with_units:
            raise CRSError(
                f"{source.name} has no CRS, so {options.with_units[0]} can have no unit. Give a "
                "bare number, or say what the coordinates are with --crs (crs= in Python)."
            )
        if source.crs is not None and not is_map(source.crs):
            raise CRSError(
                f"{source.name} is in {crs_name(source.crs)}, where x and y are not a place "
                "on a map. Reproject it first."
            )


def as_sides(sources: Sequence[Source], options: Options) -> tuple[Source, Source]:
    """The sources as left and right, each with its ids and attributes. One may serve as both."""

    def has(source: Source, name: Any) -> bool:
        return name in source.frame.columns or source.is_empty_file

    both = sources[0], sources[-1]
    sides = []
    for side, source in enumerate(both):
        id, columns, there = options.id[side], options.columns[side], source.attribute_names
        if id is not None:
            source.column(id)
        for name in columns or ():
            elsewhere = not options.columns_by_side and has(both[1 - side], name)
            if not (has(source, name) or elsewhere):
                raise source.no_column(name)
        carried = None if columns is None else [name for name in columns if name in there]
        sides.append(replace(source, id=id, columns=carried))
    return sides[0], sides[1]


def _is_worth_keeping(options: Options, wkb: Any) -> bool:
    """Whether a column of WKB may stay as it is. One that is not plain has faults to be told of."""
    if not options.question.pairs or len(wkb) < ENCODED_FROM:
        return False
    from geoquad.geometry.encoded import parsed

    return all(
        options.pool.map(
            lambda x: parsed(x.cast("large_binary")) is not None, wkb.chunks, "reading"
        )
    )


def reading(options: Options, side: int, columns: list[Any] | None) -> dict[str, Any]:
    """What a reader is asked, as the fields of a `Request`."""
    return {
        "columns": columns,
        "encoding": options.encoding[side],
        "placed_by": options.placed_by[side],
        "lenient": options.skips_impossible,
        "for_analysis": True,
    }


def _with_straight_edges(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """For a frame that `read` gave from a file of geodesic edges."""
    edges = parquet_of(frame, frame.crs).get("edges", "planar")
    if edges == "planar" or not is_lonlat(frame.crs):
        return frame
    straight = along_geodesics(frame.geometry.to_numpy(), frame.crs, edges == "spherical")
    return frame.set_geometry(
        gpd.GeoSeries(straight, frame.index, frame.crs, name=frame.geometry.name)
    )


def open_source(sources: Sequence[Given], side: int, options: Options) -> Source:
    given, title, crs = sources[side], name_of(sources, side, options), options.crs
    how, loaded, encoded = (
        reading(options, side, columns_needed(sources, side, options)),
        None,
        None,
    )
    if isinstance(given, str | os.PathLike):
        keep = partial(_is_worth_keeping, options)
        loaded = read_source(given, options.layer[side], crs, keep, **how)
        if loaded.wkb is not None:
            from geoquad.geometry.encoded import Encoded

            encoded = Encoded(loaded.wkb.cast("large_binary").combine_chunks())
    elif isinstance(given, gpd.GeoSeries):
        given = given.to_frame("geometry")
    elif not isinstance(given, pd.DataFrame):
        raise OptionError(
            f"{title} is a {type(given).__name__}. Give a GeoDataFrame, a GeoSeries or a path; "
            "geopandas.GeoSeries(...) wraps Shapely geometries."
        )
    elif not (isinstance(given, gpd.GeoDataFrame) and given.active_geometry_name in given.columns):
        if not options.placed_by[side]:
            raise OptionError(
                f"{title} has no active geometry column. Choose one with set_geometry(), or name "
                "its columns with xy= or geometry_column=."
            )
        loaded = placed_frame(given, title, crs, **how)
    frame: Any = loaded.frame if loaded else _with_straight_edges(given)
    own = frame.crs
    source = Source(title, frame, None if crs is False else own or crs, own is not None)
    if loaded is None:
        return source
    known: Any = {"stored": loaded.columns, "encoded": encoded, "unreadable": loaded.unreadable}
    return replace(source, states_crs=loaded.states_crs, **known)
