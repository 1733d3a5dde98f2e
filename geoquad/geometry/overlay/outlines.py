"""What is left of polygons' borders once those between two of a group have cancelled."""

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, offsets, owners, ranges
from geoquad._jit import kernel
from geoquad.geometry import parts
from geoquad.geometry.coordinates import Coordinates

FORWARDS, BACKWARDS = 1, 2


def uncancelled(polygons: Coordinates, group: Ints) -> tuple[Ints, Mask]:
    """The edges across which the depth of a group's cover changes. `group` is each vertex's.

    Also which of them is the first of those with the same ends.
    """
    xy = polygons.xy + 0.0  # which makes -0.0 into 0.0
    first, _, surplus = _match(xy, xy.view(np.int64), polygons.paths, group)
    edge = np.flatnonzero(surplus[first])
    return edge, first[edge] == edge


def chains(xy: Floats, edge: Ints, breaks: Mask) -> tuple[Geometries, Ints]:
    """Lines of some edges, with a new one at each break; and each one's first among `edge`."""
    starts = np.flatnonzero(breaks | (np.diff(edge, prepend=-2) != 1))
    counts = np.diff(starts, append=len(edge)) + 1
    vertices = xy.take(ranges(edge[starts], counts), axis=0)
    return shapely.linestrings(vertices, indices=owners(offsets(counts))), starts


def outlines(xy: Floats, edge: Ints, group: Ints, count: int) -> Geometries:
    """For each of `count` groups a multi-line of some edges, or None. `group` is each vertex's."""
    if not len(edge):
        return np.full(count, None)
    lines, first = chains(xy, edge, np.zeros(len(edge), bool))
    return parts.bundled(lines, group[edge[first]], count, shapely.multilinestrings)


def twins(polygons: Coordinates) -> tuple[Ints, Mask]:
    """For each vertex, the first edge with the same ends as its own; and whether none is opposite.

    A ring's last vertex has no edge. It gets itself, and False.
    """
    xy = polygons.xy + 0.0
    first, seen, _ = _match(xy, xy.view(np.int64), polygons.paths, np.zeros(len(xy), np.int64))
    return first, seen[first] == FORWARDS


@kernel
def _match(xy: Floats, bits: Ints, paths: Ints, group: Ints) -> tuple[Ints, Codes, Ints]:
    """For each vertex, the first edge like its own; and for that, the ways that such edges run.

    Also by how many more of them run forwards than backwards, which is 0 for an edge of no length.
    """
    first, surplus = np.arange(len(xy)), np.zeros(len(xy), np.int64)
    size = 16
    while size < 2 * len(xy):
        size *= 2
    table, seen = np.full(size, -1, np.int32), np.zeros(len(xy), np.int8)
    for path in range(len(paths) - 1):
        for i in range(paths[path], paths[path + 1] - 1):
            has_length = int((xy[i, 0] != xy[i + 1, 0]) | (xy[i, 1] != xy[i + 1, 1]))
            # The same either way round, so that an edge finds its opposite.
            key = group[i] + (bits[i, 0] + bits[i + 1, 0]) * 31 + bits[i, 1] + bits[i + 1, 1]
            slot = ((key ^ (key >> 32)) * 0x2545F4914F6CDD1D >> 32) & (size - 1)
            while True:
                j = table[slot]
                if j < 0:
                    table[slot], seen[i], surplus[i] = i, FORWARDS, has_length
                    break
                if group[j] == group[i]:
                    way = 0
                    for turn in range(2):
                        p, q = j + turn, j + 1 - turn
                        if (
                            (xy[p, 0] == xy[i, 0])
                            & (xy[p, 1] == xy[i, 1])
                            & (xy[q, 0] == xy[i + 1, 0])
                            & (xy[q, 1] == xy[i + 1, 1])
                        ):
                            way = BACKWARDS if turn else FORWARDS
                    if way:
                        first[i], seen[j] = j, seen[j] | way
                        surplus[j] += has_length if way == FORWARDS else -has_length
                        break
                slot = (slot + 1) & (size - 1)
    return first, seen, surplus
