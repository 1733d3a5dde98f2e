"""Longitudes past ±180°. `half` is 180° in the coordinates' units."""

from functools import partial
from typing import Any

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask, blanked
from geoquad.geometry import parts

ROUNDING = 1e-9  # degrees; published world maps pass 180° by a rounding error


def is_one_sheet(west: float, east: float, half: float) -> bool:
    """Whether no place has two longitudes in this range, so that it can stay as it is drawn."""
    return not east - west > 2 * half + 2 * ROUNDING


def fold(geometries: Geometries, boxes: Floats, half: float) -> Geometries:
    """Valid geometries, with whatever lies past ±180° cut off and moved a full turn."""
    beyond = (boxes[:, 0] < -half - ROUNDING) | (boxes[:, 2] > half + ROUNDING)
    if not beyond.any():
        return geometries
    singles, owner = parts.explode(geometries[beyond])
    west, _, east, _ = shapely.bounds(singles).T
    pieces, owners = [], []
    for shift in 2 * half, 0, -2 * half:
        low, high = -half - shift, half - shift
        inside = (
            (west >= low) & (east <= high) & ~((west == east) & (abs(west) == half) & bool(shift))
        )
        cut = (west < high) & (east > low) & ~inside
        piece = blanked(singles, ~inside)
        piece[cut] = parts.highest(
            shapely.intersection(singles[cut], shapely.box(low, -half, high, half))
        )
        real = shapely.get_dimensions(piece) == shapely.get_dimensions(singles)
        pieces.append(shapely.transform(piece[real], partial(_shifted, by=shift), include_z=None))
        owners.append(owner[real])
    order = np.argsort(np.concatenate(owners), kind="stable")
    loose = shapely.geometrycollections(
        np.concatenate(pieces)[order], indices=np.concatenate(owners)[order]
    )
    result = geometries.copy()
    result[beyond] = parts.unite_parts(loose)
    return result


def _shifted(points: Floats, by: float) -> Floats:
    points[:, 0] += by
    return points


def unwound(geometry: Geometries, half: float) -> Any:
    """One geometry with short edges, some of which jump the antimeridian, cut along it.

    A ring that goes round a pole is closed by way of that pole.
    """

    def folded(path: Any, ring: bool) -> Any:
        points = shapely.get_coordinates(path, include_z=path.has_z)
        points[:, 0] = np.unwrap(points[:, 0], period=2 * half)
        if ring and abs(points[-1, 0] - points[0, 0]) > half:
            # Its two ends must be a turn apart to the bit, or a crack would be left between them.
            points[[0, -1], 0] = np.round(points[0, 0] * 2**40) / 2**40 + np.array(
                [0, np.copysign(2 * half, points[-1, 0] - points[0, 0])]
            )
            pole = points[[-1, 0]]
            pole[:, 1] = np.copysign(half / 2, points[:, 1].mean())
            points = np.concatenate([points, pole])
        shape = shapely.Polygon(points) if ring else shapely.LineString(points)
        one = np.array([shapely.make_valid(shape, method="structure", keep_collapsed=False)])
        return fold(one, shapely.bounds(one), half)[0]

    pieces = []
    for single in parts.explode(geometry)[0]:
        if rings := [folded(ring, True) for ring in shapely.get_rings(single)]:
            pieces.append(rings[0].difference(shapely.union_all(rings[1:])))
        else:
            pieces.append(folded(single, False) if single.length else single)
    return shapely.union_all(pieces)


def the_short_way(geometries: Geometries, half: float) -> Geometries:
    """With each edge over 180° wide taken across the antimeridian, and cut there."""
    boxes, result = shapely.bounds(geometries), geometries.copy()
    wide = np.flatnonzero((boxes[:, 2] - boxes[:, 0] > half) & (abs(boxes) < 3 * half).all(axis=1))
    wide = wide[~parts.not_finite(geometries[wide])]
    for row in wide[has_long_edge(geometries[wide], half)]:
        result[row] = unwound(shapely.force_2d(geometries[[row]]), half)
    return result


def has_long_edge(geometries: Geometries, half: float) -> Mask:
    """Which features have an edge over 180° wide that is not a border of the map."""
    xy, edge, owner = parts.edges(geometries)
    start, end = xy[edge], xy[edge + 1]
    width = np.abs(end[:, 0] - start[:, 0])
    at_pole = (np.abs(start[:, 1]) >= half / 2 - 0.01) & (np.abs(end[:, 1] - start[:, 1]) <= 0.01)
    # A band round the world may stop a little short of both sides. A small shape that does so
    # is a parcel astride the antimeridian.
    _, south, _, north = shapely.bounds(geometries).T
    slack = np.where(north - south > 0.1, 1e-3, 2 * ROUNDING)[owner]
    long = (width > half) & (np.abs(width - 2 * half) > slack) & ~at_pole
    return np.bincount(owner[long], minlength=len(geometries)) > 0
