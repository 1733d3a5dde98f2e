"""One question at a time to a prepared layer, beside Shapely and GeoPandas with their indexes."""

from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

import geoquad
from benchmarks.harness import Trial, in_turns, ratio, table
from benchmarks.workloads import layer

LAYERS = {"communes": "fr_communes", "time zones": "ne_time_zones"}
METRES, DEGREES = 1000, 0.01  # about as far; GeoPandas measures lon/lat in degrees

# For each question: how many are timed at once, and the peer.
QUESTIONS = {
    "`locate`, two floats": (20_000, "`STRtree`, prepared shapes"),
    "`locate`, 1M points": (1, "`summarize`"),
    "`sjoin`": (100, "`sjoin`"),
    "`overlaps`": (100, "`sjoin`"),
    "`sjoin_nearest`": (100, "`sjoin_nearest`"),
    "`near`, `k=1`": (100, "`sjoin_nearest`"),
    "`near`, 1 km": (100, "`sjoin`, `dwithin`"),
}
Join = Callable[[gpd.GeoDataFrame, Any], gpd.GeoDataFrame]
JOINS: dict[str, tuple[Join, Join]] = {
    "`sjoin`": (geoquad.sjoin, gpd.sjoin),
    "`overlaps`": (geoquad.overlaps, gpd.sjoin),
    "`sjoin_nearest`": (geoquad.sjoin_nearest, gpd.sjoin_nearest),
    "`near`, `k=1`": (lambda row, zones: geoquad.near(row, zones, k=1), gpd.sjoin_nearest),
    "`near`, 1 km": (
        lambda row, zones: geoquad.near(row, zones, distance=METRES),
        lambda row, zones: gpd.sjoin(row, zones, predicate="dwithin", distance=DEGREES),
    ),
}


def places(zones: gpd.GeoDataFrame, n: int) -> np.ndarray:
    """Anywhere in the layer's extent, so some are in no polygon."""
    bounds = zones.total_bounds.clip([-180, -85] * 2, [180, 85] * 2)
    return np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (n, 2))


def by_strtree(zones: gpd.GeoDataFrame) -> Callable[[float, float], int | None]:
    shapes = zones.geometry.to_numpy()
    shapely.prepare(shapes)
    tree = shapely.STRtree(shapes)

    def locate(x: float, y: float) -> int | None:
        for row in sorted(tree.query(shapely.points(x, y)).tolist()):
            if shapely.intersects_xy(shapes[row], x, y):
                return row
        return None

    return locate


def two_floats(zones: gpd.GeoDataFrame, count: int, is_ours: bool) -> Trial:
    locate = geoquad.prepare(zones).locate if is_ours else by_strtree(zones)
    asked = places(zones, count).tolist()

    def run() -> list[Any]:
        return [locate(x, y) for x, y in asked]

    return Trial(run, lambda found: {"rows": sum(filter(None, found))}, run)


def a_million(zones: gpd.GeoDataFrame, is_ours: bool) -> Trial:
    prepared, (x, y) = geoquad.prepare(zones), places(zones, 1_000_000).T
    points = gpd.GeoSeries.from_xy(x, y, crs=zones.crs)

    def run() -> Any:
        return prepared.locate(x, y) if is_ours else geoquad.summarize(prepared, points)

    def answer(found: Any) -> dict[str, float]:
        return {"inside": int((found >= 0).sum() if is_ours else found.feature_count.sum())}

    return Trial(run, answer, run)


def one_row(zones: gpd.GeoDataFrame, question: str, count: int, is_ours: bool) -> Trial:
    points = gpd.GeoDataFrame(geometry=shapely.points(places(zones, count)), crs=zones.crs)
    rows = [points.iloc[[k]].assign(asker=k) for k in range(count)]
    join, held = JOINS[question][not is_ours], geoquad.prepare(zones) if is_ours else zones

    def run() -> list[gpd.GeoDataFrame]:
        return [join(row, held) for row in rows]

    def answer(found: list[gpd.GeoDataFrame]) -> dict[str, float]:
        figures = {"answered": sum(len(each) > 0 for each in found)}
        if "near" not in question:  # the nearest in degrees need not be the nearest on the ground
            partner = "right_id" if "right_id" in found[0] else "index_right"
            figures["partners"] = sum(int(each[partner].sum()) for each in found)
        return figures

    return Trial(run, answer, run)


def trial(job: str, contender: str) -> Trial:
    name, question = job.split(": ")
    zones, is_ours = layer(LAYERS[name]), contender == "geoquad"
    count, _ = QUESTIONS[question]
    if question in JOINS:
        return one_row(zones, question, count, is_ours)
    return two_floats(zones, count, is_ours) if count > 1 else a_million(zones, is_ours)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-4 else f"{seconds * 1e3:.3g} ms"


def report() -> None:
    rows = []
    for question, (count, peer_name) in QUESTIONS.items():
        rows.append([question, peer_name])
        for name in LAYERS:
            job = f"{name}: {question}"
            peer, ours = in_turns("service", (job, "peer"), (job, "geoquad"))
            ours = ours.checked(peer, 0)
            faster = ratio(peer.seconds, ours.seconds)
            rows[-1].append(ours.problem or f"{duration(ours.seconds / count)}, {faster}")
    table("One question to a prepared layer", ["question", "peer", *LAYERS], rows)
