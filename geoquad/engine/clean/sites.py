"""Sites along the borders of many gaps, and the walls between their Voronoi cells.

Each site has a partner straight across its gap, so that a few find the middle of a long, thin one.
Places are complex numbers: metres from a corner of their own gap.
"""

from typing import Any, NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, firsts, offsets, owners

FINEST = 1 / 64  # of the gap's width; sites of one side that are closer are one

Places = Any  # an array of points as complex numbers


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

    def take(self, rows: Any) -> "Sites":
        return Sites(*(x[rows] for x in self))


def as_places(xy: Floats) -> Places:
    return xy[..., 0] + 1j * xy[..., 1]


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
    lines = as_xy(np.stack([start, end], axis=1) + shift[gap, None])
    site, other = _within(places + shift[gap[edge]], spacing[gap[edge]], shapely.linestrings(lines))
    across = side[edge[site]] != side[other]
    site, other = site[across], other[across]
    share = ((places[site] - start[other]) / along[other]).real
    feet = start[other] + share.clip(0, 1) * along[other]
    order = np.lexsort((other, np.abs(feet - places[site]), site))
    best = order[firsts(site[order])]
    best = best[(share[best] > 0) & (share[best] < 1)]
    places, edge = np.r_[places, feet[best]], np.r_[edge, other[best]]

    # No other site may be as near to a corner as its pair.
    x, y = as_xy(corners + shift[gap[b]]).T
    r = 1.5 * reach
    site, corner = _within(places + shift[gap[edge]], 0, shapely.box(x - r, y - r, x + r, y + r))
    crowding = site[(site >= len(pairs)) & (np.abs(places[site] - corners[corner]) <= r[corner])]
    sites = Sites(places, gap[edge], side[edge]).take(np.delete(np.arange(len(edge)), crowding))
    sites = sites.take(_distinct(np.round(sites.places / (FINEST * width[sites.gap])), sites.side))
    return sites.take(_distinct(sites.places, sites.gap))


def _side_by_side(borders: Borders, margin: Floats) -> Floats:
    """How far to move each gap along x, so that one search of all finds nothing in another."""
    extent = np.maximum.reduceat(np.abs(borders.start), np.flatnonzero(firsts(borders.gap)))
    room = extent + 2 * margin
    return 2 * np.cumsum(room) - room


def _within(places: Places, reach: Floats | float, shapes: Any) -> Ints:
    """Pairs of a place, and a shape whose box is within reach of it."""
    diagonals = np.stack([places - reach * (1 + 1j), places + reach * (1 + 1j)], axis=1)
    return shapely.STRtree(shapes).query(shapely.linestrings(as_xy(diagonals)))


def _distinct(places: Places, group: Ints) -> Ints:
    """The first row for each place in each group, in order of group and place."""
    order = np.lexsort((places.imag, places.real, group))
    return order[firsts(places[order]) | firsts(group[order])]


def walls_between(sites: Sites) -> tuple[Places, Ints]:
    """The `(n, 2)` ends of the walls between two sides' cells, and their gaps, in order.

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
    both = triangle[order[np.c_[second - 1, second]]]
    return centres[both], gap[i[both[:, 0], 0]]
