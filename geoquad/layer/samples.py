"""Timed positions of moving objects, checked and put in order."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from shapely import GeometryType

from geoquad._arrays import Floats, Ints, Mask
from geoquad._units import speed
from geoquad.errors import CRSError, GeometryError, OptionError, counted, warn
from geoquad.io.dataset import SKIP
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair, pair
from geoquad.layer.times import Clock, Duration, duration, read_clock, time_columns
from geoquad.options import Columns, Options, Question, Shared, choice, gather

LINES = GeometryType.LINESTRING, GeometryType.MULTILINESTRING
SAME_PLACE = 1e-7  # metres; 180° east and 180° west differ by less
ROUNDING = 1 + 1e-9  # a leg of just `max_speed` is not too fast


class Timing(NamedTuple):
    """The options that say how rows make tracks."""

    id: Hashable
    time: object
    max_gap: Duration | None
    time_format: str | None
    duplicates: str
    max_speed: float | str | None = None


@dataclass(frozen=True)
class Samples:
    """In order of track and time, each once."""

    rows: Ints  # in the source
    track: Ints  # a position in `names`
    seconds: Floats
    xy: Floats
    points: Floats  # in `cartesian`
    onward: Mask  # whether the object is followed from here to the next sample
    names: pd.Index
    clock: Clock
    cartesian: CartesianFrame

    def latest(self, track: Ints, seconds: Floats) -> Ints:
        """Each track's last sample up to some time, at which it is under way."""
        keys = self.track + 1j * self.seconds  # complex numbers sort by one part, then the other
        return np.searchsorted(keys, track + 1j * seconds, side="right") - 1


def open_samples(
    question: Question,
    given: Sequence[Source],
    timing: Timing,
    shared: Shared,
    columns: Columns,
    zone_id: Hashable = None,
    **settings: Any,
) -> tuple[LayerPair, Samples, dict[str, Any], Options]:
    """The first source's samples, any second source beside them, and notes for the result."""
    id, time = timing.id, timing.time
    max_gap = math.inf if timing.max_gap is None else duration("max_gap", timing.max_gap)
    choice("duplicates", timing.duplicates, ("raise", "first", "mean"))
    used = [id, *time_columns(time), *[time] * isinstance(time, str)]
    settings = {"time": time, **settings, "max_gap": max_gap}
    if timing.time_format is not None:
        settings["time_format"] = timing.time_format
    if timing.max_speed is not None:
        settings["max_speed"] = speed("max_speed", timing.max_speed)
    ids = None, zone_id  # a message names a sample by its row
    options = gather(question, shared, columns=columns, id=ids, uses=(used, ()), **settings)
    sides = open_layers(given, options)
    _check_not_joined(sides[0])
    track, names = _tracks(sides[0].column(id))
    clock = read_clock(sides[0], time, timing.time_format)
    layers = pair(sides, options)
    cartesian, layer = CartesianFrame.of(layers), layers.left

    rows = _usable_rows(layer, track, clock, options.invalid)
    blank = int((layer.dimensions >= 0).sum()) - len(rows)
    notes = {"skipped": layers.report.total("skipped") + blank, "tracks": len(names)}
    rows, xy, points = _in_order(layer, rows, track, names, clock, cartesian, timing.duplicates)
    track, seconds = track[rows], clock.seconds[rows]
    onward = _onward(layer.source.name, track, seconds, max_gap)
    samples = Samples(rows, track, seconds, xy, points, onward, names, clock, cartesian)
    if "max_speed" in settings:
        samples = _at_most(settings["max_speed"], samples, max_gap, layer.source)
    named = replace(layer, source=replace(layer.source, id=id))
    right = layers.right
    if layers.alone:
        right = replace(named, source=replace(right.source, id=id))
    layers = replace(layers, left=named, right=right)
    return layers, samples, notes, options


def _at_most(speed: float, samples: Samples, max_gap: float, source: Layer) -> Samples:
    """Without the samples that could only be reached and left faster. Other such legs are gaps."""

    def too_fast(start: Ints, end: Ints) -> Mask:
        lengths = samples.cartesian.distances(samples.points[start], samples.points[end])
        times = samples.seconds[end] - samples.seconds[start] + _slack(samples.seconds)
        return (samples.track[start] == samples.track[end]) & (lengths > speed * times * ROUNDING)

    every = np.arange(len(samples.rows))
    fast = too_fast(every[:-1], every[1:])
    strays = np.flatnonzero(fast[:-1] & fast[1:]) + 1
    # Between two strays may lie a good sample, which fits the nearest that are not in doubt.
    sound = np.delete(every, strays)
    after = np.searchsorted(sound, strays)
    strays = strays[too_fast(sound[after - 1], strays) | too_fast(strays, sound[after])]

    keep = np.delete(every, strays)
    track, seconds = samples.track[keep], samples.seconds[keep]
    onward = _are_joined(track, seconds, max_gap)
    gaps = np.flatnonzero(onward[:-1] & too_fast(keep[:-1], keep[1:]))
    onward[gaps] = False
    done = []
    if len(strays):
        named = source.named(samples.rows[strays])
        done.append(f"dropped {counted(len(strays), 'sample')} ({named})")
    if len(gaps):
        named = source.named(samples.rows[keep[gaps]])
        done.append(f"left {counted(len(gaps), 'gap')} (after {named})")
    if done:
        unit = "" if source.crs is None else " m/s"
        warn(f"{source.name}: for speeds over {speed:g}{unit}, {' and '.join(done)}")
    return replace(
        samples,
        rows=samples.rows[keep],
        track=track,
        seconds=seconds,
        xy=samples.xy[keep],
        points=samples.points[keep],
        onward=onward,
    )


def _check_not_joined(source: Layer) -> None:
    """KML's tracks are lines, with their `times` as lists, unless its other layer is chosen."""
    is_kml = source.name.lower().endswith((".kml", ".kmz"))
    has_times = "times" in (source.layout.stored or ())
    if is_kml and has_times and np.isin(source.geometry.types, LINES).any():
        raise GeometryError(
            f"{source.name}: its tracks are lines here, and their samples are in the layer "
            "track_points. Give --layer track_points --id track_fid --time time (layer=, id= "
            "and time= in Python)."
        )


def _slack(seconds: Floats) -> float:
    """What rounding may add to a time, or take from it."""
    return float(4 * np.spacing(seconds.max(initial=0)))


def _are_joined(track: Ints, seconds: Floats, max_gap: float) -> Mask:
    bridged = np.diff(seconds) <= max_gap + _slack(seconds)
    return np.append((np.diff(track) == 0) & bridged, False)[: len(track)]


def _onward(name: str, track: Ints, seconds: Floats, max_gap: float) -> Mask:
    same, steps = np.diff(track) == 0, np.diff(seconds)
    onward = _are_joined(track, seconds, max_gap)
    if same.any() and not onward.any():
        warn(
            f"{name}: no two samples are joined, as the longest gap allowed is {max_gap:g} s and "
            f"all {counted(same.sum(), 'step')} are {steps[same].min():g} s or longer. "
            "Raise --max-gap (max_gap= in Python). Numbers count as seconds, unless --time-format "
            "(time_format=) says otherwise."
        )
    return onward


def _tracks(ids: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's track, or -1, and the tracks' names: sorted, so the order of rows is no matter."""
    try:
        track, names = pd.factorize(ids, sort=True)
    except TypeError as error:
        raise OptionError(f"column {ids.name!r} cannot name objects: {error}.") from error
    return track.astype(np.int64), names


def _usable_rows(layer: IndexedLayer, track: Ints, clock: Clock, invalid: str) -> Ints:
    source, placed = layer.source, layer.dimensions >= 0
    others = np.flatnonzero((layer.dimensions > 0) | (np.diff(layer.edge_index.features) > 1))
    if len(others):
        kind = source.geometry.shapely(others[:1])[0].geom_type
        raise GeometryError(
            f"{source.name}: feature {source.named(others[:1])} is a {kind}. "
            "Tracks are given as one point for each "
            "sample, with an id and a time."
        )
    known = (track >= 0) & ~np.isnan(clock.seconds)
    if len(blank := np.flatnonzero(placed & ~known)):
        rows = f"{counted(len(blank), 'row')} with no id or no time ({source.named(blank)})"
        if invalid == "raise":
            raise GeometryError(f"{source.name} has {rows}. Fill them in, or {SKIP}.")
        warn(f"{source.name}: skipped {rows}")
    return np.flatnonzero(placed & known)


def _in_order(
    layer: IndexedLayer,
    rows: Ints,
    track: Ints,
    names: pd.Index,
    clock: Clock,
    cartesian: CartesianFrame,
    duplicates: str,
) -> tuple[Ints, Floats, Floats]:
    """The row, coordinates and point of each sample."""
    rows = rows[np.lexsort((clock.seconds[rows], track[rows]))]
    track, seconds, source = track[rows], clock.seconds[rows], layer.source
    xy = layer.edge_index.xy[layer.edge_index.features[rows]]
    points = cartesian.points(xy)
    if len(lost := rows[np.isnan(points).any(axis=1)]):
        raise CRSError(
            f"{source.name}: feature {source.named(lost)} lies off the map. Check the CRS."
        )
    again = np.flatnonzero((np.diff(track) == 0) & (np.diff(seconds) == 0)) + 1
    moved = np.abs(points[again] - points[again - 1]).max(axis=1, initial=0)
    if len(clashes := again[moved > (SAME_PLACE if cartesian.globe else 0)]):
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
            changed, points[changed] = _means(points, again, clashes, cartesian)
            xy[changed] = cartesian.coordinates(points[changed])
    return np.delete(rows, again), np.delete(xy, again, axis=0), np.delete(points, again, axis=0)


def _means(
    points: Floats, again: Ints, clashes: Ints, cartesian: CartesianFrame
) -> tuple[Mask, Floats]:
    """The rows of samples with several places, and their means. Rows `again` repeat a sample."""
    sample = np.cumsum(~np.isin(np.arange(len(points)), again))
    rows = np.isin(sample, sample[clashes])
    places = pd.DataFrame(points[rows]).assign(sample=sample[rows]).drop_duplicates()
    means = places.groupby("sample").mean().loc[sample[rows]].to_numpy()
    return rows, cartesian.from_degrees(cartesian.degrees(means)) if cartesian.globe else means
