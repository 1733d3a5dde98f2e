"""Buffers in the plane with other caps and joins than round ones, or on one side of a line.

Distances cannot check these, so only GEOS's known faults are looked for. A buffer that has one is
made again from its edges, their joins and its caps.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, blanked
from geoquad.engine.buffers.flat import flat_buffers, with_bands
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, edges
from geoquad.geometry.overlay.outlines import chains
from geoquad.geometry.overlay.robust import attempt
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.validity import is_valid

HAIR = 1e-3  # of a distance, or of an edge


class BufferStyle(NamedTuple):
    """As Shapely's `buffer` names them."""

    quad_segs: int
    cap_style: str = "round"
    join_style: str = "round"
    single_sided: bool = False

    @property
    def is_round(self) -> bool:
        return self == BufferStyle(self.quad_segs)


class Strokes(NamedTuple):
    """Lines whose buffers, in one style, are part of the buffers of some outlines."""

    lines: Geometries
    owner: Ints
    style: BufferStyle

    def widths(self, distances: Floats) -> Floats:
        """From the owners' distances, whose sign tells the side if there is only one."""
        return distances[self.owner] if self.style.single_sided else np.abs(distances[self.owner])


def styled_buffers(shapes: Geometries, distances: Floats, style: BufferStyle) -> Geometries:
    """`flat_buffers`, in any style."""
    if style.is_round:
        return flat_buffers(shapes, distances, style.quad_segs)
    singles, owner = parts.explode(shapes)
    distances = distances[owner]
    result = _by_geos(singles, distances, style)
    wrong = np.flatnonzero(_are_faulty(singles, result, distances, style))
    if len(wrong):
        result[wrong] = _by_edges(singles[wrong], distances[wrong], style)
    several = np.bincount(owner)[owner] > 1
    united = union_by_group(parts.of_dimension(result[several], 2), owner[several], len(shapes))
    united[owner[~several]] = result[~several]
    return parts.of_dimension(united, 2)


def stretches_of(
    xy: Floats, edge: Ints, owner: Ints, breaks: Mask, dimensions: Codes, style: BufferStyle
) -> list[Strokes]:
    """Some edges as lines, with a new one at each break, and what joins and caps those."""
    lines, first = chains(xy, edge, breaks)
    if style.is_round:
        return [Strokes(lines, owner[first], style)]
    starts = np.flatnonzero(np.diff(edge, prepend=-2) != 1)
    stops = np.append(starts[1:], len(edge)) - 1
    closed = (xy[edge[starts]] == xy[edge[stops] + 1]).all(axis=1)
    before = edge - 1
    before[starts] = np.where(closed, edge[stops], -1)
    joins = first[before[first] >= 0]
    corners = shapely.linestrings(xy[np.stack([before[joins], edge[joins], edge[joins] + 1], 1)])
    flat = style._replace(cap_style="flat")
    found = [Strokes(np.r_[lines, corners], owner[np.r_[first, joins]], flat)]

    starts, stops = starts[~closed], stops[~closed]
    tips, whose = xy[np.r_[edge[starts], edge[stops] + 1]], owner[np.r_[starts, stops]]
    inwards = xy[np.r_[edge[starts] + 1, edge[stops]]] - tips
    stubs = shapely.linestrings(np.stack([tips, tips + HAIR * inwards], axis=1))
    of_ring = dimensions[whose] == 2  # which is open at a pole, or at the antimeridian
    found.append(Strokes(stubs[of_ring], whose[of_ring], BufferStyle(style.quad_segs)))
    if style.cap_style != "flat" and not style.single_sided:
        found.append(Strokes(stubs[~of_ring], whose[~of_ring], style))
    return found


def _by_geos(shapes: Geometries, distances: Floats, style: BufferStyle) -> Geometries:
    return attempt(partial(shapely.buffer, **style._asdict()), shapes, distances)


def _are_faulty(
    singles: Geometries, buffers: Geometries, distances: Floats, style: BufferStyle
) -> Mask:
    faulty = ~is_valid(buffers)
    if style.single_sided:  # of a line that winds, GEOS keeps only the largest face
        return np.asarray(faulty | _leave_edges_bare(singles, buffers, distances))
    loops = np.flatnonzero(shapely.is_closed(singles) & (distances > 0))
    faulty[loops] |= ~shapely.is_simple(singles[loops])
    # A ring may be lost wrongly. The round buffer, which is checked, tells if it was.
    rings = _ring_counts(buffers)
    fewer = np.flatnonzero(rings < _ring_counts(singles))
    rounded = flat_buffers(singles[fewer], distances[fewer], style.quad_segs)
    faulty[fewer] |= rings[fewer] < _ring_counts(rounded)
    return np.asarray(faulty)


def _ring_counts(shapes: Geometries) -> Ints:
    polygons, owner = parts.explode(blanked(shapes, shapely.get_dimensions(shapes) < 2))
    rings = 1 + shapely.get_num_interior_rings(polygons)
    return np.bincount(owner, rings, len(shapes)).astype(np.int64)


def _leave_edges_bare(lines: Geometries, buffers: Geometries, distances: Floats) -> Mask:
    """Whether the ground just beside the middle of some edge is missing."""
    outlines = coordinates_of(lines)
    edge, owner = edges(outlines)
    steps = outlines.xy[edge + 1] - outlines.xy[edge]
    lengths = np.hypot(*steps.T)
    aside = HAIR * np.minimum(np.abs(distances[owner]), lengths) * np.sign(distances[owner])
    places = outlines.xy[edge] + steps / 2 + steps[:, ::-1] * [-1, 1] * (aside / lengths)[:, None]
    shapely.prepare(buffers)
    bare = ~shapely.intersects_xy(buffers[owner], places) & (aside != 0)
    shapely.destroy_prepared(buffers)
    return np.bincount(owner[bare], minlength=len(lines)) > 0


def _by_edges(singles: Geometries, distances: Floats, style: BufferStyle) -> Geometries:
    outlines = coordinates_of(singles)
    edge, owner = edges(outlines)
    every = np.ones(len(edge), bool)
    several = stretches_of(outlines.xy, edge, owner, every, outlines.dimensions, style)
    bands = np.concatenate([_by_geos(x.lines, x.widths(distances), x.style) for x in several])
    owner = np.concatenate([each.owner for each in several])
    growth = np.abs(distances) if style.single_sided else distances
    return with_bands(singles, parts.of_dimension(bands, 2), owner, growth)
