import itertools

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest

import geoquad
from geoquad.engine.tracks import intervals
from tests.oracle import series

GEOD = pyproj.Geod(ellps="WGS84")
TIMES = ["start", "end", "closest_time"]


def tracks(rows, crs=None):
    frame = pd.DataFrame(rows, columns=["id", "t", "x", "y"])
    return gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(frame.x, frame.y), crs=crs)


def find(frame, distance, **options):
    return geoquad.encounters(frame, id="id", time="t", distance=distance, **options)


CROSSING = [("a", 0, -100, 0), ("a", 200, 100, 0), ("b", 0, 0, -110), ("b", 200, 0, 90)]


def test_a_crossing_between_samples_has_its_closed_form():
    # The squared distance is (t - 100)² + (t - 110)².
    (row,) = find(tracks(CROSSING), 10).itertuples()
    assert (row.start, row.end, row.closest_time) == pytest.approx((100, 110, 105))
    assert row.min_distance == pytest.approx(50**0.5)
    assert np.ravel(row.geometry.coords) == pytest.approx([5, 0, 0, -5])


@pytest.mark.parametrize("seed", range(3))
def test_meetings_match_dense_resampling(seed, monkeypatch):
    monkeypatch.setattr(intervals, "TREE_BOXES", 100)
    rng, rows, paths = np.random.default_rng(seed), [], {}
    clock, max_gap = np.arange(0, 300, 1 / 128), 25
    for name in range(12):
        t = np.unique(rng.integers(0, 300, rng.integers(1, 60)))
        xy = rng.random(2) * 40 + np.cumsum(rng.normal(0, 4, (len(t), 2)), axis=0)
        rows += [(name, *sample) for sample in zip(t, *xy.T, strict=True)]
        before = np.searchsorted(t, clock, side="right") - 1
        there = np.isin(clock, t) | (np.r_[np.diff(t), np.inf][before] <= max_gap)
        paths[name] = np.where(there, np.interp(clock, t, xy[:, 0] + 1j * xy[:, 1]), np.nan)
    expected = []
    for a, b in itertools.combinations(paths, 2):
        apart = np.abs(paths[a] - paths[b])
        for start, stop in np.flatnonzero(np.diff(np.r_[0, apart <= 8, 0])).reshape(-1, 2):
            expected.append((a, b, clock[start], clock[stop - 1], apart[start:stop].min()))
    frame = tracks(rows)
    table = find(pd.concat([frame, frame[::3]]).sample(frac=1, random_state=0), 8, max_gap=max_gap)
    got = table[["left_id", "right_id", "start", "end", "min_distance"]].to_numpy()
    assert len(expected) > 10 and got == pytest.approx(np.array(expected), abs=0.02)


def test_a_gap_is_bridged_only_up_to_max_gap():
    assert [len(find(tracks(CROSSING), 10, max_gap=gap)) for gap in (200, "4min")] == [1, 1]
    with pytest.warns(geoquad.GeoquadWarning, match="no two samples are joined"):
        assert len(find(tracks(CROSSING), 10, max_gap="199s")) == 0


def test_a_long_meeting_is_one_row_and_a_lone_sample_is_an_instant():
    convoy = [(name, t / 10, t, y) for t in range(500) for name, y in (("a", 0), ("b", 1))]
    table = find(tracks([*convoy, ("c", 7.05, 70.5, -2)]), 2.5, max_gap=0.1)
    assert table[TIMES].to_numpy() == pytest.approx(np.array([[0, 49.9, 0], [7.05] * 3]))


@pytest.mark.parametrize(("lon", "lat"), [(10, 55), (180, 0), (0, 90)])
@pytest.mark.parametrize("metres", [1000, 500_000])
def test_ships_on_the_globe_take_the_short_way(lon, lat, metres):
    ends = [GEOD.fwd(lon, lat, heading, metres)[:2] for heading in (250, 70)]
    buoy = GEOD.fwd(lon, lat, 160, 30)[:2]
    rows = [
        ("ship", 0, *ends[0]),
        ("ship", 2 * metres, *ends[1]),
        ("buoy", 0, *buoy),
        ("buoy", 1e7, *buoy),
    ]
    (row,) = find(tracks(rows, 4326), 50).itertuples()
    assert (row.start - metres, row.end - metres, row.min_distance) == pytest.approx(
        (-40, 40, 30), rel=1e-3
    )


def test_web_mercator_tracks_are_in_true_metres():
    rows = [("a", 0, 9.99, 60), ("a", 100, 10.01, 60), ("b", 0, 10, 60.001), ("b", 100, 10, 60.001)]
    table = find(tracks(rows, 4326).to_crs(3857), 120)
    assert table.min_distance.tolist() == pytest.approx([111.4], rel=1e-3) and table.crs == 3857


NOON = pd.Timestamp("2024-03-31 00:58:30", tz="UTC")  # clocks in Paris change 90 s later


@pytest.mark.parametrize(
    "written",
    [
        lambda t: t.dt.tz_convert("Europe/Paris").dt.as_unit("s"),
        lambda t: t.dt.tz_convert("Europe/Paris").map(pd.Timestamp.isoformat),
        lambda t: t.dt.tz_localize(None),
        lambda t: t.dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
        lambda t: t.dt.strftime("%d/%m/%Y %H:%M:%S"),
        lambda t: t.dt.strftime("%m/%d/%Y %I:%M:%S %p"),
        lambda t: t.dt.strftime("%Y/%m/%d %H:%M:%S"),
        lambda t: pd.Series(
            [x.tz_convert(z) for x, z in zip(t, ["UTC", "Asia/Tokyo"] * 2, strict=True)]
        ),
    ],
)
def test_times_may_be_datetimes_or_text(written):
    frame = tracks(CROSSING)
    frame["t"] = written(NOON + pd.to_timedelta(frame.t, unit="s"))
    table = find(frame, 10, max_gap=pd.Timedelta(hours=1))
    assert (pd.to_datetime(table[TIMES].iloc[0], utc=True) - NOON).dt.total_seconds().tolist() == [
        100,
        110,
        105,
    ]
    if isinstance(frame.t.dtype, pd.DatetimeTZDtype):
        assert table.start.dt.tz == frame.t.dt.tz
    assert find(frame, 1).dtypes.equals(table.dtypes) and len(find(frame[:0], 1)) == 0


def test_day_and_month_are_not_guessed():
    frame = tracks(CROSSING).assign(t=["01/02/2024 10:00", "01/02/2024 10:05"] * 2)
    with pytest.raises(geoquad.OptionError, match="day first or the month first"):
        find(frame, 10)
    assert find(frame, 10, time_format="%d/%m/%Y %H:%M").start[0].month == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": [0, 0, 0, 200]}, "a is in two places at 0"),
        ({"t": ["2024-01-01", "soon", "2024-01-01", "2024-01-02"]}, "'soon' in feature 1"),
        ({"t": ["2024-01-01T00:00Z", "2024-01-01T01:00"] * 2}, "with a zone and"),
        ({"geometry": series(*[(0, 0, 1, 1)] * 4)}, "is a Polygon"),
    ],
)
def test_bad_tracks_are_refused(change, message):
    with pytest.raises(geoquad.GeoquadError, match=message):
        find(tracks(CROSSING).assign(**change), 10)


def test_rows_with_no_id_or_time_are_skipped_with_a_warning():
    with pytest.warns(geoquad.GeoquadWarning, match=r"2 rows with no id or no time \(4, 5\)"):
        assert len(find(tracks([*CROSSING, (None, 5, 0, 0), ("a", None, 0, 0)]), 10)) == 1


def test_the_verb_reads_an_ais_export(command, tmp_path):
    (tmp_path / "ais.csv").write_text(
        "MMSI,BaseDateTime,LAT,LON\n"
        "002,2024-01-01T00:10:00,0,0.01\n002,2024-01-01T00:00:00,0,-0.01\n"
        "002,2024-01-01T00:05:00,91,181\n"  # how AIS says that it has no position
        "003,2024-01-01T00:00:00,-0.01,0\n003,2024-01-01T00:10:00,0.01,0\n"
    )
    flags = "--id", "MMSI", "--time", "BaseDateTime", "--distance", 100, "--max-gap", 600
    run = command("encounters", "ais.csv", *flags)
    assert run.stdout.splitlines()[1].startswith("002,003,2024-01-01") and "00:05:00" in run.stdout
    assert "warning: out" not in command("encounters", "ais.csv", *flags, "-o", "out.gpkg").stderr
    assert gpd.read_file(tmp_path / "out.gpkg").start.dtype.kind == "M"
    assert "1 encounter among 2 tracks" in run.stderr
