"""Rings that are in the wrong order or wound the wrong way, nested by which holds which."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.geometry.tolerance import too_thin, with_margins
from geoquad.geometry.validity import by_structure, is_valid


def holders(rings: Geometries) -> tuple[Ints, Ints]:
    """For each ring, how many others hold it, and the smallest that does, or -1.

    Rings that cross by more than rounding, or are the same, do not hold each other.
    """
    shapes = _filled(rings)
    areas = shapely.area(shapes)
    outer, inner = boxes_within(shapes, shapes)
    shapely.prepare(shapes)
    holds = shapely.covers(shapes[outer], shapes[inner])
    unsure = np.flatnonzero(~holds)
    unsure = unsure[shapely.intersects(shapes[outer[unsure]], shapes[inner[unsure]])]
    large, small = shapes[outer[unsure]], shapes[inner[unsure]]
    holds[unsure] = share_area(large, small) & _is_noise(shapely.difference(small, large), small)
    outer, inner = outer[holds], inner[holds]
    same = np.isin(outer * len(rings) + inner, inner * len(rings) + outer)
    same |= areas[outer] <= areas[inner] * (1 + 1e-12)
    repeated = np.isin(outer, inner[same & (outer < inner)])
    outer, inner = outer[~same & ~repeated], inner[~same & ~repeated]
    parents, order = np.full(len(rings), -1), np.argsort(-areas[outer])
    parents[inner[order]] = outer[order]
    return np.bincount(inner, minlength=len(rings)), parents


def boxes_within(outer: Geometries, inner: Geometries) -> Ints:
    """`(2, n)`: each of `outer`, and the `inner` ones that lie in its box, but for rounding."""
    boxes = shapely.box(*with_margins(shapely.bounds(outer)).T)
    return shapely.STRtree(shapely.envelope(inner)).query(boxes, "covers")


def share_area(a: Geometries, b: Geometries) -> Mask:
    """Whether each two valid polygons overlap by more than rounding."""
    result = shapely.intersects(a, shapely.point_on_surface(b))
    unsure = np.flatnonzero(~result)
    unsure = unsure[shapely.intersects(a[unsure], b[unsure])]
    result[unsure] = ~_is_noise(shapely.intersection(a[unsure], b[unsure]), b[unsure])
    return result


def _is_noise(pieces: Geometries, wholes: Geometries) -> Mask:
    return too_thin(shapely.area(pieces), shapely.length(pieces), shapely.bounds(wholes))


def _filled(rings: Geometries) -> Geometries:
    shapes = shapely.polygons(rings)
    broken = ~is_valid(shapes)
    shapes[broken] = by_structure(shapes[broken])
    return shapes


def nested(rings: Geometries, depths: Ints, parents: Ints) -> shapely.Geometry:
    """A polygon, or several. A ring that an even number of others hold is a shell."""
    is_shell = depths % 2 == 0
    shell = np.where(is_shell, np.arange(len(rings)), parents)
    order = np.lexsort((~is_shell, shell))
    parts = shapely.polygons(rings[order], indices=np.unique(shell[order], return_inverse=True)[1])
    return parts[0] if len(parts) == 1 else shapely.multipolygons(parts)


def renested(polygon: shapely.Polygon) -> shapely.Geometry:
    """A polygon of which a hole holds another ring, the outer one or an island, put right."""
    rings = shapely.get_rings(polygon)
    rings = rings[~shapely.is_empty(rings)]
    depths, parents = holders(rings)
    if not (parents > 0).any():
        return polygon
    # A ring that crosses the outermost one is a hole still.
    outermost = np.flatnonzero(depths == 0)[0] if depths[0] else 0
    crossing = (depths == 0) & shapely.intersects(rings, rings[outermost])
    crossing[[0, outermost]] = False
    shell = _filled(rings[[outermost]]).repeat(crossing.sum())
    crossing[np.flatnonzero(crossing)] = share_area(shell, _filled(rings[crossing]))
    for _ in range(depths.max() + 1):
        depths = np.where(crossing, 1, np.where(parents < 0, 0, depths[parents] + 1))
    parents[crossing] = outermost
    return nested(rings, depths, parents)
