"""Decide with GEOS the pairs of polygons that the kernels could not."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask
from geoquad._threads import weighted_spans
from geoquad.engine.overlaps.cuts import local_geometries
from geoquad.engine.overlaps.kernels import Verdicts
from geoquad.engine.overlaps.rows import (
    PARTIAL,
    OverlapOptions,
    OverlapRows,
    concat_rows,
    measured_rows,
    overlap_rows,
    relation_of,
)
from geoquad.errors import GeometryError
from geoquad.geometry import parts
from geoquad.geometry.overlay import robust
from geoquad.geometry.overlay.predicates import MAYBE, NO, YES
from geoquad.geometry.tolerance import too_thin, width_tolerance
from geoquad.layer.pairing import LayerPair

CALL_COST = 60  # a call to GEOS costs about as much as this many vertices
TASK_COST = 30_000


class UndecidedPairs(NamedTuple):
    """Pairs, with what the area kernel learnt of them."""

    left: Ints
    right: Ints
    covers: Codes
    areas: Floats
    area_errors: Floats

    def take(self, rows: Mask | slice) -> "UndecidedPairs":
        return UndecidedPairs._make(column[rows] for column in self)


def undecided_among(found: Verdicts, rows: Ints) -> UndecidedPairs:
    columns = found.left, found.right, found.covers, found.areas, found.area_errors
    return UndecidedPairs._make(column[rows] for column in columns)


def decide_with_geos(
    layers: LayerPair, pairs: UndecidedPairs, options: OverlapOptions
) -> list[OverlapRows]:
    if not len(pairs.left):
        return []
    a, b = local_geometries(layers, pairs.left, pairs.right)

    def work(task: slice) -> OverlapRows:
        return _two_polygons(layers, pairs.take(task), a[task], b[task], options)

    costs = CALL_COST + shapely.get_num_coordinates(a) + shapely.get_num_coordinates(b)
    return layers.pool.map(work, weighted_spans(costs, TASK_COST), "intersecting")


def geos_intersections(layers: LayerPair, pairs: UndecidedPairs) -> Geometries:
    """GEOS's intersection of pairs of polygons."""
    a, b = layers.left.main_parts.shapely(pairs.left), layers.right.main_parts.shapely(pairs.right)
    found = robust.checked_overlay(shapely.intersection, a, b, pairs.areas, pairs.area_errors)
    return checked_intersections(layers, pairs.left, pairs.right, found)


def _two_polygons(
    layers: LayerPair, pairs: UndecidedPairs, a: Geometries, b: Geometries, options: OverlapOptions
) -> OverlapRows:
    covers, real = pairs.covers.copy(), np.ones(len(a), bool)
    sides = (layers.right, pairs.right, a), (layers.left, pairs.left, b)
    for column, (layer, positions, outer) in enumerate(sides):
        maybe = covers[:, column] == MAYBE
        if maybe.any():
            rest = layer.edge_index.areas[positions[maybe]] - pairs.areas[maybe]
            k = positions[maybe]
            inner, edge = layer.main_parts.shapely(k), width_tolerance(layer.boxes[k])
            errors = 2 * pairs.area_errors[maybe] + edge * layer.edge_index.lengths[k]
            found = robust.checked_overlay(shapely.difference, inner, outer[maybe], rest, errors)
            outside = checked_intersections(layers, pairs.left[maybe], pairs.right[maybe], found)
            # All of a sliver can be noise piece by piece, so most of it must lie inside.
            inside = robust.is_noise(outside, rest) & (rest <= pairs.areas[maybe])
            covers[maybe, column] = np.where(inside, YES, NO)
        shapes, held = layer.edge_index, covers[:, column] == YES
        k = positions[held]
        real[held] &= ~too_thin(shapes.areas[k], shapes.lengths[k], shapes.boxes[k])
    relation = relation_of(covers)
    nested = real & (relation != PARTIAL)

    rest = pairs.take(relation == PARTIAL)
    a, b = a[relation == PARTIAL], b[relation == PARTIAL]
    found = robust.checked_overlay(shapely.intersection, a, b, rest.areas, rest.area_errors)
    pieces = checked_intersections(layers, rest.left, rest.right, found)
    real = ~robust.is_noise(pieces, rest.areas)
    whole = overlap_rows(pairs.left[nested], pairs.right[nested], relation[nested], 2)
    i, j = rest.left[real], rest.right[real]
    return concat_rows([whole, measured_rows(i, j, PARTIAL, pieces[real], layers.ruler, options)])


def common_parts(a: Geometries, b: Geometries) -> Geometries:
    """The highest parts of the intersection of geometries that are known to meet."""
    pieces = parts.highest(robust.attempt(shapely.intersection, a, b))
    lost = shapely.is_missing(pieces)  # they meet in less than rounding can hold
    pieces[lost] = shapely.get_point(shapely.shortest_line(a[lost], b[lost]), 0)
    return pieces


def checked_intersections(
    layers: LayerPair, left: Ints, right: Ints, found: tuple[Geometries, Mask]
) -> Geometries:
    """The geometries of a `checked_overlay` of these pairs, all of which must be right."""
    pieces, is_right = found
    if len(first := np.flatnonzero(~is_right)[:1]):
        ours, theirs = layers.left.source, layers.right.source
        raise GeometryError(
            f"{ours.name}: GEOS gives no trustworthy overlap of feature {ours.named(left[first])} "
            f"with feature {theirs.named(right[first])} of {theirs.name}. "
            "Round their coordinates a little, with set_precision()."
        )
    return pieces
