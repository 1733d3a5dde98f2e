"""Which moving objects entered which zones, when, and for how long."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np

from geoquad.engine.tracks.paths import lines_of, paths_of
from geoquad.engine.tracks.stays import find_stays
from geoquad.errors import OptionError
from geoquad.layer.open import Source
from geoquad.layer.samples import Timing, open_samples
from geoquad.layer.times import Duration
from geoquad.options import Columns, Question, Shared, flag
from geoquad.results.tables import pair_rows
from geoquad.run.deliver import Answer, deliver

VISITS = Question(
    "visits",
    ("points", "zones"),
    least_dimensions=(0, 1),
    cure="The zones come second. For what came near a point, buffer it first.",
)


def visits(
    points: Source,
    zones: Source,
    *,
    id: str | tuple[str, str | None],
    time: str | Sequence[str],
    max_gap: Duration | None = None,
    max_speed: float | str | None = None,
    time_format: str | None = None,
    duplicates: Literal["raise", "first", "mean"] = "raise",
    columns: Columns = ((), None),
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """One row for each stay of an object in a zone.

    Objects move as in `encounters`, so a crossing between two samples is found too. A zone's border
    is part of it.

    Parameters
    ----------
    points, time, max_gap, max_speed, time_format, duplicates
        As in `encounters`. A gap of over `max_gap` ends a stay.
    zones : GeoDataFrame or path
        Polygons; or lines, such as gates, whose crossings take no time.
    id : str or (str, str)
        The column that names the objects; or that, and the one that names the zones.
    columns : list or (list, list), optional
        Attributes to carry: by default the zone's. An object's are from its last sample up to
        `start`.
    geometry, measure, crs, invalid, threads, progress, layer, encoding, arrow, output, overwrite
        As in `overlaps`.

    Returns
    -------
    GeoDataFrame
        `left_id` (the object), `right_id` (the zone), `start`, `end`, `duration` in seconds, and
        the path inside; a point if that has no length. Ordered by `left_id`, then `start`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> samples = geopandas.GeoDataFrame(
    ...     {"ship": "a", "t": [0, 100]}, geometry=geopandas.points_from_xy([0, 20], [1, 1])
    ... )
    >>> harbour = geopandas.GeoSeries([shapely.box(5, 0, 10, 2)])
    >>> visits(samples, harbour, id="ship", time="t")
      left_id  right_id  start   end  duration                geometry
    0       a         0   25.0  50.0      25.0  LINESTRING (5 1, 10 1)
    """
    geometry, ids = flag("geometry", geometry), id if isinstance(id, tuple | list) else (id, None)
    if len(ids) != 2:
        raise OptionError("id must be the objects' column, or that and the zones'.")
    timing = Timing(ids[0], time, max_gap, time_format, duplicates, max_speed)
    layers, samples, notes, options = open_samples(
        VISITS, [points, zones], timing, shared, columns, ids[1]
    )
    paths = paths_of(layers, samples, 0)
    zone, stays = find_stays(layers, paths)

    start = paths.between(paths.seconds, stays.first, stays.enters)
    order = np.lexsort((zone, start, samples.track[paths.sample[stays.first]]))
    zone, start, stays = zone[order], start[order], stays.take(order)
    end = paths.between(paths.seconds, stays.last, stays.leaves)
    rows = samples.rows[samples.latest(samples.track[paths.sample[stays.first]], start)]
    times = samples.clock.times
    metrics = {"start": times(start), "end": times(end), "duration": end - start}
    lines = lines_of(paths, stays) if geometry else None
    return deliver(pair_rows(layers, rows, zone, metrics, lines, **notes), layers, options)
