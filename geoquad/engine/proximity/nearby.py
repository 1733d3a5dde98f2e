"""Pairs of features within a distance, by position.

Features that meet are at no distance, and the exact tests say which those are. For the rest, the
distance is between their outlines, in space.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, firsts, offsets
from geoquad.crs.identify import ground_unit
from geoquad.engine.overlaps.cuts import local_geometries
from geoquad.engine.overlaps.exact import candidate_pairs
from geoquad.errors import CRSError
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, subdivide
from geoquad.geometry.measure.distance import Outlines, closest, outlines
from geoquad.geometry.overlay.area import APART, NESTED, UNDECIDED, classify_pairs
from geoquad.index.build import Nodes, build_some
from geoquad.index.join import pair_batches
from geoquad.index.search import nearest_each
from geoquad.layer.prepare import Layer, Layers
from geoquad.layer.space import Space

PIECE = 1000.0  # metres; on the globe, edges are followed in chords of this length
SAG = 0.1  # metres; such a chord stays well within this of its edge
SPARE = 4  # boxes tried beyond k, since the nearest box need not hold the nearest shape


class Nearby(NamedTuple):
    left: Ints
    right: Ints
    distance: Floats
    start: Floats  # of the shortest line
    end: Floats

    def take(self, rows: np.ndarray) -> "Nearby":
        return Nearby._make(column.take(rows, axis=0) for column in self)

    def swapped(self) -> "Nearby":
        return Nearby(self.right, self.left, self.distance, self.end, self.start)


def _joined(several: Sequence[Nearby]) -> Nearby:
    return Nearby(*map(np.concatenate, zip(*several, strict=True)))


def nearby(layers: Layers, distance: float, k: int | None) -> tuple[Nearby, int]:
    """The pairs, ordered by left position and then right, and the count of candidates."""
    space, pool = Space.of(layers), layers.pool
    both = pool.map(lambda layer: _outlines(layer, space), layers.distinct, "indexing")
    a, b = both[0], both[-1]
    view = [axis + corner for corner in (0, 3) for axis in space.axes(a.points)]
    a_used, b_used = layers.left.dimensions >= 0, layers.right.dimensions >= 0
    # Distances are found twice, by sums that each round at the size of the coordinates.
    largest = max(np.abs(side.points).max(initial=0) for side in both)
    slack = (SAG if space.globe else 0.0) + 16 * np.spacing(largest)
    furthest = distance * (1 + 1e-12) + slack
    reach = np.full(len(a_used), furthest)

    def measure(left: Ints, right: Ints) -> Nearby:
        def work(rows: slice) -> Nearby:
            i, j = left[rows], right[rows]
            if layers.alone:
                i, j = i[i != j], j[i != j]
            which, at, shares = closest(a, b, i, j, reach[i])
            found = Nearby(i[which], j[which], *_places(space, a, b, at, shares))
            return found.take(np.flatnonzero(found.distance <= distance))

        return _joined(pool.map(work, pool.shares(len(left)), "measuring"))

    def grown(boxes: Floats, by: float | Floats) -> Floats:
        seen = boxes.take(view, axis=1)
        margin = by + 4 * np.spacing(max(np.nanmax(seen, initial=0), -np.nanmin(seen, initial=0)))
        seen += np.multiply.outer(margin, [-1, -1, 1, 1])
        return seen

    once = layers.alone and k is None
    trees: tuple[Nodes, Nodes | None]
    if once:
        trees = build_some(grown(a.boxes, furthest / 2), a_used), None
    elif k is None:
        makers = [
            lambda: build_some(grown(a.boxes, furthest), a_used),
            lambda: build_some(b.boxes.take(view, axis=1), b_used),
        ]
        first, second = pool.map(lambda make: make(), makers, "indexing")
        trees = first, second
    else:
        targets = build_some(b.boxes.take(view, axis=1), b_used)
        if k + SPARE < b_used.sum():
            # Any k features bound the k-th distance, so a generous `distance` costs nothing.
            asking, tried = np.flatnonzero(a_used), k + SPARE

            def guess(rows: Ints) -> Ints:
                asked = a.boxes[rows].take(view, axis=1)
                return nearest_each(
                    targets.boxes, targets.ids, targets.bounds, targets.links, asked, tried
                )

            guesses = measure(asking.repeat(tried), pool.rowwise(guess, asking).ravel())
            kth = _ranked(guesses, k - 1, k)
            reach[guesses.left[kth]] = guesses.distance[kth] * (1 + 1e-12) + slack
        trees = build_some(grown(a.boxes, reach), a_used), targets

    several, candidates = _meeting(layers), 0
    if layers.alone and not once:
        several += [found.swapped() for found in several]
    for left, right in pair_batches(trees[0], trees[1], pool):
        candidates += len(left)
        several.append(measure(left, right))
    found = _joined(several)
    # A pair that meets may be there twice; the stable sort keeps the row that says so.
    keys = found.left * len(b_used) + found.right
    order = np.argsort(keys, kind="stable" if _has_edges(layers) else None)
    order = order[firsts(keys[order])]
    found = Nearby._make(pool.map(lambda column: column.take(order, axis=0), found, "sorting"))
    return found if k is None else found.take(np.sort(_ranked(found, 0, k))), candidates


def _has_edges(layers: Layers) -> bool:
    return any((layer.dimensions > 0).any() for layer in layers.distinct)


def _ranked(found: Nearby, start: int, stop: int) -> Ints:
    """The rows that are from `start`-th to before `stop`-th nearest for their left feature."""
    order = np.lexsort((found.right, found.distance, found.left))
    rank = np.arange(len(order)) - np.searchsorted(found.left[order], found.left[order])
    return order[(rank >= start) & (rank < stop)]


def _outlines(layer: Layer, space: Space) -> Outlines:
    coordinates = layer.edge_index.coordinates
    if layer.has_extra_parts.any():
        singles, owner = parts.explode(layer.geometries)
        coordinates = coordinates_of(singles)
        coordinates = coordinates._replace(
            features=coordinates.features[offsets(np.bincount(owner, minlength=len(layer)))]
        )
    if space.globe and coordinates.dimensions.max(initial=0) > 0:
        coordinates = subdivide(coordinates, PIECE / ground_unit(layer.crs))
    points = space.points(coordinates.xy)
    if np.isnan(points).any():
        vertex = np.isnan(points).any(axis=1).argmax()
        feature = (
            np.searchsorted(coordinates.paths[coordinates.features], [vertex], side="right") - 1
        )
        raise CRSError(
            f"{layer.source.name}: feature {layer.source.named(feature)} lies off the map of its "
            "CRS, so it has no true distances. Check the CRS, or measure in the plane."
        )
    return outlines(coordinates, points)


def _places(
    space: Space, a: Outlines, b: Outlines, at: Ints, shares: Floats
) -> tuple[Floats, Floats, Floats]:
    """The distances, and the coordinates at both ends, of what `closest` found."""
    xy = [side.xy.take(at[:, k], axis=0) for k, side in enumerate((a, b))]
    points = [side.points.take(at[:, k], axis=0) for k, side in enumerate((a, b))]
    for k, side in enumerate((a, b)):
        rows = np.flatnonzero(shares[:, k])
        if not len(rows):
            continue
        first, last, t = at[rows, k], at[rows, 2 + k], shares[rows, k, None]
        step, chord = side.xy[last] - side.xy[first], side.points[last] - side.points[first]
        if space.globe:  # the share is of the chord; one Newton step takes it to the edge itself
            miss = points[1 - k][rows] - space.points(side.xy[first] + t * step)
            t = (
                t + (miss * chord).sum(1, keepdims=True) / (chord * chord).sum(1, keepdims=True)
            ).clip(0, 1)
        xy[k][rows] = side.xy[first] + t * step
        points[k][rows] = space.points(xy[k][rows])
    return space.distances(*points), xy[0], xy[1]


def _meeting(layers: Layers) -> list[Nearby]:
    """The pairs that cross, touch or nest. Two points need no such test."""
    a, b = layers.left, layers.right

    def sift(left: Ints, right: Ints) -> np.ndarray:
        verdicts = classify_pairs(a.edge_index, b.edge_index, left, right).verdicts
        verdicts[a.has_extra_parts[left] | b.has_extra_parts[right]] = UNDECIDED
        return verdicts

    def meet(one: np.ndarray, other: np.ndarray) -> Floats:
        places, met = np.full((len(one), 2), np.nan), shapely.intersects(one, other)
        places[met] = shapely.get_coordinates(shapely.shortest_line(one[met], other[met]))[::2]
        return places

    several = []
    for left, right in candidate_pairs(layers) if _has_edges(layers) else ():
        verdicts = layers.pool.rowwise(sift, left, right, label="overlapping")
        places = np.full((len(left), 2), np.nan)
        inside = (verdicts == NESTED) & (a.dimensions[left] != b.dimensions[right])
        for inner, own, outer, theirs in (a, left, b, right), (b, right, a, left):
            rows = inside & (inner.dimensions[own] < outer.dimensions[theirs])
            places[rows] = inner.edge_index.xy[
                inner.edge_index.paths[inner.edge_index.features[own[rows]]]
            ]
        ask = (verdicts != APART) & ~inside
        one, other = local_geometries(layers, left[ask], right[ask], whole=True)
        places[ask] = layers.pool.rowwise(meet, one, other, label="intersecting")
        found = Nearby(left, right, np.zeros(len(left)), places, places)
        several.append(found.take(np.flatnonzero(~np.isnan(places[:, 0]))))
    return several
