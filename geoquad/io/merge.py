"""Several files as one layer: the union of their columns, in one CRS."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geoquad.crs.identify import crs_name, same_crs
from geoquad.errors import CRSError, OptionError, counted, first_few
from geoquad.io import georef
from geoquad.io.columns import (
    EXACT_INTEGERS,
    as_json,
    as_text,
    is_number,
    is_text,
    plain_typed,
    repeated,
    type_name,
)
from geoquad.io.dataset import Column, Dataset, JsonObject, Request, unused

SOURCE_FILE = "source_file"


@dataclass
class _SeenColumn:
    """What the files have under one name."""

    # For each type that holds any value: an empty column of it, and the first file that has it.
    kinds: dict[tuple[pa.DataType, bool], tuple[Column, str]] = field(default_factory=dict)
    blank: Column | None = None  # for when none holds any
    is_exact: bool = True  # a float would hold each of its integers
    is_far: bool = False  # it has a time that nanoseconds cannot count to
    is_fine: bool = False  # and one that microseconds cannot hold
    batches: int = 0
    as_ids: int = 0  # in so many batches, it is the features' ids
    sparse: bool = True  # no null in it was written as one
    had_integers: bool = False
    whole: bool = True  # no whole number in it was written as a float


class Merger:
    """Is shown every batch, and then makes each fit the others."""

    def __init__(self, labels: dict[str, str], labelled: bool) -> None:
        """`labels` has each file's, by its name. If `labelled`, they are a column."""
        self._labels, self._labelled = labels, labelled
        self._columns: dict[str, _SeenColumn] = defaultdict(_SeenColumn)
        self._crs: dict[str, CRS | None] = {}  # of each file that has coordinates
        self._any_crs: CRS | None = None
        self._members: list[JsonObject] = []
        self._parquet: list[JsonObject] = []  # of each batch that has coordinates
        self._of_features: dict[str, None] = {}
        self._spatial, self._states_crs = False, True
        self._settled: dict[str, Column] = {}
        self._id: str | None = None
        self.crs: CRS | None = None

    def see(self, data: Dataset, request: Request, is_footer: bool = False) -> None:
        """A batch that `is_footer` has no rows, and stands for any values of its types."""
        untyped = {name for name, x in data.columns.items() if pa.types.is_null(x.values.type)}
        self._make_plain(data, request)
        for name, column in data.columns.items():
            seen, label = self._columns[name], self._labels[request.name]
            self._see_column(seen, column, label)
            seen.as_ids += name == data.id
            if is_footer and name not in untyped:
                seen.kinds.setdefault((column.values.type, column.json), (column, label))
                seen.sparse, seen.whole = seen.sparse and column.sparse, seen.whole and column.whole
                seen.had_integers |= column.whole
        if data.has_geometry:
            self._spatial, self._any_crs = True, self._any_crs or data.crs
            if data.skipped if is_footer else _has_coordinates(data):
                self._crs[request.name] = data.crs
                self._parquet += [data.parquet] * (data.parquet not in self._parquet[-1:])
                self._states_crs &= data.states_crs
        members = {k: x for k, x in data.members.items() if k not in ("bbox", "name")}
        self._members += [members] * (members not in self._members[-1:])
        self._of_features |= dict.fromkeys(data.feature_members)

    def _make_plain(self, data: Dataset, request: Request) -> None:
        data.columns = {name: _plain(column) for name, column in data.columns.items()}
        if self._labelled and SOURCE_FILE in data.columns:
            renamed = unused(SOURCE_FILE, data.columns)
            data.columns = {renamed if k == SOURCE_FILE else k: x for k, x in data.columns.items()}
            request.warn(f"its own {SOURCE_FILE} is in the column {renamed!r}")

    @property
    def agrees(self) -> bool:
        """Whether the columns' types can be settled with no look at their values."""
        kinds = ([kind for kind, _ in seen.kinds] for seen in self._columns.values())
        return all(len(x) < 2 or all(map(pa.types.is_signed_integer, x)) for x in kinds)

    def is_like_the_first(self, crs: CRS | None) -> bool:
        return same_crs(crs, next(iter(self._crs.values()), crs))

    def is_in_its_crs(self, name: str) -> bool:
        return same_crs(self._crs.get(name, self.crs), self.crs)

    def for_file(self, name: str) -> "Merger":
        """Once it is settled: a small copy, to fit that file's batches."""
        small = copy(self)
        small._labels, small._crs = (
            {name: self._labels[name]},
            {name: self._crs.get(name, self.crs)},
        )
        return small

    @staticmethod
    def _see_column(seen: _SeenColumn, column: Column, label: str) -> None:
        values, empty = column.values, replace(column, values=pa.nulls(0, column.values.type))
        seen.batches += 1
        seen.sparse = seen.sparse and (column.sparse or not values.null_count)
        seen.blank = seen.blank or empty
        if values.null_count == len(values):
            return
        seen.kinds.setdefault((values.type, column.json), (empty, label))
        seen.had_integers |= column.whole or pa.types.is_integer(values.type)
        if pa.types.is_integer(values.type):
            numbers = np.asarray(values.drop_null())
            reach = max(int(numbers.max()), -int(numbers.min()))
            seen.is_exact = seen.is_exact and reach <= EXACT_INTEGERS
        elif pa.types.is_floating(values.type):
            numbers = np.asarray(values)
            seen.whole = seen.whole and (column.whole or not (numbers == np.floor(numbers)).any())
        elif pa.types.is_timestamp(values.type):
            times = np.asarray(values.drop_null())
            coarse = times.astype("M8[us]")
            seen.is_far |= bool((np.abs(coarse.view(np.int64)) >= 2**63 // 1000).any())
            seen.is_fine |= bool((coarse != times).any())

    def settle(
        self, wanted: Iterable[str] | None, reprojects: bool, has_box: bool
    ) -> Iterator[str]:
        """Yields the warnings. `reprojects` says that the caller will bring all to another CRS."""
        yield from self._settle_crs(reprojects, has_box)
        retyped = []
        for name, seen in self._columns.items():
            self._settled[name] = column = _common(seen)
            types = {_type_of(each): label for each, label in seen.kinds.values()}
            changed = len(types) > 1 or (types and _type_of(column) not in types)
            if changed and (wanted is None or name in wanted):
                before = " and ".join(f"{word} in {label}" for word, label in types.items())
                retyped.append(f"{name!r} is {before}, and became {_type_of(column)}")
        if retyped:
            yield f"The files differ in {counted(len(retyped), 'type')}: {first_few(retyped)}."
        ids = {name: seen for name, seen in self._columns.items() if seen.as_ids}
        if len(ids) == 1 and all(each.as_ids == each.batches for each in ids.values()):
            self._id = next(iter(ids))
        elif ids:
            names = first_few(ids)
            yield f"The files differ in their features' ids, so those are columns: {names}."
        shared = _shared(self._members)
        if lost := dict.fromkeys(k for each in self._members for k in each if k not in shared):
            yield f"Foreign members that the files do not share were left out: {first_few(lost)}."
        if "epoch" not in _shared(self._parquet) and any("epoch" in x for x in self._parquet):
            yield "The files differ in their coordinates' epoch, so the result names none."

    def _settle_crs(self, reprojects: bool, has_box: bool) -> Iterator[str]:
        first, self.crs = next(iter(self._crs.items()), ("", self._any_crs))
        others = [name for name, crs in self._crs.items() if not same_crs(crs, self.crs)]
        if not others:
            return
        self._parquet.append({})  # neither edges nor an epoch outlast reprojection
        if bare := [name for name, crs in self._crs.items() if crs is None]:
            raise CRSError(
                f"{first_few(bare)}: no CRS is named, so it cannot be merged with files that have "
                "one. Say what the coordinates are with --crs."
            )
        if has_box:
            raise OptionError(
                f"bbox is in the sources' coordinates, but {first} is in {crs_name(self.crs)} and "
                f"{others[0]} in {crs_name(self._crs[others[0]])}. Merge them first."
            )
        if not reprojects:
            yield (
                f"Reprojected {counted(len(others), 'file')} ({first_few(others)}) to "
                f"{crs_name(self.crs)}, the CRS of {first}. convert --to-crs chooses another."
            )

    def fit(self, data: Dataset, request: Request) -> None:
        """Give a batch the columns of all. It stays in its own CRS."""
        self._make_plain(data, request)
        data.columns = {
            key: _cast(data.columns.get(key), like, data.length)
            for key, like in self._settled.items()
        }
        if self._labelled:
            data.columns[SOURCE_FILE] = Column(repeated(self._labels[request.name], data.length))
        if self._spatial and not data.has_geometry:
            data.geometry = data.shapes
        data.crs, parquet = self._crs.get(request.name, self.crs), _shared(self._parquet)
        if data.parquet.get("edges") != parquet.get("edges"):
            georef.follow_geodesics(data, request)
        data.id, data.members, data.attrs = self._id, _shared(self._members), {}
        data.parquet, data.feature_members = parquet, list(self._of_features)
        data.states_crs = self._states_crs and self.crs is not None


def _has_coordinates(data: Dataset) -> bool:
    if data.wkb is not None:
        return bool(data.wkb.null_count < data.length)
    return not shapely.is_missing(data.geometry).all()


def _shared(mappings: list[JsonObject]) -> JsonObject:
    first, *others = mappings or [{}]
    return {k: x for k, x in first.items() if all(k in y and y[k] == x for y in others)}


def _plain(column: Column) -> Column:
    column = plain_typed(column)
    if is_text(column.values.type):
        return replace(column, values=column.values.cast(pa.large_string()))
    return column


def _type_of(column: Column) -> str:
    return "mixed" if column.json else type_name(column)


def _common(seen: _SeenColumn) -> Column:
    """An empty column of the type that holds every file's values. JSON text holds any."""
    columns = [column for column, _ in seen.kinds.values()]
    types, json = [each.values.type for each in columns], any(each.json for each in columns)
    kind: pa.DataType | None = None
    if len(columns) < 2:
        only = columns[0] if columns else seen.blank
        assert only is not None
        kind, json = only.values.type, only.json
    elif all(map(pa.types.is_integer, types)):
        kind = pa.int64() if seen.is_exact or pa.uint64() not in types else None
    elif all(map(is_number, types)):
        kind = pa.float64() if seen.is_exact else None
    elif all(map(pa.types.is_timestamp, types)) and len({bool(x.tz) for x in types}) == 1:
        zones, units = {each.tz for each in types}, {each.unit for each in types}
        unit = next(each for each in ("ns", "us", "ms", "s") if each in units)
        zone = zones.pop() if len(zones) == 1 else "UTC"
        kind = pa.timestamp("us" if seen.is_far and unit == "ns" else unit, zone)
        if seen.is_far and seen.is_fine:
            kind = pa.large_string()
    elif not json and any(map(is_text, types)) and not any(map(pa.types.is_nested, types)):
        kind = pa.large_string()
    if kind is None:
        kind, json = pa.large_string(), True
    whole = seen.whole and seen.had_integers and pa.types.is_floating(kind)
    return Column(pa.nulls(0, kind), json, seen.sparse, whole)


def _cast(column: Column | None, like: Column, length: int) -> Column:
    if column is None or column.values.null_count == length:
        return replace(like, values=pa.nulls(length, like.values.type))
    if like.json and not column.json:
        column = as_json(column)
    elif is_text(like.values.type):
        column = as_text(column)
    return replace(like, values=column.values.cast(like.values.type))
