"""The first polygon that holds a point, borders included, with no allowance for rounding.

    boxes   a `hierarchy` of every single polygon's box, in Morton order
    parts   for each of them, its feature and its part in an `EdgeIndex`

A walk along a hierarchy needs no stack, so threads share all that there is. Many points go a
quadtree cell at a time, as in `overlay/points`, and only those close to an edge go singly.
"""

import math

import numpy as np

from geoquad._arrays import Floats, Ints, owners
from geoquad._jit import ZERO, helper, kernel, lean_kernel
from geoquad._threads import Pool, spans
from geoquad.crs.range import OVERSHOOT, extent_of
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import box_at, fill_blocks, misses, next_meeting, rows_for
from geoquad.geometry.orientation import orientation
from geoquad.geometry.overlay.points import CELL, cast_rays
from geoquad.geometry.overlay.predicates import float_step
from geoquad.geometry.points import point_boxes
from geoquad.geometry.tolerance import FLOAT_STEPS
from geoquad.index.build import CHILDREN, START, STOP, Nodes, build

FEATURE, PART, FIRST_RUN, STOP_RUN = range(4)  # columns of `parts`
MOST_POINTS, FEWEST_POINTS = 500_000, 10_000  # in a task; the more, the smaller its cells


class Locator:
    """Answers with a feature's position, or with the count of features if none holds the point."""

    def __init__(self, index: EdgeIndex, turn: float | None) -> None:
        """`turn` is 360° in the coordinates' unit, if x is a longitude."""
        features = owners(index.first_part)
        polygons = np.flatnonzero(index.dimensions[features] == 2)
        tree = build(index.part_boxes[polygons])
        order, boxes = polygons[tree.ids], np.empty((rows_for(len(polygons)), 4))
        boxes[: len(order)] = tree.boxes
        _fill_blocks(boxes, len(order))
        runs = index.first_run[order], index.first_run[order + 1]
        parts = np.column_stack([features[order], order, *runs])
        self._index, self._boxes, self._parts = index, boxes, parts
        # For one point, Numba takes longer to unpack a whole `EdgeIndex` than to answer.
        self._arrays = boxes, parts, index.xy, index.runs, index.run_boxes
        self._none = len(index.dimensions)
        self._west, self._south, self._east, self._north = extent_of(tree.boxes).tolist()
        # A layer may draw a meridian anywhere from -360° to 360°, and so may whoever asks.
        self._limit = math.inf if turn is None else turn + OVERSHOOT
        self._shifts = [0.0] if turn is None else [k * turn for k in range(-2, 3)]

    def one(self, x: float, y: float) -> int:
        found = self._none
        if self._south <= y <= self._north and abs(x) <= self._limit:
            for shift in self._shifts:
                if self._west <= x + shift <= self._east:
                    found = _locate_one(*self._arrays, x + shift, y, found)
        return found

    def many(self, xy: Floats, pool: Pool) -> Ints:
        found = np.full(len(xy), self._none)

        def work(rows: slice) -> None:
            x, y = xy[rows].T.copy()
            least, most = np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)
            possible = (self._south <= y) & (y <= self._north) & (np.abs(x) <= self._limit)
            for shift in self._shifts:
                if most + shift < self._west or least + shift > self._east:
                    continue
                moved = x + shift
                within = np.flatnonzero(possible & (self._west <= moved) & (moved <= self._east))
                if len(within):
                    points = build(point_boxes(np.column_stack([moved[within], y[within]])), CELL)
                    points = points._replace(ids=within[points.ids])
                    _locate_cells(points, self._index, self._boxes, self._parts, found[rows])

        size = min(max(math.ceil(len(xy) / pool.threads), FEWEST_POINTS), MOST_POINTS)
        pool.for_work(len(xy)).map(work, spans(len(xy), size), "locating")
        return found


@lean_kernel
def _fill_blocks(boxes: Floats, count: int) -> None:
    fill_blocks(boxes, count)


@helper
def _holds(xy: Floats, runs: Ints, boxes: Floats, run: int, stop: int, x: float, y: float) -> bool:
    """Whether a point is on the rings of some runs, or a ray upwards crosses an odd number."""
    ray, inside = (x, y, x, np.inf), False
    while True:
        run = next_meeting(boxes, len(runs), run, stop, ray)
        if run >= stop:
            return inside
        first, last = runs[run, FIRST_EDGE], runs[run, END]
        if boxes[run, 1] > y:  # wholly above, so only its ends matter
            inside ^= (xy[first, 0] > x) != (xy[last, 0] > x)
        else:
            for i in range(first, last):
                x0, y0, x1, y1 = xy[i, 0], xy[i, 1], xy[i + 1, 0], xy[i + 1, 1]
                if (min(x0, x1) > x) | (max(x0, x1) < x) | (max(y0, y1) < y):
                    continue
                above = min(y0, y1) > y
                if not above:
                    side = orientation((x0, y0), (x1, y1), (x, y))
                    if side == 0:
                        return True
                    above = (side > 0) == (x0 > x)
                inside ^= above and (x0 > x) != (x1 > x)
        run += 1


@lean_kernel
def _locate_one(
    boxes: Floats,
    parts: Ints,
    xy: Floats,
    runs: Ints,
    run_boxes: Floats,
    x: float,
    y: float,
    found: int,
) -> int:
    """The first feature that holds a point, if it comes before the one `found` so far."""
    k = ZERO
    while True:
        k = next_meeting(boxes, len(parts), k, len(parts), (x, y, x, y))
        if k >= len(parts):
            return int(found)
        feature, start, stop = parts[k, FEATURE], parts[k, FIRST_RUN], parts[k, STOP_RUN]
        if feature < found and _holds(xy, runs, run_boxes, start, stop, x, y):
            found = feature
        k += 1


@kernel
def _locate_cells(points: Nodes, index: EdgeIndex, boxes: Floats, parts: Ints, found: Ints) -> None:
    """The same for each of many points."""
    lanes = np.empty(CELL), np.empty(CELL), np.empty(CELL), np.empty(CELL)
    (xs, ys, crossed, close), chosen = lanes, np.empty(CELL, np.int64)
    best = np.empty(len(points.ids), np.int64)
    for row in range(len(best)):
        best[row] = found[points.ids[row]]
    for cell in range(len(points.links)):
        k = len(parts) if points.links[cell, CHILDREN] else ZERO
        while True:
            k = next_meeting(boxes, len(parts), k, len(parts), box_at(points.bounds, cell, 0.0))
            if k >= len(parts):
                break

            # The cell's points that this polygon could win, side by side.
            feature, box, n = parts[k, FEATURE], box_at(boxes, k, 0.0), ZERO
            for row in range(points.links[cell, START], points.links[cell, STOP]):
                xs[n], ys[n] = points.boxes[row, 0], points.boxes[row, 1]
                crossed[n] = close[n] = 0.0
                chosen[n] = row
                n += (feature < best[row]) & (not misses(points.boxes, row, box))
            if n:
                margin = FLOAT_STEPS * float_step(boxes, k)
                window = box_at(points.bounds, cell, margin)
                cast_rays(index, parts[k, PART], window, margin, lanes, n)

            # The count of crossings decides, unless the point is close to an edge.
            start, stop = parts[k, FIRST_RUN], parts[k, STOP_RUN]
            for lane in range(n):
                inside = int(crossed[lane]) & 1 == 1
                if close[lane]:
                    x, y = xs[lane], ys[lane]
                    inside = _holds(index.xy, index.runs, index.run_boxes, start, stop, x, y)
                best[chosen[lane]] = feature if inside else best[chosen[lane]]
            k += 1
    for row in range(len(best)):
        found[points.ids[row]] = best[row]
