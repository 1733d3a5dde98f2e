"""Which shares of straight moves lie in closed polygons, or on lines."""

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import next_meeting
from geoquad.geometry.orientation import Point, orientation
from geoquad.geometry.overlay.predicates import MAYBE, NO, float_step, locate_in, same, vertex_at

PROBES = 0.381966, 0.707107  # shares of a stretch, that are unlikely both to be at a corner


def passages(index: EdgeIndex, moves: Floats, features: Ints) -> tuple[Ints, Floats]:
    """For moves `(x0, y0, x1, y1)` and a feature each: each passage's move, and its two shares.

    They are in order. A move that only touches has a passage of no length.
    """
    room = len(moves) + 64
    while True:
        move, shares = np.empty(room, np.int64), np.empty(room)
        if (room := _crossings(index, moves, features, move, shares)) <= len(move):
            order = np.lexsort((shares[:room], move[:room]))
            return _passages(index, moves, features, move[order], shares[order])


@helper
def _share_at(p: Point, q: Point, r: Point) -> float:
    """How far from `p` to `q` a point on that line is."""
    if abs(q[0] - p[0]) > abs(q[1] - p[1]):
        return (r[0] - p[0]) / (q[0] - p[0])
    return (r[1] - p[1]) / (q[1] - p[1])


@kernel
def _crossings(index: EdgeIndex, moves: Floats, features: Ints, move: Ints, shares: Floats) -> int:
    """Each place where a move meets an edge. Returns their count, which may be more than fit."""
    count, runs = 0, index.runs
    for k in range(len(moves)):
        p, q = (moves[k, 0], moves[k, 1]), (moves[k, 2], moves[k, 3])
        box = min(p[0], q[0]), min(p[1], q[1]), max(p[0], q[0]), max(p[1], q[1])
        run = index.first_run[index.first_part[features[k]]] - 1
        stop = index.first_run[index.first_part[features[k] + 1]]
        while not same(p, q):
            run = next_meeting(index.run_boxes, len(runs), run + 1, stop, box)
            if run >= stop:
                break
            before = 0.0
            for i in range(runs[run, FIRST_EDGE], runs[run, END] + 1):
                r, share = vertex_at(index.xy, i), np.nan
                side = orientation(p, q, r)
                if side == 0:
                    share = _share_at(p, q, r)
                elif before != 0 and (side > 0) != (before > 0):
                    s = vertex_at(index.xy, i - 1)
                    at_p, at_q = orientation(s, r, p), orientation(s, r, q)
                    if not (min(at_p, at_q) > 0 or max(at_p, at_q) < 0):
                        share = at_p / (at_p - at_q)
                if 0 <= share <= 1:
                    if count < len(move):
                        move[count], shares[count] = k, share
                    count += 1
                before = side
    return count


@helper
def _is_in(index: EdgeIndex, feature: int, move: Floats, start: float, end: float) -> bool:
    """For a stretch of a move that crosses no edge."""
    margin = 8 * float_step(index.boxes, feature)
    for probe in PROBES:
        share = start + probe * (end - start)
        at = move[0] + share * (move[2] - move[0]), move[1] + share * (move[3] - move[1])
        found = locate_in(index, feature, at, margin)
        if found != MAYBE:
            return found != NO
    return True


@kernel
def _passages(
    index: EdgeIndex, moves: Floats, features: Ints, move: Ints, shares: Floats
) -> tuple[Ints, Floats]:
    whose = np.empty(len(moves) + len(move), np.int64)
    spans, count, crossing = np.empty((len(whose), 2)), 0, 0
    for k in range(len(moves)):
        start, is_open, crosses = 0.0, False, True
        while crosses:  # a stretch up to the next crossing, or to the move's end
            crosses = crossing < len(move) and move[crossing] == k
            end = shares[crossing] if crosses else 1.0
            inside = end == start or _is_in(index, features[k], moves[k], start, end)
            if inside and is_open:
                spans[count - 1, 1] = end
            elif inside or crosses:
                whose[count], spans[count, 0], spans[count, 1] = k, start if inside else end, end
                count += 1
            start, is_open, crossing = end, True, crossing + crosses
    return whose[:count], spans[:count]


# Built with other files' code, as of 434239e7. See `_jit`.
