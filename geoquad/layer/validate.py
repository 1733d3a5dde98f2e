"""Bring a layer's features to a CRS, check and repair them, and note what was wrong."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Mask
from geoquad._cache import Cache
from geoquad._threads import Pool
from geoquad.crs.identify import crs_name, half_turn, is_lonlat, unit_size
from geoquad.crs.range import extent_of, impossible_boxes, impossible_sides, why_impossible
from geoquad.crs.window import Window
from geoquad.geometry import antimeridian
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.parts import DIMENSION_OF_TYPE
from geoquad.geometry.repair import (
    RepairMethod,
    as_drawn,
    repair,
    repair_as_geopandas,
    repair_column,
    rows_not_finite,
)
from geoquad.geometry.validity import is_valid
from geoquad.io.dataset import SKIP
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.report import Fault, Note
from geoquad.layer.reproject import reproject_layer
from geoquad.options import Rules

if TYPE_CHECKING:
    from geoquad.layer.layer import Layer

METHODS = {"structure": repair, "geopandas": repair_as_geopandas, "linework": shapely.make_valid}


def repair_method(rules: Rules) -> RepairMethod:
    return METHODS[rules.repair] if rules.repair and rules.invalid == "repair" else None


def validate(
    layer: Layer, rules: Rules, target: CRS | None, window: Window | None, pool: Pool
) -> IndexedLayer:
    """`target` is None for the layer's own CRS.

    The result does not refer to the layer's cache, in which it is kept: a cycle would hold on to
    each batch until the garbage collector ran.
    """
    faults, given, method = dict(layer.faults), layer.geometry, repair_method(rules)

    def note(kind: str, which: Mask, detail: str | Callable[[int], str] = "") -> None:
        if which.any():
            rows = np.flatnonzero(which)
            faults[kind] = Fault(rows, detail if isinstance(detail, str) else detail(rows[0]))

    if target is None:
        given.parse(pool, prove=rules.repair is not None)
    impossible, far = np.zeros((2, len(layer)), bool)
    if rules.skips_impossible:
        impossible = (reasons := why_unusable(layer)).astype(bool)
        given = given.without(impossible)
        note("impossible", impossible, lambda first: reasons[first])
    if is_lonlat(layer.crs):
        given = _across_antimeridian(given, layer.crs, rules, note)
        if target is not None or rules.on_globe:
            _check_range(layer, given.boxes, note)
    projected = None
    if target is not None and layer.crs is not None:
        projected = reproject_layer(given, layer.crs, target, window, method, note, pool)
        given, far = projected.geometry, projected.far

    valid = repair_column(given, method, pool) if rules.repair else as_drawn(given, pool)
    invalid = valid.invalid | projected.invalid if projected else valid.invalid
    dimensions = valid.dimensions
    note("not finite", valid.not_finite)
    if not rules.on_globe:  # GeoPandas lets lines be as they are
        flagged = np.flatnonzero(invalid)
        invalid[flagged] = shapely.get_dimensions(layer.geometry.shapely(flagged)) == 2
    if rules.invalid == "raise":
        note("refused", invalid, lambda first: _reason(layer.geometry, given, first))
    elif rules.invalid == "skip":
        note("left out", invalid)
    else:
        note("invalid", invalid)
        note("no area", invalid & (dimensions < 0))
        note("repaired", invalid & (dimensions >= 0))
    note("skipped", (dimensions < 0) & ~far)

    crs, retained = target or layer.crs, projected.retained if projected else None
    return IndexedLayer(
        source=replace(layer, cache=Cache()),
        crs=crs,
        radians=unit_size(crs) if is_lonlat(crs) and rules.on_globe else None,
        given=given,
        geometries=valid.geometries,
        main_parts=valid.main_parts,
        has_extra_parts=valid.has_extra_parts,
        invalid=invalid | impossible,
        dimensions=dimensions,
        boxes=valid.geometries.boxes,
        pool=pool,
        cache=valid.main_parts.cache,
        retained=None if retained is None or (retained == 1).all() else retained,
        faults=faults,
    )


def wrapped(layer: IndexedLayer, rules: Rules) -> IndexedLayer:
    """With whatever lies past ±180° cut off and moved a full turn."""
    half = half_turn(layer.crs)

    def make() -> IndexedLayer:
        rows = np.flatnonzero(antimeridian.reaches_past(layer.boxes, half))
        shapes = antimeridian.wrap(layer.geometries.shapely(rows), layer.boxes[rows], half)
        made = layer.replaced(rows, shapes, repair_method(rules))
        return replace(made, given=layer.given, invalid=layer.invalid)

    past = antimeridian.reaches_past(layer.extent[None], half).any()
    return _cached(layer, ("wrapped", rules), make) if past else layer


def unrepaired(layer: IndexedLayer) -> IndexedLayer:
    """As it was drawn. If nothing had to be changed, it has the same index."""
    given = layer.given
    return _cached(layer, "drawn", lambda: layer.with_geometry(given, as_drawn(given, layer.pool)))


def _cached(layer: IndexedLayer, key: Hashable, make: Callable[[], IndexedLayer]) -> IndexedLayer:
    bare = replace(layer.source, cache=Cache())
    made = layer.source.cache.get(key, lambda: replace(make(), source=bare), layer.given)
    return replace(made, source=layer.source, pool=layer.pool)


def why_unusable(layer: Layer) -> Geometries:
    """Words for each feature whose coordinates are impossible or unreadable, and else None."""
    reasons, found = np.full(len(layer), None), impossible_boxes(layer.geometry.boxes, layer.crs)
    reasons[list(found)] = list(found.values())
    reasons[rows_not_finite(layer.geometry)] = "a coordinate is NaN or infinite"
    reasons[list(layer.unreadable)] = list(layer.unreadable.values())
    return reasons


def _reason(own: GeometryColumn, projected: GeometryColumn, row: int) -> str:
    before, after = (each.shapely(np.array([row])) for each in (own, projected))
    return str(shapely.is_valid_reason(after if is_valid(before)[0] else before)[0])


def _across_antimeridian(
    given: GeometryColumn, crs: CRS | None, rules: Rules, note: Note
) -> GeometryColumn:
    """With edges over 180° wide taken the short way, if the rules say so."""
    if rules.antimeridian == "as_drawn" or not (rules.antimeridian or rules.on_globe):
        return given
    half, boxes = half_turn(crs), given.boxes
    wide = (boxes[:, 2] - boxes[:, 0] > half) & (DIMENSION_OF_TYPE[given.types] != 0)
    if not wide.any():
        return given
    shapes = given.shapely(rows := np.flatnonzero(wide))
    if rules.antimeridian == "cross":
        cut = antimeridian.split_edges_at_antimeridian(shapes, half)
        return given.replaced(rows, GeometryColumn.from_shapely(cut))
    wide[rows] = antimeridian.has_long_edge(shapes, half)
    note("long edge", wide)
    return given


def _check_range(layer: Layer, boxes: Floats, note: Note) -> None:
    """`boxes` are in the layer's own longitudes and latitudes."""
    half = half_turn(layer.crs)
    if not impossible_sides(extent_of(boxes)[None], half).any():
        return
    cure = (
        "If it is projected, say in what, as in --crs EPSG:32633 (crs= in Python); for pixels or "
        "other plain numbers, give --crs none (crs=False)."
    )
    if layer.states_crs and layer.crs:
        cure = (
            f"Its CRS is given as {crs_name(layer.crs)}; if it is projected, correct that. For "
            "plain numbers, give --crs none (crs=False in Python)."
        )
    wrong = np.asarray(impossible_sides(boxes, half).any(axis=1))
    note("out of range", wrong, lambda k: f"{why_impossible(boxes[k], half)}. {cure} Or {SKIP}.")
