"""Cut a gap into the places that are nearest to each neighbour.

The cuts are the walls between the Voronoi cells of sites along its border. Each site has a partner
straight across the gap, so that a few sites find the middle of a long, thin one.
"""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Floats, Geometries, Ints, firsts, offsets, owners
from geoquad.engine.clean.pieces import Edges, longest, united
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.overlay.noding import faces_of
from geoquad.geometry.tolerance import width_tolerance

SITES = 16  # round a gap, at the least
SITES_PER_EDGE = 4  # the most, on average; a wide gap gets more than a thin one
HAIRLINE = 1e-7  # of its perimeter; rounding would draw the cuts of a thinner gap
SMOOTHING = 0.06  # of the gap's width times the sites' spacing: a smaller wiggle is dropped

Places = Any  # an array of points as complex numbers


def shares_of(gap: Any, ends: Floats, owner: Ints, scale: Floats) -> tuple[Geometries, Ints]:
    """A gap's pieces, and whose each is. `ends` are its `(n, 2, 2)` edges, which have an `owner`.

    `scale` turns steps in its coordinates into metres.
    """
    origin = ends.reshape(-1, 2).min(axis=0)
    start, end = _places(np.einsum("ijk,kl->jil", ends - origin, scale))
    order = np.argsort(start)  # so that the cuts do not depend on the order of rows
    start, end, ends = start[order], end[order], ends[order]
    side, names = pd.factorize(owner[order])
    gap, lengths = shapely.normalize(gap), np.abs(end - start)
    around = lengths.sum()
    width = 2 * gap.area * np.linalg.det(scale) / around
    whole = np.array([gap]), names[[np.bincount(side, lengths).argmax()]]
    if len(names) == 1 or width < HAIRLINE * around:
        return whole
    before = np.argsort(end)  # for each edge, the one that leads to it
    spacing = min(max(width / 2, around / (SITES_PER_EDGE * (len(side) + SITES))), around / SITES)
    try:
        walls = _xy(_walls(*_sites(start, end, before, side, width, spacing)))
        walls = np.einsum("ijk,kl->ijl", walls, np.linalg.inv(scale)) + origin
        pieces = _cut(gap, walls, ends[side != side[before], 0])
    except shapely.errors.GEOSException:  # sites too close to tell apart; so is who is nearest
        return whole
    if len(pieces) < 2 or not np.isclose(shapely.area(pieces).sum(), gap.area, rtol=1e-3, atol=0):
        return whole
    whose = _owners(pieces, shapely.linestrings(ends), side)
    smoothing = np.sqrt(SMOOTHING * width * spacing / np.linalg.det(scale))
    pieces = shapely.normalize(united(pieces, whose, np.unique(whose)))
    pieces = shapely.coverage_simplify(pieces, smoothing, simplify_boundary=False)
    return pieces, names[np.unique(whose)]


def _places(xy: Floats) -> Places:
    return xy[..., 0] + 1j * xy[..., 1]


def _xy(places: Places) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)


def _sites(
    start: Places, end: Places, before: Ints, side: Ints, width: float, spacing: float
) -> tuple[Places, Ints]:
    """Distinct places on the border, in order, and whose side each is on."""
    along, lengths = end - start, np.abs(end - start)
    starts = offsets(counts := np.ceil(lengths / spacing).astype(np.int64))
    edge = owners(starts)
    sites = start[edge] + (np.arange(len(edge)) - starts[edge]) / counts[edge] * along[edge]

    # Where two neighbours meet, a site of each lies equally far off, so the cut runs through there.
    b = np.flatnonzero(side != side[before])
    a, corners = before[b], start[b]
    reach = np.minimum(np.minimum(lengths[a], lengths[b]), min(spacing, width)) / 4
    pairs = np.r_[corners - reach * along[a] / lengths[a], corners + reach * along[b] / lengths[b]]
    sites, whose = np.r_[pairs, sites], side[np.r_[a, b, edge]]

    # A partner is a site's foot on the nearest edge of another neighbour.
    lines = shapely.STRtree(shapely.linestrings(_xy(np.stack([start, end], axis=1))))
    site, edge = lines.query(shapely.box(*_xy(sites).T - spacing, *_xy(sites).T + spacing))
    site, edge = site[whose[site] != side[edge]], edge[whose[site] != side[edge]]
    share = ((sites[site] - start[edge]) / along[edge]).real
    feet = start[edge] + share.clip(0, 1) * along[edge]
    order = np.lexsort((edge, np.abs(feet - sites[site]), site))
    best = order[firsts(site[order])]
    best = best[(share[best] > 0) & (share[best] < 1)]
    sites, whose = np.r_[sites, feet[best]], np.r_[whose, side[edge[best]]]

    others = shapely.STRtree(shapely.points(_xy(sites[len(pairs) :])))
    crowding = others.query(shapely.points(_xy(corners)), "dwithin", 1.5 * reach)[1] + len(pairs)
    sites, whose = np.delete(sites, crowding), np.delete(whose, crowding)
    cells = np.round(sites / (width / 64)) + whose / len(side) / 2
    kept = np.unique(cells, return_index=True)[1]
    sites, distinct = np.unique(sites[kept], return_index=True)
    return sites, whose[kept[distinct]]


def _walls(sites: Places, whose: Ints) -> Places:
    """The `(n, 2)` ends of the walls between two sides' cells.

    They join the centres of Delaunay triangles: GEOS's cells can overlap where sites are in rows.
    """
    frame = sites.mean() + 4 * np.abs(sites - sites[0]).max() * np.array([1, 1j, -1, -1j])
    triangles = shapely.delaunay_triangles(shapely.multipoints(_xy(np.r_[sites, frame])))
    corners = _places(shapely.get_coordinates(triangles)).reshape(-1, 4)[:, :3]
    p, q = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    with np.errstate(all="ignore"):
        centres = corners[:, 0] + (abs(p) ** 2 * q - abs(q) ** 2 * p) / (2j * (p.conj() * q).imag)
    centres = np.where(np.isfinite(centres), centres, corners.mean(axis=1))
    i = sites.searchsorted(corners).clip(max=len(sites) - 1)
    j, is_site = np.roll(i, 1, axis=1), sites[i] == corners
    triangle, k = np.nonzero(is_site & np.roll(is_site, 1, axis=1) & (whose[i] != whose[j]))
    keys = (np.minimum(i, j) * len(sites) + np.maximum(i, j))[triangle, k]
    order = np.argsort(keys)
    second = np.flatnonzero(~firsts(keys[order]))
    return centres[triangle[order[np.c_[second - 1, second]]]]


def _cut(gap: Any, walls: Floats, corners: Floats) -> Geometries:
    tolerance = 16 * width_tolerance(shapely.bounds([gap]))[0]
    lines = shapely.line_merge(shapely.multilinestrings(walls))
    lines = shapely.snap(
        shapely.simplify(lines, tolerance), shapely.multipoints(corners), tolerance
    )
    pieces = faces_of(shapely.geometrycollections([lines, gap.boundary]))
    return pieces[shapely.intersects(gap, shapely.point_on_surface(pieces))]


def _owners(pieces: Geometries, border: Geometries, side: Ints) -> Ints:
    """The side that each piece has most of; or for one that has none, that of a piece beside it."""
    edges = Edges.of(coordinates_of(pieces))
    xy, outer = edges.coordinates.xy, np.flatnonzero(edges.is_outer)
    middles, lengths = (xy[outer] + xy[outer + 1]) / 2, np.hypot(*(xy[outer + 1] - xy[outer]).T)
    reached, whose = (
        side[shapely.STRtree(border).nearest(shapely.points(middles))],
        np.full(len(pieces), -1),
    )
    piece, chosen = longest(edges.feature[outer], reached, lengths, np.arange(side.max() + 1))
    whose[piece], (_, piece, across) = chosen, edges.shared()
    while (inland := (whose[piece] < 0) & (whose[across] >= 0)).any():
        whose[piece[inland]] = whose[across[inland]]
    return whose
