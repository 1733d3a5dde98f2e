"""Bring a source to another CRS, vertex by vertex as `to_crs` does, and catch what that breaks."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad import crs as crs_
from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._threads import Pool
from geoquad.errors import CRSError, counted, warn
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, edges
from geoquad.layer import limits
from geoquad.layer.source import Source

MOST_BEND = 100.0  # metres that an edge may stray from its old course without a warning
SHORT_EDGE = 10_000.0  # metres; a shorter edge cannot stray that far
VAST = 1e6  # metres; only something this large can have been torn, or turned inside out
STEPS = 2000  # across a feature, where its edges must be followed


class _Edges(NamedTuple):
    """Edges in the new CRS, and where their old middles went."""

    feature: Ints
    start: Floats
    middle: Floats
    end: Floats


def reproject(source: Source, target: CRS, pool: Pool) -> Geometries:
    assert source.crs is not None
    given, forward = source.geometries, crs_.mapping(source.crs, target)
    boxes = shapely.bounds(given)
    xy, owner = shapely.get_coordinates(given, return_index=True)
    not_finite = np.zeros(len(given), bool)
    not_finite[owner[~np.isfinite(xy).all(axis=1)]] = True
    limits.check_finite(source, not_finite)
    limits.check_lonlat(source, boxes, limits.extent(boxes))

    xy = pool.rowwise(forward, xy, label="reprojecting")
    _refuse(source, target, owner[np.isnan(xy).any(axis=1)], "lies where {} has no coordinates")
    moved = shapely.set_coordinates(given.copy(), xy)

    before, after = (
        _span(given) * crs_.ground_unit(source.crs),
        _span(moved) * crs_.ground_unit(target),
    )
    large, vast = (np.flatnonzero(np.fmax(before, after) > size) for size in (SHORT_EDGE, VAST))
    if not len(large):
        return moved
    found = _survey(given, large, forward)
    if target.is_geographic:
        _join_across_antimeridian(source, target, moved, found)
    else:
        followed = _follow_wild_edges(source, target, moved, found)
        _refuse_inside_out(source, target, vast)
        found = _Edges._make(column[~np.isin(found.feature, followed)] for column in found)
    _report_bends(source, target, found)
    return moved


def _span(geometries: Geometries) -> Floats:
    x0, y0, x1, y1 = shapely.bounds(geometries).T
    return np.hypot(x1 - x0, y1 - y0)


def _dense(geometries: Geometries) -> Geometries:
    return shapely.segmentize(geometries, np.fmax(_span(geometries) / STEPS, 1e-9))


def _survey(geometries: Geometries, rows: Ints, forward: crs_.Mapping) -> _Edges:
    singles, owner = parts.explode(geometries[rows])
    coordinates = coordinates_of(singles)
    edge, part = edges(coordinates)
    image, middle = (
        forward(coordinates.xy),
        forward((coordinates.xy[edge] + coordinates.xy[edge + 1]) / 2),
    )
    return _Edges(rows[owner[part]], image[edge], middle, image[edge + 1])


def _is_wild(found: _Edges, least: float) -> Mask:
    """Whether an edge's middle went nowhere near the middle of its new ends."""
    off = np.hypot(*(found.middle - (found.start + found.end) / 2).T)
    return ~(off <= np.maximum(np.hypot(*(found.end - found.start).T) / 4, least))


def _follow_wild_edges(source: Source, target: CRS, moved: Geometries, found: _Edges) -> Ints:
    """Add vertices, in place, where ends say nothing of an edge, as on a parallel round a pole."""
    assert source.crs is not None
    forward, unit = crs_.mapping(source.crs, target), crs_.unit(target)
    rows = np.unique(found.feature[_is_wild(found, SHORT_EDGE / unit)])
    if len(rows):
        dense = _dense(source.geometries[rows])
        again = _survey(dense, np.arange(len(rows)), forward)
        torn = rows[again.feature[_is_wild(again, VAST / unit)]]
        _refuse(source, target, torn, "crosses the edge of the map of {}")
        moved[rows] = shapely.transform(dense, forward)
    return rows


def _refuse_inside_out(source: Source, target: CRS, rows: Ints) -> None:
    """A polygon around a place that the map cannot show gets the outline of all the rest."""
    assert source.crs is not None
    forward = crs_.mapping(source.crs, target)
    singles, owner = parts.explode(source.geometries[rows])
    probes = shapely.point_on_surface(singles)
    solid = (shapely.area(singles) > 1e-4 * _span(singles) ** 2) & shapely.contains(singles, probes)
    images = shapely.transform(_dense(singles[solid]), forward)
    drawn = np.isfinite(shapely.area(images))
    drawn[drawn] = shapely.contains(images[drawn], shapely.transform(probes[solid][drawn], forward))
    _refuse(source, target, rows[owner[solid][~drawn]], "reaches too far round the globe for {}")


def _join_across_antimeridian(
    source: Source, target: CRS, moved: Geometries, found: _Edges
) -> None:
    """Carry longitudes on past 180°, in place, in the features that now cross it."""
    half = crs_.half_turn(target)

    def jumps() -> Ints:
        ends = found.start[:, 0], found.end[:, 0]
        west, east, middle = np.minimum(*ends), np.maximum(*ends), found.middle[:, 0]
        between = (west + 1e-9 < middle) & (middle < east - 1e-9)
        steady = np.abs(middle - (west + east) / 2) < (east - west) / 4
        return np.unique(found.feature[(east - west > half) & ~(between & steady)])

    def eastward(xy: Floats) -> Floats:
        return np.where(xy[:, :1] < 0, xy + np.array([2 * half, 0]), xy)

    torn = jumps()
    moved[torn] = shapely.transform(moved[torn], eastward)
    theirs = np.isin(found.feature, torn)
    for xy in found.start, found.middle, found.end:
        xy[theirs] = eastward(xy[theirs])
    _refuse(source, target, jumps(), "goes round a pole, so it has no outline in {}")


def _report_bends(source: Source, target: CRS, found: _Edges) -> None:
    along, across = found.end - found.start, found.middle - found.start
    with np.errstate(invalid="ignore"):
        bend = np.abs(along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]) / np.hypot(*along.T)
    bend *= crs_.ground_unit(target)
    if len(bent := np.unique(found.feature[bend > MOST_BEND])):
        warn(
            f"{source.name}: long edges of {counted(len(bent), 'feature')} ({source.named(bent)}) "
            f"stray by up to {np.nanmax(bend):,.0f} m in {crs_.short_name(target)}, as only "
            "vertices are transformed. Add vertices with segmentize(), or swap the two sources."
        )


def _refuse(source: Source, target: CRS, rows: Ints, fault: str) -> None:
    if len(rows):
        raise CRSError(
            f"{source.name}: feature {source.named(np.unique(rows))} "
            f"{fault.format(crs_.short_name(target))}. Clip the source to the area of interest, "
            "or bring the other source to its CRS, as swapping the two does."
        )
