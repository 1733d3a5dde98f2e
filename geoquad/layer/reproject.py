"""Bring a source to another CRS, vertex by vertex, as `to_crs` does."""

import numpy as np
import shapely
from pyproj import CRS

from geoquad import crs as crs_
from geoquad._arrays import Floats, Geometries, Ints
from geoquad._threads import Pool
from geoquad.errors import CRSError, counted, warn
from geoquad.geometry import parts
from geoquad.geometry.flat import edges, flatten
from geoquad.layer import limits
from geoquad.layer.source import Source

MOST_BEND = 100.0  # metres that an edge may stray from its old course without a warning
SHORT_EDGE = 10_000.0  # metres; a shorter edge cannot stray that far


def reproject(source: Source, target: CRS, pool: Pool) -> Geometries:
    assert source.crs is not None
    given, forward = source.geometries, crs_.mapping(source.crs, target)
    boxes = shapely.bounds(given)
    xy, owner = shapely.get_coordinates(given, return_index=True)
    limits.check_finite(
        source,
        np.isin(np.arange(len(given)), owner[np.isinf(xy).any(axis=1) | np.isnan(xy).any(axis=1)]),
    )
    limits.check_lonlat(source, boxes, limits.extent(boxes))

    xy = pool.rowwise(forward, xy, label="reprojecting")
    lost = np.unique(owner[np.isnan(xy).any(axis=1)])
    if len(lost):
        raise CRSError(
            f"{source.name}: feature {source.named(lost)} lies where {crs_.short_name(target)} "
            "has no coordinates. Clip the source to that area, or swap the two sources."
        )
    moved = shapely.set_coordinates(given.copy(), xy)

    sides = np.diff(shapely.bounds(moved).reshape(-1, 2, 2), axis=1)[:, 0]
    large = np.flatnonzero(np.hypot(*sides.T) * crs_.ground_unit(target) > SHORT_EDGE)
    if len(large):
        _follow_long_edges(source, target, moved, large)
    return moved


def _follow_long_edges(source: Source, target: CRS, moved: Geometries, large: Ints) -> None:
    """Mend, in place, features that now cross the antimeridian, and warn of edges that bent."""
    assert source.crs is not None
    forward = crs_.mapping(source.crs, target)
    whole, owner = parts.explode(source.geometries[large])
    flat = flatten(whole)
    edge, part = edges(flat)
    image = forward(flat.xy)
    long = np.hypot(*(image[edge + 1] - image[edge]).T) * crs_.ground_unit(target) > SHORT_EDGE
    edge, feature = edge[long], large[owner[part[long]]]
    start, end = image[edge], image[edge + 1]
    middle = forward((flat.xy[edge] + flat.xy[edge + 1]) / 2)

    if target.is_geographic:
        half = crs_.half_turn(target)

        def jumps() -> Ints:
            west, east = np.minimum(start, end)[:, 0], np.maximum(start, end)[:, 0]
            between = (west + 1e-9 < middle[:, 0]) & (middle[:, 0] < east - 1e-9)
            return np.unique(feature[(east - west > half) & ~between])

        def eastward(xy: Floats) -> Floats:
            return np.where(xy[:, :1] < 0, xy + np.array([2 * half, 0]), xy)

        torn = jumps()
        moved[torn] = shapely.transform(moved[torn], eastward)
        for xy in start, middle, end:
            xy[np.isin(feature, torn)] = eastward(xy[np.isin(feature, torn)])
        if len(polar := jumps()):
            raise CRSError(
                f"{source.name}: feature {source.named(polar)} goes round a pole, so it has no "
                "outline in longitude and latitude. Swap the two sources, so that the other is "
                "transformed."
            )

    along, across = end - start, middle - start
    bend = np.abs(along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]) / np.hypot(*along.T)
    bend *= crs_.ground_unit(target)
    bent = np.unique(feature[bend > MOST_BEND])
    if len(bent):
        warn(
            f"{source.name}: long edges of {counted(len(bent), 'feature')} ({source.named(bent)}) "
            f"stray by up to {np.nanmax(bend):,.0f} m in {crs_.short_name(target)}, as only "
            "vertices are transformed. Add vertices with segmentize(), or swap the two sources."
        )
