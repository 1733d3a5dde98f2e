"""Large jobs, from files to the answer, beside SedonaDB and DuckDB.

A job that is named after a query of SpatialBench has that query's join. Each contender is a whole
capped process, imports included, with every core. All give one figure, which must agree. The
engines get the easier task: valid input, planar figures, no shares, rows in any order.
"""

import math
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import capped
from benchmarks.large_data import DATA, PEERS_PYTHON, SCALE, path

CAP_GIB, CAP_SECONDS = 7, 150 * max(SCALE, 1)


class Job(NamedTuple):
    geoquad: Callable[[Any], float]  # takes the package
    sql: str  # gives the figure, or the rows to write if `written` names a column of them
    written: str | None = None
    engines: tuple[str, ...] = ("sedonadb", "duckdb")


def total(column: str) -> float:
    import pyarrow.parquet as pq

    batches = pq.ParquetFile(path("out")).iter_batches(columns=[column])
    return sum(float(batch[0].sum().as_py() or 0) for batch in batches)


def command(column: str, verb: str, *sources: str, flags: str = "") -> Callable[[Any], float]:
    def run(_: Any) -> float:
        words = [verb, *map(path, sources), *flags.split(), "-o", path("out"), "-q"]
        subprocess.run([sys.executable, "-m", "geoquad", *words], check=True)
        return total(column)

    return run


def summary(zones: str, features: str, column: str, **options: Any) -> Callable[[Any], float]:
    return lambda gq: gq.summarize(path(zones), path(features), geometry=False, **options)[
        column
    ].sum()


def joined(a: str, b: str, on: str = "ST_Intersects(a.geometry, b.geometry)") -> str:
    return f"FROM {a} a JOIN {b} b ON {on}"


PIECE = "ST_Intersection(a.geometry, b.geometry)"
# DuckDB has no nearest join, and takes a minute on the zones at a twentieth of the size.
SEDONADB = ("sedonadb",)
JOBS: dict[str, Job] = {
    "q2-one-county": Job(
        summary("county", "trips", "feature_count"), f"SELECT count(*) {joined('trips', 'county')}"
    ),
    "q10-zone-figures": Job(
        summary("zones", "trips", "fare_sum", sum="fare"),
        f"SELECT sum(s) FROM (SELECT sum(fare) AS s {joined('trips', 'zones')} GROUP BY zone)",
        engines=SEDONADB,
    ),
    "q8-near-buildings": Job(
        lambda gq: len(
            gq.near(path("trips"), path("buildings"), distance=0.0045, crs=False, geometry=False)
        ),
        "SELECT count(*) "
        + joined("trips", "buildings", "ST_DWithin(a.geometry, b.geometry, 0.0045)"),
    ),
    "q9-building-iou": Job(
        lambda gq: gq.overlaps(path("buildings"), crs=False, geometry=False).overlap_area.sum(),
        f"SELECT coalesce(sum(ST_Area({PIECE})), 0) {joined('buildings', 'buildings')} "
        "WHERE a.building - b.building < 0",
    ),
    "q12-five-nearest": Job(
        command(
            "distance",
            "near",
            "trips",
            "buildings",
            flags="-k 5 --crs none --no-geometry --columns=",
        ),
        "SELECT trip, building, ST_Distance(a.geometry, b.geometry) AS distance "
        + joined("trips", "buildings", "ST_KNN(a.geometry, b.geometry, 5, FALSE)"),
        "distance",
        SEDONADB,
    ),
    "tag-trips": Job(
        command("zone", "sjoin", "trips", "zones"),
        f"SELECT a.*, zone {joined('trips', 'zones')}",
        "zone",
        SEDONADB,
    ),
    "plots-in-wards": Job(
        summary("wards", "plots", "feature_area"),
        "SELECT sum(s) FROM (SELECT sum(CASE WHEN ST_Contains(b.geometry, a.geometry) "
        f"THEN ST_Area(a.geometry) ELSE ST_Area({PIECE}) END) AS s "
        f"{joined('plots', 'wards')} GROUP BY ward)",
    ),
    "plots-plots": Job(
        command("overlap_area", "overlaps", "plots", "plots_other"),
        "SELECT *, ST_Area(geometry) AS overlap_area FROM "
        f"(SELECT a.plot AS i, b.plot AS j, {PIECE} AS geometry {joined('plots', 'plots_other')})",
        "overlap_area",
    ),
    "one-town": Job(
        lambda gq: gq.clip(path("plots_sorted"), path("town")).area.sum(),
        f"SELECT sum(ST_Area({PIECE})) {joined('plots_sorted', 'town')}",
    ),
}
TABLES = (
    "trips",
    "buildings",
    "zones",
    "county",
    "plots",
    "plots_other",
    "plots_sorted",
    "wards",
    "town",
)


def geoquad(job: Job) -> float:
    import geoquad

    return job.geoquad(geoquad)


def sedonadb(job: Job) -> float:
    import sedonadb

    engine = sedonadb.connect()
    engine.options.memory_limit = "4gb"
    for name in TABLES:
        if f" {name} " in job.sql:
            engine.read_parquet(path(name)).to_view(name)
    if job.written:
        engine.sql(job.sql).to_parquet(path("out"))
        return total(job.written)
    return engine.sql(job.sql).to_arrow_table()[0][0].as_py()


def duckdb(job: Job) -> float:
    import duckdb

    engine = duckdb.connect(config={"memory_limit": "4GB", "preserve_insertion_order": False})
    engine.load_extension("spatial")
    engine.sql("SET enable_progress_bar = false")
    for name in TABLES:
        if f" {name} " in job.sql:
            engine.sql(f"CREATE VIEW {name} AS FROM '{path(name)}'")
    if job.written:
        engine.sql(f"COPY ({job.sql}) TO '{path('out')}'")
        return total(job.written)
    return engine.sql(job.sql).fetchone()[0]


def summarize_copies(times: int) -> float:
    """The figures of `q10-zone-figures`, for a list that has the trips so many times."""
    import geoquad

    copies = [DATA / f"copy-{k}.parquet" for k in range(times)]
    for copy in copies:
        copy.unlink(missing_ok=True)
        copy.hardlink_to(path("trips"))
    return (
        geoquad.summarize(path("zones"), copies, sum="fare", geometry=False).fare_sum.sum() / times
    )


class Run(NamedTuple):
    seconds: float  # infinite if it failed
    gib: float
    figure: float
    status: str

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.gib:.2f} GiB" if self.status == "ok" else self.status


def run_one(name: str, who: str) -> Run:
    """The better of two runs; one, if it is long."""
    print(f"large: {name}, {who}", file=sys.stderr, flush=True)
    python, done = PEERS_PYTHON if who in ENGINES else sys.executable, list[Run]()
    while len(done) < 2 and sum(run.seconds for run in done) < 20:
        Path(path("out")).unlink(missing_ok=True)
        start = time.perf_counter()
        outcome = capped.run(
            [str(python), "-m", "benchmarks.large", name, who], CAP_GIB, CAP_SECONDS
        )
        if outcome.status != "ok":
            print(outcome.output[-500:], file=sys.stderr)
            return Run(math.inf, outcome.peak_gib, math.nan, outcome.status)
        seconds, figure = time.perf_counter() - start, float(outcome.output.split()[-1])
        done.append(Run(seconds, outcome.peak_gib, figure, "ok"))
    return min(done)


def _made() -> None:
    if not (DATA / "done").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.large_data"], check=True)


def report(names: Sequence[str] = ()) -> None:
    from benchmarks.harness import table

    _made()
    rows, ratios = [], []
    for name in names or JOBS:
        runs = {who: run_one(name, who) for who in ("geoquad", *JOBS[name].engines)}
        ours, best = runs["geoquad"], min(runs[who] for who in JOBS[name].engines)
        agree = math.isclose(ours.figure, best.figure, rel_tol=1e-6)
        ratios += [best.seconds / ours.seconds] if agree else []
        ratio = f"{ratios[-1]:.2f}×" if agree else "no ratio"
        rows.append([name, *(str(runs.get(who, "")) for who in (*ENGINES, "geoquad")), ratio])
    mean = f"{statistics.geometric_mean(ratios):.2f}×" if len(ratios) == len(rows) else "-"
    header = ["job", "SedonaDB", "DuckDB", "geoquad", "over the faster engine"]
    table("From files to the answer", header, [*rows, ["geometric mean", "", "", "", mean]])


def report_growth() -> None:
    from benchmarks.harness import table

    _made()
    runs = {times: run_one(str(times), "copies") for times in (1, 10)}
    if not math.isclose(runs[1].figure, runs[10].figure, rel_tol=1e-9):
        raise SystemExit("ten copies of the trips do not give ten times the fares")
    rows = [[f"{6 * SCALE * times:g}M", str(run)] for times, run in runs.items()]
    table("`summarize`, with ten times the points", ["trips", "geoquad"], rows)


ENGINES = {"sedonadb": sedonadb, "duckdb": duckdb}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, who = sys.argv[1:]
    if who == "copies":
        print(float(summarize_copies(int(name))))
    else:
        print(float(ENGINES.get(who, geoquad)(JOBS[name])))
