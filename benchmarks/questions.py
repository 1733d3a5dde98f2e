"""`overlay` and `coverage` beside GeoPandas, and how `check`, `resolve` and `flatten` grow."""

from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

import geoquad
from benchmarks import peers, workloads
from benchmarks.harness import Trial, measure, ratio, table

WORKLOADS = "parcels-flood", "parcels-years", "communes-cantons"
QUESTIONS = "intersection", "difference", "union", "coverage"


def _coverage(zones: gpd.GeoDataFrame, cover: gpd.GeoDataFrame) -> np.ndarray:
    """Overlay, then dissolve, so that ground covered twice counts once."""
    a, b = peers.numbered(zones, "i"), peers.numbered(cover, "j")
    pieces = a.overlay(b, keep_geom_type=True, make_valid=False).dissolve("i")
    return (pieces.area / a.area).fillna(0).to_numpy()


def _covered(zones: gpd.GeoDataFrame, cover: gpd.GeoDataFrame) -> np.ndarray:
    return geoquad.coverage(zones, cover).covered_share.fillna(0).to_numpy()


def _figures(result: Any) -> dict[str, float]:
    if isinstance(result, np.ndarray):
        return {"shares": result.sum()}
    return {"rows": len(result), "area": shapely.area(result.geometry.to_numpy()).sum()}


def trial(job: str, contender: str) -> Trial:
    question, workload = job.split("/")
    if workload.isdigit():
        plots, ask = workloads.plots(int(workload)), getattr(geoquad, question)
        return Trial(
            lambda: ask(plots),
            lambda result: {"rows": len(result)},
            lambda: ask(plots[:2000]),
            runs=3,
        )
    left, right = workloads.load(workload)
    if question == "coverage":
        run = _covered if contender == "geoquad" else _coverage
    else:
        overlay = geoquad.overlay if contender == "geoquad" else gpd.overlay
        run = partial(overlay, how=question, keep_geom_type=True)
    # One run each, since GeoPandas takes minutes.
    return Trial(lambda: run(left, right), _figures, lambda: run(left[:50], left[20:70]), runs=1)


def report() -> None:
    rows = []
    for question in QUESTIONS:
        row = ["`coverage`" if question == "coverage" else f"`overlay`, {question}"]
        for workload in WORKLOADS:
            peer = measure("questions", f"{question}/{workload}", "geopandas")
            ours = measure("questions", f"{question}/{workload}", "geoquad")
            ours = ours.checked(peer, 1e-4 if question == "coverage" else 1e-9)  # true shares
            row.append(ours.problem or f"{ours} for {peer} ({ratio(peer.seconds, ours.seconds)})")
        rows.append(row)
    table("geoquad's time for GeoPandas's", ["question", *WORKLOADS], rows)

    rows = []
    for question in "check", "resolve", "flatten":
        small, large = (
            measure("questions", f"{question}/{n}", "geoquad") for n in (20_000, 200_000)
        )
        rows.append(
            [
                f"`{question}`",
                small,
                large,
                ratio(large.seconds, small.seconds),
                f"{large.gib:.2f} GiB",
            ]
        )
    table("Cleaning ten times the plots", ["", "20,000", "200,000", "growth", "peak memory"], rows)
