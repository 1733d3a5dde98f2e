"""Pack boxes into a quadtree of flat arrays.

A box goes to the quadrant that holds its centre, so it sits in exactly one leaf. Each node keeps
the tight bounds of its boxes, which may reach past its square; searches use the bounds alone.

    boxes   [ b b b | b b | b b b b | b ]     in Morton order: a node's boxes are one run
    links   node -> (start, stop, first child, number of children)
    bounds  node -> the box around boxes[start:stop]

Node 0 is the root, and a node's children are next to each other, after it.
"""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad._jit import helper, kernel

CAPACITY = 16
SHRINK = 0.125  # centres are kept at this scale, so that no square's side overflows a float


class Nodes(NamedTuple):
    boxes: Floats
    ids: Ints
    bounds: Floats
    links: Ints
    leaves: Ints  # the leaf nodes, in the order of their boxes
    squares: Floats
    depths: Ints
    stack_size: int  # enough for any depth-first walk


def build(boxes: Floats, capacity: int = CAPACITY) -> Nodes:
    """The tree of `boxes`, whose ids are their positions."""
    centres = np.empty((2, len(boxes), 3))
    ids = np.empty(len(boxes), np.int64)
    room, count = 4 * len(boxes) // capacity + 8, -1
    while count < 0:
        links = np.empty((room, 4), np.int64)
        notes = np.empty((4, room), np.int64)
        squares = np.empty((room, 4))
        count, leaf_count, stack_size = _split(boxes, capacity, centres, ids, links, squares, notes)
        room *= 2
    del centres
    packed, bounds = boxes.take(ids, axis=0), np.empty((count, 4))
    _fit(packed, links, bounds)
    with np.errstate(over="ignore"):
        squares = squares[:count] / SHRINK
    depths, leaves = notes[0, :count].copy(), notes[1, :leaf_count].copy()
    return Nodes(packed, ids, bounds, links[:count].copy(), leaves, squares, depths, stack_size)


def build_some(boxes: Floats, used: Mask) -> Nodes:
    """The tree of the `used` boxes, whose ids are their positions among all."""
    if used.all():
        return build(boxes)
    nodes = build(boxes[used])
    return nodes._replace(ids=np.flatnonzero(used)[nodes.ids])


@helper
def _extent(centres: Floats, start: int, stop: int) -> tuple[float, float, float, float]:
    x0 = y0 = np.inf
    x1 = y1 = -np.inf
    for i in range(start, stop):
        x0, x1 = min(x0, centres[i, 0]), max(x1, centres[i, 0])
        y0, y1 = min(y0, centres[i, 1]), max(y1, centres[i, 1])
    return x0, y0, x1, y1


@helper
def _count_quadrants(centres: Floats, start: int, stop: int, square: Floats, sizes: Ints) -> bool:
    """Count the centres in each quadrant, and say whether more than one is in use."""
    x, y = (square[0] + square[2]) / 2, (square[1] + square[3]) / 2
    east = north = both = 0
    for i in range(start, stop):
        east += centres[i, 0] > x
        north += centres[i, 1] > y
        both += (centres[i, 0] > x) & (centres[i, 1] > y)
    sizes[0], sizes[1] = stop - start - east - north + both, east - both
    sizes[2], sizes[3] = north - both, both
    return max(sizes[0], sizes[1], sizes[2], sizes[3]) < stop - start


@helper
def _enter(square: Floats, quadrant: int, inner: Floats) -> None:
    x0, y0, x1, y1 = square[0], square[1], square[2], square[3]
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    inner[0], inner[2] = (x, x1) if quadrant & 1 else (x0, x)
    inner[1], inner[3] = (y, y1) if quadrant & 2 else (y0, y)


@helper
def _zoom(centres: Floats, start: int, stop: int, square: Floats) -> int:
    """Halve `square` until a midline parts the centres. An outlier so costs one pass, not fifty."""
    x0, y0, x1, y1 = _extent(centres, start, stop)
    levels = 0
    while x0 < x1 or y0 < y1:
        x, y = (square[0] + square[2]) / 2, (square[1] + square[3]) / 2
        can_halve = square[0] < x < square[2] or square[1] < y < square[3]
        if x0 <= x < x1 or y0 <= y < y1 or not can_halve:
            break
        _enter(square, (x0 > x) + 2 * (y0 > y), square)
        levels += 1
    return levels


@helper
def _deal(source: Floats, target: Floats, start: int, stop: int, square: Floats, at: Ints) -> None:
    x, y = (square[0] + square[2]) / 2, (square[1] + square[3]) / 2
    for i in range(start, stop):
        quadrant = (source[i, 0] > x) + 2 * (source[i, 1] > y)
        j = at[quadrant]
        at[quadrant] = j + 1
        target[j, 0], target[j, 1], target[j, 2] = source[i, 0], source[i, 1], source[i, 2]


@kernel
def _split(
    boxes: Floats,
    capacity: int,
    centres: Floats,
    ids: Ints,
    links: Ints,
    squares: Floats,
    notes: Ints,
) -> tuple[int, int, int]:
    """Split nodes, depth first. Returns -1 nodes if they do not fit in `links`.

    `centres` is two buffers of (x, y, position); a split deals a run from one into the other.
    """
    depths, leaves, buffer_of, stack = notes[0], notes[1], notes[2], notes[3]
    sizes, at = np.empty(4, np.int64), np.empty(4, np.int64)
    if len(boxes) == 0:
        return 0, 0, 1
    for i in range(len(boxes)):
        centres[0, i, 0] = boxes[i, 0] * (SHRINK / 2) + boxes[i, 2] * (SHRINK / 2)
        centres[0, i, 1] = boxes[i, 1] * (SHRINK / 2) + boxes[i, 3] * (SHRINK / 2)
        centres[0, i, 2] = i
    x0, y0, x1, y1 = _extent(centres[0], 0 * capacity, len(boxes))
    side = max(x1 - x0, y1 - y0)
    squares[0, 0], squares[0, 1] = x0, y0
    squares[0, 2], squares[0, 3] = max(x0 + side, x1), max(y0 + side, y1)
    links[0, 0], links[0, 1] = 0, len(boxes)
    depths[0] = buffer_of[0] = stack[0] = 0
    count, leaf_count, top, height = 1, 0, 1, 0
    while top:
        top -= 1
        node = stack[top]
        start, stop, square = links[node, 0], links[node, 1], squares[node]
        level = buffer_of[node]
        source = centres[level & 1]
        links[node, 2], links[node, 3] = count, 0
        height = max(height, level // 2)
        if stop - start <= capacity:
            for i in range(start, stop):
                ids[i] = int(source[i, 2])
            leaves[leaf_count] = node
            leaf_count += 1
            continue
        if count + 4 > len(links):
            return -1, 0, 0
        parted = _count_quadrants(source, start, stop, square, sizes)
        if not parted:
            depths[node] += _zoom(source, start, stop, square)
            parted = _count_quadrants(source, start, stop, square, sizes)
        for quadrant in range(4):
            if not parted:  # one spot: share the boxes out, so that no leaf is large
                sizes[quadrant] = (stop - start + quadrant) // 4
            at[quadrant] = at[quadrant - 1] + sizes[quadrant - 1] if quadrant else start
            if sizes[quadrant]:
                links[count, 0], links[count, 1] = at[quadrant], at[quadrant] + sizes[quadrant]
                for k in range(4):
                    squares[count, k] = square[k]
                if parted:
                    _enter(square, quadrant, squares[count])
                depths[count] = depths[node] + parted
                buffer_of[count] = (level + 2) ^ parted  # twice the level, plus the buffer
                links[node, 3] += 1
                count += 1
        if parted:
            _deal(source, centres[1 - (level & 1)], start, stop, square, at)
        for child in range(count - 1, links[node, 2] - 1, -1):
            stack[top] = child
            top += 1
    return count, leaf_count, 3 * height + 4


@kernel
def _fit(boxes: Floats, links: Ints, bounds: Floats) -> None:
    for node in range(len(bounds) - 1, -1, -1):
        start, stop, inner = links[node, 0], links[node, 1], boxes
        if links[node, 3]:
            start, stop, inner = links[node, 2], links[node, 2] + links[node, 3], bounds
        x0 = y0 = np.inf
        x1 = y1 = -np.inf
        for i in range(start, stop):
            x0, y0 = min(x0, inner[i, 0]), min(y0, inner[i, 1])
            x1, y1 = max(x1, inner[i, 2]), max(y1, inner[i, 3])
        bounds[node, 0], bounds[node, 1], bounds[node, 2], bounds[node, 3] = x0, y0, x1, y1
