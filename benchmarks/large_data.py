"""The files of the large jobs. Trips and buildings come from Apache SpatialBench's generator.

Its zones need a download, so real layers stand in. At the default LARGE_SCALE, 4, there are 24M
trips and layers of 4M plots: 4 GB, kept in LARGE_DATA. PEERS_PYTHON names another environment for
the generator and the engines.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SCALE = float(os.environ.get("LARGE_SCALE", "4"))
FOLDER = os.environ.get("LARGE_DATA", Path(tempfile.gettempdir(), "geoquad-large"))
DATA = Path(FOLDER, f"{SCALE:g}-0")
PEERS_PYTHON = Path(os.environ.get("PEERS_PYTHON", sys.executable))
TOWN = (403_000, 5_503_000, 405_000, 5_505_000)


def path(name: str) -> str:
    return str(DATA / f"{name}.parquet")


def make() -> None:
    import geopandas as gpd
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq
    import shapely

    from benchmarks.workloads import layer, plots

    def save(name: str, frame: gpd.GeoDataFrame, rows: int = 100_000, **options: Any) -> None:
        frame.reset_index(drop=True).to_parquet(path(name), row_group_size=rows, **options)

    raw = DATA / "raw"
    raw.mkdir(parents=True, exist_ok=True)
    generator = PEERS_PYTHON.with_name("spatialbench-cli")
    subprocess.run([generator, "-s", str(SCALE), "-T", "trip,building", "-o", raw], check=True)
    geo = {"version": "1.1.0", "primary_column": "geometry"}
    geo["columns"] = {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}}
    fields = [("trip", pa.int64()), ("time", pa.timestamp("ms")), ("fare", pa.float64())]
    schema = pa.schema([*fields, ("geometry", pa.binary())], {"geo": json.dumps(geo)})
    with pq.ParquetWriter(path("trips"), schema) as writer:
        wanted = ["t_tripkey", "t_pickuptime", "t_fare", "t_pickuploc"]
        for batch in pq.ParquetFile(raw / "trip.parquet").iter_batches(250_000, columns=wanted):
            writer.write(batch.rename_columns(schema.names).cast(schema))
    (raw / "trip.parquet").unlink()

    outlines = shapely.from_wkb(pq.read_table(raw / "building.parquet")["b_boundary"].to_numpy())
    save(
        "buildings",
        gpd.GeoDataFrame({"building": range(len(outlines))}, geometry=outlines, crs="OGC:CRS84"),
    )
    real = pd.concat(
        layer(x).geometry.to_crs("OGC:CRS84")
        for x in ("ne_time_zones", "us_counties_2016", "fr_communes")
    )
    real = real.make_valid(method="structure", keep_collapsed=False).to_numpy()
    zones = gpd.GeoDataFrame({"zone": range(len(real))}, geometry=real, crs="OGC:CRS84")
    save("zones", zones, 5000)
    save("county", zones[zones.contains(shapely.Point(-111.65, 35.2))].tail(1))

    def square(k: int, seed: int) -> gpd.GeoDataFrame:
        """At most a million plots, so that they take little memory. Squares go northwards."""
        frame = plots(each, 100 * seed + k)
        return frame.assign(
            plot=frame["plot"] + k * each, geometry=frame.translate(0, 90 * k * each**0.5)
        )

    def save_squares(name: str, seed: int, rows: int, in_order: bool = False) -> None:
        writer = None
        for k in range(squares):
            frame = square(k, seed)
            frame = frame.iloc[np.argsort(frame.hilbert_distance())] if in_order else frame
            save("part", frame, write_covering_bbox=in_order)
            part = pq.read_table(path("part"))
            geo = json.loads(part.schema.metadata[b"geo"])
            del geo["columns"]["geometry"]["bbox"]
            writer = writer or pq.ParquetWriter(
                path(name), part.schema.with_metadata({"geo": json.dumps(geo)})
            )
            writer.write_table(part, rows)
        writer.close()
        os.unlink(path("part"))

    squares = math.ceil(SCALE)
    each = int(1_000_000 * SCALE / squares)
    save_squares("plots", 0, 100_000)
    save_squares("plots_sorted", 0, 20_000, in_order=True)
    save_squares("plots_other", 1, 100_000)
    seeds = (
        np.random.default_rng(0).random((each * squares // 500, 2)) * (1, squares) * 90 * each**0.5
    )
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(np.add(seeds, (400_000, 5_500_000))))
    )
    cells = shapely.intersection(
        cells, shapely.box(399_000, 5_499_000, *(np.add(seeds.max(0), (401_000, 5_501_000))))
    )
    save(
        "wards",
        gpd.GeoDataFrame(
            {"ward": range(len(cells))}, geometry=shapely.segmentize(cells, 50), crs=32633
        ),
    )
    save("town", gpd.GeoDataFrame(geometry=[shapely.box(*TOWN).buffer(300)], crs=32633))
    (DATA / "done").touch()


if __name__ == "__main__":
    make()
    install = "import duckdb_extensions; duckdb_extensions.import_extension('spatial')"
    subprocess.run([PEERS_PYTHON, "-c", install], check=True)
