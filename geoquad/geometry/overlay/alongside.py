"""Where lines run along other lines, within a tolerance.

A place on an edge runs along another edge if it is within reach of it, and the two point much the
same way or opposite ways. Both are judged on the ground, by the map's scale at that place.
A short edge may point anywhere, as in a GPS trace, so the course of its line there serves as well.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, firsts, owners
from geoquad._jit import ZERO, helper, lean_kernel, square
from geoquad.geometry.coordinates import Coordinates, edges, vertex_features
from geoquad.geometry.edge_index import END, FIRST_EDGE, RUN, EdgeIndex
from geoquad.geometry.hierarchy import Box, misses, next_meeting
from geoquad.geometry.nearest import runs_of
from geoquad.geometry.overlay.lines import (
    ALONG,
    BEGINS,
    CROSSES,
    ENDS,
    Location,
    Output,
    Progress,
    Scratch,
    append_substring,
    collect_substrings,
    edges_near,
    sort_contacts,
)
from geoquad.geometry.overlay.predicates import Point, vertex_at
from geoquad.geometry.overlay.substrings import Substrings
from geoquad.geometry.within import shares_between, shares_within

# In a misfit, lying a whole reach apart counts as much as this sine of an angle. Two editions often
# lie apart and seldom askew, so a line that forks off must lose to one that is only shifted.
APART = 0.1
SHORT = 4  # reaches; a longer edge that stays within reach of a straight line is at 30° or less
SHIFT = 4  # the column after a nearby edge's box: how far east of that box the edge is taken to be

Matrix = tuple[float, float, float]  # a row of `GroundScales.matrices`


class GroundScales(NamedTuple):
    """How steps on the map become metres, along a layer's edges.

    An edge is taken in equal pieces, each with a row `a, b, c`. There a step of `x, y` is one of
    `a x + b y, c y` on the ground. If the map has only one scale, there are no `first_piece`.
    """

    first_piece: Ints  # for each vertex
    matrices: Floats
    spans: Floats  # for each feature, the most that a metre spans in x, and in y
    turn: float = 0.0  # 360° if x is a longitude


class Alongside(NamedTuple):
    substrings: Substrings  # of the left lines: by pair, and then along the line
    misfits: Floats  # for each pair, 0 where the two coincide, and 1 if they are nowhere abreast


def courses_of(lines: Coordinates, spans: Floats, reach: float) -> Floats:
    """By first vertex, the step past each short edge of its line simplified to `reach`; else 0."""
    edge, line = edges(lines)
    edge, line = edge[lines.dimensions[line] == 1], line[lines.dimensions[line] == 1]
    steps = (lines.xy[edge + 1] - lines.xy[edge]) / spans[line]
    short, path = edge[np.hypot(*steps.T) < SHORT * reach], owners(lines.paths)
    vertices = np.flatnonzero(np.isin(path, path[short]))
    begins, courses = firsts(path[vertices]), np.zeros_like(lines.xy)
    if len(short):
        metres = lines.xy[vertices] / spans[vertex_features(lines)[vertices]]
        numbered = shapely.linestrings(np.c_[metres, vertices], indices=np.cumsum(begins) - 1)
        simple = shapely.simplify(numbered, reach, preserve_topology=False)
        corners = shapely.get_coordinates(simple, include_z=True)[:, 2].astype(np.int64)
        corners = np.union1d(corners, vertices[begins | np.roll(begins, -1)])
        after = np.searchsorted(corners, short, side="right")
        courses[short] = lines.xy[corners[after]] - lines.xy[corners[after - 1]]
    return courses


def run_along(
    lines: EdgeIndex,
    scales: GroundScales,
    others: EdgeIndex,
    courses: tuple[Floats, Floats],
    pairs: Ints,
    reach: Floats,
    angle: float,
) -> Alongside:
    """For `(2, n)` positions, each with its reach in metres, and an `angle` in degrees."""
    n, most = pairs.shape[1], RUN * int(others.run_count[pairs[1]].max(initial=0))
    most *= 3 if scales.turn else 1
    scratch = np.empty(most, np.int64), np.empty((most, SHIFT + 1)), np.empty((most, CROSSES + 1))
    asked = np.ascontiguousarray(pairs), np.ascontiguousarray(reach)
    sine, misfits = math.sin(math.radians(angle)) + 1e-9, np.ones(n)

    def resume(done: Progress, out: Output) -> Progress:
        return _run_along(lines, scales, others, courses, asked, sine, done, scratch, misfits, out)

    return Alongside(collect_substrings(resume, n)[0], misfits)


@helper
def _grown(box: Box, by: Point) -> Box:
    return box[0] - by[0], box[1] - by[1], box[2] + by[0], box[3] + by[1]


@helper
def _moved(box: Box, east: float) -> Box:
    return box[0] + east, box[1], box[2] + east, box[3]


@helper
def _box_of(boxes: Floats, i: int) -> Box:
    return boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]


@helper
def _on_ground(matrix: Matrix, start: Point, end: Point) -> Point:
    x, y = end[0] - start[0], end[1] - start[1]
    return matrix[0] * x + matrix[1] * y, matrix[2] * y


@helper
def _location(xy: Floats, edge: int, share: float) -> Location:
    (x0, y0), (x1, y1) = vertex_at(xy, edge), vertex_at(xy, edge + 1)
    if share >= 1:
        return edge + 1.0, 0.0, x1, y1
    return float(edge), share, x0 + share * (x1 - x0), y0 + share * (y1 - y0)


@helper
def _aligned(a: Point, b: Point, sine: float) -> bool:
    sizes = (square(a[0]) + square(a[1])) * (square(b[0]) + square(b[1]))
    return sizes > 0 and square(a[0] * b[1] - a[1] * b[0]) <= square(sine) * sizes


@helper
def _any_aligned(step: Point, course: Point, edge: Point, its_course: Point, sine: float) -> bool:
    if _aligned(step, edge, sine) or _aligned(course, edge, sine):
        return True
    return _aligned(step, its_course, sine) or _aligned(course, its_course, sine)


@helper
def _beside(
    start: Point, step: Point, edge: Point, reach: float
) -> tuple[float, float, float, float]:
    """The shares of a step between which it is within reach of an edge from the origin.

    Also the length of that which is abreast of the edge, and its misfit.
    """
    own = math.sqrt(square(step[0]) + square(step[1]))
    other = math.sqrt(square(edge[0]) + square(edge[1]))
    sideways = step[0] * edge[1] - step[1] * edge[0]
    if not own * other > 0:
        return 1.0, 0.0, 0.0, 0.0
    first, last = shares_within(start, step, edge, reach)
    first, last = max(first, 0.0), min(last, 1.0)
    ahead, onward = start[0] * edge[0] + start[1] * edge[1], step[0] * edge[0] + step[1] * edge[1]
    low, high = shares_between(0.0, other * other, ahead, onward)
    low, high = max(low, first), min(high, last)
    if not low < high:
        return first, last, 0.0, 0.0
    apart = abs(start[0] * edge[1] - start[1] * edge[0] + sideways * (low + high) / 2) / other
    return first, last, (high - low) * own, abs(sideways) / (own * other) + APART * apart / reach


@lean_kernel
def _run_along(
    a: EdgeIndex,
    scales: GroundScales,
    b: EdgeIndex,
    courses: tuple[Floats, Floats],
    asked: tuple[Ints, Floats],
    sine: float,
    done: Progress,
    scratch: Scratch,
    misfits: Floats,
    out: Output,
) -> Progress:
    """Go on from the pairs and substrings that are `done` while they fit. Returns those."""
    (pairs, reaches), (nearby, boxes, contacts), count = asked, scratch, done[1]
    for k in range(done[0], len(reaches)):
        i, j, reach, before = pairs[0, k], pairs[1, k], reaches[k], count
        margin = reach * scales.spans[i, 0], reach * scales.spans[i, 1]
        window, (run, stop) = _grown(_box_of(b.boxes, j), margin), runs_of(a, i)
        abreast = misfit = 0.0
        span = max(window[2] - a.boxes[i, 0], a.boxes[i, 2] - window[0])
        turns = ZERO + (1 if 0 < scales.turn <= span else 0)  # to look across the map's seam
        if turns:
            window = _grown(window, (scales.turn, 0.0))
        while True:
            run = next_meeting(a.run_boxes, len(a.runs), run, stop, window)
            if run >= stop:
                break
            around, near = _grown(_box_of(a.run_boxes, run), margin), ZERO
            for turn in range(-turns, turns + 1):
                shift = turn * scales.turn
                more = edges_near(b, j, _moved(around, -shift), nearby[near:], boxes[near:])
                for row in range(near, near + more):
                    boxes[row, SHIFT] = shift
                near += more
            for edge in range(a.runs[run, FIRST_EDGE], a.runs[run, END] if near else ZERO):
                first, pieces = ZERO, ZERO + 1
                if len(scales.first_piece):
                    first = scales.first_piece[edge]
                    pieces = scales.first_piece[edge + 1] - first
                for piece in range(pieces):
                    # Find the stretch of this piece that each edge near it accounts for.
                    p = _location(a.xy, edge, piece / pieces)[2:]
                    q = _location(a.xy, edge, (piece + 1) / pieces)[2:]
                    box = min(p[0], q[0]), min(p[1], q[1]), max(p[0], q[0]), max(p[1], q[1])
                    box, row = _grown(box, margin), first + piece
                    scale = scales.matrices
                    matrix = scale[row, 0], scale[row, 1], scale[row, 2]
                    step, found = _on_ground(matrix, p, q), ZERO
                    course = _on_ground(matrix, (0.0, 0.0), vertex_at(courses[0], edge))
                    for row in range(near):
                        shift = boxes[row, SHIFT]
                        if misses(boxes, row, _moved(box, -shift)):
                            continue
                        origin = vertex_at(b.xy, nearby[row])
                        other = _on_ground(matrix, origin, vertex_at(b.xy, nearby[row] + 1))
                        theirs = _on_ground(matrix, (0.0, 0.0), vertex_at(courses[1], nearby[row]))
                        if not _any_aligned(step, course, other, theirs, sine):
                            continue
                        start = _on_ground(matrix, origin, (p[0] - shift, p[1]))
                        begins, ends, length, off = _beside(start, step, other, reach)
                        if begins < ends:
                            contacts[found, BEGINS], contacts[found, ENDS] = begins, ends
                            found += 1
                            abreast += length
                            misfit += length * off
                    if count + found > len(out[0]):
                        return k, before

                    # Those that overlap each other are one.
                    sort_contacts(contacts, found)
                    row = ZERO
                    while row < found:
                        begins, ends = contacts[row, BEGINS], contacts[row, ENDS]
                        while row < found and contacts[row, BEGINS] <= ends:
                            ends = max(ends, contacts[row, ENDS])
                            row += 1
                        at = _location(a.xy, edge, (piece + begins) / pieces)
                        to = _location(a.xy, edge, (piece + ends) / pieces)
                        count = append_substring(out, count, k, ALONG, at, to)
            run += 1
        misfits[k] = misfit / abreast if abreast > 0 else 1.0
    return len(reaches), count
