"""The one path from candidates to overlaps.

quadtree ─ kernels ─┬─ apart, or no interior in common ─ (touching, if wanted)
                    ├─ nested ─ the inner feature is the overlap
                    ├─ crossing ─ the kernel's own rings, lines or points
                    └─ undecided polygons ─ GEOS, checked by the kernel's area
"""

from collections.abc import Iterable
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Ints, concat_columns, stable_order
from geoquad.engine.join import PairTest, join
from geoquad.engine.memory_estimate import check_overlaps_fit
from geoquad.engine.overlaps import undecided
from geoquad.engine.overlaps.collections import overlaps_by_members
from geoquad.engine.overlaps.kernels import Verdicts, run_kernels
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
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.overlay.predicates import CROSSING, NESTED, NO_INTERIOR, UNDECIDED
from geoquad.layer.pairing import LayerPair


class Exact(NamedTuple):
    found: OverlapRows  # ordered by left position, then right
    candidates: int


def exact_overlaps(
    layers: LayerPair, options: OverlapOptions, among: Iterable[Ints] | None = None
) -> Exact:
    """All overlaps, or those `among` some batches of `(2, k)` positions."""
    if among is None:
        check_result_fits(layers, options)
    inner = CONTAINS if 2 in layers.left.kinds else WITHIN

    def decide(pairs: Ints) -> OverlapRows:
        if options.as_shapely:  # objects are faster to use and to free in the order of their making
            pairs = pairs.take(stable_order(pairs[0] * len(layers.right) + pairs[1]), axis=1)
        return overlaps_among(layers, pairs[0], pairs[1], options)

    test = PairTest(decide, lambda pairs: overlap_rows(pairs[0], pairs[1], inner, 0))
    parts, candidates = [], 0
    for rows, count in join(layers, test, among):
        parts.append(rows)
        candidates += count
    every = concat_rows(parts)
    parts.clear()
    keys = every.left * len(layers.right) + every.right
    if (keys[1:] < keys[:-1]).any():
        order, pool = stable_order(keys), layers.pool.for_one_pass(len(keys))
        every = OverlapRows._make(pool.map(methodcaller("take", order), every, "sorting"))
    every = _fill_nested(layers, every, options)
    if options.min_area or options.min_width:
        small = every.size < options.min_area
        small |= 2 * every.size < options.min_width * every.perimeter
        every = every.take(~(small & (every.dimension == 2)))
    return Exact(every, candidates)


def check_result_fits(layers: LayerPair, options: OverlapOptions) -> None:
    """Raise if the overlaps plainly cannot fit in memory."""
    sample = partial(overlaps_among, layers.in_the_plane(), options=options)
    if layers.among is None:  # a tile asks for no more than fits
        check_overlaps_fit(layers, sample)


def overlaps_among(
    layers: LayerPair, left: Ints, right: Ints, options: OverlapOptions
) -> OverlapRows:
    """The overlaps among some pairs, unordered. Nested ones have no metrics or geometry yet."""
    mixed = layers.left.has_extra_parts[left] | layers.right.has_extra_parts[right]
    if not mixed.any():
        return _of_one_dimension(layers, left, right, options)
    of_members = OverlapOptions(touching=True, area_tolerance=options.area_tolerance)

    def compare(members: LayerPair, pairs: Ints) -> OverlapRows:
        return exact_overlaps(members, of_members, [pairs]).found

    plain = _of_one_dimension(layers, left[~mixed], right[~mixed], options)
    others = overlaps_by_members(layers, left[mixed], right[mixed], options, compare)
    return concat_rows([plain, others])


def _of_one_dimension(
    layers: LayerPair, left: Ints, right: Ints, options: OverlapOptions
) -> OverlapRows:
    """`overlaps_among`, for features that are no mixed collections."""
    use = partial(_decided, layers, options)
    done = run_kernels(
        layers, left, right, use, area_tolerance=options.area_tolerance, touching=options.touching
    )
    pairs = undecided.UndecidedPairs(*concat_columns(pairs for _, pairs in done))
    by_geos = undecided.decide_with_geos(layers, pairs, options)
    result = concat_rows([rows for rows, _ in done] + by_geos)
    if not options.touching:
        return result
    key = len(layers.right)
    rest = (layers.left.dimensions[left] == 2) & (layers.right.dimensions[right] == 2)
    rest[rest] = ~np.isin(left[rest] * key + right[rest], result.left * key + result.right)
    return concat_rows([result, *touching_polygons(layers, left[rest], right[rest], options)])


def _decided(
    layers: LayerPair, options: OverlapOptions, found: Verdicts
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
    if len(real := np.flatnonzero(has_piece[found.built] & ~found.is_noise)):
        which, pieces, geometry = found.built[real], found.pieces, None
        size = layers.ruler.sizes(pieces, real)
        perimeter = layers.ruler.lengths(pieces, real) if options.perimeters else np.nan
        if options.geometry:
            geometry, invalid = found.geometries(layers)
            geometry = geometry.take(real)
            if len(again := np.flatnonzero(invalid[real])):  # its metrics hold, and GEOS draws it
                pairs = undecided.undecided_among(found, which[again])
                by_geos = GeometryColumn.from_shapely(undecided.geos_intersections(layers, pairs))
                geometry = geometry.replaced(again, by_geos)
            if options.as_shapely:  # here, another thread is in a kernel while this one has the GIL
                geometry = GeometryColumn.from_shapely(geometry.shapely())
        metrics = pieces.dimensions[real], size, perimeter, geometry
        parts.append(overlap_rows(left[which], right[which], relation[which], *metrics))
    unsure = np.flatnonzero(verdicts == UNDECIDED)
    return concat_rows(parts), undecided.undecided_among(found, unsure)


def _fill_nested(layers: LayerPair, every: OverlapRows, options: OverlapOptions) -> OverlapRows:
    """Where one feature holds the other, the overlap is the inner one."""
    covered = np.isnan(every.size) * every.relation
    sides = (layers.right, every.right, CONTAINS), (layers.left, every.left, WITHIN)
    for layer, positions, relation in sides:
        inner = covered & relation > 0
        if not inner.any():
            continue
        # As for points in polygons, whole columns need no scatter.
        rows = slice(None) if inner.all() else np.flatnonzero(inner)
        # Of two equal features the smaller counts, whichever side it is on.
        sizes = np.fmin(every.size[rows], layers.sizes(layer, positions[rows]))
        every = every.with_values("size", rows, sizes)
        if options.geometry:
            shapes = layer.main_parts.take(positions[rows])
            shapes = shapes if isinstance(rows, slice) else every.geometry.replaced(rows, shapes)
            every = every._replace(geometry=shapes)
        if options.perimeters:
            every = every.with_values("perimeter", rows, layers.perimeters(layer, positions[rows]))
    return every
