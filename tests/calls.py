"""Every call, on small layers with attributes of many types."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoquad

ORIGIN = np.array([500_000, 5_500_000])


def with_attributes(shapes, seed, crs=32633):
    rng, n = np.random.default_rng(seed), len(shapes)
    columns = {
        "code": [f"{seed}-{k:03}" for k in range(n)],
        "people": rng.integers(1, 99, n),
        "rate": np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
        "use": np.array(["farm", "wood", "town", None], object)[rng.integers(4, size=n)].tolist(),
        "floors": pd.array([None if k == n - 1 else k % 3 for k in range(n)], "Int64"),
        "t": np.arange(n) * 10.0,
    }
    return gpd.GeoDataFrame(columns, geometry=np.array(shapes), crs=32633).to_crs(crs)


def plots(n, seed, radius=25, crs=32633):
    """Irregular heptagons that overlap here and there."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False) + rng.random((n, 1))
    reach = radius * rng.uniform(0.6, 1.2, (n, 7, 1))
    centres = rng.random((n, 1, 2)) * 500 + ORIGIN
    rings = centres + reach * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return with_attributes(shapely.polygons(rings), seed, crs)


def places(n, seed, crs=32633):
    xy = np.random.default_rng(seed).random((n, 2)) * 500 + ORIGIN
    return with_attributes(shapely.points(xy), seed, crs)


def roads(n, seed, crs=32633):
    rng = np.random.default_rng(seed)
    xy = rng.random((n, 1, 2)) * 500 + ORIGIN + rng.normal(8, 9, (n, 5, 2)).cumsum(axis=1)
    return with_attributes(shapely.linestrings(xy), seed, crs)


TIMED = {"id": "use", "time": "t"}
# Each takes two layers of polygons, one of points, and the options of a result.
CALLS = {
    "overlaps": lambda a, b, p, **o: geoquad.overlaps(a, b, **o),
    "coverage": lambda a, b, p, **o: geoquad.coverage(a, b, by="use", **o),
    "flatten": lambda a, b, p, **o: geoquad.flatten(a, **o),
    "check": lambda a, b, p, **o: geoquad.check(a, columns=["code"], **o),
    "resolve": lambda a, b, p, **o: geoquad.resolve(a, priority="people", **o),
    "clean": lambda a, b, p, **o: geoquad.clean(a, **o),
    "apportion": lambda a, b, p, **o: geoquad.apportion(a, b, extensive="people", **o),
    "summarize": lambda a, b, p, **o: geoquad.summarize(b, p, by="use", mean="rate", **o),
    "buffer": lambda a, b, p, **o: geoquad.buffer(p, "people", **o),
    "compare": lambda a, b, p, **o: geoquad.compare(a, b, **o),
    "match": lambda a, b, p, **o: geoquad.match(a, b, min_iou=0.05, **o),
    "near": lambda a, b, p, **o: geoquad.near(p, a, k=2, **o),
    "along": lambda a, b, p, **o: geoquad.along(roads(30, 4), b, **o),
    "encounters": lambda a, b, p, **o: geoquad.encounters(p, distance=60, **TIMED, **o),
    "tracks": lambda a, b, p, **o: geoquad.tracks(p, **TIMED, **o),
    "visits": lambda a, b, p, **o: geoquad.visits(p, b, **TIMED, **o),
    "overlay": lambda a, b, p, **o: geoquad.overlay(a, b, how="union", **o),
    "sjoin": lambda a, b, p, **o: geoquad.sjoin(p, b, how="left", **o),
    "sjoin_nearest": lambda a, b, p, **o: geoquad.sjoin_nearest(p, a, distance_col="m", **o),
    "clip": lambda a, b, p, **o: geoquad.clip(a, b, **o),
    "dissolve": lambda a, b, p, **o: geoquad.dissolve(a, by="use", **o),
}
