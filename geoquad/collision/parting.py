"""The least move that parts two convex bodies: its direction, and its length.

For two polygons it is along the normal of an edge, by the theorem of separating axes.
"""

import math

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel
from geoquad.collision.bodies import (
    CONVEX,
    FILLED,
    FIRST,
    RADIUS,
    TRAITS,
    Bodies,
    dot,
    end_of,
    is_circle,
    minus,
    motion_of,
    shifted,
    times,
)
from geoquad.collision.meeting import HERE
from geoquad.geometry.orientation import Point

Parting = tuple[Point, float]


@helper
def _outward(along: Point) -> Point:
    """The unit normal of an edge that has its polygon on the left."""
    return times((along[1], -along[0]), 1 / math.sqrt(dot(along, along)))


@helper
def _from_circle(bodies: Bodies, row: int, centre: Point, radius: float) -> Parting:
    """How a circle leaves a body."""
    if is_circle(bodies, row):
        apart = minus(centre, shifted(bodies.places, row, HERE))
        gap = math.sqrt(dot(apart, apart))
        normal = (apart[0] / gap, apart[1] / gap) if gap else (1.0, 0.0)
        return normal, radius + bodies.places[row, RADIUS] - gap
    filled = bodies.spans[row, TRAITS] & FILLED
    # Outside, by way of the nearest edge or corner; inside, of the edge that it is least behind.
    nearest, away, furthest, out = np.inf, HERE, -np.inf, HERE
    for edge in range(bodies.spans[row, FIRST], end_of(bodies, row) - 1):
        p, q = shifted(bodies.xy, edge, HERE), shifted(bodies.xy, edge + 1, HERE)
        along, offset = minus(q, p), minus(centre, p)
        if p == q:
            continue
        normal = _outward(along)
        height = dot(normal, offset)
        if height < 0 and not filled:
            normal, height = times(normal, -1.0), -height
        if height > furthest:
            furthest, out = height, normal
        gap = height if height >= 0 else np.inf
        if not 0 <= dot(offset, along) <= dot(along, along):
            offset = offset if dot(offset, along) < 0 else minus(centre, q)
            gap = math.sqrt(dot(offset, offset))
            normal = times(offset, 1 / gap) if gap else normal
        if gap < nearest:
            nearest, away = gap, normal
    if (filled and furthest <= 0) or nearest == np.inf:
        return out if out != HERE else (1.0, 0.0), radius - max(furthest, -np.inf if filled else 0)
    return away, radius - nearest


@helper
def _across_an_edge(bodies: Bodies, i: int, j: int, shift: Point) -> Parting:
    """The least move of body `j`, shifted, that takes it beyond an edge of body `i`."""
    xy, first, last = bodies.xy, bodies.spans[j, FIRST], end_of(bodies, j) - 1
    is_ring, sides = bodies.spans[j, TRAITS] & FILLED, 1 if bodies.spans[i, TRAITS] & FILLED else 2
    least, best, deepest, before = np.inf, (1.0, 0.0), first, HERE
    for edge in range(bodies.spans[i, FIRST], end_of(bodies, i) - 1):
        p, q = shifted(xy, edge, HERE), shifted(xy, edge + 1, HERE)
        for side in range(0 if p == q else sides):
            normal, origin = _outward(minus(p, q) if side else minus(q, p)), minus(HERE, p)
            height = dot(normal, shifted(xy, deepest, origin))
            # As the normal turns a little, the deepest vertex of a ring walks on round it.
            walks = is_ring and dot(before, normal) > 0
            vertex = deepest if walks else last
            for _ in range(last - first + 1):
                vertex = vertex + 1 if vertex < last else first
                here = dot(normal, shifted(xy, vertex, origin))
                if here <= height:
                    height, deepest = here, vertex
                elif walks:
                    break
            depth, before = -height - dot(normal, shift), normal
            if depth < least:
                least, best = depth, normal
    return best, least


@helper
def _parting(bodies: Bodies, i: int, j: int, shift: Point) -> Parting:
    places, back = bodies.places, times(shift, -1.0)
    if is_circle(bodies, j):
        return _from_circle(bodies, i, shifted(places, j, shift), places[j, RADIUS])
    if is_circle(bodies, i):
        normal, depth = _from_circle(bodies, j, shifted(places, i, back), places[i, RADIUS])
        return minus(HERE, normal), depth
    own, (normal, depth) = _across_an_edge(bodies, i, j, shift), _across_an_edge(bodies, j, i, back)
    return own if own[1] <= depth else (minus(HERE, normal), depth)


@kernel
def contacts_of(
    bodies: Bodies, ids: Ints, keys: Ints, shares: Floats, frame: int
) -> tuple[Ints, Floats, Floats]:
    """Ids, normals and depths. `shares`, if any, say when in the frame to take each normal."""
    pairs = np.empty((2, len(keys)), np.int64)
    normals, depths = np.empty((len(keys), 2)), np.empty(len(keys))
    for k in range(len(keys)):
        i, j = keys[k] >> 32, keys[k] & 0xFFFFFFFF
        pairs[0, k], pairs[1, k] = ids[i], ids[j]
        if not bodies.spans[i, TRAITS] & bodies.spans[j, TRAITS] & CONVEX:
            normals[k, 0] = normals[k, 1] = depths[k] = np.nan
            continue
        rest = HERE  # of the second body's way, as seen from the first
        if len(shares):
            motion = minus(motion_of(bodies, j, frame), motion_of(bodies, i, frame))
            rest = times(motion, 1 - shares[k])
        normal, depth = _parting(bodies, i, j, minus(HERE, rest))
        if len(shares) and shares[k] > 0 and dot(normal, rest) > 0:  # a line has two sides
            normal = minus(HERE, normal)
        normals[k, 0], normals[k, 1] = normal[0] + 0.0, normal[1] + 0.0
        depths[k] = max(depth - dot(normal, rest), 0.0)
    return pairs, normals, depths
