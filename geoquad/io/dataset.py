"""What readers and writers hand one another."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray

from geoquad.errors import GeoquadError, OptionError, ReadError, counted, first_few, warn

BATCH = 8192  # rows to a library call: few enough that Ctrl-C is seen between calls
STREAM = 32_768  # the most rows in a batch
STREAM_BYTES = 2**24  # and about how large one may be
SKIP = "skip such features with --invalid skip (invalid= in Python)"


@dataclass(frozen=True)
class Column:
    values: Any  # an Arrow array, chunked or not
    json: bool = False  # each value is JSON text, since no Arrow type holds them all
    sparse: bool = False  # a null stands for a property that its feature doesn't have
    whole: bool = False  # the whole numbers among these floats were written as integers


@dataclass
class Dataset:
    """A layer, or a batch of its rows."""

    length: int
    columns: dict[str, Column]
    geometry: NDArray[Any] | None  # None for a plain table, or while it is `wkb`
    crs: Any = None  # a pyproj.CRS
    # What coordinates are taken for when no CRS is stated.
    default: Literal["lon/lat", "lon/lat if it fits", "unknown"] = "unknown"
    id: str | None = None  # the column that holds the features' ids
    members: dict[str, Any] = field(default_factory=dict)  # a collection's foreign members
    feature_members: list[str] = field(default_factory=list)  # the names of its features' own
    attrs: dict[str, Any] = field(default_factory=dict)  # the frame's attrs["geoquad"]
    originals: list[bytes] | None = None  # GeoJSON features as written, in place of `columns`
    moved: bool = False  # `geometry` has been reprojected since it was read
    parquet: dict[str, Any] = field(default_factory=dict)  # GeoParquet's `edges` and `epoch`
    wkb: Any = None  # the geometry as Arrow binary, for whoever needs it to decode


def concatenated(batches: list[Dataset]) -> Dataset:
    """A reader's batches as one. All have the same columns, of the same types."""
    if batches[0].wkb is None and len(batches) == 1:
        return batches[0]

    def joined(arrays: list[Any]) -> Any:
        chunks = [chunk for each in arrays for chunk in getattr(each, "chunks", [each])]
        return pa.chunked_array(chunks, arrays[0].type)

    first, columns = batches[0], {}
    for name, column in first.columns.items():
        pieces = [each.columns[name] for each in batches]
        values, json = joined([x.values for x in pieces]), all(x.json for x in pieces)
        columns[name] = replace(column, values=values, json=json)
    wkb = None if first.wkb is None else joined([each.wkb for each in batches])
    return replace(first, length=sum(each.length for each in batches), columns=columns, wkb=wkb)


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    name: str  # the source, as messages name it
    path: Path
    scratch: Path  # a private folder with a plain name
    layer: str | None = None
    encoding: str | None = None
    columns: list[str] | None = None  # a reader may leave the others empty
    has_crs: bool = False  # the caller gave a CRS, so one that cannot be understood is no error
    verbatim: bool = False  # the target is GeoJSON, so `originals` serve best
    placed_by: tuple[Any, ...] = ()  # a table's columns of x and y, or its one of geometries
    lenient: bool = False  # a geometry that cannot be read is null, and is listed in `unreadable`
    unreadable: dict[int, str] = field(default_factory=dict)
    said: set[str] = field(default_factory=set)

    def refuse(self, row: int, fault: str, kind: type[GeoquadError] = ReadError) -> None:
        """Raise for one feature's geometry, unless such are to be skipped."""
        if not self.lenient:
            raise kind(f"{fault}, or {SKIP}")
        self.unreadable.setdefault(row, fault.partition(". ")[0])

    def warn(self, message: str) -> None:
        """Once, however many batches have cause to."""
        if message not in self.said:
            self.said.add(message)
            warn(f"{self.name}: {message}.")

    def wants(self, column: str) -> bool:
        """Whether a column is asked for, be it under the number that a clash of names adds."""
        return self.columns is None or any(
            column in (name, str(name).rpartition("_")[0])
            for name in (*self.columns, *self.placed_by)
        )


def geometry_names(xy: Any, column: Any) -> tuple[Any, ...]:
    """`Request.placed_by`, from the options `xy` and `geometry_column`."""
    if xy is None:
        return () if column is None else (column,)
    if column is not None:
        raise OptionError("give xy or geometry_column, not both.")
    if not isinstance(xy, tuple | list) or len(xy) != 2 or xy[0] == xy[1]:
        raise OptionError(f"xy must name two columns, x first, such as ('lon', 'lat'), not {xy!r}.")
    return tuple(xy)


@dataclass(frozen=True)
class Job:
    """What a writer is asked for."""

    path: Path  # where to write: a plain name in an empty folder
    final: Path | None  # where the file will end up; None for standard output
    layer: str
    changes: list[str] = field(default_factory=list)  # what the format could not hold as it was

    def note_columns(self, names: Iterable[str], change: str) -> None:
        if names := list(names):
            self.changes.append(f"{change} in {counted(len(names), 'column')} ({first_few(names)})")

    def note_features(self, rows: NDArray[Any], change: str) -> None:
        if rows.any():
            self.changes.append(f"{change} in {some_features(rows.nonzero()[0].tolist())}")


def feature_at(position: int) -> str:
    return f"feature {position} (counting from 0)"


def some_features(positions: list[int]) -> str:
    return f"{counted(len(positions), 'feature')} ({first_few(positions)})"


def unused(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number after it if it is taken in any letter case."""
    folded = {each.casefold() for each in taken}
    candidate, number = name, 0
    while candidate.casefold() in folded:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def distinct(names: list[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    taken, last, result = set(names), dict[str, int](), []
    for name in names:
        candidate = name
        if name in last:
            while candidate in taken:
                last[name] += 1
                candidate = f"{name}_{last[name]}"
            taken.add(candidate)
        last.setdefault(name, 0)
        result.append(candidate)
    return result


def named_columns(names: list[str], columns: list[Column], request: Request) -> dict[str, Column]:
    """Columns by name, from a format that lets two have the same one."""
    unique = distinct(names)
    if renamed := [new for old, new in zip(names, unique, strict=True) if old != new]:
        request.warn(f"repeated column names were numbered: {first_few(renamed)}")
    return dict(zip(unique, columns, strict=True))
