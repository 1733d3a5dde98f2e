"""What the steps of cleaning share: a change, matched edges, and the union of pieces."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, sums_by_pair
from geoquad._jit import helper, kernel
from geoquad.geometry import parts
from geoquad.geometry.coordinates import Coordinates, starts_edge, vertex_features
from geoquad.geometry.overlay.cancelling import without_inner_borders
from geoquad.geometry.overlay.outlines import twins
from geoquad.geometry.overlay.robust import made_valid
from geoquad.geometry.overlay.union import union_by_group
from geoquad.layer.cartesian import CartesianFrame

TIE = 1e-6  # lengths that differ by a smaller share are equal


class Change(NamedTuple):
    features: Ints
    polygons: Geometries  # None where nothing is left; perhaps invalid
    faults: int  # how many this fixes


@dataclass(frozen=True)
class Edges:
    """Polygons' edges, each known by its first vertex."""

    coordinates: Coordinates
    first: Ints  # the first edge with the same ends
    is_outer: Mask  # no edge runs against it

    @classmethod
    def of(cls, coordinates: Coordinates) -> "Edges":
        return cls(coordinates, *twins(coordinates))

    @cached_property
    def feature(self) -> Ints:
        return vertex_features(self.coordinates)

    @cached_property
    def is_edge(self) -> Mask:
        return starts_edge(self.coordinates)

    def shared(self) -> tuple[Ints, Ints, Ints]:
        """Each edge that two polygons have, either way round: the edge, its own, and the other."""
        later = np.flatnonzero(self.first != np.arange(len(self.first)))
        edge, twin = np.r_[later, self.first[later]], np.r_[self.first[later], later]
        return edge, self.feature[edge], self.feature[twin]

    def lengths(self, edges: Ints, cartesian: CartesianFrame) -> Floats:
        xy = self.coordinates.xy
        return np.linalg.norm(cartesian.points(xy[edges + 1]) - cartesian.points(xy[edges]), axis=1)


def dissolve_pieces(pieces: Geometries, owner: Ints, features: Ints) -> Geometries:
    """For each of the ascending `features`, the union of its pieces, which share edges exactly."""
    bundles = parts.bundled(pieces, features.searchsorted(owner), len(features))
    result = without_inner_borders(bundles)
    # Where they did not, later steps will have work to do.
    if (failed := shapely.is_missing(result) & shapely.is_geometry(bundles)).any():
        singles, whose = parts.explode(bundles[failed])
        result[failed] = union_by_group(made_valid(singles), whose, failed.sum())
    return result


def longest(group: Ints, choice: Ints, lengths: Floats, rank: Ints) -> tuple[Ints, Ints]:
    """The groups, and for each the choice whose lengths add up to most. `rank` breaks a tie."""
    group, choice, sums = sums_by_pair(group, choice, lengths)
    most = np.zeros(group.max(initial=0) + 1)
    np.maximum.at(most, group, sums)
    order = np.lexsort((rank[choice], sums < most[group] * (1 - TIE), group))
    best = order[firsts(group[order])]
    return group[best], choice[best]


@helper
def _straddles(xy: Floats, edge: int, other: int) -> bool:
    x, y = xy[other, 0], xy[other, 1]
    dx, dy = xy[other + 1, 0] - x, xy[other + 1, 1] - y
    p = dx * (xy[edge, 1] - y) - dy * (xy[edge, 0] - x)
    q = dx * (xy[edge + 1, 1] - y) - dy * (xy[edge + 1, 0] - x)
    return (p < 0 < q) or (q < 0 < p)


@kernel
def crosses(xy: Floats, i: Ints, j: Ints) -> Mask:
    """Whether each of two edges has its ends on either side of the other."""
    found = np.empty(len(i), np.bool_)
    for k in range(len(i)):
        found[k] = _straddles(xy, i[k], j[k]) and _straddles(xy, j[k], i[k])
    return found
