"""`near` beside `sjoin`, and how `encounters` and `visits` grow."""

from typing import Any

import geopandas as gpd
import numpy as np

import geoquad
from benchmarks.harness import Trial, in_turns, ratio, table

SHIPS = 200


def points(n: int, seed: int) -> gpd.GeoDataFrame:
    """In UTM, 100 to the square kilometre."""
    xy = np.random.default_rng(seed).random((2, n)) * 100 * n**0.5
    where = gpd.points_from_xy(xy[0] + 450_000, xy[1] + 5_500_000)
    return gpd.GeoDataFrame({"point": np.arange(n)}, geometry=where, crs=32633)


def harbour(n: int) -> gpd.GeoDataFrame:
    """Ships that wander in about 10 km square, each reporting about once a minute."""
    rng = np.random.default_rng(0)
    shape = SHIPS, n // SHIPS
    seconds = np.cumsum(rng.uniform(30, 90, shape), axis=1)
    walk = rng.random((2, SHIPS, 1)) + np.cumsum(rng.normal(0, 0.02, (2, *shape)), axis=2)
    x, y = np.abs(walk % 2 - 1).reshape(2, -1)
    columns = {"ship": np.arange(SHIPS).repeat(shape[1]), "time": seconds.ravel()}
    where = gpd.points_from_xy(4 + 0.15 * x, 52 + 0.09 * y)
    return gpd.GeoDataFrame(columns, geometry=where, crs=4326).sort_values("time")


def trial(job: str, contender: str) -> Trial:
    sources = [points(1_000_000, 0), points(1_000_000, 1)] if job == "near" else [harbour(int(job))]

    berths = harbour(SHIPS).to_crs(32631).buffer(300).to_crs(4326)

    def run(*frames: gpd.GeoDataFrame) -> Any:
        if contender == "visits":
            return geoquad.visits(*frames, berths, id="ship", time="time")
        if job != "near":
            return geoquad.encounters(*frames, id="ship", time="time", distance=100)
        if contender == "sjoin":  # copies, since a frame keeps its index from run to run
            return gpd.sjoin(*(frame.copy() for frame in frames), predicate="dwithin", distance=50)
        return geoquad.near(*frames, distance=50, geometry=contender == "geoquad")

    def answer(found: Any) -> dict[str, float]:
        digest = (found.point_left ^ found.point_right).sum() if job == "near" else 0
        return {"rows": len(found), "digest": int(digest)}

    return Trial(lambda: run(*sources), answer, lambda: run(*(frame[:9000] for frame in sources)))


def report() -> None:
    peer, *ours = in_turns(
        "proximity", *(("near", name) for name in ("sjoin", "geoquad", "figures"))
    )
    ours = [one.checked(peer, 0) for one in ours]
    cells = [one.problem or f"{one} ({ratio(peer.seconds, one.seconds)})" for one in ours]
    table(
        "1M points within 50 m of 1M others",
        ["`sjoin`", "`near`", "`geometry=False`"],
        [[peer, *cells]],
    )

    rows = []
    for name in "encounters", "visits":
        small, large = in_turns("proximity", ("100000", name), ("1000000", name))
        rows.append(
            [f"`{name}`", small, large, ratio(large.seconds, small.seconds), f"{large.gib:.2f} GiB"]
        )
    table("In one harbour", ["", "100,000 positions", "1M", "growth", "peak memory"], rows)
