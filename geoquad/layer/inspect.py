"""The one inspection: `inspect` each batch of features, then `conclude` for the whole layers.

In memory the batches are shared among threads, and in a tiled run among workers.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Mask, blanked
from geoquad.crs.identify import crs_name, half_turn, is_lonlat, same_crs
from geoquad.crs.range import extent_of, first_misfit, past_a_pole, past_a_turn
from geoquad.crs.transform import MOST_BEND, reproject
from geoquad.crs.window import Window, window_around
from geoquad.geometry import antimeridian
from geoquad.geometry.measure.rulers import PlaneRuler, Ruler
from geoquad.geometry.parts import COLLECTION
from geoquad.geometry.repair import (
    Repaired,
    RepairMethod,
    repair,
    repair_as_geopandas,
    repair_layer,
    sound_as_encoded,
)
from geoquad.layer.findings import MOST_IDS, Finding, Findings
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.source import Source
from geoquad.options import Options

Note = Callable[..., None]


class Inspection(NamedTuple):
    given: Geometries  # in the CRS of the question, and otherwise as they came
    repaired: Repaired
    extent: Floats
    findings: list[Finding]


class Conclusion(NamedTuple):
    """The choices that go by the whole layers."""

    ruler: Ruler
    fold: bool  # whether longitudes past ±180° are moved a turn
    description: dict[str, Any]  # of the result, for its `attrs`


def repair_method(options: Options) -> RepairMethod:
    if options.invalid != "repair":
        return None
    return repair_as_geopandas if options.question.as_geopandas else repair


class Target(NamedTuple):
    """Where a source's features are wanted."""

    crs: CRS | None
    moves: bool  # whether that is not their own
    window: Window | None = None  # in their own; those outside it play no part


def target_of(
    own: CRS | None, crs: CRS | None, left_extent: Callable[[], Floats], options: Options
) -> Target:
    if own is None or crs is None or same_crs(own, crs):
        return Target(crs, False)
    if options.question.distances or options.question.as_geopandas:  # far features matter to these
        return Target(crs, True)
    return Target(crs, True, window_around(left_extent(), crs, own))


def inspect(source: Source, rows: slice, side: int, target: Target, options: Options) -> Inspection:
    """Bring some rows of a source to their `target`, and check and repair them."""
    question, findings = options.question, []

    def note(kind: str, which: Mask, detail: Callable[[int], Any] = lambda first: "") -> None:
        if which.any():
            found = np.flatnonzero(which)
            ids = [*map(str, source.labels(rows.start + found[:MOST_IDS]))]
            findings.append(Finding(kind, side, len(found), ids, detail(found[0])))

    (crs, moves, _), far = target, np.False_
    repaired = None if moves or not source.encoded else sound_as_encoded(source.encoded, rows)
    given = source.geometries[rows] if repaired is None else repaired.geometries
    if moves:
        given, far = _moved(source, given, target, note)
    if repaired is None:
        drawn = not question.distances
        repaired = repair_layer(given, repair_method=repair_method(options), drawn=drawn)
    extent, dimensions = extent_of(repaired.boxes), repaired.dimensions
    note("not finite", repaired.not_finite)
    if question.as_geopandas:  # which lets lines be as they are
        repaired.invalid[shapely.get_dimensions(given) < 2] = False
    elif is_lonlat(crs):
        if not moves:
            _check_range(source, repaired.boxes, extent, note)
        if (wide := repaired.boxes[:, 2] - repaired.boxes[:, 0] > half_turn(crs)).any():
            shapes = repaired.geometries if len(given) else source.geometries[rows]
            wide[wide] = antimeridian.has_long_edge(shapes[wide], half_turn(crs))
            note("long edge", wide)
    if options.invalid == "raise":
        note("refused", repaired.invalid, lambda first: shapely.is_valid_reason(given[first]))
    elif repaired.invalid.any():
        note("invalid", repaired.invalid)
        note("no area", repaired.invalid & (dimensions < 0))
        note("repaired", repaired.invalid & (dimensions >= 0))
    note("skipped", (dimensions < 0) & ~far)
    if question.least_dimensions:
        least, shapes = question.least_dimensions[side], repaired.geometries
        needed = "polygons" if least == 2 else "polygons or lines"
        wrong = (dimensions >= 0) & (dimensions < least)
        note("wrong type", wrong, lambda first: (needed, shapes[first].geom_type))
        note("mixed", repaired.has_extra_parts & (shapely.get_type_id(shapes) == COLLECTION))
    findings.append(Finding("features", side, len(dimensions), []))
    return Inspection(given, repaired, extent, findings)


def _moved(source: Source, given: Geometries, target: Target, note: Note) -> tuple[Geometries, Any]:
    """The features in the target's CRS, and which were left out as far away."""
    crs, _, window = target
    assert source.crs is not None and crs is not None
    boxes = shapely.bounds(given)
    if is_lonlat(source.crs):
        _check_range(source, boxes, extent_of(boxes), note)
    far = (
        window.misses(boxes) & np.isfinite(boxes).all(axis=1)
        if window
        else np.zeros(len(given), bool)
    )
    given = blanked(given, far)
    if far.all():
        return given, far
    moved, undrawable = reproject(given, source.crs, crs), np.zeros(len(given), bool)
    for fault, rows in moved.faults.items():
        xy, owner = shapely.get_coordinates(given[rows], return_index=True)
        every = np.arange(len(given))
        note("not finite", np.isin(every, rows[owner[~np.isfinite(xy).all(axis=1)]]))
        if not undrawable.any():
            note("undrawable", np.isin(every, rows), lambda _, fault=fault: fault)
        undrawable[rows] = True
    note("bent", moved.bends > MOST_BEND, lambda _: float(moved.bends.max()))
    return blanked(moved.geometries, undrawable), far


def _check_range(source: Source, boxes: Floats, extent: Floats, note: Note) -> None:
    """`boxes` are in the source's own CRS, which is lon/lat."""
    assert source.crs is not None
    half = half_turn(source.crs)
    cure = "If it is projected, say in what, as in --crs EPSG:32633 (crs= in Python)."
    for axis, is_past in enumerate([past_a_turn, past_a_pole]):
        if extent[axis] <= extent[axis + 2] and is_past(extent[axis::2], half).any():
            wrong = is_past(boxes, half) & (np.arange(4) % 2 == axis)
            if source.states_crs:
                cure = (
                    f"Its CRS is given as {crs_name(source.crs)}; if it is projected, correct that."
                )
            if (
                axis
                and not (past_a_pole(extent[::2], half) | past_a_turn(extent[1::2], half)).any()
            ):
                cure = f"Are x and y swapped? Longitude comes first. {cure}"
            text = f"{first_misfit(boxes, wrong)[1]}. {cure}"
            return note("out of range", wrong.any(axis=1), lambda _, text=text: text)
    return None


def conclude(
    findings: Iterable[Finding],
    extent: Floats,
    names: Sequence[str],
    crs: CRS | None,
    options: Options,
) -> Conclusion:
    """Raise or warn of what was found in the sources `names`, and choose how to go on."""
    question = options.question
    found = Findings(findings, names, crs, options)
    found.refuse()
    ruler: Ruler = PlaneRuler(1.0)
    fold = False
    if not question.as_geopandas:
        ruler = choose_ruler(crs, extent, options.measure, names[0], question.distances)
        fold = is_lonlat(crs) and not antimeridian.is_one_sheet(
            extent[0], extent[2], half_turn(crs)
        )
    found.warn()
    description = {
        "question": question.name,
        "options": {name: _plain(value) for name, value in options.settings.items()},
        "ids": _plain(options.id),
        "measure": ruler.name,
        "unit": "m" if crs is not None else None,
        **{kind: found.count(kind) for kind in ("features", "repaired", "skipped")},
    }
    return Conclusion(ruler, fold, description)


def _plain(value: Any) -> Any:
    """As JSON holds it, since a description is stored with its table."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
