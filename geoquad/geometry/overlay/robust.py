"""GEOS's overlay of polygons, checked against an area that was found another way.

Where edges nearly coincide, GEOS can return a whole polygon for two neighbours, or nothing for a
half. Rounding both to a very fine grid makes it take its robust route instead, as
`OverlayNGRobust` in JTS does after an exception. Every such retry is here.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask
from geoquad.errors import GeometryError
from geoquad.geometry import parts
from geoquad.geometry.tolerance import too_thin, width_tolerance
from geoquad.geometry.validity import by_structure, is_valid

# Grids to try, as multiples of the width tolerance. The first moves no vertex by more than noise.
GRIDS = 2.0**-2, 2.0**2, 2.0**7, 2.0**13, 2.0**20

Operation = Callable[..., Geometries]
Result = TypeVar("Result")


def attempt(operation: Operation, *operands: np.ndarray, **settings: float | None) -> Geometries:
    """`operation(*operands)`, with None for each row on which GEOS gives up."""
    count = len(operands[0])
    try:
        return operation(*operands, **settings)
    except shapely.errors.GEOSException:
        if count == 1:
            return np.full(1, None)
    halves = slice(count // 2), slice(count // 2, None)
    return np.concatenate(
        [attempt(operation, *(each[half] for each in operands), **settings) for half in halves]
    )


def has_area(polygons: Geometries, areas: Floats, area_errors: Floats) -> Mask:
    """Whether each is there, and has the area that is expected of it."""
    return np.asarray(np.abs(shapely.area(polygons) - areas) <= area_errors)


def made_valid(polygons: Geometries) -> Geometries:
    """By GEOS alone, for polygons that rounding has spoilt and whose area is checked afterwards."""
    invalid = ~is_valid(polygons) & shapely.is_geometry(polygons)
    result = polygons.copy()
    result[invalid] = by_structure(polygons[invalid])
    return result


def untrustworthy(operation: str, x: float, y: float) -> GeometryError:
    return GeometryError(
        f"GEOS gives no trustworthy {operation} of the polygons at ({x:.10g}, {y:.10g}). Round "
        "their coordinates a little, with set_precision()"
    )


def checked_overlay(
    operation: Operation, a: Geometries, b: Geometries, areas: Floats, area_errors: Floats
) -> tuple[Geometries, Mask]:
    """The polygons of `operation(a, b)`, or None, and whether each came out as `areas` says."""

    def run(rows: Mask, leeway: Floats, **settings: float) -> None:
        full = attempt(operation, a[rows], b[rows], **settings)
        result[rows] = polygons = parts.of_dimension(full, 2)
        close = np.abs(np.nan_to_num(shapely.area(polygons)) - areas[rows]) <= leeway[rows]
        right[rows] = close & shapely.is_geometry(full)
        right[rows] &= is_valid(polygons) | shapely.is_missing(polygons)

    result, right = np.full(len(a), None), np.zeros(len(a), bool)
    run(~right, area_errors)
    if right.all():
        return result, right
    widths = np.fmax(width_tolerance(shapely.bounds(a)), width_tolerance(shapely.bounds(b)))
    for width in np.unique(widths[~right]):
        for grid, factor in grids(width):
            run(~right & (widths == width), area_errors * (1 + factor), grid_size=grid)
    return off_grid(result), right


def grids(width: float) -> Iterator[tuple[float, float]]:
    """The grids to retry on, finest first, each with how many times `width` it is."""
    return ((float(width) * factor, factor) for factor in GRIDS)


def off_grid(geometries: Geometries) -> Geometries:
    """A geometry remembers its grid, and would impose it on the user's later operations."""
    gridded = shapely.get_precision(geometries) > 0
    geometries[gridded] = shapely.set_precision(geometries[gridded], 0, mode="pointwise")
    return geometries


def first_right(
    compute: Callable[[float | None, float], Result | None], width: float
) -> Result | None:
    """`compute(grid, factor)` with no grid, then on each, until it gives a result."""
    for grid, factor in (None, 0.0), *grids(width):
        with suppress(shapely.errors.GEOSException):
            if (result := compute(grid, factor)) is not None:
                return result
    return None


def is_noise(polygons: Geometries, areas: Floats) -> Mask:
    """Whether each result is too thin to be real, by its own area or the one expected of it."""
    least = np.minimum(areas, shapely.area(polygons))
    return too_thin(least, shapely.length(polygons), np.nan_to_num(shapely.bounds(polygons)))
