"""Grow features by true metres."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal, Unpack

import numpy as np
import shapely

from geoquad._arrays import Floats
from geoquad.crs.ellipsoid import ground_scales
from geoquad.crs.identify import ellipsoid_of, unit_size
from geoquad.engine.buffers.grow import buffered
from geoquad.engine.buffers.styles import BufferStyle
from geoquad.errors import OptionError, counted
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.layer.ruler import choose_ruler
from geoquad.options import (
    WITH_UNIT,
    Columns,
    Distance,
    OfOneLayer,
    Options,
    Question,
    choice,
    first_is_layer,
    flag,
    gather,
    length,
    names,
    positive_integer,
)
from geoquad.results.result import Result
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

BUFFER = Question("buffer", distances=True)
FARTHEST = 5e6  # metres on the globe; a larger buffer could hold both poles
MOST_RESOLUTION = 1024
ONE_SIDE = "Leave the option out, or for a strip beside a polygon, give its boundary."


@first_is_layer
def buffer(
    layer: Source,
    distance: Distance,
    *,
    resolution: int = 16,
    cap_style: Literal["round", "square", "flat"] = "round",
    join_style: Literal["round", "mitre", "bevel"] = "round",
    single_sided: bool = False,
    id: str | None = None,
    columns: Columns = None,
    **shared: Unpack[OfOneLayer],
) -> Answer:
    """The same rows in the same CRS, each grown by a distance on the ground.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
    distance : float or str
        True metres, or with a unit, as in "2mi"; in the coordinates' own units if there is no CRS.
        Or the name of a column of such numbers. A negative distance shrinks polygons.
    resolution : int
        The edges in a quarter of a circle.
    cap_style, join_style : str
        The shape at the ends of lines and round points, and at corners, as in Shapely.
    single_sided : bool
        For lines: only their left side, or with a negative distance their right. Caps are flat.
    id, columns, measure, crs, invalid, threads, progress, encoding, arrow, output, overwrite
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
    style = BufferStyle(
        resolution,
        choice("cap_style", getattr(cap_style, "name", cap_style), ("round", "square", "flat")),
        choice("join_style", getattr(join_style, "name", join_style), ("round", "mitre", "bevel")),
        flag("single_sided", single_sided),
    )
    named = isinstance(distance, str) and not WITH_UNIT.fullmatch(distance.strip().lower())
    given = distance if named else length("distance", distance, signed=True)
    carried, used = names(columns), [distance] if named else []
    options = gather(BUFFER, shared, id=id, columns=(carried, []), uses=(used, ()), distance=given)
    sources = open_layers([layer], options, streams=[0])

    def rows(layers: LayerPair) -> Result:
        source = layers.left.source
        distances = _column(source, distance) if named else np.full(len(source), float(given))
        if style.single_sided:
            layers.left.check_are_lines("single_sided", ONE_SIDE)
        return _grown(layers, distances, style, options)

    return answer(Rows(rows, keeps_rows=True, needs_extent=True), sources, options)


def _grown(layers: LayerPair, distances: Floats, style: BufferStyle, options: Options) -> Result:
    source = layers.left.source
    unit = unit_size(layers.crs)
    reach = np.abs(distances).max(initial=0)
    if layers.ruler.name == "planar":  # it must be true as far as the buffers reach
        extent = layers.choices.extent + reach / unit * np.array([-1, -1, 1, 1])
        ruler = choose_ruler(layers.crs, extent, options.measure, source.name, distances=True)
        if layers.anywhere("distorted", ruler.name != "planar"):
            layers = replace(
                layers, ruler=choose_ruler(layers.crs, extent, "ellipsoid", source.name)
            )
    if (cartesian := CartesianFrame.of(layers)).globe is None:
        distances = distances / unit
        if style.single_sided and ellipsoid_of(layers.crs):  # a mirrored map swaps the sides
            assert layers.crs is not None
            distances *= -1 if ground_scales(layers.crs, layers.choices.extent)[0].sum() < 0 else 1
    elif reach > FARTHEST:
        raise OptionError(
            f"a distance of {reach / 1000:,.0f} km is past the limit of {FARTHEST / 1000:,.0f} km. "
            "Check its unit."
        )
    result = buffered(layers.left, cartesian, distances, style)
    result[shapely.is_missing(result) & (source.geometry.types >= 0)] = shapely.Polygon()
    return own_rows(layers, source, {}, result, measure=layers.ruler.name)


def _column(source: Layer, name: Hashable) -> Floats:
    distances = source.numbers(name, "Name a column of metres, or give a distance such as '50m'.")
    if len(blank := np.flatnonzero(~np.isfinite(distances) & (source.geometry.types >= 0))):
        raise OptionError(
            f"{source.name}: column {name!r} is missing or infinite in "
            f"{counted(len(blank), 'feature')} ({source.named(blank)}). Fix or remove those."
        )
    return np.nan_to_num(distances)
