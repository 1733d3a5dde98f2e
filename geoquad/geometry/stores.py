"""What a `GeometryColumn` keeps its geometries as, when they are not Shapely's."""

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Geometries, Ints, firsts
from geoquad._cache import Cache
from geoquad.geometry import wkb
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import Coordinates, geometries_of, select


class _MakingStore:
    """Makes each Shapely object once, since a large feature is asked for again and again."""

    def __init__(self, length: int) -> None:
        self._length, self._cache = length, Cache()

    def __len__(self) -> int:
        return self._length

    def _make(self, rows: Ints) -> Geometries:
        raise NotImplementedError

    def shapely(self, rows: Ints) -> Geometries:
        made, known = self._cache.get("made", self._nothing_made)
        new = np.sort(rows[~known[rows]])
        if len(new := new[firsts(new)]):
            made[new] = self._make(new)
            known[new] = True
        return made[rows]

    def _nothing_made(self) -> tuple[Geometries, np.ndarray]:
        return np.empty(self._length, object), np.zeros(self._length, bool)


class WkbStore(_MakingStore):
    def __init__(self, values: pa.LargeBinaryArray) -> None:
        super().__init__(len(values))
        self.values = values

    def _make(self, rows: Ints) -> Geometries:
        with np.errstate(invalid="ignore"):
            return np.asarray(shapely.from_wkb(self.wkb(rows).to_numpy(zero_copy_only=False)))

    def wkb(self, rows: Ints) -> pa.LargeBinaryArray:
        return self.values.take(rows)


class CoordinateStore(_MakingStore):
    def __init__(self, coordinates: Coordinates) -> None:
        super().__init__(len(coordinates.dimensions))
        self.coordinates = coordinates

    def _make(self, rows: Ints) -> Geometries:
        return geometries_of(select(self.coordinates, rows))

    def wkb(self, rows: Ints) -> pa.LargeBinaryArray:
        return wkb.write_wkb(self.coordinates, rows)


class FlatStore(_MakingStore):
    """Another column's geometries, without Z and M."""

    def __init__(self, column: GeometryColumn) -> None:
        super().__init__(len(column))
        self.column = column

    def _make(self, rows: Ints) -> Geometries:
        result = self.column.shapely(rows)
        deep = shapely.get_coordinate_dimension(result) > 2
        result[deep] = shapely.force_2d(result[deep])
        return result

    def wkb(self, rows: Ints) -> pa.LargeBinaryArray:
        given = self.column.take(rows).wkb()
        values, paths, _ = wkb.read_vertices(given)
        return wkb.replace_vertices(given, values, paths, np.zeros(len(rows), np.int8))
