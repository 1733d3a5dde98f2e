"""Cut gaps into the places that are nearest to each neighbour."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts
from geoquad.engine.clean.pieces import Edges, dissolve_pieces, longest
from geoquad.engine.clean.sites import Borders, as_xy, sites_along, voronoi_edges
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.mismatches import as_places
from geoquad.geometry.tolerance import width_tolerance

SITES = 16  # round a gap, at the least
SITES_PER_EDGE = 4  # the most, on average; a wide gap gets more than a thin one
HAIRLINE = 1e-7  # of its perimeter; rounding would draw the cuts of a thinner gap
SMOOTHING = 0.06  # of the gap's width times the sites' spacing: a smaller wiggle is dropped


class GapBorders(NamedTuple):
    polygons: Geometries
    scales: Floats  # for each, the matrix that turns steps in its coordinates into metres
    ends: Floats  # `(n, 2, 2)`, of the edges round them
    gap: Ints  # each edge's
    owner: Ints  # the feature across each edge

    def only(self, keep: Mask) -> "GapBorders":
        rows, gap = keep[self.gap], (np.cumsum(keep) - 1)[self.gap]
        return GapBorders(
            self.polygons[keep], self.scales[keep], self.ends[rows], gap[rows], self.owner[rows]
        )

    def in_order(self) -> "GapBorders":
        """With the edges sorted, so that the cuts do not depend on the order of rows."""
        rows = np.lexsort((*self.ends.reshape(-1, 4).T[::-1], self.gap))
        polygons = shapely.normalize(self.polygons)
        return GapBorders(polygons, self.scales, self.ends[rows], self.gap[rows], self.owner[rows])

    def borders(self) -> Borders:
        origins = self.ends[firsts(self.gap), 0]
        steps = self.ends - origins[self.gap, None]
        start, end = as_places(np.einsum("ijk,ikl->jil", steps, self.scales[self.gap]))
        side, _ = pd.factorize(self.owner * len(self.polygons) + self.gap)
        before = np.lexsort((*self.ends[:, 1].T[::-1], self.gap))
        return Borders(start, end, self.gap, side, before)


def divide_gaps(gaps: GapBorders) -> tuple[Geometries, Ints]:
    """The gaps' pieces, and whose each is. One that cannot be cut goes to its longest side."""
    gaps, count = gaps.in_order(), len(gaps.polygons)
    borders = gaps.borders()
    lengths, side = np.abs(borders.end - borders.start), borders.side
    around = np.bincount(gaps.gap, lengths)
    width = 2 * shapely.area(gaps.polygons) * np.linalg.det(gaps.scales) / around
    most_sites = SITES_PER_EDGE * (np.bincount(gaps.gap) + SITES)
    spacing = np.clip(width / 2, around / most_sites, around / SITES)
    first = np.unique(side, return_index=True)[1]
    cut = (np.bincount(gaps.gap[first]) > 1) & (width >= HAIRLINE * around)
    pieces, owner = gaps.polygons[:0], gaps.owner[:0]
    try:
        if cut.any():
            pieces, owner, cut[cut] = _pieces(gaps.only(cut), width[cut], spacing[cut])
    except shapely.errors.GEOSException:  # sites too close to tell apart; so is who is nearest
        if count > 1:
            low = np.arange(count) < count // 2
            (a, of_a), (b, of_b) = divide_gaps(gaps.only(low)), divide_gaps(gaps.only(~low))
            return np.concatenate([a, b]), np.r_[of_a, of_b]
        cut[:] = False
    _, main = longest(gaps.gap, side, lengths, np.arange(len(first)))
    takers = gaps.owner[first[main[~cut]]]
    return np.concatenate([pieces, gaps.polygons[~cut]]), np.r_[owner, takers]


def _pieces(gaps: GapBorders, width: Floats, spacing: Floats) -> tuple[Geometries, Ints, Mask]:
    """Pieces, their owners, and which gaps came apart soundly."""
    borders, count = gaps.borders(), len(gaps.polygons)
    places, line, gap = voronoi_edges(sites_along(borders, width, spacing))
    xy = np.einsum("ik,ikl->il", as_xy(places), np.linalg.inv(gaps.scales)[gap])
    cuts = shapely.linestrings(xy + gaps.ends[firsts(gaps.gap), 0][gap], indices=line)
    at_corner = borders.side != borders.side[borders.before]
    pieces, gap = _split_gaps(gaps, cuts, gap[firsts(line)], at_corner)
    areas = np.bincount(gap, shapely.area(pieces), count)
    sound = np.isclose(areas, shapely.area(gaps.polygons), rtol=1e-3, atol=0)
    side = _sides(pieces, gap, gaps, borders.side)
    sound &= (np.bincount(gap, minlength=count) > 1) & (np.bincount(gap, side < 0, count) == 0)

    pieces, side = pieces[sound[gap]], side[sound[gap]]
    edge = np.unique(borders.side, return_index=True)[1][np.unique(side)]
    pieces, gap = shapely.normalize(dissolve_pieces(pieces, side, np.unique(side))), gaps.gap[edge]
    smoothing = np.sqrt(SMOOTHING * width * spacing / np.linalg.det(gaps.scales))
    starts = gap.searchsorted(np.arange(count + 1))
    for k in np.flatnonzero(sound):
        own = slice(starts[k], starts[k + 1])
        pieces[own] = shapely.coverage_simplify(pieces[own], smoothing[k], simplify_boundary=False)
    return pieces, gaps.owner[edge], sound


def _split_gaps(
    gaps: GapBorders, cuts: Geometries, gap: Ints, at_corner: Mask
) -> tuple[Geometries, Ints]:
    """The faces that the cuts make inside their gaps, and the gap of each."""
    tolerance = 16 * width_tolerance(shapely.bounds(gaps.polygons))
    lines = np.full(len(gaps.polygons), shapely.MultiLineString())
    corners = np.full(len(gaps.polygons), shapely.MultiPoint())
    order = np.argsort(gap, kind="stable")
    shapely.multilinestrings(cuts[order], indices=gap[order], out=lines)
    if at_corner.any():  # an enclave's ring has none
        shapely.multipoints(gaps.ends[at_corner, 0], indices=gaps.gap[at_corner], out=corners)
    lines = shapely.simplify(lines, tolerance, preserve_topology=False)
    lines = shapely.snap(lines, corners, tolerance)
    noded = shapely.union_all(np.c_[lines, shapely.boundary(gaps.polygons)], axis=1)
    faces, gap = parts.polygonized(noded)
    inside = shapely.intersects(gaps.polygons[gap], shapely.point_on_surface(faces))
    return faces[inside], gap[inside]


def _sides(pieces: Geometries, gap: Ints, gaps: GapBorders, side: Ints) -> Ints:
    """The side that each piece has most of; or for one that has none, that of a piece beside it."""
    edges, whose = Edges.of(coordinates_of(pieces)), np.full(len(pieces), -1)
    xy, outer = edges.coordinates.xy, np.flatnonzero(edges.is_outer)
    middles, lengths = (xy[outer] + xy[outer + 1]) / 2, np.hypot(*(xy[outer + 1] - xy[outer]).T)
    reached = shapely.STRtree(shapely.linestrings(gaps.ends)).nearest(shapely.points(middles))
    own = gaps.gap[reached] == gap[edges.feature[outer]]
    rank = np.arange(side.max() + 1)
    piece, chosen = longest(edges.feature[outer[own]], side[reached[own]], lengths[own], rank)
    whose[piece], (_, piece, across) = chosen, edges.shared()
    while (inland := (whose[piece] < 0) & (whose[across] >= 0) & (gap[piece] == gap[across])).any():
        whose[piece[inland]] = whose[across[inland]]
    return whose
