"""Bring shapes to another CRS, vertex by vertex like `to_crs`, and mend or name what that breaks.

Only vertices are transformed, so an edge is checked by where its old middle goes.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyproj
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad.crs.identify import crs_name, ground_unit, half_turn, is_lonlat, unit_size
from geoquad.crs.range import past_a_pole
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian, parts

MOST_BEND = 100.0  # metres that an edge may stray from its old course unremarked
SHORT_EDGE = 10_000.0  # metres; a shorter edge cannot stray that far
VAST = 1e6  # metres; only something this large can have been torn, or turned inside out
STEPS = 2000  # across a feature, where its edges must be followed

Transformer = Callable[[Floats], Floats]


class Reprojected(NamedTuple):
    geometries: Geometries
    faults: dict[str, Ints]  # why some have no outline in the new CRS, and which
    bends: Floats  # for each, how many metres its edges stray from their old course
    crossing: Ints  # those that now run on past the antimeridian


class _Edges(NamedTuple):
    """Edges in the new CRS, and where their old middles went."""

    feature: Ints
    start: Floats
    middle: Floats
    end: Floats


@lru_cache(maxsize=16)
def route(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def transformer(source: CRS, target: CRS) -> Transformer:
    """A function from `(n, 2)` or `(n, 3)` coordinates to their images; NaN where there is none."""
    try:
        way = route(source.srs, target.srs)
    except pyproj.exceptions.ProjError:
        raise CRSError(
            f"there is no way to transform {crs_name(source)} to {crs_name(target)}. Check both."
        ) from None

    pole = half_turn(source) / 2 if is_lonlat(source) else 0

    def apply(points: Floats) -> Floats:
        axes = [*points.T[:2], *np.nan_to_num(points.T[2:])]  # a missing height would spoil x and y
        if pole:  # world maps pass it by a hair
            hair = (np.abs(axes[1]) > pole) & ~past_a_pole(axes[1], 2 * pole)
            axes[1] = np.where(hair, np.copysign(pole, axes[1]), axes[1])
        # As lists when there is one point, which pyproj would otherwise take for a scalar.
        image = np.stack(way.transform(*(map(list, axes) if len(points) < 2 else axes)), axis=1)
        image[~np.isfinite(image) | np.isnan(points)] = np.nan
        return image

    return apply


def reproject(given: Geometries, source: CRS, target: CRS) -> Reprojected:
    """Heights are transformed too, and M values are left out."""
    forward, name = transformer(source, target), crs_name(target)
    xy = shapely.get_coordinates(given, include_z=bool(shapely.has_z(given).any()))
    image, ends = forward(xy), np.cumsum(shapely.get_num_coordinates(given))

    def holding(vertices: Mask) -> Ints:
        return np.unique(np.searchsorted(ends, np.flatnonzero(vertices), side="right"))

    undrawn = np.isnan(image[:, 0] + image[:, 1])
    image[undrawn] = 0
    moved, lost = shapely.set_coordinates(given.copy(), image), holding(undrawn)
    faults, bends = {f"lies where {name} has no coordinates": lost}, np.zeros(len(given))
    long = _is_long(np.diff(xy, axis=0), source) | _is_long(np.diff(image, axis=0), target)
    long[ends[(ends > 0) & (ends < len(xy))] - 1] = False  # from one feature to the next
    edges = _edges(given, np.setdiff1d(holding(long), lost), forward)
    if is_lonlat(target):
        mended = crossing = _join_across_antimeridian(given, moved, edges, forward, target)
    else:
        crossing = lost[:0]
        mended, torn = _follow_wild_edges(given, moved, edges, forward, unit_size(target))
        faults[f"crosses the edge of the map of {name}"] = torn
        size = np.fmax(_span(given) * ground_unit(source), _span(moved) * ground_unit(target))
        vast = np.setdiff1d(np.flatnonzero(size > VAST), [*lost, *torn])
        faults[f"reaches too far round the globe for {name}"] = _inside_out(given, vast, forward)
    along, across = edges.end - edges.start, edges.middle - edges.start
    with np.errstate(invalid="ignore"):
        bend = np.abs(along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]) / np.hypot(*along.T)
    np.fmax.at(bends, edges.feature, bend * ground_unit(target) * ~np.isin(edges.feature, mended))
    return Reprojected(moved, {why: x for why, x in faults.items() if len(x)}, bends, crossing)


def _is_long(steps: Floats, crs: CRS) -> Mask:
    return np.abs(steps[:, 0]) + np.abs(steps[:, 1]) > SHORT_EDGE / ground_unit(crs)


def _span(geometries: Geometries) -> Floats:
    x0, y0, x1, y1 = shapely.bounds(geometries).T
    return np.hypot(x1 - x0, y1 - y0)


def _dense(geometries: Geometries) -> Geometries:
    return shapely.segmentize(geometries, np.fmax(_span(geometries) / STEPS, 1e-9))


def _edges(geometries: Geometries, rows: Ints, forward: Transformer) -> _Edges:
    xy, edge, owner = parts.edges(geometries[rows])
    image, middle = forward(xy), forward((xy[edge] + xy[edge + 1]) / 2)
    return _Edges(rows[owner], image[edge], middle, image[edge + 1])


def _is_wild(edges: _Edges, least: float) -> Mask:
    """Whether an edge's middle went nowhere near the middle of its new ends."""
    off = np.hypot(*(edges.middle - (edges.start + edges.end) / 2).T)
    return ~(off <= np.maximum(np.hypot(*(edges.end - edges.start).T) / 4, least))


def _follow_wild_edges(
    given: Geometries, moved: Geometries, edges: _Edges, forward: Transformer, unit: float
) -> tuple[Ints, Ints]:
    """Add vertices, in place, where ends say nothing of an edge, as on a parallel round a pole.

    Returns the features that needed it, and those that are torn even so.
    """
    rows = np.unique(edges.feature[_is_wild(edges, SHORT_EDGE / unit)])
    dense = _dense(given[rows])
    again = _edges(dense, np.arange(len(rows)), forward)
    torn = np.isin(np.arange(len(rows)), again.feature[_is_wild(again, VAST / unit)])
    moved[rows[~torn]] = shapely.transform(dense[~torn], forward, include_z=None)
    return rows, rows[torn]


def _inside_out(given: Geometries, rows: Ints, forward: Transformer) -> Ints:
    """A polygon around a place that the map cannot show gets the outline of all the rest."""
    singles, owner = parts.explode(given[rows])
    probes = shapely.point_on_surface(singles)
    solid = (shapely.area(singles) > 1e-4 * _span(singles) ** 2) & shapely.contains(singles, probes)
    images = shapely.transform(_dense(singles[solid]), forward)
    drawn = np.isfinite(shapely.area(images))
    drawn[drawn] = shapely.contains(images[drawn], shapely.transform(probes[solid][drawn], forward))
    return np.unique(rows[owner[solid][~drawn]])


def _join_across_antimeridian(
    given: Geometries, moved: Geometries, edges: _Edges, forward: Transformer, target: CRS
) -> Ints:
    """Carry longitudes on past 180°, in place, in the features that now cross it."""
    half = half_turn(target)

    def jumping() -> Ints:
        ends = edges.start[:, 0], edges.end[:, 0]
        west, east, middle = np.minimum(*ends), np.maximum(*ends), edges.middle[:, 0]
        between = (west + 1e-9 < middle) & (middle < east - 1e-9)
        steady = np.abs(middle - (west + east) / 2) < (east - west) / 4
        return np.unique(edges.feature[(east - west > half) & ~(between & steady)])

    def eastward(points: Floats) -> Floats:
        points[points[:, 0] < 0, 0] += 2 * half
        return points

    torn = jumping()
    moved[torn] = shapely.transform(moved[torn], eastward, include_z=None)
    theirs = np.isin(edges.feature, torn)
    for xy in edges.start, edges.middle, edges.end:
        xy[theirs] = eastward(xy[theirs])
    for row in jumping():  # it crosses the prime meridian too, as a cap round a pole does
        image = shapely.transform(_dense(given[[row]]), forward, include_z=None)
        moved[row] = antimeridian.unwound(image, half)
    return torn
