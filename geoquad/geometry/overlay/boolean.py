"""Unions and differences of polygons, as coordinates.

A polygon with its rings reversed is all the rest of the plane. So a difference is an overlap with
one side reversed, and a union is what is left by the overlap of both reversed, and `rings` traces
them all. GEOS takes the pairs that it gives up, and is checked against the area that `area` found.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, firsts, offsets, owners, ranges
from geoquad._threads import Pool
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    coordinates_of,
    geometries_of,
    in_spatial_order,
    reversed_paths,
    select,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.overlay.area import (
    ALL_CONTACTS,
    BORDERS,
    EDGES,
    PATHS,
    Classification,
    classify_pairs,
)
from geoquad.geometry.overlay.borders import near_misses
from geoquad.geometry.overlay.noding import snap_edges
from geoquad.geometry.overlay.rings import intersection_rings
from geoquad.geometry.overlay.robust import Operation, checked_overlay, made_valid, untrustworthy
from geoquad.geometry.tolerance import width_tolerance
from geoquad.geometry.validity import plainly_valid

# Which sides each operation reverses.
REVERSED = {
    shapely.intersection: (False, False),
    shapely.difference: (False, True),
    shapely.union: (True, True),
}


class Overlay(NamedTuple):
    coordinates: Coordinates  # a feature for each pair
    plain: Mask  # whether the kernel traced it, so that no vertex has moved


def all_contacts(a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints) -> Classification:
    return classify_pairs(a, b, left, right, ALL_CONTACTS)


def overlay_pairs(
    operation: Operation, a: EdgeIndex, b: EdgeIndex, found: Classification
) -> Overlay:
    """`operation` on each pair that `contacts_of` has seen.

    Unless it is an intersection, no feature may be in two pairs.
    """
    reverse, every = REVERSED[operation], np.arange(len(found.left))
    # Where b is reversed the result has a's own area, and where both are it has b's too.
    areas = found.areas
    if reverse[1]:
        areas = a.areas[found.left] + reverse[0] * b.areas[found.right] - areas
    errors = found.area_errors + found.margins * (a.lengths[found.left] + b.lengths[found.right])
    first = reversed_paths(a.coordinates) if reverse[0] else a.coordinates
    if a is b and reverse[0]:
        second = first
    else:
        second = reversed_paths(b.coordinates) if reverse[1] else b.coordinates
    seen = _seen_reversed(found, a, b, reverse) if reverse[1] else found
    seen = seen._replace(areas=-areas if reverse[0] else areas, area_errors=errors)
    traced = intersection_rings(first, second, seen, every, inverted=reverse[0])
    result = reversed_paths(traced.coordinates) if reverse[0] else traced.coordinates
    plain = traced.done & ~traced.pinched
    if len(rest := np.flatnonzero(~plain)):
        i, j = found.left[rest], found.right[rest]
        one, other = _snapped(select(a.coordinates, i), select(b.coordinates, j))
        pieces, right = checked_overlay(operation, one, other, areas[rest], errors[rest])
        if not right.all():
            x, y = a.xy[a.paths[a.features[i[~right][0]]]]
            raise untrustworthy(operation.__name__, x, y)
        every[rest] = len(every) + np.arange(len(rest))
        result = select(result, every, then=coordinates_of(pieces))
    return Overlay(in_spatial_order(result), plain)


def difference(a: Geometries, b: Geometries) -> Geometries:
    """Each of the valid polygons `a` less its `b`, or None where nothing is left."""
    return _of_geometries(shapely.difference, a, b, a.copy())


def intersection(a: Geometries, b: Geometries) -> Geometries:
    """The area that each two valid polygons share, or None."""
    return _of_geometries(shapely.intersection, a, b, np.full(len(a), None))


def _of_geometries(
    operation: Operation, a: Geometries, b: Geometries, out: Geometries
) -> Geometries:
    """`out`, with the rows replaced that have an area on both sides."""
    rows = np.flatnonzero((shapely.area(a) > 0) & (shapely.area(b) > 0))
    if len(rows):
        one, other = (index_edges(coordinates_of(side[rows])) for side in (a, b))
        every = np.arange(len(rows))
        traced = overlay_pairs(operation, one, other, all_contacts(one, other, every, every))
        out[rows] = valid_geometries(traced.coordinates)
    return out


def valid_geometries(polygons: Coordinates) -> Geometries:
    """Traced polygons, of which one may touch itself where a crossing was rounded."""
    result, unsure = geometries_of(polygons), ~plainly_valid(polygons) & (polygons.dimensions == 2)
    traced = result[unsure]
    result[unsure] = made_valid(traced)
    errors = 4 * width_tolerance(shapely.bounds(traced)) * shapely.length(traced)
    wrong = np.abs(shapely.area(result[unsure]) - shapely.area(traced)) > errors
    if wrong.any():
        raise untrustworthy("repair", *shapely.get_coordinates(traced[wrong][0])[0])
    return result


def _seen_reversed(
    found: Classification, a: EdgeIndex, b: EdgeIndex, reverse: tuple[bool, bool]
) -> Classification:
    """The contacts with reversed sides' edges renumbered, and the rings now inside them."""
    pair, is_edge = owners(found.first_contact), found.contacts[:, EDGES] >= 0
    contacts, pairs = [found.contacts.compress(is_edge, axis=0)], [pair[is_edge]]
    for side, (own, features) in enumerate([(a, found.left), (b, found.right)]):
        if reverse[side]:
            path = contacts[0][:, PATHS + side]
            last = own.paths[path] + own.paths[path + 1] - 2
            contacts[0][:, EDGES + side] = last - contacts[0][:, EDGES + side]
        inside = np.zeros(len(own.paths), bool)  # the spare entry takes the other side's -1
        inside[found.contacts[~is_edge, PATHS + side]] = True
        counts = own.features[features + 1] - own.features[features]
        rings = ranges(own.features[features], counts)
        keep = inside[rings] != reverse[1 - side]
        contacts.append(np.where(np.arange(4) == PATHS + side, rings[keep, None], -1))
        pairs.append(np.repeat(np.arange(len(features)), counts)[keep])
    pair = np.concatenate(pairs)
    return found._replace(
        contacts=np.concatenate(contacts).take(np.argsort(pair, kind="stable"), axis=0),
        first_contact=offsets(np.bincount(pair, minlength=len(found.left))),
    )


def _snapped(a: Coordinates, b: Coordinates) -> tuple[Geometries, Geometries]:
    """Pairs as valid geometries, with the borders that only rounding parts made one.

    Otherwise a difference would keep a spike of no width there, and a union a crack.
    """
    both, n = index_edges(concat_coordinates([a, b])), len(a.dimensions)
    misses = near_misses(both, classify_pairs(both, both, np.arange(n), n + np.arange(n), BORDERS))
    snapped = snap_edges(both.coordinates, misses)
    geometries, unsure = geometries_of(snapped), ~plainly_valid(snapped)
    geometries[unsure] = made_valid(geometries[unsure])
    geometries[shapely.is_missing(geometries)] = shapely.Polygon()
    return geometries[:n], geometries[n:]


def unite_groups(polygons: Coordinates, group: Ints) -> Overlay:
    """The union of each run of equal `group` numbers: neighbours in pairs, then pairs of those."""
    plain = np.ones(len(group), bool)
    while not (starts := firsts(group)).all():
        place = np.arange(len(group)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
        keep, second = np.flatnonzero(place % 2 == 0), np.flatnonzero(place % 2)
        index = index_edges(polygons)
        contacts = all_contacts(index, index, second - 1, second)
        united = overlay_pairs(shapely.union, index, index, contacts)
        plain[second - 1] &= plain[second] & united.plain
        source = np.arange(len(group))
        source[second - 1] = len(group) + np.arange(len(second))
        is_all = len(keep) == len(second)
        polygons = (
            united.coordinates if is_all else select(polygons, source[keep], united.coordinates)
        )
        group, plain = group[keep], plain[keep]
    return Overlay(polygons, plain)


def unite_in_tasks(polygons: Coordinates, group: Ints, tasks: list[slice], pool: Pool) -> Overlay:
    """`unite_groups` of each task's features."""

    def work(rows: slice) -> Overlay:
        return unite_groups(select(polygons, np.arange(rows.start, rows.stop)), group[rows])

    united, plain = zip(*pool.map(work, tasks, "uniting"), strict=True)
    return Overlay(concat_coordinates(united), np.concatenate(plain))
