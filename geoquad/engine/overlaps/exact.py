"""The one path from candidates to overlaps.

quadtree ─ scan ─┬─ apart, or no area ─ (touching, if wanted)
                 ├─ nested ─ the inner feature is the overlap
                 ├─ crossing ─ stitch, checked by the scan's area and by Shapely
                 └─ in doubt ─ Shapely, checked by the scan's area
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Ints
from geoquad._threads import spans, weighted_spans
from geoquad.engine.overlaps import undecided
from geoquad.engine.overlaps.collections import add_lower_parts
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    PARTIAL,
    WITHIN,
    OverlapOptions,
    OverlapRows,
    concat_rows,
    overlap_rows,
    relation_of,
)
from geoquad.engine.overlaps.touching import touching_polygons
from geoquad.geometry.overlay.area import CROSSING, NESTED, UNDECIDED, classify_pairs
from geoquad.geometry.overlay.rings import intersection_rings, polygons_of
from geoquad.geometry.tolerance import too_thin
from geoquad.geometry.validity import is_invalid
from geoquad.index.join import pair_batches
from geoquad.layer.prepare import Layers

# A task's worth of work, in runs of edges: a few milliseconds, so that Python's part is small.
TASK_COST = 60_000


class Exact(NamedTuple):
    found: OverlapRows  # ordered by left position, then right
    candidates: int


def exact_overlaps(layers: Layers, options: OverlapOptions) -> Exact:
    parts, candidates = [], 0
    for left, right in candidate_pairs(layers):
        candidates += len(left)
        parts.append(overlaps_among(layers, left, right, options))
    every = concat_rows(parts)
    parts.clear()
    order = np.argsort(every.left * len(layers.right) + every.right)
    every = OverlapRows._make(layers.pool.map(partial(np.take, indices=order), every, "sorting"))
    every = _fill_nested(layers, every, options)
    if options.min_area or options.min_width:
        small = (every.size < options.min_area) | (
            2 * every.size < options.min_width * every.perimeter
        )
        every = every.take(~(small & (every.dimension == 2)))
    return Exact(every, candidates)


def candidate_pairs(layers: Layers) -> Iterator[Ints]:
    """Batches of `(2, k)` positions of features whose boxes meet."""
    trees = [layer.tree for layer in layers.distinct]
    if layers.alone:
        yield from pair_batches(trees[0], None, layers.pool)
    elif len(layers.left) >= len(layers.right):  # the larger tree is the one that is shared out
        yield from pair_batches(trees[0], trees[1], layers.pool)
    else:
        yield from (batch[::-1] for batch in pair_batches(trees[1], trees[0], layers.pool))


def overlaps_among(layers: Layers, left: Ints, right: Ints, options: OverlapOptions) -> OverlapRows:
    """The overlaps among some pairs, unordered. Nested ones are left for `_fill_nested`."""
    tasks = pair_tasks(layers, left, right)
    done = layers.pool.map(
        lambda task: _filter(layers, left[task], right[task], options), tasks, "overlapping"
    )
    pairs = undecided.concat_pairs([pairs for _, pairs in done])
    result = concat_rows(
        [rows for rows, _ in done] + undecided.decide_with_geos(layers, pairs, options)
    )
    result = add_lower_parts(layers, left, right, result, options)
    if not options.touching:
        return result
    key = len(layers.right)
    rest = (layers.left.dimensions[left] == 2) & (layers.right.dimensions[right] == 2)
    rest[rest] = ~np.isin(left[rest] * key + right[rest], result.left * key + result.right)
    return concat_rows([result, *touching_polygons(layers, left[rest], right[rest], options)])


def pair_tasks(layers: Layers, left: Ints, right: Ints) -> list[slice]:
    """Cut pairs into tasks of like work. The smaller shape's size bounds the window."""
    a, b = layers.left.edge_index.first_run, layers.right.edge_index.first_run
    if not (a[-1] and b[-1]):
        return spans(len(left), TASK_COST)
    runs = a[left + 1] - a[left], b[right + 1] - b[right]
    return weighted_spans(4 + 4 * np.minimum(*runs) + np.maximum(*runs) / 32, TASK_COST)


def _filter(
    layers: Layers, left: Ints, right: Ints, options: OverlapOptions
) -> tuple[OverlapRows, undecided.UndecidedPairs]:
    """The overlaps that the kernels can settle, and the pairs that they cannot."""
    a, b = layers.left, layers.right
    classified = classify_pairs(
        a.edge_index, b.edge_index, left, right, area_tolerance=options.area_tolerance
    )
    verdicts = classified.verdicts
    if a.has_extra_parts.any() or b.has_extra_parts.any():
        polygons = (a.dimensions[left] == 2) & (b.dimensions[right] == 2)
        verdicts[(a.has_extra_parts[left] | b.has_extra_parts[right]) & ~polygons] = UNDECIDED

    nested = np.flatnonzero(verdicts == NESTED)
    i, j, relation = left[nested], right[nested], relation_of(classified.covers[nested])
    parts = [overlap_rows(i, j, relation, np.minimum(a.dimensions[i], b.dimensions[j]))]

    crossing = np.flatnonzero(verdicts == CROSSING)
    if len(crossing):
        pieces = intersection_rings(a.edge_index, b.edge_index, left, right, classified, crossing)
        verdicts[crossing[~pieces.done]] = UNDECIDED
        real = np.flatnonzero(pieces.done)
        real = real[~too_thin(pieces.areas[real], pieces.lengths[real], pieces.boxes[real])]
        which = crossing[real]
        size = layers.ruler.sizes(pieces.coordinates, real)
        perimeter = (
            layers.ruler.lengths(pieces.coordinates, real)
            if options.perimeters and len(real)
            else np.nan
        )
        geometry = None
        if options.geometry:
            polygons = polygons_of(pieces)
            # A ring may touch itself at a shared vertex. Its figures hold; GEOS redraws it.
            geometry, bad = polygons[real], is_invalid(polygons, pieces.coordinates)[real]
            if bad.any():
                geometry[bad] = undecided.geos_intersections(
                    layers, undecided.undecided_among(classified, left, right, which[bad])
                )
        parts.append(overlap_rows(left[which], right[which], PARTIAL, 2, size, perimeter, geometry))
    unsure = np.flatnonzero(verdicts == UNDECIDED)
    return concat_rows(parts), undecided.undecided_among(classified, left, right, unsure)


def _fill_nested(layers: Layers, every: OverlapRows, options: OverlapOptions) -> OverlapRows:
    """Where one feature holds the other, the overlap is the inner one."""
    covered = np.isnan(every.size) * every.relation

    for layer, positions, relation in (
        (layers.right, every.right, CONTAINS),
        (layers.left, every.left, WITHIN),
    ):
        rows = np.flatnonzero(covered & relation)
        if len(rows) == len(covered):  # as for points in polygons: whole columns, with no scatter
            every = every._replace(size=np.fmin(every.size, layers.sizes(layer, positions)))
            every = (
                every._replace(geometry=layer.main_parts.take(positions))
                if options.geometry
                else every
            )
        else:
            # Of two equal features the smaller counts, whichever side it is on.
            every.size[rows] = np.fmin(every.size[rows], layers.sizes(layer, positions[rows]))
            if options.geometry:
                every.geometry[rows] = layer.main_parts[positions[rows]]
        if options.perimeters:
            every.perimeter[rows] = layers.perimeters(layer, positions[rows])
    return every
