"""Converting GeoJSON to GeoParquet and GeoPackage, beside GeoPandas."""

import tempfile
from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

import geoquad
from benchmarks import workloads
from benchmarks.harness import Trial, in_turns, ratio, table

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
