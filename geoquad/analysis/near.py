"""What is within a distance of what."""

import math
from typing import Unpack

import geopandas as gpd
import numpy as np

from geoquad.engine.proximity.nearby import Nearby, nearby
from geoquad.errors import CRSError, OptionError
from geoquad.layer.move import SIGHT
from geoquad.layer.prepare import Layers, prepare
from geoquad.layer.source import Given
from geoquad.layer.space import Space
from geoquad.options import (
    Columns,
    Distance,
    Names,
    Question,
    Shared,
    flag,
    gather,
    length,
    positive_integer,
)
from geoquad.table import pair_table

NEAR = Question("near", distances=True, pairs=True)


def near(
    left: Given,
    right: Given | None = None,
    *,
    distance: Distance | None = None,
    k: int | None = None,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> gpd.GeoDataFrame:
    """One row for each two features that are within `distance` of each other, or nearest.

    Parameters
    ----------
    left, right : GeoDataFrame, GeoSeries or path
        Without `right`, `left` is compared with itself: each pair once, earlier row on the left.
    distance : float or str, optional
        In true metres, whatever the CRS, or with a unit, as in "2mi"; in the coordinates' own
        units if there is no CRS. With `k` it may be None or infinite, for the nearest however far.
    k : int, optional
        Keep each left feature's `k` nearest; a tie goes to the earlier row. In one layer, every
        feature then gets its own rows.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding
        As in `overlaps`. "auto" measures in the plane only where that is true to 0.1%.

    Returns
    -------
    GeoDataFrame
        `left_id`, `right_id`, `distance`, the attributes, and the shortest line from left to right.

    Examples
    --------
    >>> import geopandas
    >>> buoys = geopandas.GeoSeries.from_xy([179.9996, -179.9996, 0], [0, 0, 0], crs=4326)
    >>> near(buoys, distance=100, geometry=False).round(1)
       left_id  right_id  distance
    0        0         1      89.1
    """
    geometry, k = flag("geometry", geometry), None if k is None else positive_integer("k", k)
    if distance is None or (isinstance(distance, float) and distance == math.inf):
        if k is None:
            raise OptionError("give a distance, or k for the nearest however far (-k 1), or both.")
        distance = math.inf
    else:
        distance = length("distance", distance)
    options = gather(NEAR, shared, id=id, columns=columns, distance=distance, k=k)
    layers, distance = prepare(left, right, options), float(distance)
    found, candidates = nearby(layers, distance, k, geometry)
    check_sight(layers, found, distance, k)
    lines = Space.of(layers).lines(found.ends[:, :2], found.ends[:, 2:]) if geometry else None
    figures = {"distance": found.distance}
    return pair_table(layers, found.left, found.right, figures, lines, candidates=candidates)


def check_sight(layers: Layers, found: Nearby, distance: float, k: int | None) -> None:
    """Raise if what was cut off the right source, as undrawable, could have been in the answer."""
    if layers.right.kept is None or distance <= SIGHT:
        return
    seen = np.bincount(found.left[found.distance <= SIGHT], minlength=len(layers.left))
    if k is None or (seen[layers.left.dimensions >= 0] < k).any():
        source = layers.right.source
        raise CRSError(
            f"{source.name}: feature {source.named(np.flatnonzero(layers.right.kept < 1))} cannot "
            f"be drawn in the left source's CRS, so the search ends at {SIGHT / 1000:,.0f} km. "
            "Give a shorter distance, or bring the left source to lon/lat."
        )
