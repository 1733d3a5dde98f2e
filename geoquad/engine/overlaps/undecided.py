"""Decide with GEOS the pairs of polygons that the kernels could not."""

from collections.abc import Sequence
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


def concat_pairs(several: Sequence[UndecidedPairs]) -> UndecidedPairs:
    return UndecidedPairs(*map(np.concatenate, zip(*several, strict=True)))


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
    pieces, right = robust.checked_overlay(
        shapely.intersection, a, b, pairs.areas, pairs.area_errors
    )
    _refuse(layers, pairs, ~right)
    return pieces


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
            area_errors = 2 * pairs.area_errors[maybe] + edge * layer.edge_index.lengths[k]
            outside, right = robust.checked_overlay(
                shapely.difference, inner, outer[maybe], rest, area_errors
            )
            _refuse(layers, pairs.take(maybe), ~right)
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
    pieces, right = robust.checked_overlay(shapely.intersection, a, b, rest.areas, rest.area_errors)
    _refuse(layers, rest, ~right)
    real = ~robust.is_noise(pieces, rest.areas)
    return concat_rows(
        [
            overlap_rows(pairs.left[nested], pairs.right[nested], relation[nested], 2),
            measured_rows(
                rest.left[real], rest.right[real], PARTIAL, pieces[real], layers.ruler, options
            ),
        ]
    )


def common_parts(a: Geometries, b: Geometries) -> Geometries:
    """The highest parts of the intersection of geometries that are known to meet."""
    pieces = parts.highest(robust.attempt(shapely.intersection, a, b))
    lost = shapely.is_missing(pieces)  # they meet in less than rounding can hold
    pieces[lost] = shapely.get_point(shapely.shortest_line(a[lost], b[lost]), 0)
    return pieces


def _refuse(layers: LayerPair, pairs: UndecidedPairs, failed: Mask) -> None:
    if failed.any():
        left, right = layers.left.source, layers.right.source
        raise GeometryError(
            f"{left.name}: GEOS gives no trustworthy overlap of feature "
            f"{left.named(pairs.left[failed][:1])} with feature "
            f"{right.named(pairs.right[failed][:1])} of {right.name}. "
            "Round their coordinates a little, with set_precision()."
        )
