"""An azimuthal equidistant plane for each feature, and the ways between those and the map."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, owners
from geoquad.crs.ellipsoid import geodetic_of
from geoquad.crs.identify import full_turn, half_turn, is_lonlat
from geoquad.crs.reproject import reproject
from geoquad.geometry import antimeridian
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import (
    Coordinates,
    coordinates_of,
    edges,
    geometries_of,
    vertex_features,
)
from geoquad.geometry.repair import repair
from geoquad.geometry.validity import is_valid
from geoquad.layer.cartesian import CartesianFrame

STRAY, LEAST_STRAY = 3e-4, 1e-5  # how far an edge may bend: of the distance, and in metres
HALVINGS = 12  # of one edge; if it still bends then, it crosses the edge of the map


@dataclass(frozen=True)
class Planes:
    """One for each of some features."""

    cartesian: CartesianFrame
    middles: Floats  # in degrees
    strays: Floats

    def take(self, rows: Ints) -> "Planes":
        return Planes(self.cartesian, self.middles[rows], self.strays[rows])

    def flat(self, xy: Floats, feature: Ints) -> Floats:
        lonlat = self.cartesian.degrees(self.cartesian.points(xy))
        ends = np.hstack([self.middles[feature], lonlat])
        azimuth, _, far = self.cartesian.geod.inv(*_columns(ends))
        angle = np.radians(azimuth)
        return np.stack([np.sin(angle), np.cos(angle)], axis=1) * np.asarray(far)[:, None]

    def mapped(self, flat: Floats, feature: Ints) -> Floats:
        polar = np.stack([np.degrees(np.arctan2(*flat.T)), np.hypot(*flat.T)], axis=1)
        lonlat = self.cartesian.geod.fwd(*_columns(np.hstack([self.middles[feature], polar])))[:2]
        xy = self.cartesian.coordinates(self.cartesian.from_degrees(np.stack(lonlat, axis=1)))
        if is_lonlat(self.cartesian.crs):
            return xy
        # PROJ's way back from some maps is a millimetre off its way there.
        miss = xy - self.cartesian.coordinates(self.cartesian.points(xy))
        return xy + np.where(np.abs(miss) < 1, miss, 0)


def _columns(table: Floats) -> list[list[float]] | list[Floats]:
    """As lists when there is one row, which pyproj would otherwise take for a scalar."""
    return table.T.tolist() if len(table) < 2 else list(table.T)


def planes_of(coordinates: Coordinates, cartesian: CartesianFrame, distances: Floats) -> Planes:
    starts = coordinates.paths[coordinates.features[:-1]]
    points = cartesian.points(coordinates.xy)
    middles = (np.minimum.reduceat(points, starts) + np.maximum.reduceat(points, starts)) / 2
    strays = np.maximum(STRAY * np.abs(distances), LEAST_STRAY)
    return Planes(cartesian, cartesian.degrees(middles), strays)


def _bending(
    planes: Planes, xy: Floats, flat: Floats, edge: Ints, feature: Ints, turn: float
) -> Mask:
    """Whether the middle of each edge on the map lies off the same edge in its plane."""
    step, along = xy[edge + 1] - xy[edge], flat[edge + 1] - flat[edge]
    if turn:
        step[:, 0] -= turn * np.round(step[:, 0] / turn)
    off = planes.flat(xy[edge] + step / 2, feature[edge]) - flat[edge]
    with np.errstate(invalid="ignore"):
        share = np.nan_to_num((off * along).sum(axis=1) / (along * along).sum(axis=1)).clip(0, 1)
    return ~(np.hypot(*(off - share[:, None] * along).T) <= planes.strays[feature[edge]])


def followed(
    shapes: Coordinates, flat: Floats, planes: Planes, from_map: bool
) -> tuple[Coordinates, Floats, Mask, Ints]:
    """With bending edges halved: along their course on the map, or else that in the plane.

    Also the vertices in the planes, which are new, and the features in which an edge still bends.
    """
    xy, paths, edge = shapes.xy, shapes.paths, edges(shapes)[0]
    feature, new = owners(paths[shapes.features]), np.zeros(len(xy), bool)
    turn = 0 if from_map else full_turn(planes.cartesian.crs)
    for _ in range(HALVINGS):
        edge = edge[_bending(planes, xy, flat, edge, feature, turn)]
        if not len(edge):
            break
        middles = [(x[edge] + x[edge + 1]) / 2 for x in (xy, flat)]
        draw = planes.flat if from_map else planes.mapped
        middles[from_map] = draw(middles[not from_map], feature[edge])
        xy = np.insert(xy, edge + 1, middles[0], axis=0)
        flat = np.insert(flat, edge + 1, middles[1], axis=0)
        feature, new = np.insert(feature, edge + 1, feature[edge]), np.insert(new, edge + 1, True)
        paths, edge = paths + np.searchsorted(edge, paths), edge + np.arange(len(edge))
        edge = np.stack([edge, edge + 1], axis=1).ravel()
        edge = edge[np.isfinite(xy[edge, 0] + xy[edge + 1, 0])]
    torn = np.union1d(feature[edge], feature[np.isnan(xy[:, 0])])
    return shapes._replace(xy=xy, paths=paths), flat, new, torn


def on_the_map(shapes: Geometries, planes: Planes, anchors: Floats, wraps: bool) -> Geometries:
    """Polygons in their planes, on the map; None if it cannot show one. `anchors` are x nearby."""
    crs, flat = planes.cartesian.crs, coordinates_of(shapes)
    assert crs is not None
    xy = planes.mapped(flat.xy, vertex_features(flat))
    mapped, _, _, torn = followed(flat._replace(xy=xy), flat.xy, planes, from_map=False)
    if is_lonlat(crs):
        half, x = half_turn(crs), mapped.xy[:, 0]
        x -= 2 * half * np.round((x - anchors[vertex_features(mapped)]) / (2 * half))
    result = geometries_of(mapped._replace(xy=np.nan_to_num(mapped.xy)))
    if is_lonlat(crs):
        edge, owner = edges(mapped)
        for row in np.unique(owner[np.abs(x[edge + 1] - x[edge]) > half]):  # as round a pole
            result[row] = antimeridian.split_at_antimeridian(result[row], half)
    elif len(torn):  # by way of lon/lat, where it can be cut at the antimeridian
        base, some = geodetic_of(crs.srs), np.full(len(shapes), None)
        some[torn] = shapes[torn]
        on_lonlat = replace(planes, cartesian=CartesianFrame(base, planes.cartesian.globe))
        lonlat = on_the_map(some, on_lonlat, 0 * anchors, wraps=True)
        reprojected = reproject(GeometryColumn.from_shapely(lonlat[torn]), base, crs)
        result[torn] = reprojected.geometry.shapely()
        for rows in reprojected.faults.values():
            result[torn[rows]] = None
    invalid = ~is_valid(result) & shapely.is_geometry(result)
    result[invalid] = repair(result[invalid])
    return antimeridian.wrap(result, shapely.bounds(result), half) if wraps else result
