"""Parts of lines, each known by the two locations between which it runs.

A location is a row of four: the last vertex up to there, the share of the next edge that lies
behind it, which is under 1, and its x and y. So two passes over the same ground stay apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, firsts, offsets, ranges
from geoquad.geometry.coordinates import Coordinates, of_paths

VERTEX, SHARE, X, Y = range(4)


class Substrings(NamedTuple):
    owner: Ints
    ends: Floats  # (n, 2, 4): where each starts, and where it stops

    def take(self, rows: Ints | Mask) -> "Substrings":
        return Substrings(self.owner[rows], self.ends[rows])


def concat_substrings(several: Sequence[Substrings]) -> Substrings:
    nothing = Substrings(np.empty(0, np.int64), np.empty((0, 2, 4)))
    return Substrings(*map(np.concatenate, zip(nothing, *several, strict=True)))


def whole_paths(lines: Coordinates, owner: Ints) -> Substrings:
    """Every path, from its first vertex to its last."""
    vertices = np.stack([lines.paths[:-1], lines.paths[1:] - 1], axis=1)
    return Substrings(owner, np.dstack([vertices, np.zeros(vertices.shape), lines.xy[vertices]]))


def substring_coordinates(xy: Floats, substrings: Substrings, dimensions: Ints) -> Coordinates:
    """A feature for each owner, of its `dimensions`: lines, or the points where they start.

    The substrings are in order of owner, and `xy` are the vertices of their lines.
    """
    owner, ends = substrings
    first, last = ends[:, :, VERTEX].astype(np.int64).T
    counts = np.where(dimensions[owner] == 1, last - first + 1 + (ends[:, 1, SHARE] > 0), 1)
    paths, vertices = offsets(counts), xy.take(ranges(first, counts), axis=0)
    vertices[paths[1:] - 1] = ends[:, 1, X:]
    vertices[paths[:-1]] = ends[:, 0, X:]
    features = offsets(np.bincount(owner, minlength=len(dimensions)))
    lines = of_paths(vertices, paths, features, 1)
    return lines._replace(dimensions=np.minimum(lines.dimensions, dimensions, dtype=np.int8))


def merge_substrings(substrings: Substrings, gaps: Floats | float = 0.0) -> Substrings:
    """With each that starts where the one before it stops, or within `gaps`, joined to that."""
    owner, ends = substrings
    steps = np.abs(ends[:, 0] - np.roll(ends[:, 1], 1, axis=0))
    begins = firsts(owner) | (steps[:, VERTEX] > 0) | (np.maximum(steps[:, X], steps[:, Y]) > gaps)
    if begins.all():
        return substrings
    merged = ends[begins]
    merged[:, 1] = ends[np.roll(begins, -1), 1]
    return Substrings(owner[begins], merged)


def _ranked(substrings: Substrings) -> tuple[Ints, Substrings]:
    """Cut each owner's lines at all these ends. Returns each one's span of the pieces, and them.

    A piece that no span includes means nothing.
    """
    locations, owner = substrings.ends.reshape(-1, 4), substrings.owner.repeat(2)
    order = np.lexsort((locations[:, SHARE], locations[:, VERTEX], owner))
    locations, owner = locations[order], owner[order]
    new = firsts(owner)
    new[1:] |= np.diff(locations[:, [VERTEX, SHARE]], axis=0).any(axis=1)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.cumsum(new) - 1
    cuts = locations[new]
    return ranks.reshape(-1, 2), Substrings(owner[new], np.stack([cuts, np.roll(cuts, -1, 0)], 1))


def _are_spanned(spans: Ints, count: int) -> Mask:
    starts, stops = (np.bincount(column, minlength=count) for column in spans.T)
    return np.cumsum(starts - stops) > 0


def subtract_substrings(substrings: Substrings, others: Substrings) -> Substrings:
    """For each owner, what any of its `substrings` holds and none of its `others`, in order."""
    spans, pieces = _ranked(concat_substrings([substrings, others]))
    own, count = len(substrings.owner), len(pieces.owner)
    return merge_substrings(
        pieces.take(_are_spanned(spans[:own], count) & ~_are_spanned(spans[own:], count))
    )


def union(substrings: Substrings) -> Substrings:
    """For each owner, what any of its substrings holds, in order."""
    return subtract_substrings(substrings, concat_substrings([]))


def lowest_claims(claims: Substrings, taken: Substrings) -> Substrings:
    """What is claimed and not `taken`, each piece for the lowest owner that claims it."""
    every = concat_substrings([claims, taken])
    spans, pieces = _ranked(every._replace(owner=np.zeros_like(every.owner)))
    (start, stop), count = spans[: len(claims.owner)].T, len(pieces.owner)
    nobody = claims.owner.max(initial=0) + 1
    owner = np.full(count, nobody)
    np.minimum.at(owner, ranges(start, stop - start), claims.owner.repeat(stop - start))
    free = (owner < nobody) & ~_are_spanned(spans[len(claims.owner) :], count)
    return merge_substrings(Substrings(owner, pieces.ends).take(free))
