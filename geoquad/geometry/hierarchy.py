"""A list of boxes that can be searched, if neighbours in the list are mostly neighbours in space.

    boxes   [ one for each item | one for every 16 items | one for every 256 | ... ]

A walk along the items skips each block whose box is far away. These helpers are for kernels.
"""

from geoquad._arrays import Box, Floats
from geoquad._jit import ZERO, helper


def rows_for(count: int) -> int:
    """Enough rows for the boxes of `count` items and of their blocks."""
    return count + count // 15 + 16


@helper
def misses(boxes: Floats, i: int, box: Box) -> bool:
    x0, y0, x1, y1 = box
    return (boxes[i, 0] > x1) | (boxes[i, 2] < x0) | (boxes[i, 1] > y1) | (boxes[i, 3] < y0)


@helper
def box_at(boxes: Floats, i: int, margin: float) -> Box:
    return boxes[i, 0] - margin, boxes[i, 1] - margin, boxes[i, 2] + margin, boxes[i, 3] + margin


@helper
def enclose(boxes: Floats, outer: int, inner: Floats, start: int, stop: int) -> None:
    """Make a box the one around some others."""
    x0, y0, x1, y1 = box_at(inner, start, 0.0)
    for i in range(start + 1, stop):
        x0, y0 = min(x0, inner[i, 0]), min(y0, inner[i, 1])
        x1, y1 = max(x1, inner[i, 2]), max(y1, inner[i, 3])
    boxes[outer, 0], boxes[outer, 1], boxes[outer, 2], boxes[outer, 3] = x0, y0, x1, y1


@helper
def fill_blocks(boxes: Floats, count: int) -> None:
    start, stop = ZERO, count
    while stop - start > 16:
        for first in range(start, stop, 16):
            enclose(boxes, stop + ((first - start) >> 4), boxes, first, min(first + 16, stop))
        start, stop = stop, stop + ((stop - start + 15) >> 4)


@helper
def next_meeting(boxes: Floats, count: int, item: int, stop: int, box: Box) -> int:
    """The first item from `item` on that meets `box`; at least `stop` if there is none."""
    shift, level, size = 0, 0, count  # a level's blocks have 2 ** shift items
    while item < stop:
        if misses(boxes, level + (item >> shift), box):
            item += 1 << shift
            if (item >> shift) & 15 == 0 and size > 16:  # a larger block starts here
                shift, level, size = shift + 4, level + size, (size + 15) >> 4
        elif shift:  # look inside it
            shift -= 4
            size = (count + (1 << shift) - 1) >> shift
            level -= size
        else:
            break
    return item
