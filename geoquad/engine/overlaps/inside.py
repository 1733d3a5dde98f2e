"""How much of each right feature lies in each left polygon, with nothing on a border counted twice.

A point on a border, or a stretch of line along one, belongs to the zones that it is inside. If it
is inside none, it belongs to the earliest whose border it is on.
"""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, concat_columns, firsts, sums_by_pair
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.lines import Choice, lines_shared_out
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.engine.points import points_in_polygons
from geoquad.geometry import parts
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


class Inside(NamedTuple):
    """A row for each zone and feature, in no order."""

    zone: Ints
    feature: Ints
    size: Floats  # the area, length or count of points that is inside


def parts_inside(layers: LayerPair, may_take: Choice | None = None) -> Inside:
    """`may_take` says which zones may take a single point, or a line, that is on their border."""
    zones, features, none = layers.left, layers.right, np.empty(0, np.int64)
    several = [Inside(none, none, np.empty(0))]
    if 2 not in zones.kinds:
        return several[0]
    if 0 in features.kinds:
        several.append(_points(layers, may_take))
    if 1 in features.kinds:
        shared = lines_shared_out(layers.between(features.of_dimension(1), zones), may_take)
        several.append(Inside(shared.zone, shared.line, shared.length))
    if 2 in features.kinds:
        both = layers.between(zones, features.of_dimension(2))
        found, _ = exact_overlaps(both, OverlapOptions(geometry=False))
        found = found.take(found.dimension == 2)
        several.append(Inside(found.left, found.right, found.size))
    return Inside(*concat_columns(several))


def _points(layers: LayerPair, may_take: Choice | None) -> Inside:
    points, owner = layers.right.of_dimension(0), None
    if not points.has_single_paths:
        which = np.flatnonzero(points.dimensions == 0)
        singles, owner = parts.explode(points.main_parts.shapely(which))
        points = points.derived(singles)
    inside, border, _ = points_in_polygons(layers.between(layers.left, points))
    border = border[:, may_take(border[0], border[1])] if may_take else border
    zone, point = _with_borders(inside, border, points)
    if owner is None:
        return Inside(zone, point, np.ones(len(zone)))
    feature, zone, count = sums_by_pair(which[owner[point]], zone, np.ones(len(zone)))
    return Inside(zone, feature, count)


def _with_borders(inside: Ints, border: Ints, points: IndexedLayer) -> Ints:
    """Each is `(2, k)` zones and points."""
    if not border.size:
        return inside
    border = border[:, np.bincount(inside[1], minlength=len(points))[border[1]] == 0]
    border = border[:, np.lexsort(border)]
    return np.hstack([inside, border[:, firsts(border[1])]])
