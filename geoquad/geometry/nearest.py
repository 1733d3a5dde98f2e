"""The nearest place on one feature's own edges, in the plane."""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import ZERO, helper, kernel, square
from geoquad.geometry.edge_index import END, FIRST_EDGE, EdgeIndex
from geoquad.geometry.hierarchy import Box, next_meeting


class Nearest(NamedTuple):
    edges: Ints
    shares: Floats  # of the way along each edge
    distances: Floats


def nearest_edges(index: EdgeIndex, xy: Floats, features: Ints) -> Nearest:
    """For each point, the nearest place on its feature, which must have an edge.

    Of places that tie, it is the first from the one that the point before it got. So points along
    a line that doubles back each find their own pass.
    """
    found = Nearest(np.empty(len(xy), np.int64), np.empty(len(xy)), np.empty(len(xy)))
    _find_nearest(index, np.ascontiguousarray(xy), features, found)
    return found


@helper
def runs_of(index: EdgeIndex, feature: int) -> tuple[int, int]:
    first_run, first_part = index.first_run, index.first_part
    return first_run[first_part[feature]], first_run[first_part[feature + 1]]


@helper
def squared_gap(boxes: Floats, i: int, box: Box) -> float:
    """The square of the distance between two boxes."""
    dx = max(max(boxes[i, 0] - box[2], box[0] - boxes[i, 2]), 0.0)
    dy = max(max(boxes[i, 1] - box[3], box[1] - boxes[i, 3]), 0.0)
    return dx * dx + dy * dy


@helper
def foot(xy: Floats, edge: int, x: float, y: float) -> tuple[float, float]:
    """The share of an edge that leads nearest to a point, and the square of the distance left."""
    dx, dy = xy[edge + 1, 0] - xy[edge, 0], xy[edge + 1, 1] - xy[edge, 1]
    px, py = x - xy[edge, 0], y - xy[edge, 1]
    along, whole = px * dx + py * dy, dx * dx + dy * dy
    share = 0.0 if along <= 0 else 1.0 if along >= whole else along / whole
    return share, square(px - share * dx) + square(py - share * dy)


@helper
def _nearest_edge(
    index: EdgeIndex, feature: int, x: float, y: float, edge: int, share: float
) -> tuple[int, float, float]:
    """The edge, share and distance. A place that was found just before keeps the search small."""
    xy, runs, before = index.xy, index.runs, edge + share
    run, stop = runs_of(index, feature)
    share, least = foot(xy, edge, x, y)
    while True:
        reach = math.sqrt(least)
        around = x - reach, y - reach, x + reach, y + reach
        run = next_meeting(index.run_boxes, len(runs), run, stop, around)
        if run >= stop:
            return edge, share, reach
        if squared_gap(index.run_boxes, run, (x, y, x, y)) <= least:
            for i in range(runs[run, FIRST_EDGE], runs[run, END]):
                own, squared = foot(xy, i, x, y)
                if squared < least or (squared == least and edge + share < before <= i + own):
                    edge, share, least = i, own, squared
        run += 1


@kernel
def _find_nearest(index: EdgeIndex, xy: Floats, features: Ints, found: Nearest) -> None:
    edge, share = ZERO, 0.0
    for k in range(len(xy)):
        if k == 0 or features[k] != features[k - 1]:
            edge, share = index.paths[index.features[features[k]]], 0.0
        edge, share, distance = _nearest_edge(index, features[k], xy[k, 0], xy[k, 1], edge, share)
        found.edges[k], found.shares[k], found.distances[k] = edge, share, distance
