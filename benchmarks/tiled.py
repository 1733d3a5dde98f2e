"""Overlaps of plots with themselves on Dask, from file to file, on two workers of 1 GB.

`python -m benchmarks.tiled --help` has the options.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks import capped, workloads
from benchmarks.harness import CAP_GIB, Result, ratio, table

TILED = "--workers", "2", "--memory-limit", "1GB"
SIZES = 500_000, 5_000_000
BATCH = 100_000
HERE = Path(__file__).parent.parent
CAP_SECONDS = 1500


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


def _run(code: Path, source: Path, output: str) -> tuple[Result, capped.Outcome]:
    print(f"tiled: {source.stem} plots to {output}, by {code}", file=sys.stderr, flush=True)
    python = "env", f"--chdir={code}", f"PYTHONPATH={code}", sys.executable
    verb = "-m", "geoquad", "overlaps", str(source), "-o", f"{source.parent}/{output}"
    os.sync()  # so that no run waits for the writes of the one before
    start = time.perf_counter()
    outcome = capped.run([*python, *verb, *TILED], CAP_GIB, CAP_SECONDS)
    seconds, path = time.perf_counter() - start, source.parent / output
    if outcome.status != "ok":
        print(outcome.output[-500:], file=sys.stderr)
        return Result(outcome.status), outcome
    areas = pq.read_table(path, columns=["overlap_area"])["overlap_area"].to_numpy()
    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    return Result("", seconds, outcome.peak_gib, {"rows": len(areas), "area": areas.sum()}), outcome


def report(sizes: Sequence[int] = SIZES, earlier: Path | None = None, file: bool = True) -> None:
    runs = {"to a folder": (HERE, "out/")}
    runs |= {"to one file": (HERE, "out.parquet")} if file else {}
    runs |= {"earlier code": (earlier.resolve(), "out.parquet")} if earlier else {}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_plots(30_000, source := Path(folder) / "30000.parquet")
        for code in {code for code, _ in runs.values()}:
            _run(code, source, "out.parquet")  # compiles the kernels
        for n in sizes:
            write_plots(n, source := Path(folder) / f"{n}.parquet")
            done = {name: _run(code, source, output) for name, (code, output) in runs.items()}
            before = done.get("earlier code", [Result()])[0]
            for name, (result, outcome) in done.items():
                result = result.checked(done["to a folder"][0])
                size = f"{result.answer.get('rows', 0):,}"
                share = f"{outcome.own_seconds / outcome.cpu_seconds:.1%}"
                cpu = f"{outcome.cpu_seconds:.1f} s", share, f"{result.gib:.2f} GiB"
                faster = ratio(result.seconds, before.seconds)
                rows.append([f"{n:,}", name, size, result, faster, *cpu])
            source.unlink()
    header = ["plots", "run", "rows", "time", "of the earlier code's (target: 0.5× at 5M)"]
    header += ["CPU", "in the command's process (target: 5%)", "peak memory"]
    table("Overlaps of plots on two workers of 1 GB", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, help="numbers of plots")
    parser.add_argument("--earlier", type=Path, help="a checkout of other code, to run beside")
    parser.add_argument("--no-file", dest="file", action="store_false", help="only to a folder")
    report(**vars(parser.parse_args()))
