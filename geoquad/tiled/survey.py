"""Inspect every chunk once, and find its features' boxes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Floats
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.errors import ReadError
from geoquad.geometry import antimeridian
from geoquad.io.files.open import blaming
from geoquad.io.wkb import from_wkb, to_wkb
from geoquad.layer.findings import MOST_IDS, Finding
from geoquad.layer.inspect import changes_features, inspect
from geoquad.layer.move import target_of
from geoquad.tiled.grid import Budget, sample
from geoquad.tiled.ingest import BOX, FOLDED, KEPT, POLYGON, WKB, Chunk
from geoquad.tiled.plan import Plan
from geoquad.tiled.scratch import load, save


def survey(
    path: Path, plan: Plan, k: int, chunk: Chunk, budget: Budget, left_extent: Floats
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
    unreadable: dict[int, str] = {}
    refuse = unreadable.__setitem__ if plan.options.skips_impossible else None
    with blaming(chunk.name, ReadError):
        geometries, closed = from_wkb(table[WKB], chunk.first, refuse)
    source, target = (
        replace(side.source(table, geometries), unreadable=unreadable),
        target_of(side.crs, crs, left_extent.copy, plan.options),
    )
    given, one, extent, findings, kept = inspect(source, slice(0, None), k, target, plan.options)
    if len(rows := chunk.first + np.flatnonzero(closed)):
        findings.append(Finding("open ring", k, len(rows), [*map(str, rows[:MOST_IDS])]))
    if kept is not None:
        table = table.append_column(KEPT, pa.array(kept))
    if changes_features(target, plan.options):
        wkb = to_wkb(given).cast(pa.large_binary())
        table = table.set_column(table.column_names.index(WKB), WKB, wkb)

    dimensions = one.dimensions
    folded = boxes = np.where(dimensions[:, None] >= 0, one.boxes, np.nan)
    if is_lonlat(crs) and half_turn(crs) < np.abs(extent[::2]).max() < 3 * half_turn(crs):
        folded = shapely.bounds(antimeridian.wrap(one.geometries, boxes, half_turn(crs)))
    # Whether longitudes fold is known only when all chunks are in, so both boxes are kept.
    for prefix, each in ("", boxes), (FOLDED, folded):
        for name, values in zip(BOX, each.T, strict=True):
            table = table.append_column(prefix + name, pa.array(values))
    table = table.append_column(POLYGON, pa.array(dimensions == 2))
    weights = budget.weights(table)
    return {
        "piece": save(path, table),
        "findings": findings,
        "extent": extent.tolist(),
        "dimensions": np.unique(dimensions).tolist(),
        "samples": [sample(each, weights, chunk.first).tolist() for each in (boxes, folded)],
    }
