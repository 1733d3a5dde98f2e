"""The faces that polygons' boundaries cut the plane into."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.geometry.coordinates import Coordinates, starts_edge
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.outlines import chains, twins
from geoquad.geometry.overlay.robust import off_grid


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
    (first, is_outer), xy = twins(coordinates), coordinates.xy
    edge = np.flatnonzero(is_outer if outlines_only else starts_edge(coordinates))
    edge = edge[(first[edge] == edge) & (xy[edge] != xy[edge + 1]).any(axis=1)]
    if not len(edge):
        return shapely.MultiLineString()
    return shapely.multilinestrings(chains(xy, edge, np.zeros(len(edge), bool))[0])


def faces_of(lines: shapely.MultiLineString, grid: float | None = None) -> Geometries:
    """The polygons that `lines` enclose. With no `grid` no vertex moves, and GEOS may give up."""
    # Not `shapely.node`, which repeats itself without end on many edges that all but coincide.
    noded = shapely.union_all([lines], grid_size=grid)
    return off_grid(shapely.get_parts(shapely.polygonize([noded])))
