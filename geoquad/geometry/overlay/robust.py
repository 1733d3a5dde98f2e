"""GEOS's overlay of polygons, checked against an area that was found another way.

Where edges nearly coincide, GEOS can return a whole polygon for two neighbours, or nothing for a
half. Rounding both to a very fine grid makes it take its robust route instead.
"""

from collections.abc import Callable

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask
from geoquad.geometry import parts
from geoquad.geometry.tolerance import too_thin, width_tolerance
from geoquad.geometry.validity import is_valid

# Grids to try, as multiples of the hairline width. The first moves no vertex by more than noise.
GRIDS = 2.0**-2, 2.0**2, 2.0**7, 2.0**13, 2.0**20

Operation = Callable[..., Geometries]


def attempt(operation: Operation, a: Geometries, b: Geometries, **settings: float) -> Geometries:
    """`operation(a, b)`, with None for each pair on which GEOS gives up."""
    try:
        return operation(a, b, **settings)
    except shapely.errors.GEOSException:
        if len(a) == 1:
            return np.full(1, None)
    halves = slice(len(a) // 2), slice(len(a) // 2, None)
    return np.concatenate([attempt(operation, a[half], b[half], **settings) for half in halves])


def checked_overlay(
    operation: Operation, a: Geometries, b: Geometries, areas: Floats, area_errors: Floats
) -> tuple[Geometries, Mask]:
    """The polygons of `operation(a, b)`, or None, and whether each came out as `areas` says."""

    def run(rows: Mask, leeway: Floats, **settings: float) -> None:
        whole = attempt(operation, a[rows], b[rows], **settings)
        result[rows] = polygons = parts.of_dimension(whole, 2)
        close = np.abs(np.nan_to_num(shapely.area(polygons)) - areas[rows]) <= leeway[rows]
        right[rows] = close & shapely.is_geometry(whole)
        right[rows] &= is_valid(polygons) | shapely.is_missing(polygons)

    result, right = np.full(len(a), None), np.zeros(len(a), bool)
    run(~right, area_errors)
    if right.all():
        return result, right
    widths = np.fmax(width_tolerance(shapely.bounds(a)), width_tolerance(shapely.bounds(b)))
    for factor in GRIDS:
        for width in np.unique(widths[~right]):
            run(~right & (widths == width), area_errors * (1 + factor), grid_size=width * factor)
    # A geometry remembers its grid, and would impose it on the user's later operations.
    gridded = shapely.get_precision(result) > 0
    result[gridded] = shapely.set_precision(result[gridded], 0, mode="pointwise")
    return result, right


def is_noise(polygons: Geometries, areas: Floats) -> Mask:
    """Whether each result is too thin to be real, by its own area or the one expected of it."""
    least = np.minimum(areas, shapely.area(polygons))
    return too_thin(least, shapely.length(polygons), np.nan_to_num(shapely.bounds(polygons)))
