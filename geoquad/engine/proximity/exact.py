"""Near pairs as Shapely has them: all that tie for nearest, and its own word on a close call."""

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, firsts, stable_order
from geoquad.crs.identify import unit_size
from geoquad.engine.proximity.meeting import meeting_places
from geoquad.engine.proximity.nearby import Nearby, concat_nearby, nearby, searcher, task_slices
from geoquad.geometry import parts
from geoquad.geometry.tolerance import width_tolerance
from geoquad.layer.pairing import LayerPair

CLOSE = 1e-12  # of a distance; two that differ by less may be equal
GROUND_TIE = 1e-6  # metres


def pairs_within(layers: LayerPair, distances: Floats) -> Ints:
    """`(2, k)` positions within each left feature's distance, in the coordinates' own units."""
    unit, slack = unit_size(layers.crs), _slack(layers)
    reach = float(distances.max(initial=0)) * (1 + CLOSE) + slack
    found, _ = nearby(layers, reach * unit, None, lines=False)
    measured, limit = found.distance / unit, distances[found.left]
    close = np.abs(measured - limit) <= CLOSE * limit + slack
    measured[close] = _by_geos(layers, found.take(np.flatnonzero(close)))
    return np.stack([found.left, found.right])[:, measured <= limit]


def nearest_with_ties(layers: LayerPair, most: float, exclusive: bool, on_ground: bool) -> Nearby:
    """Each left feature's nearest within `most`, ordered by left position and then right.

    Distances are metres `on_ground`, and otherwise in the coordinates' own units. With `exclusive`,
    a feature that is equal to the left one doesn't count.
    """
    unit, slack = (1.0, GROUND_TIE) if on_ground else (unit_size(layers.crs), _slack(layers))
    asking, search = searcher(layers, (most * (1 + CLOSE) + slack) * unit, True, lines=False)

    def allowed(found: Nearby) -> Nearby:
        if not exclusive:
            return found
        a, b = layers.left, layers.right
        equal = (a.boxes[found.left] == b.boxes[found.right]).all(axis=1)
        shapes = a.geometries.shapely(found.left[equal]), b.geometries.shapely(found.right[equal])
        equal[equal] = shapely.equals(*map(parts.unprepared, shapes))
        return found.take(np.flatnonzero(~equal))

    def work(rows: slice) -> Nearby:
        """Ask for more and more neighbours, until the last is plainly not among the nearest."""
        features, k, several = asking[rows], 2 + exclusive, []
        while True:
            found = search(features, k)
            full = _for_each_left(found, np.add, np.ones(len(found.left), np.int64)) == k
            more = found.left[full & firsts(found.left) & (k < len(layers.right))]
            found = allowed(found)
            least = _for_each_left(found, np.minimum, found.distance)
            tied = found.distance <= least * (1 + CLOSE) + slack * unit
            features = more[~np.isin(more, found.left[~tied], kind="table")]
            several.append(found.take(np.flatnonzero(tied & ~np.isin(found.left, features))))
            if not len(features):
                return concat_nearby(several)
            k *= 4

    left, right, _ = meeting_places(layers, False, None)
    met = allowed(Nearby(left, right, np.zeros(len(left)), np.empty((len(left), 0))))
    if len(met.left):
        asking = asking[np.bincount(met.left, minlength=len(layers.left))[asking] == 0]
    found = concat_nearby([met, *layers.pool.map(work, task_slices(layers, asking), "measuring")])
    found = found.take(stable_order(found.left * len(layers.right) + found.right))
    measured = found.distance / unit
    if on_ground:
        return found.take(np.flatnonzero(measured <= most))
    alone = firsts(found.left) & firsts(found.left[::-1])[::-1]
    close = np.flatnonzero((~alone & (measured > 0)) | (measured >= most * (1 - CLOSE) - slack))
    measured[close] = _by_geos(layers, found.take(close))
    keep = (measured == _for_each_left(found, np.minimum, measured)) & (measured <= most)
    return found._replace(distance=measured).take(np.flatnonzero(keep))


def _for_each_left(found: Nearby, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
    """For each row, `reduce` over its left feature's rows, which lie together."""
    starts = firsts(found.left)
    return reduce.reduceat(values, np.flatnonzero(starts))[np.cumsum(starts) - 1]


def _slack(layers: LayerPair) -> float:
    """How far rounding of the coordinates can move a distance."""
    extents = [layer.extent for layer in layers.distinct]
    return float(width_tolerance(np.nan_to_num(extents, posinf=0, neginf=0)).max())


def _by_geos(layers: LayerPair, found: Nearby) -> Floats:
    shapes = (
        layers.left.geometries.shapely(found.left),
        layers.right.geometries.shapely(found.right),
    )
    return layers.pool.rowwise(shapely.distance, *shapes, label="measuring")
