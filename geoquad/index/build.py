"""Pack boxes into a quadtree of flat arrays.

A box goes to the quadrant that holds its centre, so it sits in exactly one leaf. Each node keeps
the tight bounds of its boxes, which may reach past its square; searches use the bounds alone.

    boxes   [ b b b | b b | b b b b | b ]     in Morton order: a node's boxes are one run
    links   node -> (start, stop, first child, number of children)
    bounds  node -> the box around boxes[start:stop]

Node 0 is the root, and a node's children are next to each other, after it.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad._jit import helper, kernel

CAPACITY = 16
SHRINK = 0.125  # centres are kept at this scale, so that no square's side overflows a float
GROUP = 48  # a join takes this many boxes down the other tree together
CROWD = 64  # more boxes than this in the codes' finest cell get codes of their own
EVERYWHERE = np.array([-np.inf, -np.inf, np.inf, np.inf])

# Columns of `links`, and three more that a node has while it is built.
START, STOP, FIRST_CHILD, CHILDREN = range(4)
DEPTH, BITS, LEVEL = 4, 5, 6


class Nodes(NamedTuple):
    boxes: Floats
    ids: Ints
    bounds: Floats
    links: Ints
    groups: Ints  # the largest nodes of up to GROUP boxes, and any larger leaves
    squares: Floats
    depths: Ints
    stack_size: int  # enough for any depth-first walk


class Partition(NamedTuple):
    """A tree without its boxes and bounds. See `Nodes`."""

    ids: Ints
    links: Ints
    squares: Floats
    depths: Ints
    stack_size: int


def build(boxes: Floats, capacity: int = CAPACITY) -> Nodes:
    """The tree of `boxes`, whose ids are their positions."""
    ids, links, squares, depths, stack_size = partition(boxes, capacity)
    packed, bounds = boxes.take(ids, axis=0), np.empty((len(links), 4))
    fit(packed, links, bounds)
    groups = _groups(links, bounds, stack_size, EVERYWHERE)
    return Nodes(packed, ids, bounds, links, groups, squares, depths, stack_size)


def partition(boxes: Floats, capacity: int) -> Partition:
    """Sort boxes by their centres, and split them into nodes."""
    n, most_nodes = len(boxes), 5 * len(boxes) // capacity + 8
    # A key is a Morton code with a box's position in its low bits, since NumPy sorts plain
    # integers many times faster than it sorts by them.
    keys, id_bits = np.arange(n), max(n.bit_length(), 1)
    table, squares = np.empty((most_nodes, 7), np.int64), np.empty((most_nodes, 4))
    table[0] = 0, n, 0, 0, 0, 0, 0
    count, crowded = min(n, 1), [0][:n]
    while crowded:  # the root; then any crowd that an outlier has squeezed into one cell
        node = crowded.pop()
        _encode(boxes, keys, id_bits, table, squares, node)
        keys[table[node, START] : table[node, STOP]].sort()
        while (split := _split(keys, id_bits, capacity, table, squares, node, count))[0] < 0:
            table, squares = np.concatenate([table, table]), np.concatenate([squares, squares])
        count = split[0]
        crowded += split[1].tolist()
    keys &= (1 << id_bits) - 1
    with np.errstate(over="ignore"):
        squares = squares[:count] / SHRINK
    links, depths = table[:count, :4].copy(), table[:count, DEPTH].copy()
    stack_size = 3 * int(table[:count, LEVEL].max(initial=0)) + 5
    return Partition(keys, links, squares, depths, stack_size)


def build_some(boxes: Floats, used: Mask) -> Nodes:
    """The tree of the `used` boxes, whose ids are their positions among all."""
    if used.all():
        return build(boxes)
    nodes = build(boxes[used])
    return nodes._replace(ids=np.flatnonzero(used)[nodes.ids])


def groups_meeting(tree: Nodes, box: Floats) -> Ints:
    """Those of a tree's groups whose bounds meet a box. The rest are not visited."""
    return _groups(tree.links, tree.bounds, tree.stack_size, box)


@helper
def _centre(boxes: Floats, i: int) -> tuple[float, float]:
    half = SHRINK / 2
    return boxes[i, 0] * half + boxes[i, 2] * half, boxes[i, 1] * half + boxes[i, 3] * half


@helper
def spread_bits(bits: int) -> int:
    """A zero between each two of up to 32 bits. From Python, it takes an array too."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@kernel
def _encode(
    boxes: Floats, keys: Ints, id_bits: int, table: Ints, squares: Floats, node: int
) -> None:
    """Fit a node's square to its boxes' centres, and give them their codes within it."""
    own, low_bits = keys[table[node, START] : table[node, STOP]], (1 << id_bits) - 1
    x0 = y0 = np.inf
    x1 = y1 = -np.inf
    for key in own:
        x, y = _centre(boxes, key & low_bits)
        x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
    side, bits = max(x1 - x0, y1 - y0), min((62 - id_bits) // 2, 26)
    table[node, BITS] = bits if side else -1
    if side or not node:
        if node:
            table[node, DEPTH] += max(
                math.frexp(squares[node, 2] - squares[node, 0])[1] - math.frexp(side)[1], 0
            )
        squares[node, 0] = x0
        squares[node, 1] = y0
        squares[node, 2] = x0 + side
        squares[node, 3] = y0 + side
    # Each centre's column and row in the square, interleaved, go above the box's position.
    last = (1 << bits) - 1
    for k in range(len(own) if side else 0):
        i = own[k] & low_bits
        x, y = _centre(boxes, i)
        column = min(int((x - x0) / side * (last + 1)), last)
        row = min(int((y - y0) / side * (last + 1)), last)
        own[k] = (spread_bits(column) | spread_bits(row) << 1) << id_bits | i


@helper
def _enter(squares: Floats, outer: int, quadrant: int, inner: int) -> None:
    x0, y0, x1, y1 = squares[outer, 0], squares[outer, 1], squares[outer, 2], squares[outer, 3]
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    squares[inner, 0], squares[inner, 2] = (x, x1) if quadrant & 1 else (x0, x)
    squares[inner, 1], squares[inner, 3] = (y, y1) if quadrant & 2 else (y0, y)


@helper
def _end_of(keys: Ints, start: int, stop: int, shift: int, quadrant: int) -> int:
    """Where a quadrant's keys end, by a binary search with no branch to mispredict."""
    size = stop - start
    while size > 1:
        start += size // 2 * (keys[start + size // 2] >> shift & 3 <= quadrant)
        size -= size // 2
    return start + (size > 0 and keys[start] >> shift & 3 <= quadrant)


@kernel
def _split(
    keys: Ints, id_bits: int, capacity: int, table: Ints, squares: Floats, root: int, count: int
) -> tuple[int, Ints]:
    """Split `root` down to leaves, depth first, and return the count of nodes and the crowded ones.

    BITS is how many levels of a node's codes are still unused, or -1 if its boxes share one centre.
    The count is -1 if the nodes do not fit in `table`.
    """
    stack = np.empty(256, np.int64)
    crowded = np.empty((table[root, STOP] - table[root, START]) // CROWD + 1, np.int64)
    stack[0], top, crowds = root, 1, 0
    while top:
        top -= 1
        node = stack[top]
        start, stop, bits = table[node, START], table[node, STOP], table[node, BITS]
        table[node, FIRST_CHILD], table[node, CHILDREN] = count, 0
        if stop - start <= capacity:  # a leaf
            continue
        if count + 4 > len(table):
            return -1, crowded[:0]
        # Levels at which all its boxes are in one quadrant need no nodes.
        while bits > 0 and (keys[start] ^ keys[stop - 1]) >> (id_bits + 2 * bits - 2) == 0:
            bits -= 1
            _enter(squares, node, keys[start] >> (id_bits + 2 * bits) & 3, node)
            table[node, DEPTH] += 1
        if bits == 0 and stop - start > CROWD:
            crowded[crowds] = node
            crowds += 1
            continue
        # A child for each quadrant that has boxes.
        first = start
        for quadrant in range(4):
            if bits > 0:
                end = (
                    stop
                    if quadrant == 3
                    else _end_of(keys, start, stop, id_bits + 2 * bits - 2, quadrant)
                )
            else:  # one spot: share the boxes out, so that no leaf is large
                end = start + (stop - start) * (quadrant + 1) // 4
            if end > first:
                table[count, START] = first
                table[count, STOP] = end
                table[count, BITS] = max(bits - 1, -1)
                table[count, DEPTH], table[count, LEVEL] = (
                    table[node, DEPTH] + (bits > 0),
                    table[node, LEVEL] + 1,
                )
                for k in range(4):
                    squares[count, k] = squares[node, k]
                if bits > 0:
                    _enter(squares, node, quadrant, count)
                first, count = end, count + 1
        table[node, CHILDREN] = count - table[node, FIRST_CHILD]
        # The last child goes on the stack first, so nodes are numbered in Morton order.
        for child in range(count - 1, table[node, FIRST_CHILD] - 1, -1):
            stack[top] = child
            top += 1
    return count, crowded[:crowds]


@kernel
def _groups(links: Ints, bounds: Floats, stack_size: int, box: Floats) -> Ints:
    stack, groups = np.zeros(stack_size, np.int64), np.empty(len(links), np.int64)
    top, count = min(len(links), 1), 0
    while top:
        top -= 1
        node = stack[top]
        x0, y0, x1, y1 = bounds[node, 0], bounds[node, 1], bounds[node, 2], bounds[node, 3]
        if x0 > box[2] or x1 < box[0] or y0 > box[3] or y1 < box[1]:
            continue
        if links[node, STOP] - links[node, START] <= GROUP or links[node, CHILDREN] == 0:
            groups[count] = node
            count += 1
            continue
        for child in range(
            links[node, FIRST_CHILD] + links[node, CHILDREN] - 1, links[node, FIRST_CHILD] - 1, -1
        ):
            stack[top] = child
            top += 1
    return groups[:count]


@kernel
def fit(boxes: Floats, links: Ints, bounds: Floats) -> None:
    for node in range(len(bounds) - 1, -1, -1):
        start, stop, inner = links[node, START], links[node, STOP], boxes
        if links[node, CHILDREN]:
            start = links[node, FIRST_CHILD]
            stop = links[node, FIRST_CHILD] + links[node, CHILDREN]
            inner = bounds
        x0 = y0 = np.inf
        x1 = y1 = -np.inf
        for i in range(start, stop):
            x0, y0 = min(x0, inner[i, 0]), min(y0, inner[i, 1])
            x1, y1 = max(x1, inner[i, 2]), max(y1, inner[i, 3])
        bounds[node, 0], bounds[node, 1], bounds[node, 2], bounds[node, 3] = x0, y0, x1, y1
