"""`plot` beside `GeoDataFrame.plot`, from the table to the pixels."""

from typing import Any

import geoquad
from benchmarks.harness import Trial, measure, ratio, table
from benchmarks.workloads import plots

ROWS = 100_000
JOBS = ("relation", "overlap_area")


def trial(job: str, contender: str) -> Trial:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    overlaps = geoquad.overlaps(plots(120_000)).head(ROWS)

    def run(rows: Any) -> int:
        figure, ax = pyplot.subplots(figsize=(9, 6.5))
        if contender == "geoquad":
            geoquad.plot(rows, column=job, ax=ax)
        else:
            rows.plot(column=job, legend=True, ax=ax)
        figure.canvas.draw()
        pyplot.close(figure)
        return len(rows)

    return Trial(lambda: run(overlaps), lambda rows: {"rows": rows}, lambda: run(overlaps[:100]))


def report() -> None:
    rows = []
    for job in JOBS:
        peer = measure("plotting", job, "geopandas")
        ours = measure("plotting", job, "geoquad").checked(peer, 0)
        rows.append([f"`{job}`", peer, ours, ratio(peer.seconds, ours.seconds)])
    header = ["coloured by", "`GeoDataFrame.plot`", "`geoquad.plot`", "speed-up"]
    table(f"Drawing {ROWS:,} overlaps", header, rows)
