"""Which part of a segment is within a distance of another. These helpers are for kernels."""

import math

import numpy as np

from geoquad._jit import helper, square
from geoquad.geometry.overlay.predicates import Point


@helper
def shares_between(low: float, high: float, start: float, step: float) -> tuple[float, float]:
    """The shares at which `start + share * step` is between two values."""
    if step == 0:
        return (-np.inf, np.inf) if low <= start <= high else (np.inf, -np.inf)
    first, second = (low - start) / step, (high - start) / step
    return min(first, second), max(first, second)


@helper
def shares_within(start: Point, step: Point, edge: Point, reach: float) -> tuple[float, float]:
    """The shares at which `start + share * step` is within reach of an edge from the origin.

    They may lie outside 0 to 1. If none between those is within reach, they may be reversed.
    """
    (px, py), (ux, uy), (dx, dy) = start, step, edge
    whole = dx * dx + dy * dy
    across, sideways = px * dy - py * dx, ux * dy - uy * dx
    clear = max(max(min(across, across + sideways), -max(across, across + sideways)), 0.0)
    if clear * clear > reach * reach * whole:
        return np.inf, -np.inf
    width = reach * math.sqrt(whole)
    beside = shares_between(-width, width, across, sideways)
    abreast = shares_between(0.0, whole, px * dx + py * dy, ux * dx + uy * dy)
    first, last = max(beside[0], abreast[0]), min(beside[1], abreast[1])
    if first > last:
        first, last = np.inf, -np.inf
    squared = ux * ux + uy * uy
    for end in range(2):  # the discs round the edge's ends
        x, y = px - end * dx, py - end * dy
        discriminant = reach * reach * squared - square(x * uy - y * ux)
        if discriminant > 0:
            middle, half = -(x * ux + y * uy), math.sqrt(discriminant)
            first = min(first, (middle - half) / squared)
            last = max(last, (middle + half) / squared)
    return first, last
