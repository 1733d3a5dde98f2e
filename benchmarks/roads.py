"""`along`, and lines within a tolerance, beside the same in Shapely. Each has one thread."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoquad
from benchmarks.harness import Trial, in_turns, ratio, table

ORIGIN, BLOCK = np.array([450_000, 5_500_000]), 100  # in UTM, and metres
TOLERANCE, DISTANCE = 0.5, 30
Lengths = np.ndarray  # of each row; for a point, how far along it is


def streets(side: int) -> np.ndarray:
    """Between the corners of a crooked grid, each with five edges."""
    rng = np.random.default_rng(0)
    corners = np.dstack(np.mgrid[:side, :side]) * BLOCK + rng.normal(0, 9, (side, side, 2)) + ORIGIN
    starts = np.vstack([corners[:-1].reshape(-1, 2), corners[:, :-1].reshape(-1, 2)])
    ends = np.vstack([corners[1:].reshape(-1, 2), corners[:, 1:].reshape(-1, 2)])
    xy = np.linspace(starts, ends, 6, axis=1)
    xy[:, 1:-1] += rng.normal(0, 1, (len(xy), 4, 2))
    return shapely.linestrings(xy)


def routes(count: int, side: int) -> np.ndarray:
    """Of 4 km and 100 edges. They head east, so none crosses itself, as Shapely's way needs."""
    rng = np.random.default_rng(1)
    steps = 40 * np.exp(1j * rng.uniform(-1, 1, (count, 101)))
    starts = rng.random((count, 1, 2)) * side * BLOCK + ORIGIN
    return shapely.linestrings(starts + steps.cumsum(axis=1)[..., None].view(float))


def sources(job: str, side: int) -> list[np.ndarray]:
    if job in ("overlaps", "coverage"):
        old = streets(side // 2)
        return [old, shapely.transform(old, lambda xy: xy + np.array([0.18, 0.24]))]
    places = shapely.points(np.random.default_rng(2).random((side**2, 2)) * side * BLOCK + ORIGIN)
    zones = shapely.buffer(places, 50, quad_segs=4)
    return [routes(side**2 // 20, side), places if job == "points" else zones]


def along_zones(lines: np.ndarray, zones: np.ndarray) -> Lengths:
    i, j = shapely.STRtree(zones).query(lines, "intersects")
    inside = shapely.line_merge(shapely.intersection(lines[i], zones[j]), directed=True)
    pieces, pair = shapely.get_parts(inside, return_index=True)
    starts = shapely.line_locate_point(lines[i[pair]], shapely.get_point(pieces, 0))
    return shapely.length(pieces)[np.lexsort((starts, i[pair]))]


def along_points(lines: np.ndarray, points: np.ndarray) -> Lengths:
    i, j = shapely.STRtree(points).query(lines, "dwithin", DISTANCE)
    far = shapely.line_locate_point(lines[i], points[j])
    shapely.line_interpolate_point(lines[i], far)
    return far[np.lexsort((far, i))]


def _edges(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As lines, as complex steps, and whose each is."""
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    real = owner[:-1] == owner[1:]
    ends = np.stack([xy[:-1], xy[1:]], axis=1)[real]
    return shapely.linestrings(ends), (ends[:, 1] - ends[:, 0]) @ [1, 1j], owner[1:][real]


def alongside(old: np.ndarray, new: np.ndarray, by_pair: bool) -> Lengths:
    """Each edge in the buffers of those that are all but parallel. It builds no geometry."""
    (a, steps, left), (b, their_steps, right) = _edges(old), _edges(new)
    i, j = shapely.STRtree(b).query(a, "dwithin", TOLERANCE)
    parallel = abs(np.sin(np.angle(steps[i] / their_steps[j]))) <= 0.5
    i, j = i[parallel], j[parallel]
    pieces = shapely.intersection(a[i], shapely.buffer(b, TOLERANCE)[j])
    xy, piece = shapely.get_coordinates(pieces, return_index=True)
    i, j = i[piece[::2]], j[piece[::2]]
    origins = shapely.get_coordinates(a)[::2] @ [1, 1j]
    start, stop = np.sort(abs((xy @ [1, 1j]).reshape(-1, 2).T - origins[i]), axis=0)
    spans = pd.DataFrame({"edge": i, "right": right[j] * by_pair, "start": start, "stop": stop})
    spans = spans.sort_values(keys := ["edge", "right", "start"])
    groups = [spans[key] for key in keys[:2]]
    reached = spans.stop.groupby(groups).cummax().groupby(groups).shift(fill_value=0)
    fresh = (spans.stop - np.maximum(spans.start, reached)).clip(0)
    lengths = fresh.groupby([left[spans.edge], spans.right]).sum().to_numpy()
    return lengths[lengths > 2 * TOLERANCE]


def in_buffers(old: np.ndarray, new: np.ndarray) -> Lengths:
    """The usual short cut, which is no answer: it takes side streets too."""
    strips = shapely.buffer(new, TOLERANCE)
    i, j = shapely.STRtree(strips).query(old, "intersects")
    return shapely.length(shapely.intersection(old[i], strips[j]))


def _along(*frames: gpd.GeoDataFrame) -> Lengths:
    found = geoquad.along(*frames, distance=DISTANCE, threads=1)
    lengths = found.to_distance - found.from_distance
    return lengths if lengths.any() else found.from_distance


WITHIN = {"tolerance": TOLERANCE, "threads": 1}
# Each job's title, Shapely's way, and geoquad's.
JOBS: dict[str, tuple[str, Callable[..., Lengths], Callable[..., Lengths]]] = {
    "zones": ("`along`: 2,000 routes, 40,000 zones", along_zones, _along),
    "points": ("`along`: 2,000 routes, 40,000 points", along_points, _along),
    "overlaps": (
        "`overlaps` with `tolerance`: two editions of 20,000 streets",
        lambda old, new: alongside(old, new, by_pair=True),
        lambda old, new: geoquad.overlaps(old, new, **WITHIN).overlap_length,
    ),
    "coverage": (
        "`coverage` with `tolerance`",
        lambda old, new: alongside(old, new, by_pair=False),
        lambda old, new: geoquad.coverage(old, new, **WITHIN).covered_length,
    ),
}


def trial(job: str, contender: str, side: int = 200) -> Trial:
    _, peer, ours = JOBS[job]
    peer = in_buffers if contender == "buffers" else peer
    shapes = sources(job, side)
    frames = [gpd.GeoDataFrame(geometry=each, crs=32633) for each in shapes]

    def run() -> Lengths:
        return ours(*frames) if contender == "geoquad" else peer(*shapes)

    return Trial(run, lambda x: {"rows": len(x), "metres": float(x.sum())}, runs=3)


def report() -> None:
    rows = []
    for job, (title, *_) in JOBS.items():
        peer, ours = in_turns("roads", (job, "shapely"), (job, "geoquad"))
        ours = ours.checked(peer, 1e-4)
        rows.append([title, peer, ours, ratio(peer.seconds, ours.seconds)])
        if job == "overlaps":
            (short,) = in_turns("roads", (job, "buffers"))
            title = "the same, against buffers alone, which take side streets too"
            rows.append([title, short, ours, ratio(short.seconds, ours.seconds)])
    table("Roads and routes, on one thread", ["", "Shapely", "geoquad", "ratio"], rows)
