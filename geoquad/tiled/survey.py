"""Check every chunk once, find its boxes, and make the choices that go by the whole layer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad import crs as crs_
from geoquad._threads import Pool
from geoquad.errors import ReadError, warn
from geoquad.geometry import antimeridian
from geoquad.geometry.repair import repair, repair_layer
from geoquad.io.dataset import Request
from geoquad.io.files.open import blaming
from geoquad.io.wkb import from_wkb, to_wkb
from geoquad.layer import limits
from geoquad.layer.invalid import Tally, report_invalid, tally
from geoquad.layer.kinds import polygons_only
from geoquad.layer.prepare import _layers, _report_long_edges
from geoquad.layer.reproject import reproject
from geoquad.tiled import remarks
from geoquad.tiled.grid import Budget, sample
from geoquad.tiled.ingest import BOX, FOLDED, POLYGON, WKB, Chunk
from geoquad.tiled.plan import Plan
from geoquad.tiled.scratch import load, save


def survey(path: Path, plan: Plan, k: int, chunk: Chunk, budget: Budget) -> dict[str, Any]:
    """Save the chunk in the left CRS, with each feature's box as a tile will see it."""
    side, crs, pool = plan.sides[k], plan.crs, Pool(1)
    said: list[str] = []
    try:
        table = side.conformed(load([chunk.piece]))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ReadError(
            f"{chunk.name}: a column does not fit the type that it has in the other files "
            f"({error}). Give it one type in all of them."
        ) from None
    moves = crs is not None and not crs_.same(side.crs, crs)
    with remarks.collected(said):
        with blaming(chunk.name, ReadError):
            given = from_wkb(table[WKB], Request(chunk.name, path, path), chunk.first)
        source = side.source(table, given)
        if moves:
            given = reproject(source, crs, pool)
    if moves:
        wkb = to_wkb(given).cast(pa.large_binary())
        table = table.set_column(table.column_names.index(WKB), WKB, wkb)
    repair_method = repair if plan.invalid == "repair" else None
    one = repair_layer(given, repair_method=repair_method)
    extent = limits.extent(one.boxes)
    limits.check_finite(source, one.not_finite)
    if not moves:
        limits.check_lonlat(source, one.boxes, extent)
    with remarks.collected(said):
        if crs_.is_lonlat(crs):
            _report_long_edges([source], [one], crs_.half_turn(crs))
        if plan.question == "coverage" and not (plan.invalid == "raise" and one.invalid.any()):
            polygons_only(_layers([source], [one], crs, pool)[0], "coverage", lines_too=k == 0)

    dimensions = one.coordinates.dimensions
    boxes = np.where(dimensions[:, None] >= 0, one.boxes, np.nan)
    folded = boxes
    if crs_.is_lonlat(crs) and np.abs(extent[::2]).max() > crs_.half_turn(crs):
        folded = shapely.bounds(antimeridian.fold(one.geometries, boxes, crs_.half_turn(crs)))
    # Whether longitudes fold is known only when all chunks are in, so both boxes are kept.
    for prefix, each in ("", boxes), (FOLDED, folded):
        for name, values in zip(BOX, each.T, strict=True):
            table = table.append_column(prefix + name, pa.array(values))
    table = table.append_column(POLYGON, pa.array(dimensions == 2))
    weights = budget.weights(table)
    return {
        "piece": save(path, table),
        "features": len(table),
        "skipped": int((dimensions < 0).sum()),
        "tally": tally(source, given, one, plan.invalid),
        "repaired": int((one.invalid & (dimensions >= 0)).sum()),
        "extent": extent.tolist(),
        "dimensions": np.unique(dimensions).tolist(),
        "samples": [sample(each, weights, chunk.first).tolist() for each in (boxes, folded)],
        "said": said,
    }


def concluded(plan: Plan, surveys: Sequence[Sequence[dict[str, Any]]]) -> Plan:
    """The plan with its whole-layer choices, once all that the surveys found has been told."""
    every = [one for side in surveys for one in side]
    extent = limits.extent(np.array([one["extent"] for one in every]).reshape(-1, 4))
    fold = crs_.is_lonlat(plan.crs) and not antimeridian.is_one_sheet(
        extent[0], extent[2], crs_.half_turn(plan.crs)
    )
    present = sorted({each for one in surveys[0] for each in one["dimensions"]})
    plan = replace(plan, extent=tuple(extent.tolist()), fold=fold, dimensions=tuple(present))
    plan.ruler()
    tallies = [
        (side.name, [Tally(*one["tally"]) for one in found])
        for side, found in zip(plan.sides, surveys, strict=False)
    ]
    report_invalid(tallies, plan.invalid)
    for message in remarks.merged(message for one in every for message in one["said"]):
        warn(message)
    return plan
