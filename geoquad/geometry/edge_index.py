"""Flat geometries with an index of their edges, built once and shared by all threads.

Each path is cut into runs of up to 16 edges. `run_boxes` holds a box for each run, then one for
every 16 runs, then one for every 256, so a walk along a large polygon skips what is far away.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints
from geoquad._jit import kernel
from geoquad.geometry.coordinates import Coordinates

RUN = 16


class EdgeIndex(NamedTuple):
    xy: Floats
    paths: Ints
    features: Ints
    dimensions: Codes
    boxes: Floats
    areas: Floats  # in the plane, in the coordinates' own units
    lengths: Floats
    first_run: Ints  # where each feature's runs start
    runs: Ints  # (first edge, last edge + 1, path)
    run_boxes: Floats

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.xy, self.paths, self.features, self.dimensions)


def index_edges(coordinates: Coordinates, boxes: Floats) -> EdgeIndex:
    features = len(coordinates.dimensions)
    runs = (
        int(((np.diff(coordinates.paths) + (RUN - 2)) // RUN).sum())
        if coordinates.dimensions.any()
        else 0
    )
    groups = -(-runs // RUN)
    index = EdgeIndex(
        *coordinates,
        np.ascontiguousarray(boxes),
        np.zeros(features),
        np.zeros(features),
        np.zeros(features + 1, np.int64),
        np.empty((runs, 3), np.int64),
        np.empty((runs + groups - (-groups // RUN), 4)),
    )
    if runs:
        _fill(index)
    return index


@kernel
def _fill(index: EdgeIndex) -> None:
    xy, paths, boxes = index.xy, index.paths, index.run_boxes
    run = 0
    for feature in range(len(index.dimensions)):
        twice_area = length = 0.0
        for path in range(index.features[feature], index.features[feature + 1]):
            ox, oy, last = xy[paths[path], 0], xy[paths[path], 1], paths[path + 1] - 1
            for start in range(paths[path], last, RUN):
                stop = min(start + RUN, last)
                x0 = x1 = xy[start, 0]
                y0 = y1 = xy[start, 1]
                for i in range(start, stop):
                    x, y = xy[i + 1, 0], xy[i + 1, 1]
                    dx, dy = x - xy[i, 0], y - xy[i, 1]
                    twice_area += (x - ox) * dy - (y - oy) * dx
                    length += math.sqrt(dx * dx + dy * dy)
                    x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
                index.runs[run, 0], index.runs[run, 1], index.runs[run, 2] = start, stop, path
                boxes[run, 0], boxes[run, 1], boxes[run, 2], boxes[run, 3] = x0, y0, x1, y1
                run += 1
        index.first_run[feature + 1] = run
        index.areas[feature] = twice_area / 2 if index.dimensions[feature] == 2 else 0.0
        index.lengths[feature] = length

    start, stop = 0, run
    for _ in range(2):
        for inner in range(start, stop):
            outer, first = stop + (inner - start) // RUN, (inner - start) % RUN == 0
            for k in range(2):
                low, high = boxes[inner, k], boxes[inner, k + 2]
                boxes[outer, k] = low if first else min(boxes[outer, k], low)
                boxes[outer, k + 2] = high if first else max(boxes[outer, k + 2], high)
        start, stop = stop, stop + (stop - start + RUN - 1) // RUN
