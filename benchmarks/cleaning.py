"""`clean` beside `shapely.coverage_clean`, and how it grows."""

from typing import Any

import numpy as np
import shapely

import geoquad
from benchmarks import scenes
from benchmarks.harness import Trial, in_turns, ratio, table

# The layer, a metric CRS for GEOS's sake, how far each feature is simplified, and the gap width.
JOBS = {
    "parcels": ("cambridge_parcels_2014", 26986, 0, 0.5),
    "communes": ("fr_communes", 2154, 0, 0.5),
    "simplified communes": ("fr_communes", 2154, 50, 50),
}


def trial(job: str, contender: str) -> Trial:
    name, share = job.split("/")
    layer, crs, tolerance, width = JOBS[name]
    frame = scenes.real(layer, float(share), crs).dropna()
    if tolerance:
        frame = frame.simplify(tolerance).to_frame("geometry")

    def run(some: Any) -> Any:
        if contender == "geoquad":
            return geoquad.clean(some, gap_width=width).geometry.to_numpy()
        return shapely.coverage_clean(some.geometry.to_numpy(), gap_width=width)

    def answer(shapes: Any) -> dict[str, float]:
        return {"area": np.nansum(shapely.area(shapes))}

    return Trial(lambda: run(frame), answer, lambda: run(frame[:500]), runs=1 + (name == "parcels"))


def report() -> None:
    rows = []
    for name in JOBS:
        share = 0.1 if name.startswith("simplified") else 1
        entries = (share, "GEOS"), (share, "geoquad"), (share / 10, "geoquad")
        peer, ours, small = in_turns("cleaning", *((f"{name}/{x}", who) for x, who in entries))
        ours = ours.checked(peer, 1e-3)  # the two measure a gap's width differently
        growth = ratio(ours.seconds, small.seconds), ratio(ours.gib, small.gib)
        rows.append([name, peer, ours, ratio(peer.seconds, ours.seconds), *growth])
    table(
        "`clean`",
        ["layer", "`coverage_clean`", "geoquad", "faster by", "tenfold: time", "memory"],
        rows,
    )
