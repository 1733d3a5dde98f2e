"""Intersections and differences as GEOS gives them, slivers and all, for `overlay`.

No allowance for noise applies here, since the rows must be GeoPandas's. The kernels take only the
pairs whose result rounding cannot change, and catch the results that are grossly wrong.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import (
    Floats,
    Geometries,
    Ints,
    Mask,
    blanked,
    offsets,
    owners,
    ranges,
    run_starts,
)
from geoquad._threads import weighted_spans
from geoquad.engine.faces.unions import naming
from geoquad.engine.join import PairTest, join
from geoquad.engine.overlaps.cuts import local_geometries
from geoquad.engine.overlaps.exact import check_result_fits
from geoquad.engine.overlaps.kernels import Verdicts, run_kernels
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.engine.overlaps.undecided import CALL_COST, TASK_COST, checked_intersections
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    coordinates_of,
    geometries_of,
    select,
    vertex_counts,
    vertex_features,
)
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.ordinates import with_ordinates
from geoquad.geometry.overlay import robust
from geoquad.geometry.overlay.area import ALL_CONTACTS, classify_pairs
from geoquad.geometry.overlay.boolean import unite_groups
from geoquad.geometry.overlay.outlines import twins
from geoquad.geometry.overlay.predicates import APART, CROSSING
from geoquad.geometry.overlay.robust import first_right, off_grid
from geoquad.geometry.parts import COLLECTION
from geoquad.geometry.tolerance import width_tolerance
from geoquad.geometry.validity import is_valid
from geoquad.layer.pairing import LayerPair

CROWD = 6  # with more neighbours than this, taking away their union is cheaper than each in turn
WALKS = 200_000  # vertices walked in turn, past which the union is tried even if it may not serve

# The users' own geometries, where the layers' lack something.
Operands = tuple[GeometryColumn, GeometryColumn] | None


class MeetingPairs(NamedTuple):
    """Pairs that may meet, ordered by left position and then right."""

    left: Ints
    right: Ints
    areas: Floats  # NaN unless both are polygons
    area_errors: Floats
    plain: Mask  # whether `polygons` is the whole of the pair's common area
    only_touch: Mask  # plain, and only touching
    touch_elsewhere: Mask  # plain, and touching somewhere outside `polygons`
    polygons: GeometryColumn

    def take(self, rows: Ints | Mask) -> "MeetingPairs":
        return MeetingPairs._make([*(x[rows] for x in self[:-1]), self.polygons.take(rows)])

    def swapped(self) -> "MeetingPairs":
        mirror = self._replace(left=self.right, right=self.left)
        return mirror.take(np.lexsort((mirror.right, mirror.left)))


def meeting_pairs(layers: LayerPair, build: bool) -> MeetingPairs:
    """With `build`, the overlaps of polygons that cross plainly are built."""

    def use(found: Verdicts) -> MeetingPairs:
        n, built, apart = len(found.left), found.built, found.verdicts == APART
        (plain, only_touch, touches), polygons = np.zeros((3, n), bool), GeometryColumn.missing(n)
        if found.classification is not None:
            plain[built], touches[built] = found.verdicts[built] == CROSSING, found.touches
            only_touch[built] = plain[built] & (found.pieces.dimensions < 0)
            apart = only_touch & ~touches
            if build:
                pieces, invalid = found.geometries(layers)
                polygons = polygons.replaced(built, pieces)
                plain[built] &= ~invalid
        metrics = found.areas, np.nan_to_num(found.area_errors), plain, only_touch, touches
        return MeetingPairs(found.left, found.right, *metrics, polygons).take(~apart)

    check_result_fits(layers, OverlapOptions(geometry=build))
    test = PairTest(lambda pairs: run_kernels(layers, pairs[0], pairs[1], use, ALL_CONTACTS))
    batches = [part for done, _ in join(layers, test) for part in done]
    *columns, polygons = zip(*batches, strict=True)
    every = MeetingPairs._make([*map(np.concatenate, columns), GeometryColumn.concat(polygons)])
    return every.take(np.argsort(every.left * len(layers.right) + every.right))


def _operands(
    layers: LayerPair, pairs: MeetingPairs, own: Operands
) -> tuple[Geometries, Geometries]:
    if own is None:
        return local_geometries(layers, pairs.left, pairs.right, all_parts=True)
    a, b = own[0].shapely(pairs.left), own[1].shapely(pairs.right)
    return parts.unprepared(a), parts.unprepared(b)


def intersections(layers: LayerPair, pairs: MeetingPairs, own: Operands) -> Geometries:
    """Each pair's intersection, in all dimensions."""
    a, b = _operands(layers, pairs, own)

    def work(rows: slice) -> Geometries:
        result = robust.attempt(shapely.intersection, a[rows], b[rows])
        areas, area_errors = pairs.areas[rows], pairs.area_errors[rows]
        wrong = shapely.is_missing(result) | (np.abs(shapely.area(result) - areas) > area_errors)
        wrong |= ~np.isnan(areas) & ~is_valid(result)
        if wrong.any():
            operands = a[rows][wrong], b[rows][wrong], areas[wrong], area_errors[wrong]
            found = robust.checked_overlay(shapely.intersection, *operands)
            result[wrong] = checked_intersections(
                layers, pairs.left[rows][wrong], pairs.right[rows][wrong], found
            )
        return _with_every_m(result, a[rows])

    costs = CALL_COST + shapely.get_num_coordinates(a) + shapely.get_num_coordinates(b)
    return np.concatenate(layers.pool.map(work, weighted_spans(costs, TASK_COST), "intersecting"))


def differences(
    layers: LayerPair, subjects: Geometries, pairs: MeetingPairs, own: Operands, polygons_only: bool
) -> Geometries:
    """Each of the left features `subjects`, less its neighbours, taken away in their order.

    A sliver may collapse to a line on the way. With `polygons_only` that is dropped at once, since
    GEOS takes several times as long over a collection.
    """
    shapes = layers.left.edge_index
    # A neighbour that only touches matters where slivers may be all that is left: it trims them.
    taken = np.bincount(pairs.left, pairs.areas + pairs.area_errors, len(subjects))
    pairs = pairs.take(~(pairs.only_touch & (taken < shapes.areas * (1 - 1e-9))[pairs.left]))
    local, cutters = _operands(layers, pairs, own)
    # Even a neighbour that it does not meet would split a line where it crosses itself.
    meet = ~np.isnan(pairs.areas)
    meet[~meet] = layers.pool.rowwise(shapely.intersects, local[~meet], cutters[~meet])
    pairs, cutters = pairs.take(meet), cutters[meet]
    starts = run_starts(pairs.left)
    features, degrees = pairs.left[starts[:-1]], np.diff(starts)
    # What is left lies between taking away every overlap in full, and only the largest.
    area_error = np.add.reduceat(pairs.area_errors, starts[:-1]) + 1e-9 * shapes.areas[features]
    least = shapes.areas[features] - np.add.reduceat(pairs.areas, starts[:-1]) - area_error
    most = shapes.areas[features] - np.maximum.reduceat(pairs.areas, starts[:-1]) + area_error
    walks = degrees * (CALL_COST + vertex_counts(shapes.coordinates)[features])
    # One difference with the union of the neighbours serves a crowd. It also serves where they
    # cross plainly, unless taking them in turn would leave a sliver along an edge that two share.
    crowded = (degrees > CROWD) & ((least > 0) | (walks > WALKS))
    may_vanish = np.minimum(np.abs(least), most) <= 2 * area_error
    crossing = np.logical_and.reduceat(pairs.plain, starts[:-1]) & ~may_vanish & (degrees > 1)
    crossing &= ~np.isnan(least) & (own is None)
    rows = crossing.repeat(degrees)
    shared = _have_shared_edges(layers, pairs.left[rows], pairs.right[rows])
    crossing[np.searchsorted(features, pairs.left[rows][shared])] = False
    united_first = (crowded & ~np.isnan(least)) | crossing

    def in_turn(which: Ints, **settings: float | None) -> Geometries:
        rest = subjects[features[which]]
        # The lines of a user's own collection stay, to be counted when they are dropped.
        tidy = polygons_only & (shapely.get_type_id(rest) != COLLECTION)
        for turn in range(degrees[which].max(initial=0)):
            now = (degrees[which] > turn) & ~shapely.is_empty(rest)
            cutter = cutters[starts[which[now]] + turn]
            rest[now] = robust.attempt(shapely.difference, rest[now], cutter, **settings)
            if (mixed := tidy & (shapely.get_type_id(rest) == COLLECTION)).any():
                polygons = parts.of_dimension(rest[mixed], 2)
                rest[mixed] = np.where(shapely.is_missing(polygons), rest[mixed], polygons)
        return rest

    def united_neighbours(which: Ints) -> Coordinates:
        """Their union also tells just how much must be left, so this closes the bounds."""
        polygons = parts.of_dimension(cutters[ranges(starts[which], degrees[which])], 2)
        united = unite_groups(coordinates_of(polygons), owners(offsets(degrees[which]))).coordinates
        taken = classify_pairs(shapes, index_edges(united), features[which], np.arange(len(which)))
        least[which] = shapes.areas[features[which]] - taken.areas - area_error[which]
        most[which] = least[which] + 2 * area_error[which]
        return united

    def at_once(which: Ints) -> Geometries:
        """None where so little is left that the order decides whether anything is."""
        whole, united = subjects[features[which]], geometries_of(united_neighbours(which))
        rest = with_ordinates(robust.attempt(shapely.difference, whole, united), whole)
        return blanked(rest, ~(shapely.area(rest) > area_error[which]))

    def is_wrong(which: Ints, rest: Geometries) -> Mask:
        area = shapely.area(rest)
        return shapely.is_missing(rest) | (area < least[which]) | (area > most[which])

    def work(rows: slice) -> Geometries:
        which = np.arange(rows.start, rows.stop)
        rest = np.full(len(which), None)
        if (now := united_first[which]).any():
            rest[now] = at_once(which[now])
        again = is_wrong(which, rest)
        rest[again] = in_turn(which[again])
        # Only neighbours that overlap each other leave more than the least.
        slack = np.minimum(shapely.area(rest) - least[which], most[which] - least[which].clip(0))
        if (unproven := ~now & (slack > 3 * area_error[which])).any():
            united_neighbours(which[unproven])
        for k in np.flatnonzero(is_wrong(which, rest)):
            one = which[k : k + 1]

            def on_grid(grid: float | None, _: float, one: Ints = one) -> Geometries | None:
                got = in_turn(one, grid_size=grid)
                return None if is_wrong(one, got)[0] else off_grid(got)

            right = first_right(on_grid, width_tolerance(shapes.boxes[features[one]])[0])
            if right is None:
                x, y = shapely.get_coordinates(subjects[features[one]])[0]
                raise robust.untrustworthy("difference", x, y)
            rest[k : k + 1] = right
        return _with_every_m(rest, subjects[features[which]])

    result = subjects.copy()
    tasks = weighted_spans(walks, 4 * TASK_COST)
    with naming(layers.left):
        result[features] = np.concatenate(layers.pool.map(work, tasks, "subtracting"))
    return result


def _have_shared_edges(layers: LayerPair, left: Ints, right: Ints) -> Mask:
    """For pairs of polygons, whether one has an edge that another in any of the pairs has too."""
    (a, i), (b, j) = (np.unique(side, return_inverse=True) for side in (left, right))
    ours, theirs = select(layers.left.coordinates, a), select(layers.right.coordinates, b)
    both = concat_coordinates([ours, theirs])
    first, _ = twins(both)
    later = np.flatnonzero(first != np.arange(len(first)))
    feature = vertex_features(both)
    shares = np.bincount(feature[np.r_[later, first[later]]], minlength=len(a) + len(b)) > 0
    return shares[i] | shares[len(a) + j]


def _with_every_m(results: Geometries, subjects: Geometries) -> Geometries:
    """GEOS leaves some vertices of an overlay with no M, though their feature has it."""
    rows = np.flatnonzero(shapely.has_m(subjects))
    values, owner = shapely.get_coordinates(results[rows], include_m=True, return_index=True)
    rows = rows[np.unique(owner[np.isnan(values[:, 2])])]
    results[rows] = with_ordinates(results[rows], subjects[rows])
    return results
