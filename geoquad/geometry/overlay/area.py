"""The area that two polygons share, found without building their overlap, and what it says of them.

Each edge has a sign, by whether it runs left or right, and a polygon is the signed sum of the
strips below its edges. So the overlap is the sum, over each two edges that share a stretch of x, of
their signs' product times the area under the lower one. Shared edges and vertices need no special
case. The idea of an area with no topology is that of Franklin's area of overlay, and of
`OverlayArea` in JTS; those sum over vertices and crossings, where this sums trapezoids.

Polygons are taken a part against a part, in the window that the two parts' boxes share, with the
origin at its lower left.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints
from geoquad._jit import ZERO, divide, helper, kernel, lean_kernel
from geoquad.geometry.edge_index import END, FIRST_EDGE, PATH, RUN, EdgeIndex, prefetch_features
from geoquad.geometry.hierarchy import Box, box_at, next_meeting
from geoquad.geometry.overlay.predicates import (
    APART,
    CROSSING,
    EPSILON,
    MAYBE,
    NESTED,
    NO,
    NO_INTERIOR,
    UNDECIDED,
    YES,
    float_step,
    locate,
)
from geoquad.geometry.tolerance import AREA_TOLERANCE, FLOAT_STEPS

# What to do with two polygons: judge them by their area; find only where their borders meet, and
# call them NO_INTERIOR if they may; or call every such pair CROSSING, with its area and contacts.
BY_AREA, BORDERS, ALL_CONTACTS = range(3)
EDGES, PATHS = 0, 2  # columns of a contact: the left's, and after each the right's

# Columns of a gathered edge: its box, then its part in the window as a line with a sign. A block
# of edges has the same columns, and the rows of its members.
X0, X1, Y0, Y1, FROM, TO, HEIGHT, SLOPE, SIGN = range(9)
BLOCK = 8
HALF = 32  # bits; a pair of gathered edges is listed as one integer
FEW_EDGES = 48  # on either side; with no more, trying all pairs is quicker than making blocks


# The edges of each side in the window, their names, and the pairs of them that were found.
Scratch = tuple[tuple[Floats, ...], tuple[Ints, ...], Ints]


class Classification(NamedTuple):
    left: Ints
    right: Ints
    verdicts: Codes
    covers: Codes  # (n, 2): whether the left covers the right, and the right the left
    areas: Floats  # of the overlap
    area_errors: Floats  # how far off an area may be by rounding; for BORDERS, how wide a border
    margins: Floats  # the distance within which a vertex may be on either side of an edge
    first_contact: Ints
    # Edges that may meet. A row with one path and -1 elsewhere is a ring that starts inside the
    # other polygon.
    contacts: Ints


def classify_pairs(
    a: EdgeIndex,
    b: EdgeIndex,
    left: Ints,
    right: Ints,
    mode: int = BY_AREA,
    area_tolerance: float = AREA_TOLERANCE,
) -> Classification:
    """Judge pairs of polygons, or for BORDERS of lines too.

    Contacts are kept for CROSSING pairs, and for all in BORDERS mode.
    """
    n = len(left)
    found = Classification(
        np.ascontiguousarray(left),
        np.ascontiguousarray(right),
        np.full(n, APART, np.int8),
        np.zeros((n, 2), np.int8),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n + 1, np.int64),
        np.empty((16 * n + 1024, 4), np.int64),
    )
    runs = max(a.run_count[left].max(initial=0), b.run_count[right].max(initial=0))
    rows = RUN * runs * BLOCK // (BLOCK - 1) + 32  # for the edges and their blocks
    edges, names = np.empty((2, rows, 9)), np.empty((2, rows, 2), np.int64)
    scratch = tuple(edges), tuple(names), np.empty(rows + 256, np.int64)
    tolerances, finished = (float(FLOAT_STEPS), area_tolerance), 0
    while True:
        finished, capacity = _classify(a, b, mode, tolerances, finished, scratch, found)
        used = found.contacts[: found.first_contact[finished]]
        if finished == n:
            return found._replace(contacts=used)
        found = found._replace(contacts=np.empty((2 * capacity, 4), np.int64))
        found.contacts[: len(used)] = used


@helper
def _set_line(edges: Floats, n: int, x0: float, y0: float, x1: float, y1: float, w: float) -> None:
    """Store the part of an edge that is over the floor, between the window's sides."""
    leftward = x1 < x0
    edges[n, SIGN] = 1.0 if leftward else -1.0
    y0, y1 = (y1, y0) if leftward else (y0, y1)
    x0, x1 = min(x0, x1), max(x0, x1)
    start, stop, slope = max(x0, 0.0), min(x1, w), divide(y1 - y0, x1 - x0)
    at_floor = x0 - divide(y0, slope)  # found for every edge, as a branch would cost more
    start = max(start, at_floor) if y0 < 0 else start
    stop = min(stop, at_floor) if y1 < 0 else stop
    stop = start if (max(y0, y1) <= 0) | (x0 == x1) else stop
    edges[n, FROM], edges[n, TO] = start, stop
    edges[n, HEIGHT], edges[n, SLOPE] = y0 + slope * (start - x0), slope


@helper
def _gather(
    xy: Floats,
    runs: Ints,
    boxes: Floats,
    span: tuple[int, int],
    window: Box,
    margin: float,
    above: bool,
    edges: Floats,
    names: Ints,
) -> tuple[int, float]:
    """Copy out the edges of a `span` of runs that are in the window, and with `above` over it.

    Over the window only an edge's stretch of x matters, so a chain of such edges becomes one level
    edge. Returns the count, and at least the length of the boundary in the window.
    """
    ox, oy = window[0], window[1]
    w, h = window[2] - ox, window[3] - oy
    area = ox - margin, oy - margin, window[2] + margin, np.inf if above else window[3] + margin
    n, length, chain_start, chain_end = 0, 0.0, 0.0, -1
    run, stop = span[0] - 1, span[1]
    while True:
        run = next_meeting(boxes, len(runs), run + 1, stop, area)
        if run >= stop:
            break
        i, last = runs[run, FIRST_EDGE], runs[run, END]
        step = last - i if boxes[run, 1] - oy > h + margin else 1  # a run over it is one edge
        while i < last:
            x0, y0 = xy[i, 0] - ox, xy[i, 1] - oy
            i += step
            x1, y1 = xy[i, 0] - ox, xy[i, 1] - oy
            if (max(x0, x1) < -margin) | (min(x0, x1) > w + margin) | (max(y0, y1) < -margin):
                continue
            if min(y0, y1) <= h + margin:
                edges[n, Y0], edges[n, Y1] = min(y0, y1) - margin, max(y0, y1) + margin
                length += min(abs(x1 - x0), w) + min(abs(y1 - y0), h)
            elif not above:
                continue
            else:
                if chain_end == i - step:
                    n, x0 = n - 1, chain_start
                chain_start, chain_end, y0, y1 = x0, i, h, h
                edges[n, Y0] = edges[n, Y1] = np.inf
            edges[n, X0], edges[n, X1] = min(x0, x1) - margin, max(x0, x1) + margin
            names[n, 0], names[n, 1] = i - step, runs[run, PATH]
            _set_line(edges, n, x0, y0, x1, y1, w)
            n += 1
    return n, length


@helper
def _under_both(ea: Floats, p: int, eb: Floats, q: int) -> float:
    """The signed area under the lower of two edges."""
    start, stop = max(ea[p, FROM], eb[q, FROM]), min(ea[p, TO], eb[q, TO])
    width = stop - start
    a0 = ea[p, HEIGHT] + ea[p, SLOPE] * (start - ea[p, FROM])
    b0 = eb[q, HEIGHT] + eb[q, SLOPE] * (start - eb[q, FROM])
    a1, b1 = a0 + ea[p, SLOPE] * width, b0 + eb[q, SLOPE] * width
    twice_height, d0, d1 = min(a0, b0) + min(a1, b1), a0 - b0, a1 - b1
    # If they cross, add the triangle up to the crossing. A branch would cost more than finding it.
    t = divide(d0, d0 - d1)
    triangle = a0 + t * (a1 - a0) - (1 - t) * min(a0, b0) - t * min(a1, b1)
    twice_height += triangle if (d0 < 0) != (d1 < 0) else 0.0
    area = ea[p, SIGN] * eb[q, SIGN] * width * twice_height / 2
    return 0.0 if width <= 0 else area


@helper
def _beside(xy: Floats, i: int, other: Floats, j: int, margin: float) -> bool:
    """Whether edge `j` is wholly, and clearly, on one side of the line through edge `i`."""
    dx, dy = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1] - xy[i, 1]
    s0 = dx * (other[j, 1] - xy[i, 1]) - dy * (other[j, 0] - xy[i, 0])
    s1 = dx * (other[j + 1, 1] - xy[i, 1]) - dy * (other[j + 1, 0] - xy[i, 0])
    clear = margin * (abs(dx) + abs(dy))
    return (min(s0, s1) > clear) | (max(s0, s1) < -clear)


@helper
def _make_blocks(edges: Floats, members: Ints, n: int, height: float) -> int:
    """Append a tree of blocks over `n` edges, and return its root.

    To an edge below it, a chain of edges is the same as one level edge between the chain's ends.
    That is a block's line. Its SIGN is NaN if its members are not one chain.
    """
    start, stop = 0, n
    while stop - start > 1:
        block = stop
        for first in range(start, stop, BLOCK):
            members[block, 0], members[block, 1] = first, min(first + BLOCK, stop)
            x0 = y0 = np.inf
            x1 = y1 = -np.inf
            head = tail = broken = 0.0
            for i in range(first, members[block, 1]):
                x0, x1 = min(x0, edges[i, X0]), max(x1, edges[i, X1])
                y0, y1 = min(y0, edges[i, Y0]), max(y1, edges[i, Y1])
                broken += 0 * edges[i, SIGN]
                if edges[i, TO] > edges[i, FROM]:
                    leftward = edges[i, SIGN] > 0
                    begin = edges[i, TO if leftward else FROM]
                    if head == tail:  # those before it, if any, have come full circle
                        head = begin
                    elif tail != begin:
                        broken = np.nan
                    tail = edges[i, FROM if leftward else TO]
            edges[block, X0], edges[block, X1], edges[block, Y0], edges[block, Y1] = x0, x1, y0, y1
            edges[block, FROM], edges[block, TO] = min(head, tail), max(head, tail)
            edges[block, HEIGHT], edges[block, SLOPE] = height, 0.0
            edges[block, SIGN] = (1.0 if tail < head else -1.0) + broken
            block += 1
        start, stop = stop, block
    return start


@helper
def _partners(
    own: Floats,
    p: int,
    other: Floats,
    members: Ints,
    n: int,
    root: int,
    level_too: bool,
    found: Ints,
) -> int:
    """Pair edge `p` with those of `n` edges, or their blocks, that lie above some of it.

    With `level_too`, also those whose boxes meet its own. The end of `found` serves as a stack.
    """
    x0, x1, y1 = own[p, X0], own[p, X1], own[p, Y1]
    floor = own[p, Y0] if level_too else y1
    count, top = 0, len(found) - 1
    found[top] = root
    while top < len(found):
        block, top = found[top], top + 1
        for q in range(members[block, 0], members[block, 1]):
            if (other[q, X0] <= x1) & (other[q, X1] >= x0) & (other[q, Y1] >= floor):
                is_above = other[q, Y0] > y1
                if q >= n and not (is_above and not math.isnan(other[q, SIGN])):
                    top -= 1
                    found[top] = q
                elif is_above | level_too:
                    found[count] = p << HALF | q
                    count += 1
    return count


@helper
def _sharing_x(
    own: Floats, p: int, n_own: int, other: Floats, n_other: int, found: Ints
) -> tuple[int, int]:
    """Pair edges from `p` on with all that share a stretch of x, while they fit.

    Returns the count, and the next edge.
    """
    count = 0
    while p < n_own and count + n_other < len(found):
        x0, x1 = own[p, X0], own[p, X1]
        for q in range(n_other):
            found[count] = p << HALF | q
            count += (x0 <= other[q, X1]) & (other[q, X0] <= x1)
        p += 1
    return count, p


@helper
def _sum_trapezoids(
    scratch: Scratch, na: int, nb: int, height: float, contacts: Ints, used: int
) -> tuple[float, float, int]:
    """Sum over each two edges that share a stretch of x, and append those whose boxes meet.

    Returns the area, the sum of its terms' sizes, and the rows that `contacts` needs.
    """
    edges, names, found = scratch
    in_blocks = min(na, nb) > FEW_EDGES
    area = gross = 0.0
    # With blocks, each pair is counted from its lower edge, so the sides take turns.
    for turn in range(1 + in_blocks):
        side = turn if in_blocks else int(na > nb)
        own, other, members = edges[side], edges[1 - side], names[1 - side]
        n_own, n_other = (nb, na) if side else (na, nb)
        root = _make_blocks(other, members, n_other, height) if in_blocks else ZERO
        done = ZERO
        while done < n_own:
            if in_blocks:
                count = _partners(own, done, other, members, n_other, root, turn == 0, found)
                done += 1
            else:
                count, done = _sharing_x(own, done, n_own, other, n_other, found)
            for k in range(count):
                p, q = found[k] >> HALF, found[k] & (1 << HALF) - 1
                term = _under_both(own, p, other, q)
                area, gross = area + term, gross + abs(term)
                row = min(used, len(contacts) - 1)
                contacts[row, side], contacts[row, 1 - side] = p, q
                used += (own[p, Y0] <= other[q, Y1]) & (other[q, Y0] <= own[p, Y1])
    return area, gross, used


@helper
def _name_contacts(
    xya: Floats,
    xyb: Floats,
    names: tuple[Ints, ...],
    margin: float,
    contacts: Ints,
    start: int,
    stop: int,
) -> int:
    """Keep the contacts that may be real, under their edges' and paths' own numbers."""
    used = start
    for row in range(start, stop):
        p, q = contacts[row, 0], contacts[row, 1]
        i, j = names[0][p, 0], names[1][q, 0]
        contacts[used, EDGES], contacts[used, EDGES + 1] = i, j
        contacts[used, PATHS], contacts[used, PATHS + 1] = names[0][p, 1], names[1][q, 1]
        used += not (_beside(xya, i, xyb, j, margin) | _beside(xyb, j, xya, i, margin))
    return used


@helper
def _covered(
    rest: float, area: float, tolerance: float, error: float, thin: float, all_parts: bool
) -> int:
    """Whether `area` is all of a feature, but for noise. A `rest` under `thin` may be a sliver."""
    if abs(rest) <= tolerance and all_parts:
        return YES
    return NO if rest > min(error + thin, area + error) else MAYBE


@lean_kernel
def _classify(
    a: EdgeIndex,
    b: EdgeIndex,
    mode: int,
    tolerances: tuple[float, float],
    resume: int,
    scratch: Scratch,
    out: Classification,
) -> tuple[int, int]:
    """Returns the pairs finished, and the capacity in contacts that is needed to go on."""
    (steps, share), (edges, names, _), contacts = tolerances, scratch, out.contacts
    borders, parts_a, parts_b = mode == BORDERS, len(a.first_run) - 1, len(b.first_run) - 1
    for k in range(resume, len(out.left)):
        prefetch_features(a, out.left, k)
        prefetch_features(b, out.right, k)
        i, j = out.left[k], out.right[k]
        out.first_contact[k + 1] = used = out.first_contact[k]
        margin = out.margins[k] = steps * max(float_step(a.boxes, i), float_step(b.boxes, j))
        parts = a.first_part[i + 1] - a.first_part[i] + b.first_part[j + 1] - b.first_part[j]
        area = error = tolerance = 0.0
        real, width = 0, margin
        # For BORDERS, boxes meet wherever only rounding parts them.
        padding = margin if borders else 0.0

        # Each part of the left whose box meets a part of the right.
        p, last_p, around = a.first_part[i] - 1, a.first_part[i + 1], box_at(b.boxes, j, padding)
        while True:
            p = next_meeting(a.part_boxes, parts_a, p + 1, last_p, around)
            if p >= last_p:
                break
            q = b.first_part[j] - 1
            last_q = b.first_part[j + 1]
            box = box_at(a.part_boxes, p, padding)
            while True:
                q = next_meeting(b.part_boxes, parts_b, q + 1, last_q, box)
                if q >= last_q:
                    break
                x0, y0 = max(box[0], b.part_boxes[q, 0]), max(box[1], b.part_boxes[q, 1])
                x1, y1 = min(box[2], b.part_boxes[q, 2]), min(box[3], b.part_boxes[q, 3])
                near = max(margin, share * max(x1 - x0, y1 - y0)) if borders else margin
                spans = (a.first_run[p], a.first_run[p + 1]), (b.first_run[q], b.first_run[q + 1])
                width, length, na, nb = max(width, near), 0.0, ZERO, ZERO
                for side in range(2):
                    own, na = b if side else a, nb
                    nb, more = _gather(
                        own.xy,
                        own.runs,
                        own.run_boxes,
                        spans[side],
                        (x0, y0, x1, y1),
                        near,
                        not borders,
                        edges[side],
                        names[side],
                    )
                    length += more
                shared, gross, stop = _sum_trapezoids(scratch, na, nb, y1 - y0, contacts, used)
                if stop + na + nb >= len(contacts):
                    return k, stop + na + nb

                # What is noise depends on these two parts, however far apart the others are.
                noise = share * (x1 - x0) * (y1 - y0)
                area += shared
                tolerance += noise
                real += not shared <= noise
                error += noise + 16 * EPSILON * gross + margin * length
                nested = abs(min(a.areas[i], b.areas[j]) - area) <= noise
                if mode == BY_AREA and parts == 2 and (nested or not real):
                    continue  # there will be no rings to trace

                # Keep the edges that may meet, and the rings that start inside the other part.
                used = _name_contacts(a.xy, b.xy, names, near, contacts, used, stop)
                for side in range(0 if borders else 2):
                    own, other = (b, a) if side else (a, b)
                    for row in range(nb if side else na):
                        edge, path = names[side][row, 0], names[side][row, 1]
                        if edge != own.paths[path]:
                            continue
                        (start, end), point = spans[1 - side], (own.xy[edge, 0], own.xy[edge, 1])
                        if locate(other.xy, other.runs, other.run_boxes, start, end, point, 0.0):
                            for column in range(4):
                                contacts[used, column] = path if column == PATHS + side else -1
                            used += 1

        # The verdict on the two features.
        out.areas[k], out.area_errors[k], verdict = area, width if borders else error, CROSSING
        if borders:
            verdict = NO_INTERIOR if used > out.first_contact[k] else APART
        elif mode == BY_AREA and not real:
            verdict = NO_INTERIOR
        elif mode == BY_AREA:
            for side in range(2):
                inner, n = (a, i) if side else (b, j)
                rest, thin = inner.areas[n] - area, margin * inner.lengths[n]
                all_parts = real >= inner.first_part[n + 1] - inner.first_part[n]
                out.covers[k, side] = _covered(rest, area, tolerance, error, thin, all_parts)
            covers = max(out.covers[k, 0], out.covers[k, 1])
            if covers != NO or not math.isfinite(area):
                verdict = NESTED if covers == YES and area > error else UNDECIDED
        out.verdicts[k] = verdict
        if borders or verdict == CROSSING:
            out.first_contact[k + 1] = used
    return len(out.left), 0


@kernel
def enclose_edges(index: EdgeIndex, features: Ints, boxes: Floats) -> None:
    """Grow each box to hold the whole of every edge of its feature that met it."""
    xy, runs = index.xy, index.runs
    for k in range(len(boxes)):
        box, run = box_at(boxes, k, 0.0), index.first_run[index.first_part[features[k]]] - 1
        stop = index.first_run[index.first_part[features[k] + 1]]
        while True:
            run = next_meeting(index.run_boxes, len(runs), run + 1, stop, box)
            if run >= stop:
                break
            for i in range(runs[run, FIRST_EDGE], runs[run, END]):
                x0, x1 = min(xy[i, 0], xy[i + 1, 0]), max(xy[i, 0], xy[i + 1, 0])
                y0, y1 = min(xy[i, 1], xy[i + 1, 1]), max(xy[i, 1], xy[i + 1, 1])
                if x0 <= box[2] and x1 >= box[0] and y0 <= box[3] and y1 >= box[1]:
                    boxes[k, 0], boxes[k, 1] = min(boxes[k, 0], x0), min(boxes[k, 1], y0)
                    boxes[k, 2], boxes[k, 3] = max(boxes[k, 2], x1), max(boxes[k, 3], y1)
