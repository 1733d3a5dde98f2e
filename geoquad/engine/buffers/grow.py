"""Grow or shrink features by distances on the ellipsoid.

Each single part is put in an azimuthal equidistant plane about its own middle, buffered there,
and projected back. One that is too large for a plane has its outline cut into stretches instead,
and their buffers are added to it or taken from it.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked, firsts
from geoquad._threads import weighted_spans
from geoquad.crs.identify import ground_unit, half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.engine.buffers.flat import with_bands
from geoquad.engine.buffers.planes import followed, on_the_map, planes_of
from geoquad.engine.buffers.styles import BufferStyle, Strokes, stretches_of, styled_buffers
from geoquad.engine.faces.unions import naming
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.coordinates import (
    Coordinates,
    coordinates_of,
    edges,
    geometries_of,
    select,
    subdivide,
    vertex_features,
)
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.outlines import chains
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.repair import repair
from geoquad.geometry.validity import is_invalid, plainly_valid
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer

WIDEST = 200_000.0  # metres from a plane's middle; its scale is then true to 0.02%
STRETCH = 100_000.0  # metres on the map, of an edge; an outline's piece is at most twice that
TASK_VERTICES = 20_000


def buffered(
    layer: IndexedLayer, cartesian: CartesianFrame, distances: Floats, style: BufferStyle
) -> Geometries:
    """Polygons, or None where nothing is left. In the plane, distances are in its own units."""
    used = np.flatnonzero(layer.dimensions >= 0)
    sizes = shapely.get_num_coordinates(layer.geometries.shapely(used)) + 4 * style.quad_segs
    west, _, east, _ = extent_of(layer.boxes)
    half = half_turn(cartesian.crs) if is_lonlat(cartesian.crs) else np.inf
    wraps = max(-west, east) <= half + antimeridian.ROUNDING < np.inf

    def work(rows: slice) -> Geometries:
        which = used[rows]
        flat = (distances[which] == 0) | (cartesian.globe is None)
        shapes = blanked(layer.geometries.shapely(which), ~flat)
        result, which = styled_buffers(shapes, distances[which], style), which[~flat]
        if len(which):
            result[~flat] = _buffered(layer, which, cartesian, distances[which], style, wraps)
        return result

    result = np.full(len(layer), None)
    tasks = weighted_spans(sizes, TASK_VERTICES)
    with naming(layer):
        result[used] = np.concatenate(layer.pool.map(work, tasks, "buffering"))
    return result


def _buffered(
    layer: IndexedLayer,
    which: Ints,
    cartesian: CartesianFrame,
    distances: Floats,
    style: BufferStyle,
    wraps: bool,
) -> Geometries:
    singles, owner = parts.explode(layer.geometries.shapely(which))
    grows = (distances > 0) | style.single_sided
    keep = grows[owner] | (shapely.get_dimensions(singles) == 2)
    singles, owner = singles[keep], owner[keep]
    half, boxes = half_turn(cartesian.crs) if wraps else np.inf, layer.boxes[which]
    seamed = boxes[:, 2] - boxes[:, 0] >= 2 * half - antimeridian.ROUNDING

    def grown(
        shapes: Geometries, feature: Ints, by: Floats, style: BufferStyle
    ) -> tuple[Geometries, Mask]:
        result, done = _in_planes(shapes, cartesian, by, style, wraps)
        if (lost := done & shapely.is_missing(result)).any():
            raise CRSError(
                f"{layer.source.name}: the buffer of feature "
                f"{layer.source.named(which[np.unique(feature[lost])])} passes the edge of the map "
                "of its CRS. Reproject the source, such as to lon/lat."
            )
        return result, done

    pieces, done = grown(singles, owner, distances[owner], style)
    done &= ~(seamed & ~grows)[owner]
    pieces[~done] = np.where(shapely.get_dimensions(singles[~done]) == 2, singles[~done], None)
    bands, whose, large = pieces[:0], owner[:0], owner[~done]
    for some in _stretches(singles[~done], cartesian, np.where(seamed, half, 0)[large], style):
        more, fitted = grown(
            some.lines, large[some.owner], some.widths(distances[large]), some.style
        )
        if not fitted.all():  # a map that shrinks the ground very much
            raise CRSError(
                f"{layer.source.name} is too distorted in its CRS to buffer. Reproject it."
            )
        bands, whose = np.r_[bands, more], np.r_[whose, large[some.owner]]

    adds = grows[whose]
    pieces, owner = np.r_[pieces, bands[adds]], np.r_[owner, whose[adds]]
    several = np.bincount(owner)[owner] > 1
    result = union_by_group(pieces[several], owner[several], len(which))
    result[owner[~several]] = pieces[~several]
    result = difference(result, union_by_group(bands[~adds], whose[~adds], len(which)))
    return parts.of_dimension(result, 2)


def _in_planes(
    singles: Geometries,
    cartesian: CartesianFrame,
    distances: Floats,
    style: BufferStyle,
    wraps: bool,
) -> tuple[Geometries, Mask]:
    """The buffers, or None for one that cannot be projected; and which were small enough to try."""
    result, small = np.full(len(singles), None), np.ones(len(singles), bool)
    if not len(singles):
        return result, small
    own = coordinates_of(singles)
    planes, feature = planes_of(own, cartesian, distances), vertex_features(own)
    flat = planes.flat(own.xy, feature)
    small[feature[np.hypot(*flat.T) > WIDEST]] = False
    tried = np.setdiff1d(np.flatnonzero(small), feature[np.isnan(flat[:, 0])])
    if not len(tried):
        return result, small
    flat = select(own._replace(xy=flat), tried).xy
    own, planes = select(own, tried), planes.take(tried)
    dense, flat, new, _ = followed(own, flat, planes, from_map=True)
    shapes = _flat_buffers(dense._replace(xy=flat), new, distances[tried], style)
    empty, anchors = shapely.is_empty(shapes), own.xy[own.paths[own.features[:-1]], 0]
    result[tried] = on_the_map(blanked(shapes, empty), planes, anchors, wraps)
    result[tried[empty]] = shapely.Polygon()
    return result, small


def _flat_buffers(
    flat: Coordinates, new: Mask, distances: Floats, style: BufferStyle
) -> Geometries:
    """GEOS would smooth away the slight bend at a `new` vertex, so round ones break there."""
    shapes, (edge, owner) = geometries_of(flat), edges(flat)
    invalid = is_invalid(shapes, plainly_valid(flat) | (flat.dimensions < 2))
    shapes[invalid] = repair(shapes[invalid])
    bent = (np.bincount(owner, new[edge], len(shapes)) > 0) & style.is_round
    result = styled_buffers(blanked(shapes, bent), distances, style)
    if bent.any():
        edge, owner = edge[bent[owner]], owner[bent[owner]]
        lines, first = chains(flat.xy, edge, new[edge])
        broken = parts.collect(lines, owner[first], len(shapes))[bent]
        bands = styled_buffers(broken, np.abs(distances[bent]), style)
        result[bent] = with_bands(shapes[bent], bands, np.arange(len(bands)), distances[bent])
    return np.where(shapely.is_missing(result), shapely.Polygon(), result)


def _stretches(
    singles: Geometries, cartesian: CartesianFrame, seams: Floats, style: BufferStyle
) -> list[Strokes]:
    """Outlines as lines that each fit in a plane.

    Edges along a feature's `seam` of ±180°, or along a pole, are no part of its outline.
    """
    if not len(singles):
        return []
    own, unit = coordinates_of(singles), ground_unit(cartesian.crs)
    dense = subdivide(own, STRETCH / unit)
    edge, owner = edges(dense)
    ends = np.stack([dense.xy[edge], dense.xy[edge + 1]], axis=1)
    off_seam = np.abs(np.abs(ends[:, :, 0]) - seams[owner, None])
    real = ~((off_seam < antimeridian.ROUNDING).all(axis=1) & (seams[owner] > 0))
    if is_lonlat(cartesian.crs):
        pole = half_turn(cartesian.crs) / 2
        real &= (np.abs(ends[:, :, 1]) < pole - antimeridian.ROUNDING).any(axis=1)
    edge, owner, ends = edge[real], owner[real], ends[real]
    travelled = np.cumsum(np.hypot(*(ends[:, 1] - ends[:, 0]).T)) * unit
    breaks = firsts((travelled // STRETCH).astype(np.int64))
    return stretches_of(dense.xy, edge, owner, breaks, dense.dimensions, style)
