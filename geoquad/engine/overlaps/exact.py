"""The one path from candidates to overlaps.

quadtree ─ kernels ─┬─ apart, or no interior in common ─ (touching, if wanted)
                    ├─ nested ─ the inner feature is the overlap
                    ├─ crossing ─ the kernel's own rings, lines or points
                    └─ undecided polygons ─ GEOS, checked by the kernel's area
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from geoquad._arrays import Ints
from geoquad.engine.overlaps import undecided
from geoquad.engine.overlaps.collections import overlaps_by_members
from geoquad.engine.overlaps.kernels import Verdicts, candidate_pairs, run_kernels
from geoquad.engine.overlaps.points import are_points_and_polygons, points_in_polygons
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    PARTIAL,
    TOUCHES,
    WITHIN,
    OverlapOptions,
    OverlapRows,
    concat_rows,
    overlap_rows,
    relation_of,
)
from geoquad.engine.overlaps.touching import touching_polygons
from geoquad.engine.room import check_room_for_overlaps
from geoquad.geometry.overlay.predicates import CROSSING, NESTED, NO_INTERIOR, UNDECIDED
from geoquad.layer.prepare import Layers


class Exact(NamedTuple):
    found: OverlapRows  # ordered by left position, then right
    candidates: int


def exact_overlaps(
    layers: Layers, options: OverlapOptions, among: Iterable[Ints] | None = None
) -> Exact:
    """All overlaps, or those `among` some batches of `(2, k)` positions."""
    parts, candidates = [], 0
    for rows, count in _batches(layers, options, among):
        parts.append(rows)
        candidates += count
    every = concat_rows(parts)
    parts.clear()
    keys = every.left * len(layers.right) + every.right
    if (keys[1:] < keys[:-1]).any():
        take = partial(np.take, indices=np.argsort(keys))
        every = OverlapRows._make(layers.pool.for_one_pass(len(keys)).map(take, every, "sorting"))
    every = _fill_nested(layers, every, options)
    if options.min_area or options.min_width:
        small = every.size < options.min_area
        small |= 2 * every.size < options.min_width * every.perimeter
        every = every.take(~(small & (every.dimension == 2)))
    return Exact(every, candidates)


def check_room(layers: Layers, options: OverlapOptions) -> None:
    """Raise if the overlaps plainly cannot fit in memory."""
    sample = partial(overlaps_among, layers.in_the_plane(), options=replace(options, as_wkb=False))
    check_room_for_overlaps(layers, sample)


def _batches(
    layers: Layers, options: OverlapOptions, among: Iterable[Ints] | None
) -> Iterator[tuple[OverlapRows, int]]:
    """Rows, each time with the count of the candidates that they came from."""
    if among is None:
        check_room(layers, options)
    if among is not None or not are_points_and_polygons(layers):
        for left, right in candidate_pairs(layers) if among is None else among:
            yield overlaps_among(layers, left, right, options), len(left)
        return
    (left, right), unsure, candidates = points_in_polygons(layers)
    inner = CONTAINS if layers.left.dimensions.max() else WITHIN
    yield overlap_rows(left, right, inner, 0), candidates
    if unsure.size:
        yield overlaps_among(layers, unsure[0], unsure[1], options), 0


def overlaps_among(layers: Layers, left: Ints, right: Ints, options: OverlapOptions) -> OverlapRows:
    """The overlaps among some pairs, unordered. Nested ones have no figures or geometry yet."""
    mixed = layers.left.has_extra_parts[left] | layers.right.has_extra_parts[right]
    if not mixed.any():
        return _of_one_dimension(layers, left, right, options)
    of_members = OverlapOptions(touching=True, area_tolerance=options.area_tolerance)

    def compare(members: Layers, pairs: Ints) -> OverlapRows:
        return exact_overlaps(members, of_members, [pairs]).found

    return concat_rows(
        [
            _of_one_dimension(layers, left[~mixed], right[~mixed], options),
            overlaps_by_members(layers, left[mixed], right[mixed], options, compare),
        ]
    )


def _of_one_dimension(
    layers: Layers, left: Ints, right: Ints, options: OverlapOptions
) -> OverlapRows:
    """`overlaps_among`, for features that are no mixed collections."""
    use = partial(_decided, layers, options)
    done = run_kernels(
        layers, left, right, use, area_tolerance=options.area_tolerance, touching=options.touching
    )
    pairs = undecided.concat_pairs([pairs for _, pairs in done])
    by_geos = undecided.decide_with_geos(layers, pairs, options)
    result = concat_rows([rows for rows, _ in done] + by_geos)
    if not options.touching:
        return result
    key = len(layers.right)
    rest = (layers.left.dimensions[left] == 2) & (layers.right.dimensions[right] == 2)
    rest[rest] = ~np.isin(left[rest] * key + right[rest], result.left * key + result.right)
    return concat_rows([result, *touching_polygons(layers, left[rest], right[rest], options)])


def _decided(
    layers: Layers, options: OverlapOptions, found: Verdicts
) -> tuple[OverlapRows, undecided.UndecidedPairs]:
    """The overlaps that the kernels decided, and the pairs that they could not."""
    left, right, verdicts = found[:3]
    nested = np.flatnonzero(verdicts == NESTED)
    i, j, relation = left[nested], right[nested], relation_of(found.covers[nested])
    dimension = np.minimum(layers.left.dimensions[i], layers.right.dimensions[j])
    parts = [overlap_rows(i, j, relation, dimension)]

    has_piece, relation = verdicts == CROSSING, np.full(len(left), PARTIAL)
    if found.classification is None:
        has_piece |= options.touching & (verdicts == NO_INTERIOR)
        relation = np.where(verdicts == NO_INTERIOR, TOUCHES, relation_of(found.covers))
    if len(real := np.flatnonzero(has_piece[found.drawn] & ~found.is_noise)):
        which, pieces, geometry = found.drawn[real], found.pieces, None
        size = layers.ruler.sizes(pieces, real)
        perimeter = layers.ruler.lengths(pieces, real) if options.perimeters else np.nan
        if options.geometry:
            geometry, invalid = (each[real] for each in found.geometries(options.as_wkb))
            if invalid.any():  # its figures hold, and GEOS draws it
                pairs = undecided.undecided_among(found, which[invalid])
                geometry[invalid] = undecided.geos_intersections(layers, pairs)
        figures = pieces.dimensions[real], size, perimeter, geometry
        parts.append(overlap_rows(left[which], right[which], relation[which], *figures))
    unsure = np.flatnonzero(verdicts == UNDECIDED)
    return concat_rows(parts), undecided.undecided_among(found, unsure)


def _fill_nested(layers: Layers, every: OverlapRows, options: OverlapOptions) -> OverlapRows:
    """Where one feature holds the other, the overlap is the inner one."""
    covered = np.isnan(every.size) * every.relation
    for layer, positions, relation in (
        (layers.right, every.right, CONTAINS),
        (layers.left, every.left, WITHIN),
    ):
        inner = covered & relation > 0
        if not inner.any():
            continue
        # As for points in polygons, whole columns need no scatter.
        rows = slice(None) if inner.all() else np.flatnonzero(inner)
        # Of two equal features the smaller counts, whichever side it is on.
        sizes = np.fmin(every.size[rows], layers.sizes(layer, positions[rows]))
        every = every.with_values("size", rows, sizes)
        if options.geometry:
            shapes: Any = layer.main_parts
            encoded = options.as_wkb and not isinstance(shapes, np.ndarray)
            inner = shapes.as_they_are(positions[rows]) if encoded else shapes[positions[rows]]
            every = every.with_values("geometry", rows, inner)
        if options.perimeters:
            every = every.with_values("perimeter", rows, layers.perimeters(layer, positions[rows]))
    return every
