"""`tracks` and `visits`, against dense resampling, Shapely and closed forms."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

import geoquad
from geoquad.engine.tracks import stays

GEOD = pyproj.Geod(ellps="WGS84")
ZONES = shapely.from_wkt(
    [
        "POLYGON ((1 1, 9 1, 9 9, 1 9, 1 1), (3 3, 7 3, 7 7, 3 7, 3 3))",
        "MULTIPOLYGON (((0 0, 4 0, 2 2, 4 4, 0 4, 0 0)), ((6 6, 10 6, 10 10, 6 6)))",
        "POLYGON ((4 0, 4 4, 2 2, 4 0))",
    ]
)
KEYS = {"id": "ship", "time": "t"}


def samples(xy, t=None, ship="a", crs=None, **more):
    t = 10 * np.arange(len(xy)) if t is None else t
    return gpd.GeoDataFrame({"ship": ship, "t": t, **more}, geometry=shapely.points(xy), crs=crs)


@pytest.mark.parametrize(
    ("crs", "corner", "scale"),
    [
        (None, (0, 0), 1),
        (32633, (5e5, 9e6), 100),
        (2263, (1e6, 2e5), 1000),
        (4326, (10, 60), 0.5),
        (4326, (177, -20), 0.5),
        (3857, (1e6, 9e6), 5e4),
        (3031, (-5e5, -5e5), 1e5),
    ],
)
def test_stays_match_dense_resampling(crs, corner, scale, monkeypatch):
    monkeypatch.setattr(stays, "TASK_EDGES", 7 if scale == 1 else 500)
    rng, steps = np.random.default_rng(0), 400
    xy = corner + scale * rng.uniform(-1, 11, (6, 8, 2))
    t = np.cumsum(rng.choice([5, 20, 99], (6, 8), p=[0.4, 0.4, 0.2]), axis=1).astype(float)
    zones = gpd.GeoSeries(shapely.transform(ZONES, lambda x: corner + scale * x), crs=crs)
    given = xy.reshape(-1, 2).copy()
    given[:, 0] -= 360 * (given[:, 0] > 180) * (crs == 4326)
    frame = samples(given, t.ravel(), np.arange(6).repeat(8), crs).sample(frac=1, random_state=0)
    table = geoquad.visits(frame, zones, max_gap=30, **KEYS)

    wanted = []
    for ship in range(6):
        times, places = [], []
        for k in range(8):
            joined = k < 7 and t[ship, k + 1] - t[ship, k] <= 30
            ends = slice(k, k + 1 + joined)
            way = np.linspace(*xy[ship, ends][[0, -1]], steps)
            if crs in (4326, 3857, 3031):
                back = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
                a, b = (back.transform(*end) for end in way[[0, -1]])
                lon, lat = np.array(GEOD.npts(*a, *b, steps, initial_idx=0, terminus_idx=0)).T
                way = np.c_[back.transform(lon, lat, direction="INVERSE")]
                way[:, 0] += 360 * (way[:, 0] < 0) * (crs == 4326)
            places += [way, *[np.full((1, 2), np.inf)] * (not joined)]
            times += [np.linspace(*t[ship, ends][[0, -1]], steps), *[[np.nan]] * (not joined)]
        times, places = np.concatenate(times), np.concatenate(places)
        for zone, shape in enumerate(zones):
            changes = np.diff(shapely.intersects_xy(shape, *places.T) * 1, prepend=0)
            spells = times[changes > 0], times[np.flatnonzero(changes < 0) - 1]
            wanted += [(ship, zone, *spell) for spell in zip(*spells, strict=True)]
    found = table[["left_id", "right_id", "start", "end"]].to_numpy(float)
    found = found[np.lexsort(found.T[::-1])]
    assert len(wanted) > 30 and found == pytest.approx(np.array(wanted), abs=20 / (steps - 1))
    assert table.duration.to_numpy() == pytest.approx(table.end - table.start)
    assert table.is_valid.all() and table.groupby("left_id").start.is_monotonic_increasing.all()


def test_paths_on_a_grid_are_what_shapely_cuts_out_though_they_graze_and_follow_borders():
    xy = np.random.default_rng(1).integers(0, 11, (300, 2, 2)) + 1e7
    zones = shapely.transform(
        [*ZONES, shapely.LineString([(0, 5), (5, 5), (9, 9)])], lambda x: x + 1e7
    )
    frame = samples(xy.reshape(-1, 2), ship=np.arange(300).repeat(2))
    table = geoquad.visits(frame, gpd.GeoSeries(zones), **KEYS)
    found = table.groupby(["left_id", "right_id"]).geometry.agg(list)
    ways = shapely.convex_hull(shapely.multipoints(xy))
    assert list(found.index) == list(
        map(tuple, np.argwhere(shapely.intersects(ways[:, None], zones)))
    )
    for (ship, zone), paths in found.items():
        inside = ways[ship].intersection(zones[zone])
        assert shapely.length(paths).sum() == pytest.approx(inside.length, abs=1e-6)
        assert len(paths) == shapely.get_num_geometries(inside.buffer(1e-4))
    assert (table.geom_type == "Point").sum() > 20


def test_a_move_whose_middle_misses_a_corner_by_a_rounding_does_not_stay():
    zone = gpd.GeoSeries([shapely.box(0, 0, 0.3, 0.3)])
    assert geoquad.visits(samples([(0.2, 0.4), (0.4, 0.2)]), zone, **KEYS).duration.sum() < 1e-9


def test_a_stay_goes_on_across_the_antimeridian():
    halves = shapely.MultiPolygon(
        [shapely.box(179.5, -1, 180, 1), shapely.box(-180, -1, -179.5, 1)]
    )
    for zone in halves, shapely.box(179.5, -1, 180.5, 1):
        for lons in [179, -179], [-179, 179], [179, 180, -179], [179, -180, -179], [179, 181]:
            frame = samples([(x, 0) for x in lons], np.linspace(0, 40, len(lons)), crs=4326)
            table = geoquad.visits(frame, gpd.GeoSeries([zone], crs=4326), **KEYS)
            assert table[["start", "end"]].to_numpy() == pytest.approx(np.array([[10, 30]]))
            assert table.geometry[0].length == pytest.approx(1) and table.is_valid.all()


@pytest.mark.parametrize("crs", [4326, 3857])
def test_a_track_is_cut_where_it_leaves_the_map_and_visits_nothing_on_the_way_round(crs):
    frame = samples([(179.9, 10), (-179.9, 10)], crs=4326).to_crs(crs)
    table = geoquad.tracks(frame, **KEYS)
    assert table.track_length[0] == pytest.approx(GEOD.inv(179.9, 10, -179.9, 10)[2])
    assert table.to_crs(4326).geometry[0].length == pytest.approx(0.2, rel=1e-4)
    assert geoquad.visits(frame, gpd.GeoSeries([shapely.box(0, 0, 20, 20)], crs=4326), **KEYS).empty


def test_a_long_flight_is_drawn_along_its_great_circle_and_visits_what_lies_there():
    frame = samples([(-74, 41), (116, 40)], crs=4326)
    assert geoquad.tracks(frame, **KEYS).total_bounds[3] > 83
    arctic = gpd.GeoSeries([shapely.box(-180, 80, 180, 90)], crs=4326)
    lat = np.array(GEOD.npts(-74, 41, 116, 40, 100_000))[:, 1]
    stay = geoquad.visits(frame, arctic, **KEYS).duration.tolist()
    assert stay == pytest.approx([10 * (lat > 80).mean()], abs=1e-3)


def test_a_gap_starts_a_new_track_and_an_object_that_stands_still_is_a_point():
    xy, t = [(0, 0), (3, 4), (3, 4), (3, 8), (7, 7), (9, 9), (9, 9)], [0, 1, 2, 3, 50, 0, 5]
    frame = samples(xy, pd.to_datetime(t, unit="s", utc=True), [*"aaaaabb"], start=range(7))
    table = geoquad.tracks(frame[::-1], max_gap="10s", columns=["start"], **KEYS)
    assert table.geometry.to_wkt().tolist() == [
        "LINESTRING (0 0, 3 4, 3 8)",
        "POINT (7 7)",
        "POINT (9 9)",
    ]
    rows = table[["id", "duration", "track_length", "start_original"]].to_numpy().tolist()
    assert rows == [["a", 3, 9, 0], ["a", 0, 0, 4], ["b", 5, 0, 5]]
    assert table.end.tolist() == frame.t[[3, 4, 6]].tolist()


def test_attributes_come_from_the_last_sample_before():
    xy = [(0, 0), (10, 0), (20, 0), (15, 1), (15, 1)]
    frame = samples(xy, [0, 10, 20, 0, 20], [*"aaabb"], knots=[1, 2, 3, 4, 5])
    met = geoquad.encounters(frame, distance=2, columns=["knots"], **KEYS)
    assert met[["closest_time", "knots_left", "knots_right"]].to_numpy().tolist() == [[15, 2, 4]]
    zones = gpd.GeoDataFrame({"name": ["gate"]}, geometry=[shapely.LineString([(12, -1), (12, 1)])])
    assert geoquad.visits(frame, zones, **KEYS).name_right.tolist() == ["gate"]
    table = geoquad.visits(frame, zones, id=("ship", "name"), time="t", columns=["knots"])
    assert table.drop(columns="geometry").to_numpy().tolist() == [["a", "gate", 12, 12, 0, 2]]


def test_no_samples_or_no_zones_give_no_rows():
    frame, zones = samples([(5, 5), (6, 6)], crs=4326), gpd.GeoSeries(ZONES, crs=4326)
    assert geoquad.tracks(frame[:0], **KEYS).empty
    assert geoquad.visits(frame[:0], zones, **KEYS).empty
    assert geoquad.visits(frame, zones[:0], **KEYS).empty


def test_sources_of_the_wrong_kind_are_refused():
    frame, zones = (
        samples([(5, 5), (6, 6)]),
        gpd.GeoDataFrame({"ship": 1, "t": 1}, range(3), geometry=ZONES),
    )
    with pytest.raises(geoquad.GeometryError, match="buffer"):
        geoquad.visits(frame, frame, **KEYS)
    with pytest.raises(geoquad.GeometryError, match="one point for each sample"):
        geoquad.visits(zones, zones, **KEYS)


def test_the_mean_of_two_places_is_on_the_track():
    frame = samples([(0, 0), (0, 2), (4, 1)], [0, 0, 5])
    with pytest.warns(geoquad.GeoquadWarning, match="two places"):
        table = geoquad.tracks(frame, duplicates="mean", **KEYS)
    assert table.geometry[0].wkt == "LINESTRING (0 1, 4 1)"


@pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")
def test_the_ships_that_pass_a_gate_in_new_york_are_those_whose_tracks_cross_it(shared):
    path = shared / "suites" / "ais" / "NYHarbor_2020_06_30_first_hour.csv"
    raw = pd.read_csv(path).sort_values("BaseDateTime")
    ways = raw.groupby("MMSI")[["LON", "LAT"]].apply(
        lambda x: shapely.LineString([*x.values, x.values[-1]])
    )
    gate = gpd.GeoSeries([shapely.box(-74.1, 40.68, -73.9, 40.6801)], crs=4326)
    keys = {"id": "MMSI", "time": "BaseDateTime"}
    crossed = set(ways.index[shapely.intersects(ways.values, gate[0])])
    assert len(crossed) > 5 and set(geoquad.visits(path, gate, **keys).left_id) == crossed
    lengths = geoquad.tracks(path, **keys).track_length.to_numpy()
    assert lengths == pytest.approx(list(map(GEOD.geometry_length, ways)), abs=1e-3)


@pytest.mark.parametrize("time", ["time", "times"])
def test_the_error_for_kml_tracks_names_the_layer_of_their_samples(tmp_path, time):
    fixes = "".join(
        f"<when>2020-01-01T00:0{k}:00Z</when><coord>1.{k} 2 0</coord>" for k in range(2)
    )
    path = tmp_path / "a.kml"
    path.write_text(f"<kml><Placemark><name>a</name><Track>{fixes}</Track></Placemark></kml>")
    with pytest.raises(geoquad.GeometryError, match="--layer track_points --id track_fid"):
        geoquad.tracks(path, id="name", time=time)
    table = geoquad.tracks(path, layer="track_points", id="track_fid", time="time")
    assert table.duration.tolist() == [60]


def test_fixes_at_null_island_are_dropped_and_the_good_one_between_them_is_not():
    xy = [(-74, 40.7), (0, 0), (-74, 40.701), (0, 0), (-74, 40.702)]
    ship, zone = samples(xy, crs=4326), gpd.GeoSeries([shapely.box(-1, -1, 1, 1)], crs=4326)
    with pytest.warns(geoquad.GeoquadWarning, match=r"dropped 2 samples \(1, 3\)$") as said:
        table = geoquad.tracks(ship, max_speed=20, **KEYS)
    assert len(said) == 1
    assert table.track_length.tolist() == pytest.approx([GEOD.inv(*xy[0], *xy[4])[2]])
    both = pd.concat([ship, samples([(0, 0)] * 5, ship="buoy", crs=4326)])
    assert len(geoquad.encounters(both, distance=9, **KEYS)) == 2
    with pytest.warns(geoquad.GeoquadWarning, match="dropped 2"):
        assert geoquad.encounters(both, distance=9, max_speed=20, **KEYS).empty
    with pytest.warns(geoquad.GeoquadWarning, match="dropped 2"):
        assert geoquad.visits(ship, zone, max_speed=20, **KEYS).empty


def test_a_jump_that_is_not_undone_is_a_gap_and_just_the_limit_is_none():
    ship = samples([(0, 0), (10, 0), (500, 0), (510, 0)])
    with pytest.warns(geoquad.GeoquadWarning, match=r"left 1 gap \(after 1\)"):
        table = geoquad.tracks(ship, max_speed=1, **KEYS)
    assert table[["start", "end"]].to_numpy().tolist() == [[0, 10], [20, 30]]
    assert len(geoquad.tracks(ship, max_speed=49, **KEYS)) == 1
    assert geoquad.tracks(ship[:0], max_speed=1, **KEYS).empty
    for enough, too_slow in ("177km/h", "176 KPH"), ("110 mph", "109mph"), ("96kn", "95 knots"):
        assert len(geoquad.tracks(ship, max_speed=enough, **KEYS)) == 1
        with pytest.warns(geoquad.GeoquadWarning, match="left 1 gap"):
            geoquad.tracks(ship, max_speed=too_slow, **KEYS)
    for wrong in 0, -1, "fast", "120km", "-5kn":
        with pytest.raises(geoquad.OptionError, match="max_speed"):
            geoquad.tracks(ship, max_speed=wrong, **KEYS)
