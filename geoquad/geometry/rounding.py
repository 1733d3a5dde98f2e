"""Coordinates rounded to some decimals, without making a valid shape invalid."""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask, blanked
from geoquad._warnings import library_warnings
from geoquad.geometry.parts import has_vertices

WHOLE = 2.0**52  # a float this large has no fraction


class Rounded(NamedTuple):
    geometries: Geometries
    redrawn: Mask  # rounding each vertex made it invalid, so it was noded on the grid
    collapsed: Mask  # nothing was left of it, and it is None


def rounded(given: Geometries, decimals: int) -> Rounded:
    result = _each_vertex(given, decimals)
    with library_warnings():
        # As floats, grid points in a line are not quite so. The least true area is half a cell.
        flat = (shapely.get_dimensions(result) == 2) & (shapely.area(result) < 100.0**-decimals / 4)
        broken = has_vertices(given) & (flat | ~shapely.lib.is_valid(result))
        broken[broken] = shapely.lib.is_valid(given[broken])
    # GEOS may turn rings, so each is given the direction that its first ring had.
    snapped = shapely.set_precision(shapely.set_precision(given[broken], 10.0**-decimals), 0)
    clockwise = _is_clockwise(given[broken])
    for turn in False, True:
        these = clockwise == turn
        snapped[these] = shapely.orient_polygons(snapped[these], exterior_cw=turn)
    result[broken] = _each_vertex(snapped, decimals)
    collapsed = broken & shapely.is_empty(result)
    return Rounded(blanked(result, collapsed), broken & ~collapsed, collapsed)


def _each_vertex(given: Geometries, decimals: int) -> Geometries:
    result: Geometries = shapely.transform(given, partial(_round, decimals), include_z=None)
    measured = shapely.has_m(given)  # only text carries M values through
    result[measured] = shapely.from_wkt(shapely.to_wkt(given[measured], decimals))
    return result


def _round(decimals: int, points: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        has_more = np.abs(points) * 10.0**decimals < WHOLE
        return np.where(has_more, np.round(points, decimals) + 0.0, points)  # with no -0


def _is_clockwise(shapes: Geometries) -> Mask:
    outer = shapely.get_exterior_ring(shapely.get_geometry(shapes, 0))
    return ~shapely.is_missing(outer) & ~shapely.is_ccw(outer)
