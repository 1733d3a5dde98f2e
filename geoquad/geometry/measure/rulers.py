"""Areas and lengths in metres: in a plane, or on the ellipsoid with edges as they are drawn."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel, square
from geoquad.geometry.coordinates import Coordinates, prefetch_vertices

STEP = 0.02  # radians of latitude over which the rules below are good to about 1e-8
GAUSS = 0.5 / math.sqrt(3)  # the two-point rule samples this far either side of the middle


class Ruler:
    """Measures features `which` of a `Coordinates`. A polygon's length is its perimeter."""

    name: ClassVar[str]

    def areas(self, coordinates: Coordinates, which: Ints) -> Floats:
        raise NotImplementedError

    def lengths(self, coordinates: Coordinates, which: Ints) -> Floats:
        raise NotImplementedError

    def sizes(self, coordinates: Coordinates, which: Ints) -> Floats:
        """The area of polygons, the length of lines and the count of points."""
        sizes = (coordinates.features[which + 1] - coordinates.features[which]).astype(float)
        for dimension, measure in (1, self.lengths), (2, self.areas):
            these = coordinates.dimensions[which] == dimension
            if these.any():
                sizes[these] = measure(coordinates, which[these])
        return sizes


@dataclass(frozen=True)
class PlaneRuler(Ruler):
    metres: float  # in one unit of the coordinates
    name: ClassVar[str] = "planar"

    def areas(self, coordinates: Coordinates, which: Ints) -> Floats:
        return _areas(coordinates, which, 0.0, 0.0) * self.metres**2

    def lengths(self, coordinates: Coordinates, which: Ints) -> Floats:
        return _lengths(coordinates, which, 0.0, 0.0) * self.metres


@dataclass(frozen=True)
class LonLatRuler(Ruler):
    radius: float  # the ellipsoid's, at the equator
    e2: float  # its eccentricity, squared
    radians: float  # in one unit of the coordinates
    name: ClassVar[str] = "ellipsoid"

    def areas(self, coordinates: Coordinates, which: Ints) -> Floats:
        return _areas(coordinates, which, self.radians, self.e2) * (self.radius * self.radians) ** 2

    def lengths(self, coordinates: Coordinates, which: Ints) -> Floats:
        return _lengths(coordinates, which, self.radians, self.e2) * self.radius * self.radians


@helper
def _density(latitude: float, e2: float) -> float:
    """Ground area for each unit of longitude × latitude, on an ellipsoid of radius 1."""
    cosine = math.cos(latitude)
    return (1 - e2) * cosine / square(1 - e2 * (1 - cosine * cosine))


@helper
def _ring_area(xy: Floats, start: int, stop: int, radians: float, e2: float) -> float:
    """The integral of x × density along the ring, by y. With no `radians`, the density is 1.

    A short ring takes the density as one parabola, and integrates that exactly. Errors on the two
    sides of a sliver then cancel, and three cosines serve the whole ring.
    """
    low = high = xy[start, 1]
    for i in range(start, stop):
        low, high = min(low, xy[i, 1]), max(high, xy[i, 1])
    middle, reach = (low + high) / 2, max((high - low) * 0.4, 1e-7)
    short = (high - low) * radians <= STEP
    c0, c1, c2 = 1.0, 0.0, 0.0
    if radians and short:
        c0 = _density(middle * radians, e2)
        below = _density((middle - reach) * radians, e2)
        above = _density((middle + reach) * radians, e2)
        c1, c2 = (above - below) / (2 * reach), (above + below - 2 * c0) / (2 * reach * reach)
    area = 0.0
    for i in range(start, stop - 1):
        x0, y0 = xy[i, 0] - xy[start, 0], xy[i, 1] - middle
        dx, dy = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1] - xy[i, 1]
        if short:  # the mean of x × (c0 + c1 y + c2 y²) along the edge
            x, y = x0 + dx / 2, y0 + dy / 2
            curved = (c2 * x * dy + (c1 + 2 * c2 * y) * dx) * dy / 12
            area += (x * (c0 + y * (c1 + y * c2)) + curved) * dy
            continue
        pieces = 1 + int(abs(dy) * radians * 4 / STEP)
        for piece in range(pieces):
            for t in (piece + 0.5 - GAUSS) / pieces, (piece + 0.5 + GAUSS) / pieces:
                density = _density((xy[i, 1] + t * dy) * radians, e2)
                area += (x0 + t * dx) * density * dy / (2 * pieces)
    return area


@kernel
def _areas(coordinates: Coordinates, which: Ints, radians: float, e2: float) -> Floats:
    areas = np.empty(len(which))
    for k in range(len(which)):
        prefetch_vertices(coordinates.xy, coordinates.paths, coordinates.features, which, k)
        area = 0.0
        for path in range(coordinates.features[which[k]], coordinates.features[which[k] + 1]):
            start, stop = coordinates.paths[path], coordinates.paths[path + 1]
            area += _ring_area(coordinates.xy, start, stop, radians, e2)
        areas[k] = max(area, 0.0)
    return areas


@helper
def _edge_length(y: float, dx: float, dy: float, radians: float, e2: float) -> float:
    if not radians:
        return math.hypot(dx, dy)
    pieces, length = 1 + int(max(abs(dy), abs(dx) * (dy != 0)) * radians / STEP), 0.0
    for piece in range(pieces):
        for t in (piece + 0.5 - GAUSS) / pieces, (piece + 0.5 + GAUSS) / pieces:
            cosine = math.cos((y + t * dy) * radians)
            w2 = 1 - e2 * (1 - cosine * cosine)
            length += math.sqrt((square(dx * cosine) + square(dy * (1 - e2) / w2)) / w2)
    return length / (2 * pieces)


@kernel
def _lengths(coordinates: Coordinates, which: Ints, radians: float, e2: float) -> Floats:
    lengths, xy = np.empty(len(which)), coordinates.xy
    for k in range(len(which)):
        length = 0.0
        for path in range(coordinates.features[which[k]], coordinates.features[which[k] + 1]):
            for i in range(coordinates.paths[path], coordinates.paths[path + 1] - 1):
                dx, dy = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1] - xy[i, 1]
                length += _edge_length(xy[i, 1], dx, dy, radians, e2)
        lengths[k] = length
    return lengths
