"""What two features share, where at least one is a line or a point."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import (
    Codes,
    Floats,
    Geometries,
    Ints,
    Mask,
    firsts,
    marked,
    offsets,
    owners,
    ranges,
)
from geoquad.geometry.coordinates import (
    Coordinates,
    coordinates_of,
    geometries_of,
    of_paths,
    select,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.overlay.lines import ALONG, GRAZED, INSIDE, OUTSIDE, POINT, trace
from geoquad.geometry.overlay.points import locate_each
from geoquad.geometry.overlay.predicates import APART, CROSSING, MAYBE, NESTED, NO, NO_INTERIOR, YES
from geoquad.geometry.overlay.substrings import (
    X,
    concat_substrings,
    merge_substrings,
    substring_coordinates,
    subtract_substrings,
    whole_paths,
)
from geoquad.geometry.tolerance import margins


class SharedParts(NamedTuple):
    """A row for each pair. The first of a pair has no more dimensions than the second."""

    verdicts: Codes
    covers: Mask  # (n, 2): whether the first covers the second, and the second the first
    pieces: Coordinates  # what they share: if CROSSING, and with `touching` if NO_INTERIOR
    by_allowance: Mask  # whether they may meet only by the allowance for rounding


def shared_by(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, touching: bool) -> SharedParts:
    """For pairs that all have the same two dimensions, the lower one on the left."""
    first, second = a.dimensions[left].max(initial=0), b.dimensions[right].max(initial=0)
    if first == 0:
        return (_points_on if second else _two_points)(a, b, left, right, touching)
    return (_lines_in_polygons if second == 2 else _two_lines)(a, b, left, right, touching)


def without_retraces(lines: Coordinates) -> Coordinates:
    """With each stretch that a line passes several times only once. Crossings are not cut."""
    index, which = index_edges(lines), np.flatnonzero(lines.dimensions == 1)
    again = trace(index, index, which, which, retracing=True).of_kind(ALONG)
    if not len(again.owner):
        return lines
    paths = whole_paths(lines, owners(lines.features))
    once = subtract_substrings(paths, again._replace(owner=which[again.owner]))
    return substring_coordinates(lines.xy, once, np.ones(len(lines.dimensions), np.int64))


def retraces(index: EdgeIndex, lines: Ints, earlier: Ints | None = None) -> Mask:
    """Whether each line runs along a stretch of its own, or of a line that is `earlier`."""
    others = lines if earlier is None else earlier
    return trace(index, index, lines, others, retracing=True).seen & ALONG > 0


def lines_in(lines: Geometries, polygon: shapely.Geometry) -> Geometries:
    """Every pass of each line in one valid polygon, or None."""
    a, b = (index_edges(coordinates_of(each)) for each in (lines, np.array([polygon])))
    every = np.arange(len(lines))
    found = merge_substrings(trace(a, b, every, np.zeros_like(every)).of_kind(INSIDE | ALONG))
    return geometries_of(substring_coordinates(a.xy, found, np.ones_like(every)))


def _verdicts(meet: Mask, interiors_meet: Mask, nested: Mask) -> Codes:
    verdicts = np.where(meet, np.int8(NO_INTERIOR), np.int8(APART))
    verdicts[interiors_meet] = CROSSING
    verdicts[nested] = NESTED
    return verdicts


def _are_built(verdicts: Codes, touching: bool) -> Mask:
    return (verdicts == CROSSING) | (touching & (verdicts == NO_INTERIOR))


def _lines_in_polygons(
    a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, touching: bool
) -> SharedParts:
    traced, none = trace(a, b, left, right), np.zeros(len(left), bool)
    inside, has_length = traced.seen & INSIDE > 0, traced.seen & (INSIDE | ALONG) > 0
    nested = inside & (traced.seen & OUTSIDE == 0)
    verdicts = _verdicts(has_length | (traced.seen & POINT > 0), inside, nested)
    wanted = _are_built(verdicts, touching)
    found = merge_substrings(traced.of_kind(INSIDE | ALONG, wanted))
    if touching:
        points = traced.of_kind(POINT, wanted & ~has_length)
        points = points.take(_distinct(points.owner, points.ends[:, 0, X:], a, b, left, right))
        found = concat_substrings([found, points])
        found = found.take(np.argsort(found.owner, kind="stable"))
    pieces = substring_coordinates(a.xy, found, has_length.astype(np.int64))
    return SharedParts(verdicts, np.stack([none, nested], axis=1), pieces, none)


def _two_lines(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, touching: bool) -> SharedParts:
    """What they share is built even where one holds the other, since that may retrace itself."""
    traced, covers = trace(a, b, left, right), np.zeros((len(left), 2), bool)
    seen, along = traced.seen, traced.seen & ALONG > 0
    verdicts = _verdicts(seen & POINT > 0, along | (seen & INSIDE > 0), covers[:, 0])
    points = traced.of_kind(POINT, _are_built(verdicts, touching) & ~along)
    points = points.take(_distinct(points.owner, points.ends[:, 0, X:], a, b, left, right))
    pieces = substring_coordinates(a.xy, points, np.zeros(len(left), np.int64))
    if along.any():
        covers[along, 0] = trace(b, a, right[along], left[along]).seen & OUTSIDE == 0
        covers[along, 1] = seen[along] & OUTSIDE == 0
        lines = substring_coordinates(a.xy, traced.of_kind(ALONG), np.ones(len(left), np.int64))
        rows = np.arange(len(left)) + len(left) * along
        pieces = select(pieces, rows, then=without_retraces(lines))
    return SharedParts(verdicts, covers, pieces, seen & GRAZED > 0)


def _points_of(index: EdgeIndex, features: Ints) -> tuple[Ints, Floats]:
    """For each point of some features, which of them it is in, and its x and y."""
    counts = index.features[features + 1] - index.features[features]
    vertices = index.paths[ranges(index.features[features], counts)]
    return owners(offsets(counts)), index.xy.take(vertices, axis=0)


def _as_points(pair: Ints, xy: Floats, count: int) -> Coordinates:
    return of_paths(xy, np.arange(len(xy) + 1), offsets(np.bincount(pair, minlength=count)), 0)


def _points_on(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, touching: bool) -> SharedParts:
    """Points against lines or polygons."""
    (pair, xy), n = _points_of(a, left), len(left)
    places = locate_each(xy, b, right[pair])
    inside, on_border = marked(pair[places == YES], n), marked(pair[places == MAYBE], n)
    nested = inside & ~marked(pair[places == NO], n)
    verdicts = _verdicts(on_border, inside, nested)
    keep = (places != NO) & _are_built(verdicts, touching)[pair]
    covers = np.stack([np.zeros(n, bool), nested], axis=1)
    points = _as_points(pair[keep], xy[keep], n)
    return SharedParts(verdicts, covers, points, b.dimensions[right] == 1)


def _two_points(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, _: bool) -> SharedParts:
    (own, xy), (other, other_xy), n = _points_of(a, left), _points_of(b, right), len(left)
    allowed = _margins(a, b, left, right)
    if len(own) == len(other) == n:  # single points need no sorting
        apart = np.maximum(*np.abs(xy - other_xy).T)
        found = other_found = apart <= allowed
        inexact = apart > 0
    else:
        place = _places(np.concatenate([own, other]), np.concatenate([xy, other_xy]), allowed)
        ours, theirs = place[: len(own)], place[len(own) :]
        found, other_found, inexact = np.isin(ours, theirs), np.isin(theirs, ours), np.ones(n, bool)
    meet = marked(own[found], n)
    covers = ~np.stack([marked(other[~other_found], n), marked(own[~found], n)], axis=1)
    verdicts = _verdicts(meet, meet, covers[:, 0] | covers[:, 1])
    keep = found & (verdicts == CROSSING)[own]
    return SharedParts(verdicts, covers, _as_points(own[keep], xy[keep], n), inexact)


def _margins(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints) -> Floats:
    return np.maximum(margins(a.boxes[left]), margins(b.boxes[right]))


def _places(pair: Ints, xy: Floats, allowed: Floats) -> Ints:
    """A number for each point, the same for those of a pair that only rounding parts."""
    place = pair
    for values in xy.T:
        order = np.lexsort((values, place))
        new = firsts(place[order])
        new[1:] |= np.diff(values[order]) > allowed[pair[order[1:]]]
        place = np.empty_like(pair)
        place[order] = np.cumsum(new)
    return place


def _distinct(pair: Ints, xy: Floats, a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints) -> Mask:
    """One point for each place, which a line may pass several times."""
    keep = np.bincount(pair)[pair] == 1
    if len(several := np.flatnonzero(~keep)):
        place = _places(pair[several], xy[several], _margins(a, b, left, right))
        keep[several[np.unique(place, return_index=True)[1]]] = True
    return keep
