"""A tiled run, stage by stage. This process reads the sources and writes the output."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geoquad import __version__
from geoquad._arrays import Floats, Ints
from geoquad._threads import Pool
from geoquad.crs.range import extent_of
from geoquad.errors import WriteError, counted, first_few, warn
from geoquad.io import registry
from geoquad.io.files.atomic import check_place, located
from geoquad.io.files.open import spelled
from geoquad.io.metadata import BECAME_JSON
from geoquad.io.scan import Scan
from geoquad.io.tally import Count
from geoquad.layer.open import Source, checked, labelled
from geoquad.layer.pairing import Facts, choose
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.run.deliver import Description, describe
from geoquad.tiled import grid
from geoquad.tiled.cluster import Cluster, cluster_of
from geoquad.tiled.ingest import BOX, POLYGON, WRAPPED, Chunk, boxes_of, read_side
from geoquad.tiled.merge import described, json_columns, publish
from geoquad.tiled.partition import placed, shuffle
from geoquad.tiled.plan import Reach, Route, TiledPlan, Tiling
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, Stored, load, run_folder, scratch_for
from geoquad.tiled.survey import survey


@dataclass(frozen=True)
class Running:
    """Where a run works and writes. None of it changes the rows."""

    output: Any
    overwrite: bool
    client: Any
    workers: Any
    memory_limit: Any
    tile_size: int | None
    progress: bool | None
    threads: int  # for each tile


def run(given: Sequence[Source], tiling: Tiling, options: Options, how: Running) -> dict[str, Any]:
    output, options = _checked_output(how, given), replace(options, pool=Pool(how.threads))
    with (
        closing(Progress(how.progress)) as progress,
        cluster_of(how.client, how.workers, how.memory_limit, progress) as cluster,
        scratch_for(output) as scratch,
    ):
        plan, chunks, content = _read(given, tiling, options, scratch, progress)
        budget = grid.Budget.of(cluster.memory(), how.tile_size)
        folder = run_folder(scratch, _digest(plan, content, budget, scratch))
        surveys: list[list[dict[str, Any]]] = []
        for k, side in enumerate(chunks):
            extent = _extent(surveys[0] if k else [])
            tasks = [
                (folder / f"survey-{k}-{n}.parquet", (plan, k, x, budget, extent))
                for n, x in enumerate(side)
            ]
            surveys.append(cluster.run("checking", survey, tasks))
        for file in scratch.glob("read-*"):
            file.unlink()
        progress.close()
        plan, description = _concluded(plan, surveys)
        every = [one for side in surveys for one in side]
        samples = [np.reshape(one["samples"][plan.wraps], (-1, 3)) for one in every]
        tiles = Stored(folder / "tiles", grid.split(np.concatenate([np.empty((0, 3)), *samples])))
        surveyed = [[Piece(*one["piece"]) for one in side] for side in surveys]
        schema = tiling.schema(plan)
        if json := json_columns(schema, plan):
            columns = f"{counted(len(json), 'column')} ({first_few(json)})"
            warn(f"{spelled(how.output)}: {BECAME_JSON} in {columns}.")
        answers = _answers(cluster, folder, plan, schema, tiles, surveyed)
        parts = [Piece(*part) for one in answers for part in one["parts"]]
        counts = {name: sum(one.get(name, 0) for one in answers) for name in tiling.totals}
        counts |= {"rows": sum(part.rows for part in parts), "tiles": len(tiles)}
        counts = description | counts
        publish(parts, described(schema, plan, counts), output, how.overwrite, scratch, progress)
    return counts


def _checked_output(how: Running, given: Sequence[Source]) -> Path:
    name = spelled(how.output)
    if registry.by_suffix(Path(name)) is not registry.PARQUET:
        raise WriteError(
            f"{name}: a tiled run writes GeoParquet. Name a file that ends in .parquet."
        )
    inputs = [x for each in given for x in (each.paths if isinstance(each, Scan) else [each])]
    check_place(name, inputs=inputs, overwrite=how.overwrite)
    if any(
        isinstance(one, str | os.PathLike) and located(one) in located(name).parents
        for one in inputs
    ):
        raise WriteError(f"{name}: it is in a folder that is an input. Write it somewhere else.")
    return located(name)


def _read(
    given: Sequence[Source], tiling: Tiling, options: Options, scratch: Path, progress: Progress
) -> tuple[TiledPlan, list[list[Chunk]], list[str]]:
    read = (read_side(given, k, options, scratch, progress) for k in range(len(given)))
    sides, chunks, content = zip(*read, strict=True)
    layers = checked([side.layer(side.no_rows()) for side in sides], options)
    layers = [layers[0], layers[1] if layers[1:] else labelled(layers[0], 1, options)]
    for layer, names in zip(layers, options.uses, strict=True):
        for name in filter(None, names):
            layer.attribute(name)
    both = zip((sides[0], sides[-1]), layers, strict=True)
    sides = tuple(replace(side, id=one.id, columns=one.columns) for side, one in both)
    return TiledPlan(tiling, options, sides, len(given) == 1), list(chunks), list(content)


def _extent(surveys: Sequence[dict[str, Any]]) -> Floats:
    return extent_of(np.array([one["extent"] for one in surveys]).reshape(-1, 4))


def _concluded(
    plan: TiledPlan, surveys: Sequence[Sequence[dict[str, Any]]]
) -> tuple[TiledPlan, Description]:
    """Raise or warn of what the surveys found, and make the choices for the whole layers."""
    report, facts, options = Report(), Facts(), plan.options
    for k, side in enumerate(surveys):
        for one in side:
            facts.learn(k, one["dimensions"])
            for kind, count in one["faults"]:
                report.faults.count(tuple(kind), Count(*count))
    layers, names = [x.layer(x.no_rows()) for x in plan.sides], [x.name for x in plan.sides]
    report.refuse(names, options.question)
    choices = choose(layers[0], _extent([one for side in surveys for one in side]), facts, options)
    report.warn(names, options.question)
    return replace(plan, choices=choices), describe(layers, choices.ruler.name, report, options)


def _digest(plan: TiledPlan, content: list[str], budget: grid.Budget, scratch: Path) -> str:
    """Of all that a tile depends on. It hashes the sources' content, as file times can mislead."""
    sides = [
        (
            x.name,
            x.crs and x.crs.to_wkt(),
            x.id,
            x.columns,
            x.index_name,
            x.geometry_name,
            str(x.schema),
        )
        for x in plan.sides
    ]
    facts = plan, sides, content, budget, scratch, __version__
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _answers(
    cluster: Cluster,
    folder: Path,
    plan: TiledPlan,
    schema: pa.Schema,
    tiles: Stored,
    surveyed: list[list[Piece]],
) -> list[dict[str, Any]]:
    question, wraps = plan.tiling, plan.wraps
    left = right = shuffle(cluster, folder / "left", surveyed[0], question.route, tiles, wraps)
    if not plan.alone:
        route: Route = question.route
        if question.reach:
            tasks = [
                (folder / f"reach-{n}", (question.reach, piece, tiles, wraps))
                for n, piece in enumerate(surveyed[0])
            ]
            reaches = [row for rows in cluster.run("tiling", _reach, tasks) for row in rows]
            around = Stored(folder / "reaches", _around(np.reshape(reaches, (-1, 5))))
            route = partial(_within_reach, around)
        right = shuffle(cluster, folder / "right", surveyed[1], route, tiles, wraps)

    busy = [k for k in range(len(tiles)) if left[k] and (right[k] or question.keeps_rows)]
    answers = cluster.run(
        "answering",
        question.answer,
        [
            (folder / f"answer-{k}.parquet", (plan, schema, tiles, k, [left[k], right[k]]))
            for k in busy
        ],
    )
    sent = defaultdict(list)
    for one in answers:
        for owner in one["owner_tiles"]:
            sent[owner].append(Piece(*one["shared"]))
    return answers + cluster.run(
        "joining tiles",
        question.merge_shared,
        [(folder / f"settle-{k}.parquet", (plan, schema, k, left[k], sent[k])) for k in sent],
    )


def _reach(path: Path, reach: Reach, piece: Piece, tiles: Floats, wraps: bool) -> Any:
    table = placed(load([piece], [*BOX, *(WRAPPED + name for name in BOX), POLYGON]), wraps)
    return _around(reach(table, tiles)).tolist()


def _around(rows: Floats) -> Floats:
    """From rows of a tile and a box, one row for each tile, with the box around its boxes."""
    groups = pd.DataFrame(rows).dropna().groupby(0, as_index=False)
    return np.asarray(groups.agg({1: "min", 2: "min", 3: "max", 4: "max"}), float)


def _within_reach(stored: Stored, table: pa.Table, tiles: Floats) -> Ints:
    reaches = stored.load()
    row, which = grid.tiles_met(boxes_of(table), reaches[:, 1:])
    return np.stack([row, reaches[which, 0].astype(np.int64)])
