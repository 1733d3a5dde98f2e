"""Real and generated layers, and the eight workloads of `benchmarks.overlaps`.

`load(name)` gives `(left, right)` GeoDataFrames in one CRS; `right` is None for a layer
against itself. `boxes(kind, n)` gives an `(n, 4)` array for the index alone.
"""

import os
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from benchmarks.harness import Unavailable

SHARED = os.environ.get("GEOQUAD_TEST_DATA", Path(__file__).parents[2] / "shared")
LAYERS = Path(SHARED) / "layers"
Pair = tuple[gpd.GeoDataFrame, gpd.GeoDataFrame | None]


def layer(name: str) -> gpd.GeoDataFrame:
    """A real layer, unrepaired, without its null geometries."""
    if not LAYERS.is_dir():
        raise Unavailable("no real layers: set GEOQUAD_TEST_DATA")
    frame = gpd.read_parquet(LAYERS / f"{name}.parquet")
    return frame[~frame.geometry.isna() & ~frame.is_empty].reset_index(drop=True)


def plots(n: int, seed: int = 0) -> gpd.GeoDataFrame:
    """Irregular 16-gons in UTM, at a density that does not depend on `n`."""
    rng = np.random.default_rng(seed)
    angle = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    wobble = 1 + 0.25 * np.sin(3 * angle + 6 * rng.random((n, 1))) + 0.1 * rng.random((n, 16))
    radius = 30 * rng.lognormal(0, 0.3, (n, 1)) * wobble
    centre = rng.random((n, 1, 2)) * 90 * n**0.5 + (400_000, 5_500_000)
    rings = centre + np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)
    return gpd.GeoDataFrame({"plot": np.arange(n)}, geometry=shapely.polygons(rings), crs=32633)


def us_points(n: int, seed: int = 0) -> gpd.GeoDataFrame:
    """Points scattered over the contiguous United States."""
    xy = np.random.default_rng(seed).uniform((-125, 25), (-67, 49), (n, 2))
    return gpd.GeoDataFrame({"point": np.arange(n)}, geometry=shapely.points(xy), crs=4269)


def boxes(kind: str, n: int, seed: int = 0) -> np.ndarray:
    """Boxes that are `uniform`, `clustered`, or `mixed` in size, at one density for any `n`."""
    rng = np.random.default_rng(seed)
    extent = 100 * n**0.5
    corner, size = rng.random((n, 2)) * extent, rng.random((n, 2)) * 100
    if kind == "clustered":
        towns = rng.random((max(n // 5000, 1), 2)) * extent
        corner = towns[rng.integers(0, len(towns), n)] + rng.normal(0, 500, (n, 2))
        size /= 3
    elif kind == "mixed":
        size = np.minimum(rng.lognormal(2.5, 1.3, (n, 2)), 20_000)
    elif kind != "uniform":
        raise ValueError(f"unknown kind {kind!r}")
    return np.hstack([corner, corner + size])


WORKLOADS: dict[str, Callable[[], Pair]] = {
    "parcels": lambda: (layer("cambridge_parcels_2014"), None),
    "communes": lambda: (layer("fr_communes"), None),
    "plots": lambda: (plots(100_000), None),
    "parcels-years": lambda: (layer("cambridge_parcels_2014"), layer("cambridge_parcels_2013")),
    "communes-cantons": lambda: (layer("fr_communes"), layer("fr_cantons")),
    "parcels-flood": lambda: (layer("cambridge_parcels_2014"), layer("cambridge_flood_500yr")),
    "counties-oaks": lambda: (layer("us_counties_2016"), layer("us_oak_ranges").to_crs(4269)),
    "points-counties": lambda: (us_points(1_000_000), layer("us_counties_2016")),
}


def load(name: str) -> Pair:
    return WORKLOADS[name]()
