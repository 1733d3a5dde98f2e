"""What a route passes through, in order."""

from functools import partial
from typing import Unpack

import numpy as np

from geoquad._arrays import Ints
from geoquad.engine.routes import passages
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    Columns,
    Distance,
    Names,
    Options,
    Question,
    Shared,
    flag,
    gather,
    length,
)
from geoquad.results.result import Result
from geoquad.results.tables import pair_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

ALONG = Question("along", ("routes", "features"), distances=True)
CURE = "The routes come first. To go round a polygon, give its boundary."


def along(
    routes: Source,
    features: Source,
    *,
    distance: Distance = 0,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """What each route passes through and passes by, in order, with metres from its start.

    Parameters
    ----------
    routes : GeoDataFrame, GeoSeries or path
        Lines. Each is followed as it is drawn, and its parts in their order.
    features : GeoDataFrame, GeoSeries or path
        A polygon has a row for each unbroken stretch of a route inside it or on its border. A point
        has one at the route's nearest place. A line has one wherever a route meets it.
    distance : float or str
        How far from a route a point may be. In true metres, or with a unit, as in "50ft".
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
        As in `overlaps`. "auto" measures in the plane only where that is true to 0.1%.

    Returns
    -------
    GeoDataFrame
        `left_id` (the route), `right_id`, `from_distance` and `to_distance` in metres from the
        route's start, the attributes, and that stretch of the route or that place on it.

    Examples
    --------
    >>> import shapely
    >>> there_and_back = shapely.LineString([(0, 0), (100, 0), (0, 0)])
    >>> park, stop = shapely.box(10, -5, 30, 5), shapely.Point(50, 2)
    >>> along(there_and_back, [park, stop], distance=3)
       left_id  right_id  from_distance  to_distance                 geometry
    0        0         0           10.0         30.0  LINESTRING (10 0, 30 0)
    1        0         1           50.0         50.0             POINT (50 0)
    2        0         0          170.0        190.0  LINESTRING (30 0, 10 0)
    """
    reach, geometry = length("distance", distance), flag("geometry", geometry)
    options = gather(ALONG, shared, id=id, columns=columns, distance=reach, geometry=geometry)
    plan = Rows(partial(_rows, options), reach=reach, partners=partial(_partners, reach))
    return answer(plan, open_layers([routes, features], options, streams=(0, 1)), options)


def _rows(options: Options, layers: LayerPair) -> Result:
    layers.left.check_are_lines("along", CURE)
    distance = options.settings["distance"]
    if distance and not layers.has(1, 0) and (layers.has(1, 1) or layers.has(1, 2)):
        layers.report.say(
            f"{layers.right.source.name} has no points, and distance applies only to points. "
            "For the lines or polygons near a route, buffer them first."
        )
    found = passages(layers, distance, options.settings["geometry"])
    metrics = {"from_distance": found.distances[:, 0], "to_distance": found.distances[:, 1]}
    return pair_rows(layers, found.route, found.feature, metrics, found.geometry)


def _partners(distance: float, layers: LayerPair) -> list[Ints]:
    found = passages(layers, distance, geometry=False)
    return [np.stack([found.route, found.feature])]
