"""True areas and lengths in a projection, from its scale, which is smooth and is sampled once.

The map is cut into squares. Over each, and half of each neighbour, polynomials are fitted to the
scale of area and to the three terms of the metric. A path that lies within their reach is measured
by integrating them along its edges. Where they do not fit, as at the edge of a map, it gets NaN.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from geoquad._arrays import Floats, Ints, ranges
from geoquad._jit import helper, kernel
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.measure.rulers import GAUSS

DEGREE = 8
SAMPLES = 12  # along each side
MISFIT = 2e-8  # as a share of the scale; pieces must add up to their whole more closely than 1e-7
STEP = (
    2e-5  # of the globe's radius, for differences: far above PROJ's noise, and as good as straight
)
PIECE = 0.01  # of a square; over this the two-point rule is good to 1e-10
AREA, XX, XY, YY = range(4)  # the polynomials. AREA is the scale's integral along x

# From a square's side, column and row to its `[polynomial, power of y, power of x]`.
Fits = Callable[[float, int, int], Floats]


@cache
def _least_squares() -> tuple[Floats, Floats, Floats, tuple[Ints, Ints]]:
    """The places to sample, from -1 to 1; the matrices to fit and to evaluate; and the powers."""
    nodes = np.cos(np.pi * np.arange(SAMPLES) / (SAMPLES - 1))
    places = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    of_y, of_x = np.nonzero(np.add.outer(*[np.arange(DEGREE + 1)] * 2) <= DEGREE)
    terms = places[:, :1] ** of_x * places[:, 1:] ** of_y
    return places, np.linalg.pinv(terms), terms, (of_y, of_x)


def fit_square(
    in_space: Callable[[Floats], Floats], radius: float, side: float, column: int, row: int
) -> Floats:
    """`in_space` takes coordinates to vectors in metres. `radius` and `side` are in their units."""
    places, solve, terms, (of_y, of_x) = _least_squares()
    centres = (places + np.add([column, row], 0.5)) * side
    probes = centres + STEP * radius * np.array([[[1, 0]], [[-1, 0]], [[0, 1]], [[0, -1]]])
    east, west, north, south = in_space(probes.reshape(-1, 2)).reshape(4, -1, 3) / (
        2 * STEP * radius
    )
    u, v = east - west, north - south
    area = np.linalg.norm(np.cross(u, v), axis=1)
    values = np.stack([area, (u * u).sum(1), (u * v).sum(1), (v * v).sum(1)], axis=1)
    weights = solve @ values
    polynomials = np.zeros((4, DEGREE + 1, DEGREE + 2))
    polynomials[1:, of_y, of_x] = weights.T[1:]
    polynomials[AREA, of_y, of_x + 1] = weights[:, AREA] / (of_x + 1)
    least = np.minimum(area, np.minimum(values[:, XX], values[:, YY]))
    fits = np.abs(terms @ weights - values) <= MISFIT * least[:, None]
    return polynomials if fits.all() else polynomials * np.nan


def measure_paths(
    coordinates: Coordinates, which: Ints, lengths: bool, sides: tuple[float, ...], fits: Fits
) -> Floats:
    """The areas or `lengths` of some features, by squares of the first of `sides` that serves."""
    counts = coordinates.features[which + 1] - coordinates.features[which]
    paths = ranges(coordinates.features[which], counts)
    sizes, left = np.full(len(paths), np.nan), np.arange(len(paths))
    for side in sides:
        cells = np.floor(coordinates.xy[coordinates.paths[paths[left]]] / side).clip(
            -(2**20), 2**20
        )
        keys, square = np.unique(cells.view(complex)[:, 0], return_inverse=True)
        fitted = np.array([fits(side, int(key.real), int(key.imag)) for key in keys.tolist()])
        if len(left):
            places = (cells + 0.5) * side
            sizes[left] = _integrate(
                coordinates.xy,
                coordinates.paths,
                paths[left],
                places,
                side,
                square,
                fitted,
                lengths,
            )
        if not len(left := left[np.isnan(sizes[left])]):
            break
    return np.bincount(np.repeat(np.arange(len(which)), counts), sizes, len(which)).astype(float)


@helper
def _at_two(polynomial: Floats, x0: float, y0: float, x1: float, y1: float) -> tuple[float, float]:
    """A polynomial at two places, by Horner's rule."""
    first = second = 0.0
    for of_y in range(DEGREE, -1, -1):
        a = b = 0.0
        for of_x in range(DEGREE + 1 - of_y, -1, -1):
            a, b = a * x0 + polynomial[of_y, of_x], b * x1 + polynomial[of_y, of_x]
        first, second = first * y0 + a, second * y1 + b
    return first, second


@kernel
def _integrate(
    xy: Floats,
    starts: Ints,
    paths: Ints,
    centres: Floats,
    side: float,
    square: Ints,
    fitted: Floats,
    lengths: bool,
) -> Floats:
    """Along each path by Gauss's two-point rule: the metric, or for an area Green's integral."""
    sizes = np.empty(len(paths))
    for k in range(len(paths)):
        polynomials, total, start = fitted[square[k]], 0.0, starts[paths[k]]
        x, y = (xy[start, 0] - centres[k, 0]) / side, (xy[start, 1] - centres[k, 1]) / side
        # A ring's integral of a constant is nothing, and without it small rings keep their digits.
        level = _at_two(polynomials[AREA], x, y, x, y)[0]
        for i in range(start, starts[paths[k] + 1] - 1):
            x, y = (xy[i, 0] - centres[k, 0]) / side, (xy[i, 1] - centres[k, 1]) / side
            dx, dy = (xy[i + 1, 0] - xy[i, 0]) / side, (xy[i + 1, 1] - xy[i, 1]) / side
            if not max(abs(x + dx), abs(y + dy), abs(x), abs(y)) <= 1 or math.isnan(level):
                total = np.nan
                break
            pieces = 1 + int((abs(dx) + abs(dy)) / PIECE)
            dx, dy = dx / pieces, dy / pieces
            for piece in range(pieces):
                s, t = piece + 0.5 - GAUSS, piece + 0.5 + GAUSS
                places = x + s * dx, y + s * dy, x + t * dx, y + t * dy
                if not lengths:
                    first, second = _at_two(polynomials[AREA], *places)
                    total += (first - level + (second - level)) * dy * side
                    continue
                first = second = 0.0
                for term, weight in (XX, dx * dx), (XY, 2 * dx * dy), (YY, dy * dy):
                    one, other = _at_two(polynomials[term], *places)
                    first, second = first + weight * one, second + weight * other
                total += math.sqrt(first) + math.sqrt(second)
        sizes[k] = total * side / 2
    return sizes
