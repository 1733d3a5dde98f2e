"""`Layer.locate` against Shapely, and a prepared layer in threads and in other processes."""

import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad.errors import GeoquadWarning, OptionError, ReadError
from tests.conftest import ROOT

PLACES = {32633: ((512_345.6, 5_498_765.4), 1000.0), 4326: ((2.3456, 48.8765), 0.01)}


def by_shapely(shapes, x, y):
    point, shape = shapely.STRtree(shapes).query(shapely.points(x, y), "intersects")
    found = np.full(len(x), len(shapes))
    np.minimum.at(found, point, shape)
    return np.where(found < len(shapes), found, -1)


def both_ways(layer, x, y):
    """Positions, once the ids for one point at a time are seen to be the same."""
    found = layer.locate(x, y).tolist()
    assert [layer.locate(*place) for place in zip(x, y, strict=True)] == [
        None if row < 0 else row for row in found
    ]
    return found


def districts(crs, seed=0):
    """Cells that share borders, among overlapping discs with holes, islands and upright boxes."""
    rng, (origin, side) = np.random.default_rng(seed), PLACES[crs]

    def places(n):
        return origin + rng.random((n, 2)) * side

    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places(60))))
    cells = shapely.intersection(cells[:50], shapely.box(*origin, *np.add(origin, side)))
    centres = shapely.points(places(15))
    discs = shapely.buffer(centres, side / 9, quad_segs=80)
    discs = shapely.difference(discs, shapely.buffer(centres, side / 30))
    islands = shapely.union_all(shapely.buffer(shapely.points(places(90)), side / 70, quad_segs=2))
    corners = origin + rng.integers(0, 10, (15, 2)) * side / 10
    boxes = shapely.box(*corners.T, *(corners + side / 10).T)
    return rng.permutation(np.concatenate([cells, discs, [islands], boxes]))


@pytest.mark.parametrize("crs", PLACES)
def test_places_on_and_beside_borders_are_located_as_by_shapely(crs):
    shapes, rng, (origin, side) = districts(crs), np.random.default_rng(1), PLACES[crs]
    vertices = shapely.get_coordinates(shapely.segmentize(shapes, side / 20))
    some = rng.choice(len(vertices) - 1, 600)
    middles, loose = (vertices[some] + vertices[some + 1]) / 2, rng.uniform(-0.2, 1.2, (600, 2))
    on = np.vstack([vertices[some], middles])
    under = np.c_[vertices[some, 0], origin[1] + rng.random(600) * side]  # rays through vertices
    x, y = np.vstack([on, np.nextafter(on, 0), under, origin + loose * side]).T
    expected = by_shapely(shapes, x, y)
    assert len(set(expected)) > 60 and -1 in expected
    assert both_ways(geoquad.prepare(shapes, crs=crs), x, y) == expected.tolist()


def test_more_places_than_a_task_takes_keep_their_order_and_a_crowd_its_answer():
    shapes, (origin, side) = districts(32633), PLACES[32633]
    x, y = (origin + np.random.default_rng(2).uniform(-0.1, 1.1, (25_000, 2)) * side).T
    x[::50], y[::50] = shapely.get_coordinates(shapes[7])[1]
    assert (geoquad.prepare(shapes).locate(x, y) == by_shapely(shapes, x, y)).all()


def test_only_polygons_hold_a_place_and_other_rows_keep_their_positions():
    square = shapely.box(0, 0, 4, 4)
    mixed = shapely.GeometryCollection([shapely.box(0, 0, 1, 1), shapely.Point(3, 3)])
    rows = [None, shapely.Point(2, 2), square.exterior, shapely.Polygon(), mixed, square]
    assert both_ways(geoquad.prepare(rows), [2, 0.5, 3, 4, 5], [2, 0.5, 3, 2, 5]) == [
        5,
        4,
        5,
        5,
        -1,
    ]
    for none in rows[:3], gpd.GeoSeries([], crs=4326):
        assert both_ways(geoquad.prepare(none), [2.0], [2.0]) == [-1]


def test_an_invalid_feature_is_repaired_or_skipped_as_it_was_prepared():
    twice = shapely.MultiPolygon([shapely.box(0, 0, 2, 2), shapely.box(1, 0, 3, 2)])
    bow_tie = shapely.Polygon([(4, 0), (6, 2), (6, 0), (4, 2)])
    rows, x, y = [twice, bow_tie, shapely.box(0, 0, 9, 9)], [1.5, 4.2, 5.8, 5], [1, 1, 1, 0.2]
    for invalid, expected in ("repair", [0, 1, 1, 2]), ("skip", [2] * 4):
        with pytest.warns(GeoquadWarning, match="2 invalid"):
            layer = geoquad.prepare(rows, invalid=invalid)
        assert both_ways(layer, x, y) == expected


@pytest.mark.parametrize("crs", [None, 4326])
def test_a_place_that_is_missing_or_impossible_is_in_no_polygon(crs):
    layer = geoquad.prepare([shapely.box(-10, -10, 10, 10)], crs=crs)
    x, y = [np.nan, 0, np.inf, 0, None, 720, 1e308, 0], [0, np.nan, 0, -np.inf, 0, 0, 1e308, 0]
    assert both_ways(layer, x, y) == [-1] * 7 + [0]
    for gaps in np.ma.array([1, 1], mask=[True, False]), pd.Series([None, 1], dtype="Int64"):
        assert layer.locate(gaps, 0).tolist() == [-1, 0]


def test_a_meridian_is_the_same_by_any_of_its_longitudes():
    rows = shapely.box([-180, 170, -20, 190], [0, 0, 0, 20], [-170, 180, 10, 200], [9, 9, 9, 29])
    x = [180, -180, 175, -185, 185, 350, 360, -355, -165, 195, 100]
    y = [5, 5, 5, 5, 5, 5, 5, 5, 25, 25, 5]
    assert both_ways(geoquad.prepare(rows, crs=4326), x, y) == [0, 0, 1, 1, 0, 2, 2, 2, 3, 3, -1]
    assert both_ways(geoquad.prepare(rows), x, y) == [1, 0, 1, *[-1] * 6, 3, -1]
    in_grads = geoquad.prepare([shapely.box(-20, 0, -10, 9)], crs=4807)
    assert both_ways(in_grads, [385, 345], [5, 5]) == [0, -1]


@pytest.mark.parametrize(("way", "expected"), [("cross", [0, 0, -1]), ("as_drawn", [-1, -1, 0])])
def test_an_edge_over_the_antimeridian_goes_the_way_that_was_prepared(way, expected):
    layer = geoquad.prepare([shapely.box(-170, 0, 170, 9)], crs=4326, antimeridian=way)
    assert both_ways(layer, [175, -175, 0], [5, 5, 5]) == expected


@pytest.mark.parametrize(
    "ids",
    [
        pd.Index(["a", "b"]),
        pd.Index([2**53 + 1, 2**63 + 1]),
        pd.RangeIndex(10, 0, -5),
        pd.CategoricalIndex(["a", "b"]),
        pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]),
    ],
)
def test_two_numbers_give_the_id_as_a_plain_value(ids):
    shapes = shapely.box([0, 2], 0, [2, 4], 2)
    by_index = geoquad.prepare(gpd.GeoSeries(shapes, ids))
    by_column = geoquad.prepare(
        gpd.GeoDataFrame({"k": ids.to_flat_index()}, geometry=shapes), id="k"
    )
    for layer in by_index, by_column:
        for x in 3, 3.0, np.float32(3), np.float64(3), np.array(3):
            found = layer.locate(x, 1)
            assert found == ids[1] and type(found) is type(ids.tolist()[1])


def test_positions_are_those_of_the_whole_file(tmp_path):
    x = np.arange(6.0)
    frame = gpd.GeoDataFrame({"n": x * 10}, geometry=shapely.box(x, 0, x + 1, 1), crs=4326)
    frame.to_parquet(path := tmp_path / "strips.parquet")
    source = geoquad.scan(path, where="n = 20 OR n > 35")
    assert both_ways(geoquad.prepare(source), x + 0.5, x * 0) == [-1, -1, 2, -1, 4, 5]
    assert geoquad.prepare(source, id="n", columns=[]).locate(4.5, 0.5) == 40


def test_arrays_keep_their_shape_and_unlike_ones_are_refused():
    layer = geoquad.prepare(shapely.box([0, 2], 0, [2, 4], 2))
    assert layer.locate([1, 3, 5], [[1], [9]]).tolist() == [[0, 1, -1], [-1, -1, -1]]
    assert layer.locate([], []).shape == (0,) and layer.locate([1], [1]).dtype == np.int64
    for x, y in ([1, 2], [1, 2, 3]), ("here", 1), (shapely.Point(1, 1), 1):
        with pytest.raises(OptionError, match="x and y must be"):
            layer.locate(x, y)


def wards(crs):
    shapes = districts(crs)
    return gpd.GeoDataFrame(
        {"name": [f"w{k}" for k in range(len(shapes))]}, geometry=shapes, crs=crs
    )


def questions(crs):
    """Calls that reach GEOS at shared borders, PROJ, and each thing that is made on first use."""
    frame = wards(crs)
    corners = shapely.get_coordinates(frame.geometry[:20])[::40]
    spots = gpd.GeoSeries(shapely.points(corners), crs=crs)
    return [
        lambda layer: pd.DataFrame({"at": layer.locate(*corners.T)}),
        lambda layer: pd.DataFrame({"at": [layer.locate(*corners[0])]}),
        lambda layer: geoquad.sjoin(spots, layer),
        lambda layer: geoquad.sjoin(frame.geometry[:5], layer, predicate="touches"),
        lambda layer: geoquad.sjoin_nearest(spots, layer, distance_col="d"),
        lambda layer: geoquad.near(spots, layer, distance=50),
        lambda layer: geoquad.near(layer, spots, k=1),
        lambda layer: geoquad.overlaps(frame[:5], layer),
        lambda layer: geoquad.overlaps(spots[:2].to_crs(3857), layer),
        lambda layer: geoquad.overlaps(spots[2:4].to_crs(3857), layer),
    ]


@pytest.mark.parametrize("crs", PLACES)
def test_threads_that_all_ask_first_get_the_answers_of_one(crs):
    calls, layer, start = questions(crs), geoquad.prepare(wards(crs)), threading.Barrier(4)
    expected = [call(geoquad.prepare(wards(crs))) for call in calls]

    def ask(_):
        answers = []
        for call in calls:
            start.wait(60)
            answers.append(call(layer))
        return answers

    with ThreadPoolExecutor(4) as pool:
        for answers in pool.map(ask, range(4)):
            for ours, alone in zip(answers, expected, strict=True):
                assert len(ours) and ours.equals(alone)


def test_a_pickled_layer_keeps_its_options_and_repeats_no_warning(tmp_path):
    frame = wards(4326)
    frame.loc[0, "geometry"] = shapely.Polygon([(2, 48), (3, 49), (3, 48), (2, 49)])
    frame.to_parquet(path := tmp_path / "wards.parquet")
    spot = gpd.GeoSeries.from_xy([2.35], [48.88], crs=4326)
    for source in frame, path:
        with pytest.warns(GeoquadWarning, match="skipped 1 invalid"):
            layer = geoquad.prepare(source, id="name", invalid="skip")
        size, name = len(pickle.dumps(layer)), layer.locate(2.35, 48.88)
        assert len(pickle.dumps(layer)) < 1.01 * size, "what was made since is left out"
        with warnings.catch_warnings(action="error"):
            copy = pickle.loads(pickle.dumps(layer))
            assert copy.locate(2.35, 48.88) == name and name.startswith("w") and name != "w0"
            assert_geodataframe_equal(geoquad.overlaps(spot, copy), geoquad.overlaps(spot, layer))


@pytest.mark.slow
def test_another_process_takes_a_pickled_layer():
    layer = geoquad.prepare(gpd.GeoSeries(shapely.box([0, 2], 0, [2, 4], 2), ["a", "b"], 4326))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).locate(3, 1))"
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, input=pickle.dumps(layer), cwd=ROOT).strip() == b"b"


def test_another_version_refuses_a_pickled_layer_before_it_opens_it(monkeypatch):
    with monkeypatch.context() as other:
        other.setattr(geoquad, "__version__", "99.0")
        stored = pickle.dumps(geoquad.prepare([shapely.box(0, 0, 1, 1)]))
    with pytest.raises(ReadError, match=r"pickled by geoquad 99\.0.*Prepare the source again"):
        pickle.loads(stored.replace(b"GeometryColumn", b"NoSuchNameHere"))


def test_pandas_missing_value_is_in_no_polygon():
    layer = geoquad.prepare([shapely.box(0, 0, 2, 2)])
    assert layer.locate(pd.NA, 1) is None
    assert layer.locate(pd.Series([1, pd.NA, None]), 1).tolist() == [0, -1, -1]


@pytest.mark.parametrize("x", [10**400, np.array([1 + 1j]), np.array([1], "M8[s]")], ids=range(3))
def test_what_is_no_coordinate_is_refused(x):
    with pytest.raises(geoquad.OptionError, match="numbers"):
        geoquad.prepare([shapely.box(0, 0, 2, 2)]).locate(x, 1)
