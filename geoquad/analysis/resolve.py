"""Remove a layer's overlaps, by a rule."""

from contextlib import suppress
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Ints
from geoquad.engine.faces.trim import trim
from geoquad.errors import OptionError, counted, warn
from geoquad.layer.prepare import Layer, Layers, prepare
from geoquad.layer.source import Given
from geoquad.options import Columns, OfOneLayer, Question, flag, gather, names
from geoquad.table import extended

RULES = "first", "larger", "smaller"
RESOLVE = Question("resolve", least_dimensions=(2, 2))


def resolve(
    layer: Given,
    *,
    priority: str = "first",
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> gpd.GeoDataFrame:
    """Give each piece of overlapping ground to one feature, and take it from the others.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons.
    priority : "first", "larger", "smaller" or a column
        Who wins: the earlier row, the larger or the smaller feature, or the highest value. A
        missing value loses, and a tie goes to the earlier row.
    id, columns, geometry, measure, crs, invalid, threads, progress, encoding
        As in `overlaps`.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        The same rows, index and attributes, with `removed_area`. A valid feature that loses
        nothing keeps its geometry to the bit. One that loses everything stays, empty.

    Examples
    --------
    >>> import geopandas, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 5, 1)])
    >>> result = resolve(plots, priority="larger")
    >>> result.area.tolist(), result.removed_area.tolist()
    ([1.0, 4.0], [1.0, 0.0])
    """
    geometry = flag("geometry", geometry)
    options = gather(
        RESOLVE, shared, id=id, columns=names(columns), uses=([priority], ()), priority=priority
    )
    layers = prepare(layer, None, options)
    shapes = layers.left
    source, rank = shapes.source, _ranks(layers, shapes, priority)
    trimmed, removed, changed = trim(layers, rank)
    repaired = shapes.invalid & (shapes.dimensions == 2)
    result = np.where(changed | repaired, trimmed, source.geometries)
    result[changed & shapely.is_missing(result)] = shapely.Polygon()
    if options.invalid == "repair":  # what had no area is nothing, and a line of no length a point
        rest = shapes.invalid & ~repaired
        result[rest] = np.where(
            shapes.dimensions[rest] < 0, shapely.Polygon(), shapes.geometries[rest]
        )
    if len(gone := np.flatnonzero(changed & shapely.is_empty(result))):
        warn(
            f"{source.name}: {counted(len(gone), 'feature')} lost everything "
            f"({source.named(gone)}); such rows stay, with an empty geometry"
        )
    notes: dict[str, Any] = {
        "trimmed": int(changed.sum()) - len(gone),
        "emptied": len(gone),
    }
    return extended(
        layers, source, {"removed_area": removed}, result if geometry else None, **notes
    )


def _ranks(layers: Layers, layer: Layer, priority: Any) -> Ints:
    """Each feature's place in the queue for ground: 0 beats all."""
    if not isinstance(priority, str | int):
        raise OptionError(f"priority must be {', '.join(RULES)} or one column, not {priority!r}.")
    if priority == "first":
        return np.arange(len(layer))
    if priority in RULES:
        # Rounded, so that plots of one size tie wherever they lie.
        fraction, power = np.frexp(layers.sizes(layer, np.arange(len(layer))))
        values = pd.Series(np.ldexp(fraction.round(9), power))
    else:
        try:
            values = layer.source.column(priority).reset_index(drop=True)
        except OptionError as error:
            raise OptionError(f"priority must be {', '.join(RULES)} or a column. {error}") from None
        if pd.api.types.is_string_dtype(values.dropna()) and values.dtype != "category":
            with suppress(ValueError):  # numbers stored as text: "10" beats "9"
                values = pd.to_numeric(values)
    try:
        order = values.sort_values(ascending=priority == "smaller", kind="stable").index
    except TypeError as error:
        raise OptionError(
            f"{layer.source.name}: column {priority!r} has no order: {error}."
        ) from error
    return np.argsort(order.to_numpy())
