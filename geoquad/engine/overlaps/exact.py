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
from geoquad._threads import collector_paused, spans, weighted_spans
from geoquad.engine.overlaps import undecided
from geoquad.engine.overlaps.collections import add_lower_parts
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    PARTIAL,
    WITHIN,
    Found,
    Wanted,
    concat_rows,
    overlap_rows,
    relation_of,
)
from geoquad.engine.overlaps.touching import touching_polygons
from geoquad.geometry.overlay.area import CROSSING, DOUBT, NESTED, classify_pairs
from geoquad.geometry.overlay.rings import polygons_of, stitch
from geoquad.geometry.tolerance import too_thin
from geoquad.geometry.validity import is_invalid
from geoquad.index.join import pair_batches
from geoquad.layer.prepare import Layers

# A task's worth of work, in runs of edges: a few milliseconds, so that Python's part is small.
TASK_COST = 60_000


class Exact(NamedTuple):
    found: Found  # ordered by left position, then right
    candidates: int


def exact_overlaps(layers: Layers, wanted: Wanted) -> Exact:
    parts, candidates = [], 0
    with collector_paused():
        for left, right in candidate_pairs(layers):
            candidates += len(left)
            parts.append(overlaps_among(layers, left, right, wanted))
    every = concat_rows(parts)
    parts.clear()
    order = np.argsort(every.left * len(layers.right) + every.right)
    every = Found._make(layers.pool.map(partial(np.take, indices=order), every, "sorting"))
    every = _fill_nested(layers, every, wanted)
    if wanted.min_area or wanted.min_width:
        small = (every.size < wanted.min_area) | (
            2 * every.size < wanted.min_width * every.perimeter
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


def overlaps_among(layers: Layers, left: Ints, right: Ints, wanted: Wanted) -> Found:
    """The overlaps among some pairs, unordered. Nested ones are left for `_fill_nested`."""
    tasks = pair_tasks(layers, left, right)
    done = layers.pool.map(
        lambda task: _filter(layers, left[task], right[task], wanted), tasks, "overlapping"
    )
    doubts = undecided.joined([doubts for _, doubts in done])
    result = concat_rows([rows for rows, _ in done] + undecided.settle(layers, doubts, wanted))
    result = add_lower_parts(layers, left, right, result, wanted)
    if not wanted.touching:
        return result
    key = len(layers.right)
    rest = (layers.left.dimensions[left] == 2) & (layers.right.dimensions[right] == 2)
    rest[rest] = ~np.isin(left[rest] * key + right[rest], result.left * key + result.right)
    return concat_rows([result, *touching_polygons(layers, left[rest], right[rest], wanted)])


def pair_tasks(layers: Layers, left: Ints, right: Ints) -> list[slice]:
    """Cut pairs into tasks of like work. The smaller shape's size bounds the window."""
    a, b = layers.left.shapes.first_run, layers.right.shapes.first_run
    if not (a[-1] and b[-1]):
        return spans(len(left), TASK_COST)
    runs = a[left + 1] - a[left], b[right + 1] - b[right]
    return weighted_spans(4 + 4 * np.minimum(*runs) + np.maximum(*runs) / 32, TASK_COST)


def _filter(
    layers: Layers, left: Ints, right: Ints, wanted: Wanted
) -> tuple[Found, undecided.Doubts]:
    """The overlaps that the kernels can settle, and the pairs that they cannot."""
    a, b = layers.left, layers.right
    scanned = classify_pairs(a.shapes, b.shapes, left, right, speck=wanted.speck)
    verdicts = scanned.verdicts
    if a.odd.any() or b.odd.any():
        polygons = (a.dimensions[left] == 2) & (b.dimensions[right] == 2)
        verdicts[(a.odd[left] | b.odd[right]) & ~polygons] = DOUBT

    nested = np.flatnonzero(verdicts == NESTED)
    i, j, relation = left[nested], right[nested], relation_of(scanned.covers[nested])
    parts = [overlap_rows(i, j, relation, np.minimum(a.dimensions[i], b.dimensions[j]))]

    crossing = np.flatnonzero(verdicts == CROSSING)
    if len(crossing):
        pieces = stitch(a.shapes, b.shapes, left, right, scanned, crossing)
        verdicts[crossing[~pieces.done]] = DOUBT
        real = np.flatnonzero(pieces.done)
        real = real[~too_thin(pieces.areas[real], pieces.lengths[real], pieces.boxes[real])]
        which = crossing[real]
        size = layers.ruler.sizes(pieces.flat, real)
        perimeter = (
            layers.ruler.lengths(pieces.flat, real) if wanted.perimeters and len(real) else np.nan
        )
        geometry = None
        if wanted.geometry:
            polygons = polygons_of(pieces)
            # A ring may touch itself at a shared vertex. Its figures hold; GEOS redraws it.
            geometry, bad = polygons[real], is_invalid(polygons, pieces.flat)[real]
            if bad.any():
                geometry[bad] = undecided.redraw(
                    layers, undecided.among(scanned, left, right, which[bad])
                )
        parts.append(overlap_rows(left[which], right[which], PARTIAL, 2, size, perimeter, geometry))
    unsure = np.flatnonzero(verdicts == DOUBT)
    return concat_rows(parts), undecided.among(scanned, left, right, unsure)


def _fill_nested(layers: Layers, every: Found, wanted: Wanted) -> Found:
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
                every._replace(geometry=layer.bodies.take(positions)) if wanted.geometry else every
            )
        else:
            # Of two equal features the smaller counts, whichever side it is on.
            every.size[rows] = np.fmin(every.size[rows], layers.sizes(layer, positions[rows]))
            if wanted.geometry:
                every.geometry[rows] = layer.bodies[positions[rows]]
        if wanted.perimeters:
            every.perimeter[rows] = layers.perimeters(layer, positions[rows])
    return every
