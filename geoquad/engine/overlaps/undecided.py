"""Shapely's word on the pairs that the kernels leave in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask
from geoquad._threads import weighted_spans
from geoquad.engine.overlaps.cuts import local_geometries
from geoquad.engine.overlaps.rows import (
    PARTIAL,
    TOUCHES,
    Found,
    Wanted,
    concat_rows,
    measured_rows,
    overlap_rows,
    relation_of,
)
from geoquad.errors import GeometryError
from geoquad.geometry import parts
from geoquad.geometry.overlay import robust
from geoquad.geometry.overlay.area import MAYBE, NO, YES, Scan
from geoquad.geometry.tolerance import hairline, too_thin
from geoquad.layer.prepare import Layers

INTERIORS_MEET = "T********"
CALL_COST = 60  # a call to GEOS costs about as much as this many vertices
TASK_COST = 30_000


class Doubts(NamedTuple):
    """Pairs, with what the scan learnt of them."""

    left: Ints
    right: Ints
    covers: Codes
    areas: Floats
    slacks: Floats

    def take(self, rows: Mask | slice) -> "Doubts":
        return Doubts._make(column[rows] for column in self)


def among(scanned: Scan, left: Ints, right: Ints, rows: Ints) -> Doubts:
    return Doubts(
        left[rows], right[rows], scanned.covers[rows], scanned.areas[rows], scanned.slacks[rows]
    )


def joined(several: Sequence[Doubts]) -> Doubts:
    return Doubts(*map(np.concatenate, zip(*several, strict=True)))


def settle(layers: Layers, doubts: Doubts, wanted: Wanted) -> list[Found]:
    if not len(doubts.left):
        return []
    a, b = local_geometries(layers, doubts.left, doubts.right)
    polygons = (layers.left.dimensions[doubts.left] == 2) & (
        layers.right.dimensions[doubts.right] == 2
    )

    def work(task: slice) -> Found:
        return concat_rows(
            [
                judge(layers, doubts.take(task).take(these), a[task][these], b[task][these], wanted)
                for judge, these in ((_two_polygons, polygons[task]), (_others, ~polygons[task]))
                if these.any()
            ]
        )

    costs = CALL_COST + shapely.get_num_coordinates(a) + shapely.get_num_coordinates(b)
    return layers.pool.map(work, weighted_spans(costs, TASK_COST), "intersecting")


def redraw(layers: Layers, doubts: Doubts) -> Geometries:
    """GEOS's intersection of pairs of polygons."""
    a, b = layers.left.bodies[doubts.left], layers.right.bodies[doubts.right]
    pieces, right = robust.checked_overlay(shapely.intersection, a, b, doubts.areas, doubts.slacks)
    _refuse(layers, doubts, ~right)
    return pieces


def _two_polygons(
    layers: Layers, doubts: Doubts, a: Geometries, b: Geometries, wanted: Wanted
) -> Found:
    covers, real = doubts.covers.copy(), np.ones(len(a), bool)
    whole = (layers.right, doubts.right, a), (layers.left, doubts.left, b)
    for column, (layer, positions, outer) in enumerate(whole):
        maybe = covers[:, column] == MAYBE
        if maybe.any():
            rest = layer.shapes.areas[positions[maybe]] - doubts.areas[maybe]
            k = positions[maybe]
            inner, edge = layer.bodies[k], hairline(layer.shapes.boxes[k])
            slacks = 2 * doubts.slacks[maybe] + edge * layer.shapes.lengths[k]
            outside, right = robust.checked_overlay(
                shapely.difference, inner, outer[maybe], rest, slacks
            )
            _refuse(layers, doubts.take(maybe), ~right)
            covers[maybe, column] = np.where(robust.is_noise(outside, rest), YES, NO)
        shapes, held = layer.shapes, covers[:, column] == YES
        k = positions[held]
        real[held] &= ~too_thin(shapes.areas[k], shapes.lengths[k], shapes.boxes[k])
    relation = relation_of(covers)
    nested = real & (relation != PARTIAL)

    rest = doubts.take(relation == PARTIAL)
    a, b = a[relation == PARTIAL], b[relation == PARTIAL]
    pieces, right = robust.checked_overlay(shapely.intersection, a, b, rest.areas, rest.slacks)
    _refuse(layers, rest, ~right)
    real = ~robust.is_noise(pieces, rest.areas)
    return concat_rows(
        [
            overlap_rows(doubts.left[nested], doubts.right[nested], relation[nested], 2),
            measured_rows(
                rest.left[real], rest.right[real], PARTIAL, pieces[real], layers.ruler, wanted
            ),
        ]
    )


def _others(layers: Layers, doubts: Doubts, a: Geometries, b: Geometries, wanted: Wanted) -> Found:
    """Pairs with a line or a point."""
    meet = shapely.relate_pattern(a, b, INTERIORS_MEET)
    kept = meet.copy()
    if wanted.touching:
        kept[~meet] = shapely.intersects(a[~meet], b[~meet])
    doubts, a, b, meet = doubts.take(kept), a[kept], b[kept], meet[kept]

    covers = np.zeros((len(a), 2), bool)
    sides = (layers.left.shapes, doubts.left, a), (layers.right.shapes, doubts.right, b)
    for column, ((outer, i, one), (inner, j, other)) in enumerate([sides, sides[::-1]]):
        # The boxes are those of whole features, so a local cut is never taken for all of one.
        may = meet & (outer.dimensions[i] >= inner.dimensions[j])
        may &= (outer.boxes[i, :2] <= inner.boxes[j, :2]).all(axis=1)
        may &= (outer.boxes[i, 2:] >= inner.boxes[j, 2:]).all(axis=1)
        covers[may, column] = shapely.covers(one[may], other[may])
    relation = np.where(meet, relation_of(covers), TOUCHES)
    nested = covers[:, 0] | covers[:, 1]
    i, j = doubts.left[nested], doubts.right[nested]
    dimension = np.minimum(layers.left.dimensions[i], layers.right.dimensions[j])

    rest = doubts.take(~nested)
    pieces = common_parts(a[~nested], b[~nested])
    _refuse(layers, rest, shapely.is_missing(pieces))
    return concat_rows(
        [
            overlap_rows(i, j, relation[nested], dimension),
            measured_rows(rest.left, rest.right, relation[~nested], pieces, layers.ruler, wanted),
        ]
    )


def common_parts(a: Geometries, b: Geometries) -> Geometries:
    """The highest parts of the intersection of geometries that are known to meet."""
    pieces = parts.highest(robust.attempt(shapely.intersection, a, b))
    lost = shapely.is_missing(pieces)  # they meet in less than rounding can hold
    pieces[lost] = shapely.get_point(shapely.shortest_line(a[lost], b[lost]), 0)
    return pieces


def _refuse(layers: Layers, doubts: Doubts, failed: Mask) -> None:
    if failed.any():
        left, right = layers.left.source, layers.right.source
        raise GeometryError(
            f"{left.name}: GEOS gives no trustworthy overlap of feature "
            f"{left.named(doubts.left[failed][:1])} with feature "
            f"{right.named(doubts.right[failed][:1])} of {right.name}. "
            "Round their coordinates a little, with set_precision()."
        )
