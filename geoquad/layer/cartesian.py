"""Coordinates as x, y and z in metres, where distances need no antimeridian and no poles.

On the ellipsoid the frame is geocentric; in a plane z is 0.
"""

from dataclasses import dataclass

import numpy as np
import pyproj

from geoquad._arrays import Floats
from geoquad.crs.ellipsoid import geodetic_of, on_globe, to_radians
from geoquad.crs.identify import ellipsoid_of, ground_unit, half_turn, is_lonlat, unit_size
from geoquad.crs.transform import transformer
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import of_paths
from geoquad.layer.pairing import LayerPair

NEARBY = 50_000.0  # metres; up to here a chord gives its geodesic to 1e-7


@dataclass(frozen=True)
class CartesianFrame:
    crs: pyproj.CRS | None
    globe: tuple[float, float] | None  # the radius and squared eccentricity, unless in a plane

    @classmethod
    def of(cls, layers: LayerPair) -> "CartesianFrame":
        curved = layers.ruler.name == "ellipsoid"
        return cls(layers.crs, ellipsoid_of(layers.crs) if curved else None)

    @property
    def geod(self) -> pyproj.Geod:
        assert self.globe is not None
        return pyproj.Geod(a=self.globe[0], es=self.globe[1])

    def points(self, xy: Floats) -> Floats:
        """In metres; NaN for a place that is off the map."""
        if self.crs is None or self.globe is None:
            return np.concatenate([xy * unit_size(self.crs), np.zeros((len(xy), 1))], axis=1)
        lonlat = xy * unit_size(self.crs) if is_lonlat(self.crs) else to_radians(self.crs, xy)
        return on_globe(lonlat, *self.globe)

    def degrees(self, points: Floats) -> Floats:
        """The longitudes and latitudes of points on the globe, or a little under it."""
        assert self.globe is not None
        x, y, z = points.T
        latitude = np.arctan2(z, (1 - self.globe[1]) * np.hypot(x, y))
        return np.degrees(np.stack([np.arctan2(y, x), latitude], axis=1))

    def from_degrees(self, lonlat: Floats) -> Floats:
        assert self.globe is not None
        return on_globe(np.radians(lonlat), *self.globe)

    def coordinates(self, points: Floats) -> Floats:
        """The inverse of `points`."""
        if self.crs is None or self.globe is None:
            return points[:, :2] / unit_size(self.crs)
        base = self.crs if is_lonlat(self.crs) else geodetic_of(self.crs.srs)
        lonlat = np.radians(self.degrees(points)) / unit_size(base)
        return lonlat if is_lonlat(self.crs) else transformer(base, self.crs)(lonlat)

    def distances(self, a: Floats, b: Floats) -> Floats:
        """Along the ground, between points."""
        chords = np.sqrt(np.einsum("ij,ij->i", a - b, a - b))
        if self.globe is None:
            return chords
        far, arcs = chords > NEARBY, chords * (1 + (chords / self.globe[0]) ** 2 / 24)
        if far.any():
            ends = np.hstack([self.degrees(a[far]), self.degrees(b[far])]).T
            arcs[far] = self.geod.inv(*(ends.tolist() if far.sum() < 2 else ends))[2]
        return arcs

    def between(self, a: Floats, b: Floats, share: Floats | float) -> Floats:
        """The points at a share of the geodesics between others."""
        start, end = self.degrees(a).T.tolist(), self.degrees(b).T.tolist()
        heading, _, length = self.geod.inv(*start, *end)
        lon, lat, _ = self.geod.fwd(
            start[0], start[1], heading, (np.array(length) * share).tolist()
        )
        return self.from_degrees(np.stack([lon, lat], axis=1))

    def chord(self, distance: float) -> float:
        """How far apart in space points are that are `distance` apart along the ground."""
        if self.globe is None:
            return distance
        return float(2 * self.globe[0] * np.sin(min(distance / (2 * self.globe[0]), np.pi / 2)))

    def scales(self, xy: Floats) -> Floats:
        """For each place, the matrix that turns a small step in coordinates into metres."""
        origin, step = self.points(xy), 1 / ground_unit(self.crs)
        east, north = ((self.points(xy + x) - origin) / step for x in step * np.eye(2))
        matrices, across = np.zeros((len(xy), 2, 2)), np.linalg.norm(east, axis=1)
        matrices[:, 0, 0], matrices[:, 1, 0] = across, (east * north).sum(axis=1) / across
        matrices[:, 1, 1] = np.linalg.norm(np.cross(east, north), axis=1) / across
        return matrices

    def axes(self, points: Floats) -> list[int]:
        """The two axes that show `points` best: a view of the globe from above them."""
        up = 2 if self.globe is None else np.abs(np.nansum(points, axis=0)).argmax()
        return [axis for axis in range(3) if axis != up]

    def lines(self, start: Floats, end: Floats) -> GeometryColumn:
        """Lines between coordinates. One that crosses the antimeridian ends past ±180°."""
        ends = np.stack([start, end], axis=1)
        if self.crs is not None and is_lonlat(self.crs):
            turn = 2 * half_turn(self.crs)
            ends[:, 1, 0] -= turn * np.round((end[:, 0] - start[:, 0]) / turn)
        steps = np.arange(len(ends) + 1)
        return GeometryColumn.from_coordinates(of_paths(ends.reshape(-1, 2), 2 * steps, steps, 1))
