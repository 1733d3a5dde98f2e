"""When a moving body, or a ray, first touches a body.

Two shapes that slide without turning first touch where a vertex of one reaches an edge of the
other. So every case comes down to a circle, perhaps of no size, that moves towards edges.
"""

import math

import numpy as np

from geoquad._arrays import Box, Floats, Ints
from geoquad._jit import helper, kernel, square
from geoquad.collision.bodies import (
    FIRST,
    RADIUS,
    Bodies,
    box_around,
    cross,
    dot,
    end_of,
    is_circle,
    minus,
    motion_of,
    next_edge,
    shifted,
    times,
)
from geoquad.collision.meeting import HERE, meet, meets_circle
from geoquad.geometry.hierarchy import box_at
from geoquad.geometry.orientation import Point, orientation
from geoquad.index.build import CHILDREN, FIRST_CHILD, START, STOP, Nodes

NEVER = np.inf
ROUNDING = 2.0**-49  # of a coordinate, after a few sums


@helper
def _to_circle(start: Point, way: Point, centre: Point, radius: float) -> float:
    """The multiple of `way` that takes a point from outside a circle onto it."""
    ahead = minus(centre, start)
    discriminant = square(radius) * dot(way, way) - square(cross(way, ahead))
    if discriminant < 0 or dot(way, ahead) <= 0:
        return NEVER
    return max(dot(way, ahead) - math.sqrt(discriminant), 0.0) / dot(way, way)


@helper
def _point_to_edge(start: Point, way: Point, p: Point, q: Point, slack: float) -> float:
    """The same onto an edge, which counts up to `slack` behind the start."""
    # Both edges at a vertex see it on the same side of the path, so none slips between them.
    side_p, side_q = cross(way, minus(p, start)), cross(way, minus(q, start))
    if min(side_p, side_q) > 0 or max(side_p, side_q) < 0:
        return NEVER
    to_p = dot(way, minus(p, start)) / dot(way, way)
    to_q = dot(way, minus(q, start)) / dot(way, way)
    near, far, along = min(to_p, to_q), max(to_p, to_q), minus(q, p)
    if side_p == side_q:  # along the edge itself
        return max(near, 0.0) if far >= 0 else NEVER
    area = orientation(p, q, start)
    share = min(max(area / (side_q - side_p), near), far)
    is_on_line = square(area) <= square(slack) * dot(along, along)
    is_at_it = share <= 0 <= far + slack / math.sqrt(dot(way, way)) and is_on_line
    return share if share > 0 else 0.0 if is_at_it else NEVER


@helper
def _circle_to_edge(start: Point, way: Point, radius: float, p: Point, q: Point) -> float:
    first = min(_to_circle(start, way, p, radius), _to_circle(start, way, q, radius))
    along = minus(q, p)
    area, closing = orientation(p, q, start), cross(way, along)
    if area * closing <= 0:
        return first
    share = max(abs(area) - radius * math.sqrt(dot(along, along)), 0.0) / abs(closing)
    beside = 0 <= dot(minus(start, p), along) + share * dot(way, along) <= dot(along, along)
    return min(first, share) if beside else first


@helper
def _magnitude(box: Box) -> float:
    return max(max(-box[0], -box[1]), max(box[2], box[3]))


@helper
def _to_body(
    bodies: Bodies, row: int, start: Point, way: Point, radius: float, most: float, slack: float
) -> float:
    """The same for a circle and a body that it does not meet, if that is `most` or less."""
    if is_circle(bodies, row):
        centre = shifted(bodies.places, row, HERE)
        first = _to_circle(start, way, centre, radius + bodies.places[row, RADIUS])
        return first if first <= most else NEVER
    edge, first = bodies.spans[row, FIRST] - 1, NEVER
    while True:
        box = box_around(start, minus(start, times(way, -most)), radius)
        box = box_around((box[0], box[1]), (box[2], box[3]), slack + ROUNDING * _magnitude(box))
        edge = next_edge(bodies, row, edge + 1, box)
        if edge >= end_of(bodies, row):
            return first
        p, q = shifted(bodies.xy, edge, HERE), shifted(bodies.xy, edge + 1, HERE)
        if radius:
            share = _circle_to_edge(start, way, radius, p, q)
        else:
            share = _point_to_edge(start, way, p, q, slack)
        if share <= most:
            first = most = share


@helper
def _first_touch(bodies: Bodies, i: int, j: int, way: Point, first: float) -> float:
    """When the centre or a vertex of `j`, which came by `way`, reaches `i`, if before `first`."""
    back, most = times(way, -1.0), min(first, 1.0)
    # The start is worked back from the end, so rounding may have put it just past an edge.
    slack = ROUNDING * (_magnitude(box_at(bodies.boxes, j, 0.0)) + abs(way[0]) + abs(way[1]))
    if is_circle(bodies, j):
        start, radius = shifted(bodies.places, j, back), bodies.places[j, RADIUS]
        return min(first, _to_body(bodies, i, start, way, radius, most, slack))
    x0, y0, x1, y1 = box_at(bodies.boxes, i, slack)
    reach = (
        x0 + min(way[0], 0.0),
        y0 + min(way[1], 0.0),
        x1 + max(way[0], 0.0),
        y1 + max(way[1], 0.0),
    )
    edge = bodies.spans[j, FIRST] - 1
    while True:
        edge = next_edge(bodies, j, edge + 1, reach)
        if edge >= end_of(bodies, j):
            break
        for vertex in range(edge, edge + (1 if bodies.is_edge[edge + 1] else 2)):
            start = shifted(bodies.xy, vertex, back)
            first = min(first, _to_body(bodies, i, start, way, 0.0, min(first, 1.0), slack))
    return first


@kernel
def first_touches(bodies: Bodies, pairs: Ints, frame: int) -> tuple[Floats, Floats]:
    """For each pair, the share of the frame at first touch or NEVER; and that to part them at."""
    firsts, partings = np.empty(pairs.shape[1]), np.empty(pairs.shape[1])
    for k in range(len(firsts)):
        i, j = pairs[0, k], pairs[1, k]
        way = minus(motion_of(bodies, j, frame), motion_of(bodies, i, frame))
        at_end = meet(bodies, i, bodies, j, HERE)
        if dot(way, way) == 0:
            first = 0.0 if at_end else NEVER
        elif meet(bodies, i, bodies, j, times(way, -1.0)):
            first = 0.0
        else:
            first = 1.0 if at_end else NEVER
            if is_circle(bodies, j) or not is_circle(bodies, i):
                first = _first_touch(bodies, i, j, way, first)
            if not is_circle(bodies, j):
                first = _first_touch(bodies, j, i, times(way, -1.0), first)
        firsts[k], partings[k] = first, 1.0 if at_end and first == 0 else first
    return firsts, partings


@helper
def _within(boxes: Floats, i: int, start: Point, way: Point) -> Point:
    """The multiples of `way` between which a ray may be in a box."""
    enters, leaves = 0.0, np.inf
    margin = ROUNDING * (_magnitude(box_at(boxes, i, 0.0)) + abs(start[0]) + abs(start[1]))
    for axis in range(2):
        low, high = boxes[i, axis] - margin - start[axis], boxes[i, axis + 2] + margin - start[axis]
        if way[axis]:
            low, high = low / way[axis], high / way[axis]
            enters, leaves = max(enters, min(low, high)), min(leaves, max(low, high))
        elif low > 0 or high < 0:
            leaves = -np.inf
    return enters, leaves


@kernel
def cast(
    bodies: Bodies, tree: Nodes, origins: Floats, directions: Floats, lengths: Floats
) -> tuple[Ints, Floats]:
    """The row that each ray hits first, the lowest in a tie, or -1; and how far off that is."""
    rows, distances = np.empty(len(origins), np.int64), np.empty(len(origins))
    stack = np.empty(tree.stack_size, np.int64)
    for ray in range(len(origins)):
        start, way = shifted(origins, ray, HERE), shifted(directions, ray, HERE)
        # Scaled by a power of two, since a unit vector would round the ray off its course.
        power = math.frexp(max(abs(way[0]), abs(way[1])))[1]
        way = math.ldexp(way[0], -power), math.ldexp(way[1], -power)
        pace = math.sqrt(dot(way, way))
        best, hit = lengths[ray] / pace * (1 + ROUNDING), -1
        stack[0], top = 0, min(len(tree.bounds), 1)
        while top:
            top -= 1
            node = stack[top]
            enters, leaves = _within(tree.bounds, node, start, way)
            if enters > min(leaves, best):
                continue
            # Children are in Morton order, so the side that the ray comes from is taken first.
            first, children = tree.links[node, FIRST_CHILD], tree.links[node, CHILDREN]
            backwards = (way[1] if way[1] else way[0]) > 0
            for k in range(children):
                stack[top] = first + (children - 1 - k if backwards else k)
                top += 1
            for i in range(tree.links[node, START], 0 if children else tree.links[node, STOP]):
                (enters, leaves), row = _within(tree.boxes, i, start, way), tree.ids[i]
                if enters > min(leaves, best):
                    continue
                share = 0.0
                if enters or not meets_circle(bodies, row, start, 0.0):
                    share = _to_body(bodies, row, start, way, 0.0, min(leaves, best), 0.0)
                if share != NEVER and (hit < 0 or share < best or row < hit):
                    best, hit = share, row
        rows[ray], distances[ray] = hit, min(best * pace, lengths[ray]) if hit >= 0 else np.inf
    return rows, distances
