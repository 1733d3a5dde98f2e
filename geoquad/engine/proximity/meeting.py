"""The pairs that cross, touch or nest, and a place that each shares."""

from functools import partial

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, owners
from geoquad.engine.join import PairTest, join
from geoquad.engine.overlaps.cuts import local_geometries
from geoquad.engine.overlaps.exact import check_result_fits
from geoquad.engine.overlaps.kernels import Verdicts, run_kernels
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.overlay.area import ALL_CONTACTS, EDGES
from geoquad.geometry.overlay.predicates import APART, CROSSING, NESTED
from geoquad.layer.pairing import LayerPair

Met = tuple[Ints, Ints, Floats]


def meeting_places(layers: LayerPair, with_places: bool, k: int | None) -> Met:
    """Left and right positions, and their places if wanted. Two points need no such test.

    With `k`, each feature of one layer has its own rows, and need not have more than its first `k`.
    """
    a, b = layers.left, layers.right
    several: list[Met] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)))]
    if a.kinds | b.kinds <= {0}:
        return several[0][0], several[0][1], np.empty((0, 2 * with_places))
    if k is None:
        check_result_fits(layers, OverlapOptions(geometry=False))

    def decide(pairs: Ints) -> Met:
        done = run_kernels(layers, pairs[0], pairs[1], partial(_by_kernels, layers), ALL_CONTACTS)
        i, j = np.concatenate([unsure for _, unsure in done], axis=1)
        return _joined([*(met for met, _ in done), _by_geos(layers, i, j, with_places)])

    def inside(pairs: Ints) -> Met:
        side = int(2 in a.kinds)
        return pairs[0], pairs[1], _first_vertex((a, b)[side].coordinates, pairs[side])

    for met, _ in join(layers, PairTest(decide, inside)):
        several += [met, (met[1], met[0], met[2])] if k and layers.alone else [met]
        if k and sum(len(x[0]) for x in several) > 2 * k * len(a):
            several = [_first(several, k)]
    left, right, places = _joined(several)
    return left, right, places[:, : 2 * with_places]


def _joined(several: list[Met]) -> Met:
    left, right, places = map(np.concatenate, zip(*several, strict=True))
    return left, right, places


def _first(several: list[Met], k: int) -> Met:
    left, right, places = _joined(several)
    order = np.lexsort((right, left))
    order = order[np.arange(len(order)) - np.searchsorted(left[order], left[order]) < k]
    return left[order], right[order], places[order]


def _first_vertex(coordinates: Coordinates, features: Ints) -> Floats:
    return coordinates.xy.take(coordinates.paths[coordinates.features[features]], axis=0)


def _by_kernels(layers: LayerPair, found: Verdicts) -> tuple[Met, Ints]:
    """The pairs that surely meet, and those that may."""
    a, b = layers.left.edge_index, layers.right.edge_index
    left, right, verdicts, covers = found[:4]
    places, apart = np.full((len(left), 2), np.nan), verdicts == APART
    for inner, features, covered in (a, left, covers[:, 1]), (b, right, covers[:, 0]):
        rows = np.flatnonzero((verdicts == NESTED) & (covered > 0))
        places[rows] = _first_vertex(inner.coordinates, features[rows])
    built, empty = verdicts[found.built] == CROSSING, found.pieces.dimensions < 0
    places[found.built[built & ~empty]] = _first_vertex(
        found.pieces, np.flatnonzero(built & ~empty)
    )
    apart[found.built[built & empty & ~found.touches]] = True
    if (polygons := found.classification) is not None:  # neighbours mostly share a vertex
        i, j = polygons.contacts[:, EDGES], polygons.contacts[:, EDGES + 1]
        shared = (i >= 0) & (a.xy.view(complex)[i, 0] == b.xy.view(complex)[j, 0])
        places[owners(polygons.first_contact)[shared]] = a.xy[i[shared]]
    met: Mask = ~np.isnan(places[:, 0])
    return (left[met], right[met], places[met]), np.stack([left, right])[:, ~(met | apart)]


def _by_geos(layers: LayerPair, left: Ints, right: Ints, with_places: bool) -> Met:
    def place(one: Geometries, other: Geometries) -> Floats:
        met = shapely.intersects(one, other)
        places = np.where(met[:, None], np.zeros(2), np.nan)
        if with_places:
            places[met] = shapely.get_coordinates(shapely.shortest_line(one[met], other[met]))[::2]
        return places

    if not len(left):
        return left, right, np.empty((0, 2))
    both = local_geometries(layers, left, right, all_parts=True)
    places = layers.pool.rowwise(place, *both, label="intersecting")
    met = ~np.isnan(places[:, 0])
    return left[met], right[met], places[met]
