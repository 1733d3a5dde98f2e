"""Tests of vertices and edges that the overlay kernels share. Each says when it cannot be sure."""

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import next_meeting

# What a kernel makes of a pair. NO_INTERIOR: they touch at most. CROSSING: a partial overlap.
APART, NO_INTERIOR, NESTED, CROSSING, UNDECIDED = range(5)
NO, YES, MAYBE = range(3)
# Where a vertex is, to an edge. ON is exact, which only a level or upright edge can tell.
CLEAR, AT_END, AT_START, ON, GRAZING = range(5)
EPSILON = 2.0**-52

Point = tuple[float, float]


@helper
def float_step(boxes: Floats, i: int) -> float:
    """The gap between floats at the box's largest coordinate, or at most twice that."""
    return EPSILON * max(max(-boxes[i, 0], -boxes[i, 1]), max(boxes[i, 2], boxes[i, 3]))


@helper
def vertex_at(xy: Floats, i: int) -> Point:
    return xy[i, 0], xy[i, 1]


@helper
def same(p: Point, q: Point) -> bool:
    return (p[0] == q[0]) & (p[1] == q[1])


@helper
def orient2d(p: Point, q: Point, r: Point) -> float:
    """Positive if `r` is left of the line from `p` to `q`."""
    return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])


@helper
def point_on_segment(p: Point, q: Point, r: Point, margin: float) -> int:
    """Where `r` is on the edge from `p` to `q`."""
    if abs(orient2d(p, q, r)) > margin * (abs(q[0] - p[0]) + abs(q[1] - p[1])):
        return CLEAR
    if same(r, p) or same(r, q):
        return AT_START if same(r, p) else AT_END
    beyond_x = max(min(p[0], q[0]) - r[0], r[0] - max(p[0], q[0]))
    beyond_y = max(min(p[1], q[1]) - r[1], r[1] - max(p[1], q[1]))
    if max(beyond_x, beyond_y) > margin:
        return CLEAR
    upright, level = p[0] == r[0] == q[0], p[1] == r[1] == q[1]
    return ON if (upright and beyond_y < -margin) or (level and beyond_x < -margin) else GRAZING


@helper
def leave_together(corner: Point, p: Point, q: Point) -> bool:
    """Whether two edges leave a corner together. Any that only nearly do have been given up."""
    ahead = (p[0] - corner[0]) * (q[0] - corner[0]) + (p[1] - corner[1]) * (q[1] - corner[1]) > 0
    return ahead and orient2d(corner, p, q) == 0


@helper
def enters(before: Point, corner: Point, after: Point, towards: Point) -> bool:
    """Whether a step from a ring's corner goes strictly inside its polygon."""
    if leave_together(corner, towards, before) or leave_together(corner, towards, after):
        return False
    past_in, past_out = orient2d(corner, before, towards) < 0, orient2d(corner, after, towards) > 0
    return past_in and past_out if orient2d(before, corner, after) > 0 else past_in or past_out


@helper
def crossing(p0: Point, p1: Point, q0: Point, q1: Point) -> Point:
    """Where two edges cross; bit for bit the same whichever comes first, and either way round."""
    p0, p1 = (p1, p0) if p1 < p0 else (p0, p1)
    q0, q1 = (q1, q0) if q1 < q0 else (q0, q1)
    p_length = abs(p1[0] - p0[0]) + abs(p1[1] - p0[1])
    q_length = abs(q1[0] - q0[0]) + abs(q1[1] - q0[1])
    if q_length < p_length or (q_length == p_length and q0 < p0):
        p0, p1, q0, q1 = q0, q1, p0, p1
    d0, d1 = orient2d(q0, q1, p0), orient2d(q0, q1, p1)
    x = p0[0] + (p1[0] - p0[0]) * d0 / (d0 - d1)
    y = p0[1] + (p1[1] - p0[1]) * d0 / (d0 - d1)
    return min(max(x, q0[0]), q1[0]), min(max(y, min(q0[1], q1[1])), max(q0[1], q1[1]))


@helper
def locate(
    xy: Floats, runs: Ints, boxes: Floats, start: int, stop: int, point: Point, margin: float
) -> int:
    """Whether a point is inside the rings of some runs, by a ray upwards; MAYBE near an edge."""
    x, y = point
    ray, run, inside = (x - margin, y - margin, x + margin, np.inf), start - 1, False
    while True:
        run = next_meeting(boxes, len(runs), run + 1, stop, ray)
        if run >= stop:
            break
        if boxes[run, 1] > y + margin:  # wholly above, so only its ends matter
            inside ^= (xy[runs[run, FIRST_EDGE], 0] > x) != (xy[runs[run, END], 0] > x)
            continue
        for i in range(runs[run, FIRST_EDGE], runs[run, END]):
            x0, x1 = xy[i, 0] - x, xy[i + 1, 0] - x
            if min(x0, x1) > margin or max(x0, x1) < -margin:
                continue
            y0, y1 = xy[i, 1] - y, xy[i + 1, 1] - y
            side = x0 * y1 - x1 * y0
            level = (min(y0, y1) <= margin) & (max(y0, y1) >= -margin)
            if level and not abs(side) > margin * (abs(x1 - x0) + abs(y1 - y0)):
                return MAYBE
            if (x0 > 0) != (x1 > 0):
                inside ^= (side > 0) == (x0 > 0) if level else y0 > 0
    return YES if inside else NO


@helper
def locate_in(index: EdgeIndex, feature: int, point: Point, margin: float) -> int:
    """`locate`, in any part of a feature. Nothing is inside a line."""
    spot = point[0] - margin, point[1] - margin, point[0] + margin, point[1] + margin
    part = index.first_part[feature] - 1
    stop = index.first_part[feature + 1]
    parts = index.first_run
    while True:
        part = next_meeting(index.part_boxes, len(parts) - 1, part + 1, stop, spot)
        if part >= stop:
            break
        here = locate(
            index.xy, index.runs, index.run_boxes, parts[part], parts[part + 1], point, margin
        )
        if here == MAYBE or (here == YES and index.dimensions[feature] == 2):
            return here
    return NO
