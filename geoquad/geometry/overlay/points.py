"""Which points are inside which polygons.

Many points are taken a quadtree cell at a time. A cell that no edge comes near is all inside or all
outside, and in the others each edge is tried against all the points together.
"""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints
from geoquad._jit import ZERO, helper, kernel
from geoquad._threads import ONE_THREAD, spans
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import Box, box_at, misses, next_meeting
from geoquad.geometry.overlay.lines import is_end
from geoquad.geometry.overlay.predicates import MAYBE, YES, float_step, locate_in, vertex_at
from geoquad.geometry.tolerance import FLOAT_STEPS
from geoquad.index.build import CHILDREN, START, STOP, Nodes, build
from geoquad.index.join import pair_batches

CELL = 48  # the most points in one
CELLS_AT_ONCE = 4096


Lanes = tuple[Floats, ...]  # of some points: x, y, the edges above each, and the edges close to it


class Located(NamedTuple):
    """Each is `(2, k)` positions of points and polygons."""

    inside: Ints  # ordered by point, then polygon
    unsure: Ints  # the point is within rounding of an edge
    candidates: int


def locate_points(boxes: Floats, polygons: EdgeIndex, tree: Nodes) -> Located:
    """`boxes` are the points', and `tree` holds the polygons', in the same coordinates."""
    points, count = build(boxes, CELL), len(polygons.dimensions)
    leaves = points.links[:, CHILDREN] == 0
    cells, bounds = points.links[leaves], points.bounds[leaves]
    inside, unsure, candidates = [], [], 0
    found = tuple(np.empty((2, CELL * CELLS_AT_ONCE), np.int64))
    lanes = tuple(np.empty((4, CELL)))
    for batch in pair_batches(build(bounds), tree, ONE_THREAD):
        for rows in spans(batch.shape[1], CELLS_AT_ONCE):
            pairs = batch[0, rows], batch[1, rows]
            counts = _locate_cells(
                points, cells, bounds, polygons, pairs, float(FLOAT_STEPS), lanes, found
            )
            inside.append(found[0][: counts[0]].copy())
            unsure.append(found[1][: counts[1]].copy())
            candidates += counts[2]
    keys = (np.sort(np.concatenate(each)) for each in (inside, unsure))
    sure, not_sure = (np.stack(np.divmod(each, max(count, 1))) for each in keys)
    return Located(sure, not_sure, candidates)


@helper
def cast_rays(index: EdgeIndex, part: int, box: Box, margin: float, lanes: Lanes, n: int) -> None:
    """For `n` points in `box`, count the part's edges above each, and mark those near an edge."""
    xy, runs, (west, south, east, north) = index.xy, index.runs, box
    xs, ys, crossed, close = lanes
    run, stop, over_all = index.first_run[part] - 1, index.first_run[part + 1], 0
    column = west, south, east, np.inf
    while True:
        run = next_meeting(index.run_boxes, len(runs), run + 1, stop, column)
        if run >= stop:
            break
        i, last = runs[run, FIRST_EDGE], runs[run, END]
        step = last - i if index.run_boxes[run, 1] > north else 1  # a run over them all is one edge
        while i < last:
            (x0, y0), (x1, y1), i = vertex_at(xy, i), vertex_at(xy, i + step), i + step
            left, right, low, high = min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)
            if (right < west) | (left > east) | (high < south):
                continue
            if low > north:
                if (left < west) & (right > east):
                    over_all += 1
                    continue
                for k in range(n):
                    crossed[k] += (left <= xs[k]) & (xs[k] < right)
                continue
            # The loop has no branch, so it compiles to vector code.
            dx, dy, leftward = x1 - x0, y1 - y0, x1 < x0
            reach = margin * (abs(dx) + abs(dy))
            for k in range(n):
                x, y = xs[k], ys[k]
                side = dx * (y - y0) - dy * (x - x0)
                under = (y < low) | ((y <= high) & ((side > 0) == leftward))
                crossed[k] += (left <= x) & (x < right) & under
                beside = (left - margin <= x) & (x <= right + margin)
                close[k] += (
                    beside & (low - margin <= y) & (y <= high + margin) & (abs(side) <= reach)
                )
    for k in range(n * (over_all & 1)):
        crossed[k] += 1


@kernel
def _locate_cells(
    points: Nodes,
    cells: Ints,
    bounds: Floats,
    index: EdgeIndex,
    pairs: tuple[Ints, Ints],
    steps: float,
    lanes: Lanes,
    found: tuple[Ints, ...],
) -> tuple[int, int, int]:
    """Write `point * polygons + polygon` for those inside, and under them for those unsure."""
    (xs, ys, crossed, close), (sure, not_sure) = lanes, found
    inside = unsure = candidates = 0
    for pair in range(len(pairs[0])):
        cell, feature = pairs[0][pair], pairs[1][pair]
        margin = steps * float_step(index.boxes, feature)
        box = box_at(index.boxes, feature, margin)

        # The cell's points that are in the polygon's box, side by side.
        n, chosen = ZERO, not_sure[unsure:]
        for row in range(cells[cell, START], cells[cell, STOP]):
            xs[n], ys[n] = points.boxes[row, 0], points.boxes[row, 1]
            crossed[n] = close[n] = 0.0
            chosen[n] = points.ids[row] * len(index.dimensions) + feature
            n += not misses(points.boxes, row, box)
        candidates += n
        if not n:
            continue

        # Parts never overlap, so a point's crossings of all of them are odd if it is in one.
        window = box_at(bounds, cell, margin)
        part, stop = index.first_part[feature] - 1, index.first_part[feature + 1]
        while True:
            part = next_meeting(index.part_boxes, len(index.first_run) - 1, part + 1, stop, window)
            if part >= stop:
                break
            cast_rays(index, part, window, margin, lanes, n)
        for k in range(n):
            sure[inside] = not_sure[unsure] = chosen[k]
            inside += (close[k] == 0) & (int(crossed[k]) & 1)
            unsure += close[k] > 0
    return inside, unsure, candidates


def locate_each(xy: Floats, index: EdgeIndex, features: Ints) -> Codes:
    """For a point and a line or polygon each: YES in its interior, MAYBE on its boundary, or NO."""
    places = np.empty(len(xy), np.int8)
    _locate_each(xy, index, features, float(FLOAT_STEPS), places)
    return places


@kernel
def _locate_each(xy: Floats, index: EdgeIndex, features: Ints, steps: float, places: Codes) -> None:
    for k in range(len(places)):
        point, feature = vertex_at(xy, k), features[k]
        margin = steps * float_step(index.boxes, feature)
        places[k] = locate_in(index, feature, point, margin)
        on_line = places[k] == MAYBE and index.dimensions[feature] == 1
        if on_line and not is_end(index, feature, point, 3 * margin):
            places[k] = YES
