"""What is within a distance of what."""

import math
from typing import Unpack

import numpy as np

from geoquad.engine.proximity.nearby import Nearby, within_rounding
from geoquad.errors import CRSError, OptionError
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.open import Source, open_one_or_two
from geoquad.layer.pairing import LayerPair
from geoquad.layer.reproject import SIGHT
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
from geoquad.results.result import Result
from geoquad.results.tables import pair_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Neighbours, Rows

NEAR = Question("near", distances=True, tiles=True)


def near(
    left: Source,
    right: Source | None = None,
    *,
    distance: Distance | None = None,
    k: int | None = None,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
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
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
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
    reach = float(distance)

    def search(layers: LayerPair, lines: bool = False) -> Nearby:
        found, layers.report.counts["candidates"] = within_rounding(layers, reach, k, lines)
        return found.take(layers.wanted(found.left, found.right)) if layers.among else found

    def rows(layers: LayerPair) -> Result:
        found = search(layers, geometry)
        check_sight(layers, found, reach, k)
        lines = (
            CartesianFrame.of(layers).lines(found.ends[:, :2], found.ends[:, 2:])
            if geometry
            else None
        )
        return pair_rows(layers, found.left, found.right, {"distance": found.distance}, lines)

    plan = (Neighbours if right is None else Rows)(
        rows,
        pairwise=k is None,
        reach=reach,
        partners=lambda layers: [np.stack(search(layers)[:2])],
        horizon=None if k is None else lambda layers: search(layers).farthest(len(layers.left), k),
    )
    return answer(plan, open_one_or_two(left, right, options), options)


def check_sight(layers: LayerPair, found: Nearby, distance: float, k: int | None) -> None:
    """Raise if what was cut off the right source, as off the map, could have been in the answer."""
    if layers.right.retained is None or distance <= SIGHT:
        return
    seen = np.bincount(found.left[found.distance <= SIGHT], minlength=len(layers.left))
    if k is None or (seen[layers.left.dimensions >= 0] < k).any():
        source = layers.right.source
        cut = source.named(np.flatnonzero(layers.right.retained < 1))
        raise CRSError(
            f"{source.name}: feature {cut} cannot "
            f"be projected to the left source's CRS, so the search ends at {SIGHT / 1000:,.0f} km. "
            "Give a shorter distance, or bring the left source to lon/lat."
        )
