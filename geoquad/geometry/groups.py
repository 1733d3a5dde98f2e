"""Which items are linked to which, directly or not."""

from collections.abc import Iterator

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import kernel
from geoquad._threads import Pool
from geoquad.index.build import Nodes, build_some
from geoquad.index.join import pair_batches


def spread_groups(boxes: Floats, group: Ints) -> Floats:
    """Boxes moved along x, a group at a time, so that groups do not lie on each other.

    Rounding keeps the order of values, so boxes of one group that met still do. Those of group -1
    stay where they are.
    """
    count = group.max(initial=0) + 1
    if count == 1:
        return boxes
    west, east = np.full(count + 1, np.inf), np.full(count + 1, -np.inf)  # the last is for -1
    with np.errstate(invalid="ignore"):
        np.minimum.at(west, group, boxes[:, 0])
        np.maximum.at(east, group, boxes[:, 2])
    widths = 1.125 * (east - west)[:-1].clip(0)
    widths[widths == 0] = widths.mean() or 1.0
    shift = np.append(np.cumsum(widths) - widths - west[:-1], 0.0)[group]
    moved = boxes.copy()
    moved[:, 0] += shift
    moved[:, 2] += shift
    return moved


def grouped_tree(boxes: Floats, group: Ints) -> Nodes:
    """The quadtree of boxes after `spread_groups`, without those of group -1."""
    return build_some(spread_groups(boxes, group), group >= 0)


def pairs_in_groups(tree: Nodes, group: Ints, pool: Pool) -> Iterator[Ints]:
    """Batches of the pairs of a `grouped_tree` that meet, and are of one group."""
    for pairs in pair_batches(tree, None, pool):
        yield pairs[:, group[pairs[0]] == group[pairs[1]]]


@kernel
def components(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` items, the lowest item that the links `first`-`second` lead to."""
    lowest = np.arange(count)
    for link in range(len(first)):
        i, j = first[link], second[link]
        while lowest[i] != i:
            lowest[i] = lowest[lowest[i]]
            i = lowest[i]
        while lowest[j] != j:
            lowest[j] = lowest[lowest[j]]
            j = lowest[j]
        lowest[max(i, j)] = min(i, j)
    for i in range(count):
        lowest[i] = lowest[lowest[i]]
    return lowest
