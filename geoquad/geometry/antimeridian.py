"""Longitudes past ±180°. `half` is 180° in the coordinates' units."""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, blanked
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, edges

OVERSHOOT = 1e-9  # degrees; published world maps pass 180° by a rounding error


def is_one_sheet(west: float, east: float, half: float) -> bool:
    """Whether no place has two longitudes in this range, so that it can stay as it is drawn."""
    return not east - west > 2 * half + 2 * OVERSHOOT


def fold(geometries: Geometries, boxes: Floats, half: float) -> Geometries:
    """Valid geometries, with whatever lies past ±180° cut off and moved a full turn."""
    beyond = (boxes[:, 0] < -half - OVERSHOOT) | (boxes[:, 2] > half + OVERSHOOT)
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
        pieces.append(shapely.transform(piece[real], lambda xy, by=shift: xy + np.array([by, 0])))
        owners.append(owner[real])
    order = np.argsort(np.concatenate(owners), kind="stable")
    loose = shapely.geometrycollections(
        np.concatenate(pieces)[order], indices=np.concatenate(owners)[order]
    )
    result = geometries.copy()
    result[beyond] = parts.unite_parts(loose)
    return result


def with_long_edges(geometries: Geometries, boxes: Floats, half: float) -> Ints:
    """The features with an edge over 180° wide that is not a border of the map."""
    wide = np.flatnonzero(boxes[:, 2] - boxes[:, 0] > half)
    if not len(wide):
        return wide
    singles, owner = parts.explode(geometries[wide])
    coordinates = coordinates_of(singles)
    edge, part = edges(coordinates)
    start, end = coordinates.xy[edge], coordinates.xy[edge + 1]
    width = np.abs(end[:, 0] - start[:, 0])
    at_pole = (np.abs(start[:, 1]) >= half / 2 - 0.01) & (np.abs(end[:, 1] - start[:, 1]) <= 0.01)
    long = (width > half) & (np.abs(width - 2 * half) > 1e-3) & ~at_pole
    return np.unique(wide[owner[part[long]]])
