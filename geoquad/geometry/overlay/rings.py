"""Trace the rings of the overlap of two polygons whose boundaries cross plainly.

This is the clipping of Weiler and Atherton (1977), kept to the cases that rounding cannot change:
edges cross well away from their ends, share a vertex bit for bit, or have a vertex exactly on a
level or upright edge. Such a meeting is a node. From each node the overlap's boundary goes on along
whichever polygon is inside the other, so following nodes gives its rings. Any other meeting gives
the pair up to GEOS, and so does an area that differs from the one that `area` found by its method.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad._jit import ZERO, helper, lean_kernel
from geoquad.geometry.coordinates import Coordinates, of_paths, prefetch_vertices, with_paths
from geoquad.geometry.hierarchy import enclose, misses
from geoquad.geometry.overlay.area import EDGES, PATHS, Classification
from geoquad.geometry.overlay.predicates import (
    AT_START,
    CLEAR,
    GRAZING,
    ON,
    Point,
    crossing,
    enters,
    leave_together,
    orient2d,
    point_on_segment,
    same,
    vertex_at,
)

# Columns of a node, for each side: where it is, the next node along the ring, whether the
# boundary leaves along this side, and whether it has been followed.
EDGE, PATH, NEXT, WRAPS, LEAVES, FOLLOWED = range(6)
# Columns of a node's position, after the share of each side's edge.
X, Y = 2, 3
FIRST_VERTEX, SHELL = range(2)  # columns of a ring
# Columns of the metrics of a ring or of a pair: its box, then these.
AREA, LENGTH, DEAD_ENDS, FORKS = range(4, 8)
GIVE_UP = -1


class IntersectionRings(NamedTuple):
    done: Mask
    coordinates: Coordinates  # one feature for each pair: no rings where it is not done
    areas: Floats
    lengths: Floats
    boxes: Floats
    touch_elsewhere: Mask  # whether the two also touch somewhere outside their overlap
    pinched: Mask  # whether the overlap touches itself at a node


def intersection_rings(
    a: Coordinates, b: Coordinates, found: Classification, which: Ints, inverted: bool = False
) -> IntersectionRings:
    """The overlaps of the pairs `which`, all of which `found` says are crossing.

    An `inverted` overlap is all of the plane but some polygons. It has their area, negative.
    """
    n, sizes = len(which), found.first_contact[which + 1] - found.first_contact[which]
    most, total = 2 * int(sizes.max(initial=0)) + 1, 2 * int(sizes.sum()) + 1  # nodes
    done, metrics, features = np.zeros(n, bool), np.zeros((n, 8)), np.zeros(n + 1, np.int64)
    nodes, order = np.empty((2, most, 6), np.int64), tuple(np.empty((2, most), np.int64))
    scratch = nodes, order, np.empty((most, 4)), np.empty((2 * most, 6))
    xy, rings = np.empty((16 * total, 2)), np.empty((2 * total + 1, 2), np.int64)
    rings[0, FIRST_VERTEX], slot = 0, 0
    pairs = which, found.left[which], found.right[which]
    while True:
        out = xy, rings, features, metrics, done
        slot, capacity = _trace_rings(
            a, b, found, pairs, -1.0 if inverted else 1.0, slot, scratch, out
        )
        used = rings[features[slot], FIRST_VERTEX]
        if slot == n:
            break
        xy, full = np.empty((capacity + used, 2)), xy
        xy[:used] = full[:used]

    shells = rings[: features[n], SHELL]
    paths = rings[: features[n] + 1, FIRST_VERTEX].copy()
    is_hole = shells != np.arange(len(shells))
    coordinates = of_paths(xy[:used], paths, features, 2)._replace(is_hole=is_hole)
    if is_hole.any():
        coordinates = with_paths(coordinates, np.lexsort((is_hole, shells)))
    areas, lengths, dead_ends, forks = metrics[:, AREA:].T
    boxes = metrics[:, :4]
    return IntersectionRings(done, coordinates, areas, lengths, boxes, dead_ends > 0, forks > 0)


@helper
def _arrival(coordinates: Coordinates, edge: int, path: int, at: Point) -> tuple[Point, float]:
    """The vertex before a place on an edge, and that place's share of the edge."""
    start, end = vertex_at(coordinates.xy, edge), vertex_at(coordinates.xy, edge + 1)
    if same(at, start):
        before = edge - 1 if edge > coordinates.paths[path] else coordinates.paths[path + 1] - 2
        return vertex_at(coordinates.xy, before), 0.0
    axis = int(start[0] == end[0])
    return start, (at[axis] - start[axis]) / (end[axis] - start[axis])


@helper
def _find_nodes(
    a: Coordinates, b: Coordinates, contacts: Ints, margin: float, nodes: Ints, places: Floats
) -> int:
    n = 0
    for row in range(len(contacts)):
        i, j = contacts[row, EDGES], contacts[row, EDGES + 1]
        pa, pb = contacts[row, PATHS], contacts[row, PATHS + 1]
        if i < 0:  # a ring, and not two edges
            continue
        p0, p1 = vertex_at(a.xy, i), vertex_at(a.xy, i + 1)
        q0, q1 = vertex_at(b.xy, j), vertex_at(b.xy, j + 1)
        p0_on, p1_on = point_on_segment(q0, q1, p0, margin), point_on_segment(q0, q1, p1, margin)
        q0_on, q1_on = point_on_segment(p0, p1, q0, margin), point_on_segment(p0, p1, q1, margin)
        closest, first = max(p0_on, p1_on, q0_on, q1_on), n
        if closest == GRAZING:
            return GIVE_UP
        # A vertex's node is made by the edges that go on from it, and so only once.
        for at, is_node in (p0, p0_on >= AT_START), (q0, q0_on == ON):
            if is_node:
                p_before, places[n, 0] = _arrival(a, i, pa, at)
                q_before, places[n, 1] = _arrival(b, j, pb, at)
                nodes[0, n, LEAVES] = leave_together(at, p1, q1) or enters(q_before, at, q1, p1)
                nodes[1, n, LEAVES] = enters(p_before, at, p1, q1)
                places[n, X], places[n, Y] = at
                n += 1
        # Edges that cross well away from their ends make a node too.
        s0, s1 = orient2d(q0, q1, p0), orient2d(q0, q1, p1)
        t0, t1 = orient2d(p0, p1, q0), orient2d(p0, p1, q1)
        if closest == CLEAR and (s0 > 0) != (s1 > 0) and (t0 > 0) != (t1 > 0):
            if s0 == 0 or s1 == 0 or t0 == 0 or t1 == 0 or (s1 > 0) == (t1 > 0):
                return GIVE_UP
            nodes[0, n, LEAVES], nodes[1, n, LEAVES] = s1 > 0, t1 > 0
            places[n, 0], places[n, 1] = s0 / (s0 - s1), t0 / (t0 - t1)
            places[n, X], places[n, Y] = crossing(p0, p1, q0, q1)
            n += 1
        for node in range(first, n):
            nodes[0, node, EDGE], nodes[0, node, PATH], nodes[0, node, FOLLOWED] = i, pa, False
            nodes[1, node, EDGE], nodes[1, node, PATH], nodes[1, node, FOLLOWED] = j, pb, False
    return n


@helper
def _link(nodes: Ints, places: Floats, side: int, n: int, order: Ints) -> bool:
    """Chain one side's nodes along its rings. False if two are at one place."""
    for i in range(n):
        order[i] = i
    gap = n
    while gap > 1:  # a Shell sort, by edge and then by share of it
        gap = (gap * 3) // 10 | 1
        for i in range(gap, n):
            node, j = order[i], i
            key = nodes[side, node, EDGE], places[node, side]
            while j >= gap:
                before = order[j - gap]
                if not (nodes[side, before, EDGE], places[before, side]) > key:
                    break
                order[j], j = before, j - gap
            order[j] = node
    first = 0
    for i in range(n):
        node = order[i]
        last = i + 1 == n or nodes[side, order[i + 1], PATH] != nodes[side, node, PATH]
        after = order[first if last else i + 1]
        nodes[side, node, NEXT], nodes[side, node, WRAPS] = after, last
        if last:
            first = i + 1
        elif (
            nodes[side, node, EDGE] == nodes[side, after, EDGE]
            and places[node, side] == places[after, side]
        ):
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
        edge = nodes[side, node, EDGE]
        path = nodes[side, node, PATH]
        after = nodes[side, node, NEXT]
        count = nodes[side, after, EDGE] - edge - (places[after, side] == 0)
        if nodes[side, node, WRAPS]:
            count += coordinates.paths[path + 1] - coordinates.paths[path] - 1
        used = _copy_along(coordinates, path, edge, count, xy, used)
        node = after
        if nodes[1 - side, node, LEAVES]:
            side = 1 - side


@helper
def _has_node(nodes: Ints, side: int, order: Ints, n: int, path: int) -> bool:
    low, high = 0, n
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if nodes[side, order[middle], PATH] < path else (low, middle)
    return low < n and nodes[side, order[low], PATH] == path


@helper
def _measure(xy: Floats, start: int, stop: int, metrics: Floats, row: int) -> None:
    area = length = 0.0
    x0, y0 = x1, y1 = vertex_at(xy, start)
    for i in range(start + 1, stop):
        area += orient2d(vertex_at(xy, start), vertex_at(xy, i - 1), vertex_at(xy, i)) / 2
        dx, dy = xy[i, 0] - xy[i - 1, 0], xy[i, 1] - xy[i - 1, 1]
        length += math.sqrt(dx * dx + dy * dy)
        x0, y0, x1, y1 = min(x0, xy[i, 0]), min(y0, xy[i, 1]), max(x1, xy[i, 0]), max(y1, xy[i, 1])
    metrics[row, 0], metrics[row, 1], metrics[row, 2], metrics[row, 3] = x0, y0, x1, y1
    metrics[row, AREA], metrics[row, LENGTH] = area, length


@helper
def _find_shells(
    xy: Floats, rings: Ints, first: int, count: int, sizes: Floats, sign: float
) -> bool:
    """Give each hole the smallest shell around it. False if a ring makes no sense."""
    for hole in range(count):
        v, rings[first + hole, SHELL] = rings[first + hole, FIRST_VERTEX], first + hole
        if rings[first + hole + 1, FIRST_VERTEX] - v < 4:
            return False
        if sign * sizes[hole, AREA] > 0:
            continue
        x, y = (xy[v, 0] + xy[v + 1, 0]) / 2, (xy[v, 1] + xy[v + 1, 1]) / 2
        best = largest = -1
        for shell in range(count):
            is_smaller = sign * (sizes[shell, AREA] + sizes[hole, AREA]) <= 0
            if is_smaller or misses(sizes, shell, (x, y, x, y)):
                continue
            # The largest that may hold it is never walked: it is the one if no other is.
            if largest < 0 or abs(sizes[shell, AREA]) > abs(sizes[largest, AREA]):
                shell, largest = largest, shell
            if shell < 0 or (best >= 0 and abs(sizes[shell, AREA]) > abs(sizes[best, AREA])):
                continue
            inside = False
            start, stop = rings[first + shell, FIRST_VERTEX], rings[first + shell + 1, FIRST_VERTEX]
            for i in range(start, stop - 1):
                if (xy[i, 0] > x) != (xy[i + 1, 0] > x):
                    side = orient2d((x, y), vertex_at(xy, i), vertex_at(xy, i + 1))
                    inside ^= (side > 0) == (xy[i, 0] > x)
            best = shell if inside else best
        if largest < 0:
            return False
        rings[first + hole, SHELL] = first + (largest if best < 0 else best)
    return True


@lean_kernel
def _trace_rings(
    a: Coordinates,
    b: Coordinates,
    found: Classification,
    pairs: tuple[Ints, Ints, Ints],
    sign: float,
    resume: int,
    scratch: tuple[Ints, tuple[Ints, ...], Floats, Floats],
    out: tuple[Floats, Ints, Ints, Floats, Mask],
) -> tuple[int, int]:
    """Returns the pairs finished, and the capacity in vertices that is needed to go on."""
    which, left, right = pairs
    nodes, order, places, sizes = scratch
    xy, rings, features, metrics, done = out
    for slot in range(resume, len(which)):
        k, first = which[slot], features[slot]
        prefetch_vertices(a.xy, a.paths, a.features, left, slot)
        prefetch_vertices(b.xy, b.paths, b.features, right, slot)
        features[slot + 1] = count = first

        # Find the nodes, and chain them along each polygon's rings.
        contacts = found.contacts[found.first_contact[k] : found.first_contact[k + 1]]
        n = _find_nodes(a, b, contacts, found.margins[k], nodes, places)
        linked = n != GIVE_UP
        for side in range(2):
            linked = linked and _link(nodes, places, side, n, order[side])
        if not linked:
            continue
        used, i, j = rings[first, FIRST_VERTEX], left[slot], right[slot]
        capacity = used + 4 * n + a.paths[a.features[i + 1]] - a.paths[a.features[i]]
        capacity += b.paths[b.features[j + 1]] - b.paths[b.features[j]]
        if capacity > len(xy):
            return slot, capacity

        # Follow the boundary from each node that it leaves.
        for start in range(2 * n):
            node, side = start >> 1, start & 1
            ways = nodes[0, node, LEAVES] + nodes[1, node, LEAVES]
            metrics[slot, DEAD_ENDS] += ways == 0
            metrics[slot, FORKS] += ways == 2
            if used != GIVE_UP and nodes[side, node, LEAVES] and not nodes[side, node, FOLLOWED]:
                count += 1
                used = _follow(a, b, nodes, places, node, side, xy, used)
                rings[count, FIRST_VERTEX] = used
        if used == GIVE_UP:
            continue
        # Add the rings that lie inside the other polygon and meet it nowhere.
        for row in range(len(contacts)):
            side = int(contacts[row, PATHS + 1] >= 0)
            path = contacts[row, PATHS + side]
            if contacts[row, EDGES] < 0 and not _has_node(nodes, side, order[side], n, path):
                own = b if side else a
                start, stop = own.paths[path], own.paths[path + 1]
                count += 1
                used = _copy_along(own, path, stop - 2, stop - start, xy, used)
                rings[count, FIRST_VERTEX] = used

        # Keep the rings only if their area is the one that was found the other way.
        for ring in range(first, count):
            start, stop = rings[ring, FIRST_VERTEX], rings[ring + 1, FIRST_VERTEX]
            _measure(xy, start, stop, sizes, ring - first)
            metrics[slot, AREA] += sizes[ring - first, AREA]
            metrics[slot, LENGTH] += sizes[ring - first, LENGTH]
        if count > first:
            enclose(metrics, slot, sizes, ZERO, count - first)
        agrees = abs(metrics[slot, AREA] - found.areas[k]) <= found.area_errors[k]
        if agrees and _find_shells(xy, rings, first, count - first, sizes, sign):
            done[slot], features[slot + 1] = True, count
    return len(which), 0
