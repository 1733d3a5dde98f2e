"""A tiled run, stage by stage. This process reads the sources and writes the output."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad.errors import WriteError, counted, first_few, warn
from geoquad.io import registry
from geoquad.io.files.atomic import check_place, located
from geoquad.io.files.open import spelled
from geoquad.io.metadata import BECAME_JSON
from geoquad.layer.source import Given, as_sides, check_crs, is_path, title_of
from geoquad.options import Options
from geoquad.tiled import grid
from geoquad.tiled.cluster import Cluster, cluster_of
from geoquad.tiled.coverage import around, reach
from geoquad.tiled.ingest import Chunk, read_side
from geoquad.tiled.merge import described, json_columns, publish
from geoquad.tiled.overlaps import route
from geoquad.tiled.partition import deal
from geoquad.tiled.plan import Plan
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, Stored, run_folder, scratch_for
from geoquad.tiled.survey import concluded, survey

zones, pairs = (import_module(f"geoquad.tiled.{name}") for name in ("coverage", "overlaps"))
ROLES = {"overlaps": ("left", "right"), "coverage": ("zones", "cover")}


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


def run(given: Sequence[Given], plan: Plan, options: Options, how: Running) -> dict[str, Any]:
    output = _checked_output(how, given)
    with (
        closing(Progress(how.progress)) as progress,
        cluster_of(how.client, how.workers, how.memory_limit, progress) as cluster,
        scratch_for(output) as scratch,
    ):
        plan, chunks, content = _read(given, plan, options, scratch, progress)
        budget = grid.Budget.of(cluster.memory(), how.tile_size)
        folder = run_folder(scratch, _digest(plan, content, budget, scratch))
        surveys = [
            cluster.run(
                "checking",
                survey,
                [
                    (folder / f"survey-{k}-{n}.parquet", (plan, k, x, budget))
                    for n, x in enumerate(side)
                ],
            )
            for k, side in enumerate(chunks)
        ]
        for file in scratch.glob("read-*"):
            file.unlink()
        progress.close()
        plan, every = concluded(plan, surveys), [one for side in surveys for one in side]
        samples = [np.reshape(one["samples"][plan.fold], (-1, 3)) for one in every]
        tiles = Stored(folder / "tiles", grid.split(np.concatenate([np.empty((0, 3)), *samples])))
        surveyed = [[Piece(*one["piece"]) for one in side] for side in surveys]
        schema = (zones if plan.question == "coverage" else pairs).schema_of(plan)
        if json := json_columns(schema, plan):
            columns = f"{counted(len(json), 'column')} ({first_few(json)})"
            warn(f"{spelled(how.output)}: {BECAME_JSON} in {columns}.")
        answers = _answers(cluster, folder, plan, schema, tiles, surveyed)
        parts = [Piece(*part) for one in answers for part in one["parts"]]
        counts = _counts(plan, every, answers) | {"tiles": len(tiles)}
        publish(parts, described(schema, plan, counts), output, how.overwrite, scratch, progress)
    return counts


def _checked_output(how: Running, given: Sequence[Given]) -> Path:
    name = spelled(how.output)
    if registry.by_suffix(Path(name)) is not registry.PARQUET:
        raise WriteError(
            f"{name}: a tiled run writes GeoParquet. Name a file that ends in .parquet."
        )
    check_place(name, inputs=given, overwrite=how.overwrite)
    if any(is_path(one) and located(one) in located(name).parents for one in given):
        raise WriteError(f"{name}: it is in a folder that is an input. Write it somewhere else.")
    return located(name)


def _read(
    given: Sequence[Given], plan: Plan, options: Options, scratch: Path, progress: Progress
) -> tuple[Plan, list[list[Chunk]], list[str]]:
    sides, chunks, content = zip(
        *(
            read_side(one, k, title_of(k, given, ROLES[plan.question]), options, scratch, progress)
            for k, one in enumerate(given)
        ),
        strict=True,
    )
    sources = [side.source(side.no_rows()) for side in sides]
    check_crs(sources, options)
    if plan.by is not None:
        sources[-1].column(plan.by)
    both = zip((sides[0], sides[-1]), as_sides(sources, options), strict=True)
    plan = replace(
        plan,
        sides=tuple(replace(side, id=one.id, columns=one.columns) for side, one in both),
        alone=len(given) == 1,
        measure=options.measure,
        invalid=options.invalid,
    )
    return plan, list(chunks), list(content)


def _digest(plan: Plan, content: list[str], budget: grid.Budget, scratch: Path) -> str:
    """Of all that a tile depends on. It goes by the sources' content, as file times can mislead."""
    from importlib.metadata import version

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
    facts = plan, sides, content, budget, scratch, version("geoquad")
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _answers(
    cluster: Cluster,
    folder: Path,
    plan: Plan,
    schema: Any,
    tiles: Stored,
    surveyed: list[list[Piece]],
) -> list[dict[str, Any]]:
    question = zones if plan.question == "coverage" else pairs
    left = right = deal(cluster, folder / "left", surveyed[0], question.route, tiles, plan.fold)
    if not plan.alone:
        right_route: Any = route
        if question is zones:
            tasks = [
                (folder / f"reach-{n}", (x, tiles, plan.fold)) for n, x in enumerate(surveyed[0])
            ]
            reaches = [row for rows in cluster.run("tiling", reach, tasks) for row in rows]
            boxes = around(np.reshape(reaches, (-1, 5)))
            right_route = partial(_within_reach, Stored(folder / "reaches", boxes))
        right = deal(cluster, folder / "right", surveyed[1], right_route, tiles, plan.fold)

    busy = [k for k in range(len(tiles)) if left[k] and (right[k] or question is zones)]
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
        for home in one["homes"]:
            sent[home].append(Piece(*one["shared"]))
    return answers + cluster.run(
        "joining tiles",
        question.merge_shared,
        [(folder / f"settle-{k}.parquet", (plan, schema, k, left[k], sent[k])) for k in sent],
    )


def _within_reach(stored: Stored, table: Any, tiles: Floats) -> Ints:
    reaches = stored.load()
    row, which = route(table, reaches[:, 1:])
    return np.stack([row, reaches[which, 0].astype(np.int64)])


def _counts(
    plan: Plan, surveys: list[dict[str, Any]], answers: list[dict[str, Any]]
) -> dict[str, Any]:
    counts = {
        "measure": plan.ruler().name,
        "unit": "m" if plan.crs is not None else None,
        "features": sum(one["features"] for one in surveys),
        "repaired": sum(one["repaired"] for one in surveys),
        "skipped": sum(one["skipped"] for one in surveys),
    }
    if plan.question == "overlaps":
        counts["candidates"] = sum(one.get("candidates", 0) for one in answers)
    return counts | {"rows": sum(Piece(*part).rows for one in answers for part in one["parts"])}
