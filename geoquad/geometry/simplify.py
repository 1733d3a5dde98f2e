"""Fewer vertices, with the borders of polygons and the junctions of lines kept in common.

GEOS only chooses the places to keep. Its own results would lose M, give one neighbour the other's
Z, and fail on a polygon with a spike. It also takes each side of a border that neighbours draw
differently on its own, which would widen the slivers between them. Such stretches stay as they are.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, marked, offsets, owners, ranges
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.groups import components
from geoquad.geometry.mismatches import Places, as_places, mismatches
from geoquad.geometry.validity import is_valid
from geoquad.geometry.vertices import Drawing

LEAST_RING = 4  # vertices
GAP = 0.1  # tolerances; polygons that are further apart are no neighbours
WIDTH = 2.0  # tolerances; where an overlap or a gap is wider, it is simplified as any shape is


def simplified(
    given: Geometries, for_areas: float, for_lines: float, widest: float
) -> tuple[Geometries, int]:
    """Each keeps its type, its parts and its rings. Tolerances are in the coordinates' units.

    No new edge is wider than `widest`: in lon/lat it would be taken to cross the antimeridian.
    Also returns how many vertices stay only because neighbours draw their border differently.
    """
    drawing = Drawing(GeometryColumn.from_shapely(given), as_wkb=True)
    places, place = np.unique(as_places(drawing.vertices), return_inverse=True)
    was_valid = is_valid(given)
    keep = np.isin(places, _chosen(given, was_valid, for_areas, for_lines))
    path, feature = owners(drawing.paths), owners(drawing.features)
    if (np.diff(shapely.bounds(given)[:, ::2]) > widest).any():
        x, starts = drawing.vertices[:, 0], np.flatnonzero(firsts(path))
        widths = np.maximum.reduceat(x, starts) - np.minimum.reduceat(x, starts)
        is_wide = (widths > widest)[np.cumsum(firsts(path)) - 1]
        crossings = np.flatnonzero(is_wide & ~firsts(path) & firsts(x // widest))
        keep[place[np.r_[crossings - 1, crossings]]] = True
    is_ring = place[drawing.paths[path]] == place[drawing.paths[path + 1] - 1]
    least = np.minimum(np.diff(drawing.paths), LEAST_RING)
    edge = np.flatnonzero(path[:-1] == path[1:])
    edges = np.stack([place[edge], place[edge + 1]])

    def to_restore(shapes: Geometries, among: Places, gap: float) -> Mask:
        ends = np.searchsorted(places, mismatches(shapes, among, gap, WIDTH * for_areas))
        return _runs_at(edges, keep, marked(ends, len(places)))

    checked, held = keep.copy(), to_restore(given, places, GAP * for_areas)
    keep |= held
    while True:
        vertices, paths = _closed_again(drawing, keep[place])
        spoiled = is_ring & (np.diff(paths) < least)[path]
        if not spoiled.any():
            result = drawing.redrawn(vertices, paths).shapely()
            spoiled = (was_valid & ~is_valid(result))[feature]
            if keep[place[spoiled]].all() and (keep != checked).any():
                # What was put back may lie across a neighbour's new edge.
                spoiled = to_restore(result, places[keep != checked], 0.0)[place]
                checked = keep.copy()
            if keep[place[spoiled]].all():
                return result, int(held[place].sum())
        keep[place[spoiled]] = True  # for its neighbours too


def _runs_at(edges: Ints, keep: Mask, is_marked: Mask) -> Mask:
    """The places in each run of dropped ones that has a mark in it, or at both of its ends."""
    count, is_dropped = len(keep), ~keep[edges]
    run = components(count, *edges[:, is_dropped.all(axis=0)])
    has_free_end = marked(run[edges[is_dropped & (keep & ~is_marked)[edges[::-1]]]], count)
    return ~keep & (marked(run[is_marked], count) | ~has_free_end)[run]


def _chosen(given: Geometries, are_valid: Mask, for_areas: float, for_lines: float) -> Places:
    """The places that some feature keeps."""
    singles, owner = parts.explode(shapely.force_2d(given))
    dimensions = shapely.get_dimensions(singles)
    broken = (dimensions == 2) & ~are_valid[owner]
    singles[broken] = shapely.make_valid(singles[broken], method="structure", keep_collapsed=False)
    vertices = [shapely.get_coordinates(singles[dimensions == 0])]
    if len(polygons := parts.explode(singles[dimensions == 2])[0]):
        # GEOS would take every vertex of stacked copies for a junction.
        copies = shapely.to_wkb(shapely.normalize(polygons))
        polygons = polygons[list(dict(zip(copies, range(len(copies)), strict=True)).values())]
        vertices.append(shapely.get_coordinates(shapely.coverage_simplify(polygons, for_areas)))
    if len(lines := singles[dimensions == 1]):
        vertices.append(
            shapely.get_coordinates(shapely.simplify(_between_junctions(lines), for_lines))
        )
    return as_places(np.concatenate(vertices))


def _closed_again(drawing: Drawing, keep: Mask) -> tuple[Floats, Ints]:
    """The kept vertices, and their paths. A ring that has lost its start gets another."""
    vertices, paths = drawing.vertices[keep], offsets(keep)[drawing.paths]
    opened = np.diff(paths) > 0
    opened[opened] = ~keep[drawing.paths[:-1][opened]]
    vertices = np.insert(vertices, paths[1:][opened], vertices[paths[:-1][opened]], axis=0)
    return vertices, paths + offsets(opened)


def _between_junctions(lines: Geometries) -> Geometries:
    """Lines cut where one of them ends, and at each place that leads to other than two."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    places, place = np.unique(as_places(xy), return_inverse=True)
    count, begins = len(places), firsts(line)
    ends = np.sort(np.stack([place[:-1], place[1:]])[:, ~begins[1:]], axis=0)
    edges = np.unique((ends[0] * count + ends[1])[ends[0] < ends[1]])
    is_junction = np.bincount(np.concatenate(np.divmod(edges, count)), minlength=count) != 2
    is_junction[place[begins | np.roll(begins, -1)]] = True

    cuts = np.flatnonzero(is_junction[place])
    goes_on = line[cuts[:-1]] == line[cuts[1:]]
    starts, counts = cuts[:-1][goes_on], np.diff(cuts)[goes_on] + 1
    vertices = xy[ranges(starts, counts)]
    return np.asarray(shapely.linestrings(vertices, indices=owners(offsets(counts))))
