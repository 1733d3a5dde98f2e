"""A prepared right layer in another CRS is reprojected once, and not for each call's window."""

from dataclasses import replace

import numpy as np
from pyproj import CRS

from geoquad._cache import Cache
from geoquad.crs.identify import ground_unit, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.crs.reproject import VAST, span_of
from geoquad.crs.window import Window
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.report import ERRORS, Fault
from geoquad.layer.reproject import rough_shift_in
from geoquad.options import Options

MOST_PROJECTIONS = 3  # to keep a layer in; each row that is asked may have one of its own
ONLY_IF_NEAR = "off the map", "refused", "left out", "invalid", "no area", "repaired", "skipped"


def right_shapes(
    layer: Layer, crs: CRS | None, window: Window | None, options: Options
) -> tuple[IndexedLayer, IndexedLayer]:
    """The shapes to search; and those near the window, which alone count in choices and reports."""
    own = layer.crs if layer.is_prepared else None
    if own and crs and window and (found := _from_whole(layer, own, crs, window, options)):
        return found
    shapes = layer.shapes(options.rules, crs, options.pool, window)
    return shapes, shapes


def _from_whole(
    layer: Layer, own: CRS, crs: CRS, window: Window, options: Options
) -> tuple[IndexedLayer, IndexedLayer] | None:
    """None if some feature may have to be cut to the window, or refused."""
    boxes = layer.shapes(options.rules, own, options.pool).given.boxes
    is_near = np.ones(len(layer), bool) if window.keeps_far else ~window.misses(boxes)
    near = np.flatnonzero(is_near)
    if not is_lonlat(crs):
        # Uncut, a vast one would have a say in how to measure.
        if not window.keeps_far and (span_of(boxes[near]) * ground_unit(own) > VAST).any():
            return None
        projections = layer.cache.get("projections", set[str])
        if len(projections) < MOST_PROJECTIONS:
            projections.add(crs.srs)
        if crs.srs not in projections:
            return None
    whole = layer.shapes(options.rules, crs, options.pool)
    faults = {
        kind: Fault(fault.rows[is_near[fault.rows]]) if kind in ONLY_IF_NEAR else fault
        for kind, fault in whole.faults.items()
    }
    if any(len(fault.rows) for kind, fault in faults.items() if kind in ERRORS):
        return None
    is_rough = faults.pop("rough datum", None)
    if is_rough and (remark := rough_shift_in(window, boxes[near], own, crs)):
        faults["rough datum"] = Fault(near, remark)
    cache = Cache()
    cache.get("extent", lambda: extent_of(whole.boxes.take(near, axis=0)))
    return whole, replace(
        whole,
        dimensions=np.where(is_near, whole.dimensions, -1),
        has_extra_parts=whole.has_extra_parts & is_near,
        faults=faults,
        cache=cache,
    )
