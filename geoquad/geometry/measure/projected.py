"""True areas and lengths of shapes whose edges are straight in some projection.

Most are measured by the `sampled` scale. The others, such as a continent or a shape at the edge of
the map, are cut into short pieces, and the pieces' ends and middles are taken back to the globe.
There they are vectors, so neither the antimeridian nor a pole is a special place. The figure from
ends alone and the one with middles differ by three quarters of the error from taking a piece as
straight, which gives the rest of it (Richardson's rule).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geoquad._arrays import Floats, Ints, owners, ranges
from geoquad.geometry.coordinates import Coordinates, select, subdivide
from geoquad.geometry.measure.rulers import Ruler
from geoquad.geometry.measure.sampled import Fits, measure_paths

PIECE = 1 / 400  # of the globe's radius: 16 km on Earth
SQUARES = 1 / 6, 1 / 48  # of the radius: the sides of the squares to try
SPHERE = 4 * np.pi
# Triangles fan out from a ring's first vertex, unless the ring may pass opposite that. They then
# fan out from here, a direction that no map's border passes through.
FAR_APEX = np.array([0.36, 0.48, 0.8])


@dataclass(frozen=True)
class ProjectionRuler(Ruler):
    radius: float
    e2: float
    metres: float  # in one unit of the coordinates
    to_radians: Callable[[Floats], Floats]  # x and y to longitude and latitude; NaN off the map
    fits: Fits
    mirrored: bool  # whether the projection turns anticlockwise rings clockwise
    name: ClassVar[str] = "ellipsoid"

    def areas(self, coordinates: Coordinates, which: Ints) -> Floats:
        return np.maximum(self._measure(coordinates, which, lengths=False), 0)

    def lengths(self, coordinates: Coordinates, which: Ints) -> Floats:
        return self._measure(coordinates, which, lengths=True)

    def _measure(self, coordinates: Coordinates, which: Ints, lengths: bool) -> Floats:
        sides = tuple(share * self.radius / self.metres for share in SQUARES)
        sizes = measure_paths(coordinates, which, lengths, sides, self.fits)
        if (rest := np.isnan(sizes)).any():
            sizes[rest] = (self._lengths if lengths else self._areas)(coordinates, which[rest])
        return sizes

    def _areas(self, coordinates: Coordinates, which: Ints) -> Floats:
        dense = subdivide(select(coordinates, which), PIECE * self.radius / self.metres, 2)
        ring, starts = owners(dense.paths), dense.paths[:-1]
        lon, lat = self.to_radians(dense.xy).T
        sine, cosine = self._authalic(lat)
        points = np.stack([cosine * np.cos(lon), cosine * np.sin(lon), sine], axis=1)

        local = (dense.xy - dense.xy[starts][ring]) * (self.metres / self.radius)
        twice = local[:-1, 0] * local[1:, 1] - local[1:, 0] * local[:-1, 1]
        planar = np.bincount(ring[:-1], twice, len(starts)) / 2
        wide = np.minimum.reduceat(_dot(points, points[starts][ring]), starts) < -0.5
        apex = np.where(wide[:, None], FAR_APEX, points[starts])

        def fan(stride: int) -> Floats:
            i = _piece_starts(dense.paths, stride)
            a, b, c = apex[ring[i]], points[i], points[i + stride]
            volume = _dot(a, np.cross(b - a, c - b))
            angles = 2 * np.arctan2(volume, 1 + _dot(a, b) + _dot(b, c) + _dot(c, a))
            return np.bincount(ring[i], angles, len(starts)).astype(float)

        areas = (4 * fan(1) - fan(2)) / 3 * np.sign(planar) * (-1 if self.mirrored else 1)
        # A fan gives an area only up to whole spheres. The drawn area tells nothing from all.
        floor = np.where(np.abs(planar) > 1, 1e-4, -1e-4)
        areas += SPHERE * np.ceil((floor - areas) / SPHERE)
        total = np.bincount(owners(dense.features), areas * np.sign(planar), len(which))
        return np.maximum(total, 0) * self.radius**2 * self._q(np.float64(1)) / 2

    def _lengths(self, coordinates: Coordinates, which: Ints) -> Floats:
        dense = subdivide(select(coordinates, which), PIECE * self.radius / self.metres, 2)
        lon, lat = self.to_radians(dense.xy).T
        normal = self.radius / np.sqrt(1 - self.e2 * np.sin(lat) ** 2)
        across, up = normal * np.cos(lat), normal * (1 - self.e2) * np.sin(lat)
        points = np.stack([across * np.cos(lon), across * np.sin(lon), up], axis=1)
        feature = owners(dense.paths[dense.features])

        def chords(stride: int) -> Floats:
            i = _piece_starts(dense.paths, stride)
            steps = np.linalg.norm(points[i + stride] - points[i], axis=1)
            return np.bincount(feature[i], steps, len(which)).astype(float)

        return (4 * chords(1) - chords(2)) / 3

    def _q(self, sine: Floats | np.float64) -> Floats:
        """Twice the area from the equator to a latitude, for a radian of longitude."""
        e = np.sqrt(self.e2)
        tail = np.arctanh(e * sine) / e if e else sine
        return np.asarray((1 - self.e2) * (sine / (1 - self.e2 * sine**2) + tail))

    def _authalic(self, latitude: Floats) -> tuple[Floats, Floats]:
        """The sine and cosine of the latitude on the sphere of equal area."""
        # Written from the nearer pole, where 1 - sine would lose all its digits.
        e, sine = np.sqrt(self.e2), np.abs(np.sin(latitude))
        rest = np.cos(latitude) ** 2 / (1 + sine)
        tail = np.arctanh(e * rest / (1 - self.e2 * sine)) / e if e else rest
        cap = rest * (1 + self.e2 * sine) / (1 - self.e2 * sine**2) + (1 - self.e2) * tail
        cap /= self._q(np.float64(1))
        return np.copysign(1 - cap, latitude), np.sqrt(cap * (2 - cap))


def _piece_starts(paths: Ints, stride: int) -> Ints:
    counts = (np.diff(paths) - 1) // stride
    return np.repeat(paths[:-1], counts) + stride * ranges(np.zeros_like(counts), counts)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
