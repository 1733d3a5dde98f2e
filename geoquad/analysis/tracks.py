"""Timed positions as lines."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, Unpack

import numpy as np

from geoquad.engine.tracks.paths import LEEWAY, lines_of, paths_of, unbroken
from geoquad.layer.open import Source
from geoquad.layer.samples import Timing, open_samples
from geoquad.layer.times import Duration
from geoquad.options import Question, Shared, flag
from geoquad.results.result import Taken, Values
from geoquad.results.tables import layer_ids, new_rows
from geoquad.run.deliver import Answer, deliver

TRACKS = Question("tracks", distances=True)


def tracks(
    points: Source,
    *,
    id: str,
    time: str | Sequence[str],
    max_gap: Duration | None = None,
    max_speed: float | str | None = None,
    time_format: str | None = None,
    duplicates: Literal["raise", "first", "mean"] = "raise",
    columns: Iterable[Hashable] | None = (),
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """A line for each unbroken stretch of each object's samples.

    Parameters
    ----------
    points, id, time, max_gap, max_speed, time_format, duplicates
        As in `encounters`. A gap of over `max_gap` starts a new line.
    columns : list, optional
        Attributes to carry, from each line's first sample. None carries all.
    geometry, measure, crs, invalid, threads, progress, layer, encoding, arrow, output, overwrite
        As in `overlaps`.

    Returns
    -------
    GeoDataFrame
        `id`, `start`, `end`, `duration` in seconds, `track_length` in metres, and the line; a point
        if the object did not move. Ordered by `id`, then `start`.

    Examples
    --------
    >>> import geopandas
    >>> samples = geopandas.GeoDataFrame(
    ...     {"ship": "a", "t": [0, 10, 500, 520]},
    ...     geometry=geopandas.points_from_xy([0, 3, 50, 50], [0, 4, 0, 8]),
    ... )
    >>> tracks(samples, id="ship", time="t", max_gap=60, geometry=False)
      id  start    end  duration  track_length
    0  a    0.0   10.0      10.0           5.0
    1  a  500.0  520.0      20.0           8.0
    """
    geometry = flag("geometry", geometry)
    timing = Timing(id, time, max_gap, time_format, duplicates, max_speed)
    layers, samples, notes, options = open_samples(TRACKS, [points], timing, shared, columns)
    first, _, last, _ = unbroken(samples.onward)
    legs, lengths = np.flatnonzero(samples.onward), np.zeros(len(samples.onward))
    lengths[legs] = samples.cartesian.distances(samples.points[legs], samples.points[legs + 1])
    source, rows, seconds = layers.left.source, samples.rows[first], samples.seconds
    table: dict[Hashable, Values] = {
        "id": layer_ids(source, rows),
        "start": samples.clock.times(seconds[first]),
        "end": samples.clock.times(seconds[last]),
        "duration": seconds[last] - seconds[first],
        "track_length": np.add.reduceat(lengths, first),
    }
    for name, values in source.carried():
        if not (name == id == "id"):
            while name in table:
                name = f"{name}_original"
            table[name] = Taken(values, rows)
    lines = None
    if geometry:
        paths = paths_of(layers, samples, LEEWAY)
        lines = lines_of(paths, unbroken(paths.onward))
    return deliver(new_rows(layers, [*table.items()], lines, **notes), layers, options)
