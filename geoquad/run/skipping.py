"""Which row groups and rows of the source that streams can matter, by the other source's boxes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats, Mask, are_finite
from geoquad._threads import ONE_THREAD
from geoquad.crs.ellipsoid import geodetic_of
from geoquad.crs.identify import ellipsoid_of, half_turn, is_lonlat, same_crs, unit_size
from geoquad.crs.range import extent_of
from geoquad.crs.window import window_around
from geoquad.geometry.tolerance import with_margins
from geoquad.index.build import build_some
from geoquad.index.join import pair_batches
from geoquad.index.occupancy import Occupancy
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.options import Options
from geoquad.run.plans import Plan

FEW = 0.25  # of the rows; to take more out of their batch costs more than it saves
OUTWARDS = 1.001 * np.array([-1, -1, 1, 1])
SAMPLE = 1000  # features
DIMENSIONS = {"Point": 0, "LineString": 1, "Polygon": 2}


def may_matter(
    layers: Sequence[Layer], side: int, plan: Plan, options: Options
) -> Callable[[Floats, CRS | None], Mask] | None:
    """A test for boxes in the CRS of the layer on a `side`; None if all of that layer matters."""
    if len(layers) == 1 or plan.needs_all(side) or options.invalid == "raise":
        return None
    held, crs = layers[1 - side], layers[side].crs
    theirs = held.geometry.boxes
    if _may_wrap(theirs, held.crs).any() and held.under(options.rules).antimeridian == "cross":
        return None

    def test(boxes: Floats, _: CRS | None) -> Mask:
        near = ~are_finite(boxes) | _may_wrap(boxes, crs)
        if same_crs(crs, held.crs):
            reach = 0 if is_lonlat(crs) else plan.reach / min(unit_size(crs), 1)
            near |= _meet(boxes, held.shapes(options.rules, crs, options.pool), reach)
        if crs and held.crs and (plan.reach or not same_crs(crs, held.crs)):
            near |= _near_on_the_globe(boxes, crs, extent_of(theirs), held.crs, plan.reach)
        return near

    return test


def occupancy_of(layers: LayerPair, side: int, plan: Plan) -> Occupancy | None:
    """Where a feature on a `side` may matter, if that rules out most of those at hand."""
    if layers.alone or plan.needs_all(side) or layers.choices.wraps:
        return None
    held, own = layers.distinct[1 - side], layers.distinct[side]
    boxes = with_margins(held.boxes[held.dimensions >= 0])
    if plan.reach and not is_lonlat(layers.crs) and layers.ruler.name != "planar":
        return None
    boxes = grown(boxes, plan.reach, layers.crs)
    if not len(boxes) or not np.abs(boxes).max() < 1e150 or held.retained is not None:
        return None
    occupancy = Occupancy(boxes)
    return occupancy if np.count_nonzero(occupancy.may_meet(own.boxes)) < FEW * len(own) else None


def grown(boxes: Floats, metres: float | Floats, crs: CRS | None) -> Floats:
    """In a plane, or on lon/lat, where one that comes to a pole or to ±180° goes right round."""
    if crs is None or not is_lonlat(crs) or not np.any(metres):
        return np.asarray(boxes + OUTWARDS * np.reshape(metres, (-1, 1)) / min(unit_size(crs), 1))
    half, geod = half_turn(crs), crs.get_geod()
    assert geod is not None
    radius = geod.b**2 / geod.a  # where it curves the most
    angle = np.broadcast_to(metres / radius, len(boxes))
    latitudes = np.abs(boxes[:, 1::2]).max(axis=1) * np.pi / half + angle
    across = angle / np.cos(np.minimum(latitudes, np.pi / 2))
    wider = boxes + OUTWARDS * half / np.pi * np.c_[across, angle, across, angle]
    wider[(np.abs(wider[:, ::2]) >= half).any(axis=1), ::2] = -2 * half, 2 * half
    return np.asarray(wider)


def _may_wrap(boxes: Floats, crs: CRS | None) -> Mask:
    """Which may be meant elsewhere than they are drawn."""
    if not is_lonlat(crs):
        return np.zeros(len(boxes), bool)
    half = half_turn(crs)
    return (np.abs(boxes[:, ::2]).max(axis=1) > half) | (boxes[:, 2] - boxes[:, 0] > half)


def _meet(boxes: Floats, held: IndexedLayer, reach: float) -> Mask:
    """Which boxes come within a distance of a feature's, in the plane; or a turn away from one."""
    turn, near = 2 * half_turn(held.crs) if is_lonlat(held.crs) else 0, np.zeros(len(boxes), bool)
    wider = with_margins(boxes) + OUTWARDS * reach
    # A box that meets most of a large layer is settled by a sample, and is spared all its pairs.
    some = held.boxes[:: len(held) // SAMPLE + 1]
    for tree in build_some(some, are_finite(some)), held.unprojected_tree:
        for shift in {-turn, 0, turn}:
            moved = wider + shift * np.array([1, 0, 1, 0])
            asking = build_some(moved, are_finite(moved) & ~near)
            for pairs in pair_batches(asking, tree, ONE_THREAD):
                near[pairs[0]] = True
    return near


def _near_on_the_globe(boxes: Floats, crs: CRS, extent: Floats, other: CRS, reach: float) -> Mask:
    """`extent` is in the `other` CRS."""
    if ellipsoid_of(other) is None:
        return np.full(len(boxes), not same_crs(crs, other))
    if reach and not is_lonlat(crs):  # only on lon/lat does a window know how to grow
        lonlat = geodetic_of(other.srs)
        around = window_around(extent, other, lonlat)
        around = around and around.grown(reach)
        window = around and window_around(np.array(around.box), lonlat, crs)
    else:
        window = window_around(extent, other, crs)
        window = window and window.grown(reach)
    return ~window.misses(boxes) if window else np.ones(len(boxes), bool)


def dimensions_of(types: Iterable[str]) -> frozenset[int]:
    """From GeoParquet's names, such as "MultiPolygon Z"."""
    return frozenset(k for name, k in DIMENSIONS.items() if any(name in each for each in types))
