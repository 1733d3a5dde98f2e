"""The filter before Shapely: settle the pairs that are plainly apart, touching or nested.

For two polygons it computes the area of the intersection without building it. Each edge has a
sign, by whether it runs left or right, and a polygon is the signed sum of the strips below its
edges. So the intersection is the sum, over each two edges that share a stretch of x, of their
signs' product times the area under the lower one. Shared edges and vertices need no special case.

All of it happens in the window that the two boxes share, with the origin at its lower left.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints
from geoquad._jit import helper, kernel
from geoquad.geometry.edge_index import EdgeIndex
from geoquad.geometry.tolerance import AREA_TOLERANCE, FLOAT_STEPS

APART, NO_AREA, NESTED, CROSSING, UNDECIDED = range(5)
NO, YES, MAYBE = range(3)
# What to do with two polygons: judge them by their area; find only where their borders meet, and
# call them NO_AREA if they may; or call every such pair CROSSING, with its area and contacts.
BY_AREA, BORDERS, ALL_CONTACTS = range(3)

# Columns of a gathered edge: its box, then its part in the window as a line with a sign.
X0, X1, Y0, Y1, FROM, TO, HEIGHT, SLOPE, SIGN = range(9)
SWEEP_FROM = 900  # edge pairs; below this, trying all is quicker than sorting
EPSILON = 2.0**-52

Window = tuple[float, float, float, float, float]  # its box, and the margin of doubt around edges


class Classification(NamedTuple):
    verdicts: Codes
    covers: Codes  # (n, 2): whether the left covers the right, and the right the left
    areas: Floats  # of the intersection, for two polygons
    area_errors: Floats  # how far off an area may be by rounding; for BORDERS, how wide a border
    margins: Floats  # the distance within which a vertex may be on either side of an edge
    first_contact: Ints
    # (left edge, right edge, left path, right path) for edges that may meet. A row with one path
    # and -1 elsewhere is a ring that starts inside the other polygon.
    contacts: Ints


def classify_pairs(
    a: EdgeIndex,
    b: EdgeIndex,
    left: Ints,
    right: Ints,
    mode: int = BY_AREA,
    area_tolerance: float = AREA_TOLERANCE,
) -> Classification:
    """Judge each pair. Contacts are kept for CROSSING pairs, and for all in BORDERS mode."""
    n = len(left)
    blank = Classification(
        np.zeros(n, np.int8),
        np.zeros((n, 2), np.int8),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n + 1, np.int64),
        np.empty((1024, 4), np.int64),
    )
    allowance = float(FLOAT_STEPS), area_tolerance
    return blank._replace(contacts=_classify(a, b, left, right, mode, allowance, blank))


@helper
def _misses(boxes: Floats, i: int, x0: float, y0: float, x1: float, y1: float) -> bool:
    return (boxes[i, 0] > x1) | (boxes[i, 2] < x0) | (boxes[i, 1] > y1) | (boxes[i, 3] < y0)


@helper
def _next_run(
    boxes: Floats, runs: int, run: int, stop: int, box: tuple[float, float, float, float]
) -> int:
    """The first run from `run` on that meets `box`."""
    while run < stop:
        if not _misses(boxes, run, *box):
            break
        if run & 255 == 0 and _misses(boxes, runs + (runs + 15) // 16 + run // 256, *box):
            run += 256
        elif run & 15 == 0 and _misses(boxes, runs + run // 16, *box):
            run += 16
        else:
            run += 1
    return run


@helper
def _locate(index: EdgeIndex, feature: int, x: float, y: float, margin: float) -> int:
    """Whether a point is inside a feature, by a ray upwards. MAYBE if it is close to an edge."""
    xy, boxes, runs = index.xy, index.run_boxes, index.runs
    ray = x - margin, y - margin, x + margin, np.inf
    stop = index.first_run[feature + 1]
    run, inside = _next_run(boxes, len(runs), index.first_run[feature], stop, ray), False
    while run < stop:
        if boxes[run, 1] > y + margin:
            inside ^= (xy[runs[run, 0], 0] > x) != (xy[runs[run, 1], 0] > x)
        else:
            for i in range(runs[run, 0], runs[run, 1]):
                x0, x1 = xy[i, 0] - x, xy[i + 1, 0] - x
                if min(x0, x1) > margin or max(x0, x1) < -margin:
                    continue
                y0, y1 = xy[i, 1] - y, xy[i + 1, 1] - y
                side = x0 * y1 - x1 * y0
                level = min(y0, y1) <= margin and max(y0, y1) >= -margin
                if level and not abs(side) > margin * (abs(x1 - x0) + abs(y1 - y0)):
                    return MAYBE
                if (x0 > 0) != (x1 > 0):
                    inside ^= (side > 0) == (x0 > 0) if level else y0 > 0
        run = _next_run(boxes, len(runs), run + 1, stop, ray)
    return YES if inside and index.dimensions[feature] == 2 else NO


@helper
def _holds(outer: EdgeIndex, i: int, inner: EdgeIndex, j: int, margin: float) -> int:
    """Whether feature `i` holds every path of `j`, or none, given that no edges meet."""
    if inner.boxes[j, 0] == inner.boxes[j, 2] and inner.boxes[j, 1] == inner.boxes[j, 3]:
        return _locate(
            outer, i, inner.boxes[j, 0], inner.boxes[j, 1], margin
        )  # saves 3 cache misses
    answer = NO
    for path in range(inner.features[j], inner.features[j + 1]):
        first = inner.paths[path]
        here = _locate(outer, i, inner.xy[first, 0], inner.xy[first, 1], margin)
        if here == MAYBE or (path > inner.features[j] and here != answer):
            return MAYBE
        answer = here
    return answer


@helper
def _set_line(edges: Floats, n: int, x0: float, y0: float, x1: float, y1: float, w: float) -> None:
    """Store the part of an edge that is over the floor, between the window's sides."""
    edges[n, SIGN] = 1.0 if x1 < x0 else -1.0
    if x1 < x0:
        x0, y0, x1, y1 = x1, y1, x0, y0
    start, stop, slope = max(x0, 0.0), min(x1, w), (y1 - y0) / (x1 - x0)
    if max(y0, y1) <= 0 or x0 == x1:
        stop = start
    elif y0 < 0:
        start = max(start, x0 - y0 / slope)
    elif y1 < 0:
        stop = min(stop, x0 - y0 / slope)
    edges[n, FROM], edges[n, TO] = start, stop
    edges[n, HEIGHT], edges[n, SLOPE] = y0 + slope * (start - x0), slope


@helper
def _gather(
    index: EdgeIndex, feature: int, window: Window, above: bool, edges: Floats, names: Ints
) -> tuple[int, float]:
    """Copy out the edges in the window, and with `above` those over it.

    Over the window only an edge's stretch of x matters, so a chain of such edges becomes one level
    edge. Returns the count, and at least the length of the boundary in the window.
    """
    xy, boxes, runs = index.xy, index.run_boxes, index.runs
    ox, oy, margin = window[0], window[1], window[4]
    w, h = window[2] - ox, window[3] - oy
    area = ox - margin, oy - margin, window[2] + margin, np.inf if above else window[3] + margin
    n, length, chain_start, chain_end = 0, 0.0, 0.0, -1
    stop = index.first_run[feature + 1]
    run = _next_run(boxes, len(runs), index.first_run[feature], stop, area)
    while run < stop:
        first, last = runs[run, 0], runs[run, 1]
        step = last - first if boxes[run, 1] - oy > h + margin else 1
        for i in range(first, last, step):
            x0, y0, x1, y1 = (
                xy[i, 0] - ox,
                xy[i, 1] - oy,
                xy[i + step, 0] - ox,
                xy[i + step, 1] - oy,
            )
            if max(x0, x1) < -margin or min(x0, x1) > w + margin or max(y0, y1) < -margin:
                continue
            if min(y0, y1) <= h + margin:
                edges[n, Y0], edges[n, Y1] = min(y0, y1) - margin, max(y0, y1) + margin
                length += min(abs(x1 - x0), w) + min(abs(y1 - y0), h)
            elif not above:
                continue
            else:
                if chain_end == i:
                    n, x0 = n - 1, chain_start
                chain_start, chain_end, y0, y1 = x0, i + step, h, h
                edges[n, Y0], edges[n, Y1] = np.inf, -np.inf
            edges[n, X0], edges[n, X1] = min(x0, x1) - margin, max(x0, x1) + margin
            names[n, 0], names[n, 1] = i, runs[run, 2]
            _set_line(edges, n, x0, y0, x1, y1, w)
            n += 1
        run = _next_run(boxes, len(runs), run + 1, stop, area)
    return n, length


@helper
def _under_both(ea: Floats, p: int, eb: Floats, q: int) -> float:
    """The signed area under the lower of two edges."""
    start, stop = max(ea[p, FROM], eb[q, FROM]), min(ea[p, TO], eb[q, TO])
    width = stop - start
    if width <= 0:
        return 0.0
    a0 = ea[p, HEIGHT] + ea[p, SLOPE] * (start - ea[p, FROM])
    b0 = eb[q, HEIGHT] + eb[q, SLOPE] * (start - eb[q, FROM])
    a1, b1 = a0 + ea[p, SLOPE] * width, b0 + eb[q, SLOPE] * width
    twice_height, d0, d1 = min(a0, b0) + min(a1, b1), a0 - b0, a1 - b1
    if (d0 < 0) != (d1 < 0) and d0 != d1:  # they cross: add the triangle up to the crossing
        t = d0 / (d0 - d1)
        twice_height += a0 + t * (a1 - a0) - (1 - t) * min(a0, b0) - t * min(a1, b1)
    return ea[p, SIGN] * eb[q, SIGN] * width * twice_height / 2


@helper
def _beside(xy: Floats, i: int, other: Floats, j: int, margin: float) -> bool:
    """Whether edge `j` is wholly, and clearly, on one side of the line through edge `i`."""
    dx, dy = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1] - xy[i, 1]
    s0 = dx * (other[j, 1] - xy[i, 1]) - dy * (other[j, 0] - xy[i, 0])
    s1 = dx * (other[j + 1, 1] - xy[i, 1]) - dy * (other[j + 1, 0] - xy[i, 0])
    clear = margin * (abs(dx) + abs(dy))
    return (min(s0, s1) > clear) | (max(s0, s1) < -clear)


@helper
def _sort(edges: Floats, n: int, keys: Floats, order: Ints) -> None:
    """Shell sort by the left end."""
    for i in range(n):
        keys[i], order[i] = edges[i, X0], i
    gap = n
    while gap > 1:
        gap = (gap * 3) // 10 | 1
        for i in range(gap, n):
            key, item, j = keys[i], order[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], order[j] = keys[j - gap], order[j - gap]
                j -= gap
            keys[j], order[j] = key, item


@helper
def _sweep(
    edges: Floats, na: int, nb: int, keys: Floats, order: Ints, contacts: Ints, used: int
) -> tuple[float, float, int]:
    """Visit each two edges that share a stretch of x, and append those whose boxes meet.

    Returns the area, the sum of its terms' sizes, and the rows that `contacts` needs.
    """
    ea, eb = edges[0], edges[1]
    sort = na * nb > SWEEP_FROM
    if sort:
        _sort(ea, na, keys[0], order[0])
        _sort(eb, nb, keys[1], order[1])
    area = gross = 0.0
    i = j = 0
    while i < na and j < nb:
        # One edge leads, and meets the other side's edges from its left end on.
        a_leads = not sort or keys[0, i] <= keys[1, j]
        if sort:
            side = int(a_leads)
            lead = order[1 - side, i if a_leads else j]
            start, stop = (j, j) if a_leads else (i, i)
            while stop < (nb if a_leads else na) and keys[side, stop] <= edges[1 - side, lead, X1]:
                stop += 1
        else:
            side, lead, start, stop = 1, i, 0, 0
            for q in range(nb):
                order[1, stop] = q
                stop += (ea[i, X0] <= eb[q, X1]) & (eb[q, X0] <= ea[i, X1])
        for k in range(start, stop):
            p, q = (lead, order[side, k]) if a_leads else (order[side, k], lead)
            term = _under_both(ea, p, eb, q)
            area, gross = area + term, gross + abs(term)
            row = min(used, len(contacts) - 1)
            contacts[row, 0], contacts[row, 1] = p, q
            used += (ea[p, Y0] <= eb[q, Y1]) & (eb[q, Y0] <= ea[p, Y1])
        i, j = i + a_leads, j + (not a_leads)
    return area, gross, used


@helper
def _name_contacts(
    xya: Floats, xyb: Floats, names: Ints, margin: float, contacts: Ints, start: int, stop: int
) -> int:
    """Keep the contacts that may be real, under their edges' and paths' own numbers."""
    used = start
    for row in range(start, stop):
        p, q = contacts[row, 0], contacts[row, 1]
        i, j = names[0, p, 0], names[1, q, 0]
        contacts[used, 0], contacts[used, 1] = i, j
        contacts[used, 2], contacts[used, 3] = names[0, p, 1], names[1, q, 1]
        used += not (_beside(xya, i, xyb, j, margin) | _beside(xyb, j, xya, i, margin))
    return used


@helper
def _rings_inside(
    own: EdgeIndex,
    names: Ints,
    other: EdgeIndex,
    feature: int,
    is_left: bool,
    contacts: Ints,
    used: int,
) -> int:
    """Append the gathered rings that start inside `feature`."""
    for k in range(len(names)):
        edge, path = names[k, 0], names[k, 1]
        if edge == own.paths[path] and _locate(
            other, feature, own.xy[edge, 0], own.xy[edge, 1], 0.0
        ):
            for c in range(4):
                contacts[used, c] = path if c == 3 - is_left else -1
            used += 1
    return used


@helper
def _step(boxes: Floats, i: int) -> float:
    """The gap between floats at the box's largest coordinate, or at most twice that."""
    return EPSILON * max(-boxes[i, 0], -boxes[i, 1], boxes[i, 2], boxes[i, 3])


@helper
def _covered(
    index: EdgeIndex, i: int, area: float, area_tolerance: float, area_error: float, width: float
) -> int:
    """Whether `area` is all of a feature, but for noise."""
    rest = index.areas[i] - area
    if abs(rest) <= area_tolerance:
        return YES
    return NO if rest > min(area_error + width * index.lengths[i], area + area_error) else MAYBE


@kernel
def _classify(
    a: EdgeIndex,
    b: EdgeIndex,
    left: Ints,
    right: Ints,
    mode: int,
    allowance: tuple[float, float],
    out: Classification,
) -> Ints:
    steps, share = allowance
    borders = mode == BORDERS
    contacts, used, most = out.contacts, int(out.first_contact[0]), 1
    for k in range(len(left) if len(a.runs) and len(b.runs) else 0):
        i, j = left[k], right[k]
        most = max(most, a.first_run[i + 1] - a.first_run[i], b.first_run[j + 1] - b.first_run[j])
    edges, names = np.empty((2, 16 * most, 9)), np.empty((2, 16 * most, 2), np.int64)
    keys, order = np.empty((2, 16 * most)), np.empty((2, 16 * most + 1), np.int64)

    for k in range(len(left)):
        i, j = left[k], right[k]
        out.first_contact[k + 1] = used
        x0, y0 = max(a.boxes[i, 0], b.boxes[j, 0]), max(a.boxes[i, 1], b.boxes[j, 1])
        x1, y1 = min(a.boxes[i, 2], b.boxes[j, 2]), min(a.boxes[i, 3], b.boxes[j, 3])
        if x0 > x1 or y0 > y1:
            continue
        da, db = a.dimensions[i], b.dimensions[j]
        margin = steps * max(_step(a.boxes, i), _step(b.boxes, j))
        out.margins[k] = margin
        if borders:
            out.area_errors[k] = margin = max(margin, share * max(x1 - x0, y1 - y0))

        polygons, stop = da == 2 and db == 2, used
        na = nb = 0
        area = gross = length = area_tolerance = area_error = 0.0
        if da > 0 and db > 0:
            window = x0, y0, x1, y1, margin
            na, length = _gather(a, i, window, polygons and not borders, edges[0], names[0])
            if na:
                nb, more = _gather(b, j, window, polygons and not borders, edges[1], names[1])
                length += more
            while True:
                area, gross, stop = _sweep(edges, na, nb, keys, order, contacts, used)
                if stop + na + nb < len(contacts):
                    break
                larger = np.empty((2 * (stop + na + nb), 4), np.int64)
                for row in range(used):
                    for c in range(4):
                        larger[row, c] = contacts[row, c]
                contacts = larger

        if polygons and not borders:
            area_tolerance = share * (x1 - x0) * (y1 - y0)
            area_error = area_tolerance + 16 * EPSILON * gross + margin * length
            out.areas[k], out.area_errors[k] = area, area_error
        if polygons and mode == BY_AREA:
            if area <= area_tolerance:
                out.verdicts[k] = NO_AREA
                continue
            out.covers[k, 0] = over = _covered(b, j, area, area_tolerance, area_error, margin)
            out.covers[k, 1] = under = _covered(a, i, area, area_tolerance, area_error, margin)
            if over == MAYBE or under == MAYBE or not math.isfinite(area):
                out.verdicts[k] = UNDECIDED
                continue
            if over == YES or under == YES:
                out.verdicts[k] = NESTED if area > area_error else UNDECIDED
                continue

        stop = _name_contacts(a.xy, b.xy, names, margin, contacts, used, stop)
        if borders:
            out.verdicts[k] = NO_AREA if stop > used else APART
            used = out.first_contact[k + 1] = stop
        elif polygons:
            out.verdicts[k] = CROSSING
            stop = _rings_inside(a, names[0, :na], b, j, True, contacts, stop)
            stop = _rings_inside(b, names[1, :nb], a, i, False, contacts, stop)
            used = out.first_contact[k + 1] = stop
        elif stop > used:
            out.verdicts[k] = UNDECIDED
        elif da == 0 and db == 0:
            single = a.features[i + 1] - a.features[i] + b.features[j + 1] - b.features[j] == 2
            out.verdicts[k] = NESTED if single else UNDECIDED
            out.covers[k, 0] = out.covers[k, 1] = YES
        elif da != db:
            held = _holds(a, i, b, j, margin) if da > db else _holds(b, j, a, i, margin)
            out.verdicts[k] = APART if held == NO else NESTED if held == YES else UNDECIDED
            out.covers[k, int(da < db)] = held
    return contacts[:used]


@kernel
def enclose_edges(index: EdgeIndex, features: Ints, boxes: Floats) -> Floats:
    """Each box, grown to hold the whole of every edge of its feature that meets it."""
    grown, xy, runs = boxes.copy(), index.xy, index.runs
    for k in range(len(boxes)):
        box = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        stop = index.first_run[features[k] + 1]
        run = _next_run(index.run_boxes, len(runs), index.first_run[features[k]], stop, box)
        while run < stop:
            for i in range(runs[run, 0], runs[run, 1]):
                x0, x1 = min(xy[i, 0], xy[i + 1, 0]), max(xy[i, 0], xy[i + 1, 0])
                y0, y1 = min(xy[i, 1], xy[i + 1, 1]), max(xy[i, 1], xy[i + 1, 1])
                if x0 <= box[2] and x1 >= box[0] and y0 <= box[3] and y1 >= box[1]:
                    grown[k, 0], grown[k, 1] = min(grown[k, 0], x0), min(grown[k, 1], y0)
                    grown[k, 2], grown[k, 3] = max(grown[k, 2], x1), max(grown[k, 3], y1)
            run = _next_run(index.run_boxes, len(runs), run + 1, stop, box)
    return grown
