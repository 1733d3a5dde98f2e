"""Whether two features meet, from their outlines alone, so that neither need be valid.

The search stops at the first place that the outlines surely share. If they share none, each path
lies wholly inside or outside the other feature, and its first vertex tells which.
"""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._jit import helper, lean_kernel
from geoquad.geometry.edge_index import END, FIRST_EDGE, PATH, EdgeIndex
from geoquad.geometry.hierarchy import box_at, misses, next_meeting
from geoquad.geometry.overlay.predicates import (
    MAYBE,
    NO,
    YES,
    Point,
    float_step,
    locate_in,
    orient2d,
    same,
    vertex_at,
)
from geoquad.geometry.tolerance import FLOAT_STEPS


class Relations(NamedTuple):
    contact: Codes  # whether the outlines meet. The rest is known only if they surely don't
    some_inside: Mask
    all_inside: Mask  # (n, 2): the left is in the right's interior, and the right in the left's


def relate_pairs(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, any_place: bool) -> Relations:
    """With `any_place`, a vertex of one inside the other may be all that is found."""
    n = len(left)
    found = Relations(np.zeros(n, np.int8), np.zeros(n, bool), np.zeros((n, 2), bool))
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    _relate(a, b, left, right, float(FLOAT_STEPS), any_place, found)
    return found


@helper
def _sides(p0: Point, p1: Point, q0: Point, q1: Point, margin: float) -> int:
    """Whether the edge `q` has its ends on the two sides of the line through `p`."""
    s0, s1 = orient2d(p0, p1, q0), orient2d(p0, p1, q1)
    clear = margin * (abs(p1[0] - p0[0]) + abs(p1[1] - p0[1]))
    if (min(s0, s1) > clear) | (max(s0, s1) < -clear):
        return NO
    return YES if (min(s0, s1) < -clear) & (max(s0, s1) > clear) else MAYBE


@helper
def _runs_meet(xy: Floats, runs: Ints, p: int, b: EdgeIndex, q: int, margin: float) -> int:
    found = NO
    for i in range(runs[p, FIRST_EDGE], runs[p, END]):
        p0, p1 = vertex_at(xy, i), vertex_at(xy, i + 1)
        box = min(p0[0], p1[0]), min(p0[1], p1[1]), max(p0[0], p1[0]), max(p0[1], p1[1])
        if misses(b.run_boxes, q, box):
            continue
        for j in range(b.runs[q, FIRST_EDGE], b.runs[q, END]):
            q0, q1 = vertex_at(b.xy, j), vertex_at(b.xy, j + 1)
            beside = (min(q0[0], q1[0]) > box[2]) | (max(q0[0], q1[0]) < box[0])
            if beside | (min(q0[1], q1[1]) > box[3]) | (max(q0[1], q1[1]) < box[1]):
                continue
            if same(p0, q0) | same(p0, q1) | same(p1, q0) | same(p1, q1):
                return YES
            one, other = _sides(p0, p1, q0, q1, margin), _sides(q0, q1, p0, p1, margin)
            if (one == YES) & (other == YES):
                return YES
            if (one != NO) & (other != NO):
                found = MAYBE
    return found


@helper
def _outlines_meet(a: EdgeIndex, i: int, b: EdgeIndex, j: int, margin: float) -> int:
    found, around, b_start = NO, box_at(b.boxes, j, 0.0), b.first_run[b.first_part[j]]
    p = a.first_run[a.first_part[i]] - 1
    a_stop, b_stop = p + 1 + a.run_count[i], b_start + b.run_count[j]
    b_start = next_meeting(b.run_boxes, len(b.runs), b_start, b_stop, box_at(a.boxes, i, 0.0))
    if b_start >= b_stop:
        return found
    while True:
        p = next_meeting(a.run_boxes, len(a.runs), p + 1, a_stop, around)
        if p >= a_stop:
            return found
        q, box = b_start - 1, box_at(a.run_boxes, p, 0.0)
        while True:
            q = next_meeting(b.run_boxes, len(b.runs), q + 1, b_stop, box)
            if q >= b_stop:
                break
            here = _runs_meet(a.xy, a.runs, p, b, q, margin)
            if here == YES:
                return YES
            found = max(found, here)


@helper
def _paths_inside(a: EdgeIndex, i: int, b: EdgeIndex, j: int, margin: float) -> int:
    """How many of a feature's paths start inside another; -1 if one starts near its outline."""
    count, around, has_edges = 0, box_at(b.boxes, j, 0.0), a.dimensions[i] > 0
    item = (a.first_run[a.first_part[i]] if has_edges else a.features[i]) - 1
    stop = item + 1 + a.run_count[i] if has_edges else a.features[i + 1]
    while True:
        item += 1
        if has_edges:
            item = next_meeting(a.run_boxes, len(a.runs), item, stop, around)
        if item >= stop:
            return count
        start = a.paths[a.runs[item, PATH] if has_edges else item]
        if not has_edges or a.runs[item, FIRST_EDGE] == start:
            here = locate_in(b, j, vertex_at(a.xy, start), margin)
            if here == MAYBE:
                return -1
            count += here == YES


@lean_kernel
def _relate(
    a: EdgeIndex,
    b: EdgeIndex,
    left: Ints,
    right: Ints,
    steps: float,
    any_place: bool,
    out: Relations,
) -> None:
    for k in range(len(left)):
        i, j = left[k], right[k]
        margin = steps * max(float_step(a.boxes, i), float_step(b.boxes, j))
        if a.dimensions[i] + b.dimensions[j] == 0:
            equal = same(
                vertex_at(a.xy, a.paths[a.features[i]]), vertex_at(b.xy, b.paths[b.features[j]])
            )
            out.contact[k] = YES if equal else MAYBE
            continue
        if min(a.dimensions[i], b.dimensions[j]) > 0:
            swap = a.run_count[i] > b.run_count[j]  # the smaller one's runs lead
            one, other = (b, a) if swap else (a, b)
            m, n = (j, i) if swap else (i, j)
            first = vertex_at(one.xy, one.paths[one.features[m]])
            if any_place and locate_in(other, n, first, margin) == YES:
                out.some_inside[k] = True
                continue
            out.contact[k] = _outlines_meet(one, m, other, n, margin)

        # With no contact, which paths lie inside the other feature.
        for side in range(0 if out.contact[k] else 2):
            own, other = (b, a) if side else (a, b)
            m, n = (j, i) if side else (i, j)
            if other.dimensions[n] == 2 or own.dimensions[m] == 0:
                inside = _paths_inside(own, m, other, n, margin)
                if inside < 0:
                    out.contact[k] = MAYBE
                elif inside:  # a ring inside the left, such as a hole, takes some of it
                    whole = inside == own.features[m + 1] - own.features[m]
                    out.all_inside[k, side] = whole and not out.some_inside[k]
                    out.all_inside[k, 1 - side], out.some_inside[k] = False, True
