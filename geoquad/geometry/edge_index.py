"""Coordinates with an index of their edges, built once and shared by all threads.

    features ─ first_part ─ parts ─ first_run ─ runs ─ edges

A part is a polygon with its holes, or all the lines of a feature. Each path is cut into runs of up
to 16 edges. The boxes of parts, and those of runs, are each a `hierarchy`.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._jit import ZERO, helper, kernel, prefetch
from geoquad.geometry.coordinates import AHEAD, Coordinates, prefetch_vertices
from geoquad.geometry.hierarchy import enclose, fill_blocks, rows_for
from geoquad.geometry.tolerance import too_thin

RUN = 16
FIRST_EDGE, END, PATH = range(3)  # columns of a run; its last edge leads to the vertex END


class EdgeIndex(NamedTuple):
    xy: Floats
    paths: Ints
    features: Ints
    dimensions: Codes
    is_hole: Mask
    boxes: Floats
    areas: Floats  # in the plane, in the coordinates' own units
    lengths: Floats
    first_part: Ints  # for each feature
    run_count: Ints
    first_run: Ints  # for each part
    part_boxes: Floats
    runs: Ints
    run_boxes: Floats

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.xy, self.paths, self.features, self.dimensions, self.is_hole)

    @property
    def is_sliver(self) -> Mask:
        """Which polygons are so thin as to be noise."""
        return too_thin(self.areas, self.lengths, self.boxes)


def index_edges(coordinates: Coordinates, boxes: Floats | None = None) -> EdgeIndex:
    """Without `boxes`, features get those of their edges."""
    features, runs, parts = len(coordinates.dimensions), 0, 0
    if coordinates.dimensions.max(initial=0) > 0:
        runs = int(((np.diff(coordinates.paths) + (RUN - 2)) // RUN).sum())
        parts = len(coordinates.is_hole)
    # With no edges they all stay zero, and can share their memory.
    zeros = np.zeros((4 if runs else 1, features + 1), np.int64)
    areas, lengths, first_part, run_count = zeros if runs else [zeros[0]] * 4
    index = EdgeIndex(
        *coordinates,
        np.full((features, 4), np.nan) if boxes is None else np.ascontiguousarray(boxes),
        areas[:-1].view(float),
        lengths[:-1].view(float),
        first_part,
        run_count[:-1],
        np.zeros(parts + 1, np.int64),
        np.empty((rows_for(parts), 4)),
        np.empty((runs, 3), np.int64),
        np.empty((rows_for(runs), 4)),
    )
    if not runs:
        return index
    return index._replace(first_run=index.first_run[: _fill(index, boxes is None) + 1])


@helper
def prefetch_features(index: EdgeIndex, which: Ints, k: int) -> None:
    """`prefetch_vertices`, with the features' boxes and runs."""
    prefetch_vertices(index.xy, index.paths, index.features, which, k)
    if k + 3 * AHEAD < len(which):
        feature = which[k + 3 * AHEAD]
        prefetch(index.first_part, feature)
        prefetch(index.boxes, feature)
        prefetch(index.areas, feature)
        prefetch(index.lengths, feature)
        part = index.first_part[which[k + 2 * AHEAD]]
        prefetch(index.first_run, part)
        prefetch(index.part_boxes, part)
        run = index.first_run[index.first_part[which[k + AHEAD]]]
        prefetch(index.runs, run)
        prefetch(index.run_boxes, run)


@kernel
def _fill(index: EdgeIndex, with_boxes: bool) -> int:
    """Returns the count of parts."""
    xy, paths, boxes = index.xy, index.paths, index.run_boxes
    run = part = ZERO
    for feature in range(len(index.dimensions)):
        dimension, after = index.dimensions[feature], index.features[feature + 1]
        twice_area = length = 0.0
        for path in range(index.features[feature], after):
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
                index.runs[run, FIRST_EDGE], index.runs[run, END] = start, stop
                index.runs[run, PATH] = path
                boxes[run, 0], boxes[run, 1], boxes[run, 2], boxes[run, 3] = x0, y0, x1, y1
                run += 1
            ends_part = path + 1 == after or (dimension == 2 and not index.is_hole[path + 1])
            if ends_part and run > index.first_run[part]:
                enclose(index.part_boxes, part, boxes, index.first_run[part], run)
                part += 1
                index.first_run[part] = run
        index.first_part[feature + 1] = part
        index.run_count[feature] = run - index.first_run[index.first_part[feature]]
        index.areas[feature] = twice_area / 2 if dimension == 2 else 0.0
        index.lengths[feature] = length
        if with_boxes and part > index.first_part[feature]:
            enclose(index.boxes, feature, index.part_boxes, index.first_part[feature], part)
    fill_blocks(boxes, run)
    fill_blocks(index.part_boxes, part)
    return part
