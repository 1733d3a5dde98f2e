"""Whether two bodies have a place in common. Bodies are closed, so touching counts."""

import numpy as np

from geoquad._arrays import Ints
from geoquad._jit import helper, kernel, square
from geoquad.collision.bodies import (
    FILLED,
    FIRST,
    HAIR,
    RADIUS,
    SEVERAL_PATHS,
    TRAITS,
    Bodies,
    box_around,
    dot,
    end_of,
    is_circle,
    minus,
    next_edge,
    shifted,
    shifted_box,
    times,
)
from geoquad.geometry.hierarchy import misses
from geoquad.geometry.orientation import Point, edges_meet, orientation

HERE = 0.0, 0.0  # as a shift


@helper
def _holds(bodies: Bodies, row: int, point: Point) -> bool:
    """Whether a point that is on no edge is inside a body, by the edges straight above it."""
    x, y = point
    if not bodies.spans[row, TRAITS] & FILLED or misses(bodies.boxes, row, (x, y, x, y)):
        return False
    edge, inside = bodies.spans[row, FIRST] - 1, False
    while True:
        edge = next_edge(bodies, row, edge + 1, (x, y, x, np.inf))
        if edge >= end_of(bodies, row):
            break
        p, q = shifted(bodies.xy, edge, HERE), shifted(bodies.xy, edge + 1, HERE)
        if (p[0] > x) != (q[0] > x):
            inside ^= (orientation(p, q, point) > 0) == (p[0] > x)
    return inside


@helper
def meets_circle(bodies: Bodies, row: int, centre: Point, radius: float) -> bool:
    if is_circle(bodies, row):
        apart = minus(centre, shifted(bodies.places, row, HERE))
        return dot(apart, apart) <= square(radius + bodies.places[row, RADIUS])
    edge, box = bodies.spans[row, FIRST] - 1, box_around(centre, centre, radius * HAIR)
    while True:
        edge = next_edge(bodies, row, edge + 1, box)
        if edge >= end_of(bodies, row):
            break
        p, q = shifted(bodies.xy, edge, HERE), shifted(bodies.xy, edge + 1, HERE)
        along, from_p, from_q = minus(q, p), minus(centre, p), minus(centre, q)
        if min(dot(from_p, from_p), dot(from_q, from_q)) <= square(radius):
            return True
        beside = dot(from_p, along) > 0 > dot(from_q, along)
        if beside and square(orientation(p, q, centre)) <= square(radius) * dot(along, along):
            return True
    return _holds(bodies, row, centre)


@helper
def _holds_a_path(outer: Bodies, i: int, inner: Bodies, j: int, shift: Point) -> bool:
    """For bodies whose edges do not meet, so that one vertex tells for its whole path."""
    first, last = inner.spans[j, FIRST], end_of(inner, j) - 1
    if not outer.spans[i, TRAITS] & FILLED:
        return False
    if not inner.spans[j, TRAITS] & SEVERAL_PATHS:
        last = first + 1
    for vertex in range(first, last):
        starts = vertex == first or not inner.is_edge[vertex - 1]
        if starts and _holds(outer, i, shifted(inner.xy, vertex, shift)):
            return True
    return False


@helper
def meet(a: Bodies, i: int, b: Bodies, j: int, shift: Point) -> bool:
    """Whether body `i` of `a` meets body `j` of `b`, with the second moved by `shift`."""
    back = times(shift, -1.0)
    if is_circle(b, j):
        return meets_circle(a, i, shifted(b.places, j, shift), b.places[j, RADIUS])
    if is_circle(a, i):
        return meets_circle(b, j, shifted(a.places, i, back), a.places[i, RADIUS])
    edge, reach = a.spans[i, FIRST] - 1, shifted_box(b.boxes, j, shift)
    while True:
        edge = next_edge(a, i, edge + 1, reach)
        if edge >= end_of(a, i):
            break
        p, q = shifted(a.xy, edge, back), shifted(a.xy, edge + 1, back)
        other, box = b.spans[j, FIRST] - 1, box_around(p, q, 0.0)
        while True:
            other = next_edge(b, j, other + 1, box)
            if other >= end_of(b, j):
                break
            if edges_meet(p, q, shifted(b.xy, other, HERE), shifted(b.xy, other + 1, HERE)):
                return True
    return _holds_a_path(a, i, b, j, shift) or _holds_a_path(b, j, a, i, back)


@kernel
def meeting_keys(a: Bodies, b: Bodies, pairs: Ints) -> Ints:
    """`first << 32 | second`, for each pair of rows that meet."""
    keys, count = np.empty(pairs.shape[1], np.int64), 0
    for k in range(len(keys)):
        keys[count] = pairs[0, k] << 32 | pairs[1, k]
        count += meet(a, pairs[0, k], b, pairs[1, k], HERE)
    return keys[:count]
