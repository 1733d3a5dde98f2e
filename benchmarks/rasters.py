"""Zonal statistics beside exactextract, and the memory for a raster of a billion cells."""

import multiprocessing
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoquad
from benchmarks.harness import Result, Trial, fastest, measure, ratio, table
from benchmarks.workloads import layer
from geoquad._threads import usable_cores

# Zones, and the cells along each side of a raster over them.
JOBS = {
    "cantons": ("fr_cantons", 4000),
    "parcels": ("cambridge_parcels_2014", 4000),
    "communes": ("fr_communes", 4000),
}
STATISTICS = "sum", "mean", "min", "max"
STRATEGIES = "feature-sequential", "raster-sequential"
VAST = 32_000  # cells along each side
BLOCK = 256


def save(path: Path, zones: gpd.GeoDataFrame, side: int, dtype: str, **profile: str) -> None:
    """Seeded values from 0 to 100, over the zones' extent, in their CRS."""
    import rasterio

    transform = rasterio.transform.from_bounds(*zones.total_bounds, side, side)
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, **profile}
    rng = np.random.default_rng(0)
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, zones.crs, transform, dtype, **layout
    ) as file:
        for top in range(0, side, BLOCK):
            height, run = min(BLOCK, side - top), 64 if profile else 1  # runs pack, as classes do
            values = (100 * rng.random((height, side // run))).astype(dtype).repeat(run, axis=1)
            file.write(values, 1, window=((top, top + height), (0, side)))


def exactextract(path: Path, strategy: str, zones: gpd.GeoDataFrame) -> pd.DataFrame:
    import rasterio
    from exactextract import exact_extract

    with rasterio.open(path) as raster:
        return exact_extract(raster, zones, list(STATISTICS), output="pandas", strategy=strategy)


def trial(job: str, contender: str) -> Trial:
    folder = tempfile.TemporaryDirectory()
    if job == "vast":
        zones = gpd.GeoDataFrame(geometry=[shapely.Point(10, 50).buffer(4).envelope], crs=4326)
        save(Path(folder.name, "cells.tif"), zones, VAST, "uint8", compress="deflate", zlevel="1")
    else:
        zones = layer(JOBS[job][0])[["geometry"]]
        zones = zones[zones.is_valid]
        save(Path(folder.name, "cells.tif"), zones, JOBS[job][1], "float32")
    name, _, cores = contender.partition(" on ")

    def run(some: gpd.GeoDataFrame) -> pd.DataFrame:
        path = Path(folder.name, "cells.tif")
        if name == "geoquad":
            asked = dict.fromkeys(STATISTICS, "band_1")
            found = geoquad.summarize(some, path, threads=int(cores), geometry=False, **asked)
            return found.rename(columns=lambda column: column.removeprefix("band_1_"))
        if cores == "1":
            return exactextract(path, name, some)
        # It has no threads, so each core gets a process, and a strip of the zones.
        order = np.argsort(some.bounds.miny.to_numpy())
        strips = [some.iloc[rows] for rows in np.array_split(order, int(cores))]
        with multiprocessing.get_context("fork").Pool(int(cores)) as pool:
            return pd.concat(pool.map(partial(exactextract, path, name), strips))

    def answer(found: pd.DataFrame) -> dict[str, float]:
        return {"rows": len(found), "sum": found["sum"].sum()}

    if job == "vast":
        return Trial(lambda: run(zones), lambda x: {"cells": int(x.feature_count.sum())}, runs=1)
    return Trial(lambda: run(zones), answer, lambda: run(zones[:: len(zones) // 20]), runs=3)


def report() -> None:
    rows = []
    for cores in sorted({1, usable_cores()}):
        ratios = []
        for job in JOBS:
            peers = [measure("rasters", job, f"{name} on {cores}") for name in STRATEGIES]
            ours = measure("rasters", job, f"geoquad on {cores}").checked(peers[0])
            ratios.append(fastest(peers) / ours.seconds)
            rows.append([job, cores, *peers, ours, ratio(ratios[-1], 1)])
        mean = np.nan if np.isnan(ratios).any() else geometric_mean(ratios)
        rows.append(["geometric mean", cores, "", "", "", ratio(mean, 1)])
    header = ["zones", "cores", *(f"exactextract, {x}" for x in STRATEGIES), "geoquad", "faster by"]
    table("Sum, mean, min and max of 16M cells, from a GeoTIFF", header, rows)

    vast = measure("rasters", "vast", f"geoquad on {usable_cores()}")
    vast = vast.checked(Result(answer={"cells": VAST**2}), 0)
    table("One zone over 10⁹ cells", ["time", "peak memory"], [[vast, f"{vast.gib:.2f} GiB"]])
