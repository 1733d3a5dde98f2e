"""Is this layer clean?"""

from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Geometries, Ints
from geoquad.engine.faces.gaps import find_gaps
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import CONTAINS, EQUAL, PARTIAL, OverlapOptions
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.layer.validate import why_unusable
from geoquad.options import (
    AS_DEFINED,
    Columns,
    Distance,
    OfOneLayer,
    Question,
    amount,
    first_is_layer,
    flag,
    gather,
    length,
)
from geoquad.results.result import Result, categories
from geoquad.results.tables import pair_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Neighbours

PROBLEMS = "duplicate", "nested", "overlap", "sliver", "gap", "invalid", "empty"
DUPLICATE, NESTED, OVERLAP, SLIVER, GAP, INVALID, EMPTY = range(7)
_PLACE = r"^(.*)\[(\S+) ([^\s\]]+).*\]$"  # GEOS's reason: "Self-intersection[1.5 2]"
CHECK = Question("check", rules=AS_DEFINED._replace(lists_invalid=True), least_dimensions=(2, 2))


@first_is_layer
def check(
    layer: Source,
    *,
    sliver_width: Distance = 0.5,
    gaps: bool = True,
    id: str | None = None,
    columns: Columns = None,
    min_area: float = 0,
    min_width: Distance = 0,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> Answer:
    """One row for each fault in a layer of polygons that should tile the ground.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons.
    sliver_width : float
        A partial overlap narrower than this, in metres, is a `sliver`.
    gaps : bool
        Look for ground that features enclose and none covers. A hole that one feature draws
        itself is no gap.
    columns : list of str, optional
        Attributes to carry, as `<name>_left` and `<name>_right`. None by default.
    id, min_area, min_width, geometry, measure, crs, invalid, threads, progress, encoding,
    arrow, output, overwrite
        As in `overlaps`. The minimums drop small overlaps and gaps. Invalid features are reported
        and not warned of; `invalid` says whether their repairs take part in the other tests.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        `problem` (`duplicate`, `nested`, `overlap`, `sliver`, `gap`, `invalid` or `empty`, in that
        order), `left_id`, `right_id`, `area`, `width`, `detail`, any attributes, and where it is.
        A gap's ids are the two features with most of its border.

    Examples
    --------
    >>> import geopandas, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 20, 30), shapely.box(19.9, 0, 40, 30), None])
    >>> check(plots)[["problem", "left_id", "right_id", "area"]].round(2)
      problem  left_id  right_id  area
    0  sliver        0         1   3.0
    1   empty        2      <NA>   NaN
    """
    sliver_width, gaps = length("sliver_width", sliver_width), flag("gaps", gaps)
    min_area, min_width = amount("min_area", min_area), length("min_width", min_width)
    options = gather(
        replace(CHECK, tiles=not gaps),
        shared,
        id=id,
        columns=[] if columns is None else columns,
        sliver_width=sliver_width,
        gaps=gaps,
        min_area=min_area,
        min_width=min_width,
    )
    rows = partial(_rows, flag("geometry", geometry), **options.settings)
    return answer(Neighbours(rows, pairwise=True), open_layers([layer], options), options)


def _rows(
    geometry: bool,
    layers: LayerPair,
    sliver_width: float,
    gaps: bool,
    min_area: float,
    min_width: float,
) -> Result:
    blocks = [_overlaps(layers, sliver_width, geometry), *_bad_shapes(layers.left)]
    if gaps:
        found = find_gaps(layers, sliver_width)
        note = "enclosed, and covered by no feature"
        blocks.append(
            _block(
                GAP, found.left, found.right, note, found.polygons, found.areas, found.perimeters
            )
        )
    faults = pd.concat(blocks).sort_values("problem", kind="stable", ignore_index=True)
    faults = faults[~((faults["area"] < min_area) | (faults["width"] < min_width))]
    left, right = (faults[name].to_numpy(np.int64) for name in ("left_id", "right_id"))
    faults = faults.iloc[layers.wanted(left, np.where(right < 0, left, right))].copy()

    places, problem = faults.pop("place").to_numpy(), faults.pop("problem").to_numpy()
    left, right = (faults.pop(name).to_numpy(np.int64) for name in ("left_id", "right_id"))
    metrics = {name: faults[name].to_numpy() for name in ("area", "width")}
    metrics["detail"] = faults.detail.astype(pd.Index(PROBLEMS).dtype).array
    rows = pair_rows(layers, left, right, metrics, places if geometry else None, unpaired=True)
    return replace(rows, columns=[("problem", categories(problem, PROBLEMS)), *rows.columns])


def _block(
    problem: ArrayLike,
    left: Ints,
    right: Ints | int,
    detail: ArrayLike,
    place: Geometries | None,
    area: Floats | float = np.nan,
    perimeter: Floats | float = np.nan,
) -> pd.DataFrame:
    columns = {"problem": problem, "left_id": left, "right_id": right, "area": area}
    columns |= {"width": 2 * area / perimeter, "detail": detail}
    return (
        pd.DataFrame(columns)
        .assign(place=pd.Series(place, dtype=object))
        .astype({"detail": object})
    )


def _overlaps(layers: LayerPair, sliver_width: float, geometry: bool) -> pd.DataFrame:
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=geometry, perimeters=True))
    cases = [
        found.relation == EQUAL,
        found.relation == CONTAINS,
        found.relation != PARTIAL,
        2 * found.size < sliver_width * found.perimeter,
    ]
    problem = np.select(cases, [DUPLICATE, NESTED, NESTED, SLIVER], OVERLAP)
    notes = ["the same ground", "left contains right", "left is within right", "a thin overlap"]
    detail = np.select(cases, notes, "a partial overlap")
    return _block(
        problem,
        found.left,
        found.right,
        detail,
        found.geometry.shapely(),
        found.size,
        found.perimeter,
    )


def _bad_shapes(layer: IndexedLayer) -> list[pd.DataFrame]:
    given, invalid = layer.source.geometry, np.flatnonzero(layer.invalid)
    reasons = pd.Series(shapely.is_valid_reason(given.shapely(invalid)), dtype=object)
    reason, x, y = reasons.str.extract(_PLACE).to_numpy(object, copy=True).T
    places = shapely.points(x.astype(float), y.astype(float))
    if len(invalid):
        unusable = why_unusable(layer.source)[invalid]
        known = unusable.astype(bool)
        reason[known], places[known] = unusable[known], None
    empty = np.flatnonzero((layer.dimensions < 0) & ~layer.invalid)
    notes = np.where(given.types[empty] < 0, "no geometry", "an empty geometry")
    return [
        _block(INVALID, invalid, -1, reason, places),
        _block(EMPTY, empty, -1, notes, np.full(len(empty), None)),
    ]
