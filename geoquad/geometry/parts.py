"""Take multi-part geometries apart and put them together, whole arrays at a time."""

from collections.abc import Callable

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked

# Shapely's type ids.
POINT, LINE, RING, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(8)
NOTHING = -1  # the dimension of a missing or empty geometry
# By type id; the last entry is for -1, a missing geometry.
DIMENSION_OF_TYPE = np.array([0, 1, 1, 2, 0, 1, 2, NOTHING, NOTHING], np.int8)

MULTI = shapely.multipoints, shapely.multilinestrings, shapely.multipolygons


def explode(geometries: Geometries) -> tuple[Geometries, Ints]:
    """The single parts that are not empty, however deeply nested, and whose each is."""
    parts, owner = shapely.get_parts(geometries, return_index=True)
    while (shapely.get_type_id(parts) > POLYGON).any():
        parts, outer = shapely.get_parts(parts, return_index=True)
        owner = owner[outer]
    real = ~shapely.is_empty(parts)
    return parts[real], owner[real]


def shapely_edges(geometries: Geometries) -> tuple[Floats, Ints, Ints]:
    """The vertices of lines and rings, the first vertex of each edge, and whose each edge is."""
    singles, owner = explode(geometries)
    rings, polygon = shapely.get_rings(singles, return_index=True)
    lines = shapely.get_dimensions(singles) == 1
    xy, path = shapely.get_coordinates(np.concatenate([rings, singles[lines]]), return_index=True)
    edge = np.flatnonzero(path[1:] == path[:-1])
    return xy, edge, np.concatenate([owner[polygon], owner[lines]])[path[edge]]


def collect(parts: Geometries, owner: Ints, count: int) -> Geometries:
    """Each owner's parts, all of one dimension, as one geometry; None if it has none.

    `owner` is sorted.
    """
    result = np.full(count, None)
    several = np.bincount(owner, minlength=count)[owner] > 1
    result[owner[~several]] = parts[~several]
    dimensions = shapely.get_dimensions(parts)
    for dimension, multi in enumerate(MULTI):
        these = several & (dimensions == dimension)
        if these.any():
            multi(parts[these], indices=owner[these], out=result)
    return result


def bundled(
    geometries: Geometries,
    owner: Ints,
    count: int,
    make: Callable[..., Geometries] = shapely.geometrycollections,
) -> Geometries:
    """Each owner's geometries as a collection; None if it has none."""
    result, order = np.full(count, None), np.argsort(owner, kind="stable")
    if len(order):
        make(geometries[order], indices=owner[order], out=result)
    return result


def of_dimension(geometries: Geometries, dimension: int) -> Geometries:
    """Each geometry's parts of one dimension, or None."""
    result = highest(geometries) if dimension == 2 else _filtered(geometries, dimension)
    result[shapely.get_dimensions(result) != dimension] = None
    return result


def highest(geometries: Geometries) -> Geometries:
    """Each geometry's parts of highest dimension, or None if it is empty."""
    result = blanked(geometries, shapely.is_empty(geometries))
    types = shapely.get_type_id(result)
    loose = (types == COLLECTION) | ((types > POLYGON) & (shapely.get_num_geometries(result) == 1))
    if loose.any():
        result[loose] = _filtered(result[loose], None)
    return result


def _filtered(geometries: Geometries, dimension: int | None) -> Geometries:
    parts, owner = explode(geometries)
    dimensions = shapely.get_dimensions(parts)
    wanted = np.full(len(geometries), -1 if dimension is None else dimension)
    if dimension is None:
        np.maximum.at(wanted, owner, dimensions)
    keep = dimensions == wanted[owner]
    return collect(parts[keep], owner[keep], len(geometries))


def unite_parts(geometries: Geometries) -> Geometries:
    """The union of each geometry's own lines and points. For polygons, see `overlay.union`."""
    return shapely.union_all(geometries[:, None], axis=1)


def polygonized(lines: Geometries) -> tuple[Geometries, Ints]:
    """The faces that each geometry's noded lines enclose, and whose each is."""
    return shapely.get_parts(shapely.polygonize(lines[:, None], axis=1), return_index=True)


def has_vertices(geometries: Geometries) -> Mask:
    """Which are neither missing nor empty."""
    return shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)


def unprepared(geometries: Geometries) -> Geometries:
    """Geometries that threads can share.

    GEOS builds a prepared geometry's index on first use, without a lock, and Shapely uses the
    prepared form whenever the caller has made one. So those are copied.
    """
    prepared = shapely.is_prepared(geometries)
    if not prepared.any():
        return geometries
    result = geometries.copy()
    result[prepared] = shapely.force_2d(geometries[prepared])
    return result


def not_finite(geometries: Geometries) -> Mask:
    """Which have a NaN or infinite x or y."""
    xy, owner = shapely.get_coordinates(geometries, return_index=True)
    return np.bincount(owner[~np.isfinite(xy).all(axis=1)], minlength=len(geometries)) > 0
