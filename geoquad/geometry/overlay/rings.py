"""Put together the overlap of two polygons whose boundaries cross plainly.

Plainly means that edges meet only in ways that rounding cannot change: they cross well away from
their ends, they share a vertex to the bit, or a vertex is exactly on a level or upright edge. Such
a meeting is a node. From each node the overlap's boundary goes on along whichever polygon is inside
the other, so following nodes gives its rings. Any other meeting gives the pair up to GEOS, and so
does an area that differs from the one that `scan` found by its own method.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, offsets, owners, ranges
from geoquad._jit import helper, kernel
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.edge_index import EdgeIndex
from geoquad.geometry.overlay.area import Classification

# Columns of a node, for each side: where it is, the next node along the ring, whether the
# boundary leaves along this side, and whether it has been followed.
EDGE, PATH, NEXT, WRAPS, LEAVES, FOLLOWED = range(6)
# Columns of a node's position: the share of each side's edge, and the point.
X, Y = 2, 3
# Where a vertex is, to an edge. ON is to the bit, which only a level or upright edge can tell.
CLEAR, AT_END, AT_START, ON, GRAZING = range(5)
GIVE_UP = -1

Point = tuple[float, float]


class IntersectionRings(NamedTuple):
    done: Mask
    coordinates: Coordinates  # one feature for each pair: no rings where it is not done
    shells: Ints  # for each ring, its shell: itself, unless it is a hole
    areas: Floats
    lengths: Floats
    boxes: Floats
    touch_elsewhere: Mask  # whether the two also touch somewhere outside their overlap


def intersection_rings(
    a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, found: Classification, which: Ints
) -> IntersectionRings:
    """The overlaps of the pairs `which`, all of which `found` says are crossing."""
    n = len(which)
    done, figures, features = np.zeros(n, bool), np.zeros((n, 7)), np.zeros(n + 1, np.int64)
    xy, rings = _trace_rings(
        a.coordinates, b.coordinates, left, right, found, which, done, figures, features
    )
    coordinates = Coordinates(xy, rings[:, 0].copy(), features, np.full(n, 2, np.int8))
    areas, lengths, boxes, touch_elsewhere = (
        figures[:, 0],
        figures[:, 1],
        figures[:, 2:6],
        figures[:, 6] > 0,
    )
    return IntersectionRings(
        done, coordinates, rings[:-1, 1], areas, lengths, boxes, touch_elsewhere
    )


def polygons_of(traced: IntersectionRings) -> Geometries:
    """The overlaps as Shapely's polygons; None where there is none."""
    xy, paths, features, _ = traced.coordinates
    result = np.full(len(traced.done), None)
    if not len(xy):
        return result
    is_hole = traced.shells != np.arange(len(traced.shells))
    owner = owners(features)[~is_hole]
    if is_hole.any():
        order = np.lexsort((is_hole, traced.shells))
        sizes, is_hole = np.diff(paths)[order], is_hole[order]
        xy, paths = xy.take(ranges(paths[order], sizes), axis=0), offsets(sizes)
    parts = np.append(np.flatnonzero(~is_hole), len(is_hole))
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, xy, (paths, parts))
    several = np.bincount(owner)[owner] > 1
    result[owner[~several]] = polygons[~several]
    if several.any():
        shapely.multipolygons(polygons[several], indices=owner[several], out=result)
    return result


@helper
def _at(xy: Floats, i: int) -> Point:
    return xy[i, 0], xy[i, 1]


@helper
def _same(p: Point, q: Point) -> bool:
    return (p[0] == q[0]) & (p[1] == q[1])


@helper
def _turn(p: Point, q: Point, r: Point) -> float:
    """Positive if `r` is left of the line from `p` to `q`."""
    return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])


@helper
def _lies(p: Point, q: Point, r: Point, margin: float) -> int:
    """Where `r` is on the edge from `p` to `q`."""
    if abs(_turn(p, q, r)) > margin * (abs(q[0] - p[0]) + abs(q[1] - p[1])):
        return CLEAR
    if _same(r, p) or _same(r, q):
        return AT_START if _same(r, p) else AT_END
    beyond_x = max(min(p[0], q[0]) - r[0], r[0] - max(p[0], q[0]))
    beyond_y = max(min(p[1], q[1]) - r[1], r[1] - max(p[1], q[1]))
    if max(beyond_x, beyond_y) > margin:
        return CLEAR
    upright, level = p[0] == r[0] == q[0], p[1] == r[1] == q[1]
    return ON if (upright and beyond_y < -margin) or (level and beyond_x < -margin) else GRAZING


@helper
def _along(corner: Point, p: Point, q: Point) -> bool:
    """Whether two edges leave a corner together. Any that only nearly do have been given up."""
    ahead = (p[0] - corner[0]) * (q[0] - corner[0]) + (p[1] - corner[1]) * (q[1] - corner[1]) > 0
    return ahead and _turn(corner, p, q) == 0


@helper
def _enters(before: Point, corner: Point, after: Point, towards: Point) -> bool:
    """Whether a step from a ring's corner goes strictly inside its polygon."""
    if _along(corner, towards, before) or _along(corner, towards, after):
        return False
    past_in, past_out = _turn(corner, before, towards) < 0, _turn(corner, after, towards) > 0
    return past_in and past_out if _turn(before, corner, after) > 0 else past_in or past_out


@helper
def _arrival(coordinates: Coordinates, edge: int, path: int, at: Point) -> tuple[Point, float]:
    """The vertex before a place on an edge, and that place's share of the edge."""
    start, end = _at(coordinates.xy, edge), _at(coordinates.xy, edge + 1)
    if _same(at, start):
        return _at(
            coordinates.xy,
            edge - 1 if edge > coordinates.paths[path] else coordinates.paths[path + 1] - 2,
        ), 0.0
    axis = int(start[0] == end[0])
    return start, (at[axis] - start[axis]) / (end[axis] - start[axis])


@helper
def _crossing(p0: Point, p1: Point, q0: Point, q1: Point) -> Point:
    """Where two edges cross; to the bit the same whichever comes first, and either way round."""
    p0, p1 = (p1, p0) if p1 < p0 else (p0, p1)
    q0, q1 = (q1, q0) if q1 < q0 else (q0, q1)
    p_length = abs(p1[0] - p0[0]) + abs(p1[1] - p0[1])
    q_length = abs(q1[0] - q0[0]) + abs(q1[1] - q0[1])
    if q_length < p_length or (q_length == p_length and q0 < p0):
        p0, p1, q0, q1 = q0, q1, p0, p1
    d0, d1 = _turn(q0, q1, p0), _turn(q0, q1, p1)
    x = p0[0] + (p1[0] - p0[0]) * d0 / (d0 - d1)
    y = p0[1] + (p1[1] - p0[1]) * d0 / (d0 - d1)
    return min(max(x, q0[0]), q1[0]), min(max(y, min(q0[1], q1[1])), max(q0[1], q1[1]))


@helper
def _find_nodes(
    a: Coordinates, b: Coordinates, contacts: Ints, margin: float, nodes: Ints, places: Floats
) -> int:
    n = 0
    for row in range(len(contacts)):
        i, j, pa, pb = contacts[row, 0], contacts[row, 1], contacts[row, 2], contacts[row, 3]
        if i < 0:
            continue
        p0, p1, q0, q1 = _at(a.xy, i), _at(a.xy, i + 1), _at(b.xy, j), _at(b.xy, j + 1)
        p0_lies, p1_lies = _lies(q0, q1, p0, margin), _lies(q0, q1, p1, margin)
        q0_lies, q1_lies = _lies(p0, p1, q0, margin), _lies(p0, p1, q1, margin)
        closest, first = max(p0_lies, p1_lies, q0_lies, q1_lies), n
        if closest == GRAZING:
            return GIVE_UP
        # A vertex's node is made by the edges that go on from it, and so only once.
        for at, is_node in (p0, p0_lies >= AT_START), (q0, q0_lies == ON):
            if is_node:
                p_before, places[n, 0] = _arrival(a, i, pa, at)
                q_before, places[n, 1] = _arrival(b, j, pb, at)
                nodes[0, n, LEAVES] = _along(at, p1, q1) or _enters(q_before, at, q1, p1)
                nodes[1, n, LEAVES] = _enters(p_before, at, p1, q1)
                places[n, X], places[n, Y] = at
                n += 1
        s0, s1 = _turn(q0, q1, p0), _turn(q0, q1, p1)
        t0, t1 = _turn(p0, p1, q0), _turn(p0, p1, q1)
        if closest == CLEAR and (s0 > 0) != (s1 > 0) and (t0 > 0) != (t1 > 0):
            if s0 == 0 or s1 == 0 or t0 == 0 or t1 == 0 or (s1 > 0) == (t1 > 0):
                return GIVE_UP
            nodes[0, n, LEAVES], nodes[1, n, LEAVES] = s1 > 0, t1 > 0
            places[n, 0], places[n, 1] = s0 / (s0 - s1), t0 / (t0 - t1)
            places[n, X], places[n, Y] = _crossing(p0, p1, q0, q1)
            n += 1
        for node in range(first, n):
            nodes[0, node, EDGE], nodes[0, node, PATH], nodes[0, node, FOLLOWED] = i, pa, False
            nodes[1, node, EDGE], nodes[1, node, PATH], nodes[1, node, FOLLOWED] = j, pb, False
    return n


@helper
def _link(nodes: Ints, shares: Floats, n: int, order: Ints) -> bool:
    """Chain one side's nodes along its rings. False if two are at one place."""
    for i in range(n):
        order[i] = i
    gap = n
    while gap > 1:  # a Shell sort, by edge and then by share of it
        gap = (gap * 3) // 10 | 1
        for i in range(gap, n):
            node, j = order[i], i
            key = nodes[node, EDGE], shares[node]
            while j >= gap and (nodes[order[j - gap], EDGE], shares[order[j - gap]]) > key:
                order[j] = order[j - gap]
                j -= gap
            order[j] = node
    first = 0
    for i in range(n):
        node = order[i]
        last = i + 1 == n or nodes[order[i + 1], PATH] != nodes[node, PATH]
        after = order[first if last else i + 1]
        nodes[node, NEXT], nodes[node, WRAPS] = after, last
        if last:
            first = i + 1
        elif nodes[node, EDGE] == nodes[after, EDGE] and shares[node] == shares[after]:
            return False
    return True


@helper
def _copy_along(
    coordinates: Coordinates, path: int, edge: int, count: int, xy: Floats, used: int
) -> int:
    """Copy the ends of `count` edges of a ring, from `edge` on."""
    for _ in range(count):
        edge = edge + 1 if edge + 2 < coordinates.paths[path + 1] else coordinates.paths[path]
        xy[used, 0], xy[used, 1] = coordinates.xy[edge, 0], coordinates.xy[edge, 1]
        used += 1
    return used


@helper
def _follow(
    a: Coordinates,
    b: Coordinates,
    nodes: Ints,
    places: Floats,
    node: int,
    side: int,
    xy: Floats,
    used: int,
) -> int:
    """Write the ring that leaves `node` along `side`."""
    origin = node, side
    while True:
        xy[used, 0], xy[used, 1] = places[node, X], places[node, Y]
        used += 1
        if nodes[side, node, FOLLOWED] or not nodes[side, node, LEAVES]:
            return used if (node, side) == origin else GIVE_UP
        nodes[side, node, FOLLOWED] = True
        coordinates = b if side else a
        edge, path, after = (
            nodes[side, node, EDGE],
            nodes[side, node, PATH],
            nodes[side, node, NEXT],
        )
        count = nodes[side, after, EDGE] - edge - (places[after, side] == 0)
        if nodes[side, node, WRAPS]:
            count += coordinates.paths[path + 1] - coordinates.paths[path] - 1
        used = _copy_along(coordinates, path, edge, count, xy, used)
        node = after
        if nodes[1 - side, node, LEAVES]:
            side = 1 - side


@helper
def _has_node(nodes: Ints, order: Ints, n: int, path: int) -> bool:
    low, high = 0, n
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if nodes[order[middle], PATH] < path else (low, middle)
    return low < n and nodes[order[low], PATH] == path


@helper
def _measure(xy: Floats, start: int, stop: int, figures: Floats) -> float:
    """Add a ring to its pair's area, length and box, and return its own signed area."""
    area = 0.0
    for i in range(start + 1, stop):
        area += _turn(_at(xy, start), _at(xy, i - 1), _at(xy, i)) / 2
        figures[1] += math.sqrt((xy[i, 0] - xy[i - 1, 0]) ** 2 + (xy[i, 1] - xy[i - 1, 1]) ** 2)
        figures[2], figures[3] = min(figures[2], xy[i, 0]), min(figures[3], xy[i, 1])
        figures[4], figures[5] = max(figures[4], xy[i, 0]), max(figures[5], xy[i, 1])
    figures[0] += area
    return area


@helper
def _find_shells(xy: Floats, rings: Ints, first: int, stop: int, areas: Floats) -> bool:
    """Give each hole the smallest shell around it. False if a ring makes no sense."""
    shells = 0
    for ring in range(first, stop):
        if rings[ring + 1, 0] - rings[ring, 0] < 4:
            return False
        rings[ring, 1] = ring if areas[ring - first] > 0 else -1
        shells += areas[ring - first] > 0
    for hole in range(first, stop):
        if rings[hole, 1] == hole:
            continue
        v = rings[hole, 0]
        probe = (xy[v, 0] + xy[v + 1, 0]) / 2, (xy[v, 1] + xy[v + 1, 1]) / 2
        least = np.inf
        for shell in range(first, stop):
            if not -areas[hole - first] < areas[shell - first] < least or rings[shell, 1] != shell:
                continue
            inside = shells == 1
            for i in range(rings[shell, 0], 0 if inside else rings[shell + 1, 0] - 1):
                if (xy[i, 0] > probe[0]) != (xy[i + 1, 0] > probe[0]):
                    inside ^= (_turn(probe, _at(xy, i), _at(xy, i + 1)) > 0) == (
                        xy[i, 0] > probe[0]
                    )
            if inside:
                rings[hole, 1], least = shell, areas[shell - first]
        if rings[hole, 1] < 0:
            return False
    return True


@kernel
def _trace_rings(
    a: Coordinates,
    b: Coordinates,
    left: Ints,
    right: Ints,
    found: Classification,
    which: Ints,
    done: Mask,
    figures: Floats,
    features: Ints,
) -> tuple[Floats, Ints]:
    most = total = 1
    for k in which:
        nodes_at_most = 2 * (found.first_contact[k + 1] - found.first_contact[k])
        most, total = max(most, nodes_at_most), total + nodes_at_most
    nodes, places = np.empty((2, most, 6), np.int64), np.empty((most, 4))
    order, areas = np.empty((2, most), np.int64), np.empty(2 * most)
    rings = np.empty((2 * total + 1, 2), np.int64)  # (first vertex, shell)
    xy = np.empty((2 * total, 2))
    rings[0, 0] = 0

    for slot in range(len(which)):
        k, first = which[slot], features[slot]
        features[slot + 1] = count = first
        contacts = found.contacts[found.first_contact[k] : found.first_contact[k + 1]]
        n = _find_nodes(a, b, contacts, found.margins[k], nodes, places)
        if n == GIVE_UP:
            continue
        if not (
            _link(nodes[0], places[:, 0], n, order[0])
            and _link(nodes[1], places[:, 1], n, order[1])
        ):
            continue

        used = rings[first, 0]
        room = used + 4 * n
        room += a.paths[a.features[left[k] + 1]] - a.paths[a.features[left[k]]]
        room += b.paths[b.features[right[k] + 1]] - b.paths[b.features[right[k]]]
        if room > len(xy):
            larger = np.empty((room + used, 2))
            for i in range(used):
                larger[i, 0], larger[i, 1] = xy[i, 0], xy[i, 1]
            xy = larger

        for start in range(2 * n):
            node, side = start // 2, start % 2
            figures[slot, 6] += not (nodes[0, node, LEAVES] or nodes[1, node, LEAVES])
            if used != GIVE_UP and nodes[side, node, LEAVES] and not nodes[side, node, FOLLOWED]:
                count += 1
                used = rings[count, 0] = _follow(a, b, nodes, places, node, side, xy, used)
        if used == GIVE_UP:
            continue
        for row in range(len(contacts)):
            side = int(contacts[row, 3] >= 0)
            path = contacts[row, 2 + side]
            if contacts[row, 0] < 0 and not _has_node(nodes[side], order[side], n, path):
                coordinates = b if side else a
                start, stop = coordinates.paths[path], coordinates.paths[path + 1]
                count += 1
                used = rings[count, 0] = _copy_along(
                    coordinates, path, stop - 2, stop - start, xy, used
                )

        figures[slot, 2] = figures[slot, 3] = np.inf
        figures[slot, 4] = figures[slot, 5] = -np.inf
        for ring in range(first, count):
            areas[ring - first] = _measure(xy, rings[ring, 0], rings[ring + 1, 0], figures[slot])
        agrees = abs(figures[slot, 0] - found.areas[k]) <= found.area_errors[k]
        if agrees and _find_shells(xy, rings, first, count, areas):
            done[slot], features[slot + 1] = True, count
    count = features[len(which)]
    return xy[: rings[count, 0]], rings[: count + 1]
