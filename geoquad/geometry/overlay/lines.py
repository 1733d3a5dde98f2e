"""Clip lines to polygons, and cross lines with lines, where rounding cannot change the result.

Edges must cross well away from their ends, or share vertices to the bit. Any other meeting leaves
the pair UNDECIDED.
"""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask, offsets, owners
from geoquad._jit import ZERO, helper, kernel
from geoquad.geometry.coordinates import Coordinates, of_paths
from geoquad.geometry.edge_index import END, FIRST_EDGE, PATH, RUN, EdgeIndex
from geoquad.geometry.hierarchy import Box, box_at, misses, next_meeting
from geoquad.geometry.overlay.predicates import (
    APART,
    AT_END,
    AT_START,
    CLEAR,
    CROSSING,
    MAYBE,
    NESTED,
    NO_INTERIOR,
    ON,
    UNDECIDED,
    YES,
    Point,
    crossing,
    enters,
    float_step,
    lies,
    locate_in,
    same,
    turn,
    vertex_at,
)
from geoquad.geometry.tolerance import FLOAT_STEPS

# Where a line is, to the other feature. As bits, they record all the places that it has been.
OUTSIDE, INSIDE, BORDER, TOUCHED, UNSURE = 1, 2, 4, 8, 16
SHARE, X, Y, ENTERS = range(4)  # columns of a crossing; SHARE is of the line's edge
MOST_PATHS = 64  # of a line that shares a vertex; all their ends are compared with it


class LinePieces(NamedTuple):
    verdicts: Codes
    coordinates: Coordinates  # for each pair, what they share if it is CROSSING
    on_border: Mask  # whether the line runs along the polygon's border somewhere


def line_pieces(
    lines: EdgeIndex, others: EdgeIndex, left: Ints, right: Ints, polygons: bool
) -> LinePieces:
    """The stretches of lines in `polygons`, or else the points where they cross other lines."""
    n, most = len(left), RUN * int(others.run_count[right].max(initial=0))
    verdicts, seen, features = np.zeros(n, np.int8), np.zeros(n, np.int8), np.zeros(n + 1, np.int64)
    scratch = np.empty((most, 2), np.int64), np.empty((most, 4)), np.empty((most, 4))
    xy, paths, finished = np.empty((16 * n + 64, 2)), np.zeros(16 * n + 65, np.int64), 0
    pairs = np.ascontiguousarray(left), np.ascontiguousarray(right)
    while True:
        out = xy, paths, features, verdicts, seen
        finished = _clip(lines, others, pairs, polygons, float(FLOAT_STEPS), finished, scratch, out)
        if finished == n:
            break
        xy, paths = np.concatenate([xy, xy]), np.concatenate([paths, paths])
    paths = paths[: features[n] + 1]
    xy = xy[: paths[-1]]
    if not polygons:  # a point is found once for each two edges that meet there
        owner = owners(features)
        order = np.lexsort((xy[:, 1], xy[:, 0], owner))
        xy, new = xy[order], np.ones(len(xy), bool)
        new[1:] = (xy[1:, 0] != xy[:-1, 0]) | (xy[1:, 1] != xy[:-1, 1]) | (owner[1:] != owner[:-1])
        xy, features = xy[new], offsets(np.bincount(owner[new], minlength=n))
        paths = np.arange(len(xy) + 1)
    return LinePieces(verdicts, of_paths(xy, paths, features, int(polygons)), seen & BORDER > 0)


@helper
def _edges_near(index: EdgeIndex, feature: int, box: Box, names: Ints, boxes: Floats) -> int:
    """List a feature's edges that meet `box`, with their paths and boxes."""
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
            names[count, 0], names[count, 1] = j, runs[run, PATH]
            boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 3] = x0, y0, x1, y1
            count += (x0 <= box[2]) & (x1 >= box[0]) & (y0 <= box[3]) & (y1 >= box[1])
    return count


@helper
def _is_end(index: EdgeIndex, feature: int, point: Point) -> bool:
    """Whether a point is on a line's boundary: an odd number of its paths end there."""
    odd = False
    for path in range(index.features[feature], index.features[feature + 1]):
        odd ^= same(point, vertex_at(index.xy, index.paths[path]))
        odd ^= same(point, vertex_at(index.xy, index.paths[path + 1] - 1))
    return odd


@helper
def _sort(crossings: Floats, count: int) -> None:
    """A Shell sort by SHARE."""
    gap = count
    while gap > 1:
        gap = (gap * 3) // 10 | 1
        for i in range(gap, count):
            while i >= gap and crossings[i - gap, SHARE] > crossings[i, SHARE]:
                for c in range(4):
                    crossings[i, c], crossings[i - gap, c] = crossings[i - gap, c], crossings[i, c]
                i -= gap


@helper
def _append(xy: Floats, paths: Ints, count: int, point: Point, new_path: bool) -> int:
    """Add a vertex to the last of `count` paths, or to a new one. Returns the count of paths."""
    used = paths[count]
    if new_path or not same(point, vertex_at(xy, used - 1)):
        count += new_path
        xy[used, 0], xy[used, 1], paths[count] = point[0], point[1], used + 1
    return count


@kernel
def _clip(
    a: EdgeIndex,
    b: EdgeIndex,
    pairs: tuple[Ints, Ints],
    polygons: bool,
    steps: float,
    resume: int,
    scratch: tuple[Ints, Floats, Floats],
    out: tuple[Floats, Ints, Ints, Codes, Codes],
) -> int:
    """Walk each line through the other feature's box. Returns how many pairs there was room for."""
    (left, right), (names, boxes, crossings) = pairs, scratch
    xy, paths, features, verdicts, places = out
    for k in range(resume, len(left)):
        i, j, count = left[k], right[k], features[k]
        margin = steps * max(float_step(a.boxes, i), float_step(b.boxes, j))
        window = box_at(b.boxes, j, margin)
        many = (
            max(a.features[i + 1] - a.features[i], b.features[j + 1] - b.features[j]) > MOST_PATHS
        )
        run, stop = a.first_run[a.first_part[i]] - 1, a.first_run[a.first_part[i + 1]]
        skipped, reached, state, seen = stop - run - 1, -1, OUTSIDE, 0
        while seen < UNSURE:
            run = next_meeting(a.run_boxes, len(a.runs), run + 1, stop, window)
            if run >= stop:
                break
            first, skipped = a.runs[run, FIRST_EDGE], skipped - 1
            # A path may start anywhere. After runs that were skipped, it is outside.
            if first != reached:
                state = OUTSIDE
                if polygons and first == a.paths[a.runs[run, PATH]]:
                    here = locate_in(b, j, vertex_at(a.xy, first), margin)
                    state = UNSURE if here == MAYBE else INSIDE if here == YES else OUTSIDE
            drawing = first == reached and state != OUTSIDE
            near = _edges_near(b, j, box_at(a.run_boxes, run, margin), names, boxes)
            reached = a.runs[run, END]
            for edge in range(first, reached):
                if paths[count] + 2 * near + 2 > len(xy):
                    return k

                # Find where this edge crosses the other's, and the vertices that they share.
                p0, p1 = vertex_at(a.xy, edge), vertex_at(a.xy, edge + 1)
                x0, x1 = min(p0[0], p1[0]) - margin, max(p0[0], p1[0]) + margin
                y0, y1 = min(p0[1], p1[1]) - margin, max(p0[1], p1[1]) + margin
                crossed, corners = ZERO, 0
                for row in range(near):
                    if misses(boxes, row, (x0, y0, x1, y1)):
                        continue
                    other, ring = names[row, 0], names[row, 1]
                    q0, q1 = vertex_at(b.xy, other), vertex_at(b.xy, other + 1)
                    start, end = lies(q0, q1, p0, margin), lies(q0, q1, p1, margin)
                    closest = max(start, end, lies(p0, p1, q0, margin), lies(p0, p1, q1, margin))
                    if closest == CLEAR:
                        s0, s1 = turn(q0, q1, p0), turn(q0, q1, p1)
                        t0, t1 = turn(p0, p1, q0), turn(p0, p1, q1)
                        if (s0 > 0) != (s1 > 0) and (t0 > 0) != (t1 > 0):
                            seen |= (
                                UNSURE if s0 * s1 * t0 * t1 == 0 or (s1 > 0) == (t1 > 0) else INSIDE
                            )
                            crossings[crossed, SHARE], crossings[crossed, ENTERS] = (
                                s0 / (s0 - s1),
                                s1 > 0,
                            )
                            crossings[crossed, X], crossings[crossed, Y] = crossing(p0, p1, q0, q1)
                            crossed += 1
                        continue
                    seen |= UNSURE if closest >= ON else TOUCHED
                    if not polygons:
                        point = p0 if start >= AT_END else p1
                        if many or min(start, end) >= AT_END:  # they share the whole edge
                            seen |= UNSURE
                        elif not (_is_end(a, i, point) or _is_end(b, j, point)):
                            seen |= INSIDE
                        count = _append(xy, paths, count, point, not polygons)
                    elif start == AT_START:  # from a corner of the polygon, the line may go any way
                        before = vertex_at(
                            b.xy, other - 1 if other > b.paths[ring] else b.paths[ring + 1] - 2
                        )
                        state = INSIDE if enters(before, q0, q1, p1) else OUTSIDE
                        state = BORDER if same(p1, q1) or same(p1, before) else state
                        corners += 1
                seen |= UNSURE if corners > 1 else state

                # Write the points, or the stretches between going in and coming out.
                if state != OUTSIDE:
                    count = _append(xy, paths, count, p0, not drawing)
                _sort(crossings, crossed)
                for row in range(crossed):
                    going_in = crossings[row, ENTERS] > 0
                    point = crossings[row, X], crossings[row, Y]
                    if polygons:
                        if state != (OUTSIDE if going_in else INSIDE):
                            seen |= UNSURE
                            break
                        seen, state = seen | OUTSIDE, INSIDE if going_in else OUTSIDE
                    count = _append(xy, paths, count, point, going_in or not polygons)
                drawing = state != OUTSIDE
                if drawing:
                    count = _append(xy, paths, count, p1, not drawing)

        for path in range(features[k], count if polygons else 0):
            seen |= UNSURE * (paths[path + 1] - paths[path] < 2)  # rounding has left only a point
        verdict = NO_INTERIOR if seen & TOUCHED else APART
        if seen & INSIDE:
            verdict = CROSSING if seen & OUTSIDE or skipped else NESTED
        verdicts[k], places[k] = UNDECIDED if seen >= UNSURE else verdict, seen
        features[k + 1] = count if verdicts[k] == CROSSING else features[k]
    return len(left)


# Built with other files' code, as of e0edc581. See `_jit`.
