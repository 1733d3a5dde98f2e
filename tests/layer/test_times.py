"""Times that are written as digits, or with the name of a zone."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geoquad


def track(times, **options):
    places = gpd.points_from_xy(np.arange(len(times)), np.zeros(len(times)))
    samples = gpd.GeoDataFrame({"id": "a", "t": times}, geometry=places, crs=32633)
    return geoquad.tracks(samples, id="id", time="t", **options).iloc[0]


@pytest.mark.parametrize(
    ("times", "cure", "seconds"),
    [
        ([1714564800000, 1714565400000], "ms", 600),
        (["1714564800000000", "1714565400000000"], "us", 600),
        ([1714564800 * 10**9, 1714565400 * 10**9], "ns", 600),
        ([-1714565400000.0, -1714564800000.0], "ms", 600),
        (["20240131", "20240201"], "%Y%m%d", 86_400),
        ([20240131, 20240201], "%Y%m%d", 86_400),
        ([31012024, 1022024], "%d%m%Y", 86_400),
        (["01312024", "02012024"], "%m%d%Y", 86_400),
        ([2024013123.0, 2024020100.0], "%Y%m%d%H", 3600),
        ([202401312359, 202402010000], "%Y%m%d%H%M", 60),
        ([20240131235959, 20240201000000], "%Y%m%d%H%M%S", 1),
        (["095959", "100000"], "%H%M%S", 1),
        (["0959", "1000"], "%H%M", 60),
    ],
)
def test_numbers_that_are_plainly_no_seconds_are_refused_with_a_cure(times, cure, seconds):
    with pytest.raises(geoquad.OptionError, match="time_format") as caught:
        track(times)
    assert repr(cure) in str(caught.value)
    assert track(times, time_format=cure).duration == seconds


@pytest.mark.parametrize(
    "times",
    [
        [0, 70],
        [1714564800, 1714564870],
        [20240131.5, 20240201.5],
        [20240161, 20240231],
        ["0010", "0080"],
    ],
)
def test_other_numbers_are_seconds(times):
    assert track(times).duration == 70


def test_seconds_that_look_like_dates_can_be_said_to_be_seconds():
    assert track([20240131, 20240201], time_format="s").duration == 70


def test_a_layout_is_not_ignored_for_numbers_with_a_fraction():
    assert track([95959.5, 100000.5], time_format="%H%M%S.%f").duration == 1


@pytest.mark.parametrize(
    ("zone", "hour"),
    [
        (" +0000 UTC", 4),
        ("+00:00 GMT", 4),
        (" +0100 CET", 3),
        (" +0300 +03", 1),
        (" UTC-05:00", 9),
        (" GMT+0100 (Central European Standard Time)", 3),
        ("+01:00[Europe/Paris]", 3),
        ("Z[UTC]", 4),
        (" UTC", 4),
    ],
)
def test_an_offset_with_the_name_of_a_zone_is_read(zone, hour):
    got = track([f"2025-02-11 04:10:00.250000000{zone}", f"2025-02-11 04:11:30.750000000{zone}"])
    assert (got.duration, got.start) == (90.5, pd.Timestamp(f"2025-02-11 {hour}:10:00.25Z"))
