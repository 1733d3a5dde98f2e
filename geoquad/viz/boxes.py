"""Which part of the ground a map shows."""

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Mask
from geoquad.crs.identify import is_lonlat, unit_size
from geoquad.geometry.parts import explode
from geoquad.viz.spots import spots

REMOTE = 0.05  # of the rows, at most, may be left off a map for lying far from the rest
APART = 0.06  # of the map's side: a wider stretch of empty ground makes them remote


def extent(shapes: Geometries) -> Floats | None:
    present = shapes[~shapely.is_missing(shapes)]
    return shapely.total_bounds(present) if len(present) else None


def longer_side(box: Floats) -> float:
    return float((box[2:] - box[:2]).max())


def aspect(box: Floats, crs: CRS | None) -> float:
    """How much longer a unit of y is than one of x."""
    if not is_lonlat(crs):
        return 1.0
    return 1 / max(float(np.cos((box[1] + box[3]) / 2 * unit_size(crs))), 0.1)


def padded(box: Floats, share: float, crs: CRS | None, least: float = 0.5) -> Floats:
    """`box` with a margin, and no thinner than `least` of its length. A point gets about 100 m."""
    stretch = np.array([1, aspect(box, crs)])
    sides = (box[2:] - box[:2]) * stretch
    side = sides.max() or (0.001 if is_lonlat(crs) else 1 if crs is None else 100)
    half = (np.maximum(sides, side * least) / 2 + side * share) / stretch
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([centre - half, centre + half])


def meeting(boxes: Floats, box: Floats) -> Mask:
    return np.asarray((boxes[:, :2] <= box[2:]).all(axis=1) & (boxes[:, 2:] >= box[:2]).all(axis=1))


def in_view(shapes: Geometries, box: Floats) -> Mask:
    boxes = shapely.bounds(shapes)
    seen = meeting(boxes, box)
    partly = seen & ((boxes[:, :2] < box[:2]) | (boxes[:, 2:] > box[2:])).any(axis=1)
    seen[partly] = shapely.intersects(shapely.box(*box), shapes[partly])
    return seen


def mainland(shapes: Geometries) -> Floats | None:
    """The box of all but a few remote shapes, if those would leave most of a map empty."""
    shapes = shapes[~shapely.is_missing(shapes)]
    if len(shapes) * REMOTE < 1:
        return None
    centres, parts = spots(shapes)[0], shapely.bounds(explode(shapes)[0])
    box, count = np.quantile(centres, [2 * REMOTE, 1 - 2 * REMOTE], axis=0).ravel(), 0
    while (close := meeting(parts, _grown(box, APART))).sum() > count:
        held = np.vstack([parts[close], box])
        box, count = np.r_[held[:, :2].min(axis=0), held[:, 2:].max(axis=0)], close.sum()
    sides, whole = box[2:] - box[:2], parts[:, 2:].max(axis=0) - parts[:, :2].min(axis=0)
    left_out = 1 - meeting(np.c_[centres, centres], box).mean()
    return box if left_out <= REMOTE and 0 < 2 * sides.prod() < whole.prod() else None


def _grown(box: Floats, share: float) -> Floats:
    return box + share * longer_side(box) * np.array([-1, -1, 1, 1])
