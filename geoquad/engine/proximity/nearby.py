"""Pairs of features within a distance, or each feature's nearest, by position.

Features that meet are at no distance, and the exact tests say which those are. For the rest, the
distance is between their outlines, in space.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, firsts, offsets, stable_order
from geoquad._memory import GEOMETRY_BYTES
from geoquad.crs.identify import ground_unit, unit_size
from geoquad.engine.memory_estimate import (
    ROW_BYTES,
    check_memory,
    fits_in_memory,
    sample_of,
    scaled_up,
)
from geoquad.engine.proximity.meeting import meeting_places
from geoquad.errors import CRSError
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, subdivide
from geoquad.geometry.measure.distance import (
    ALL_OTHERS,
    ANY,
    DISTANCE,
    LATER_ONLY,
    LEFT,
    LEFT_EDGE,
    LEFT_SHARE,
    RIGHT,
    Search,
    neighbours,
)
from geoquad.geometry.measure.outlines import (
    Outlines,
    RunTree,
    bends_of,
    from_above,
    outlines_of,
    run_tree,
)
from geoquad.geometry.tolerance import margins
from geoquad.index.build import partition
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

# In metres. On the globe an edge under STRAIGHT is its chord, one up to CUBIC is a cubic, and a
# longer one is cut up. Both keep within STRAY of the edge, and the distance is then taken on it.
STRAIGHT, CUBIC, STRAY = 300.0, 100_000.0, 0.1
LAMBERT = 1e6  # metres; the search's own figure for the geodesic serves up to here
GLOBE_MARGIN = 1e-7  # metres; `margins` at the Earth's radius
NEWTON_STEPS = 4
SORT_FROM = 50_000  # runs; among fewer, the order of the questions saves no time


class Nearby(NamedTuple):
    left: Ints
    right: Ints
    distance: Floats
    ends: Floats  # of the shortest line, as x, y, x, y; no columns if it is not wanted

    def take(self, rows: Ints) -> "Nearby":
        return Nearby._make(column.take(rows, axis=0) for column in self)

    def farthest(self, count: int, k: int) -> Floats:
        """For each of `count` left features, its longest distance; infinity if it lacks `k`."""
        distances = np.zeros(count)
        np.maximum.at(distances, self.left, self.distance)
        return np.where(np.bincount(self.left, minlength=count) < k, np.inf, distances)


Measure = Callable[[Ints, int], Nearby]  # some left features' `k` nearest; with 0, all in reach


def concat_nearby(several: Sequence[Nearby]) -> Nearby:
    return Nearby(*map(np.concatenate, zip(*several, strict=True)))


def searcher(
    layers: LayerPair, distance: float, nearest: bool, lines: bool
) -> tuple[Ints, Measure]:
    """The left features in the best order to ask in, and the search among the right's outlines."""
    cartesian = CartesianFrame.of(layers)
    radius, e2 = cartesian.globe or (0.0, 0.0)

    def index(side: int) -> tuple[Outlines, RunTree | None, Ints | None]:
        layer, is_right = layers.distinct[side], side or layers.alone
        key = cartesian.globe, layer.crs and layer.crs.srs, bool(layer.has_extra_parts.any())
        outlines = layer.cache.get(("outlines", key), lambda: _outlines(layer, cartesian))
        asking = None
        # Features that are near each other walk the same nodes, while those are cached.
        if side == 0:
            asking = np.flatnonzero(layer.dimensions >= 0)
            asking = asking if layers.among is None else asking[layers.among[0][asking]]
            if len(layers.right.edge_index.xy) > SORT_FROM or nearest:
                first_runs = from_above(outlines.boxes, outlines.first_run[asking], radius)
                asking = asking[partition(first_runs, 4096).ids]
        if not is_right:
            return outlines, None, asking
        return outlines, layer.cache.get(("runs", key), lambda: run_tree(outlines, radius)), asking

    # Threads pay only if each side has much to index.
    pool = layers.pool.for_one_pass(2 * min(len(x.edge_index.xy) for x in layers.distinct))
    both = pool.map(index, range(len(layers.distinct)), "indexing")
    (a, _, asking), (b, tree, _) = both[0], both[-1]
    assert asking is not None and tree is not None
    scale = 1.0 if cartesian.globe else unit_size(layers.crs)
    reach = min(distance / scale * (1 + 1e-12) + (STRAY if cartesian.globe else 0), 1e150)
    among = ANY if not layers.alone else ALL_OTHERS if nearest else LATER_ONLY

    def measure(features: Ints, k: int) -> Nearby:
        search = Search(
            k if k < len(layers.right) else 0, reach, among, radius, 1 - math.sqrt(1 - e2)
        )
        rows, metrics = neighbours(a, b, tree, features, search)
        distances, ends = metrics[:, DISTANCE] * scale, np.empty((len(rows), 0))
        # On the globe, the figure for a place on an edge is only near the mark.
        rough = (
            np.flatnonzero((metrics[:, LEFT_SHARE:] % 1).any(axis=1) | (distances > LAMBERT))
            if cartesian.globe
            else ()
        )
        if lines:
            ends = np.hstack([_on_edges(x, rows, metrics, k) for k, x in enumerate((a, b))])
        if len(rough):
            distances[rough], refined = _refined(cartesian, (a, b), rows[rough], metrics[rough])
            ends[rough] = refined[:, : ends.shape[1]]
        found = Nearby(rows[:, LEFT], rows[:, RIGHT], distances, ends)
        return (
            found
            if distances.max(initial=0) <= distance
            else found.take(np.flatnonzero(distances <= distance))
        )

    return asking, measure


def task_slices(layers: LayerPair, asking: Ints) -> list[slice]:
    runs = max(len(layers.left.edge_index.runs), len(layers.left), 1)
    return layers.pool.shares(len(asking), least=max(2048 * len(layers.left) // runs, 8))


def nearby(
    layers: LayerPair, distance: float, k: int | None, lines: bool, outlines_only: bool = False
) -> tuple[Nearby, int]:
    """The pairs, ordered by left position and then right, and the count of candidates.

    `outlines_only` spares the tests of what meets, where none nests and 0 need not be exact.
    """
    asking, search = searcher(layers, distance, k is not None, lines)

    def measure(features: Ints) -> Nearby:
        return search(features, k or 0)

    _check_neighbours_fit(layers, asking, min(k or 0, len(layers.right)), lines, measure)
    if outlines_only:
        left, right, places = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2 * lines))
    else:
        left, right, places = meeting_places(layers, lines, k)
    several = [Nearby(left, right, np.zeros(len(left)), np.tile(places, 2))]
    if k is not None and len(left):  # a feature that meets `k` others has no need to search
        counts = np.bincount(left, minlength=len(layers.left))
        asking = asking[counts[asking] < k]
    tasks = task_slices(layers, asking)
    found = concat_nearby(
        several + layers.pool.map(lambda x: measure(asking[x]), tasks, "measuring")
    )

    # A pair that meets may be there twice; the stable sort keeps the row that says so.
    candidates, keys = len(found.left), found.left * len(layers.right) + found.right
    order = stable_order(keys)
    found = found.take(order[firsts(keys[order])] if len(left) else order)
    return found if k is None or not len(left) else found.take(_nearest(found, k)), candidates


def within_rounding(
    layers: LayerPair, distance: float, k: int | None, lines: bool, outlines_only: bool = False
) -> tuple[Nearby, int]:
    """`nearby`, where a pair that only rounding puts past the distance is at that distance."""
    if math.isinf(distance):
        return nearby(layers, distance, k, lines)
    globe = CartesianFrame.of(layers).globe

    def allowance(boxes: Floats) -> Floats:
        """In metres. On the globe, coordinates are rounded again on their way into space."""
        if globe:
            return np.maximum(margins(boxes) * ground_unit(layers.crs), GLOBE_MARGIN)
        return margins(boxes) * unit_size(layers.crs)

    extents = np.array([layer.extent for layer in layers.distinct])
    most = allowance(np.nan_to_num(extents, posinf=0, neginf=0)).max()
    found, candidates = nearby(layers, distance + most, k, lines, outlines_only)
    if len(past := np.flatnonzero(found.distance > distance)):
        boxes = layers.left.boxes[found.left[past]], layers.right.boxes[found.right[past]]
        too_far = past[found.distance[past] > distance + np.maximum(*map(allowance, boxes))]
        found.distance[past] = distance
        found = found.take(np.delete(np.arange(len(found.left)), too_far))
    return found, candidates


def _nearest(found: Nearby, k: int) -> Ints:
    """The `k` nearest of each left feature's rows, which are in order."""
    crowded = np.flatnonzero(np.bincount(found.left)[found.left] > k)
    order = crowded[np.lexsort((found.distance[crowded], found.left[crowded]))]
    rank = np.arange(len(order)) - np.searchsorted(found.left[order], found.left[order])
    return np.delete(np.arange(len(found.left)), order[rank >= k])


def _check_neighbours_fit(
    layers: LayerPair, asking: Ints, k: int, lines: bool, measure: Callable[[Ints], Nearby]
) -> None:
    size = ROW_BYTES + GEOMETRY_BYTES * lines
    if not fits_in_memory(len(asking) * (k or len(layers.right)) * size):
        counts = np.array([len(measure(one).left) for one in sample_of(asking)[:, None]])
        rows = scaled_up(counts, len(asking))
        check_memory(
            layers, f"{rows:,.0f} pairs", rows * size, "Give a shorter distance, or a lower k."
        )


def _outlines(layer: IndexedLayer, cartesian: CartesianFrame) -> Outlines:
    coordinates, bends = layer.coordinates, np.empty((0, 7))
    if layer.has_extra_parts.any():
        singles, owner = parts.explode(layer.geometries.shapely())
        coordinates = coordinates_of(singles)
        starts = offsets(np.bincount(owner, minlength=len(layer)))
        coordinates = coordinates._replace(features=coordinates.features[starts])
    if not cartesian.globe:
        points = np.zeros((len(coordinates.xy), 3))
        points[:, 0], points[:, 1] = coordinates.xy.T
        return outlines_of(coordinates, points, bends)
    has_edges, unit = len(coordinates.paths) <= len(coordinates.xy), ground_unit(layer.crs)
    if has_edges:
        coordinates = subdivide(coordinates, CUBIC / unit)
    points = cartesian.points(coordinates.xy)
    if has_edges:
        bends = bends_of(coordinates, points, cartesian.points, STRAIGHT / unit)
    outlines = outlines_of(coordinates, points, bends)
    if np.isnan(points.sum() + bends.sum()):
        lost = np.isnan(points.sum(axis=1) + (bends.sum(axis=1) if len(bends) else 0)).argmax()
        feature = np.searchsorted(coordinates.paths[coordinates.features], [lost], side="right") - 1
        raise CRSError(
            f"{layer.source.name}: feature {layer.source.named(feature)} lies off the map of its "
            "CRS, so it has no true distances. Check the CRS, or measure in the plane."
        )
    return outlines


def _on_edges(outlines: Outlines, rows: Ints, metrics: Floats, side: int) -> Floats:
    """The coordinates of the closest places on one side."""
    edge, share = rows[:, LEFT_EDGE + side], metrics[:, LEFT_SHARE + side]
    xy = outlines.xy.take(edge + (share == 1), axis=0)
    inner = np.flatnonzero(share % 1)
    xy[inner] += share[inner, None] * (outlines.xy[edge[inner] + 1] - xy[inner])
    return xy


def _refined(
    cartesian: CartesianFrame, sides: tuple[Outlines, Outlines], rows: Ints, metrics: Floats
) -> tuple[Floats, Floats]:
    """Distances on the globe, and their ends, between places on the edges themselves."""
    xy = [_on_edges(outlines, rows, metrics, side) for side, outlines in enumerate(sides)]
    points = [cartesian.points(each) for each in xy]
    for side, outlines in enumerate(sides):
        inner = np.flatnonzero(metrics[:, LEFT_SHARE + side] % 1)
        edge, share = rows[inner, LEFT_EDGE + side], metrics[inner, LEFT_SHARE + side, None]
        # Steps of Newton's method along the edge, kept where they bring the two nearer. What one
        # step leaves matters only beside a distance of almost nothing.
        for _ in range(NEWTON_STEPS):
            start, chord = outlines.xy[edge], outlines.points[edge + 1] - outlines.points[edge]
            miss = points[1 - side][inner] - points[side][inner]
            with np.errstate(invalid="ignore", divide="ignore"):
                step = np.nan_to_num((miss * chord).sum(1) / (chord * chord).sum(1))
            share = (share + step[:, None]).clip(0, 1)
            moved = start + share * (outlines.xy[edge + 1] - start)
            there = cartesian.points(moved)
            squared = ((points[1 - side][inner] - there) ** 2).sum(1)
            better = squared < (miss * miss).sum(1)
            xy[side][inner[better]], points[side][inner[better]] = moved[better], there[better]
            if not (again := better & (squared < STRAY**2)).any():
                break
            inner, edge, share = inner[again], edge[again], share[again]
    return cartesian.distances(*points), np.hstack(xy)
