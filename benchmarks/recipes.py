"""The ordinary jobs as an expert would do them without geoquad, on every core.

They get the easier task: planar figures, and no table.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from benchmarks.scenes import Frame, frame

CORES = len(os.sched_getaffinity(0))


def _threaded(work: Callable[[np.ndarray], Any], n: int) -> list[Any]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, np.array_split(np.arange(n), max(min(n, 8 * CORES), 1))))


def _valid(source: Frame) -> np.ndarray:
    shapes = source.geometry.to_numpy().copy()
    if shapely.get_dimensions(shapes[0]) == 2:
        bad = np.concatenate(_threaded(lambda k: ~shapely.is_valid(shapes[k]), len(shapes)))
        shapes[bad] = shapely.make_valid(shapes[bad], method="structure", keep_collapsed=False)
    return shapes


def _coordinates(points: Frame) -> np.ndarray:
    return shapely.get_coordinates(points.geometry.to_numpy())


def pieces(left: Frame, right: Frame) -> np.ndarray:
    """A prepared join, the shortcut for containment, and intersections in threads."""
    a, b = _valid(left), _valid(right.to_crs(left.crs))
    tree = shapely.STRtree(a)
    found = _threaded(lambda k: (hits := tree.query(b[k], "intersects"), hits[0] + k[0]), len(b))
    i, j = np.concatenate([h[1] for h, _ in found]), np.concatenate([k for _, k in found])
    if shapely.get_dimensions(a[0]) == 0 or not len(i):
        return a[i]

    def work(k: np.ndarray) -> np.ndarray:
        result, (used, at) = a[i[k]], np.unique(j[k], return_inverse=True)
        shapely.prepare(own := shapely.force_2d(b[used]))
        cut = ~shapely.contains_properly(own[at], result)
        result[cut] = shapely.intersection(result[cut], own[at][cut])
        return result

    return np.concatenate(_threaded(work, len(i)))


def nearest_by_strtree(left: Frame, right: Frame) -> float:
    a, tree = left.geometry.to_numpy(), shapely.STRtree(right.geometry.to_numpy())
    options = {"return_distance": True, "all_matches": False}
    return float(sum(_threaded(lambda k: tree.query_nearest(a[k], **options)[1].sum(), len(a))))


def nearest_by_kdtree(left: Frame, right: Frame) -> float:
    """On the globe, this picks the nearest on a sphere."""
    from scipy.spatial import cKDTree

    a, b = _coordinates(left), _coordinates(right)
    if not left.crs.is_geographic:
        return float(cKDTree(b, balanced_tree=False).query(a, workers=-1)[0].sum())
    u, v = (
        np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)], axis=1)
        for x, y in (np.radians(a).T, np.radians(b).T)
    )
    j = cKDTree(v, balanced_tree=False).query(u, workers=-1)[1]
    return float(left.crs.get_geod().inv(*a.T, *b[j].T)[2].sum())


def within(left: Frame, right: Frame, distance: float) -> float:
    a, b = _valid(left), _valid(right)
    tree = shapely.STRtree(a)

    def work(k: np.ndarray) -> float:
        j, i = tree.query(b[k], "dwithin", distance=distance)
        return float(shapely.distance(a[i], b[k][j]).sum())

    return sum(_threaded(work, len(b)))


def covered(zones: Frame, cover: Frame) -> float:
    united = frame(shapely.get_parts(cover.union_all()), cover.crs)
    return float(shapely.area(pieces(zones, united)).sum())


def resolved(source: Frame) -> float:
    shapes = source.geometry.to_numpy()
    tree = shapely.STRtree(shapes)

    def rest(k: int) -> float:
        earlier = [j for j in tree.query(shapes[k], "intersects") if j < k]
        return float(shapes[k].difference(shapely.union_all(shapes[earlier])).area)

    return sum(_threaded(lambda rows: sum(map(rest, rows)), len(shapes)))


def file_to_file(left: Path, right: Path, output: Path) -> float:
    found = frame(pieces(gpd.read_parquet(left), gpd.read_parquet(right)))
    found.assign(area=found.area).to_parquet(output)
    return float(len(found))


def points_by_pycanopy(points: Frame, polygons: Frame) -> float:
    from pycanopy import Engine

    x, y = _coordinates(points).T.copy()
    return len(Engine.from_polygons(_valid(polygons)).batch_contains(x, y)) / 2


def nearest_by_pycanopy(left: Frame, right: Frame) -> float:
    from pycanopy import Engine

    a = _coordinates(left)
    if right.geometry.iloc[0].area:
        engine = Engine.from_polygons(right.geometry.to_numpy())
        return float(np.sum(engine.batch_knn_to_polygons(*a.T.copy(), 1)[1]))
    b = _coordinates(right)
    j = np.asarray(Engine.from_coords(*b.T.copy()).batch_knn_join(*a.T.copy(), 1))
    return float(np.hypot(*(a - b[j]).T).sum())
