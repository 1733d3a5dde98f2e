"""Sort the sources into tiles, through files. Each feature goes to just one.

A task splits its rows `FAN` ways at most, and passes repeat until each pile is one cell's. So
pieces stay large, and the work grows with the rows and not with rows times tiles.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoquad._arrays import Floats, are_finite
from geoquad._threads import ONE_THREAD, weighted_spans
from geoquad.crs.ellipsoid import geodetic_of
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair
from geoquad.options import AS_DRAWN
from geoquad.run.plans import Plan
from geoquad.tiled import grid
from geoquad.tiled.pieces import BOX, STATUS, WEIGHT, Piece, load, store, stored_boxes, stored_table
from geoquad.tiled.stream import ClusterStream

FAN = 256
MOST_CELLS = 6  # that a feature may meet and be in a cell's tile; one on a corner meets four
HEAVIEST = 1.5  # tiles' worth; a cell that has more, as at a crowd, makes several
CELL = "cell"


class Tile(NamedTuple):
    piece: Piece
    weight: float
    box: Floats  # around its features


class Tiles(NamedTuple):
    cells: Floats
    sides: list[list[Tile]]
    crs: CRS | None  # of the boxes


def tiled(stream: ClusterStream, side: int, plan: Plan) -> Tiles:
    """For a plan that needs all the features on a `side`, and of the others only their partners."""
    crs, budget, folder = stream.crs, stream.budget, stream.folder
    if crs and plan.search_radius and stream.choices.ruler.name != "planar" and not is_lonlat(crs):
        crs = geodetic_of(crs.srs)
    # For each batch, a search for the nearest costs as much as the held layer that asks.
    sifts = stream.holds_one and not (plan.horizon and len(stream.held) > stream.rows_at_once)

    def save(k: int, layers: LayerPair) -> tuple[Tile, Floats]:
        shapes = layers.distinct[k]
        rows = np.arange(len(shapes))
        if k != side and sifts:
            rows = np.unique(np.concatenate([rows[:0], *(x[k] for x in plan.partners(layers))]))
        table, boxes = (
            stored_table(shapes.source, rows),
            _places(shapes, crs, plan.search_radius)[rows],
        )
        parsed = shapes.source.geometry.parse()
        sizes = 16 * vertex_counts(parsed.coordinates, rows)
        weights = budget.weights(sizes + (table.nbytes - sizes.sum()) / max(len(rows), 1))
        added = *zip(BOX, boxes.T, strict=True), (WEIGHT, weights), (STATUS, parsed.status[rows])
        for name, values in added:
            table = table.append_column(name, pa.array(values))
        seed = int(shapes.source.row_numbers[:1].sum())
        return _stored(folder, [table])[0], grid.sample(boxes, weights, seed)

    saved = [list(stream.each(partial(save, k), "checking", k)) for k in range(len(stream.layers))]
    cells = grid.quadtree_cells(np.concatenate([sample for each in saved for _, sample in each]))
    return Tiles(cells, [_shuffled(stream, [x for x, _ in each], cells) for each in saved], crs)


def _places(shapes: IndexedLayer, crs: CRS | None, reach: float) -> Floats:
    """Boxes that meet wherever features may, and that can be grown by metres. NaN for none."""
    boxes = np.where(shapes.dimensions[:, None] >= 0, shapes.boxes, np.nan)
    if len(rows := np.flatnonzero(shapes.invalid)):  # some tests take these as they are drawn
        given = shapes.given.boxes[rows]
        boxes[rows, :2] = np.fmin(boxes[rows, :2], given[:, :2])
        boxes[rows, 2:] = np.fmax(boxes[rows, 2:], given[:, 2:])
    boxes[~are_finite(boxes)] = np.nan
    if reach and is_lonlat(crs):
        half = half_turn(crs)
        if not is_lonlat(shapes.crs):
            reprojected = (
                shapes.derived(shapes.geometries).source.shapes(AS_DRAWN, crs, ONE_THREAD).boxes
            )
            world = half * np.array([-1, -0.5, 1, 0.5])
            boxes = np.where(are_finite(reprojected)[:, None], reprojected, world) + 0 * boxes
        boxes[:, ::2] -= 2 * half * np.floor(boxes[:, :1] / (2 * half) + 0.5)
        boxes[boxes[:, 2] > half, ::2] = -half, half
    return with_margins(boxes)


def _stored(folder: Path, tables: list[pa.Table]) -> list[Tile]:
    return [
        Tile(piece, float(table[WEIGHT].to_numpy().sum()), extent_of(stored_boxes(table)))
        for piece, table in zip(store(folder, tables), tables, strict=True)
    ]


def _shuffled(stream: ClusterStream, chunks: list[Tile], cells: Floats) -> list[Tile]:
    """The rows of each tile stay in the order of the source."""
    piles, partition = (
        {range(len(cells) + 1): chunks},
        partial(_partition, stream.folder, cells, FAN),
    )
    tiles: list[Tile] = []
    while piles:
        tasks = [(run, some) for run, pile in piles.items() for some in _shares(pile)]
        piles = defaultdict(list)
        for run, tile in stream.on_workers("tiling", partition, tasks):
            (piles[run] if run else tiles).append(tile)
        for path in {piece.path for _, some in tasks for piece in some}:
            path.unlink(missing_ok=True)
    return tiles


def _shares(pile: list[Tile]) -> Iterator[list[Piece]]:
    weights = np.array([tile.weight for tile in pile])
    even = weights.sum() / max(np.ceil(weights.sum() / HEAVIEST), 1)
    for share in weighted_spans(weights, even * (1 + 1e-9)):
        yield [tile.piece for tile in pile[share]]


def _partition(
    folder: Path, cells: Floats, fan: int, task: tuple[range, list[Piece]]
) -> list[tuple[range, Tile]]:
    """Split rows that are in a run of cells among shorter runs.

    Those of one cell are joined into a finished tile, which has an empty run.
    """
    run, pieces = task
    table = load(pieces).combine_chunks()
    if CELL not in table.column_names:
        # One that meets many cells would draw all their partners to its tile, so those go last.
        row, met = grid.box_pairs(stored_boxes(table), grid.tree_of(cells))
        cell = np.zeros(len(table), np.int32)
        np.maximum.at(cell, row, met)
        cell[np.bincount(row, minlength=len(table)) > MOST_CELLS] = len(cells)
        table = table.append_column(CELL, pa.array(cell))
    if len(run) == 1:
        return [(run[:0], _stored(folder, [table])[0])]
    step = 1 if len(run) <= fan else max(int(len(run) ** 0.5), -(-len(run) // fan))
    way = (table[CELL].to_numpy() - run.start) // step
    counts, table = np.bincount(way, minlength=1), table.take(np.argsort(way, kind="stable"))
    ways, ends = np.flatnonzero(counts).tolist() or [0], np.cumsum(counts)
    stored = _stored(folder, [table[ends[k] - counts[k] : ends[k]] for k in ways])
    return [(run[k * step : (k + 1) * step], x) for k, x in zip(ways, stored, strict=True)]
