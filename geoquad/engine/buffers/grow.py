"""Grow or shrink features by distances on the ellipsoid.

Each single part is drawn in an azimuthal equidistant plane about its own middle, buffered there by
GEOS, and drawn back. One that is too large for a plane, or whose edges bend in it, has its outline
cut into stretches instead, and their buffers are added to it or taken from it.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked, firsts, offsets, owners, ranges
from geoquad._threads import Pool, weighted_spans
from geoquad.crs.identify import ground_unit, half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.engine.buffers.planes import bending, followed, on_the_map, planes_of
from geoquad.engine.faces.dissolve import united_by_geos
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.coordinates import (
    coordinates_of,
    edges,
    geometries_of,
    select,
    subdivide,
)
from geoquad.layer.prepare import Layer
from geoquad.layer.space import Space

WIDEST = 200_000.0  # metres from a plane's middle; its scale is then true to 0.02%
STRETCH = 50_000.0  # metres of outline in one plane
TASK_VERTICES = 20_000


def buffered(layer: Layer, space: Space, distances: Floats, resolution: int) -> Geometries:
    """Polygons for the features whose distance is not 0; None where nothing is left."""
    used = np.flatnonzero((layer.dimensions >= 0) & (distances != 0))
    sizes = shapely.get_num_coordinates(layer.geometries[used]) + 4 * resolution
    west, _, east, _ = extent_of(layer.edge_index.boxes)
    half = half_turn(space.crs) if is_lonlat(space.crs) else np.inf
    folds = max(-west, east) <= half + antimeridian.ROUNDING < np.inf

    def work(rows: slice) -> Geometries:
        which = used[rows]
        return _buffered(layer, which, space, distances[which], resolution, folds)

    result = np.full(len(layer), None)
    tasks = weighted_spans(sizes, TASK_VERTICES)
    result[used] = np.concatenate(layer.pool.map(work, tasks, "buffering"))
    return result


def _buffered(
    layer: Layer, which: Ints, space: Space, distances: Floats, resolution: int, folds: bool
) -> Geometries:
    singles, owner = parts.explode(layer.geometries[which])
    kept = (distances[owner] > 0) | (shapely.get_dimensions(singles) == 2)
    singles, owner = singles[kept], owner[kept]
    half, boxes = half_turn(space.crs) if folds else np.inf, layer.edge_index.boxes[which]
    seamed = boxes[:, 2] - boxes[:, 0] >= 2 * half - antimeridian.ROUNDING

    def grown(
        shapes: Geometries, feature: Ints, by: Floats, plain: bool
    ) -> tuple[Geometries, Mask]:
        result, done = _in_planes(shapes, space, by, resolution, folds, plain)
        if (lost := done & shapely.is_missing(result)).any():
            raise CRSError(
                f"{layer.source.name}: the buffer of feature "
                f"{layer.source.named(which[np.unique(feature[lost])])} passes the edge of the map "
                "of its CRS. Reproject the source, such as to lon/lat."
            )
        return result, done

    pieces, done = grown(singles, owner, distances[owner], plain=True)
    done &= ~(seamed & (distances < 0))[owner]
    pieces[~done] = np.where(shapely.get_dimensions(singles[~done]) == 2, singles[~done], None)
    lines, single = _stretches(
        singles[~done],
        space,
        np.abs(distances[owner[~done]]),
        half * seamed[owner[~done]] if folds else np.zeros((~done).sum()),
    )
    whose = owner[~done][single]
    bands, _ = grown(lines, whose, np.abs(distances[whose]), plain=False)

    pool, adds = Pool(1), distances[whose] > 0
    pieces, owner = np.r_[pieces, bands[adds]], np.r_[owner, whose[adds]]
    several, result = np.bincount(owner)[owner] > 1, np.full(len(which), None)
    result[owner[~several]] = pieces[~several]
    features, group = np.unique(owner[several], return_inverse=True)
    result[features] = united_by_geos(pieces[several], group, len(features), pool)
    features, group = np.unique(whose[~adds], return_inverse=True)
    result[features] = shapely.difference(
        result[features], united_by_geos(bands[~adds], group, len(features), pool)
    )
    return parts.of_dimension(result, 2)


def _in_planes(
    singles: Geometries, space: Space, distances: Floats, resolution: int, folds: bool, plain: bool
) -> tuple[Geometries, Mask]:
    """The buffers, or None for one that cannot be drawn; and which were tried.

    With `plain`, those that are large or bend are not.
    """
    if not len(singles):
        return singles.copy(), np.zeros(0, bool)
    own = coordinates_of(singles)
    planes, feature = planes_of(own, space, distances), owners(own.paths[own.features])
    flat, done = planes.flat(own.xy, feature), np.ones(len(singles), bool)
    lost = np.unique(feature[np.isnan(flat[:, 0])])
    if plain:
        edge, _ = edges(own)
        done[feature[np.hypot(*flat.T) > WIDEST]] = False
        done[feature[edge[bending(planes, own.xy, flat, edge, feature, 0)]]] = False
    result, tried = np.full(len(singles), None), np.setdiff1d(np.flatnonzero(done), lost)
    done[lost], shapes = True, np.full(len(singles), None)
    for dimension in np.unique(own.dimensions[tried]):
        these = tried[own.dimensions[tried] == dimension]
        shapes[these] = geometries_of(select(own._replace(xy=flat), these))
    shapes = shapely.buffer(shapes, distances, quad_segs=resolution)
    empty = shapely.is_empty(shapes)
    result[tried] = on_the_map(
        blanked(shapes, empty), planes, own.xy[own.paths[own.features[:-1]], 0], folds
    )[tried]
    result[empty] = shapely.Polygon()
    return result, done


def _stretches(
    singles: Geometries, space: Space, distances: Floats, seams: Floats
) -> tuple[Geometries, Ints]:
    """Outlines as lines that each fit in a plane and don't bend there, and whose each is.

    Edges along a feature's `seam` of ±180°, or along a pole, are no part of its outline.
    """
    if not len(singles):
        return singles, np.empty(0, np.int64)
    own, unit = coordinates_of(singles), ground_unit(space.crs)
    dense = subdivide(own, STRETCH / unit)
    edge, owner = edges(dense)
    ends = np.stack([dense.xy[edge], dense.xy[edge + 1]], axis=1)
    real = ~(
        (np.abs(np.abs(ends[:, :, 0]) - seams[owner, None]) < antimeridian.ROUNDING).all(axis=1)
        & (seams[owner] > 0)
    )
    if is_lonlat(space.crs):
        real &= (np.abs(ends[:, :, 1]) < half_turn(space.crs) / 2 - antimeridian.ROUNDING).any(
            axis=1
        )
    edge, owner, ends = edge[real], owner[real], ends[real]
    travelled = np.cumsum(np.hypot(*(ends[:, 1] - ends[:, 0]).T)) * unit
    lines = _lines(dense.xy, edge, firsts((travelled // STRETCH).astype(np.int64)))
    owner, stretches = owner[lines[1]], coordinates_of(lines[0])

    # GEOS would smooth away the slight bend at a new vertex, so a line ends there.
    planes = planes_of(stretches, space, distances[owner])
    flat = planes.flat(stretches.xy, owners(stretches.paths))
    dense, new, _ = followed(stretches, flat, planes, from_map=True)
    edge, stretch = edges(dense)
    result, first = _lines(dense.xy, edge, new[edge])
    return result, owner[stretch[first]]


def _lines(xy: Floats, edge: Ints, breaks: Mask) -> tuple[Geometries, Ints]:
    """Chains of some edges, with a new one at each break; and each one's first among `edge`."""
    starts = np.flatnonzero(breaks | (np.diff(edge, prepend=-2) != 1))
    counts = np.diff(starts, append=len(edge)) + 1
    vertices = ranges(edge[starts], counts)
    return shapely.linestrings(xy[vertices], indices=owners(offsets(counts))), starts
