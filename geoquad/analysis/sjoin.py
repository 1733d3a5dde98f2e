"""`geopandas.sjoin`, sooner."""

from dataclasses import replace
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Ints, firsts
from geoquad.analysis.overlaps import OVERLAPS
from geoquad.analysis.overlaps import largest as largest_rows
from geoquad.crs.identify import is_lonlat
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.predicates import PREDICATES, pairs_where
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.engine.proximity.exact import pairs_within
from geoquad.engine.proximity.nearby import nearby
from geoquad.errors import OptionError
from geoquad.joined import joined
from geoquad.layer.prepare import layers_of
from geoquad.layer.source import Given, Source, open_both
from geoquad.options import (
    Metres,
    Names,
    Options,
    Question,
    Shared,
    choice,
    flag,
    gather,
    length,
    names,
)
from geoquad.table import finish, inheriting

How = Literal["inner", "left", "right"]
HOWS = "inner", "left", "right"
SJOIN = Question("sjoin", as_geopandas=True, unchecked=True)


def sjoin(
    left_df: Given,
    right_df: Given,
    how: How = "inner",
    predicate: str | None = "intersects",
    lsuffix: str | None = "left",
    rsuffix: str | None = "right",
    distance: Any = None,
    on_attribute: Any = None,
    *,
    largest: bool = False,
    crs: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
    xy: Any = None,
    geometry_column: Names = None,
) -> gpd.GeoDataFrame:
    """The rows, columns and index of `geopandas.sjoin`, ordered by left position and then right.

    Parameters
    ----------
    left_df, right_df : GeoDataFrame, GeoSeries or path
        `right_df` is transformed to the CRS of `left_df` for the test. Invalid features are taken
        as they are drawn, but are repaired to measure a distance or an overlap.
    how : {"inner", "left", "right"}
        "left" and "right" keep that side's rows that have no partner.
    predicate : str
        "intersects", "within", "contains", "contains_properly", "covers", "covered_by", "touches",
        "overlaps", "crosses" or "dwithin".
    lsuffix, rsuffix : str
        For the columns that both have.
    distance : float, array or str, optional
        For "dwithin": in the CRS's units, for all or for each left row. With a unit, as in "50m",
        it is true on the ground. On lon/lat it needs a unit.
    on_attribute : str or list of str, optional
        Columns that must be equal too.
    largest : bool
        Keep only each left row's largest overlap, so that none is repeated. A tie goes to the
        earlier right row.
    crs, threads, progress, layer, encoding, xy, geometry_column
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> farms = geopandas.GeoDataFrame({"farm": ["a"]}, geometry=[shapely.box(0, 0, 3, 1)])
    >>> wards = geopandas.GeoDataFrame({"ward": [1, 2]}, geometry=shapely.box([0, 1], 0, [1, 9], 1))
    >>> sjoin(farms, wards, largest=True)[["farm", "index_right", "ward"]]
      farm  index_right  ward
    0    a            1     2
    """
    choice("how", how, HOWS)
    if predicate is not None:
        choice("predicate", predicate, (*PREDICATES, "dwithin"))
    if (predicate == "dwithin") != (distance is not None):
        raise OptionError("a distance goes with the predicate dwithin, and with no other.")
    question, reach = SJOIN, None
    if distance is not None:
        reach = length("distance", distance) if isinstance(distance, str) else np.inf
        plain = not isinstance(reach, Metres)
        question = Question(
            "sjoin", distances=True, as_geopandas=plain, whole_right=plain, keeps_flat=True
        )
    shared = Shared(crs=crs, threads=threads, progress=progress, layer=layer, encoding=encoding)
    shared |= Shared(xy=xy, geometry_column=geometry_column)
    largest, keys = flag("largest", largest), names(on_attribute) or []
    options = gather(
        question, shared, how=how, predicate=predicate, distance=reach, largest=largest
    )
    sides = open_both(left_df, right_df, options)
    values = [[source.column(key).array for source in sides] for key in keys]
    layers = layers_of(sides, False, options)

    if reach is None:
        pairs = pairs_where(layers, predicate)
    elif isinstance(reach, Metres):
        pairs = np.stack(nearby(layers, float(reach), None, lines=False)[0][:2])
    else:
        distances = _distances(distance, len(layers.left))
        if is_lonlat(layers.crs) and (distances > 0).any():
            raise OptionError(
                f"{sides[0].name} is in longitude and latitude, where a bare distance would be "
                "degrees. Give one distance with a unit, as in '50m'; or, if you mean degrees, "
                "--crs none (crs=False in Python)."
            )
        pairs = pairs_within(layers, distances)
    for key, (ours, theirs) in zip(keys, values, strict=True):
        try:
            equal = pd.Series(ours.take(pairs[0])) == pd.Series(theirs.take(pairs[1]))
        except TypeError as error:
            raise OptionError(f"the two columns {key!r} cannot be compared: {error}.") from None
        pairs = pairs[:, equal.to_numpy(bool, na_value=False)]
    if largest:
        pairs = _largest(sides, pairs, options)
    table = finish(joined(sides, pairs, how, (lsuffix, rsuffix), keys), layers, None)
    lead = int(how == "right")
    return inheriting(table, sides[lead], (lsuffix, rsuffix)[lead])


def _distances(given: Any, count: int) -> np.ndarray:
    try:
        distances = np.broadcast_to(np.asarray(given, float), count)
    except (TypeError, ValueError):
        raise OptionError("distance must be a number, or one for each left row.") from None
    return np.where(distances >= 0, distances, -1)


def _largest(sides: tuple[Source, Source], pairs: Ints, options: Options) -> Ints:
    """One of each left feature's pairs. If none is an overlap, it is the first."""
    best = pairs[:, firsts(pairs[0])]
    contested = pairs[:, np.bincount(pairs[0])[pairs[0]] > 1]
    if contested.size:
        question = replace(OVERLAPS, name="sjoin", pairs=False)
        layers = layers_of(sides, False, replace(options, question=question))
        usable = (layers.left.dimensions[contested[0]] >= 0) & (
            layers.right.dimensions[contested[1]] >= 0
        )
        contested = contested[:, usable]
        found = largest_rows(exact_overlaps(layers, OverlapOptions(geometry=False), [contested])[0])
        best[1, np.searchsorted(best[0], found.left)] = found.right
    return best
