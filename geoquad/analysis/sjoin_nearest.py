"""`geopandas.sjoin_nearest`, faster, and on the ground where a CRS has no distances."""

from dataclasses import replace

import numpy as np

from geoquad.analysis.near import check_sight
from geoquad.analysis.sjoin import HOWS, How
from geoquad.crs.identify import CrsLike, is_lonlat, unit_size
from geoquad.engine.proximity.exact import nearest_with_ties
from geoquad.engine.proximity.nearby import Nearby
from geoquad.errors import OptionError
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    XY,
    Distance,
    Metres,
    Names,
    Output,
    Question,
    Rules,
    choice,
    flag,
    gather,
    length,
    shared_among,
)
from geoquad.results.joined import joined
from geoquad.results.result import Result
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

NEAREST = Question("sjoin_nearest", rules=Rules("linework", on_globe=True), distances=True)


def sjoin_nearest(
    left_df: Source,
    right_df: Source,
    how: How = "inner",
    max_distance: Distance | None = None,
    lsuffix: str | None = "left",
    rsuffix: str | None = "right",
    distance_col: str | None = None,
    exclusive: bool = False,
    *,
    crs: CrsLike = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
    xy: XY = None,
    geometry_column: Names = None,
    arrow: bool = False,
    output: Output = None,
    overwrite: bool = False,
) -> Answer:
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
        Ignore features that are equal to the one asking.
    crs, threads, progress, layer, encoding, xy, geometry_column, arrow, output, overwrite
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
    shared = shared_among(locals())
    options = gather(NEAREST, shared, how=how, distance=most, distance_col=distance_col)
    sides = open_layers([left_df, right_df], options, (1, 0) if how == "right" else (0, 1))
    if distance_col == sides[how == "right"].layout.geometry_name:
        raise OptionError(f"distance_col cannot be {distance_col!r}, which holds the geometry.")
    on_ground = isinstance(most, Metres) or is_lonlat(sides[0].crs)
    if on_ground and not (unlimited or isinstance(most, Metres)):
        raise OptionError(
            f"{sides[0].name} is in longitude and latitude, where a bare max_distance would be "
            f"degrees. Give it a unit, as in '{most:g}m' or '{most:g}km'."
        )
    rules, lead = NEAREST.rules._replace(on_globe=on_ground), int(how == "right")
    options = replace(options, question=replace(NEAREST, rules=rules, whole_right=bool(lead)))

    def nearest(layers: LayerPair) -> tuple[Nearby, np.ndarray]:
        asking = layers.between(layers.right, layers.left) if lead else layers
        found = nearest_with_ties(asking, float(most), exclusive, on_ground)
        return found, np.stack([found.right, found.left] if lead else found[:2])

    def rows(layers: LayerPair) -> Result:
        found, pairs = nearest(layers)
        check_sight(layers, found, most, 1)
        distances = None if distance_col is None else (distance_col, found.distance)
        return joined(layers, pairs, how, (lsuffix, rsuffix), [], distances)

    def horizon(layers: LayerPair) -> np.ndarray:
        distances = nearest(layers)[0].farthest(len(layers.distinct[lead]), 1)
        return distances if on_ground else np.fmin(distances, most) * unit_size(layers.crs)

    plan = Rows(
        rows,
        lead=lead,
        keeps_rows=how != "inner",
        reach=float(most) if on_ground else np.inf,
        partners=lambda layers: [nearest(layers)[1]],
        horizon=horizon,
    )
    return answer(plan, sides, options)
