"""Tiled runs, file to file, on two workers of 1 GB, beside the in-memory command."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks import capped, workloads
from benchmarks.harness import CAP_GIB, CAP_SECONDS, Result, ratio, table

TILED = "--workers", "2", "--memory-limit", "1GB"
SMALL, MIDDLE, LARGE = 500_000, 1_000_000, 5_000_000
BATCH = 100_000


def write_plots(n: int, path: Path) -> None:
    """Plots as in `workloads.plots(n)`, in random order, made a batch at a time."""
    workloads.plots(1).to_parquet(path)
    geo = pq.read_schema(path).metadata[b"geo"].replace(b'"bbox"', b'"first_box"')
    schema = pa.schema({"plot": pa.int64(), "geometry": pa.binary()}, {"geo": geo})
    with pq.ParquetWriter(path, schema) as file:
        for start in range(0, n, BATCH):
            count = min(BATCH, n - start)
            rings = shapely.get_coordinates(workloads.plots(count, start).geometry.array)
            rings = rings.reshape(count, -1, 2)
            centres = np.random.default_rng([start, 1]).random((count, 1, 2)) * 90 * n**0.5
            rings += centres + np.array([400_000, 5_500_000]) - rings.mean(axis=1, keepdims=True)
            wkb = shapely.to_wkb(shapely.polygons(rings))
            file.write_table(pa.table([np.arange(start, start + count), wkb], schema))


def _run(source: Path, *flags: str) -> Result:
    print(f"tiled: {source.stem} plots", *flags, file=sys.stderr, flush=True)
    output = source.with_name("out.parquet")
    command = [sys.executable, "-m", "geoquad", "overlaps", str(source), "-o", str(output)]
    start = time.perf_counter()
    outcome = capped.run([*command, "--overwrite", *flags], CAP_GIB, CAP_SECONDS)
    seconds = time.perf_counter() - start
    if outcome.status != "ok":
        print(outcome.output[-500:], file=sys.stderr)
        return Result(outcome.status)
    areas = pq.read_table(output, columns=["overlap_area"])["overlap_area"].to_numpy()
    return Result("", seconds, outcome.peak_gib, {"rows": len(areas), "area": areas.sum()})


def report() -> None:
    tiled = {}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "1000.parquet"
        write_plots(1000, source)
        _run(source)  # compiles the kernels
        for n in SMALL, MIDDLE, LARGE:
            source = Path(folder) / f"{n}.parquet"
            write_plots(n, source)
            tiled[n] = _run(source, *TILED)
            if n == MIDDLE:
                whole = _run(source)
                tiled[n] = tiled[n].checked(whole)
            source.unlink()
    runs = [(n, "tiled", result) for n, result in tiled.items()] + [(MIDDLE, "in memory", whole)]
    table(
        "Overlaps of plots, file to file",
        ["plots", "run", "rows", "time", "peak memory of all processes"],
        [
            [f"{n:,}", how, f"{x.answer.get('rows', 0):,}", x, f"{x.gib:.2f} GiB"]
            for n, how, x in runs
        ],
    )
    small, large = tiled[SMALL], tiled[LARGE]
    table(
        "How tiled runs scale",
        ["figure", "measured", "target"],
        [
            ["time, 5M over 500,000", ratio(large.seconds, small.seconds), "12× at most"],
            ["memory, 5M over 500,000", ratio(large.gib, small.gib), "1.5× at most"],
            [
                "time at 1M, over in memory",
                ratio(tiled[MIDDLE].seconds, whole.seconds),
                "2.5× at most",
            ],
            [
                "a billion plots, estimated from 5M",
                f"{large.seconds * 1e9 / LARGE / 3600:.1f} h",
                "-",
            ],
        ],
    )
