"""The areas of cells, as the zones' ruler would measure them in the zones' CRS.

The scale is smooth, so it is sampled at a few places of a region, and a polynomial gives the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from pyproj import CRS

from geoquad._arrays import Floats, Ints
from geoquad.crs.ellipsoid import geodetic_of, on_globe
from geoquad.crs.identify import EARTH_RADIUS, ellipsoid_of, ground_unit, same_crs, unit_size
from geoquad.crs.transform import transformer
from geoquad.geometry.measure.rulers import GAUSS, PlaneRuler, Ruler
from geoquad.geometry.measure.sampled import DEGREE, SAMPLES, STEP
from geoquad.io.raster.cells import Region
from geoquad.io.raster.file import Grid, Raster

WIDEST = 4e6  # metres; over this a polynomial follows a map's scale to about 1e-9
COARSEST = 28e3  # metres; over this the scale is linear to 1e-6, so larger cells are subdivided
EVEN = 1e-9  # a scale that changes by less along the rows does not change
JUMP = 1e-3  # of a step; a map bends less, so here it is torn or takes another datum shift
PROBES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


@dataclass(frozen=True)
class CellAreas:
    grid: Grid
    metres: float  # about how many one unit of the raster's CRS is
    geocentric: (
        Callable[[Floats], Floats] | None
    )  # to vectors in metres; None if cells are all alike

    @classmethod
    def of(cls, raster: Raster, crs: CRS | None, ruler: Ruler) -> "CellAreas":
        own, shape, is_flat = raster.crs, ellipsoid_of(crs), isinstance(ruler, PlaneRuler)
        if own is None or crs is None or (is_flat and same_crs(own, crs)):
            return cls(raster.grid, unit_size(own), None)
        target = crs if is_flat else geodetic_of(crs.srs)
        transform = np.asarray if same_crs(own, target) else transformer(own, target)
        unit = unit_size(target)

        def geocentric(xy: Floats) -> Floats:
            places = transform(xy) * unit
            if is_flat or shape is None:
                return np.column_stack([places, np.zeros(len(xy))])
            centres = places[:: len(PROBES)]
            centres[np.abs(centres[:, 1]) > np.pi / 2] = np.nan
            return on_globe(places, *shape)

        return cls(raster.grid, ground_unit(own), geocentric)

    @property
    def widest(self) -> float:
        """How many cells a region may have along a side."""
        return WIDEST / self._side if self.geocentric else np.inf

    @property
    def subdivisions(self) -> int:
        """Of a cell's side."""
        return int(np.ceil(self._side / COARSEST)) if self.geocentric else 1

    @property
    def _side(self) -> float:
        return min(float(self.grid.cell_sides.max()) * self.metres, np.pi * EARTH_RADIUS)

    def density(self, region: Region) -> Floats:
        """The mean over each subdivided cell, as `covered_runs` takes it. Past a pole it is < 0."""
        parts, flat = self.subdivisions, abs(self.grid.cell_area) * self.metres**2
        if self.geocentric is None:
            return np.full((region.height + 2, 1), flat)
        nodes, terms, solve, powers = _least_squares()
        size, corner = (region.width, region.height), (region.column, region.row)
        samples = self._sampled((nodes + 1) / 2 * size + corner)
        known, weights = np.isfinite(samples), np.zeros((DEGREE + 1, DEGREE + 1))
        if known.all():
            weights[powers] = solve @ samples
        elif known.any():  # at the edge of the map, from which only a low degree carries on
            low = np.add(*powers) <= (4 if known.mean() > 0.4 else 1)
            fitted = np.linalg.lstsq(terms[known][:, low], samples[known], rcond=1e-6)[0]
            weights[powers[0][low], powers[1][low]] = fitted
        else:
            weights[0, 0] = flat
        by_row = _cell_means(region.height * parts) @ weights / parts**2
        if np.abs(weights[:, 1:]).max() <= EVEN * abs(weights[0, 0]):
            return np.ascontiguousarray(by_row[:, :1])
        return np.asarray(by_row @ _cell_means(region.width * parts).T)

    def _sampled(self, places: Floats) -> Floats:
        """The area of a cell, by the scale at some places of the grid; NaN where there is none."""
        assert self.geocentric is not None
        step = STEP * EARTH_RADIUS / self.metres
        probes = self.geocentric((self.grid.to_map(places)[:, None] + step * PROBES).reshape(-1, 2))
        centre, east, west, north, south = probes.reshape(len(places), -1, 3).transpose(1, 0, 2)
        u, v = east - west, north - south
        bend, reach = (
            np.maximum(*np.linalg.norm(pair, axis=2))
            for pair in ([east + west - 2 * centre, north + south - 2 * centre], [u, v])
        )
        areas = np.linalg.norm(np.cross(u, v), axis=1) * abs(self.grid.cell_area) / (2 * step) ** 2
        return np.where(bend <= JUMP * reach, areas, np.nan)


def short_of_the_pole(density: Floats) -> Floats:
    """Each cell's area. Where the density falls below 0 in a cell, the rest is off the globe."""
    if density.min() > 0:
        return density
    fall = np.abs(np.gradient(density, axis=0))
    partly = np.maximum(density + fall / 2, 0) ** 2 / np.maximum(2 * fall, np.finfo(float).tiny)
    return np.where(density >= fall / 2, density, partly)


@cache
def _least_squares() -> tuple[Floats, Floats, Floats, tuple[Ints, Ints]]:
    """The places to sample, from -1 to 1; the matrices to evaluate and to fit; and the degrees."""
    nodes = np.stack(np.meshgrid(*[chebpts1(SAMPLES)] * 2), axis=-1).reshape(-1, 2)
    of_y, of_x = np.nonzero(np.add.outer(*[np.arange(DEGREE + 1)] * 2) <= DEGREE)
    terms = chebvander(nodes[:, 0], DEGREE)[:, of_x] * chebvander(nodes[:, 1], DEGREE)[:, of_y]
    return nodes, terms, np.asarray(np.linalg.pinv(terms), float), (of_y, of_x)


def _cell_means(count: int) -> Floats:
    """Of each polynomial, over `count` cells from -1 to 1 and one more at each end."""
    places = np.arange(-0.5, count + 1) + np.array([[-GAUSS], [GAUSS]])
    return np.asarray(chebvander(places * 2 / count - 1, DEGREE).mean(axis=0))
