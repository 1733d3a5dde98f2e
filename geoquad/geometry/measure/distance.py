"""The nearest outlines to each of some features, and the closest places on them.

One branch-and-bound walk down the quadtree serves both questions: the nearest `k`, and all within a
distance. The nearer child comes first, so the bound is soon tight. Outlines are taken not to cross.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, lean_kernel, prefetch, square
from geoquad.geometry.coordinates import AHEAD
from geoquad.geometry.measure.outlines import FEATURE, FIRST, LAST, SAG, Outlines, RunTree, maxima
from geoquad.index.build import CHILDREN, FIRST_CHILD, START, STOP

# Columns of a neighbour: the two features, and on each the first vertex of the closest edge.
LEFT, RIGHT, LEFT_EDGE, RIGHT_EDGE = range(4)
# And its metrics: the distance along the ground, the squared chord, and the share of each edge.
DISTANCE, SQUARED, LEFT_SHARE, RIGHT_SHARE = range(4)
ALL_OTHERS, LATER_ONLY, ANY = range(3)  # which features of one layer a feature may find
FLAT_ENOUGH = 1e-3  # metres that a piece of a curve may sag and count as straight
# Of two equal chords, the one over flatter ground has the shorter arc. The squares of chords with
# equal arcs differ by under this share of (chord / radius)².
CURVATURE_RANGE = 0.004

Vector = tuple[float, float, float]
Closest = tuple[float, int, int, float, float]  # the squared chord, two edges, their shares


class Search(NamedTuple):
    k: int  # 0 for all
    reach: float  # the longest chord
    among: int
    radius: float  # of the ellipsoid, or 0 in a plane
    flattening: float


def neighbours(
    a: Outlines, b: Outlines, tree: RunTree, features: Ints, search: Search
) -> tuple[Ints, Floats]:
    """Rows for each of `features` of `a` in turn."""
    capacity, finished, count = max(search.k, 2) * len(features) + 1, 0, 0
    rows, metrics = np.empty((capacity, 4), np.int64), np.empty((capacity, 4))
    row_of, pieces = np.empty(len(b.first_run), np.int64), np.empty((256, 4))
    scratch = row_of, np.empty(tree.stack_size, np.int64), np.empty(tree.stack_size), pieces
    while len(tree.links):
        finished, count = _search(
            a, b, tree, features, search, finished, count, scratch, rows, metrics
        )
        if finished == len(features):
            break
        rows, metrics = np.concatenate([rows, rows]), np.concatenate([metrics, metrics])
    return rows[:count], metrics[:count]


@helper
def _vector(points: Floats, i: int, column: int) -> Vector:
    return points[i, column], points[i, column + 1], points[i, column + 2]


@helper
def _minus(p: Vector, q: Vector) -> Vector:
    return p[0] - q[0], p[1] - q[1], p[2] - q[2]


@helper
def _dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@helper
def _gap(low: Vector, high: Vector, boxes: Floats, j: int) -> float:
    """The squared distance between two boxes."""
    far = _vector(boxes, j, maxima(boxes))
    dx = max(max(low[0] - far[0], boxes[j, 0] - high[0]), 0.0)
    dy = max(max(low[1] - far[1], boxes[j, 1] - high[1]), 0.0)
    dz = max(max(low[2] - far[2], boxes[j, 2] - high[2]), 0.0)
    return dx * dx + dy * dy + dz * dz


@helper
def _next_within(
    low: Vector, high: Vector, boxes: Floats, start: int, stop: int, bound: float
) -> tuple[int, float]:
    """The first of some boxes whose `_gap` is within a bound, and that gap; else `stop`."""
    if low == high and not maxima(boxes):
        for j in range(start, stop):
            step = _minus(low, _vector(boxes, j, 0))
            if _dot(step, step) <= bound:
                return j, _dot(step, step)
    else:
        for j in range(start, stop):
            gap = _gap(low, high, boxes, j)
            if gap <= bound:
                return j, gap
    return stop, np.inf


@helper
def _to_chord(p: Vector, start: Vector, end: Vector) -> tuple[float, float]:
    """The squared distance to a straight edge, the same either way round; and its share there."""
    step, ahead, behind = _minus(end, start), _minus(p, start), _minus(p, end)
    along, length = _dot(ahead, step), _dot(step, step)
    if along <= 0:
        return _dot(ahead, ahead), 0.0
    if _dot(behind, step) >= 0:
        return _dot(behind, behind), 1.0
    x, y, z = ahead if start < end else behind
    normal = y * step[2] - z * step[1], z * step[0] - x * step[2], x * step[1] - y * step[0]
    return _dot(normal, normal) / length, along / length


@helper
def _place(side: Outlines, edge: int, t: float) -> Vector:
    if t == 0 or t == 1:
        return _vector(side.points, edge + int(t), 0)
    (x0, y0, z0), (x1, y1, z1) = _vector(side.points, edge, 0), _vector(side.points, edge + 1, 0)
    dx, dy, dz = x1 - x0, y1 - y0, z1 - z0
    if len(side.bends):
        one, two = _vector(side.bends, edge, 0), _vector(side.bends, edge, 3)
        dx, dy = dx + (1 - t) * (one[0] + t * two[0]), dy + (1 - t) * (one[1] + t * two[1])
        dz += (1 - t) * (one[2] + t * two[2])
    return x0 + t * dx, y0 + t * dy, z0 + t * dz


@helper
def _between_chords(p0: Vector, p1: Vector, q0: Vector, q1: Vector) -> tuple[float, float, float]:
    """The squared distance, and the shares of both. One of the two places is always an end."""
    best, t = _to_chord(p0, q0, q1)
    s = 0.0
    if p0 != p1:
        found = _to_chord(p1, q0, q1)
        if found[0] < best:
            best, s, t = found[0], 1.0, found[1]
        for end in range(2):
            found = _to_chord(q1 if end else q0, p0, p1)
            if found[0] < best:
                best, s, t = found[0], found[1], float(end)
    return best, s, t


@helper
def _between_runs(
    a: Outlines, p: int, b: Outlines, tree: RunTree, q: int, bound: float, pieces: Floats
) -> Closest:
    """The closest places on two runs. The squared chord is only right if it is within `bound`."""
    best: Closest = (np.inf, 0, 0, 0.0, 0.0)
    a_first, a_last, b_first, b_last = (
        a.runs[p, FIRST],
        a.runs[p, LAST],
        tree.runs[q, FIRST],
        tree.runs[q, LAST],
    )
    a_end, b_end = 1.0 * (a_last > a_first), 1.0 * (b_last > b_first)  # a point has no length
    for i in range(a_first, max(a_last, a_first + 1)):
        a_sag = a.bends[i, SAG] if len(a.bends) else 0.0
        p0, p1 = _place(a, i, 0.0), _place(a, i, a_end)
        low = min(p0[0], p1[0]) - a_sag, min(p0[1], p1[1]) - a_sag, min(p0[2], p1[2]) - a_sag
        high = max(p0[0], p1[0]) + a_sag, max(p0[1], p1[1]) + a_sag, max(p0[2], p1[2]) + a_sag
        if _gap(low, high, tree.boxes, q) > min(bound, best[0]):
            continue
        for j in range(b_first, max(b_last, b_first + 1)):
            b_sag = b.bends[j, SAG] if len(b.bends) else 0.0
            if not a_sag + b_sag:
                squared, s, t = _between_chords(p0, p1, _place(b, j, 0.0), _place(b, j, b_end))
                best = (squared, i, j, s, t) if squared < best[0] else best
                continue

            # Halve the curves until they are as good as straight, or are sure to be too far.
            pieces[0, 0], pieces[0, 1], pieces[0, 2], pieces[0, 3], top = 0.0, a_end, 0.0, b_end, 1
            while top:
                top -= 1
                s0, s1, t0, t1 = pieces[top, 0], pieces[top, 1], pieces[top, 2], pieces[top, 3]
                ends = _place(a, i, s0), _place(a, i, s1), _place(b, j, t0), _place(b, j, t1)
                squared, s, t = _between_chords(*ends)
                # Near one end of a cubic, a piece may sag twice its share.
                sags = 2 * a_sag * square(s1 - s0), 2 * b_sag * square(t1 - t0)
                error = sags[0] + sags[1]
                if error <= max(FLAT_ENOUGH, 1e-8 * math.sqrt(squared)):
                    if squared < best[0]:
                        best = squared, i, j, s0 + s * (s1 - s0), t0 + t * (t1 - t0)
                elif square(max(math.sqrt(squared) - error, 0.0)) <= min(bound, best[0]):
                    column, nearer = (0, s > 0.5) if sags[0] >= sags[1] else (2, t > 0.5)
                    middle = (pieces[top, column] + pieces[top, column + 1]) / 2
                    for c in range(4):
                        pieces[top + 1, c] = pieces[top, c]
                    pieces[top + 1, column + 1 - nearer] = pieces[top, column + nearer] = middle
                    top += 2
    return best


@helper
def _along_the_ground(p: Vector, q: Vector, chord: float, radius: float, f: float) -> float:
    """The geodesic over a chord, by Lambert's formula as a ratio to the chord that it implies.

    That is good to 1e-8 up to 1,000 km, and to a few millionths unless the two are opposite.
    """
    if not (radius and chord):
        return chord
    apart, middle = (p[2] - q[2]) / (1 - f) / radius, (p[2] + q[2]) / (1 - f) / radius
    # On the unit sphere.
    span = (square(p[0] - q[0]) + square(p[1] - q[1])) / square(radius) + square(apart)
    if span < 1e-6:
        return chord * (1 + span / 24)
    half_sine, rest = min(math.sqrt(span) / 2, 1.0), max(4 - span, 1e-12)
    angle, sine = 2 * math.asin(half_sine), half_sine * math.sqrt(rest)
    north, level = square(apart) / span, min(square(middle) / rest, 1.0)
    arc = angle - f / 2 * ((angle - sine) * level + (angle + sine) * north)
    return chord * arc / (2 * half_sine * (1 - f * north))


@helper
def _prefetch_runs(side: Outlines, features: Ints, turn: int) -> None:
    """Start to load the first runs of the features that come next."""
    if turn + 3 * AHEAD < len(features):
        prefetch(side.first_run, features[turn + 3 * AHEAD])
        run = side.first_run[features[turn + 2 * AHEAD]]
        prefetch(side.runs, run)
        prefetch(side.boxes, run)
        ahead = side.first_run[features[turn + AHEAD]]
        if ahead < len(side.runs):
            prefetch(side.points, side.runs[ahead, FIRST])


@lean_kernel
def _search(
    a: Outlines,
    b: Outlines,
    tree: RunTree,
    features: Ints,
    search: Search,
    resume: int,
    count: int,
    scratch: tuple[Ints, Ints, Floats, Floats],
    rows: Ints,
    metrics: Floats,
) -> tuple[int, int]:
    """Returns the features whose rows fitted, and the count of rows."""
    row_of, stack, gaps, pieces = scratch
    links, k, radius = tree.links, search.k, search.radius
    leeway = CURVATURE_RANGE / square(radius) if radius else 0.0
    for turn in range(resume, len(features)):
        _prefetch_runs(a, features, turn)
        i, first = features[turn], count
        # Once there are `k` rows, `worst` is the one to beat.
        bound, worst, worst_squared, worst_feature = square(search.reach), -1, -1.0, 0
        # The last feature was close by, so its nearest is likely to be near, and bounds the search.
        if k == 1 and first and (search.among == ANY or rows[first - 1, RIGHT] != i):
            there = _place(b, rows[first - 1, RIGHT_EDGE], metrics[first - 1, RIGHT_SHARE])
            step = _minus(_vector(a.points, a.runs[a.first_run[i], FIRST], 0), there)
            guess = square(
                math.sqrt(_dot(step, step))
                + 1e-14 * (abs(there[0]) + abs(there[1]))
                + 4 * FLAT_ENOUGH * (radius > 0)
            )
            bound = min(bound, guess * (1 + 1e-6 + leeway * guess))
        for p in range(a.first_run[i], a.first_run[i + 1]):
            low, high = _vector(a.boxes, p, 0), _vector(a.boxes, p, maxima(a.boxes))
            is_point = a.runs[p, FIRST] == a.runs[p, LAST]
            stack[0], gaps[0], top = 0, 0.0, 1
            while top:
                top -= 1
                node = stack[top]
                # Ties go to the earlier feature, so a crowd of later ones at one spot is no matter.
                if gaps[top] > bound or (
                    gaps[top] == worst_squared and tree.earliest[node] > worst_feature
                ):
                    continue

                # The children that are near enough go on the stack, the nearest on top.
                bottom, child = top, links[node, FIRST_CHILD]
                children = links[node, CHILDREN]
                if children:
                    for other in range(child + children - 1, child - 1, -1):
                        gap = _gap(low, high, tree.bounds, other)
                        if gap <= bound:
                            place, top = top, top + 1
                            while k and place > bottom and gaps[place - 1] < gap:
                                stack[place], gaps[place] = stack[place - 1], gaps[place - 1]
                                place -= 1
                            stack[place], gaps[place] = other, gap
                    continue

                q, stop = links[node, START] - 1, links[node, STOP]
                while True:
                    q, gap = _next_within(low, high, tree.boxes, q + 1, stop, bound)
                    if q == stop:
                        break
                    j = tree.runs[q, FEATURE]
                    if search.among != ANY and (j == i or (j < i and search.among == LATER_ONLY)):
                        continue

                    # Measure the run, unless its feature has a row that it cannot improve.
                    closest = gap, a.runs[p, FIRST], tree.runs[q, FIRST], 0.0, 0.0
                    # `row_of` is never cleared, so it counts only if that row agrees.
                    row = first if k == 1 else row_of[j]
                    known = first <= row < count and rows[row, RIGHT] == j
                    limit = min(bound, metrics[row, SQUARED]) if known else bound
                    if gap <= limit and not (
                        is_point and tree.runs[q, FIRST] == tree.runs[q, LAST]
                    ):
                        closest = _between_runs(a, p, b, tree, q, limit, pieces)
                    squared, left_edge, right_edge, s, t = closest
                    if squared > limit:
                        continue
                    distance = math.sqrt(squared)
                    if radius:
                        ends = _place(a, left_edge, s), _place(b, right_edge, t)
                        distance = _along_the_ground(*ends, distance, radius, search.flattening)

                    # It improves its own row, or takes the worst one, or adds one.
                    if not known and worst >= 0:
                        if (distance, j) > (metrics[worst, DISTANCE], worst_feature):
                            continue
                        row = worst
                    elif not known:
                        if count == len(rows):
                            return turn, first
                        row, count = count, count + 1
                    if k == 1:
                        prefetch(b.points, right_edge)  # for the next feature's guess
                    else:
                        row_of[j] = row
                    rows[row, LEFT], rows[row, RIGHT] = i, j
                    rows[row, LEFT_EDGE], rows[row, RIGHT_EDGE] = left_edge, right_edge
                    metrics[row, DISTANCE], metrics[row, SQUARED] = distance, squared
                    metrics[row, LEFT_SHARE], metrics[row, RIGHT_SHARE] = s, t
                    if count - first == k:
                        worst = first
                        for row in range(first + 1, count):
                            if (metrics[row, DISTANCE], rows[row, RIGHT]) > (
                                metrics[worst, DISTANCE],
                                rows[worst, RIGHT],
                            ):
                                worst = row
                        worst_squared, worst_feature = metrics[worst, SQUARED], rows[worst, RIGHT]
                        # Squares that differ in their last digit may have one root.
                        bound = min(
                            square(search.reach),
                            worst_squared * (1 + 1e-15 + leeway * worst_squared),
                        )
    return len(features), count
