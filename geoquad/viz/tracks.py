"""Samples of moving objects, joined into the lines that they travelled."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoquad._arrays import Geometries, Ints
from geoquad.engine.tracks.paths import LEEWAY, Paths, Stretches, lines_of, paths_of, unbroken
from geoquad.errors import GeometryError, GeoquadWarning, OptionError
from geoquad.geometry.column import GeometryColumn
from geoquad.layer.layer import Layer
from geoquad.layer.samples import Timing, open_samples
from geoquad.layer.times import Clock
from geoquad.options import Shared
from geoquad.viz.labels import Labels
from geoquad.viz.sources import PICTURE


@dataclass(frozen=True)
class Tracks:
    layer: Layer  # a line for each unbroken stretch, under its object's id
    paths: Paths
    clock: Clock

    def between(
        self, lines: Ints, start: float | pd.Timestamp, end: float | pd.Timestamp
    ) -> Geometries:
        """What was travelled of some lines from one of the table's times to another."""
        times, whole = [*map(self.clock.since, (start, end))], unbroken(self.paths.onward)
        places = []
        for first, last in zip(whole.first[lines], whole.last[lines], strict=True):
            seconds = self.paths.seconds[first : last + 1]
            if times[0] <= seconds[-1] and times[1] >= seconds[0]:
                places.append(np.interp(times, seconds, np.arange(first, last + 1)))
        edge, share = np.divmod(np.reshape(places, (-1, 2)).T, 1)
        first, last = edge.astype(np.int64)
        return lines_of(self.paths, Stretches(first, share[0], last, share[1]))


def tracks_of(labels: Labels, points: Layer) -> Tracks | None:
    """None unless the layer is of points with the table's own columns of ids and times."""
    timing = Timing._make(map(labels.options.get, Timing._fields))
    timing = timing._replace(id=labels.id_column(0), duplicates="first")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GeoquadWarning)  # the analysis has given them
            layers, samples, _, _ = open_samples(
                PICTURE, [points], timing, Shared(progress=False, invalid="skip"), ()
            )
    except (OptionError, GeometryError):
        return None
    in_numbers = isinstance(samples.clock.origin, float)
    if "start" in labels.table and (labels.table["start"].dtype.kind in "iuf") != in_numbers:
        return None  # the numbers were read as times by a format that is not known here
    if not len(samples.rows):
        return None
    paths = paths_of(layers, samples, LEEWAY)
    whole = unbroken(paths.onward)
    lines = GeometryColumn.from_shapely(lines_of(paths, whole))
    ids = samples.names.take(samples.track[paths.sample[whole.first]])
    return Tracks(Layer(points.name, lines, points.crs, ids), paths, samples.clock)
