"""Outlines in space, in short runs of edges, with a quadtree over the runs.

On the globe a point is a vector from the ellipsoid's centre; in a plane its third ordinate is 0. An
edge that is straight on a map is a curve on the globe. A long one keeps two `bends`, which make it
the cubic `start + t (end - start) + t (1 - t) (first bend + t second bend)`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, offsets
from geoquad._jit import helper, kernel, lean_kernel
from geoquad.geometry.coordinates import Coordinates
from geoquad.index.build import CHILDREN, FIRST_CHILD, START, STOP, partition

RUN = 4  # edges
FIRST, LAST, FEATURE = range(3)  # columns of a run; a point is a run of one vertex
SAG = 6  # the column after the two bends: how far the curve strays from its chord, at most
LEAF = 24


class Outlines(NamedTuple):
    xy: Floats
    points: Floats  # the same vertices, in space
    bends: Floats  # for each edge; no rows at all if every edge is straight
    first_run: Ints  # for each feature
    runs: Ints
    boxes: Floats  # of runs: three minima, then three maxima unless all are points


class RunTree(NamedTuple):
    """A quadtree of the runs, as seen from above, whose nodes have boxes in space."""

    runs: Ints  # in the tree's order, like `boxes`
    boxes: Floats
    links: Ints
    bounds: Floats
    earliest: Ints  # for each node, its lowest feature
    stack_size: int


@helper
def maxima(boxes: Floats) -> int:
    """The column where the maxima start. Those of points are their minima."""
    return int(boxes.shape[1] - 3)


def bends_of(
    coordinates: Coordinates, points: Floats, geocentric: Callable[[Floats], Floats], longest: float
) -> Floats:
    """For the edges over `longest` on the map, from where they are at one third and two."""
    xy = coordinates.xy
    steps = np.diff(xy, axis=0, append=xy[-1:])
    steps[coordinates.paths[1:] - 1] = 0
    long = np.flatnonzero(np.abs(steps[:, 0]) + np.abs(steps[:, 1]) > longest)
    bends = np.zeros((len(xy) if len(long) else 0, 7))
    start, chord = points[long], points[long + 1] - points[long]
    one, two = (
        4.5 * (geocentric(xy[long] + t * steps[long]) - start - t * chord) for t in (1 / 3, 2 / 3)
    )
    ends = np.maximum(*(np.linalg.norm(each, axis=1) for each in (2 * one - two, 2 * two - one)))
    bends[long] = np.column_stack([2 * one - two, 3 * (two - one), ends / 4])
    return bends


def outlines_of(coordinates: Coordinates, points: Floats, bends: Floats) -> Outlines:
    xy, paths, features = coordinates[:3]
    first_run, boxes = features, points
    if len(paths) <= len(xy):  # not all are points
        first_run = offsets(np.maximum((np.diff(paths) + (RUN - 2)) // RUN, 1))[features]
        boxes = np.empty((first_run[-1], 6))
    runs = np.empty((first_run[-1], 3), np.int64)
    result = Outlines(xy, points, bends, first_run, runs, boxes)
    _fill_runs(paths, features, result)
    return result


@lean_kernel
def _fill_runs(paths: Ints, features: Ints, out: Outlines) -> None:
    run = 0
    for feature in range(len(features) - 1):
        for path in range(features[feature], features[feature + 1]):
            last = paths[path + 1] - 1
            if last == paths[path]:  # a point
                out.runs[run, FIRST] = out.runs[run, LAST] = last
                out.runs[run, FEATURE] = feature
                for k in range(maxima(out.boxes)):
                    out.boxes[run, k] = out.boxes[run, k + 3] = out.points[last, k]
                run += 1
            for start in range(paths[path], last, RUN):
                end, sag = min(start + RUN, last), 0.0
                out.runs[run, FIRST], out.runs[run, LAST], out.runs[run, FEATURE] = (
                    start,
                    end,
                    feature,
                )
                for i in range(start, min(end, len(out.bends))):
                    sag = max(sag, out.bends[i, SAG])
                for k in range(3):
                    low = high = out.points[start, k]
                    for i in range(start + 1, end + 1):
                        low, high = min(low, out.points[i, k]), max(high, out.points[i, k])
                    out.boxes[run, k], out.boxes[run, k + 3] = low - sag, high + sag
                run += 1


@kernel
def from_above(boxes: Floats, which: Ints, radius: float) -> Floats:
    """Some boxes on a map that keeps neighbours together. With no `radius`, it is a plane."""
    flat, high = np.empty((len(which), 4)), maxima(boxes)
    for k, i in enumerate(which):
        x0, y0, x1, y1 = boxes[i, 0], boxes[i, 1], boxes[i, high], boxes[i, high + 1]
        if radius:  # their centres, with each hemisphere in its own stereographic projection
            z = boxes[i, 2] + boxes[i, high + 2]
            scale = 1 / (2 * radius + abs(z))
            x0 = x1 = (x0 + x1) * scale + 2 * (z < 0)
            y0 = y1 = (y0 + y1) * scale
        flat[k, 0], flat[k, 1], flat[k, 2], flat[k, 3] = x0, y0, x1, y1
    return flat


def run_tree(outlines: Outlines, radius: float) -> RunTree:
    flat = partition(from_above(outlines.boxes, np.arange(len(outlines.boxes)), radius), LEAF)
    runs, boxes = outlines.runs.take(flat.ids, axis=0), outlines.boxes.take(flat.ids, axis=0)
    nodes = len(flat.links)
    tree = RunTree(
        runs, boxes, flat.links, np.empty((nodes, 6)), np.empty(nodes, np.int64), flat.stack_size
    )
    _fit(tree)
    return tree


@lean_kernel
def _fit(tree: RunTree) -> None:
    links, bounds = tree.links, tree.bounds
    for node in range(len(links) - 1, -1, -1):
        start, stop, inner, leaf = links[node, START], links[node, STOP], tree.boxes, True
        if links[node, CHILDREN]:
            start, inner, leaf = links[node, FIRST_CHILD], bounds, False
            stop = start + links[node, CHILDREN]
        for k in range(3):
            low, high = inner[start, k], inner[start, k + maxima(inner)]
            for i in range(start + 1, stop):
                low, high = min(low, inner[i, k]), max(high, inner[i, k + maxima(inner)])
            bounds[node, k], bounds[node, k + 3] = low, high
        earliest = 1 << 62
        for i in range(start, stop):
            earliest = min(earliest, tree.runs[i, FEATURE] if leaf else tree.earliest[i])
        tree.earliest[node] = earliest
