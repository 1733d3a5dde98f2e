"""Carry Z and M over to shapes that were changed in the plane.

A vertex on an edge of the original takes the values there. One inside a polygon takes those of its
surface, from the level and the upright chord through it, after Gordon and Wixom (1974): that is
exact for a plane, and never passes the polygon's own range. Any other takes the nearest edge's.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, offsets
from geoquad._jit import helper, kernel
from geoquad.geometry import parts
from geoquad.geometry.coordinates import of_paths
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex, index_edges
from geoquad.geometry.hierarchy import next_meeting
from geoquad.geometry.nearest import nearest_edges, runs_of
from geoquad.geometry.tolerance import width_tolerance
from geoquad.geometry.vertices import vertices_of, with_extras


def has_ordinates(geometries: Geometries) -> Mask:
    """Which have Z or M."""
    return np.asarray(shapely.get_coordinate_dimension(geometries) > 2)


def with_ordinates(shapes: Geometries, originals: Geometries, period: float = 0.0) -> Geometries:
    """Each shape with the Z and M of its original, which is in the same CRS and may be invalid.

    `period` is 360° in the coordinates' units, if some vertices were moved by that much.
    """
    rows = np.flatnonzero(has_ordinates(originals))
    rows = rows[shapely.get_num_coordinates(shapes[rows]) > 0]
    rows = rows[shapely.get_num_coordinates(originals[rows]) > 0]
    if not len(rows):
        return shapes
    index, known = _edges_with_values(originals[rows])
    xy, owner = shapely.get_coordinates(shapes[rows], return_index=True)
    places = _unwrapped(xy, index.boxes[owner], period) if period else xy

    edge, share, distance = nearest_edges(index, places, owner)
    values = _between(known[edge], known[edge + 1], share[:, None])
    off_edge = distance > width_tolerance(index.boxes)[owner]
    inner = np.flatnonzero(off_edge & (shapely.get_dimensions(originals[rows]) == 2)[owner])
    if len(inner):
        _from_surface(index, known, places, owner, inner, values)

    result = shapes.copy()
    result[rows] = with_extras(shapes[rows], np.hstack([xy, values]), originals[rows])
    return result


def _edges_with_values(geometries: Geometries) -> tuple[EdgeIndex, Floats]:
    """The paths as they are drawn, and each vertex's Z and M. A point is an edge of no length."""
    singles, owner = parts.explode(geometries)
    rings, polygon = shapely.get_rings(singles, return_index=True)
    others = shapely.get_dimensions(singles) < 2
    owner = np.concatenate([owner[polygon], owner[others]])
    order = np.argsort(owner, kind="stable")
    paths, owner = np.concatenate([rings, singles[others]])[order], owner[order]
    sizes = shapely.get_num_coordinates(paths).astype(np.int64)
    vertices = vertices_of(paths).repeat(1 + (sizes == 1).repeat(sizes), axis=0)
    features = np.append(np.flatnonzero(firsts(owner[sizes > 0])), (sizes > 0).sum())
    lines = of_paths(vertices[:, :2].copy(), offsets(sizes[sizes > 0].clip(2)), features, 1)
    return index_edges(lines), vertices[:, 2:].copy()


def _unwrapped(xy: Floats, boxes: Floats, period: float) -> Floats:
    """With each point that is outside its box moved by whole periods, to be nearest to it."""
    x, west, east = xy[:, 0], boxes[:, 0], boxes[:, 2]
    turns = np.round((x - (west + east) / 2) / period) * ((x < west) | (x > east))
    return np.stack([x - turns * period, xy[:, 1]], axis=1)


def _between(start: Floats, end: Floats, share: Floats) -> Floats:
    """At either end it is that end's value bit for bit, even if the other is NaN."""
    return np.where(share == 0, start, np.where(share == 1, end, start + share * (end - start)))


@helper
def _cast(
    index: EdgeIndex, feature: int, x: float, y: float, axis: int, side: int
) -> tuple[int, float, float]:
    """The first edge that a ray along an axis meets, the share of that edge, and how far off it is.

    The edge is -1 if the ray meets an even number, and so starts outside.
    """
    xy, runs, (run, stop) = index.xy, index.runs, runs_of(index, feature)
    far_x = x if axis else side * np.inf
    far_y = side * np.inf if axis else y
    ray = min(x, far_x), min(y, far_y), max(x, far_x), max(y, far_y)
    along, across = (y, x) if axis else (x, y)
    edge, share, least, inside = -1, 0.0, np.inf, False
    while True:
        run = next_meeting(index.run_boxes, len(runs), run, stop, ray)
        if run >= stop:
            break
        for i in range(runs[run, FIRST_EDGE], runs[run, END]):
            start, end = xy[i, 1 - axis] - across, xy[i + 1, 1 - axis] - across
            if (start > 0) == (end > 0):
                continue
            own = start / (start - end)
            distance = side * (xy[i, axis] - along + own * (xy[i + 1, axis] - xy[i, axis]))
            inside ^= distance > 0
            if 0 < distance < least:
                edge, share, least = i, own, distance
        run += 1
    if not inside:
        edge = -1
    return edge, share, least


@kernel
def _from_surface(
    index: EdgeIndex, known: Floats, xy: Floats, features: Ints, which: Ints, values: Floats
) -> None:
    """Replace the `values` of those points that are inside their features."""
    edges, shares, weights = np.empty(4, np.int64), np.empty(4), np.empty(4)
    for k in which:
        for ray in range(4):
            edges[ray], shares[ray], weights[ray] = _cast(
                index, features[k], xy[k, 0], xy[k, 1], ray // 2, 2 * (ray % 2) - 1
            )
        if min(edges[0], edges[1], edges[2], edges[3]) < 0:
            continue
        # Linear along each chord. A chord counts for more, the nearer one of its ends is.
        total = 0.0
        for ray in 0, 2:
            back, forth = weights[ray], weights[ray + 1]
            weights[ray] = 1 / (back * (back + forth))
            weights[ray + 1] = 1 / (forth * (back + forth))
            total += weights[ray] + weights[ray + 1]
        for column in range(2):
            change = 0.0  # from the nearest edge's value, so that a level surface stays exact
            for ray in range(4):
                start, end = known[edges[ray], column], known[edges[ray] + 1, column]
                change += weights[ray] * (start + shares[ray] * (end - start) - values[k, column])
            values[k, column] += change / total
