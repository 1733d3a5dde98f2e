"""From a dirty layer to a valid coverage."""

from typing import Any, Unpack

import numpy as np
import shapely

from geoquad.engine.clean.area_change import area_change
from geoquad.engine.clean.steps import CleanOptions, clean_coverage
from geoquad.engine.faces.ranks import RULES, ranks
from geoquad.engine.faces.reshape import reshaped
from geoquad.errors import counted, warn
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import pair
from geoquad.options import (
    Columns,
    Distance,
    OfOneLayer,
    Question,
    amount,
    first_is_layer,
    flag,
    gather,
    length,
    names,
)
from geoquad.results.tables import own_rows
from geoquad.run.deliver import Answer, deliver

CURE = "Only polygons make a coverage; leave those out."
CLEAN = Question("clean", least_dimensions=(2, 2), cure=CURE)
COUNTS = "overlaps", "gaps", "parts", "gaps_left", "parts_left"


@first_is_layer
def clean(
    layer: Source,
    *,
    gap_width: Distance = 0.5,
    min_area: float = 0,
    priority: str = "border",
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> Answer:
    """Fix overlaps and narrow gaps, so that neighbours share their borders vertex for vertex.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons that should tile the ground.
    gap_width : float or str
        A gap whose `width` in `check` is under this, in metres, is shared among its neighbours,
        each place to the nearest. Wider gaps stay, and so do holes that a feature draws itself.
    min_area : float
        A detached part under this many m² joins the neighbour that has most of its border.
    priority : "border", "first", "larger", "smaller" or a column
        Who gets an overlap: the feature that has most of its border, or as in `resolve`. With
        "border", a feature that lies inside larger ones keeps its ground.
    id, columns, geometry, measure, crs, invalid, threads, progress, encoding,
    arrow, output, overwrite
        As in `overlaps`.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        The same rows, index and attributes, with `added_area` and `removed_area`. A valid feature
        with no fault near it keeps its geometry bit for bit. One that loses all stays, empty,
        with a warning. ``attrs["geoquad"]`` counts the `overlaps`, `gaps` and `parts` fixed, and
        the `gaps_left` and `parts_left`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> notched = "POLYGON ((0 0, 10 0, 10 2, 9.8 2, 9.8 8, 10 8, 10 10, 0 10, 0 0))"
    >>> plots = geopandas.GeoSeries([shapely.from_wkt(notched), shapely.box(10, 0, 20, 10)])
    >>> result = clean(plots)
    >>> result.added_area.round(1).tolist(), result.is_valid_coverage()
    ([0.6, 0.6], True)
    """
    gap_width, min_area = length("gap_width", gap_width), amount("min_area", min_area)
    geometry, carried = flag("geometry", geometry), names(columns)
    settings = {"priority": priority, "gap_width": gap_width, "min_area": min_area}
    options = gather(CLEAN, shared, id=id, columns=carried, uses=([priority], ()), **settings)
    layers = pair(open_layers([layer], options), options)
    source, by_border = layers.left.source, isinstance(priority, str) and priority == "border"
    rank = ranks(layers, "larger" if by_border else priority, ("border", *RULES))
    smallest_first = ranks(layers, "smaller") if by_border else None
    cleaned = clean_coverage(layers, CleanOptions(gap_width, min_area, rank, smallest_first))
    if len(cleaned.unsettled):
        warn(
            f"{source.name}: the borders of {counted(len(cleaned.unsettled), 'feature')} could not "
            f"be made to agree ({source.named(cleaned.unsettled)}). Look at them with check, or "
            "round their coordinates a little with set_precision()."
        )
    polygons, changed = cleaned.layer.main_parts.shapely().copy(), cleaned.changed
    polygons[changed] = shapely.orient_polygons(shapely.normalize(polygons[changed]))
    result, gone = reshaped(layers, polygons, changed, options)
    added, removed = area_change(layers, cleaned.layer, np.flatnonzero(changed))
    notes: dict[str, Any] = {name: cleaned.counts[name] for name in COUNTS}
    notes |= {"changed": int(changed.sum()), "emptied": len(gone)}
    metrics = {"added_area": added, "removed_area": removed}
    rows = own_rows(layers, source, metrics, result if geometry else None, **notes)
    return deliver(rows, layers, options)
