"""A layer of single points against a layer of polygons, which needs no list of candidates."""

import math

import numpy as np

from geoquad._threads import spans
from geoquad.geometry.overlay.points import Located, locate_points
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

MOST_POINTS, FEWEST_POINTS = 1_000_000, 10_000  # in a task; the more, the smaller its cells


def are_points_and_polygons(layers: LayerPair) -> bool:
    def holds(points: IndexedLayer, polygons: IndexedLayer) -> bool:
        kinds_fit = points.kinds == {0} and polygons.kinds == {2}
        return kinds_fit and not polygons.has_extra_parts.any() and points.has_single_paths

    return holds(layers.left, layers.right) or holds(layers.right, layers.left)


def points_in_polygons(layers: LayerPair) -> Located:
    """As left and right positions, whichever side the points are on."""
    swap = 2 in layers.left.kinds
    points, polygons = (layers.right, layers.left) if swap else (layers.left, layers.right)
    tree = polygons.unprojected_tree
    threads = layers.pool.threads
    tasks = threads * math.ceil(len(points) / (threads * MOST_POINTS))

    def work(rows: slice) -> Located:
        boxes, used = points.boxes[rows], points.dimensions[rows] == 0
        found = locate_points(boxes if used.all() else boxes[used], polygons.edge_index, tree)
        for pairs in found.inside, found.unsure:
            pairs[0] = (pairs[0] if used.all() else np.flatnonzero(used)[pairs[0]]) + rows.start
        return found

    shares = spans(len(points), max(math.ceil(len(points) / tasks), FEWEST_POINTS))
    inside, unsure, candidates = zip(*layers.pool.map(work, shares, "overlapping"), strict=True)
    sure, not_sure = (np.concatenate(x, axis=1)[:: -1 if swap else 1] for x in (inside, unsure))
    return Located(sure, not_sure, sum(candidates))
