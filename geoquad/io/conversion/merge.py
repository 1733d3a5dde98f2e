"""Several files as one layer: the union of their columns, in one CRS."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad.crs.identify import crs_name, same_crs
from geoquad.errors import CRSError, OptionError, counted, first_few, warn
from geoquad.io import georef
from geoquad.io.columns import (
    EXACT_INTEGERS,
    as_json,
    as_text,
    is_number,
    is_text,
    simplified,
    type_name,
)
from geoquad.io.dataset import Column, Dataset, Request, unused
from geoquad.io.wkb import nulls

SOURCE_FILE = "source_file"


@dataclass
class _Seen:
    """What the files have under one name."""

    # For each type that holds any value: an empty column of it, and the first file that has it.
    kinds: dict[tuple[Any, bool], tuple[Column, str]] = field(default_factory=dict)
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

    def __init__(self) -> None:
        self._columns: dict[str, _Seen] = defaultdict(_Seen)
        self._crs: dict[str, Any] = {}  # of each file that has coordinates
        self._any_crs: Any = None
        self._members: list[dict[str, Any]] = []
        self._parquet: list[dict[str, Any]] = []  # of each batch that has coordinates
        self._of_features: dict[str, None] = {}
        self._spatial = False
        self._settled: dict[str, Column] = {}
        self._id: str | None = None
        self.crs: Any = None

    def see(self, data: Dataset, label: str, request: Request) -> None:
        """Also gives the batch its `source_file`."""
        if SOURCE_FILE in data.columns:
            moved = unused(SOURCE_FILE, data.columns)
            data.columns = {moved if k == SOURCE_FILE else k: x for k, x in data.columns.items()}
            request.warn(f"its own {SOURCE_FILE} is in the column {moved!r}")
        for name, column in data.columns.items():
            data.columns[name] = column = _plain(column)
            self._see_column(self._columns[name], column, label)
            self._columns[name].as_ids += name == data.id
        label_cell = pa.scalar(label, pa.large_string())
        data.columns[SOURCE_FILE] = Column(pa.repeat(label_cell, data.length))
        if data.geometry is not None:
            self._spatial, self._any_crs = True, self._any_crs or data.crs
            if not shapely.is_missing(data.geometry).all():
                self._crs[request.name] = data.crs
                self._parquet.append(data.parquet)
        members = {k: x for k, x in data.members.items() if k not in ("bbox", "name")}
        self._members += [members] * (members not in self._members[-1:])
        self._of_features |= dict.fromkeys(data.feature_members)

    @staticmethod
    def _see_column(seen: _Seen, column: Column, label: str) -> None:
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

    def settle(self, wanted: Iterable[str] | None, is_moved: bool, has_box: bool) -> None:
        """`is_moved` says that the caller has a CRS of its own to bring all to."""
        self._settle_crs(is_moved, has_box)
        retyped = []
        for name, seen in self._columns.items():
            self._settled[name] = column = _common(seen)
            types = {_word(each): label for each, label in seen.kinds.values()}
            changed = len(types) > 1 or (types and _word(column) not in types)
            if changed and (wanted is None or name in wanted):
                before = " and ".join(f"{word} in {label}" for word, label in types.items())
                retyped.append(f"{name!r} is {before}, and became {_word(column)}")
        if retyped:
            warn(f"The files differ in {counted(len(retyped), 'type')}: {first_few(retyped)}.")
        ids = {name: seen for name, seen in self._columns.items() if seen.as_ids}
        if len(ids) == 1 and all(each.as_ids == each.batches for each in ids.values()):
            self._id = next(iter(ids))
        elif ids:
            warn(
                f"The files differ in their features' ids, so those are columns: {first_few(ids)}."
            )
        shared = _shared(self._members)
        if lost := dict.fromkeys(k for each in self._members for k in each if k not in shared):
            warn(f"Foreign members that the files do not share were left out: {first_few(lost)}.")
        if "epoch" not in _shared(self._parquet) and any("epoch" in x for x in self._parquet):
            warn("The files differ in their coordinates' epoch, so the result names none.")

    def _settle_crs(self, is_moved: bool, has_box: bool) -> None:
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
        if not is_moved:
            warn(
                f"Reprojected {counted(len(others), 'file')} ({first_few(others)}) to "
                f"{crs_name(self.crs)}, the CRS of {first}. Choose another with --to-crs."
            )

    def fitted(self, batches: Iterable[Dataset], name: str) -> Iterator[Dataset]:
        """The batches of the file of this name. Each stays in its own CRS."""
        members, parquet = _shared(self._members), _shared(self._parquet)
        for data in batches:
            columns = {
                key: _cast(data.columns.get(key), like, data.length)
                for key, like in self._settled.items()
            }
            data.columns = columns | {SOURCE_FILE: data.columns[SOURCE_FILE]}
            if self._spatial and data.geometry is None:
                data.geometry = nulls(data.length)
            data.crs = self._crs.get(name, self.crs)
            if data.parquet.get("edges") != parquet.get("edges"):
                georef.follow_geodesics(data, Request(name, Path(), Path()))
            data.id, data.members, data.attrs, data.parquet = self._id, members, {}, parquet
            data.feature_members = list(self._of_features)
            yield data


def _shared(mappings: list[dict[str, Any]]) -> dict[str, Any]:
    first, *others = mappings or [{}]
    return {k: x for k, x in first.items() if all(k in y and y[k] == x for y in others)}


def _plain(column: Column) -> Column:
    column = simplified(column)
    if is_text(column.values.type):
        return replace(column, values=column.values.cast(pa.large_string()))
    return column


def _word(column: Column) -> str:
    return "mixed" if column.json else type_name(column)


def _common(seen: _Seen) -> Column:
    """An empty column of the type that holds every file's values. JSON text holds any."""
    columns = [column for column, _ in seen.kinds.values()]
    types, json = [each.values.type for each in columns], any(each.json for each in columns)
    kind: Any = None
    if len(columns) < 2:
        only: Any = columns[0] if columns else seen.blank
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
