"""Rings that are in the wrong order or wound the wrong way, nested by which holds which."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.geometry.validity import by_structure, is_valid


def holders(rings: Geometries) -> tuple[Ints, Ints]:
    """For each ring, how many others hold it, and the smallest that does, or -1.

    Rings that cross, or are the same, do not hold each other.
    """
    shapes = shapely.polygons(rings)
    broken = ~is_valid(shapes)
    shapes[broken] = by_structure(shapes[broken])
    areas = shapely.area(shapes)
    outer, inner = shapely.STRtree(shapes).query(shapes, "covers")
    same = areas[outer] <= areas[inner] * (1 + 1e-12)
    repeated = np.isin(outer, inner[same & (outer < inner)])
    outer, inner = outer[~same & ~repeated], inner[~same & ~repeated]
    parents, order = np.full(len(rings), -1), np.argsort(-areas[outer])
    parents[inner[order]] = outer[order]
    return np.bincount(inner, minlength=len(rings)), parents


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
    for _ in range(depths.max() + 1):
        depths = np.where(crossing, 1, np.where(parents < 0, 0, depths[parents] + 1))
    parents[crossing] = outermost
    return nested(rings, depths, parents)
