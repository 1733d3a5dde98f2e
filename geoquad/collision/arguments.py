"""Positions, sizes and shapes as a caller gives them, checked."""

from numbers import Integral

import numpy as np
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Geometries, Mask
from geoquad.collision.bodies import CONVEX, FILLED, SEVERAL_PATHS, Bodies, new_bodies
from geoquad.errors import GeometryError, OptionError
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, starts_edge, vertex_counts
from geoquad.geometry.validity import is_valid

FURTHEST = 1e60  # a product of four coordinates must not overflow
DENT = 1e-12  # of a polygon's area; a smaller one is rounding, and leaves it convex


def _floats(name: str, values: ArrayLike, shape: str) -> Floats:
    try:
        array = np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise GeometryError(f"{name} must be {shape}.") from error
    # A read-only array is another type to Numba, and would compile every kernel again.
    return array if array.flags.writeable else array.copy()


def _refuse_unless(good: Mask, name: str, values: Floats, rule: str) -> None:
    if not good.all():
        row = np.argwhere(~good)[0, 0]
        raise GeometryError(f"{name}[{row}] is {values[row].tolist()}. Each must be {rule}.")


def as_points(
    name: str, values: ArrayLike, shape: str = "one (x, y), or an (n, 2) array of numbers"
) -> Floats:
    array = _floats(name, values, shape)
    if array.shape not in ((0,), (2,)) and (array.ndim != 2 or array.shape[1] != 2):
        raise GeometryError(f"{name} has the shape {array.shape}. It must be {shape}.")
    array = array.reshape(-1, 2)
    _refuse_unless(np.abs(array) <= FURTHEST, name, array, f"finite, and under {FURTHEST:g}")
    return array


def as_numbers(
    name: str, values: ArrayLike, least: float = -FURTHEST, most: float = FURTHEST
) -> Floats:
    array = np.atleast_1d(_floats(name, values, "a number, or a flat list of numbers"))
    if array.ndim > 1:
        raise GeometryError(f"{name} must be a flat list of numbers, not of shape {array.shape}.")
    rule = "a number" if most > FURTHEST else "a finite number"
    rule += "" if least else " of 0 or more"
    _refuse_unless((array >= least) & (array <= most), name, array, rule)
    return array


def one_each(**arrays: np.ndarray) -> list[np.ndarray]:
    """The arrays at one length. One of a single item serves for all."""
    count = next((len(array) for array in arrays.values() if len(array) != 1), 1)
    if any(len(array) not in (1, count) for array in arrays.values()):
        given = " and ".join(f"{len(array):,} {name}" for name, array in arrays.items())
        raise OptionError(f"There are {given}. Give as many of each, or one for all.")
    return [x if len(x) == count else x.repeat(count, axis=0) for x in arrays.values()]


def as_group(group: object) -> int:
    if isinstance(group, bool) or not isinstance(group, Integral):
        raise OptionError(f"A group is a whole number, not {group!r}.")
    return int(group)


def as_groups(groups: object) -> tuple[int, int]:
    if not isinstance(groups, tuple | list | np.ndarray) or len(groups) != 2:
        raise OptionError(
            f"groups must be two groups, such as (0, 1), or (0, 0) within one; not {groups!r}."
        )
    low, high = sorted(map(as_group, groups))
    return low, high


def as_shapes(shapes: shapely.Geometry | ArrayLike) -> Geometries:
    """Valid geometries."""
    array = np.atleast_1d(np.asarray(shapes, object))
    if array.ndim > 1 or not shapely.is_geometry(array).all():
        raise GeometryError(
            "shapes must be a Shapely geometry, or a flat list of them. For a list of corners, "
            "use shapely.Polygon(corners)."
        )
    if len(bad := np.flatnonzero(~is_valid(array))):
        raise GeometryError(
            f"shape {bad[0]} is not valid: {shapely.is_valid_reason(array[bad[0]])}. "
            "Fix it, as with shapely.make_valid."
        )
    if len(bad := np.flatnonzero((np.abs(shapely.bounds(array)) > FURTHEST).any(axis=1))):
        raise GeometryError(f"shape {bad[0]} reaches past {FURTHEST:g}. Use larger units.")
    return array


def bodies_of(shapes: Geometries) -> Bodies:
    """Valid polygons and lines as bodies that are yet to be placed."""
    dimensions = parts.DIMENSION_OF_TYPE[shapely.get_type_id(shapes)]
    if len(bad := np.flatnonzero((dimensions < 1) | shapely.is_empty(shapes))):
        shape = shapes[bad[0]]
        raise GeometryError(
            f"shape {bad[0]} is {'empty' if shape.is_empty else f'a {shape.geom_type}'}. Give "
            "polygons or lines, of one part or several. A point is a circle of radius 0."
        )
    coordinates, hulls = coordinates_of(shapes), shapely.convex_hull(shapes)
    several = np.diff(coordinates.features) > 1
    convex = ~several & (shapely.area(hulls) <= shapely.area(shapes) * (1 + DENT))
    traits = FILLED * (dimensions == 2) + CONVEX * convex + SEVERAL_PATHS * several
    counts, is_edge = vertex_counts(coordinates), starts_edge(coordinates)
    return new_bodies(np.zeros(len(shapes)), counts, traits, coordinates.xy, is_edge)
