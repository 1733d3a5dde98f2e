"""Sites along the borders of many gaps, and the edges of their Voronoi cells.

Each site has a partner straight across its gap, so that a few find the middle of a long, thin one.
Places are complex numbers: metres from a corner of their own gap.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, Rows, firsts, offsets, owners
from geoquad._jit import kernel
from geoquad._threads import ONE_THREAD
from geoquad.geometry.mismatches import Places
from geoquad.index.build import build
from geoquad.index.join import all_pairs

FINEST = 1 / 64  # of the gap's width; sites of one side that are closer are one


class Borders(NamedTuple):
    """The gaps' edges, in order of gap."""

    start: Places
    end: Places
    gap: Ints
    side: Ints  # one number for each neighbour of each gap
    before: Ints  # the edge that leads to this one


class Sites(NamedTuple):
    places: Places
    gap: Ints
    side: Ints

    def take(self, rows: Rows) -> "Sites":
        return Sites(self.places[rows], self.gap[rows], self.side[rows])


def as_xy(places: Places) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)


def sites_along(borders: Borders, width: Floats, spacing: Floats) -> Sites:
    """Distinct sites, in order of gap and place. Each gap has its own `width` and `spacing`."""
    start, end, gap, side, before = borders
    along, lengths = end - start, np.abs(end - start)
    starts = offsets(counts := np.ceil(lengths / spacing[gap]).astype(np.int64))
    edge = owners(starts)
    places = start[edge] + (np.arange(len(edge)) - starts[edge]) / counts[edge] * along[edge]

    # Where two neighbours meet, a site of each lies equally far off, so the cut runs through there.
    b = np.flatnonzero(side != side[before])
    a, corners = before[b], start[b]
    reach = np.minimum(np.minimum(lengths[a], lengths[b]), np.minimum(spacing, width)[gap[b]]) / 4
    pairs = np.r_[corners - reach * along[a] / lengths[a], corners + reach * along[b] / lengths[b]]
    places, edge = np.r_[pairs, places], np.r_[a, b, edge]

    # A partner is a site's foot on the nearest edge of another neighbour.
    shift = _side_by_side(borders, spacing)
    low, high = np.sort(as_xy(np.stack([start, end]) + shift[gap]), axis=0)
    around = _squares(places + shift[gap[edge]], spacing[gap[edge]])
    site, other = _meeting(around, np.c_[low, high])
    across = side[edge[site]] != side[other]
    site, other = site[across], other[across]
    share = ((places[site] - start[other]) / along[other]).real
    feet = start[other] + share.clip(0, 1) * along[other]
    order = np.lexsort((other, np.abs(feet - places[site]), site))
    best = order[firsts(site[order])]
    best = best[(share[best] > 0) & (share[best] < 1)]
    places, edge = np.r_[places, feet[best]], np.r_[edge, other[best]]

    # No other site may be as near to a corner as its pair.
    r = 1.5 * reach
    spots = _squares(places + shift[gap[edge]], 0)
    site, corner = _meeting(spots, _squares(corners + shift[gap[b]], r))
    crowding = site[(site >= len(pairs)) & (np.abs(places[site] - corners[corner]) <= r[corner])]
    sites = Sites(places, gap[edge], side[edge]).take(np.delete(np.arange(len(edge)), crowding))
    sites = sites.take(_distinct(np.round(sites.places / (FINEST * width[sites.gap])), sites.side))
    return sites.take(_distinct(sites.places, sites.gap))


def _side_by_side(borders: Borders, margin: Floats) -> Floats:
    """How far to move each gap along x, so that one search of all finds nothing in another."""
    extent = np.maximum.reduceat(np.abs(borders.start), np.flatnonzero(firsts(borders.gap)))
    widths = extent + 2 * margin
    return 2 * np.cumsum(widths) - widths


def _squares(places: Places, reach: Floats | float) -> Floats:
    x, y = places.real, places.imag
    return np.stack([x - reach, y - reach, x + reach, y + reach], axis=1)


def _meeting(left: Floats, right: Floats) -> Ints:
    return all_pairs(build(left), build(np.ascontiguousarray(right)), ONE_THREAD)


def _distinct(places: Places, group: Ints) -> Ints:
    """The first row for each place in each group, in order of group and place."""
    order = np.lexsort((places.imag, places.real, group))
    return order[firsts(places[order]) | firsts(group[order])]


def voronoi_edges(sites: Sites) -> tuple[Places, Ints, Ints]:
    """The edges between two sides' cells, as lines: the vertices, their lines and their gaps.

    They join the centres of Delaunay triangles: GEOS's cells can overlap where sites are in rows.
    """
    count, starts = len(sites.gap), np.flatnonzero(firsts(sites.gap))
    extent = np.maximum.reduceat(np.abs(sites.places), starts)
    frames = 8 * extent[:, None] * np.array([1, 1j, -1, -1j])
    places = np.r_[sites.places, frames.ravel()]
    gap = np.r_[sites.gap, sites.gap[starts].repeat(4)]

    # Each site's row passes through GEOS as its Z.
    order = np.argsort(gap, kind="stable")
    clouds = shapely.linestrings(np.c_[as_xy(places[order]), order], indices=gap[order])
    rows = shapely.get_coordinates(shapely.delaunay_triangles(clouds), include_z=True)[:, 2]
    i = rows.astype(np.int64).reshape(-1, 4)[:, :3]
    corners, j = places[i], np.roll(i, 1, axis=1)
    p, q = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    with np.errstate(all="ignore"):
        centres = corners[:, 0] + (abs(p) ** 2 * q - abs(q) ** 2 * p) / (2j * (p.conj() * q).imag)
    centres = np.where(np.isfinite(centres), centres, corners.mean(axis=1))

    side = np.r_[sites.side, np.full(frames.size, -1)]
    triangle, k = np.nonzero((i < count) & (j < count) & (side[i] != side[j]))
    keys = (np.minimum(i, j) * count + np.maximum(i, j))[triangle, k]
    order = np.argsort(keys, kind="stable")
    second = np.flatnonzero(~firsts(keys[order]))
    both = triangle[order[np.stack([second - 1, second], axis=1)]]
    triangle, line = _chains(both, len(i))
    return centres[triangle], line, gap[i[triangle, 0]]


@kernel
def _chains(links: Ints, nodes: int) -> tuple[Ints, Ints]:
    """Join pairs of nodes end to end, as far as each fork. Returns the nodes, and their chains."""
    degree, at = np.zeros(nodes, np.int64), np.empty((nodes, 3), np.int64)
    for link in range(len(links)):
        for node in links[link, 0], links[link, 1]:
            at[node, degree[node]] = link
            degree[node] += 1
    path, chain = np.empty(2 * len(links), np.int64), np.empty(2 * len(links), np.int64)
    used, count, chains = np.zeros(len(links), np.bool_), 0, 0
    for rings in range(2):  # a ring has no end to start from, so it is left to the last
        for start in range(nodes):
            for k in range(degree[start] if rings or degree[start] != 2 else 0):
                node, link = start, at[start, k]
                if used[link]:
                    continue
                path[count], chain[count], count = node, chains, count + 1
                while not used[link]:
                    used[link], node = True, links[link, 0] + links[link, 1] - node
                    path[count], chain[count], count = node, chains, count + 1
                    if degree[node] == 2:
                        link = at[node, 0] + at[node, 1] - link
                chains += 1
    return path[:count], chain[:count]
