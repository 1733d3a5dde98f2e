"""The one inspection: `inspect` each batch of features, then `conclude` for the whole layers.

In memory the batches are shared among threads, and in a tiled run among workers.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked
from geoquad.crs.identify import crs_name, half_turn, is_lonlat
from geoquad.crs.range import extent_of, impossible_sides, why_impossible
from geoquad.geometry import antimeridian
from geoquad.geometry.measure.rulers import PlaneRuler, Ruler
from geoquad.geometry.parts import COLLECTION, not_finite
from geoquad.geometry.repair import (
    Repaired,
    RepairMethod,
    as_drawn,
    repair,
    repair_as_geopandas,
    repair_layer,
    sound_as_encoded,
)
from geoquad.geometry.validity import is_valid
from geoquad.io.dataset import SKIP
from geoquad.layer.findings import MOST_IDS, Finding, Findings, Note
from geoquad.layer.move import Target, move
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.source import Source
from geoquad.options import Options


class Inspection(NamedTuple):
    given: Geometries  # in the CRS of the question, and otherwise as they came
    repaired: Repaired
    extent: Floats
    findings: list[Finding]
    kept: Floats | None  # see `Moved`


class Conclusion(NamedTuple):
    """The choices that go by the whole layers."""

    ruler: Ruler
    fold: bool  # whether longitudes past ±180° are moved a turn
    description: dict[str, Any]  # of the result, for its `attrs`


def repair_method(options: Options) -> RepairMethod:
    if options.invalid != "repair":
        return None
    if options.question.keeps_flat:
        return shapely.make_valid
    return repair_as_geopandas if options.question.as_geopandas else repair


def inspect(source: Source, rows: slice, side: int, target: Target, options: Options) -> Inspection:
    """Bring some rows of a source to their `target`, and check and repair them."""
    question, findings, method = options.question, [], repair_method(options)

    def note(kind: str, which: Mask, detail: Callable[[int], Any] = lambda first: "") -> None:
        if which.any():
            found = np.flatnonzero(which)
            ids = [*map(str, source.labels(rows.start + found[:MOST_IDS]))]
            findings.append(Finding(kind, side, len(found), ids, detail(found[0])))

    repaired, moved, impossible = None, None, np.zeros(0, bool)
    if source.encoded and not changes_features(target, options):
        repaired = sound_as_encoded(source.encoded, rows)
    given = source.geometries[rows] if repaired is None else repaired.geometries
    if options.skips_impossible:
        impossible = (reasons := why_unusable(source, rows)).astype(bool)
        given = blanked(given, impossible)
        note("impossible", impossible, lambda first: reasons[first])
        note("placed", ~shapely.is_missing(given))
    if options.antimeridian == "cross" and is_lonlat(source.crs):
        given = antimeridian.the_short_way(given, half_turn(source.crs))
    if target.moves:
        assert source.crs is not None
        _check_range(source, boxes := shapely.bounds(given), note)
        _check_long_edges(given.take, boxes, source, options, note)
        given = (moved := move(given, source.crs, target, method, note)).geometries
    if question.unchecked:
        repaired = as_drawn(given)
    elif repaired is None:
        repaired = repair_layer(given, repair_method=method, drawn=not question.distances)
    if moved:
        repaired.invalid[moved.invalid] = True
    extent, dimensions = extent_of(repaired.boxes), repaired.dimensions
    note("not finite", repaired.not_finite)
    if question.as_geopandas:  # which lets lines be as they are
        flagged = np.flatnonzero(repaired.invalid)
        repaired.invalid[flagged] = shapely.get_dimensions(source.geometries[rows][flagged]) == 2
    elif not moved:
        _check_range(source, repaired.boxes, note, extent)
        _check_long_edges(
            lambda k: source.geometries[rows.start + k], repaired.boxes, source, options, note
        )
    if options.invalid == "raise":
        note("refused", repaired.invalid, lambda k: _reason(source.geometries[rows][k], given[k]))
    elif repaired.invalid.any():
        note("invalid", repaired.invalid)
        note("no area", repaired.invalid & (dimensions < 0))
        note("repaired", repaired.invalid & (dimensions >= 0))
    note("skipped", (dimensions < 0) & ~(moved.far if moved else np.False_))
    if impossible.any():
        repaired.invalid[impossible] = True
    if question.least_dimensions:
        least, shapes = question.least_dimensions[side], repaired.geometries
        needed = "polygons" if least == 2 else "polygons or lines"
        wrong = (dimensions >= 0) & (dimensions < least)
        note("wrong type", wrong, lambda first: (needed, shapes[first].geom_type))
        note("mixed", repaired.has_extra_parts & (shapely.get_type_id(shapes) == COLLECTION))
    findings.append(Finding("lines", side, int((dimensions == 1).sum()), []))
    findings.append(Finding("features", side, len(dimensions), []))
    return Inspection(given, repaired, extent, findings, moved.kept if moved else None)


def changes_features(target: Target, options: Options) -> bool:
    """Whether an inspection's `given` may differ from the source's own features."""
    return target.moves or options.skips_impossible or options.antimeridian == "cross"


def why_unusable(source: Source, rows: slice) -> Geometries:
    """Words for each feature whose coordinates are impossible or unreadable, and else None."""
    given, reasons = source.geometries[rows], np.full(len(source.geometries[rows]), None)
    if is_lonlat(source.crs):
        boxes, half = shapely.bounds(given), half_turn(source.crs)
        for row in np.flatnonzero(impossible_sides(boxes, half).any(axis=1)):
            reasons[row] = why_impossible(boxes[row], half)
    reasons[not_finite(given)] = "a coordinate is NaN or infinite"
    for row in np.flatnonzero(shapely.is_missing(given)) if source.unreadable else ():
        reasons[row] = (source.unreadable or {}).get(rows.start + row)
    return reasons


def _reason(own: Any, moved: Any) -> str:
    return shapely.is_valid_reason(moved if is_valid(np.array([own]))[0] else own)


def _check_long_edges(
    shapes: Callable[[Ints], Geometries],
    boxes: Floats,
    source: Source,
    options: Options,
    note: Note,
) -> None:
    if options.antimeridian or options.question.as_geopandas or not is_lonlat(source.crs):
        return
    if (wide := boxes[:, 2] - boxes[:, 0] > half_turn(source.crs)).any():
        wide[wide] = antimeridian.has_long_edge(shapes(np.flatnonzero(wide)), half_turn(source.crs))
        note("long edge", wide)


def _check_range(source: Source, boxes: Floats, note: Note, extent: Floats | None = None) -> None:
    """`boxes` are in the source's own CRS."""
    if source.crs is None or not is_lonlat(source.crs):
        return
    half = half_turn(source.crs)
    if not impossible_sides((extent_of(boxes) if extent is None else extent)[None], half).any():
        return
    cure = (
        "If it is projected, say in what, as in --crs EPSG:32633 (crs= in Python); for pixels or "
        "other plain numbers, give --crs none (crs=False)."
    )
    if source.states_crs:
        cure = (
            f"Its CRS is given as {crs_name(source.crs)}; if it is projected, correct that. For "
            "plain numbers, give --crs none (crs=False in Python)."
        )
    wrong = impossible_sides(boxes, half).any(axis=1)
    note("out of range", wrong, lambda k: f"{why_impossible(boxes[k], half)}. {cure} Or {SKIP}.")


def conclude(
    findings: Iterable[Finding],
    extent: Floats,
    names: Sequence[str],
    crs: CRS | None,
    options: Options,
) -> Conclusion:
    """Raise or warn of what was found in the sources `names`, and choose how to go on."""
    question = options.question
    found = Findings(findings, names, options)
    found.refuse()
    ruler: Ruler = PlaneRuler(1.0)
    fold = False
    if not question.as_geopandas:
        lines = found.count("lines") > 0
        ruler = choose_ruler(crs, extent, options.measure, names[0], question.distances, lines)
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
