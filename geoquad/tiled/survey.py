"""Inspect every chunk once, and find its features' boxes."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geoquad._arrays import Floats
from geoquad.crs.identify import half_turn, is_lonlat, same_crs
from geoquad.errors import ReadError
from geoquad.layer.pairing import report_on, window_for
from geoquad.layer.validate import wrapped
from geoquad.tiled.grid import Budget, sample
from geoquad.tiled.ingest import BOX, POLYGON, RETAINED, WKB, WRAPPED, Chunk
from geoquad.tiled.plan import TiledPlan
from geoquad.tiled.scratch import load, save


def survey(
    path: Path, plan: TiledPlan, k: int, chunk: Chunk, budget: Budget, left_extent: Floats
) -> dict[str, Any]:
    """Save the chunk in the left CRS, with each feature's box as a tile will see it."""
    side, crs = plan.sides[k], plan.crs
    try:
        table = side.conformed(load([chunk.piece]))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ReadError(
            f"{chunk.name}: a column does not fit the type that it has in the other files "
            f"({error}). Give it one type in all of them."
        ) from None
    options = plan.options
    layer = side.layer(table, chunk, options.rules.skips_impossible)
    window = window_for(side.crs, crs, left_extent, options)
    shapes = layer.shapes(options.rules, crs, options.pool, window)
    if k and not same_crs(side.crs, crs):
        retained = np.ones(len(layer)) if shapes.retained is None else shapes.retained
        table = table.append_column(RETAINED, pa.array(retained))
    table = table.set_column(table.column_names.index(WKB), WKB, shapes.given.wkb())

    dimensions, extent = shapes.dimensions, shapes.extent
    wrapped_boxes = boxes = np.where(dimensions[:, None] >= 0, shapes.boxes, np.nan)
    if is_lonlat(crs) and half_turn(crs) < np.abs(extent[::2]).max() < 3 * half_turn(crs):
        wrapped_boxes = wrapped(shapes, options.rules).boxes
    # Whether longitudes wrap is known only when all chunks are in, so both boxes are kept.
    for prefix, each in ("", boxes), (WRAPPED, wrapped_boxes):
        for name, values in zip(BOX, each.T, strict=True):
            table = table.append_column(prefix + name, pa.array(values))
    table = table.append_column(POLYGON, pa.array(dimensions == 2))
    weights = budget.weights(table)
    return {
        "piece": save(path, table),
        "faults": [*report_on(shapes, k, options).faults.counts.items()],
        "extent": extent.tolist(),
        "dimensions": sorted(shapes.kinds),
        "samples": [sample(each, weights, chunk.first).tolist() for each in (boxes, wrapped_boxes)],
    }
