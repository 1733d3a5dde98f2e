"""Coverage, a tile at a time.

A zone goes whole to the tile that holds its lower left corner, and cover goes to each tile whose
zones reach it. A polygon that meets many tiles would draw all their cover into one, so it is cut
along the tiles instead, and its pieces are added up.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Floats, Ints, Mask
from geoquad.analysis.classes import Classes, classes_by, classes_of
from geoquad.analysis.coverage import WHOLE, coverage_result, keys_of
from geoquad.engine.faces.covered import Covered, covered
from geoquad.geometry.overlay.boolean import intersection
from geoquad.geometry.tolerance import with_margins
from geoquad.io.dataset import Column
from geoquad.layer.attribute import Attribute
from geoquad.layer.pairing import LayerPair
from geoquad.tiled import grid
from geoquad.tiled.ingest import POLYGON, ROW, boxes_of
from geoquad.tiled.merge import OWNER, sent_to, to_table, write_part
from geoquad.tiled.plan import TiledPlan, Tiling
from geoquad.tiled.scratch import Piece, save

MOST_TILES = 6  # that a polygon may meet and stay whole; one on a corner meets four


def route(table: pa.Table, tiles: Floats) -> Ints:
    vast, met = _vast(table, tiles)
    whole = np.flatnonzero(~vast)
    owner_tiles = np.stack([whole, grid.owner_tiles(boxes_of(table)[whole], tiles)])
    return np.concatenate([owner_tiles, met[:, vast[met[0]]]], axis=1)


def reach(table: pa.Table, tiles: Floats) -> Floats:
    (row, tile), vast = route(table, tiles), _vast(table, tiles)[0]
    boxes, cut = with_margins(boxes_of(table)[row]), vast[row]
    boxes[cut] = _clipped(boxes[cut], tiles[tile[cut]])
    return np.column_stack([tile, boxes])


def json_columns(plan: TiledPlan) -> set[str]:
    return set(plan.sides[0].json | plan.sides[1].json & {plan.options.settings["by"]})


def schema_of(plan: TiledPlan) -> pa.Schema:
    layers = plan.layers(plan.rows(0, []), plan.rows(1, []))
    nothing = Covered(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return _table(plan, layers, nothing, _classes(plan, layers)[1]).schema


def answer(
    path: Path, plan: TiledPlan, schema: pa.Schema, tiles: Floats, k: int, pieces: list[list[Piece]]
) -> dict[str, Any]:
    left, right = plan.rows(0, pieces[0]), plan.rows(1, pieces[1])
    layers, vast = plan.layers(left, right), _vast(left, tiles)[0]
    kinds, classes = _classes(plan, layers)
    found = covered(layers.between(layers.left.only(np.flatnonzero(~vast)), layers.right), kinds)
    rows = np.bincount(found.zone, minlength=len(left)).clip(1)
    table = _table(plan, layers, found, classes).filter(np.repeat(~vast, rows))
    result = {"parts": write_part(path, [table], schema), "owner_tiles": []}
    if not vast.any():
        return result

    which = np.flatnonzero(vast)
    windows = shapely.box(*_clipped(boxes_of(left)[which] + [-1, -1, 1, 1], tiles[k]).T)
    inside = intersection(layers.left.main_parts.shapely(which), windows)
    cut = layers.left.derived(inside)
    zone, kind, size = covered(layers.between(cut, layers.right), kinds)
    every = np.arange(len(cut))
    whole = layers.sizes(cut, every)
    size = np.where(size >= whole[zone] * WHOLE, whole[zone], size)
    # Each piece also has a row for its own size, so that full cover adds up to exactly all.
    zone, kind = np.concatenate([zone, every]), np.concatenate([kind, np.full(len(cut), -1)])
    owner = grid.owner_tiles(boxes_of(left)[which], tiles)
    sums = {
        ROW: left[ROW].take(which[zone]),
        OWNER: owner[zone],
        "size": np.concatenate([size, whole]),
        "own": kind < 0,
    }
    for values in classes.values.values():
        sums["class"] = values.pick(kind).values
    shared = save(path.with_suffix(".shared"), pa.table(sums))
    return result | {"owner_tiles": np.unique(owner).tolist(), "shared": shared}


def merge_shared(
    path: Path, plan: TiledPlan, schema: pa.Schema, k: int, own: list[Piece], shared: list[Piece]
) -> dict[str, Any]:
    """Add up the pieces of the zones that start in tile `k` and were cut."""
    sums, left = sent_to(k, shared), plan.rows(0, own)
    left = left.filter(np.isin(left[ROW].to_numpy(), sums[ROW].to_numpy()))
    layers = plan.layers(left, plan.rows(1, []))
    zone = np.searchsorted(left[ROW].to_numpy(), sums[ROW].to_numpy())
    size, is_own = sums["size"].to_numpy(), sums["own"].to_numpy(zero_copy_only=False)
    columns = {key: Attribute(Column(sums["class"])) for key in keys_of(plan.options)}
    kind, classes = classes_of(columns, len(sums), plan.sides[1].name)
    keys, group = np.unique((zone * classes.number + kind)[~is_own], return_inverse=True)
    wholes = np.bincount(zone[is_own], size[is_own], len(left))
    zone, kind = np.divmod(keys, classes.number)
    shares = np.bincount(group, size[~is_own], len(keys)) / wholes[zone]
    found = Covered(zone, kind, shares * layers.sizes(layers.left, zone))
    return {"parts": write_part(path, [_table(plan, layers, found, classes)], schema)}


def _vast(table: pa.Table, tiles: Floats) -> tuple[Mask, Ints]:
    met = grid.tiles_met(boxes_of(table), tiles)
    many = np.bincount(met[0], minlength=len(table)) > MOST_TILES
    return many & table[POLYGON].to_numpy(zero_copy_only=False), met


def _clipped(boxes: Floats, tiles: Floats) -> Floats:
    low, high = np.maximum(boxes[:, :2], tiles[..., :2]), np.minimum(boxes[:, 2:], tiles[..., 2:])
    return np.hstack([low, high])


def _classes(plan: TiledPlan, layers: LayerPair) -> tuple[Ints, Classes]:
    return classes_by(layers.right.source, keys_of(plan.options))


def _table(plan: TiledPlan, layers: LayerPair, found: Covered, classes: Classes) -> pa.Table:
    return to_table(coverage_result(layers, found, classes, plan.options), plan)


TILING = Tiling(schema_of, json_columns, route, answer, merge_shared, reach, keeps_rows=True)
