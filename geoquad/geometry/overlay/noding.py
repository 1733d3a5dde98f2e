"""The faces that polygons' boundaries cut the plane into."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.geometry.coordinates import Coordinates, edges
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.robust import off_grid

_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)


def snap_edges(coordinates: Coordinates, misses: Ints) -> Coordinates:
    """Close the cracks that rounding leaves between neighbours, given their `near_misses`.

    Vertices that are all but equal become equal, and an edge gets each vertex that is all but on
    it. A border that is shared within rounding is then shared bit for bit.
    """
    if not len(misses):
        return coordinates
    places = coordinates.xy.view(complex)[:, 0].copy()
    vertex, edge, twin = misses.T
    twins = twin >= 0
    if twins.any():
        known, ends = np.unique(places[np.r_[vertex[twins], twin[twins]]], return_inverse=True)
        chosen = known[components(len(known), *ends.reshape(2, -1))]
        at = np.searchsorted(known, places).clip(max=len(known) - 1)
        places = np.where(known[at] == places, chosen[at], places)
    edge, added = edge[~twins], places[vertex[~twins]]
    order = np.lexsort((np.abs(added - places[edge]), edge))
    places = np.insert(places, edge[order] + 1, added[order])
    paths = coordinates.paths + np.searchsorted(edge[order], coordinates.paths)
    return coordinates._replace(xy=places.view(float).reshape(-1, 2), paths=paths)


def linework(coordinates: Coordinates, *, outlines_only: bool = False) -> shapely.MultiLineString:
    """The rings' edges, each once. With `outlines_only`, not those with a polygon on both sides."""
    edge, _ = edges(coordinates)
    places = coordinates.xy.view(complex)[:, 0] + 0  # the sum makes -0.0 into 0.0
    edge = edge[places[edge] != places[edge + 1]]
    edge = edge[_needed(places[edge], places[edge + 1], outlines_only)]
    ends_line = np.append(np.diff(edge) != 1, True)[: len(edge)]
    after = np.flatnonzero(ends_line) + 1
    line = np.cumsum(ends_line) - ends_line
    vertices, line = (
        np.insert(edge, after, edge[ends_line] + 1),
        np.insert(line, after, line[ends_line]),
    )
    if not len(vertices):
        return shapely.MultiLineString()
    return shapely.multilinestrings(shapely.linestrings(coordinates.xy[vertices], indices=line))


def _needed(start: np.ndarray, end: np.ndarray, outlines_only: bool) -> Mask:
    """One of each set of equal edges. Sorting a hash brings them together, at a fifth the cost."""
    backwards = end < start
    ends = np.stack([np.minimum(start, end), np.maximum(start, end)], axis=1)
    bits = ends.view(np.uint64)
    order = np.argsort(((bits ^ (bits >> 29)) * _MIXERS).sum(axis=1), kind="stable")
    ends, is_first = ends[order], np.ones(len(order), bool)
    is_first[1:] = (ends[1:] != ends[:-1]).any(axis=1)
    if outlines_only:
        group = np.cumsum(is_first) - 1
        against = np.bincount(group, backwards[order])
        is_first[is_first] = (against == 0) | (against == np.bincount(group))
    needed = np.zeros(len(order), bool)
    needed[order[is_first]] = True
    return needed


def faces_of(lines: shapely.MultiLineString, grid: float | None = None) -> Geometries:
    """The polygons that `lines` enclose. With no `grid` no vertex moves, and GEOS may give up."""
    # Not `shapely.node`, which repeats itself without end on many edges that all but coincide.
    noded = shapely.union_all([lines], grid_size=grid)
    return off_grid(shapely.get_parts(shapely.polygonize([noded])))
