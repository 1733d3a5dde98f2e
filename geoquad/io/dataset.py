"""What readers and writers hand one another."""

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geoquad._arrays import Box, Floats, Geometries, Ints, Mask, Rows, bitmap
from geoquad._threads import spans
from geoquad.errors import GeoquadError, OptionError, ReadError, first_few, warn
from geoquad.io.tally import Tally

BATCH = 8192  # rows to a library call: few enough that Ctrl-C is seen between calls
STREAM = 32_768  # the most rows in a batch that is parsed from text
ARROW_ROWS = 131_072  # and in any other, where a row costs far less
STREAM_BYTES = 2**24  # and about how large one may be
SKIP = "skip such features with --invalid skip (invalid= in Python)"
AGAIN = "Copy or export it again"
MOST_LISTED = 30  # layers or columns in a message

# What they hold is as a file had it, so each reader checks the members that it uses.
JsonObject = dict[str, Any]
JsonArray = list[Any]
Json = JsonObject | JsonArray | str | float | None


def batch_bytes(batch: pa.RecordBatch) -> int:
    """pyarrow 21 has no `nbytes` for views, in which Polars holds all its text and WKB."""
    return int(pa.ipc.get_record_batch_size(batch))


def batch_rows(rows: int, size: float) -> int:
    """How many rows make a batch, if so many have this many bytes."""
    return min(max(int(STREAM_BYTES * rows // max(size, 1)), 1), ARROW_ROWS)


class Skipped(NamedTuple):
    """Rows that were not read, since they cannot matter."""

    rows: int
    extent: Floats
    types: frozenset[str]  # as in GeoParquet's `geometry_types`; empty if they are not known
    with_nulls: frozenset[str] = frozenset()  # columns whose dtype a missing value there changes


ArrowArray: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class Column:
    values: ArrowArray
    json: bool = False  # each value is JSON text, since no Arrow type holds them all
    sparse: bool = False  # a null stands for a property that its feature doesn't have
    whole: bool = False  # the whole numbers among these floats were written as integers


@dataclass
class Dataset:
    """A layer, or a batch of its rows."""

    length: int
    columns: dict[str, Column]
    geometry: Geometries | None  # None for a plain table, or while it is `wkb`
    crs: CRS | None = None
    # What coordinates are taken for when no CRS is stated.
    default: Literal["lon/lat", "lon/lat if it fits", "unknown"] = "unknown"
    axes: tuple[str, ...] = ()  # the columns of x and y that its points were made from
    id: str | None = None  # the column that holds the features' ids
    members: JsonObject = field(default_factory=dict)  # a collection's foreign members
    feature_members: list[str] = field(default_factory=list)  # the names of its features' own
    attrs: JsonObject = field(default_factory=dict)  # the frame's attrs["geoquad"]
    originals: list[bytes] | None = None  # GeoJSON features as written, in place of `columns`
    is_redrawn: bool = False  # `geometry` has been changed since it was read
    parquet: JsonObject = field(default_factory=dict)  # GeoParquet's `edges` and `epoch`
    wkb: ArrowArray | None = None  # the geometry as Arrow binary, for whoever needs it to decode
    rows: Ints | None = None  # each feature's position in its file, if not 0, 1, 2, ...
    is_part: bool = False  # a text file has other batches, whose coordinates may fit better
    own_winding: bool = True  # the direction of its rings is the user's, and not a format's
    xy: Floats | None = None  # the points of `wkb`, where they were made from columns
    rows_in_file: int | None = None  # as its header says
    # The columns that pandas is to take for an index, with the names of its levels.
    index: dict[str, str | None] = field(default_factory=dict)
    # A `Scan` sets these.
    name: str = ""  # of its file, for messages
    first: int = 0  # the whole source's number for its file's row 0
    states_crs: bool = False
    stored: list[str] = field(default_factory=list)  # all the source's columns, read or not
    unreadable: dict[int, str] = field(default_factory=dict)  # why, by position in this batch
    skipped: Skipped | None = None

    @property
    def has_geometry(self) -> bool:
        return self.geometry is not None or self.wkb is not None

    @property
    def shapes(self) -> Geometries:
        """Its decoded geometry, all missing if it has none."""
        return np.full(self.length, None) if self.geometry is None else self.geometry

    @property
    def places(self) -> Ints:
        """Where each feature is in its file."""
        return np.arange(self.length) if self.rows is None else self.rows

    @property
    def stored_names(self) -> dict[str, str]:
        """What its columns are called in a table whose geometry is called "geometry"."""
        return {
            name: unused(name, self.columns) if name == "geometry" and self.has_geometry else name
            for name in self.columns
        }

    @property
    def nbytes(self) -> int:
        """About the size of its attributes and geometry."""
        size: int = sum(column.values.nbytes for column in self.columns.values())
        if self.geometry is not None:
            return size + 16 * int(shapely.get_num_coordinates(self.geometry).sum())
        return size + (0 if self.wkb is None else int(self.wkb.nbytes))

    def positions(self, rows: Rows | list[int]) -> list[int]:
        """The `places` of some features."""
        return self.places[rows].tolist()

    def feature(self, row: int | np.integer) -> str:
        return feature_at(int(row if self.rows is None else self.rows[row]))

    def keep(self, mask: Mask) -> None:
        """Leave only the rows of this mask."""
        self.rows, self.length = self.places[mask], int(mask.sum())
        # `pa.array` would import pandas.
        bits = pa.Array.from_buffers(pa.bool_(), len(mask), [None, pa.py_buffer(bitmap(mask))])
        self.columns = {
            k: replace(x, values=pickable(x.values).filter(bits)) for k, x in self.columns.items()
        }
        self.originals = self.originals and list(compress(self.originals, mask))
        self.geometry = None if self.geometry is None else self.geometry[mask]
        self.wkb = None if self.wkb is None else self.wkb.filter(bits)
        self.xy = None if self.xy is None else self.xy[mask]

    def sliced(self, rows: slice) -> "Dataset":
        columns = {name: replace(x, values=x.values[rows]) for name, x in self.columns.items()}
        some = replace(self, length=rows.stop - rows.start, columns=columns)
        for name in ("geometry", "wkb", "xy", "rows", "originals"):
            if (values := getattr(self, name)) is not None:
                setattr(some, name, values[rows])
        some.skipped = None if rows.start else self.skipped
        unreadable = self.unreadable.items()
        some.unreadable = {k - rows.start: x for k, x in unreadable if rows.start <= k < rows.stop}
        return some

    def split(self, rows: int) -> Iterator["Dataset"]:
        """At least one part, of at most so many rows."""
        return map(self.sliced, spans(self.length, rows))

    def redraw(self, geometry: Geometries | None) -> None:
        """Give it other shapes, which the boxes in the file no longer describe."""
        self.geometry, self.is_redrawn = geometry, True
        self.forget_box()

    def forget_box(self) -> None:
        self.members = {key: each for key, each in self.members.items() if key != "bbox"}


def pickable(values: pa.Array) -> pa.Array:
    """In a type whose rows Arrow can pick, as it cannot those of a view."""
    if pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if pa.types.is_binary_view(values.type) else values


def chained(arrays: Sequence[ArrowArray]) -> pa.ChunkedArray:
    chunks = [chunk for each in arrays for chunk in getattr(each, "chunks", [each])]
    return pa.chunked_array(chunks, arrays[0].type)


def concatenated(batches: list[Dataset]) -> Dataset:
    """A reader's batches as one. All have the same columns, of the same types."""
    if batches[0].wkb is None and len(batches) == 1:
        return batches[0]

    first, columns = batches[0], {}
    for name, column in first.columns.items():
        pieces = [each.columns[name] for each in batches]
        values, json = chained([x.values for x in pieces]), all(x.json for x in pieces)
        columns[name] = replace(column, values=values, json=json)
    wkb = None if first.wkb is None else chained([each.wkb for each in batches])
    whole = replace(first, length=sum(x.length for x in batches), columns=columns, wkb=wkb)
    starts = accumulate((x.length for x in batches), initial=0)
    places = zip(starts, batches, strict=False)
    whole.unreadable = {k + row: why for k, x in places for row, why in x.unreadable.items()}
    for name in "geometry", "xy", "rows":
        if getattr(first, name) is not None:
            arrays = (getattr(each, name) for each in batches)
            setattr(whole, name, np.concatenate([x for x in arrays if x is not None]))
    return whole


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    name: str  # the source, as messages name it
    path: Path = Path()
    scratch: Path = Path()  # a private folder with a plain name
    layer: str | None = None
    encoding: str | None = None
    columns: list[str] | None = None  # a reader may leave the others empty
    has_crs: bool = False  # the caller gave a CRS, so one that cannot be understood is no error
    for_analysis: bool = False  # metrics will come of it, so what is in doubt is an error
    shares_crs: bool = False  # the caller's CRS may be meant for another file
    verbatim: bool = False  # the target is GeoJSON, so `originals` serve best
    geometry_columns: tuple[Hashable, ...] = ()  # a table's x and y, or its column of geometries
    lenient: bool = False  # a geometry that cannot be read is null, and is listed in `unreadable`
    unreadable: dict[int, str] = field(default_factory=dict)
    said: set[str] = field(default_factory=set)
    compared: tuple[str, ...] = ()  # the columns of a `where`, which are wanted too
    streamed: bool = False  # a text format is to come in many batches, and not in one
    eager: bool = False  # and as soon as may be, though only the last has all the `members`
    first: int = 0  # the position in the file of the row that `refuse` and `note` call 0
    tally: Tally = field(default_factory=Tally)
    progress: Callable[[int], None] = lambda count: None  # told how many features have been read
    stream: Callable[[], Any] | None = None  # a file, Arrow reader or frame, in place of `path`
    # Hints. A reader that leaves rows out gives the rest their `rows`, and says so in `skipped`.
    bbox: Box | None = None
    choose: Callable[[Any], Mask] | None = None  # which of Parquet's `RowGroups` to read
    rows: range | None = None  # no hint: the only ones to read or tell of. See `io/split`

    def private_path(self, suffix: str = "") -> Path:
        """Where a file may be put, in a new folder."""
        return Path(tempfile.mkdtemp(dir=self.scratch)) / f"data{suffix}"

    def is_full(self, rows: int, size: int) -> bool:
        """Whether this many rows, of this many bytes, make a batch."""
        return self.streamed and (rows >= STREAM or size >= STREAM_BYTES)

    def refuse(self, row: int, fault: str, kind: type[GeoquadError] = ReadError) -> None:
        """Raise for one feature's geometry, unless such are to be skipped."""
        if not self.lenient:
            raise kind(f"{fault}, or {SKIP}")
        self.unreadable.setdefault(self.first + row, fault.partition(". ")[0])

    def warn(self, message: str) -> None:
        """Once, however many batches have cause to."""
        if (message := f"{self.name}: {message}.") not in self.said:
            self.said.add(message)
            warn(message)

    def note(self, message: str, rows: Sequence[int], example: str = "") -> None:
        """Warn of some features, as in `Tally.add`: now, or in a stream at `report`."""
        self.tally.add(message, [self.first + row for row in rows], example)
        if not self.streamed:
            self.report()

    def report(self) -> None:
        for message in self.tally.messages():
            self.warn(message)

    def wants(self, column: str) -> bool:
        """Whether a column is asked for, be it under the number that a clash of names adds."""
        if self.columns is None:
            return True
        spellings = [(column, str(name)) for name in (*self.columns, *self.geometry_columns)]
        spellings += [(column.lower(), name.lower()) for name in self.compared]
        return any(own in (name, name.rpartition("_")[0]) for own, name in spellings)


def geometry_names(xy: object, column: Hashable) -> tuple[Hashable, ...]:
    """`Request.geometry_columns`, from the options `xy` and `geometry_column`."""
    if xy is None:
        return () if column is None else (column,)
    if column is not None:
        raise OptionError("give xy or geometry_column, not both.")
    if not isinstance(xy, tuple | list) or len(xy) != 2 or xy[0] == xy[1]:
        raise OptionError(f"xy must name two columns, x first, such as ('lon', 'lat'), not {xy!r}.")
    return tuple(xy)


def feature_at(position: int) -> str:
    return f"feature {position} (counting from 0)"


def damaged(cause: object) -> ReadError:
    return ReadError(f"it is damaged or cut short ({cause}). {AGAIN}")


def no_column(name: object, columns: Iterable[object]) -> OptionError:
    there = first_few(columns, MOST_LISTED) or "none"
    return OptionError(f"it has no column {name!r}. Its columns are: {there}")


def unused(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number after it if it is taken in any letter case."""
    folded = {each.casefold() for each in taken}
    candidate, number = name, 0
    while candidate.casefold() in folded:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def unique_names(names: list[str]) -> list[str]:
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
    unique = unique_names(names)
    if renamed := [new for old, new in zip(names, unique, strict=True) if old != new]:
        request.warn(f"repeated column names were numbered: {first_few(renamed)}")
    return dict(zip(unique, columns, strict=True))
