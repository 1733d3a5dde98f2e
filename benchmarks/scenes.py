"""The layers of the ordinary jobs. A `scale` multiplies the input, and keeps its density."""

import os
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from benchmarks.workloads import layer

Frame = gpd.GeoDataFrame
UTM = np.array([500_000, 5_500_000])
SEED = int(os.environ.get("GEOQUAD_BENCHMARK_SEED", 0))
CAMBRIDGE_WIDTH = 8000  # metres


def rng(stream: int = 0) -> np.random.Generator:
    return np.random.default_rng([SEED, stream])


def frame(shapes: Any, crs: Any = 32633) -> Frame:
    return Frame(geometry=np.asarray(shapes), crs=crs)


def scatter(n: float, side: float, stream: int = 0) -> Frame:
    return frame(shapely.points((rng(stream).random((round(n), 2)) - 0.5) * side + UTM))


def places(other: Frame, n: float, stream: int = 0) -> np.ndarray:
    bounds = other.total_bounds
    return rng(stream).uniform(bounds[:2], bounds[2:], (round(n), 2))


def walks(other: Frame, n: float, step: float, stream: int = 0) -> Frame:
    """Winding lines of 30 vertices that never cross themselves, as roads and tracks mostly are."""
    random, n = rng(stream + 9), round(n)
    heading = random.uniform(0, 2 * np.pi, (n, 1)) + random.uniform(-0.7, 0.7, (n, 30))
    steps = step * np.stack([np.cos(heading), np.sin(heading)], axis=-1)
    lines = shapely.linestrings(places(other, n, stream)[:, None] + steps.cumsum(1))
    return frame(lines, other.crs)


def grid(other: Frame, cells: float) -> Frame:
    n = round(cells**0.5)
    x0, y0, x1, y1 = other.total_bounds
    xs, ys = np.linspace(x0, x1, n + 1), np.linspace(y0, y1, n + 1)
    i, j = np.divmod(np.arange(n * n), n)
    return frame(shapely.box(xs[i], ys[j], xs[i + 1], ys[j + 1]), other.crs)


def circles(n: float, side: float, radius: float) -> Frame:
    return frame(scatter(n, side).buffer(radius).to_numpy())


def islands(count: float) -> Frame:
    """One multipolygon, its parts in no order."""
    n = round(count**0.5)
    corners = rng().permutation(np.mgrid[:n, :n].reshape(2, -1).T * 30.0) + UTM - 15 * n
    corners += rng().random(corners.shape) * 10
    return frame([shapely.multipolygons(shapely.box(*corners.T, *(corners + 15).T))])


def north_south(vertices: float) -> tuple[Frame, Frame]:
    """Two neighbours whose long common border was surveyed twice."""
    n = round(vertices)

    def side(stream: int, x: float) -> Frame:
        border = np.c_[rng(stream).normal(0, 0.05, n), np.arange(n)]
        return frame([shapely.Polygon(np.r_[border, [(x, n), (x, 0)]] + UTM)])

    return side(0, -900), side(1, 900)


def globe(n: float, stream: int) -> Frame:
    u, v = rng(stream).uniform(-1, 1, (2, round(n)))
    return frame(shapely.points(180 * u, np.degrees(np.arcsin(v))), 4326)


def real(name: str, scale: float = 1, crs: int | None = None) -> Frame:
    """A real layer; under a scale of 1, that share of it from the south. With `crs`, bare."""
    whole = layer(name)
    if scale < 1:
        south = whole.bounds.miny
        whole = whole[south <= south.quantile(scale)].reset_index(drop=True)
    return whole if crs is None else whole[["geometry"]].to_crs(crs)


def cambridge(name: str, scale: float) -> Frame:
    """A layer of the town in metres, `scale` times side by side."""
    town = real(f"cambridge_{name}", crs=26986)
    shifts = CAMBRIDGE_WIDTH * np.arange(round(scale))
    return frame(pd.concat([town.translate(x) for x in shifts]).to_numpy(), town.crs)
