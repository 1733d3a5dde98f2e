"""A column of geometry: the one way that it travels, from a source to a result.

    positions  [ 7 0 -1 3 ... ]                     a row's place in the stores; -1 for no geometry
    stores     [ coordinates | WKB | Shapely ... ]  each keeps what it was given, Z and M too

Taking, joining and replacing rows only rearrange the positions. Shapely objects are made when
`shapely` is called, for those rows alone. The kernels are imported when they are first needed, as a
conversion between files mostly needs none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, Rows, firsts, offsets
from geoquad._cache import Cache
from geoquad._threads import ONE_THREAD, Pool, spans

if TYPE_CHECKING:
    from geoquad.geometry.coordinates import Coordinates
    from geoquad.geometry.parsed import Parsed

ROWS_AT_ONCE = 8192  # Shapely's converters are deaf to Ctrl-C


class Store(Protocol):
    def __len__(self) -> int: ...

    def shapely(self, rows: Ints) -> Geometries: ...

    def wkb(self, rows: Ints) -> pa.LargeBinaryArray: ...


class ShapelyStore:
    def __init__(self, geometries: Geometries) -> None:
        self.geometries = geometries

    def __len__(self) -> int:
        return len(self.geometries)

    def shapely(self, rows: Ints) -> Geometries:
        return self.geometries[rows]

    def wkb(self, rows: Ints) -> pa.LargeBinaryArray:
        encoded = shapely.to_wkb(self.geometries[rows], flavor="iso", byte_order=1)
        return pa.array(encoded, pa.large_binary())


class GeometryColumn:
    """Immutable, but for what it keeps once it has worked it out. Threads may share one."""

    def __init__(
        self, stores: Sequence[Store], positions: Ints | None = None, parsed: Parsed | None = None
    ) -> None:
        self._stores, self._starts = tuple(stores), offsets(np.array([*map(len, stores)], np.int64))
        self._positions = positions  # None for every geometry of the stores, in turn
        self._parsed, self.cache = parsed, Cache()

    @classmethod
    def from_shapely(cls, geometries: Geometries) -> GeometryColumn:
        return cls([ShapelyStore(geometries)])

    @classmethod
    def missing(cls, length: int) -> GeometryColumn:
        return cls([], np.broadcast_to(np.int64(-1), length))

    @classmethod
    def from_coordinates(cls, coordinates: Coordinates) -> GeometryColumn:
        from geoquad.geometry.stores import CoordinateStore

        return cls([CoordinateStore(coordinates)])

    @classmethod
    def from_wkb(
        cls, wkb: pa.Array, decode: Callable[[Ints], Geometries] | None = None
    ) -> GeometryColumn:
        """Parsed at once. `decode` gives the rows that the kernel rejects; by default GEOS does."""
        from geoquad.geometry.parsed import parse_wkb
        from geoquad.geometry.stores import WkbStore

        wkb = wkb.cast(pa.large_binary())
        wkb = wkb.combine_chunks() if isinstance(wkb, pa.ChunkedArray) else wkb
        parsed, rejected = parse_wkb(wkb)
        if parsed.exact.all():
            return cls([])._with_parsed(parsed)
        rest = np.flatnonzero(~parsed.exact)  # only these need their bytes kept
        store = WkbStore(wkb if len(rest) == len(wkb) else wkb.take(rest))
        column = cls([store], np.cumsum(~parsed.exact) - 1)._with_parsed(parsed)
        if not len(rejected):
            return column
        decoded = (decode or WkbStore(wkb).shapely)(rejected)
        return column.replaced(rejected, cls.from_shapely(decoded))

    @classmethod
    def concat(cls, columns: Sequence[GeometryColumn]) -> GeometryColumn:
        if len(columns) == 1:
            return columns[0]
        joined = cls._joined(columns)
        parsed = [column._parsed for column in columns if column._parsed is not None]
        if not parsed or len(parsed) < len(columns):
            return joined
        from geoquad.geometry.parsed import concat_parsed

        return joined._with_parsed(concat_parsed(parsed))

    @classmethod
    def gathered(cls, columns: Iterable[GeometryColumn], rows: int, size: int) -> GeometryColumn:
        """`concat` for columns that come one by one, and that would not fit in memory twice.

        `rows` are expected in all, and about `size` bytes.
        """
        from geoquad.geometry.parsed import gather_parsed

        rest = []

        def taken(column: GeometryColumn) -> Parsed:
            exact = (parsed := column.parse()).exact
            places = np.where(exact, -1, column._places())
            rest.append(cls.missing(len(column)) if exact.all() else column._pruned(places))
            return parsed

        parsed = gather_parsed(map(taken, columns), rows, size)
        return cls._joined(rest)._with_parsed(parsed)

    @classmethod
    def _joined(cls, columns: Sequence[GeometryColumn]) -> GeometryColumn:
        stores = [store for column in columns for store in column._stores]
        if not stores:
            return cls.missing(sum(map(len, columns)))
        if all(column._positions is None for column in columns):
            return cls(stores)
        shifts = offsets(np.array([column._starts[-1] for column in columns]))
        own = (column._places() for column in columns)
        shifted = [np.where(x < 0, -1, x + shift) for x, shift in zip(own, shifts, strict=False)]
        return cls(stores, np.concatenate(shifted))

    def _with_parsed(self, parsed: Parsed) -> GeometryColumn:
        """Rows that their coordinates stand for exactly are kept as those alone."""
        from geoquad.geometry.stores import CoordinateStore

        own = CoordinateStore(parsed.coordinates)
        if parsed.exact.all():
            return GeometryColumn([own], None, parsed)
        rest = self._pruned(np.where(parsed.exact, -1, self._places()))
        places = np.where(parsed.exact, rest._starts[-1] + np.arange(len(self)), rest._places())
        return GeometryColumn([*rest._stores, own], places, parsed)

    def _pruned(self, places: Ints) -> GeometryColumn:
        """The column of these places, without the stores that hold none of them."""
        store = np.searchsorted(self._starts, places, side="right")  # 0 for no geometry
        used = np.bincount(store, minlength=len(self._starts))[1:] > 0
        dropped = offsets(np.append(0, np.diff(self._starts) * ~used))
        stores = [each for each, is_used in zip(self._stores, used, strict=True) if is_used]
        return GeometryColumn(stores, places - dropped[store])

    def __len__(self) -> int:
        return int(self._starts[-1]) if self._positions is None else len(self._positions)

    def _places(self, rows: Rows = slice(None)) -> Ints:
        if self._positions is not None:
            return self._positions[rows]
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        return np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, np.int64)

    def take(self, rows: Rows) -> GeometryColumn:
        """Some rows, in any order."""
        if not (self._stores or isinstance(rows, slice) or rows.dtype == bool):
            return self.missing(len(rows))
        return GeometryColumn(self._stores, self._places(rows))

    def take_or_missing(self, rows: Ints) -> GeometryColumn:
        """The same, with no geometry for a row of -1."""
        return GeometryColumn(self._stores, np.append(self._places(), -1)[rows])

    def replaced(self, rows: Ints, new: GeometryColumn) -> GeometryColumn:
        """With other geometries in some rows. What is known of the rest is kept."""
        if not len(rows):
            return self
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        changed = self._joined([self, new]).take(order)
        if self._parsed is None:
            return changed
        from geoquad.geometry.parsed import spliced

        return changed._with_parsed(spliced(self._parsed, new.parse(), order))

    def without(self, rows: Mask) -> GeometryColumn:
        """With no geometry in some rows."""
        return self.replaced(np.flatnonzero(rows), self.missing(int(rows.sum())))

    def flat(self) -> GeometryColumn:
        """Without Z and M."""
        from geoquad.geometry.stores import FlatStore

        parsed = self.parse()._replace(has_z_or_m=np.zeros(len(self), bool))
        column = GeometryColumn([FlatStore(self)], None, parsed)
        column.cache = self.cache  # which holds only what depends on x and y
        return column

    def detached(self) -> GeometryColumn:
        """A copy that keeps no other geometry alive."""
        return self.from_shapely(self.shapely().copy()) if self.is_shapely else self.as_wkb()

    def as_wkb(self) -> GeometryColumn:
        from geoquad.geometry.stores import WkbStore

        return GeometryColumn([WkbStore(self.wkb())])

    @property
    def is_shapely(self) -> bool:
        """Whether `shapely` has nothing to make."""
        return all(isinstance(store, ShapelyStore) for store in self._stores)

    def _by_store(self, places: Ints) -> list[tuple[Store, Ints, Ints]]:
        """Tasks of a store, some of its own rows, and where those are among `places`."""
        store = np.searchsorted(self._starts, places, side="right") - 1
        small = np.int16 if len(self._stores) < 2**15 else np.int64  # which sorts by radix
        order = np.argsort(store.astype(small), stable=True)
        tasks = []
        for group in np.split(order, np.flatnonzero(firsts(store[order])))[1:]:
            if (k := store[group[0]]) >= 0:
                shares = (group[rows] for rows in spans(len(group), ROWS_AT_ONCE))
                tasks += [(self._stores[k], places[x] - self._starts[k], x) for x in shares]
        return tasks

    def shapely(self, rows: Rows = slice(None), pool: Pool = ONE_THREAD) -> Geometries:
        """Some rows as Shapely's geometries, or None. Of a slice it may be a view."""
        only = self._stores[0] if len(self._stores) == 1 else None
        if isinstance(only, ShapelyStore) and self._positions is None:
            return only.geometries[rows]
        places = self._places(rows)
        if isinstance(only, ShapelyStore) and places.min(initial=0) >= 0:
            return only.geometries[places]
        result, tasks = np.full(len(places), None), self._by_store(places)
        made = pool.map(lambda task: task[0].shapely(task[1]), tasks, "drawing")
        for (_, _, where), geometries in zip(tasks, made, strict=True):
            result[where] = geometries
        return result

    def wkb(self, pool: Pool = ONE_THREAD) -> pa.LargeBinaryArray:
        """Every row as little-endian ISO WKB, or null."""
        tasks, order = self._by_store(self._places()), np.full(len(self), -1)
        pieces = pool.map(lambda task: task[0].wkb(task[1]), tasks, "encoding")
        joined = pa.chunked_array(pieces, pa.large_binary()).combine_chunks()
        order[np.concatenate([order[:0], *(task[2] for task in tasks)])] = np.arange(len(joined))
        if (order == np.arange(len(self))).all():
            return joined
        return joined.take(pa.array(order, mask=order < 0))

    def parse(self, pool: Pool = ONE_THREAD, prove: bool = False) -> Parsed:
        """x and y as arrays, with each row's status. It is done once."""
        from geoquad.geometry import parsed, stores

        with self.cache.lock("parsed"):
            if self._parsed is None and self.is_shapely:
                self._parsed = parsed.parse_shapely(self.shapely(), pool, prove)
            only = self._stores[0] if len(self._stores) == 1 and self._positions is None else None
            if self._parsed is None and isinstance(only, stores.CoordinateStore):
                self._parsed = parsed.of_coordinates(only.coordinates)
            if self._parsed is None:
                self._parsed = self.from_wkb(self.wkb(pool)).parse()
            if prove:
                parsed.prove(self._parsed, pool, always=not self.is_shapely)
            return self._parsed

    @cached_property
    def boxes(self) -> Floats:
        """`shapely.bounds`."""
        if self._parsed is None and self.is_shapely:
            return np.asarray(shapely.bounds(self.shapely()))
        return self.parse().boxes

    @cached_property
    def types(self) -> Codes:
        """`shapely.get_type_id`."""
        if self._parsed is None and self.is_shapely:
            return np.asarray(shapely.get_type_id(self.shapely()), np.int8)
        return self.parse().types

    @cached_property
    def has_z_or_m(self) -> Mask:
        if self._parsed is None and self.is_shapely:
            return np.asarray(shapely.get_coordinate_dimension(self.shapely()) > 2)
        return self.parse().has_z_or_m
