"""`overlaps` on eight workloads, beside the libraries and engines that users would reach for."""

import math
import statistics
from functools import partial
from typing import Any

import numpy as np
import shapely

import geoquad
from benchmarks import peers, workloads
from benchmarks.harness import Trial, Unavailable, fastest, measure, ratio, table

ENGINES = ("sedonadb", "duckdb")
OURS: dict[str, dict[str, Any]] = {
    "geoquad": {},
    "one thread": {"threads": 1},
    "figures": {"geometry": False},
}
# SedonaDB 0.5.0 panics on these very large polygons, as a batch outgrows Arrow's 2 GiB of offsets.
UNSAFE = {("counties-oaks", "sedonadb")}
# Peers also report rounding noise. So pairs are counted from this share of a mean feature's area.
COUNTED_FROM = 1e-6


def trial(job: str, contender: str) -> Trial:
    if (job, contender) in UNSAFE:
        raise Unavailable("unsafe, not run")
    left, right = workloads.load(job)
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
    run = peers.PEERS.get(contender) or partial(geoquad.overlaps, **OURS[contender])
    answer = planar if contender in peers.PEERS else ours
    return Trial(lambda: run(left, right), answer, lambda: run(*small), runs=3)


def report(engines: bool) -> None:
    names = [name for name in peers.PEERS if engines or name not in ENGINES]
    rows = []
    gains: dict[str, list[float]] = {name: [] for name in OURS}
    for job in workloads.WORKLOADS:
        recipe = measure("overlaps", job, "strtree")
        if recipe.problem:
            rows.append([job, recipe, *[""] * (len(names) + len(OURS))])
            continue
        got = {
            name: recipe if name == "strtree" else measure("overlaps", job, name).checked(recipe)
            for name in [*names, "geoquad"]
        }
        best, ours = fastest(got[name] for name in names), got["geoquad"]
        for name, values in gains.items():
            result = ours if name == "geoquad" else measure("overlaps", job, name).checked(ours, 0)
            values.append(best / result.seconds)
        rows.append([job, *got.values(), *(ratio(values[-1], 1) for values in gains.values())])
    means = [ratio(statistics.geometric_mean(values or [math.nan]), 1) for values in gains.values()]
    rows.append(["geometric mean", *[""] * (len(names) + 1), *means])
    over = "over the fastest peer", "the same, `threads=1`", "the same, `geometry=False`"
    table("Overlaps", ["workload", *names, "geoquad", *over], rows)
