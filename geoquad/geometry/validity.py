"""Validity: a quick proof for plain polygons and lines, and GEOS for all the rest.

A ring that is a star is simple. Other rings are cut into monotone chains, as in JTS: stretches
whose edges all run one way along x. A chain cannot meet itself, so only chains whose boxes meet are
compared.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._jit import ZERO, helper, is_at_hand, kernel, lean_kernel
from geoquad._warnings import library_warnings
from geoquad.geometry.coordinates import Coordinates, vertex_counts
from geoquad.geometry.hierarchy import box_at, enclose, fill_blocks, next_meeting, rows_for

SURE = 1e-14  # a cross product has the right sign if it is over this share of its terms
WORTH_PROVING = 20_000  # vertices; GEOS has checked fewer before Numba is even imported
FIRST_EDGE, END, PATH, RISES = range(4)  # columns of a chain
FIRST_CHAIN, SHELL = range(2)  # columns of a ring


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
    most = int(counts.max(initial=0))
    paths = int(np.diff(coordinates.features).max(initial=0)) + 1
    chains, rings = np.empty((most, 4), np.int64), np.empty((paths, 2), np.int64)
    boxes, ring_boxes = np.empty((rows_for(most), 4)), np.empty((rows_for(paths), 4))
    _prove(coordinates, chains, boxes, rings, ring_boxes, proven)
    return proven


@helper
def _side(xy: Floats, edge: int, vertex: int) -> int:
    """1 if a vertex is surely left of an edge's line, -1 if surely right, else 0."""
    a = (xy[edge + 1, 0] - xy[edge, 0]) * (xy[vertex, 1] - xy[edge, 1])
    b = (xy[edge + 1, 1] - xy[edge, 1]) * (xy[vertex, 0] - xy[edge, 0])
    error = SURE * (abs(a) + abs(b)) + 1e-300
    return int(a - b > error) - int(b - a > error)


@helper
def _chains_clash(xy: Floats, chains: Ints, p: int, q: int, around: int) -> bool:
    """Whether two chains may meet. Edges that are 1 apart, or `around` apart, share a corner."""
    a, b = chains[p, END] - chains[p, FIRST_EDGE], chains[q, END] - chains[q, FIRST_EDGE]
    behind = 0
    for step in range(a):  # both chains from left to right, over the stretches of x that they share
        i = chains[p, FIRST_EDGE] + step if chains[p, RISES] else chains[p, END] - 1 - step
        low, high = min(xy[i, 0], xy[i + 1, 0]), max(xy[i, 0], xy[i + 1, 0])
        bottom, top = min(xy[i, 1], xy[i + 1, 1]), max(xy[i, 1], xy[i + 1, 1])
        for other in range(behind, b):
            j = chains[q, FIRST_EDGE] + other if chains[q, RISES] else chains[q, END] - 1 - other
            if min(xy[j, 0], xy[j + 1, 0]) > high:
                break
            if max(xy[j, 0], xy[j + 1, 0]) < low:
                behind = other + 1
            elif (min(xy[j, 1], xy[j + 1, 1]) <= top) & (max(xy[j, 1], xy[j + 1, 1]) >= bottom):
                s0, s1 = _side(xy, i, j), _side(xy, i, j + 1)
                in_line = (s0 == 0) & (s1 == 0)
                if (j - i == 1) | (j - i == around):
                    if in_line & (chains[p, RISES] != chains[q, RISES]):
                        return True
                elif in_line | ((s0 * s1 <= 0) & (_side(xy, j, i) * _side(xy, j, i + 1) <= 0)):
                    return True
    return False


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
def _cut_chains(xy: Floats, start: int, last: int, chains: Ints, boxes: Floats, count: int) -> int:
    """Append a path's chains. An edge rises if it runs right, or else straight up."""
    i = start
    while i < last:
        first, x0, y0 = i, xy[i, 0], xy[i, 1]
        y1, rises = y0, (xy[i + 1, 0] > x0) | ((xy[i + 1, 0] == x0) & (xy[i + 1, 1] > y0))
        while i < last:
            dx, y = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1]
            if rises != ((dx > 0) | ((dx == 0) & (y > xy[i, 1]))):
                break
            y0, y1, i = min(y0, y), max(y1, y), i + 1
        chains[count, FIRST_EDGE], chains[count, END], chains[count, RISES] = first, i, rises
        boxes[count, 0], boxes[count, 1] = min(x0, xy[i, 0]), y0
        boxes[count, 2], boxes[count, 3] = max(x0, xy[i, 0]), y1
        count += 1
    return count


@helper
def _is_inside(
    xy: Floats, vertex: int, chains: Ints, boxes: Floats, count: int, start: int, stop: int
) -> float:
    """1 if a vertex is in the ring of these chains, by a ray upwards; 0 if not; NaN if unsure."""
    x, y, inside = xy[vertex, 0], xy[vertex, 1], False
    chain = start - 1
    while True:
        chain = next_meeting(boxes, count, chain + 1, stop, (x, y, x, np.inf))
        if chain >= stop:
            break
        for i in range(chains[chain, FIRST_EDGE], chains[chain, END]):
            if (xy[i, 0] > x) != (xy[i + 1, 0] > x):
                side = _side(xy, i, vertex)
                if not side:
                    return np.nan
                inside ^= (side > 0) == (xy[i, 0] > x)
    return 1.0 * inside


@lean_kernel
def _prove(
    coordinates: Coordinates,
    chains: Ints,
    boxes: Floats,
    rings: Ints,
    ring_boxes: Floats,
    proven: Mask,
) -> None:
    xy, paths, features, dimensions, is_hole = coordinates
    for k in range(len(proven)):
        first, n, polygon = features[k], features[k + 1] - features[k], dimensions[k] == 2
        if proven[k]:
            continue

        # Every number is finite, and every path has enough edges to cut into chains.
        total, count, sound = 0.0, ZERO, dimensions[k] > 0
        for i in range(paths[first], paths[first + n]):
            total += abs(xy[i, 0]) + abs(xy[i, 1])
        for ring in range(n):
            start, last = paths[first + ring], paths[first + ring + 1] - 1
            sound &= (last - start >= (3 if polygon else 1)) & (total < 1e150)
            if not (sound and polygon):
                continue
            rings[ring, FIRST_CHAIN] = count
            rings[ring, SHELL] = rings[ring - 1, SHELL] if is_hole[first + ring] else ring
            count = _cut_chains(xy, start, last, chains, boxes, count)
            for chain in range(rings[ring, FIRST_CHAIN], count):
                chains[chain, PATH] = first + ring
        proven[k] = sound
        if not (sound and polygon):
            continue
        rings[n, FIRST_CHAIN] = count

        # No two chains clash.
        fill_blocks(boxes, count)
        for p in range(count):
            box, path, q = box_at(boxes, p, 0.0), chains[p, PATH], p
            around = paths[path + 1] - paths[path] - 2
            while sound:
                q = next_meeting(boxes, count, q + 1, count, box)
                if q >= count:
                    break
                same = chains[q, PATH] == path
                sound = not _chains_clash(xy, chains, p, q, around if same else -1)
        proven[k] = sound
        if not (sound and n > 1):
            continue

        # Each hole is inside its own polygon, and each shell outside all the others.
        for ring in range(n):
            enclose(ring_boxes, ring, boxes, rings[ring, FIRST_CHAIN], rings[ring + 1, FIRST_CHAIN])
        fill_blocks(ring_boxes, n)
        for ring in range(n):
            vertex, hole = paths[first + ring], is_hole[first + ring]
            spot = (xy[vertex, 0], xy[vertex, 1], xy[vertex, 0], xy[vertex, 1])
            depth = 0.0
            other = -1
            while True:
                other = next_meeting(ring_boxes, n, other + 1, n, spot)
                if other >= n:
                    break
                if other != ring and (rings[other, SHELL] == rings[ring, SHELL]) == hole:
                    start, stop = rings[other, FIRST_CHAIN], rings[other + 1, FIRST_CHAIN]
                    inside = _is_inside(xy, vertex, chains, boxes, count, start, stop)
                    depth += -inside if is_hole[first + other] else inside
            proven[k] &= depth == hole
