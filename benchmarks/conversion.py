"""Converting GeoJSON and CSV, beside GeoPandas and ogr2ogr.

`python -m benchmarks.conversion MEGABYTES` runs the commands alone, on a file of another size, and
`python -m benchmarks.conversion csv ROWS` those for CSV.
"""

import json
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

import geoquad
from benchmarks import capped, workloads
from benchmarks.harness import Result, Trial, Unavailable, in_turns, ratio, table

MEGABYTES, FILES, FEATURES_TO_A_FILE = 1000, 200, 20
CSV_ROWS = 5_000_000
CAP_GIB, CAP_SECONDS = 2, 1800
GEOQUAD = [sys.executable, "-m", "geoquad", "convert", "-q"]
DRIVERS = {"parquet": "Parquet", "gpkg": "GPKG", "geojsonl": "GeoJSONSeq"}
LOOP = 'for f in "$1"/*; do n=${f##*/}; ogr2ogr -f GPKG "$2/${n%.*}.gpkg" "$f" || exit; done'
BY_GEOPANDAS = """
import sys, geopandas, pandas
table = pandas.read_csv(sys.argv[1])
points = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"))
geopandas.GeoDataFrame(table, geometry=points, crs=4326).to_parquet(sys.argv[2])
"""

_FOLDER = tempfile.TemporaryDirectory()


def _geopandas(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    frame = gpd.read_file(source)
    (frame.to_parquet if target.suffix == ".parquet" else frame.to_file)(target)


def trial(job: str, contender: str) -> Trial:
    suffix, step = job.split("/")
    frame, folder = workloads.layer("fr_communes")[:: int(step)], Path(_FOLDER.name)
    small, source, target = (
        folder / "small.geojson",
        folder / "in.geojson",
        folder / f"out.{suffix}",
    )
    for path, rows in (small, frame.head(5)), (source, frame):
        path.write_text(rows.to_json(drop_id=True), encoding="utf-8")
    convert = _geopandas if contender == "geopandas" else partial(geoquad.convert, overwrite=True)

    def answer(_: None) -> dict[str, float]:
        back = (gpd.read_parquet if suffix == "parquet" else gpd.read_file)(target)
        digest = pd.util.hash_pandas_object(back[["code", "nom"]]).sum() % 2**32
        return {"text": int(digest), "xy": shapely.get_coordinates(back.geometry.array).sum()}

    return Trial(lambda: convert(source, target), answer, lambda: convert(small, target))


def report() -> None:
    rows = []
    for suffix in "parquet", "gpkg":
        whole, part = f"{suffix}/1", f"{suffix}/10"
        peer, ours, tenth = in_turns(
            "conversion", (whole, "geopandas"), (whole, "geoquad"), (part, "geoquad")
        )
        ours = ours.checked(peer, 0)
        gain, growth = ratio(peer.seconds, ours.seconds), ratio(ours.seconds, tenth.seconds)
        rows.append([f"`.{suffix}`", peer, ours, gain, growth])
    header = ["to", "GeoPandas", "geoquad", "faster by", "growth from a tenth"]
    table("Converting `fr_communes` from GeoJSON", header, rows)
    report_commands(MEGABYTES)
    report_csv(CSV_ROWS)


def _command(line: list[str], output: Path) -> Result:
    """One run of a whole command, with its start-up. The output is counted, and removed."""
    print("conversion:", *line[-3:], file=sys.stderr, flush=True)
    start = time.perf_counter()
    outcome = capped.run(line, CAP_GIB, CAP_SECONDS)
    seconds = time.perf_counter() - start
    if outcome.status != "ok":
        print(outcome.output[-500:], file=sys.stderr)
        return Result(outcome.status)
    answer: dict[str, float] = {"rows": _rows(output)}
    shutil.rmtree(output) if output.is_dir() else output.unlink()
    return Result("", seconds, outcome.peak_gib, answer)


def _rows(path: Path) -> int:
    if path.is_dir():
        return sum(map(_rows, path.iterdir()))
    if path.suffix == ".parquet":
        return len(pd.read_parquet(path, columns=["code"]))
    if path.suffix == ".gpkg":
        return int(pyogrio.read_info(path)["features"])
    with path.open("rb") as file:
        return sum(1 for _ in file)


def _repeated(frame: gpd.GeoDataFrame, path: Path, size: int) -> int:
    """Write the layer's features over and over, to this many bytes. Returns their number."""
    lines = [json.dumps(each).encode() for each in frame.iterfeatures(drop_id=True)]
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[\n' + lines[0])
        count = 1
        while file.tell() < size:
            file.write(b",\n" + lines[count % len(lines)])
            count += 1
        file.write(b"\n]}\n")
    return count


def _row(work: str, peer: Result, ours: Result, count: int) -> list[object]:
    peer, ours = (each.checked(Result(answer={"rows": count}), 0) for each in (peer, ours))
    peaks = ["-" if each.problem else f"{each.gib:.2f}" for each in (peer, ours)]
    return [work, peer, ours, ratio(peer.seconds, ours.seconds), *peaks]


def report_commands(megabytes: int) -> None:
    try:
        frame = workloads.layer("fr_communes")
    except Unavailable as reason:
        return print(f"conversion: {reason}", file=sys.stderr)
    folder, rows, absent = Path(_FOLDER.name), [], Result("not installed")
    drivers = capped.run(["ogr2ogr", "--formats"]).output if shutil.which("ogr2ogr") else ""
    count = _repeated(frame, source := folder / "large.geojson", megabytes * 10**6)
    for suffix, driver in DRIVERS.items():
        target, peer = folder / f"large.{suffix}", Result("no driver") if drivers else absent
        if f" {driver} " in drivers:
            peer = _command(["ogr2ogr", "-f", driver, str(target), str(source)], target)
        ours = _command([*GEOQUAD, str(source), str(target)], target)
        rows.append(_row(f"{megabytes:,} MB to `.{suffix}`", peer, ours, count))
    source.unlink()
    (small := folder / "small").mkdir()
    for k in range(FILES):
        some = frame[k * FEATURES_TO_A_FILE : (k + 1) * FEATURES_TO_A_FILE]
        (small / f"{k}.geojson").write_text(some.to_json(drop_id=True), encoding="utf-8")
    (target := folder / "converted").mkdir()
    loop = ["sh", "-c", LOOP, "sh", str(small), str(target)]
    peer = _command(loop, target) if drivers else absent
    ours = _command([*GEOQUAD, "--format", "gpkg", str(small), str(target)], target)
    rows.append(_row(f"{FILES} small files to `.gpkg`", peer, ours, FILES * FEATURES_TO_A_FILE))
    header = ["work", "ogr2ogr", "geoquad", "faster by", "ogr2ogr, GiB", "geoquad, GiB"]
    table("Converting GeoJSON with the command", header, rows)


def _write_points(path: Path, count: int) -> None:
    rng, step = np.random.default_rng(0), 250_000
    for start in range(0, count, step):
        codes = np.arange(start, min(start + step, count))
        columns = {
            "code": codes,
            "name": [f"site {code % 5000}" for code in codes],
            "depth": rng.uniform(0, 100, len(codes)).round(2),
            "lon": rng.uniform(-5, 8, len(codes)).round(6),
            "lat": rng.uniform(42, 51, len(codes)).round(6),
        }
        pd.DataFrame(columns).to_csv(
            path, mode="a" if start else "w", header=not start, index=False
        )


def report_csv(most: int) -> None:
    """A tenth of the rows shows how time and memory grow."""
    source, target, rows = (
        Path(_FOLDER.name, "points.csv"),
        Path(_FOLDER.name, "points.parquet"),
        [],
    )
    for count in most // 10, most:
        _write_points(source, count)
        peer = _command([sys.executable, "-c", BY_GEOPANDAS, str(source), str(target)], target)
        ours = _command([*GEOQUAD, "--overwrite", str(source), str(target)], target)
        rows.append(_row(f"{count:,} rows to `.parquet`", peer, ours, count))
    source.unlink()
    header = ["work", "GeoPandas", "geoquad", "faster by", "GeoPandas, GiB", "geoquad, GiB"]
    table("Making points of a CSV file with the command", header, rows)


if __name__ == "__main__":
    if sys.argv[1] == "csv":
        report_csv(int(sys.argv[2]))
    else:
        report_commands(int(sys.argv[1]))
