"""Validity: a quick proof for plain polygons, and GEOS for all the rest."""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._jit import helper, kernel
from geoquad._warnings import library_warnings
from geoquad.geometry.coordinates import Coordinates

MOST_CHAINS = 600  # every two are compared, so GEOS is quicker on a ring with more
SURE = 1e-14  # a cross product has the right sign if it is over this share of its terms


def is_valid(geometries: Geometries) -> Mask:
    """`shapely.is_valid`, without its `catch_warnings`, so that threads can share it."""
    with library_warnings():
        return shapely.lib.is_valid(geometries)


def is_invalid(geometries: Geometries, coordinates: Coordinates) -> Mask:
    """Which geometries are there and not valid, given the same as arrays."""
    invalid = ~plainly_valid(coordinates)
    unsure = geometries[invalid]
    invalid[invalid] = ~is_valid(unsure) & ~shapely.is_missing(unsure)
    return invalid


@helper
def _side(xy: Floats, edge: int, vertex: int) -> int:
    """1 if a vertex is surely left of an edge's line, -1 if surely right, else 0."""
    a = (xy[edge + 1, 0] - xy[edge, 0]) * (xy[vertex, 1] - xy[edge, 1])
    b = (xy[edge + 1, 1] - xy[edge, 1]) * (xy[vertex, 0] - xy[edge, 0])
    error = SURE * (abs(a) + abs(b)) + 1e-300
    return int(a - b > error) - int(b - a > error)


@helper
def _may_meet(xy: Floats, i: int, j: int, count: int) -> bool:
    """Whether edges `i` < `j` of a ring of `count` may meet, but for a corner between them."""
    if min(xy[i, 1], xy[i + 1, 1]) > max(xy[j, 1], xy[j + 1, 1]):
        return False
    if max(xy[i, 1], xy[i + 1, 1]) < min(xy[j, 1], xy[j + 1, 1]):
        return False
    if j - i == 1 or j - i == count - 1:
        first, second = (i, j) if j - i == 1 else (j, i)
        return _side(xy, first, second + 1) == 0 and _rises(xy, i) != _rises(xy, j)
    return _side(xy, i, j) * _side(xy, i, j + 1) <= 0 and _side(xy, j, i) * _side(xy, j, i + 1) <= 0


@helper
def _rises(xy: Floats, i: int) -> bool:
    """Whether an edge runs right, or else straight up."""
    return (xy[i + 1, 0] > xy[i, 0]) | ((xy[i + 1, 0] == xy[i, 0]) & (xy[i + 1, 1] > xy[i, 1]))


@helper
def _chains_may_meet(xy: Floats, chains: Ints, p: int, q: int, count: int) -> bool:
    """Walk two chains from left to right, trying the edges that share a stretch of x."""
    a, b = chains[p + 1] - chains[p], chains[q + 1] - chains[q]
    a_up, b_up, behind = _rises(xy, chains[p]), _rises(xy, chains[q]), 0
    for step in range(a):
        i = chains[p] + step if a_up else chains[p + 1] - 1 - step
        low, high = min(xy[i, 0], xy[i + 1, 0]), max(xy[i, 0], xy[i + 1, 0])
        for other in range(behind, b):
            j = chains[q] + other if b_up else chains[q + 1] - 1 - other
            if min(xy[j, 0], xy[j + 1, 0]) > high:
                break
            if max(xy[j, 0], xy[j + 1, 0]) < low:
                behind = other + 1
            elif _may_meet(xy, i, j, count):
                return True
    return False


@helper
def _is_simple(xy: Floats, start: int, last: int, chains: Ints, boxes: Floats) -> bool:
    """A chain of edges that all run one way cannot meet itself, so only chains are compared."""
    n, total = 0, 0.0
    for i in range(start, last):
        if i == start or _rises(xy, i) != _rises(xy, i - 1):
            if n == len(boxes):
                return False
            chains[n], boxes[n, 0], boxes[n, 2] = i, xy[i, 0], xy[i, 0]
            boxes[n, 1] = boxes[n, 3] = xy[i, 1]
            n += 1
        x, y = xy[i + 1, 0], xy[i + 1, 1]
        boxes[n - 1, 0], boxes[n - 1, 1] = min(boxes[n - 1, 0], x), min(boxes[n - 1, 1], y)
        boxes[n - 1, 2], boxes[n - 1, 3] = max(boxes[n - 1, 2], x), max(boxes[n - 1, 3], y)
        total += abs(x) + abs(y)
    chains[n] = last
    if last - start < 3 or not total < 1e150:
        return False
    for p in range(n):
        x0, y0, x1, y1 = boxes[p, 0], boxes[p, 1], boxes[p, 2], boxes[p, 3]
        for q in range(p + 1, n):
            meet = (
                (x0 <= boxes[q, 2])
                & (x1 >= boxes[q, 0])
                & (y0 <= boxes[q, 3])
                & (y1 >= boxes[q, 1])
            )
            if meet and _chains_may_meet(xy, chains, p, q, last - start):
                return False
    return True


@kernel
def plainly_valid(coordinates: Coordinates) -> Mask:
    """The features that are one ring which surely meets itself nowhere."""
    chains, boxes = np.empty(MOST_CHAINS + 1, np.int64), np.empty((MOST_CHAINS, 4))
    proven = np.empty(len(coordinates.dimensions), np.bool_)
    for k in range(len(proven)):
        path = coordinates.features[k]
        one_ring = coordinates.dimensions[k] == 2 and coordinates.features[k + 1] == path + 1
        proven[k] = one_ring and _is_simple(
            coordinates.xy, coordinates.paths[path], coordinates.paths[path + 1] - 1, chains, boxes
        )
    return proven
