"""Validity: a quick proof for plain polygons and lines, and GEOS for all the rest.

A ring that is a star is simple. The edges of other polygons are taken in runs, and only those whose
boxes meet are compared.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Box, Floats, Geometries, Ints, Mask
from geoquad._jit import helper, is_at_hand, kernel, lean_kernel
from geoquad._warnings import library_warnings
from geoquad.geometry.coordinates import Coordinates, vertex_counts
from geoquad.geometry.hierarchy import box_at, fill_blocks, misses, next_meeting, rows_for
from geoquad.index.lanes import lowest_lane, meeting_lanes

SURE = 1e-14  # a cross product has the right sign if it is over this share of its terms
WORTH_PROVING = 20_000  # vertices; GEOS has checked fewer before Numba is even imported
RUN = 16  # vertices, each with the edge that it starts


class _Scratch(NamedTuple):
    """Of one feature at a time. Runs and `following` count from its first vertex."""

    sides: Floats  # the boxes of each run's edges, as `lanes` has them
    following: Ints  # the next edge of each edge's ring
    run_boxes: Floats
    ring_boxes: Floats
    shells: Ints  # of each ring
    depths: Floats  # the shells that a ring is in, less the holes


def is_valid(geometries: Geometries) -> Mask:
    """`shapely.is_valid`, without its `catch_warnings`, so that threads can share it."""
    with library_warnings():
        return shapely.lib.is_valid(geometries)


def by_structure(polygons: Geometries) -> Geometries:
    """GEOS's repair, unchecked."""
    return shapely.make_valid(polygons, method="structure", keep_collapsed=False)


def is_invalid(geometries: Geometries, proven: Mask) -> Mask:
    """Which geometries are there and not valid. GEOS is asked of those that are not `proven`."""
    invalid = ~proven
    if len(unsure := geometries[invalid]):
        invalid[invalid] = ~is_valid(unsure) & ~shapely.is_missing(unsure)
    return invalid


def plainly_valid(coordinates: Coordinates, always: bool = False) -> Mask:
    """Polygons whose rings surely meet nowhere and nest rightly; lines with two places."""
    proven, counts = _stars(coordinates), vertex_counts(coordinates)
    if counts[~proven].sum() < (1 if always or is_at_hand(_prove) else WORTH_PROVING):
        return proven
    runs, rings = int(counts.max()) // RUN + 1, int(np.diff(coordinates.features).max())
    scratch = _Scratch(
        sides=np.empty((4 * runs, RUN)),
        following=np.empty(runs * RUN, np.int64),
        run_boxes=np.empty((rows_for(runs), 4)),
        ring_boxes=np.empty((rows_for(rings), 4)),
        shells=np.empty(rings, np.int64),
        depths=np.empty(rings),
    )
    _prove(coordinates, scratch, proven)
    return proven


@helper
def _side(xy: Floats, edge: int, vertex: int) -> int:
    """1 if a vertex is surely left of an edge's line, -1 if surely right, else 0."""
    a = (xy[edge + 1, 0] - xy[edge, 0]) * (xy[vertex, 1] - xy[edge, 1])
    b = (xy[edge + 1, 1] - xy[edge, 1]) * (xy[vertex, 0] - xy[edge, 0])
    error = SURE * (abs(a) + abs(b)) + 1e-300
    return int(a - b > error) - int(b - a > error)


@helper
def _is_star(xy: Floats, start: int, last: int) -> bool:
    """Whether a ring goes once round the mean of its vertices, and surely never turns back."""
    x = y = 0.0
    for i in range(start, last):
        x, y = x + xy[i, 0], y + xy[i, 1]
    x, y, turns = x / (last - start), y / (last - start), 0
    for i in range(start, last):
        y0, y1 = xy[i, 1] - y, xy[i + 1, 1] - y
        a, b = (xy[i, 0] - x) * y1, (xy[i + 1, 0] - x) * y0
        if not a - b > SURE * (abs(a) + abs(b)) + 1e-300:
            return False
        turns += (y0 < 0) & (y1 >= 0)
    return turns == 1


@kernel
def _stars(coordinates: Coordinates) -> Mask:
    xy, paths, features, dimensions, _ = coordinates
    stars = np.empty(len(dimensions), np.bool_)
    for k in range(len(stars)):
        one_ring = dimensions[k] == 2 and features[k + 1] == features[k] + 1
        stars[k] = one_ring and _is_star(xy, paths[features[k]], paths[features[k] + 1] - 1)
    return stars


@helper
def _edge_box(xy: Floats, edge: int) -> Box:
    x0, y0, x1, y1 = xy[edge, 0], xy[edge, 1], xy[edge + 1, 0], xy[edge + 1, 1]
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


@helper
def _put_box(boxes: Floats, row: int, xy: Floats, start: int, stop: int) -> None:
    """The box of some vertices."""
    x0 = x1 = xy[start, 0]
    y0 = y1 = xy[start, 1]
    for i in range(start + 1, stop):
        x0, y0, x1, y1 = min(x0, xy[i, 0]), min(y0, xy[i, 1]), max(x1, xy[i, 0]), max(y1, xy[i, 1])
    boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = x0, y0, x1, y1


@helper
def _add_ring(xy: Floats, start: int, last: int, base: int, scratch: _Scratch) -> bool:
    """Put a ring's edges in their runs. Returns whether none can turn straight back."""
    sides, goes_on = scratch.sides, True
    for i in range(start, last):
        row, lane = 4 * ((i - base) // RUN), (i - base) % RUN
        x0, y0, x1, y1 = _edge_box(xy, i)
        sides[row, lane], sides[row + 1, lane] = x0, y0
        sides[row + 2, lane], sides[row + 3, lane] = x1, y1
        j = scratch.following[i - base] = i + 1 if i + 1 < last else start
        ahead = (xy[j, 0] - xy[i, 0]) * (xy[j + 1, 0] - xy[j, 0])
        ahead += (xy[j, 1] - xy[i, 1]) * (xy[j + 1, 1] - xy[j, 1])
        goes_on &= (ahead > 0) | (_side(xy, i, j + 1) != 0)
    sides[4 * ((last - base) // RUN), (last - base) % RUN] = np.nan  # it starts no edge
    return goes_on


@helper
def _runs_are_apart(xy: Floats, base: int, p: int, q: int, scratch: _Scratch) -> bool:
    """Whether the edges of run `p` surely meet no later ones of `q`, but for their neighbours."""
    sides, lanes, apart = scratch.sides, scratch.sides.shape[1], True
    near = meeting_lanes(sides, 4 * p, lanes, box_at(scratch.run_boxes, q, 0.0))
    while near:
        i, first = base + RUN * p + lowest_lane(near), base + RUN * q
        others = meeting_lanes(sides, 4 * q, lanes, _edge_box(xy, i)) & -1 << max(i + 2 - first, 0)
        while others:
            j = first + lowest_lane(others)
            apart &= (
                (scratch.following[j - base] == i)
                | (_side(xy, i, j) * _side(xy, i, j + 1) > 0)
                | (_side(xy, j, i) * _side(xy, j, i + 1) > 0)
            )
            others &= others - 1
        near &= near - 1
    return apart


@helper
def _is_inside(
    coordinates: Coordinates, vertex: int, ring: int, first: int, runs: int, scratch: _Scratch
) -> float:
    """1 if a vertex is in a ring, by a ray upwards; 0 if not; NaN if unsure."""
    xy, paths = coordinates.xy, coordinates.paths
    base, start, last = paths[first], paths[ring], paths[ring + 1] - 1
    x, y, inside = xy[vertex, 0], xy[vertex, 1], False
    run, stop = (start - base) // RUN - 1, (last - base) // RUN + 1
    while True:
        run = next_meeting(scratch.run_boxes, runs, run + 1, stop, (x, y, x, np.inf))
        if run >= stop:
            return 1.0 * inside
        for i in range(max(base + RUN * run, start), min(base + RUN * (run + 1), last)):
            if (xy[i, 0] > x) != (xy[i + 1, 0] > x):
                side = _side(xy, i, vertex)
                if not side:
                    return np.nan
                inside ^= (side > 0) == (xy[i, 0] > x)


@helper
def _rings_nest(coordinates: Coordinates, first: int, n: int, runs: int, scratch: _Scratch) -> bool:
    """Whether each hole is inside its own polygon, and each shell outside all the others."""
    xy, paths, _, _, is_hole = coordinates
    boxes, shells, depths = scratch.ring_boxes, scratch.shells, scratch.depths
    for ring in range(n):
        shells[ring], depths[ring] = shells[ring - 1] if is_hole[first + ring] else ring, 0.0
        _put_box(boxes, ring, xy, paths[first + ring], paths[first + ring + 1])
    fill_blocks(boxes, n)
    for ring in range(n):
        # Of two rings whose boxes meet, either may hold the other's first vertex.
        box = box_at(boxes, ring, 0.0)
        later = next_meeting(boxes, n, ring + 1, n, box)
        while later < n:
            for inner, outer in (ring, later), (later, ring):
                vertex = paths[first + inner]
                spot = xy[vertex, 0], xy[vertex, 1], xy[vertex, 0], xy[vertex, 1]
                matters = (shells[inner] == shells[outer]) == is_hole[first + inner]
                if matters and not misses(boxes, outer, spot):
                    inside = _is_inside(coordinates, vertex, first + outer, first, runs, scratch)
                    depths[inner] += -inside if is_hole[first + outer] else inside
            later = next_meeting(boxes, n, later + 1, n, box)
        if depths[ring] != is_hole[first + ring]:
            return False
    return True


@lean_kernel
def _prove(coordinates: Coordinates, scratch: _Scratch, proven: Mask) -> None:
    xy, paths, features, dimensions, _ = coordinates
    boxes = scratch.run_boxes
    for k in range(len(proven)):
        if proven[k]:
            continue
        first, n, polygon = features[k], features[k + 1] - features[k], dimensions[k] == 2
        base, stop = paths[first], paths[first + n]

        # Every number is finite, and every path has enough edges.
        total = 0.0
        for i in range(base, stop):
            total += abs(xy[i, 0]) + abs(xy[i, 1])
        sound = (dimensions[k] > 0) & (total < 1e150)
        for path in range(first, first + n):
            start, last = paths[path], paths[path + 1] - 1
            sound &= last - start >= (3 if polygon else 1)
            if sound and polygon:
                sound = _add_ring(xy, start, last, base, scratch)
        proven[k] = sound
        if not (sound and polygon):
            continue

        # No two edges meet.
        runs = (stop - base + RUN - 1) // RUN
        for lane in range(stop - base - RUN * (runs - 1), RUN):
            scratch.sides[4 * (runs - 1), lane] = np.nan
        for p in range(runs):
            _put_box(boxes, p, xy, base + RUN * p, min(base + RUN * (p + 1) + 1, stop))
        fill_blocks(boxes, runs)
        for p in range(runs):
            box, q = box_at(boxes, p, 0.0), p
            while sound and q < runs:
                sound = _runs_are_apart(xy, base, p, q, scratch)
                q = next_meeting(boxes, runs, q + 1, runs, box)
        proven[k] = sound and (n == 1 or _rings_nest(coordinates, first, n, runs, scratch))
