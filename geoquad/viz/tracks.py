"""Samples of moving objects, joined into the lines that they travelled."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Floats, Geometries
from geoquad.errors import GeoquadWarning, OptionError
from geoquad.layer.samples import Timing, open_samples
from geoquad.options import Shared
from geoquad.viz.labels import Labels
from geoquad.viz.sources import PICTURE, Backdrop


@dataclass(frozen=True)
class Tracks:
    """A line for each unbroken stretch."""

    backdrop: Backdrop  # indexed by the objects' ids
    lines: Geometries
    seconds: list[Floats]  # since `origin`, at each vertex of each line
    origin: float | pd.Timestamp | pd.Timedelta

    def since(self, time: Any) -> float:
        """A time of the table in `seconds`; NaN if the table counts time another way."""
        try:
            passed = time - self.origin
        except TypeError:
            return np.nan
        return float(passed.total_seconds() if isinstance(passed, pd.Timedelta) else passed)

    def between(self, line: int, start: float, end: float) -> Floats:
        """The path along one line from one time to another; nothing if it was not travelled."""
        seconds, xy = self.seconds[line], shapely.get_coordinates(self.lines[line])
        if not (start <= seconds[-1] and end >= seconds[0]):
            return xy[:0]
        times = np.r_[start, seconds[(seconds > start) & (seconds < end)], end]
        return np.column_stack([np.interp(times, seconds, axis) for axis in xy.T])


def joined(words: Labels, backdrop: Backdrop, points: Geometries, turn: float) -> Tracks | None:
    """None unless the layer is of points with the table's own columns of ids and times.

    A step of over half a `turn` would be drawn the long way round the globe, so is left out.
    """
    there, option = ~shapely.is_missing(points), words.options.get
    if not there.any() or shapely.get_type_id(points[there]).any():
        return None
    frame = backdrop.frame.copy(deep=False)
    frame[frame.active_geometry_name] = points
    timing = Timing(
        words.id_column(0), option("time"), option("max_gap"), option("time_format"), "first"
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GeoquadWarning)  # the analysis has given them
            _, samples, _, _ = open_samples(
                PICTURE, [frame], timing, Shared(crs=False, progress=False), ()
            )
    except OptionError:
        return None
    rows, origin = samples.rows, samples.clock.origin
    in_numbers = isinstance(origin, float)
    if "start" in words.table and (words.table["start"].dtype.kind in "iuf") != in_numbers:
        return None  # the numbers were read as times by a format that is not known here
    if not len(rows):
        return None
    joins = samples.onward[:-1] & (np.abs(np.diff(samples.xy[:, 0])) <= turn / 2)
    starts = np.r_[True, ~joins]
    alone = starts & np.r_[~joins, True]  # a line needs two vertices
    at = np.repeat(np.arange(len(rows)), 1 + alone)
    lines = shapely.linestrings(samples.xy[at], indices=(np.cumsum(starts) - 1)[at])
    lines[alone[starts]] = points[rows[alone]]
    stretches = gpd.GeoDataFrame(geometry=lines, index=samples.names.take(samples.track[starts]))
    times = np.split(samples.seconds, np.flatnonzero(starts)[1:])
    return Tracks(replace(backdrop, frame=stretches), lines, times, origin)
