"""Grow features by true metres."""

from dataclasses import replace
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import shapely

from geoquad._arrays import Floats
from geoquad.crs.identify import unit_size
from geoquad.crs.range import extent_of
from geoquad.engine.buffers.grow import buffered
from geoquad.errors import OptionError, counted
from geoquad.layer.prepare import layers_of
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.source import Given, Source, open_sides
from geoquad.layer.space import Space
from geoquad.options import (
    WITH_UNIT,
    Columns,
    Distance,
    OfOneLayer,
    Question,
    first_is_layer,
    gather,
    length,
    names,
    positive_integer,
)
from geoquad.table import extended

BUFFER = Question("buffer", distances=True)
FARTHEST = 5e6  # metres on the globe; a larger buffer could hold both poles
MOST_RESOLUTION = 1024


@first_is_layer
def buffer(
    layer: Given,
    distance: Distance,
    *,
    resolution: int = 16,
    id: str | None = None,
    columns: Columns = None,
    **shared: Unpack[OfOneLayer],
) -> gpd.GeoDataFrame:
    """The same rows in the same CRS, each grown by a distance on the ground.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
    distance : float or str
        True metres, or with a unit, as in "2mi"; in the coordinates' own units if there is no CRS.
        Or the name of a column of such numbers. A negative distance shrinks polygons.
    resolution : int
        The edges in a quarter of a circle.
    id, columns, measure, crs, invalid, threads, progress, encoding
        As in `overlaps`. "auto" buffers in the plane only where that is true to 0.1%.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        With polygons, which are empty where nothing is left. In lon/lat, one that reaches across
        the antimeridian is cut there.

    Examples
    --------
    >>> import geopandas
    >>> well = geopandas.GeoSeries.from_xy([10], [60], crs=4326)
    >>> buffer(well, "1km").bounds.round(3)
        minx    miny    maxx    maxy
    0  9.982  59.991  10.018  60.009
    """
    if positive_integer("resolution", resolution) > MOST_RESOLUTION:
        raise OptionError(f"resolution must be {MOST_RESOLUTION:,} at most, not {resolution:,}.")
    named = isinstance(distance, str) and not WITH_UNIT.fullmatch(distance.strip().lower())
    given = distance if named else length("distance", distance, signed=True)
    carried, used = names(columns), [distance] * named
    options = gather(BUFFER, shared, id=id, columns=(carried, []), uses=(used, ()), distance=given)
    sides = open_sides(layer, None, options)
    source = sides[0]
    distances = _column(source, distance) if named else np.full(len(source.frame), float(given))
    layers = layers_of(sides, True, options)

    unit = unit_size(layers.crs)
    reach = np.abs(distances).max(initial=0)
    if layers.ruler.name == "planar":  # it must be true as far as the buffers reach
        extent = extent_of(layers.left.edge_index.boxes) + reach / unit * np.array([-1, -1, 1, 1])
        ruler = choose_ruler(layers.crs, extent, options.measure, source.name, distances=True)
        layers = replace(
            layers, ruler=ruler, description=layers.description | {"measure": ruler.name}
        )
    if (space := Space.of(layers)).globe is None:
        distances = distances / unit
    elif reach > FARTHEST:
        raise OptionError(
            f"a distance of {reach / 1000:,.0f} km is past the limit of {FARTHEST / 1000:,.0f} km. "
            "Check its unit."
        )
    result = buffered(layers.left, space, distances, resolution)
    result[shapely.is_missing(result) & shapely.is_geometry(source.geometries)] = shapely.Polygon()
    return extended(layers, source, {}, result)


def _column(source: Source, name: Any) -> Floats:
    distances = source.numbers(name, "Name a column of metres, or give a distance such as '50m'.")
    if len(
        blank := np.flatnonzero(~np.isfinite(distances) & shapely.is_geometry(source.geometries))
    ):
        raise OptionError(
            f"{source.name}: column {name!r} is missing or infinite in "
            f"{counted(len(blank), 'feature')} ({source.named(blank)}). Mend or remove those."
        )
    return np.nan_to_num(distances)
