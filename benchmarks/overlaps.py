"""`overlaps` on the eight workloads, and as the input grows."""

import math
import statistics
from functools import partial
from typing import Any

import numpy as np
import shapely

import geoquad
from benchmarks import peers, workloads
from benchmarks.harness import EVERY_RUN, Result, Trial, Unavailable, fastest, measure, ratio, table

ENGINES = ("sedonadb", "duckdb")
# SedonaDB 0.5.0 panics on these very large polygons, as a batch outgrows Arrow's 2 GiB of offsets.
UNSAFE = {("counties-oaks", "sedonadb")}
# Peers also report rounding noise. So pairs are counted from this share of a mean feature's area.
COUNTED_FROM = 1e-6


def trial(job: str, contender: str) -> Trial:
    if (job, contender) in UNSAFE:
        raise Unavailable("unsafe, not run")
    left, right = (workloads.plots(int(job)), None) if job.isdigit() else workloads.load(job)
    small = left.head(200), None if right is None else right.head(20)

    def planar(areas: np.ndarray) -> dict[str, float]:
        floor = COUNTED_FROM * shapely.area(left.geometry.to_numpy()).mean()
        return {"pairs": int((areas >= floor).sum()), "area": float(areas.sum())}

    def ours(found: Any) -> dict[str, float]:
        figures = {"rows": len(found), "m2": found.overlap_area.sum()}
        return figures | (
            planar(shapely.area(found.geometry.to_numpy())) if "geometry" in found else {}
        )

    if contender == "duckdb":
        from duckdb_extensions import import_extension

        import_extension("spatial")
    run = peers.PEERS.get(contender) or partial(geoquad.overlaps, geometry=contender == "geoquad")
    answer = planar if contender in peers.PEERS else ours
    patience = EVERY_RUN if job.isdigit() else Trial.patience
    return Trial(lambda: run(left, right), answer, lambda: run(*small), patience)


def report(engines: bool) -> dict[str, dict[str, Result]]:
    names = [name for name in peers.PEERS if engines or name not in ENGINES]
    rows, results = [], {}
    gains: dict[str, list[float]] = {"geoquad": [], "figures": []}
    for job in workloads.WORKLOADS:
        recipe = measure("overlaps", job, "strtree")
        if recipe.problem:
            rows.append([job, *[""] * (len(names) - 1), recipe, *[""] * 6])
            continue
        got = results[job] = {
            name: recipe if name == "strtree" else measure("overlaps", job, name).checked(recipe)
            for name in [*names, "geoquad"]
        }
        ours = got["geoquad"]
        got["figures"] = measure("overlaps", job, "figures").checked(ours, 0)
        best = fastest(got[name] for name in names)
        for name, values in gains.items():
            values.append(best / got[name].seconds)
        rows.append(
            [
                job,
                *got.values(),
                ratio(recipe.seconds, ours.seconds),
                ratio(best, ours.seconds),
                ratio(best, got["figures"].seconds),
                ratio(ours.gib, recipe.gib),
            ]
        )
    means = [ratio(statistics.geometric_mean(values or [math.nan]), 1) for values in gains.values()]
    rows.append(["geometric mean", *[""] * (len(names) + 3), *means, ""])
    header = ["workload", *names, "geoquad", "`geometry=False`", "over `strtree`"]
    header += ["over the fastest peer", "the same, `geometry=False`", "memory, to `strtree`'s"]
    table("Overlaps", header, rows)

    small, large = (measure("overlaps", str(n), "geoquad") for n in (100_000, 1_000_000))
    growth = [
        ["time", small, large, ratio(large.seconds, small.seconds)],
        [
            "peak memory",
            f"{small.gib:.2f} GiB",
            f"{large.gib:.2f} GiB",
            ratio(large.gib, small.gib),
        ],
    ]
    table("Ten times the plots", ["", "100,000", "1,000,000", "growth"], growth)
    return results
