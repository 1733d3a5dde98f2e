"""`geopandas.sjoin_nearest`, sooner, and on the ground where a CRS has no distances."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np

from geoquad.analysis.near import check_sight
from geoquad.analysis.sjoin import HOWS, How
from geoquad.crs.identify import is_lonlat
from geoquad.engine.proximity.exact import nearest_with_ties
from geoquad.errors import OptionError
from geoquad.joined import joined
from geoquad.layer.prepare import layers_of
from geoquad.layer.source import Given, open_both
from geoquad.options import Distance, Metres, Names, Question, Shared, choice, flag, gather, length
from geoquad.table import finish, inheriting

NEAREST = Question("sjoin_nearest", distances=True, keeps_flat=True)


def sjoin_nearest(
    left_df: Given,
    right_df: Given,
    how: How = "inner",
    max_distance: Distance | None = None,
    lsuffix: str | None = "left",
    rsuffix: str | None = "right",
    distance_col: str | None = None,
    exclusive: bool = False,
    *,
    crs: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
    xy: Any = None,
    geometry_column: Names = None,
) -> gpd.GeoDataFrame:
    """The rows, columns and index of `geopandas.sjoin_nearest`: all that tie for nearest.

    On lon/lat, or with a unit on `max_distance`, the nearest is that on the ground and distances
    are in metres. Otherwise they are in the CRS's units.

    Parameters
    ----------
    left_df, right_df, how, lsuffix, rsuffix
        As in `sjoin`. With "right", each right row gets its nearest left one.
    max_distance : float or str, optional
        Look no further. On lon/lat it needs a unit, as in "500m".
    distance_col : str, optional
        A column to add for the distance.
    exclusive : bool
        Pass over features that are equal to the one asking.
    crs, threads, progress, layer, encoding, xy, geometry_column
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas
    >>> homes = geopandas.GeoSeries.from_xy([10], [60], crs=4326)
    >>> wells = geopandas.GeoSeries.from_xy([10, 10.015], [60.01, 60], crs=4326)
    >>> sjoin_nearest(homes, wells, distance_col="m")[["index_right", "m"]].round()
       index_right      m
    0            1  837.0
    """
    choice("how", how, HOWS)
    exclusive, unlimited = flag("exclusive", exclusive), max_distance in (None, np.inf)
    most = np.inf if unlimited else length("max_distance", max_distance)
    if not most:
        raise OptionError("max_distance must be greater than 0.")
    shared = Shared(crs=crs, threads=threads, progress=progress, layer=layer, encoding=encoding)
    shared |= Shared(xy=xy, geometry_column=geometry_column)
    options = gather(NEAREST, shared, how=how, distance=most, distance_col=distance_col)
    sides = open_both(left_df, right_df, options)
    if distance_col == sides[how == "right"].frame.active_geometry_name:
        raise OptionError(f"distance_col cannot be {distance_col!r}, which holds the geometry.")
    on_ground = isinstance(most, Metres) or is_lonlat(sides[0].crs)
    if on_ground and not (unlimited or isinstance(most, Metres)):
        raise OptionError(
            f"{sides[0].name} is in longitude and latitude, where a bare max_distance would be "
            f"degrees. Give it a unit, as in '{most:g}m' or '{most:g}km'."
        )
    question = replace(NEAREST, as_geopandas=not on_ground, whole_right=how == "right")
    layers = layers_of(sides, False, replace(options, question=question))

    asking = layers.between(layers.right, layers.left) if how == "right" else layers
    found = nearest_with_ties(asking, float(most), exclusive, on_ground)
    check_sight(layers, found, most, 1)
    pairs = np.stack(found[:2][:: -1 if how == "right" else 1])
    distances = None if distance_col is None else (distance_col, found.distance)
    table = finish(joined(sides, pairs, how, (lsuffix, rsuffix), [], distances), layers, None)
    lead = int(how == "right")
    return inheriting(table, sides[lead], (lsuffix, rsuffix)[lead])
