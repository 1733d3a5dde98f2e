"""What is left of polygons' borders once those between two of a group have cancelled."""

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask
from geoquad._jit import kernel
from geoquad.geometry.coordinates import Coordinates

FORWARDS, BACKWARDS = 1, 2


def uncancelled(polygons: Coordinates, group: Ints) -> tuple[Ints, Mask]:
    """The edges across which the depth of a group's cover changes. `group` is each vertex's.

    Also which of them is the first of those with the same ends.
    """
    xy = polygons.xy + 0.0  # which makes -0.0 into 0.0
    first, _ = _match(xy, xy.view(np.int64), polygons.paths, group)
    places = xy.view(complex)[:, 0]
    is_edge = places != np.roll(places, -1)
    is_edge[polygons.paths[1:] - 1] = False
    ways = np.where(places == places[first], 1.0, -1.0)
    edge = np.flatnonzero(is_edge & (np.bincount(first, ways) != 0)[first])
    return edge, first[edge] == edge


def outlines(xy: Floats, edge: Ints, group: Ints, count: int) -> Geometries:
    """For each of `count` groups a multi-line of some edges, or None. `group` is each vertex's."""
    kept = np.zeros(len(xy), bool)
    kept[edge] = True
    starts = kept & ~np.roll(kept, 1)
    vertices = np.flatnonzero(kept | np.roll(kept, 1))
    result, order = np.full(count, None), np.argsort(group[starts], kind="stable")
    if len(order):
        lines = shapely.linestrings(xy[vertices], indices=np.cumsum(starts[vertices]) - 1)
        shapely.multilinestrings(lines[order], indices=group[starts][order], out=result)
    return result


def twins(polygons: Coordinates) -> tuple[Ints, Mask]:
    """For each vertex, the first edge with the same ends as its own; and whether none is opposite.

    A ring's last vertex has no edge. It gets itself, and False.
    """
    xy = polygons.xy + 0.0
    first, seen = _match(xy, xy.view(np.int64), polygons.paths, np.zeros(len(xy), np.int64))
    return first, seen[first] == FORWARDS


@kernel
def _match(xy: Floats, bits: Ints, paths: Ints, group: Ints) -> tuple[Ints, Codes]:
    """For each vertex, the first edge like its own; and for that, the ways that such edges run."""
    first = np.arange(len(xy))
    size = 16
    while size < 2 * len(xy):
        size *= 2
    table, seen = np.full(size, -1, np.int32), np.zeros(len(xy), np.int8)
    for path in range(len(paths) - 1):
        for i in range(paths[path], paths[path + 1] - 1):
            # The same either way round, so that an edge finds its opposite.
            key = group[i] + (bits[i, 0] + bits[i + 1, 0]) * 31 + bits[i, 1] + bits[i + 1, 1]
            slot = ((key ^ (key >> 32)) * 0x2545F4914F6CDD1D >> 32) & (size - 1)
            while True:
                j = table[slot]
                if j < 0:
                    table[slot], seen[i] = i, FORWARDS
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
                        break
                slot = (slot + 1) & (size - 1)
    return first, seen


# Built with other files' code, as of 5c3766bc. See `_jit`.
