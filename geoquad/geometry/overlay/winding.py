"""The ground that rings enclose, where they cross or run along themselves.

A ring cuts the plane into faces, and encloses those that it winds round. The area kernel gives each
face's winding number, and the faces, each counted that often, must add up to the ring's signed
area. GEOS's `make_valid` has no such check, and where a ring doubles back along itself can lose a
lobe, or leave the polygon invalid.
"""

from functools import partial

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.overlay.area import classify_pairs
from geoquad.geometry.overlay.robust import attempt, first_right, off_grid, untrustworthy
from geoquad.geometry.overlay.union import collected
from geoquad.geometry.parts import polygonized
from geoquad.geometry.tolerance import width_tolerance
from geoquad.geometry.validity import by_structure, is_valid


def enclosed(rings: Geometries) -> Geometries:
    """Each ring as a valid polygon, or several; None if it encloses no area."""
    polygons = shapely.polygons(rings)
    broken = np.flatnonzero(~is_valid(polygons))
    if not len(broken):
        return polygons
    index = index_edges(coordinates_of(polygons[broken]))
    widths, has_slivers = np.nan_to_num(width_tolerance(index.boxes)), np.zeros(len(broken), bool)

    def wound_faces(
        rows: Ints, grid: float | None = None, factor: float = 0.0
    ) -> tuple[Geometries, Ints, Mask]:
        """The enclosed faces of some rings, whose each is, and which rings add up from them."""
        node = partial(shapely.union_all, axis=1, grid_size=grid)
        noded = attempt(node, rings[broken[rows], None])
        faces, whose = polygonized(off_grid(noded))
        pieces = index_edges(coordinates_of(faces))
        is_sliver = pieces.is_sliver
        has_slivers[rows[whose[is_sliver]]] = True
        real = np.flatnonzero(~is_sliver)
        faces, whose, areas = faces[real], whose[real], pieces.areas[real]
        windings = np.round(classify_pairs(pieces, index, real, rows[whose]).areas / areas)
        lost = index.areas[rows] - np.bincount(whose, windings * areas, len(rows))
        right = np.abs(lost) <= (1 + factor) * widths[rows] * index.lengths[rows]
        right &= shapely.is_geometry(noded)
        keep = (windings != 0) & right[whose]
        return faces[keep], rows[whose[keep]], right

    faces, owner, right = wound_faces(np.arange(len(broken)))
    for row in np.flatnonzero(~right).tolist():

        def on_grid(grid: float | None, factor: float, row: int = row) -> Geometries | None:
            found, _, right = wound_faces(np.array([row]), grid, factor)
            return found if right[0] else None

        if (more := first_right(on_grid, widths[row])) is None:
            raise untrustworthy("repair", *shapely.get_coordinates(rings[broken[row]])[0])
        faces, owner = np.concatenate([faces, more]), np.append(owner, np.full(len(more), row))
    ours, had_slivers = collected(faces, owner, len(broken)), np.flatnonzero(has_slivers)
    # A face that is too thin to have a winding still counts for distances. GEOS says which stay.
    by_geos = attempt(by_structure, polygons[broken[had_slivers]])
    differs = np.abs(shapely.area(by_geos) - shapely.area(ours[had_slivers]))
    agrees = (differs <= (widths * index.lengths)[had_slivers]) & is_valid(by_geos)
    ours[had_slivers[agrees]] = by_geos[agrees]
    polygons[broken] = ours
    return polygons
