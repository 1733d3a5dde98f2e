"""`geopandas.sjoin`, faster."""

from collections.abc import Hashable, Iterable
from itertools import product
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geoquad._arrays import Ints, firsts
from geoquad.analysis.overlaps import largest as largest_rows
from geoquad.crs.identify import CrsLike, is_lonlat, unit_size
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.predicates import PREDICATES, pairs_where
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.engine.proximity.exact import pairs_within
from geoquad.engine.proximity.nearby import nearby
from geoquad.errors import OptionError
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.layer.validate import unrepaired
from geoquad.options import (
    AS_DRAWN,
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
    names,
    shared_among,
)
from geoquad.results.joined import joined
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

How = Literal["inner", "left", "right"]
HOWS = "inner", "left", "right"
SJOIN = Question("sjoin", rules=AS_DRAWN)
LARGEST = Question("sjoin")  # which has to measure


def sjoin(
    left_df: Source,
    right_df: Source,
    how: How = "inner",
    predicate: str | None = "intersects",
    lsuffix: str | None = "left",
    rsuffix: str | None = "right",
    distance: Distance | ArrayLike | None = None,
    on_attribute: str | Iterable[Hashable] | None = None,
    *,
    largest: bool = False,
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
    crs, threads, progress, layer, encoding, xy, geometry_column, arrow, output, overwrite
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
    shared = shared_among(locals())
    largest, keys = flag("largest", largest), names(on_attribute) or []
    reach = None if distance is None else np.inf
    if isinstance(distance, str):
        reach = length("distance", distance)
    on_ground, question = isinstance(reach, Metres), LARGEST if largest else SJOIN
    if reach is not None:
        rules = Rules("linework", on_globe=on_ground)
        question = Question("sjoin", rules=rules, distances=True, whole_right=not on_ground)
    elif largest:
        shared["antimeridian"] = "as_drawn"
    options = gather(
        question, shared, how=how, predicate=predicate, distance=reach, largest=largest
    )
    # Distances for each row are positional, and the largest overlap needs all of a row's partners.
    is_whole = (distance is not None and np.ndim(distance)) or (largest and how == "right")
    streams = () if is_whole else (1, 0) if how == "right" else (0, 1)
    sources = open_layers([left_df, right_df], options, streams)
    for source, key in product(sources, keys):
        source.attribute(key)

    def matches(layers: LayerPair) -> Ints:
        if reach is None:
            as_given = layers.between(*map(unrepaired, layers.distinct)) if largest else layers
            pairs = pairs_where(as_given, predicate)
        elif on_ground:
            pairs = np.stack(nearby(layers, float(reach), None, lines=False)[0][:2])
        else:
            pairs = pairs_within(layers, _distances(distance, layers))
        for key in keys:
            pairs = pairs[:, _are_equal(layers, pairs, key)]
        return _largest(layers, pairs) if largest else pairs

    if reach is not None and not on_ground and isinstance(distance, Real):
        farthest = max(float(distance), 0) * max(unit_size(sources[0].crs), 1)
    else:
        farthest = reach or 0
    plan = Rows(
        lambda layers: joined(layers, matches(layers), how, (lsuffix, rsuffix), keys),
        pairwise=not largest,
        lead=int(how == "right"),
        keeps_rows=how != "inner",
        reach=farthest,
        partners=lambda layers: [matches(layers)],
    )
    return answer(plan, sources, options)


def _are_equal(layers: LayerPair, pairs: Ints, key: Hashable) -> np.ndarray:
    sides = zip(layers.distinct, pairs, strict=True)
    ours, theirs = (pd.Series(x.source.attribute(key).take(rows).as_pandas) for x, rows in sides)
    try:
        return np.asarray((ours == theirs).to_numpy(bool, na_value=False))
    except TypeError as error:
        raise OptionError(f"the two columns {key!r} cannot be compared: {error}.") from None


def _distances(given: object, layers: LayerPair) -> np.ndarray:
    try:
        distances = np.broadcast_to(np.asarray(given, float), len(layers.left))
    except (TypeError, ValueError):
        raise OptionError("distance must be a number, or one for each left row.") from None
    if is_lonlat(layers.crs) and (distances > 0).any():
        raise OptionError(
            f"{layers.left.source.name} is in longitude and latitude, where a bare distance would "
            "be degrees. Give one distance with a unit, as in '50m'; or, if you mean degrees, "
            "--crs none (crs=False in Python)."
        )
    return np.where(distances >= 0, distances, -1)


def _largest(layers: LayerPair, pairs: Ints) -> Ints:
    """One of each left feature's pairs. If none is an overlap, it is the first."""
    best = pairs[:, firsts(pairs[0])]
    contested = pairs[:, np.bincount(pairs[0])[pairs[0]] > 1]
    usable = np.minimum(layers.left.dimensions[contested[0]], layers.right.dimensions[contested[1]])
    if (contested := contested[:, usable >= 0]).size:
        found = largest_rows(exact_overlaps(layers, OverlapOptions(geometry=False), [contested])[0])
        best[1, np.searchsorted(best[0], found.left)] = found.right
    return best
