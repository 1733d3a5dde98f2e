"""Overlaps, a tile at a time.

A feature goes to every tile that its box meets. A pair belongs to the one tile that holds the
lower left corner of what their boxes share, which is a tile that has them both.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geoquad._arrays import Floats, Ints, Mask
from geoquad._threads import weighted_spans
from geoquad.analysis.overlaps import largest, overlap_options, overlap_result, tied_for_largest
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapRows, concat_rows, no_rows, overlap_rows
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.pairing import LayerPair
from geoquad.tiled import grid
from geoquad.tiled.ingest import ROW, boxes_of
from geoquad.tiled.merge import OWNER, sent_to, to_table, write_part
from geoquad.tiled.plan import TiledPlan, Tiling
from geoquad.tiled.scratch import Piece, save

BLOCK_BYTES = 60e6  # about what the rows that are built at one time may take
PAIR_BYTES, VERTEX_BYTES = 400, 24
RANKS = [f"geoquad:{name}" for name in OverlapRows._fields[:5]]


def route(table: pa.Table, tiles: Floats) -> Ints:
    return grid.tiles_met(with_margins(boxes_of(table)), tiles)


def schema_of(plan: TiledPlan) -> pa.Schema:
    layers = plan.layers(plan.rows(0, []), plan.rows(1, []))
    return _table(plan, layers, no_rows()).schema


def json_columns(plan: TiledPlan) -> set[str]:
    sides = dict(zip(("left", "right"), plan.sides, strict=True))
    carried = {f"{name}_{word}" for word, side in sides.items() for name in side.json}
    return carried | {f"{word}_id" for word, side in sides.items() if side.id in side.json}


def answer(
    path: Path, plan: TiledPlan, schema: pa.Schema, tiles: Floats, k: int, pieces: list[list[Piece]]
) -> dict[str, Any]:
    left = plan.rows(0, pieces[0])
    right = left if plan.alone else plan.rows(1, pieces[1])
    layers, boxes = plan.layers(left, right), [with_margins(boxes_of(x)) for x in (left, right)]

    def ours(i: Ints, j: Ints) -> Mask:
        return grid.holds(tiles[k], np.maximum(boxes[0][i, :2], boxes[1][j, :2]))

    row_bytes = sum(
        x.select(side.schema.names).nbytes / max(len(x), 1)
        for x, side in zip((left, right), plan.sides, strict=True)
    )
    vertices = (
        vertex_counts(layers.left.coordinates),
        vertex_counts(layers.right.coordinates),
    )
    costs, partners, candidates = np.zeros(len(left)), np.zeros(len(right), bool), 0
    for pairs in candidate_pairs(layers):
        i, j = pairs[:, ours(*pairs)]
        cost = PAIR_BYTES + row_bytes + VERTEX_BYTES * np.minimum(vertices[0][i], vertices[1][j])
        costs += np.bincount(i, cost, len(left))
        partners[j] = True
        candidates += len(i)
    blocks = (x.take(ours(x.left, x.right)) for x in _blocks(layers, plan, costs, partners))
    if plan.options.settings["keep"] == "all":
        parts = write_part(path, (_table(plan, layers, found) for found in blocks), schema)
        return {"parts": parts, "candidates": candidates, "owner_tiles": []}

    best = no_rows()
    for found in blocks:
        best = _contenders(concat_rows([best, found, *[found.swapped()] * plan.alone]))
    inside = grid.holds(tiles[k], boxes[0][:, :2]) & grid.holds(tiles[k], boxes[0][:, 2:])
    parts = write_part(path, [_table(plan, layers, largest(best.take(inside[best.left])))], schema)
    # A feature that reaches into other tiles may have a larger overlap there.
    best = best.take(~inside[best.left])
    table = _table(plan, layers, best).cast(schema)
    owner = grid.owner_tiles(boxes[0][best.left], tiles)
    ranks = left[ROW].take(best.left), right[ROW].take(best.right), *map(pa.array, best[2:5])
    for name, values in zip([*RANKS, OWNER], [*ranks, pa.array(owner)], strict=True):
        table = table.append_column(name, values)
    shared = save(path.with_suffix(".shared"), table)
    owner_tiles = np.unique(owner).tolist()
    return {"parts": parts, "candidates": candidates, "owner_tiles": owner_tiles, "shared": shared}


def merge_shared(
    path: Path, plan: TiledPlan, schema: pa.Schema, k: int, own: list[Piece], shared: list[Piece]
) -> dict[str, Any]:
    """Choose the largest overlap of each feature that starts in tile `k` and reaches past it."""
    table = sent_to(k, shared)
    left, right, relation, dimension, size = (table[name].to_numpy() for name in RANKS)
    rows = np.arange(len(table))  # in the place of the perimeters, to learn which rows win
    won = largest(overlap_rows(left, right, relation, dimension, size, rows)).perimeter.astype(int)
    return {"parts": write_part(path, [table.take(won).select(schema.names)], schema)}


def _blocks(
    layers: LayerPair, plan: TiledPlan, costs: Floats, partners: Mask
) -> Iterator[OverlapRows]:
    """The overlaps of a few left features at a time, since a crowd has pairs by the million."""
    others, options = np.flatnonzero(partners), overlap_options(plan.options)
    for span in weighted_spans(costs, BLOCK_BYTES):
        block = span.start + np.flatnonzero(costs[span])
        if not len(block):
            continue
        later = others
        if layers.alone:
            within = np.union1d(block, others[(span.start <= others) & (others < span.stop)])
            yield exact_overlaps(layers.between(layers.left.only(within)), options).found
            later = others[others >= span.stop]
        if len(later):
            some = layers.between(layers.left.only(block), layers.right.only(later))
            yield exact_overlaps(some, options).found


def _contenders(found: OverlapRows) -> OverlapRows:
    """The rows that can still be the largest: those tied for it, unless behind one as large."""
    found = found.take(tied_for_largest(found))
    found = found.take(np.lexsort((found.right, -found.size, found.left)))
    keys = found.right - found.left * (found.right.max(initial=0) + 1)
    return found.take(keys == np.minimum.accumulate(keys))


def _table(plan: TiledPlan, layers: LayerPair, found: OverlapRows) -> pa.Table:
    return to_table(overlap_result(layers, found, plan.options), plan)


TILING = Tiling(schema_of, json_columns, route, answer, merge_shared, totals=("candidates",))
