"""What the left lines pass through and pass by, and how far from their starts."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Ints, Mask, firsts, offsets, ranges
from geoquad._threads import weighted_spans
from geoquad.crs.identify import half_turn, is_lonlat, unit_size
from geoquad.engine.join import PairTest, join
from geoquad.engine.overlaps.kernels import tasks_of
from geoquad.engine.proximity.nearby import within_rounding
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import (
    MANY_PATHS,
    coordinates_of,
    exploded,
    select,
    vertex_counts,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.measure.routes import distances_at, distances_at_vertices, first_passes
from geoquad.geometry.overlay.lines import ALONG, INSIDE, POINT, trace
from geoquad.geometry.overlay.substrings import (
    Substrings,
    X,
    merge_substrings,
    substring_coordinates,
)
from geoquad.geometry.parsed import TASK_COST
from geoquad.geometry.tolerance import margins
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


class Passages(NamedTuple):
    """A row for each stretch or place: by route, and then in order along it."""

    route: Ints
    feature: Ints
    distances: Floats  # (n, 2): where it starts, and where it stops
    geometry: GeometryColumn | None


class _Pieces(NamedTuple):
    """Substrings of routes. Those of one pair lie together, in order."""

    route: Ints
    member: Ints
    ends: Floats  # as in `Substrings`


def passages(layers: LayerPair, distance: float, geometry: bool) -> Passages:
    routes = layers.left.without_extra_parts().of_dimension(1)
    index, (members, feature) = _as_drawn(layers, routes), _members(layers.right)
    others = members.only(np.flatnonzero(members.dimensions > 0))
    pieces = _through(layers.between(routes, others), index)
    if len(rows := np.flatnonzero(members.dimensions == 0)):
        is_plain = len(rows) == len(members)
        points = members if is_plain else members.derived(members.main_parts.take(rows))
        past = _past(layers.between(routes, points), index, distance)
        pieces += [each._replace(member=rows[each.member]) for each in past]
    nothing = _Pieces(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2, 4)))
    found = _Pieces(*map(np.concatenate, zip(nothing, *pieces, strict=True)))
    distances = _distances(layers, index, found)

    begins = _begin_rows(layers, index, found, distances)
    row, count = np.cumsum(begins) - 1, int(begins.sum())
    spans = np.stack([distances[begins, 0], distances[np.roll(begins, -1), 1]], axis=1)
    route, partner = found.route[begins], feature[found.member[begins]]
    order, shapes = np.lexsort((partner, spans[:, 1], spans[:, 0], route)), None
    if geometry:
        is_line = (found.ends[:, 0] != found.ends[:, 1]).any(axis=1)
        has_line = np.bincount(row[is_line], minlength=count) > 0
        substrings = Substrings(row, found.ends).take(np.where(has_line[row], is_line, begins))
        shapes = GeometryColumn.from_coordinates(
            substring_coordinates(index.xy, substrings, has_line.astype(np.int64))
        )
    return Passages(route[order], partner[order], spans[order], shapes and shapes.take(order))


def _as_drawn(layers: LayerPair, routes: IndexedLayer) -> EdgeIndex:
    """With each route's parts in their own order, which an index or a repair may have changed."""
    odd = np.diff(routes.coordinates.features) > MANY_PATHS
    odd |= routes.invalid | (routes.given.types == parts.COLLECTION)
    if not len(rows := np.flatnonzero(odd & (routes.dimensions == 1))):
        return routes.edge_index
    shapes = routes.given.shapely(rows)
    if layers.choices.wraps:
        shapes = antimeridian.wrap(shapes, shapely.bounds(shapes), half_turn(routes.crs))
    singles, owner = parts.explode(shapes)
    real = shapely.length(singles) > 0
    lines = coordinates_of(singles[real])._replace(
        features=offsets(np.bincount(owner[real], minlength=len(rows))),
        dimensions=np.ones(len(rows), np.int8),
    )
    which = np.arange(len(routes))
    which[rows] = len(routes) + np.arange(len(rows))
    return index_edges(select(routes.coordinates, which, lines))


def _members(layer: IndexedLayer) -> tuple[IndexedLayer, Ints]:
    """Each point alone, and each feature's lines and its polygons; and whose each of those is."""
    every = np.arange(len(layer))
    several = (layer.dimensions == 0) & (np.diff(layer.coordinates.features) > 1)
    if not (several.any() or layer.has_extra_parts.any()):
        return layer, every
    mixed, simple = every[layer.has_extra_parts], every[~several]
    shapes = layer.geometries.shapely(mixed)
    lines = parts.of_dimension(shapes, 1)
    lines[layer.dimensions[mixed] == 1] = None  # those are its main parts
    singles, whose = parts.explode(parts.of_dimension(shapes, 0))
    points, owner = exploded(select(layer.coordinates, every[several]))
    columns = [
        layer.main_parts.take(simple),
        GeometryColumn.from_coordinates(points),
        GeometryColumn.from_shapely(np.concatenate([lines, singles])),
    ]
    features = np.concatenate([simple, every[several][owner], mixed, mixed[whose]])
    return layer.derived(GeometryColumn.concat(columns)), features


def _through(layers: LayerPair, index: EdgeIndex) -> list[_Pieces]:
    """The stretches in polygons and along lines, and the places where lines are met."""
    others = layers.right

    def work(task: tuple[Ints, Ints]) -> _Pieces:
        left, right = task
        kinds = INSIDE | ALONG | (POINT if 1 in others.dimensions[right[:1]] else 0)
        owner, ends = merge_substrings(trace(index, others.edge_index, left, right).of_kind(kinds))
        return _Pieces(left[owner], right[owner], ends)

    if not others.kinds:
        return []
    test = PairTest(lambda pairs: layers.pool.map(work, tasks_of(layers, *pairs), "overlapping"))
    return [each for done, _ in join(layers, test) for each in done]


def _past(layers: LayerPair, index: EdgeIndex, distance: float) -> list[_Pieces]:
    """The place on a route that is nearest to each point, the first of several."""
    if not layers.left.kinds:
        return []
    on_globe = CartesianFrame.of(layers).globe is not None
    found, _ = within_rounding(layers, distance, None, on_globe, outlines_only=True)
    route, point, reach = found.left, found.right, 4 * margins(index.boxes)[found.left]
    if on_globe:  # the plane would choose another place
        places = np.ascontiguousarray(found.ends[:, :2])
    else:
        places = layers.right.boxes[point, :2]
        reach += found.distance / unit_size(layers.crs)

    def work(rows: slice) -> _Pieces:
        locations = first_passes(index, route[rows], places[rows], reach[rows])
        return _Pieces(route[rows], point[rows], np.stack([locations] * 2, axis=1))

    return layers.pool.map(work, layers.pool.shares(len(reach), least=4096), "measuring")


def _distances(layers: LayerPair, index: EdgeIndex, found: _Pieces) -> Floats:
    """Of both ends of each piece. Only the routes that have some are measured."""
    used = np.flatnonzero(np.bincount(found.route))
    at_vertices, lines = np.empty(len(index.xy)), index.coordinates
    counts = vertex_counts(lines, used)

    def measure(rows: slice) -> None:
        vertices = ranges(lines.paths[lines.features[used[rows]]], counts[rows])
        at_vertices[vertices] = distances_at_vertices(select(lines, used[rows]), layers.ruler)

    def locate(locations: Floats) -> Floats:
        return distances_at(index.xy, at_vertices, locations, layers.ruler)

    layers.pool.map(measure, weighted_spans(counts, TASK_COST), "measuring")
    return layers.pool.rowwise(locate, found.ends.reshape(-1, 4), label="measuring").reshape(-1, 2)


def _begin_rows(layers: LayerPair, index: EdgeIndex, found: _Pieces, distances: Floats) -> Mask:
    """All but the pieces that go on from the one before, as from a route's part to the next."""
    begins = firsts(found.route) | firsts(found.member)
    rows = np.flatnonzero(~begins)
    steps = np.abs(found.ends[rows, 0, X:] - found.ends[rows - 1, 1, X:])
    if is_lonlat(layers.crs):  # across the antimeridian
        steps[:, 0] = np.minimum(steps[:, 0], np.abs(steps[:, 0] - 2 * half_turn(layers.crs)))
    elsewhere = steps.max(axis=1) > 2 * margins(index.boxes[found.route[rows]])
    begins[rows] = elsewhere | (distances[rows, 0] > distances[rows - 1, 1])
    return begins
