"""Joins, clips, dissolves and summaries beside GeoPandas: as they are, small, and as they grow."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely

import geoquad
from benchmarks import scenes
from benchmarks.harness import Trial, measure, ratio, table
from benchmarks.scenes import SEED, Frame, cambridge, real
from benchmarks.workloads import us_points

SMALL = 1000  # features, from the middle of the first source


class Job(NamedTuple):
    inputs: Callable[[float], tuple[Frame, Frame]]  # from a scale, which is 1 in the contest
    run: Callable[[Any, Frame, Frame], Any]  # with `geoquad` or `geopandas`
    figure: Callable[[Any], float] = len
    scales: tuple[float, float] = (1, 10)


def _sjoin(library: Any, a: Frame, b: Frame) -> Any:
    return library.sjoin(a, b)


def _nearest(library: Any, a: Frame, b: Frame) -> Any:
    return library.sjoin_nearest(a, b, distance_col="far")


def _clip(library: Any, a: Frame, b: Frame) -> Any:
    return library.clip(a, b)


def _dissolve(library: Any, a: Frame, _: Frame) -> Any:
    return geoquad.dissolve(a, "group") if library is geoquad else a.dissolve("group")


def _count(library: Any, points: Frame, zones: Frame) -> Any:
    if library is geoquad:
        return geoquad.summarize(zones, points).feature_count
    counts = (
        gpd.sjoin(points, zones[["geometry"]], predicate="within").groupby("index_right").size()
    )
    return zones.assign(n=counts).n.fillna(0)


def _area(library: Any, parts: Frame, zones: Frame) -> Any:
    if library is geoquad:
        return geoquad.summarize(zones, parts, measure="planar").feature_area
    pieces = gpd.overlay(zones.assign(zone=zones.index), parts, keep_geom_type=True)
    return zones.assign(m2=pieces.area.groupby(pieces.zone).sum()).m2.fillna(0)


def _france(scale: float) -> tuple[Frame, Frame]:
    return real("fr_communes", scale, 2154), real("fr_cantons", scale, 2154)


def _editions(scale: float) -> tuple[Frame, Frame]:
    return cambridge("parcels_2013", scale), cambridge("parcels_2014", scale)


def _floods(scale: float) -> tuple[Frame, Frame]:
    return cambridge("parcels_2014", scale), cambridge("flood_500yr", scale)


def _some_cantons(scale: float) -> tuple[Frame, Frame]:
    communes, cantons = _france(scale)
    return communes, cantons[::20]


def _grouped(inputs: Callable[[float], tuple[Frame, Frame]], side: float) -> Any:
    """By the square of `side` metres that each feature's middle is in."""

    def make(scale: float) -> tuple[Frame, Frame]:
        layer, other = inputs(scale)
        x, y = (shapely.get_coordinates(layer.envelope.centroid) // side).T
        return layer.assign(group=x * 1e5 + y), other

    return make


def _counties(scale: float) -> tuple[Frame, Frame]:
    return us_points(round(1_000_000 * scale), SEED), real("us_counties_2016")


def _addresses(scale: float) -> tuple[Frame, Frame]:
    town = cambridge("parcels_2014", scale)
    points = scenes.frame(shapely.points(scenes.places(town, 100_000 * scale)), town.crs)
    return points, cambridge("streets", scale)


def _covered(table: Frame) -> float:
    return float(table.area.sum())


NATIONAL = 0.1, 1
JOBS = {
    "`sjoin`, parcels of two years": Job(_editions, _sjoin),
    "`sjoin`, communes and cantons": Job(_france, _sjoin, scales=NATIONAL),
    "`sjoin`, points in counties": Job(_counties, _sjoin, scales=(0.3, 3)),
    "`sjoin_nearest`, points to streets": Job(_addresses, _nearest),
    "`clip`, parcels to flood zones": Job(_floods, _clip, _covered),
    "`clip`, communes to 100 cantons": Job(_some_cantons, _clip, _covered, NATIONAL),
    "`dissolve`, parcels by 500 m squares": Job(_grouped(_editions, 500), _dissolve, _covered),
    "`dissolve`, communes by 80 km squares": Job(
        _grouped(_france, 80_000), _dissolve, _covered, NATIONAL
    ),
    "`summarize`, points in counties": Job(_counties, _count, np.sum, (0.3, 3)),
    "`summarize`, communes in cantons": Job(_france, _area, np.sum, NATIONAL),
}


def trial(job: str, contender: str) -> Trial:
    name, _, size = job.partition("/")
    chosen = JOBS[name]
    a, b = chosen.inputs(1.0 if size == "small" else float(size))
    if chosen.run in (_clip, _dissolve):  # GeoPandas stops at an invalid shape
        a, b = (
            x.set_geometry(x.make_valid(method="structure", keep_collapsed=False)) for x in (a, b)
        )
    if size == "small":
        corners = shapely.bounds(a.geometry.array)[:, :2]
        a = a.iloc[np.argsort(np.hypot(*(corners - np.nanmedian(corners, axis=0)).T))[:SMALL]]
        b = b.iloc[np.sort(b.sindex.query(shapely.box(*a.total_bounds)))[:SMALL]]

    def run(library: Any) -> Any:
        # A frame keeps its spatial index, and a copy does not.
        return chosen.run(library, a.copy(), b.copy())

    work = partial(run, geoquad if contender == "geoquad" else gpd)
    return Trial(work, lambda result: {"figure": float(chosen.figure(result))}, work, runs=2)


def report() -> None:
    rows = []
    for name, job in JOBS.items():
        row = [name]
        for size in "1", "small":
            peer, ours = (measure("analyst", f"{name}/{size}", x) for x in ("geopandas", "geoquad"))
            ours = ours.checked(peer)
            row += [str(peer), str(ours)] * (size == "1") + [ratio(peer.seconds, ours.seconds)]
        small, large = (measure("analyst", f"{name}/{scale}", "geoquad") for scale in job.scales)
        rows.append([*row, ratio(large.seconds, small.seconds), ratio(large.gib, small.gib)])
    header = "job", "GeoPandas", "geoquad", "faster by", "on 1,000", "tenfold: time", "memory"
    table("An analyst's calls", header, rows)
