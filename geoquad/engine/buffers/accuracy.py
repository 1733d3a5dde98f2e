"""Whether buffers hold all the ground within their distance, and none beyond, by distances alone.

Two things can be wrong. A border may be in the wrong place, which its own distance from the shape
shows. Or a border may be missing, as of a hole that was filled or a core that was lost. To find
that, the shape's edges and corners are offset by a little more than the distance: any stretch of
that curve which is far from all edges must be in the buffer only if it is in the shape.
"""

import math

import numpy as np

from geoquad._arrays import Floats, Mask
from geoquad._jit import helper, kernel, square
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import next_meeting
from geoquad.geometry.nearest import foot, runs_of, squared_gap
from geoquad.geometry.overlay.predicates import NO, Point, locate_in, orient2d, vertex_at
from geoquad.geometry.tolerance import width_tolerance
from geoquad.geometry.within import shares_within

# In distances. GEOS smooths away bends of up to 1%, so only ground beyond FAR is surely outside.
SMOOTHING, FAR, OFFSET = 0.011, 1.012, 1.02
LONG, SPACING = 0.16, 0.6  # in distances: edges longer than an arc's, and the way between tests
SLIGHT = 0.995  # the cosine of a bend that leaves the offset of one edge beyond FAR from the next
ARC_STEP = 0.24  # radians; a chord of this angle at OFFSET stays beyond FAR


def are_accurate(shapes: EdgeIndex, buffers: EdgeIndex, distances: Floats, resolution: int) -> Mask:
    """For lines and polygons, and their buffers, which are valid."""
    noise = width_tolerance(np.fmax(abs(shapes.boxes), abs(buffers.boxes)))
    # GEOS draws an arc in steps of up to one and a half times the angle that is asked for.
    sag = 1 - math.cos(0.75 * math.pi / 2 / resolution)
    near = np.empty((int(vertex_counts(shapes.coordinates).max()), 2))
    return _check(shapes, buffers, distances, noise, sag, near)


@helper
def _all_start_inside(paths: EdgeIndex, polygons: EdgeIndex, k: int, inside: bool) -> bool:
    """Whether each path of one feature starts `inside` the other, or else each outside it."""
    for path in range(paths.features[k], paths.features[k + 1]):
        if (locate_in(polygons, k, vertex_at(paths.xy, paths.paths[path]), 0.0) != NO) != inside:
            return False
    return True


@helper
def _near_stretches(
    shapes: EdgeIndex, k: int, p: Point, q: Point, reach: float, cover: int, found: Floats
) -> tuple[int, int]:
    """List the stretches of a line that are within reach of a shape, and count them.

    The count is -1 if one edge is within reach of it all. That edge is returned too, and is the
    `cover` to try first for the next line.
    """
    xy, squared = shapes.xy, reach * reach
    if p == q:
        return -1, cover
    if foot(xy, cover, q[0], q[1])[1] <= squared and foot(xy, cover, p[0], p[1])[1] <= squared:
        return -1, cover
    box = min(p[0], q[0]), min(p[1], q[1]), max(p[0], q[0]), max(p[1], q[1])
    around = box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach
    (run, last), count = runs_of(shapes, k), 0
    while True:
        run = next_meeting(shapes.run_boxes, len(shapes.runs), run, last, around)
        if run >= last:
            return count, cover
        if squared_gap(shapes.run_boxes, run, box) <= squared:
            for edge in range(shapes.runs[run, FIRST_EDGE], shapes.runs[run, END]):
                (x0, y0), (x1, y1) = vertex_at(xy, edge), vertex_at(xy, edge + 1)
                dx = max(max(min(x0, x1) - box[2], box[0] - max(x0, x1)), 0.0)
                dy = max(max(min(y0, y1) - box[3], box[1] - max(y0, y1)), 0.0)
                if dx * dx + dy * dy > squared:
                    continue
                first, step = (p[0] - x0, p[1] - y0), (q[0] - p[0], q[1] - p[1])
                start, stop = shares_within(first, step, (x1 - x0, y1 - y0), reach)
                if start <= 0 and stop >= 1:
                    return -1, edge
                found[count, 0], found[count, 1] = start, stop
                count += (start < 1) & (stop > 0)
        run += 1


@helper
def _far_stretch(near: Floats, count: int, start: float) -> tuple[float, float]:
    """The first stretch from `start` on that none of the `near` ones covers."""
    while True:
        reached, stop = start, 1.0
        for row in range(count):
            if near[row, 0] <= reached:
                reached = max(reached, near[row, 1])
            else:
                stop = min(stop, near[row, 0])
        if reached == start:
            return start, stop
        start = reached


@helper
def _borders_keep_their_distance(
    shapes: EdgeIndex, buffers: EdgeIndex, k: int, least: float, most: float, near: Floats
) -> bool:
    """By the whole of each long edge, and of some of the short ones that make up arcs."""
    xy, cover = buffers.xy, shapes.paths[shapes.features[k]]
    for path in range(buffers.features[k], buffers.features[k + 1]):
        travelled = np.inf
        for i in range(buffers.paths[path], buffers.paths[path + 1] - 1):
            p, q = vertex_at(xy, i), vertex_at(xy, i + 1)
            length = math.sqrt(square(q[0] - p[0]) + square(q[1] - p[1]))
            travelled += length
            if length < LONG * most and travelled < SPACING * most:
                continue
            travelled = 0.0
            if least > 0 and _near_stretches(shapes, k, p, q, least, cover, near)[0] != 0:
                return False
            count, cover = _near_stretches(shapes, k, p, q, most, cover, near)
            if count >= 0 and _far_stretch(near, count, 0.0)[0] < 1:
                return False
    return True


@helper
def _there_and_back(step: int, edges: int) -> int:
    """The vertex that some steps lead to, along a path and then back."""
    return edges - abs(edges - step)


@helper
def _has_plain_outline(shapes: EdgeIndex, k: int, grows: bool) -> bool:
    """Whether the far ground is surely all one piece, on the side that the buffer goes to.

    Inside, it is so for a convex ring. Outside, a path must bend by half a turn to enclose a hole.
    """
    path, is_ring = shapes.features[k], shapes.dimensions[k] == 2
    if shapes.features[k + 1] > path + 1:
        return False
    xy, first, last = shapes.xy, shapes.paths[path], shapes.paths[path + 1] - 1
    bends, allowed = 0.0, 3.0 if grows else 0.0
    for i in range(first if is_ring else first + 1, last):
        a = vertex_at(xy, i - 1 if i > first else last - 1)
        b, c = vertex_at(xy, i), vertex_at(xy, i + 1)
        if orient2d(a, b, c) < 0 or not is_ring:
            ahead = (b[0] - a[0]) * (c[0] - b[0]) + (b[1] - a[1]) * (c[1] - b[1])
            bends += math.atan2(abs(orient2d(a, b, c)), ahead)
            if bends > allowed:
                return False
    return True


@helper
def _far_ground_is_unchanged(
    shapes: EdgeIndex,
    buffers: EdgeIndex,
    k: int,
    path: int,
    offset: float,
    reach: float,
    near: Floats,
) -> bool:
    """Go round a ring, or along a line and back: beside each edge, then round its end."""
    xy, first = shapes.xy, shapes.paths[path]
    edges = shapes.paths[path + 1] - first - 1
    steps = 2 * edges if shapes.dimensions[k] == 1 else edges
    cos, sin = math.cos(ARC_STEP), math.copysign(math.sin(ARC_STEP), offset)
    cover, was_far, goes_on, q = first, False, False, (0.0, 0.0)
    for step in range(steps):
        a = vertex_at(xy, first + _there_and_back(step, edges))
        b = vertex_at(xy, first + _there_and_back(step + 1, edges))
        c = vertex_at(xy, first + _there_and_back((step + 1) % steps + 1, edges))
        dx, dy, ex, ey = b[0] - a[0], b[1] - a[1], c[0] - b[0], c[1] - b[1]
        own, following = math.sqrt(dx * dx + dy * dy), math.sqrt(ex * ex + ey * ey)
        nx, ny = offset * dy / own, -offset * dx / own
        p = q if goes_on else (a[0] + nx, a[1] + ny)
        q = b[0] + nx, b[1] + ny
        was_far &= goes_on

        # Chords go round a corner that points this way, until they pass the next edge's offset.
        is_slight = dx * ex + dy * ey > SLIGHT * own * following
        turns = not is_slight and ((dx * ey - dy * ex) * offset > 0 or c == a)
        goes_on = is_slight or turns
        while True:
            count, cover = _near_stretches(shapes, k, p, q, reach, cover, near)
            start, stop = _far_stretch(near, count, 0.0) if count >= 0 else (1.0, 1.0)
            is_new, was_far = start > 0 or not was_far, False
            while start < 1:
                if is_new:  # one place speaks for all the far ground that it is joined to
                    share = (start + stop) / 2
                    place = p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])
                    held = locate_in(buffers, k, place, 0.0)
                    if (held != NO) == (offset > 0) and held != locate_in(shapes, k, place, 0.0):
                        return False
                is_new, was_far = True, stop == 1
                start, stop = _far_stretch(near, count, max(stop, start + 1e-9))
            if not turns:
                break
            nx, ny = nx * cos - ny * sin, nx * sin + ny * cos
            turns = nx * ex + ny * ey < 0
            if not turns:
                nx, ny = offset * ey / following, -offset * ex / following
            p, q = q, (b[0] + nx, b[1] + ny)
    return True


@kernel
def _check(
    shapes: EdgeIndex,
    buffers: EdgeIndex,
    distances: Floats,
    noise: Floats,
    sag: float,
    near: Floats,
) -> Mask:
    right = np.ones(len(distances), np.bool_)
    for k in range(len(distances)):
        size, grows = abs(distances[k]), distances[k] > 0
        least, most = size * (1 - SMOOTHING - sag) - noise[k], size * (1 + SMOOTHING) + noise[k]
        right[k] = _borders_keep_their_distance(shapes, buffers, k, least, most, near)
        reach = FAR * size + 2 * noise[k]
        if OFFSET * size <= reach:  # rounding is a large part of the distance
            continue
        right[k] &= _all_start_inside(shapes, buffers, k, grows)
        right[k] &= _all_start_inside(buffers, shapes, k, not grows)
        if buffers.dimensions[k] == 2 and _has_plain_outline(shapes, k, grows):
            continue
        for path in range(shapes.features[k], shapes.features[k + 1]):
            offset = OFFSET * distances[k]
            right[k] &= _far_ground_is_unchanged(shapes, buffers, k, path, offset, reach, near)
    return right
