"""Where lines run inside polygons, and along or across borders and other lines.

A vertex is on an edge if it is within the allowance for rounding, in x and in y. Two edges run
together between those of their ends that are on both. A line is walked as it is drawn, so each pass
over the same ground has its own substrings.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._jit import ZERO, divide, helper, lean_kernel
from geoquad.geometry.edge_index import END, FIRST_EDGE, PATH, RUN, EdgeIndex
from geoquad.geometry.hierarchy import Box, box_at, misses, next_meeting
from geoquad.geometry.overlay.predicates import (
    CLEAR,
    MAYBE,
    YES,
    Point,
    crossing,
    float_step,
    locate_in,
    orient2d,
    point_on_segment,
    same,
    vertex_at,
)
from geoquad.geometry.overlay.substrings import SHARE, VERTEX, Substrings, X, Y
from geoquad.geometry.tolerance import FLOAT_STEPS

# Where a line is, to the other feature. As bits, they record all the places that it has been.
# ALONG is on a border or another line, and POINT is there for no length. Two lines are INSIDE each
# other at a point where neither ends. GRAZED marks a contact that is no crossing or shared vertex.
UNKNOWN, OUTSIDE, INSIDE, ALONG, POINT, GRAZED = 0, 1, 2, 4, 8, 16
# Columns of a contact with an edge: the share of the edge, x and y where it begins, the same where
# it ends, and whether it is a plain crossing.
BEGINS, ENDS, CROSSES = 0, 3, 6
PAIR, KIND = range(2)

Location = tuple[float, float, float, float]  # as in `Substrings`
Output = tuple[Ints, Floats]  # the PAIR and KIND of each substring, and its ends
Scratch = tuple[Ints, Floats, Floats]  # nearby edges, their boxes, and contacts
Progress = tuple[int, int]  # the pairs that are done, and their substrings


class Traced(NamedTuple):
    seen: Codes  # for each pair
    substrings: Substrings  # all that is not OUTSIDE, by pair and then along the line
    kinds: Ints  # of each substring. A POINT is not next to any other

    def of_kind(self, kinds: int, pairs: Mask | None = None) -> Substrings:
        wanted = self.kinds & kinds > 0
        if pairs is not None:
            wanted &= pairs[self.substrings.owner]
        return self.substrings.take(wanted)


def trace(
    lines: EdgeIndex, others: EdgeIndex, left: Ints, right: Ints, retracing: bool = False
) -> Traced:
    """Walk each left line over a right polygon or line.

    With `retracing` both are in one index, and only stretches along earlier edges are found.
    """
    n, most = len(left), RUN * int(others.run_count[right].max(initial=0))
    scratch = np.empty(most, np.int64), np.empty((most, 4)), np.empty((most, CROSSES + 1))
    pairs, seen = (np.ascontiguousarray(left), np.ascontiguousarray(right)), np.zeros(n, np.int8)

    def resume(done: Progress, out: Output) -> Progress:
        return _trace(lines, others, pairs, retracing, float(FLOAT_STEPS), done, scratch, seen, out)

    return Traced(seen, *collect_substrings(resume, n))


def collect_substrings(
    resume: Callable[[Progress, Output], Progress], n: int
) -> tuple[Substrings, Ints]:
    """Resume a kernel with a larger output until it has done `n` pairs. Also gives the kinds."""
    labels, ends = np.empty((2 * n + 64, 2), np.int64), np.empty((2 * n + 64, 2, 4))
    finished = count = 0
    while True:
        finished, count = resume((finished, count), (labels, ends))
        if finished == n:
            return Substrings(labels[:count, PAIR], ends[:count]), labels[:count, KIND]
        labels, ends = np.concatenate([labels, labels]), np.concatenate([ends, ends])


@helper
def is_end(index: EdgeIndex, feature: int, point: Point, margin: float) -> bool:
    """Whether a point is on a line's boundary: an odd number of its paths end there."""
    spot = point[0] - margin, point[1] - margin, point[0] + margin, point[1] + margin
    runs, odd = index.runs, False
    run = index.first_run[index.first_part[feature]] - 1
    stop = index.first_run[index.first_part[feature + 1]]
    while True:
        run = next_meeting(index.run_boxes, len(runs), run + 1, stop, spot)
        if run >= stop:
            break
        path = runs[run, PATH]
        for vertex in runs[run, FIRST_EDGE], runs[run, END]:
            x, y = vertex_at(index.xy, vertex)
            if vertex == index.paths[path] or vertex == index.paths[path + 1] - 1:
                odd ^= max(abs(x - point[0]), abs(y - point[1])) <= margin
    return odd


@helper
def edges_near(index: EdgeIndex, feature: int, box: Box, edges: Ints, boxes: Floats) -> int:
    """List a feature's edges that meet `box`, with their boxes."""
    xy, runs, count = index.xy, index.runs, 0
    run = index.first_run[index.first_part[feature]] - 1
    stop = index.first_run[index.first_part[feature + 1]]
    while True:
        run = next_meeting(index.run_boxes, len(runs), run + 1, stop, box)
        if run >= stop:
            break
        for j in range(runs[run, FIRST_EDGE], runs[run, END]):
            x0, x1 = min(xy[j, 0], xy[j + 1, 0]), max(xy[j, 0], xy[j + 1, 0])
            y0, y1 = min(xy[j, 1], xy[j + 1, 1]), max(xy[j, 1], xy[j + 1, 1])
            edges[count] = j
            boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 3] = x0, y0, x1, y1
            count += (x0 <= box[2]) & (x1 >= box[0]) & (y0 <= box[3]) & (y1 >= box[1])
    return count


@helper
def _share_at(p0: Point, p1: Point, point: Point, slack: float) -> tuple[float, float, float]:
    """The share of an edge at a point on it, with x and y. Within `slack` of an end, that end."""
    dx, dy = p1[0] - p0[0], p1[1] - p0[1]
    share = divide((point[0] - p0[0]) * dx + (point[1] - p0[1]) * dy, dx * dx + dy * dy)
    if not share > slack:
        return 0.0, p0[0], p0[1]
    if share >= 1 - slack:
        return 1.0, p1[0], p1[1]
    return share, point[0], point[1]


@helper
def _contact(
    p0: Point, p1: Point, q0: Point, q1: Point, margin: float, slack: float, out: Floats, row: int
) -> int:
    """Write where the edge `p` meets the edge `q`. Returns POINT, with GRAZED or not, or else 0."""
    begins, ends, touches = (2.0, 0.0, 0.0), (-1.0, 0.0, 0.0), False
    for point, start, end in (p0, q0, q1), (p1, q0, q1), (q0, p0, p1), (q1, p0, p1):
        if point_on_segment(start, end, point, margin) != CLEAR:
            here, touches = _share_at(p0, p1, point, slack), True
            begins = here if here[0] < begins[0] else begins
            ends = here if here[0] > ends[0] else ends
    if not touches:
        s0, s1 = orient2d(q0, q1, p0), orient2d(q0, q1, p1)
        if (s0 > 0) == (s1 > 0) or (orient2d(p0, p1, q0) > 0) == (orient2d(p0, p1, q1) > 0):
            return 0
        x, y = crossing(p0, p1, q0, q1)
        begins = ends = s0 / (s0 - s1), x, y
    out[row, BEGINS], out[row, BEGINS + 1], out[row, BEGINS + 2] = begins
    out[row, ENDS], out[row, ENDS + 1], out[row, ENDS + 2] = ends
    out[row, CROSSES] = not touches
    shares_vertex = same(p0, q0) | same(p0, q1) | same(p1, q0) | same(p1, q1)
    return POINT | GRAZED if touches and not shares_vertex else POINT


@helper
def sort_contacts(contacts: Floats, count: int) -> None:
    """A Shell sort by where they begin."""
    gap = count
    while gap > 1:
        gap = (gap * 3) // 10 | 1
        for i in range(gap, count):
            while i >= gap and contacts[i - gap, BEGINS] > contacts[i, BEGINS]:
                for c in range(CROSSES + 1):
                    contacts[i, c], contacts[i - gap, c] = contacts[i - gap, c], contacts[i, c]
                i -= gap


@helper
def _location(edge: int, contacts: Floats, row: int, column: int) -> Location:
    share, x, y = contacts[row, column], contacts[row, column + 1], contacts[row, column + 2]
    return (edge + 1.0, 0.0, x, y) if share >= 1 else (float(edge), share, x, y)


@helper
def _is_before(a: Location, b: Location) -> bool:
    return a[VERTEX] < b[VERTEX] or (a[VERTEX] == b[VERTEX] and a[SHARE] < b[SHARE])


@helper
def append_substring(
    out: Output, count: int, pair: int, kind: int, start: Location, end: Location
) -> int:
    """Add a substring, or lengthen the last if this goes on from it. Returns their count."""
    labels, ends, last = out[0], out[1], count - 1
    goes_on = (
        count > 0
        and labels[last, PAIR] == pair
        and ends[last, 1, VERTEX] == start[VERTEX]
        and ends[last, 1, SHARE] == start[SHARE]
    )
    if goes_on and labels[last, KIND] == POINT:
        labels[last, KIND] = kind
    elif not (goes_on and kind in (POINT, labels[last, KIND])):
        last += 1
        labels[last, PAIR], labels[last, KIND] = pair, kind
        ends[last, 0, VERTEX], ends[last, 0, SHARE], ends[last, 0, X], ends[last, 0, Y] = start
    ends[last, 1, VERTEX], ends[last, 1, SHARE], ends[last, 1, X], ends[last, 1, Y] = end
    return last + 1


@lean_kernel
def _trace(
    a: EdgeIndex,
    b: EdgeIndex,
    pairs: tuple[Ints, Ints],
    retracing: bool,
    steps: float,
    done: Progress,
    scratch: Scratch,
    places: Codes,
    out: Output,
) -> Progress:
    """Go on from the pairs and substrings that are `done` while they fit. Returns those."""
    (left, right), (edges, boxes, contacts), count = pairs, scratch, done[1]
    for k in range(done[0], len(left)):
        i, j, before = left[k], right[k], count
        margin = steps * max(float_step(a.boxes, i), float_step(b.boxes, j))
        window, polygon = box_at(b.boxes, j, margin), b.dimensions[j] == 2
        unsure = UNKNOWN if polygon else OUTSIDE  # where the line is, after a contact
        run, stop = a.first_run[a.first_part[i]] - 1, a.first_run[a.first_part[i + 1]]
        skipped, reached, state, seen = stop - run - 1, -1, unsure, 0
        while True:
            run = next_meeting(a.run_boxes, len(a.runs), run + 1, stop, window)
            if run >= stop:
                break
            first, skipped = a.runs[run, FIRST_EDGE], skipped - 1
            if first != reached:  # A path may start anywhere. After skipped runs, it is outside.
                state = unsure if first == a.paths[a.runs[run, PATH]] else OUTSIDE
            near = edges_near(b, j, box_at(a.run_boxes, run, margin), edges, boxes)
            edge, reached = first, a.runs[run, END]
            while edge < reached:
                # Find this edge's contacts. A run with nothing near it is taken in one step.
                after = reached if near == 0 and state != UNKNOWN else edge + 1
                p0, p1 = vertex_at(a.xy, edge), vertex_at(a.xy, after)
                x0, x1 = min(p0[0], p1[0]) - margin, max(p0[0], p1[0]) + margin
                y0, y1 = min(p0[1], p1[1]) - margin, max(p0[1], p1[1]) + margin
                length = max(abs(p1[0] - p0[0]), abs(p1[1] - p0[1]))
                found, slack = ZERO, 0.0  # `slack` is the share of the edge that is as good as none
                for row in range(near):
                    if misses(boxes, row, (x0, y0, x1, y1)) or (retracing and edges[row] >= edge):
                        continue
                    q0, q1 = vertex_at(b.xy, edges[row]), vertex_at(b.xy, edges[row] + 1)
                    slack = 2 * margin / length if length > 2 * margin else 1.0
                    met = _contact(p0, p1, q0, q1, margin, slack, contacts, found)
                    if met and not (retracing and contacts[found, ENDS] == contacts[found, BEGINS]):
                        found, seen = found + 1, seen | met
                if count + 2 * found + 1 > len(out[0]):
                    return k, before
                sort_contacts(contacts, found)

                # Go from contact to contact, and then to the edge's end.
                at, goal = (float(edge), 0.0, p0[0], p0[1]), (float(after), 0.0, p1[0], p1[1])
                row = ZERO
                while True:
                    begins = _location(edge, contacts, row, BEGINS) if row < found else goal
                    if slack == 1 and found:  # the edge is too short to have parts
                        begins = at
                    if _is_before(at, begins):
                        kind = state
                        if state == UNKNOWN:
                            middle = (at[X] + begins[X]) / 2, (at[Y] + begins[Y]) / 2
                            here = locate_in(b, j, middle, margin)
                            kind = ALONG if here == MAYBE else INSIDE if here == YES else OUTSIDE
                            state = UNKNOWN if here == MAYBE else kind
                        seen |= kind
                        if kind != OUTSIDE:
                            count = append_substring(out, count, k, kind, at, begins)
                    if row == found:
                        break

                    # Contacts that follow each other with no gap are one.
                    earliest, furthest, row = row, row, row + 1
                    while row < found and contacts[row, BEGINS] <= contacts[furthest, ENDS] + slack:
                        if contacts[row, ENDS] > contacts[furthest, ENDS]:
                            furthest = row
                        row += 1
                    at = goal if slack == 1 else _location(edge, contacts, furthest, ENDS)
                    is_long = contacts[furthest, ENDS] - contacts[earliest, BEGINS] > slack
                    kind = ALONG if is_long else POINT
                    count, seen = append_substring(out, count, k, kind, begins, at), seen | kind
                    crosses = row == earliest + 1 and contacts[earliest, CROSSES] > 0
                    if polygon and crosses and state != UNKNOWN:
                        state = INSIDE if state == OUTSIDE else OUTSIDE
                    else:
                        state = unsure
                    if not (polygon or seen & INSIDE):
                        point = at[X], at[Y]
                        if not (is_end(a, i, point, 3 * margin) or is_end(b, j, point, 3 * margin)):
                            seen |= INSIDE
                edge = after
        places[k] = seen | OUTSIDE if skipped else seen
    return len(left), count
