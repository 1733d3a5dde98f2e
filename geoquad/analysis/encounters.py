"""When moving objects came close to each other."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.engine.tracks.spells import along_geodesics, find_spells, legs_of
from geoquad.errors import CRSError, GeometryError, OptionError, counted, warn
from geoquad.geometry import motion
from geoquad.io.dataset import SKIP
from geoquad.layer.prepare import Layer, layers_of
from geoquad.layer.source import Given, open_sources
from geoquad.layer.space import Space
from geoquad.layer.times import Clock, duration, read_clock, time_columns
from geoquad.options import Distance, Question, Shared, choice, flag, gather, length
from geoquad.table import finish

SAME_PLACE = 1e-7  # metres; 180° east and 180° west differ by less
ENCOUNTERS = Question("encounters", distances=True)


def encounters(
    points: Given,
    *,
    id: str,
    time: str | Sequence[str],
    distance: Distance,
    max_gap: Any = None,
    time_format: str | None = None,
    duplicates: Literal["raise", "first", "mean"] = "raise",
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> gpd.GeoDataFrame:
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
    time_format : str, optional
        How times are written, as for `strptime`, where that is not plain. For numbers, "s", "ms",
        "us" or "ns" since 1970, or "excel" for a spreadsheet's days.
    duplicates : {"raise", "first", "mean"}
        For one object in two places at one time: an error, its first row, or the mean place.
    geometry, measure, crs, invalid, threads, progress, layer, encoding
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
    max_gap = math.inf if max_gap is None else duration("max_gap", max_gap)
    settings = {"time": time, "distance": distance, "max_gap": max_gap}
    choice("duplicates", duplicates, ("raise", "first", "mean"))
    used = [id, *time_columns(time), *[time] * isinstance(time, str)]
    options = gather(ENCOUNTERS, shared, columns=[], uses=(used, ()), **settings)
    (source,) = open_sources([points], options)
    track, names = _tracks(source.column(id))
    clock = read_clock(source, time, time_format)
    layers = layers_of((source, source), True, options)
    space, distance = Space.of(layers), float(distance)

    rows = _usable_rows(layers.left, track, clock, options.invalid)
    samples = _samples(layers.left, rows, track, names, clock, space, duplicates)
    legs = legs_of(*samples, max_gap)
    steps = np.diff(samples[1])[np.diff(samples[0]) == 0]
    if len(steps) and not np.diff(legs.times).any():
        warn(
            f"{source.name}: no two samples are joined, as the longest gap allowed is "
            f"{max_gap:g} s and all {counted(len(steps), 'step')} are {steps.min():g} s or longer. "
            "Raise --max-gap (max_gap= in Python). Numbers count as seconds, unless --time-format "
            "(time_format=) says otherwise."
        )
    legs = along_geodesics(legs, space, distance)
    keys, found = find_spells(legs, len(names), space, distance, layers.pool)

    left, right = np.divmod(keys, max(len(names), 1))
    ends = [space.coordinates(found[:, at : at + 3]) for at in (motion.LEFT_AT, motion.RIGHT_AT)]
    columns = {
        "left_id": names.take(left).array,
        "right_id": names.take(right).array,
        "start": clock.times(found[:, motion.START]),
        "end": clock.times(found[:, motion.END]),
        "closest_time": clock.times(found[:, motion.CLOSEST]),
        "min_distance": np.minimum(space.distances(*map(space.points, ends)), distance),
    }
    lines = space.lines(*ends) if geometry else None
    return finish(
        pd.DataFrame(columns),
        layers,
        lines,
        ids=[str(id)] * 2,
        skipped=len(track) - len(rows),
        tracks=len(names),
    )


def _tracks(ids: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's track, or -1, and the tracks' names: sorted, so the order of rows is no matter."""
    try:
        track, names = pd.factorize(ids, sort=True)
    except TypeError as error:
        raise OptionError(f"column {ids.name!r} cannot name objects: {error}.") from error
    return track.astype(np.int64), names


def _usable_rows(layer: Layer, track: Ints, clock: Clock, invalid: str) -> Ints:
    source, placed = layer.source, layer.dimensions >= 0
    others = np.flatnonzero((layer.dimensions > 0) | (np.diff(layer.edge_index.features) > 1))
    if len(others):
        raise GeometryError(
            f"{source.name}: feature {source.named(others[:1])} is a "
            f"{source.geometries[others[0]].geom_type}. Tracks are given as one point for each "
            "sample, with an id and a time."
        )
    known = (track >= 0) & ~np.isnan(clock.seconds)
    if len(blank := np.flatnonzero(placed & ~known)):
        rows = f"{counted(len(blank), 'row')} with no id or no time ({source.named(blank)})"
        if invalid == "raise":
            raise GeometryError(f"{source.name} has {rows}. Fill them in, or {SKIP}.")
        warn(f"{source.name}: skipped {rows}")
    return np.flatnonzero(placed & known)


def _samples(
    layer: Layer,
    rows: Ints,
    track: Ints,
    names: pd.Index,
    clock: Clock,
    space: Space,
    duplicates: str,
) -> tuple[Ints, Floats, Floats]:
    """Track, seconds and point of each sample, in order, each once."""
    rows = rows[np.lexsort((clock.seconds[rows], track[rows]))]
    track, seconds, source = track[rows], clock.seconds[rows], layer.source
    points = space.points(layer.edge_index.xy[layer.edge_index.features[rows]])
    if len(lost := rows[np.isnan(points).any(axis=1)]):
        raise CRSError(
            f"{source.name}: feature {source.named(lost)} lies off the map. Check the CRS."
        )
    again = np.flatnonzero((np.diff(track) == 0) & (np.diff(seconds) == 0)) + 1
    moved = np.abs(points[again] - points[again - 1]).max(axis=1, initial=0)
    if len(clashes := again[moved > (SAME_PLACE if space.globe else 0)]):
        k = clashes[0]
        (when,) = clock.times(seconds[k : k + 1])
        clash = (
            f"{source.name}: {names[track[k]]} is in two places at {when} "
            f"(features {source.named(rows[k - 1 : k + 1])}; {counted(len(clashes), 'such case')} "
            "in all)."
        )
        if duplicates == "raise":
            raise GeometryError(
                f"{clash} Keep one row for each object and time, or give --duplicates first or "
                "mean (duplicates= in Python)."
            )
        warn(f"{clash} The {duplicates} place was taken.")
        if duplicates == "mean":
            points = _means(points, again, clashes, space)
    return np.delete(track, again), np.delete(seconds, again), np.delete(points, again, axis=0)


def _means(points: Floats, again: Ints, clashes: Ints, space: Space) -> Floats:
    """Each point as the mean of its sample's distinct places. Rows `again` repeat a sample."""
    sample = np.cumsum(~np.isin(np.arange(len(points)), again))
    rows = np.isin(sample, sample[clashes])
    places = pd.DataFrame(points[rows]).assign(sample=sample[rows]).drop_duplicates()
    means = places.groupby("sample").mean().loc[sample[rows]].to_numpy()
    points[rows] = space.from_degrees(space.degrees(means)) if space.globe else means
    return points
