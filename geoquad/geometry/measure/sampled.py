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
from geoquad._jit import ZERO, helper, kernel
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.measure.rulers import GAUSS

DEGREE = 8
SAMPLES = 12  # along each side
MISFIT = 2e-8  # as a share of the scale; pieces must add up to their whole more closely than 1e-7
STEP = 2e-5  # of the globe's radius, for differences: far above PROJ's noise, and all but straight
PIECE = 0.01  # of a square; over this the two-point rule is good to 1e-10
AREA, XX, XY, YY = range(4)  # the polynomials. AREA is the scale's integral along x

PLACES = 256  # evaluated together
SIZE, LEVEL = range(2)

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
    geocentric: Callable[[Floats], Floats], radius: float, side: float, column: int, row: int
) -> Floats:
    """`geocentric` takes x and y to vectors in metres. `radius` and `side` are in map units."""
    places, solve, terms, (of_y, of_x) = _least_squares()
    centres = (places + np.add([column, row], 0.5)) * side
    probes = centres + STEP * radius * np.array([[[1, 0]], [[-1, 0]], [[0, 1]], [[0, -1]]])
    vectors = geocentric(probes.reshape(-1, 2)).reshape(4, -1, 3)
    east, west, north, south = vectors / (2 * STEP * radius)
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
        first = coordinates.xy[coordinates.paths[paths[left]]]
        cells = np.floor(first / side).clip(-(2**20), 2**20)
        keys = ((cells + 2**20) @ [2**22, 1]).astype(np.int64)
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(left) else ():
            column, row = cells[rows[0]].tolist()
            polynomials = fits(side, int(column), int(row))
            if not np.isnan(polynomials[AREA, 0, 0]):
                square = (column + 0.5) * side, (row + 0.5) * side, side
                some, places = left[rows], tuple(np.empty((7, PLACES)))
                xy, starts = coordinates.xy, coordinates.paths
                sizes[some] = _integrate(
                    xy, starts, paths[some], square, polynomials, lengths, places
                )
        if not len(left := left[np.isnan(sizes[left])]):
            break
    return np.bincount(np.repeat(np.arange(len(which)), counts), sizes, len(which)).astype(float)


@helper
def _add_up(
    polynomials: Floats,
    lengths: bool,
    places: tuple[Floats, ...],
    owner: Ints,
    count: int,
    sizes: Floats,
) -> None:
    """Add the integrand at some places to their paths' sizes. The loops compile to vector code."""
    xs, ys, dxs, dys, row, value, total = places
    for term in range(XX if lengths else AREA, YY + 1 if lengths else XX):
        for k in range(count):
            value[k] = 0.0
        for of_y in range(DEGREE, -1, -1):  # Horner's rule
            top = polynomials[term, of_y, DEGREE + 1 - of_y]
            for k in range(count):
                row[k] = top
            for of_x in range(DEGREE - of_y, -1, -1):
                weight = polynomials[term, of_y, of_x]
                for k in range(count):
                    row[k] = row[k] * xs[k] + weight
            for k in range(count):
                value[k] = value[k] * ys[k] + row[k]
        for k in range(count):
            if term <= XX:
                total[k] = value[k] * (dxs[k] * dxs[k] if lengths else 1.0)
            else:
                total[k] += value[k] * dys[k] * (2 * dxs[k] if term == XY else dys[k])
    for k in range(count):
        path = owner[k]
        # A ring's integral of a constant is nothing, and without it small rings keep their digits.
        if math.isnan(sizes[path, LEVEL]):
            sizes[path, LEVEL] = total[k]
        sizes[path, SIZE] += (
            math.sqrt(total[k]) if lengths else (total[k] - sizes[path, LEVEL]) * dys[k]
        )


@kernel
def _integrate(
    xy: Floats,
    starts: Ints,
    paths: Ints,
    square: tuple[float, float, float],
    polynomials: Floats,
    lengths: bool,
    places: tuple[Floats, ...],
) -> Floats:
    """Along each path by Gauss's two-point rule: the metric, or for an area Green's integral."""
    (middle_x, middle_y, side), count = square, ZERO
    sizes, owner = np.empty((len(paths), 2)), np.empty(PLACES, np.int64)
    for k in range(len(paths)):
        sizes[k, SIZE], sizes[k, LEVEL] = 0.0, np.nan
        for i in range(starts[paths[k]], starts[paths[k] + 1] - 1):
            x, y = (xy[i, 0] - middle_x) / side, (xy[i, 1] - middle_y) / side
            dx, dy = (xy[i + 1, 0] - xy[i, 0]) / side, (xy[i + 1, 1] - xy[i, 1]) / side
            if not max(max(abs(x + dx), abs(y + dy)), max(abs(x), abs(y))) <= 1:
                sizes[k, SIZE] = np.nan
                break
            pieces = 1 + int((abs(dx) + abs(dy)) * (1 / PIECE))
            if pieces > 1:
                dx, dy = dx / pieces, dy / pieces
            for node in range(2 * pieces):
                t = (node >> 1) + (0.5 + GAUSS if node & 1 else 0.5 - GAUSS)
                places[0][count], places[1][count] = x + t * dx, y + t * dy
                places[2][count], places[3][count], owner[count] = dx, dy, k
                count += 1
                if count == PLACES:
                    _add_up(polynomials, lengths, places, owner, count, sizes)
                    count = ZERO
    _add_up(polynomials, lengths, places, owner, count, sizes)
    found = np.empty(len(paths))
    for k in range(len(paths)):
        found[k] = sizes[k, SIZE] * (side / 2 if lengths else side * side / 2)
    return found
