"""How much of each right feature lies in each left polygon, with nothing on a border counted twice.

A point on a border, or a stretch of line along one, belongs to the zones that it is inside. If it
is inside none, it belongs to the earliest whose border it is on.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, Mask, firsts
from geoquad.engine.faces.covered import along_borders
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.points import points_in_polygons
from geoquad.engine.overlaps.predicates import by_geos
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry import parts
from geoquad.geometry.coordinates import edges, of_paths, select
from geoquad.layer.prepare import Layer, Layers

NOISE = 1e-9  # of a line; so short a stretch lies between two roundings of one crossing

Choice = Callable[[Ints, Ints], Mask]  # of zones and features


class Inside(NamedTuple):
    """A row for each zone and feature, in no order."""

    zone: Ints
    feature: Ints
    size: Floats  # the area, length or count of points that is inside


def parts_inside(layers: Layers, may_take: Choice | None = None) -> Inside:
    """`may_take` says which zones may take a single point that is on their border."""
    zones, features, none = layers.left, layers.right, np.empty(0, np.int64)
    several, dimensions = [Inside(none, none, np.empty(0))], features.dimensions
    if (zones.dimensions < 2).all():
        return several[0]
    if (dimensions == 0).any():
        several.append(_points(layers, np.flatnonzero(dimensions == 0), may_take))
    if (dimensions > 0).any():
        lines = along_borders(layers.between(features, zones), [zones])
        rest = np.setdiff1d(np.flatnonzero(dimensions > 0), lines, assume_unique=True)
        found, _ = exact_overlaps(
            layers.between(zones, features.only(rest)), OverlapOptions(geometry=False)
        )
        found = found.take(found.dimension == dimensions[found.right])
        several.append(Inside(found.left, found.right, found.size))
        if len(lines):
            several.append(_stretches(layers, lines))
    return Inside(*map(np.concatenate, zip(*several, strict=True)))


def _points(layers: Layers, which: Ints, may_take: Choice | None) -> Inside:
    points, owner = layers.right, None
    if points.has_single_paths:
        points = points if len(which) == len(points) else points.only(which)
    else:
        singles, owner = parts.explode(points.main_parts[which])
        points = points.derived(singles)
    both = layers.between(layers.left, points)
    inside, unsure, _ = points_in_polygons(both)
    exact = both.between(*(x.as_repaired() for x in (layers.left, points)))
    unsure = unsure[:, by_geos(exact, unsure, "intersects")]
    within = by_geos(exact, unsure, "contains")
    border = unsure[:, ~within]
    border = border[:, may_take(border[0], border[1])] if may_take else border
    zone, point = _with_borders(np.hstack([inside, unsure[:, within]]), border, points)
    if owner is None:
        return Inside(zone, point, np.ones(len(zone)))
    return _summed(zone, which[owner[point]], np.ones(len(zone)), len(layers.left))


def _with_borders(inside: Ints, border: Ints, points: Layer) -> Ints:
    """Each is `(2, k)` zones and points."""
    if not border.size:
        return inside
    border = border[:, np.bincount(inside[1], minlength=len(points))[border[1]] == 0]
    border = border[:, np.lexsort(border)]
    return np.hstack([inside, border[:, firsts(border[1])]])


def _stretches(layers: Layers, lines: Ints) -> Inside:
    """Lines are cut wherever they meet a border, and each stretch goes where its middle does."""
    zones, coordinates = layers.left, select(layers.right.edge_index.coordinates, lines)
    first, line = edges(coordinates)
    start, step = coordinates.xy[first], coordinates.xy[first + 1] - coordinates.xy[first]
    straight = zones.derived(shapely.linestrings(coordinates.xy[first[:, None] + np.arange(2)]))
    found, _ = exact_overlaps(layers.between(straight, zones), OverlapOptions(touching=True))
    cuts, row = shapely.get_coordinates(found.geometry, return_index=True)
    edge, every = found.left[row], np.arange(len(first))
    share = ((cuts - start[edge]) * step[edge]).sum(axis=1) / (step[edge] ** 2).sum(axis=1)
    edge, share = np.r_[edge, every, every], np.r_[share.clip(0, 1), 0 * every, 0 * every + 1]
    order = np.lexsort((share, edge))
    edge, share = edge[order], share[order]
    k = np.flatnonzero((np.diff(edge) == 0) & (np.diff(share) > 0))
    edge, ends = edge[k], np.stack([share[k], share[k + 1]], axis=1)
    xy = start[edge, None] + ends[:, :, None] * step[edge, None]

    middles = zones.derived(shapely.points(xy.mean(axis=1)))
    inside, border, _ = points_in_polygons(layers.between(zones, middles))
    zone, piece = _with_borders(inside, border, middles)
    count = np.arange(len(edge) + 1)
    lengths = layers.ruler.lengths(of_paths(xy.reshape(-1, 2), 2 * count, count, 1), piece)
    summed = _summed(zone, lines[line[edge[piece]]], lengths, len(zones))
    real = summed.size > NOISE * layers.sizes(layers.right, summed.feature)
    return Inside._make(column[real] for column in summed)


def _summed(zone: Ints, feature: Ints, size: Floats, zones: int) -> Inside:
    keys, row = np.unique(feature * zones + zone, return_inverse=True)
    return Inside(keys % zones, keys // zones, np.bincount(row, size, len(keys)).astype(float))
