"""Search a packed tree for one box.

Rows of `boxes` from `packed` on are not in the nodes yet, and are scanned. A removed box is NaN,
which meets nothing.
"""

import heapq
import math

import numpy as np

from geoquad._arrays import Box, Floats, Ints, Mask
from geoquad._jit import ZERO, helper, kernel
from geoquad.index.build import CHILDREN, FIRST_CHILD, START, STOP, Nodes


@helper
def _box(boxes: Floats, i: int) -> Box:
    return boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]


@helper
def _meets(boxes: Floats, i: int, box: Box) -> bool:
    return (
        (boxes[i, 0] <= box[2])
        & (boxes[i, 2] >= box[0])
        & (boxes[i, 1] <= box[3])
        & (boxes[i, 3] >= box[1])
    )


@helper
def _collect(
    boxes: Floats, ids: Ints, start: int, stop: int, box: Box, found: Ints, count: int
) -> int:
    x0, x1 = box[0], box[2]
    for i in range(start, stop):
        if (boxes[i, 0] <= x1) & (boxes[i, 2] >= x0) and _meets(boxes, i, box):
            if count < len(found):
                found[count] = ids[i]
            count += 1
    return count


@kernel
def query(
    boxes: Floats,
    ids: Ints,
    packed: int,
    rows: int,
    bounds: Floats,
    links: Ints,
    stack_size: int,
    box: Box,
) -> Ints:
    """The ids of the boxes that meet `box`, unsorted."""
    stack, found = np.empty(stack_size, np.int64), np.empty(64, np.int64)
    while True:
        count = _collect(boxes, ids, packed, rows, box, found, ZERO)
        stack[0], top = 0, min(len(bounds), 1)
        while top:
            top -= 1
            node = stack[top]
            if not _meets(bounds, node, box):
                continue
            if links[node, CHILDREN] == 0:
                count = _collect(
                    boxes, ids, links[node, START], links[node, STOP], box, found, count
                )
            for child in range(
                links[node, FIRST_CHILD], links[node, FIRST_CHILD] + links[node, CHILDREN]
            ):
                stack[top] = child
                top += 1
        if count <= len(found):
            return found[:count]
        found = np.empty(count, np.int64)


@helper
def _gap(boxes: Floats, i: int, box: Box) -> float:
    dx = max(boxes[i, 0] - box[2], box[0] - boxes[i, 2], 0.0)
    dy = max(boxes[i, 1] - box[3], box[1] - boxes[i, 3], 0.0)
    return math.hypot(dx, dy)


@kernel
def nearest(
    boxes: Floats, ids: Ints, packed: int, bounds: Floats, links: Ints, places: Floats, k: int
) -> tuple[Ints, Floats]:
    """For each place, the ids and distances of the `k` nearest boxes. There must be that many."""
    found, gaps = np.empty((len(places), k), np.int64), np.empty((len(places), k))
    # An entry is (distance, id), or (distance, -1 - node). At one distance nodes so come first,
    # and ties between boxes go to the lower id.
    heap = [(0.0, np.int64(-1))]
    for row in range(len(places)):
        heap.clear()
        if len(bounds):
            heap.append((0.0, np.int64(-1)))
        box, count, start, stop = _box(places, row), 0, packed, len(boxes)
        while count < k:
            for i in range(start, stop):
                if not math.isnan(boxes[i, 0]):
                    heapq.heappush(heap, (_gap(boxes, i, box), ids[i]))
            start = stop = 0
            gap, entry = heapq.heappop(heap)
            if entry >= 0:
                found[row, count], gaps[row, count] = entry, gap
                count += 1
                continue
            node = -1 - entry
            first, children = links[node, FIRST_CHILD], links[node, CHILDREN]
            if children == 0:
                start, stop = links[node, START], links[node, STOP]
            for child in range(first, first + children):
                heapq.heappush(heap, (_gap(bounds, child, box), np.int64(-1 - child)))
    return found, gaps


@kernel
def in_piles(
    tree: Nodes, rows: Ints, fills: Floats, classes: Ints, most: int, deepest: float
) -> Mask:
    """Which of the packed boxes `rows` meet over `most` of their class, lying over `deepest` deep.

    `fills` says how much of its box each feature takes. A search stops as soon as it knows.
    """
    piled = np.zeros(len(rows), np.bool_)
    stack = np.empty(tree.stack_size, np.int64)
    boxes = tree.boxes
    for k in range(len(rows)):
        box, own = _box(boxes, rows[k]), classes[tree.ids[rows[k]]]
        enough = deepest * (box[2] - box[0]) * (box[3] - box[1])
        stack[0], top, count, cover = 0, 1, -1, 0.0
        while top and not piled[k]:
            top -= 1
            node = stack[top]
            start, stop = tree.links[node, START], tree.links[node, STOP]
            first, children = tree.links[node, FIRST_CHILD], tree.links[node, CHILDREN]
            for i in range(start, start if children else stop):
                if _meets(boxes, i, box) and classes[tree.ids[i]] == own:
                    width = min(boxes[i, 2], box[2]) - max(boxes[i, 0], box[0])
                    height = min(boxes[i, 3], box[3]) - max(boxes[i, 1], box[1])
                    count, cover = count + 1, cover + fills[tree.ids[i]] * width * height
            piled[k] = count > most and cover > enough
            for child in range(first, first + children):
                stack[top] = child
                top += _meets(tree.bounds, child, box)
    return piled


@kernel
def first_unusable(boxes: Floats) -> int:
    """The first box that is NaN, infinite or inverted; -1 if there is none."""
    for i in range(len(boxes)):
        wide = -np.inf < boxes[i, 0] <= boxes[i, 2] < np.inf
        if not (wide and -np.inf < boxes[i, 1] <= boxes[i, 3] < np.inf):
            return i
    return -1
