"""Grow or shrink features by distances on the ellipsoid.

Each single part is drawn in an azimuthal equidistant plane about its own middle, buffered there by
GEOS, and drawn back. One that is too large for a plane, or whose edges bend in it, has its outline
cut into stretches instead, and their buffers are added to it or taken from it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked, firsts, offsets, owners, ranges
from geoquad._threads import weighted_spans
from geoquad.crs.ellipsoid import geodetic_of
from geoquad.crs.identify import ground_unit, half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.crs.transform import reproject
from geoquad.engine.faces.dissolve import united_by_geos
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.coordinates import (
    Coordinates,
    coordinates_of,
    edges,
    geometries_of,
    select,
    subdivide,
)
from geoquad.geometry.repair import repair
from geoquad.geometry.validity import is_valid
from geoquad.layer.prepare import Layer
from geoquad.layer.space import Space

WIDEST = 200_000.0  # metres from a plane's middle; its scale is then true to 0.02%
STRETCH = 50_000.0  # metres of outline in one plane
STRAY, LEAST_STRAY = 2e-4, 1e-5  # how far an edge may bend: of the distance, and in metres
HALVINGS = 12  # of one edge; if it still bends then, it crosses the edge of the map
TASK_VERTICES = 20_000


@dataclass(frozen=True)
class _Planes:
    """One for each of some features."""

    space: Space
    middles: Floats  # in degrees
    strays: Floats

    def flat(self, xy: Floats, feature: Ints) -> Floats:
        lonlat = self.space.degrees(self.space.points(xy))
        azimuth, _, far = self.space.geod.inv(*_columns(np.hstack([self.middles[feature], lonlat])))
        angle = np.radians(azimuth)
        return np.stack([np.sin(angle), np.cos(angle)], axis=1) * np.asarray(far)[:, None]

    def mapped(self, flat: Floats, feature: Ints) -> Floats:
        polar = np.stack([np.degrees(np.arctan2(*flat.T)), np.hypot(*flat.T)], axis=1)
        lonlat = self.space.geod.fwd(*_columns(np.hstack([self.middles[feature], polar])))[:2]
        xy = self.space.coordinates(self.space.from_degrees(np.stack(lonlat, axis=1)))
        if is_lonlat(self.space.crs):
            return xy
        # PROJ's way back from some maps is a millimetre off its way there.
        miss = xy - self.space.coordinates(self.space.points(xy))
        return xy + np.where(np.abs(miss) < 1, miss, 0)


def _columns(table: Floats) -> Any:
    """As lists when there is one row, which pyproj would otherwise take for a scalar."""
    return table.T.tolist() if len(table) < 2 else list(table.T)


def buffered(layer: Layer, space: Space, distances: Floats, resolution: int) -> Geometries:
    """Polygons for the features whose distance is not 0; None where nothing is left."""
    used = np.flatnonzero((layer.dimensions >= 0) & (distances != 0))
    sizes = shapely.get_num_coordinates(layer.geometries[used]) + 4 * resolution
    west, _, east, _ = extent_of(layer.edge_index.boxes)
    half = half_turn(space.crs) if is_lonlat(space.crs) else np.inf
    folds = max(-west, east) <= half + antimeridian.ROUNDING < np.inf

    def work(rows: slice) -> Geometries:
        which = used[rows]
        return _buffered(layer, which, space, distances[which], resolution, folds)

    result = np.full(len(layer), None)
    tasks = weighted_spans(sizes, TASK_VERTICES)
    result[used] = np.concatenate(layer.pool.map(work, tasks, "buffering"))
    return result


def _buffered(
    layer: Layer, which: Ints, space: Space, distances: Floats, resolution: int, folds: bool
) -> Geometries:
    singles, owner = parts.explode(layer.geometries[which])
    kept = (distances[owner] > 0) | (shapely.get_dimensions(singles) == 2)
    singles, owner = singles[kept], owner[kept]
    half, boxes = half_turn(space.crs) if folds else np.inf, layer.edge_index.boxes[which]
    seamed = boxes[:, 2] - boxes[:, 0] >= 2 * half - antimeridian.ROUNDING

    def grown(
        shapes: Geometries, feature: Ints, by: Floats, plain: bool
    ) -> tuple[Geometries, Mask]:
        result, done = _in_planes(shapes, space, by, resolution, folds, plain)
        if (lost := done & shapely.is_missing(result)).any():
            raise CRSError(
                f"{layer.source.name}: the buffer of feature "
                f"{layer.source.named(which[np.unique(feature[lost])])} passes the edge of the map "
                "of its CRS. Reproject the source, such as to lon/lat."
            )
        return result, done

    pieces, done = grown(singles, owner, distances[owner], plain=True)
    done &= ~(seamed & (distances < 0))[owner]
    pieces[~done] = np.where(shapely.get_dimensions(singles[~done]) == 2, singles[~done], None)
    lines, single = _stretches(
        singles[~done],
        space,
        np.abs(distances[owner[~done]]),
        half * seamed[owner[~done]] if folds else np.zeros((~done).sum()),
    )
    whose = owner[~done][single]
    bands, _ = grown(lines, whose, np.abs(distances[whose]), plain=False)

    pool, adds = layer.pool.for_one_pass(0), distances[whose] > 0
    pieces, owner = np.r_[pieces, bands[adds]], np.r_[owner, whose[adds]]
    several, result = np.bincount(owner)[owner] > 1, np.full(len(which), None)
    result[owner[~several]] = pieces[~several]
    features, group = np.unique(owner[several], return_inverse=True)
    result[features] = united_by_geos(pieces[several], group, len(features), pool)
    features, group = np.unique(whose[~adds], return_inverse=True)
    result[features] = shapely.difference(
        result[features], united_by_geos(bands[~adds], group, len(features), pool)
    )
    return parts.of_dimension(result, 2)


def _planes(coordinates: Coordinates, space: Space, distances: Floats) -> _Planes:
    starts = coordinates.paths[coordinates.features[:-1]]
    points = space.points(coordinates.xy)
    middles = (np.minimum.reduceat(points, starts) + np.maximum.reduceat(points, starts)) / 2
    return _Planes(
        space, space.degrees(middles), np.maximum(STRAY * np.abs(distances), LEAST_STRAY)
    )


def _in_planes(
    singles: Geometries, space: Space, distances: Floats, resolution: int, folds: bool, plain: bool
) -> tuple[Geometries, Mask]:
    """The buffers, or None for one that cannot be drawn; and which were tried.

    With `plain`, those that are large or bend are not.
    """
    if not len(singles):
        return singles.copy(), np.zeros(0, bool)
    own = coordinates_of(singles)
    planes, feature = _planes(own, space, distances), owners(own.paths[own.features])
    flat, done = planes.flat(own.xy, feature), np.ones(len(singles), bool)
    lost = np.unique(feature[np.isnan(flat[:, 0])])
    if plain:
        edge, _ = edges(own)
        done[feature[np.hypot(*flat.T) > WIDEST]] = False
        done[feature[edge[_bend(planes, own.xy, flat, edge, feature, 0)]]] = False
    result, tried = np.full(len(singles), None), np.setdiff1d(np.flatnonzero(done), lost)
    done[lost], shapes = True, np.full(len(singles), None)
    for dimension in np.unique(own.dimensions[tried]):
        these = tried[own.dimensions[tried] == dimension]
        shapes[these] = geometries_of(select(own._replace(xy=flat), these))
    shapes = shapely.buffer(shapes, distances, quad_segs=resolution)
    empty = shapely.is_empty(shapes)
    result[tried] = _drawn(
        blanked(shapes, empty), planes, own.xy[own.paths[own.features[:-1]], 0], folds
    )[tried]
    result[empty] = shapely.Polygon()
    return result, done


def _bend(
    planes: _Planes, xy: Floats, flat: Floats, edge: Ints, feature: Ints, turn: float
) -> Mask:
    """Whether the middle of each edge on the map lies off the same edge in its plane."""
    step, along = xy[edge + 1] - xy[edge], flat[edge + 1] - flat[edge]
    if turn:
        step[:, 0] -= turn * np.round(step[:, 0] / turn)
    off = planes.flat(xy[edge] + step / 2, feature[edge]) - flat[edge]
    with np.errstate(invalid="ignore"):
        share = np.nan_to_num((off * along).sum(axis=1) / (along * along).sum(axis=1)).clip(0, 1)
    return ~(np.hypot(*(off - share[:, None] * along).T) <= planes.strays[feature[edge]])


def _followed(
    shapes: Coordinates, flat: Floats, planes: _Planes, from_map: bool
) -> tuple[Coordinates, Mask, Ints]:
    """With bending edges halved: along their course on the map, or else that in the plane.

    Also which vertices are new, and the features with an edge that still bends.
    """
    xy, paths, edge = shapes.xy, shapes.paths, edges(shapes)[0]
    feature, new = owners(paths[shapes.features]), np.zeros(len(xy), bool)
    turn = 2 * half_turn(planes.space.crs) if is_lonlat(planes.space.crs) and not from_map else 0
    for _ in range(HALVINGS):
        edge = edge[_bend(planes, xy, flat, edge, feature, turn)]
        if not len(edge):
            break
        middles = [(x[edge] + x[edge + 1]) / 2 for x in (xy, flat)]
        draw = planes.flat if from_map else planes.mapped
        middles[from_map] = draw(middles[not from_map], feature[edge])
        xy, flat = (
            np.insert(x, edge + 1, more, axis=0)
            for x, more in zip((xy, flat), middles, strict=True)
        )
        feature, new = np.insert(feature, edge + 1, feature[edge]), np.insert(new, edge + 1, True)
        paths, edge = paths + np.searchsorted(edge, paths), edge + np.arange(len(edge))
        edge = np.stack([edge, edge + 1], axis=1).ravel()
        edge = edge[np.isfinite(xy[edge, 0] + xy[edge + 1, 0])]
    torn = np.union1d(feature[edge], feature[np.isnan(xy[:, 0])])
    return shapes._replace(xy=xy, paths=paths), new, torn


def _drawn(shapes: Geometries, planes: _Planes, anchors: Floats, folds: bool) -> Geometries:
    """Polygons in their planes, on the map; None if it cannot show one. `anchors` are x nearby."""
    crs, flat = planes.space.crs, coordinates_of(shapes)
    assert crs is not None
    xy = planes.mapped(flat.xy, owners(flat.paths[flat.features]))
    drawn, _, torn = _followed(flat._replace(xy=xy), flat.xy, planes, from_map=False)
    if is_lonlat(crs):
        half, x = half_turn(crs), drawn.xy[:, 0]
        x -= 2 * half * np.round((x - anchors[owners(drawn.paths[drawn.features])]) / (2 * half))
    result = geometries_of(drawn._replace(xy=np.nan_to_num(drawn.xy)))
    if is_lonlat(crs):
        edge, owner = edges(drawn)
        for row in np.unique(owner[np.abs(x[edge + 1] - x[edge]) > half]):  # as round a pole
            result[row] = antimeridian.unwound(result[[row]], half)
    elif len(torn):  # by way of lon/lat, where it can be cut at the antimeridian
        base, some = geodetic_of(crs.srs), np.full(len(shapes), None)
        some[torn] = shapes[torn]
        lonlat = _drawn(
            some, replace(planes, space=Space(base, planes.space.globe)), 0 * anchors, True
        )
        moved = reproject(lonlat[torn], base, crs)
        result[torn] = moved.geometries
        for rows in moved.faults.values():
            result[torn[rows]] = None
    invalid = ~is_valid(result) & shapely.is_geometry(result)
    result[invalid] = repair(result[invalid])
    return antimeridian.fold(result, shapely.bounds(result), half) if folds else result


def _stretches(
    singles: Geometries, space: Space, distances: Floats, seams: Floats
) -> tuple[Geometries, Ints]:
    """Outlines as lines that each fit in a plane and don't bend there, and whose each is.

    Edges along a feature's `seam` of ±180°, or along a pole, are no part of its outline.
    """
    if not len(singles):
        return singles, np.empty(0, np.int64)
    own, unit = coordinates_of(singles), ground_unit(space.crs)
    dense = subdivide(own, STRETCH / unit)
    edge, owner = edges(dense)
    ends = np.stack([dense.xy[edge], dense.xy[edge + 1]], axis=1)
    real = ~(
        (np.abs(np.abs(ends[:, :, 0]) - seams[owner, None]) < antimeridian.ROUNDING).all(axis=1)
        & (seams[owner] > 0)
    )
    if is_lonlat(space.crs):
        real &= (np.abs(ends[:, :, 1]) < half_turn(space.crs) / 2 - antimeridian.ROUNDING).any(
            axis=1
        )
    edge, owner, ends = edge[real], owner[real], ends[real]
    travelled = np.cumsum(np.hypot(*(ends[:, 1] - ends[:, 0]).T)) * unit
    lines = _lines(dense.xy, edge, firsts((travelled // STRETCH).astype(np.int64)))
    owner, stretches = owner[lines[1]], coordinates_of(lines[0])

    # GEOS would smooth away the slight bend at a new vertex, so a line ends there.
    planes = _planes(stretches, space, distances[owner])
    flat = planes.flat(stretches.xy, owners(stretches.paths))
    followed, new, _ = _followed(stretches, flat, planes, from_map=True)
    edge, stretch = edges(followed)
    result, first = _lines(followed.xy, edge, new[edge])
    return result, owner[stretch[first]]


def _lines(xy: Floats, edge: Ints, breaks: Mask) -> tuple[Geometries, Ints]:
    """Chains of some edges, with a new one at each break; and each one's first among `edge`."""
    starts = np.flatnonzero(breaks | (np.diff(edge, prepend=-2) != 1))
    counts = np.diff(starts, append=len(edge)) + 1
    vertices = ranges(edge[starts], counts)
    return shapely.linestrings(xy[vertices], indices=owners(offsets(counts))), starts
