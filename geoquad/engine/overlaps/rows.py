"""Overlaps as arrays, and what a caller asks of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.measure.rulers import Ruler
from geoquad.geometry.tolerance import AREA_TOLERANCE

# The first four are 1 if the left covers the right, plus 2 if the right covers the left.
RELATIONS = "partial", "contains", "within", "equal", "touches"
PARTIAL, CONTAINS, WITHIN, EQUAL, TOUCHES = range(5)


@dataclass(frozen=True)
class OverlapOptions:
    geometry: bool = True
    touching: bool = False
    min_area: float = 0.0
    min_width: float = 0.0  # needs `perimeters`
    perimeters: bool = False
    area_tolerance: float = AREA_TOLERANCE
    as_shapely: bool = False  # every piece will be needed as a Shapely object


class OverlapRows(NamedTuple):
    """One row for each overlap."""

    left: Ints
    right: Ints
    relation: Codes
    dimension: Codes  # of the overlap
    size: Floats  # its area, length or count of points
    perimeter: Floats  # of an area, where it is wanted
    geometry: GeometryColumn

    def take(self, rows: Ints | Mask) -> "OverlapRows":
        return OverlapRows._make([*(x[rows] for x in self[:-1]), self.geometry.take(rows)])

    def with_values(self, column: str, rows: Ints | slice, values: Any) -> "OverlapRows":
        """With new values in some rows of a column, or by a slice in all. It may be in place."""
        if not isinstance(rows, slice):
            values, new = np.require(getattr(self, column), requirements="W"), values
            values[rows] = new
        return self._replace(**{column: values})

    def swapped(self) -> "OverlapRows":
        """The same overlaps, seen from the right."""
        mirror = np.array([PARTIAL, WITHIN, CONTAINS, EQUAL, TOUCHES], np.int8)
        return self._replace(left=self.right, right=self.left, relation=mirror[self.relation])


def overlap_rows(
    left: Ints,
    right: Ints,
    relation: ArrayLike,
    dimension: ArrayLike,
    size: ArrayLike = np.nan,
    perimeter: ArrayLike = np.nan,
    geometry: GeometryColumn | None = None,
) -> OverlapRows:
    """Rows, from arrays or from values that hold for all of them."""
    columns = (relation, np.int8), (dimension, np.int8), (size, float), (perimeter, float)
    full = (np.broadcast_to(np.asarray(values, kind), len(left)) for values, kind in columns)
    shapes = GeometryColumn.missing(len(left)) if geometry is None else geometry
    return OverlapRows._make([left, right, *full, shapes])


def no_rows() -> OverlapRows:
    return overlap_rows(np.empty(0, np.int64), np.empty(0, np.int64), PARTIAL, 0)


def measured_rows(
    left: Ints,
    right: Ints,
    relation: ArrayLike,
    geometry: Geometries,
    ruler: Ruler,
    options: OverlapOptions,
) -> OverlapRows:
    """Rows for overlaps that Shapely built. None of them is a collection, or empty."""
    coordinates, every = coordinates_of(geometry), np.arange(len(left))
    perimeter = ruler.lengths(coordinates, every) if options.perimeters and len(left) else np.nan
    column = GeometryColumn.from_shapely(geometry) if options.geometry else None
    size = ruler.sizes(coordinates, every)
    return overlap_rows(left, right, relation, coordinates.dimensions, size, perimeter, column)


def concat_rows(parts: Sequence[OverlapRows]) -> OverlapRows:
    parts = [part for part in parts if len(part.left)]
    if len(parts) == 1:
        return parts[0]
    *columns, geometry = zip(*parts or [no_rows()], strict=True)
    return OverlapRows._make([*map(np.concatenate, columns), GeometryColumn.concat(geometry)])


def relation_of(covers: Codes | Mask) -> Codes:
    """From `(n, 2)` flags: whether the left covers the right, and the right the left."""
    return (covers[:, 0] + 2 * covers[:, 1]).astype(np.int8)
