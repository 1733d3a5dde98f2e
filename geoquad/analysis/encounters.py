"""When moving objects came close to each other."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np

from geoquad.engine.tracks.intervals import find_intervals, geodesic_chords, legs_of
from geoquad.geometry import motion
from geoquad.layer.open import Source
from geoquad.layer.samples import Timing, open_samples
from geoquad.layer.times import Duration
from geoquad.options import Columns, Distance, Question, Shared, flag, length
from geoquad.results.tables import pair_rows
from geoquad.run.deliver import Answer, deliver

ENCOUNTERS = Question("encounters", distances=True)


def encounters(
    points: Source,
    *,
    id: str,
    time: str | Sequence[str],
    distance: Distance,
    max_gap: Duration | None = None,
    max_speed: float | str | None = None,
    time_format: str | None = None,
    duplicates: Literal["raise", "first", "mean"] = "raise",
    columns: Columns = (),
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """One row for each time that two objects came within `distance` of each other.

    Objects move straight and steadily between their samples, on the globe along the shortest way,
    so a meeting between samples is found too.

    Parameters
    ----------
    points : GeoDataFrame or path
        A point for each sample, in any order. Repeated rows count once.
    id : str
        The column that names the objects.
    time : str or (str, str)
        The column of times: seconds, datetimes in any zone, or either as text. Or a column of
        dates and one of times of day.
    distance : float or str
        In true metres, or with a unit, as in "1nmi"; in the coordinates' own units if there is
        no CRS.
    max_gap : float, timedelta or str, optional
        Samples further apart in time than this are not joined. Seconds, or such as "10min".
    max_speed : float or str, optional
        In metres a second, or with a unit: "120km/h", "75mph", "30kn". A sample that could only be
        reached and left faster is dropped, and any other leg that is faster is a gap.
        One warning counts them.
    time_format : str, optional
        How times are written, as for `strptime`, where that is not plain. For numbers, "s", "ms",
        "us" or "ns" since 1970, or "excel" for a spreadsheet's days.
    duplicates : {"raise", "first", "mean"}
        For one object in two places at one time: an error, its first row, or the mean place.
    columns : list, optional
        Attributes to carry, from each object's last sample up to `closest_time`. None carries all.
    geometry, measure, crs, invalid, threads, progress, layer, encoding, arrow, output, overwrite
        As in `overlaps`. A row with no id or no time is invalid.

    Returns
    -------
    GeoDataFrame
        `left_id` (the lower), `right_id`, `start`, `end`, `closest_time`, `min_distance`, and the
        line between the two at that time. Ordered by the ids, then `start`.

    Examples
    --------
    >>> import geopandas
    >>> samples = geopandas.GeoDataFrame(
    ...     {"ship": ["a", "a", "b", "b"], "t": [0, 20, 0, 20]},
    ...     geometry=geopandas.points_from_xy([-10, 10, 0, 0], [0, 0, 3, 3]),
    ... )
    >>> encounters(samples, id="ship", time="t", distance=5, geometry=False)
      left_id right_id  start   end  closest_time  min_distance
    0       a        b    6.0  14.0          10.0           3.0
    """
    distance, geometry = length("distance", distance), flag("geometry", geometry)
    timing = Timing(id, time, max_gap, time_format, duplicates, max_speed)
    layers, samples, notes, options = open_samples(
        ENCOUNTERS, [points], timing, shared, columns, distance=distance
    )
    cartesian, clock, names = samples.cartesian, samples.clock, samples.names
    distance = float(distance)
    legs = geodesic_chords(legs_of(samples), cartesian, distance)
    keys, found = find_intervals(legs, len(names), cartesian, distance, layers.pool)

    tracks, closest = np.divmod(keys, max(len(names), 1)), found[:, motion.CLOSEST]
    left, right = (samples.rows[samples.latest(track, closest)] for track in tracks)
    ends = [cartesian.coordinates(found[:, k : k + 3]) for k in (motion.LEFT_AT, motion.RIGHT_AT)]
    metrics = {
        "start": clock.times(found[:, motion.START]),
        "end": clock.times(found[:, motion.END]),
        "closest_time": clock.times(closest),
        "min_distance": np.minimum(cartesian.distances(*map(cartesian.points, ends)), distance),
    }
    lines = cartesian.lines(*ends) if geometry else None
    return deliver(pair_rows(layers, left, right, metrics, lines, **notes), layers, options)
