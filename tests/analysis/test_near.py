import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

import geoquad
from geoquad._arrays import stable_order
from tests import shapes
from tests.oracle import series

GEOD = pyproj.Geod(ellps="WGS84")


def expected_rows(matrix, distance, k=None, alone=False):
    matrix = matrix.copy()
    if alone:
        matrix[np.diag_indices(len(matrix)) if k else np.tril_indices(len(matrix))] = np.inf
    kept = matrix <= distance
    if k:
        kept &= np.argsort(np.argsort(matrix, axis=1, kind="stable"), axis=1) < k
    return np.argwhere(kept).tolist(), matrix[kept]


@pytest.mark.parametrize("k", [None, 1, 3, 500])
@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("distance", [0, 1.5, 1e9])
def test_all_types_in_the_plane_match_shapely(k, alone, distance):
    rng = np.random.default_rng(0)

    def scattered():
        pool = np.array([*shapes.everything(rng), *shapes.blobs(rng, 6)])
        pool = [*pool, *shapely.union_all(pool[rng.integers(0, len(pool), (4, 3))], axis=1), None]
        return gpd.GeoSeries(
            [g and shapely.affinity.translate(g, *rng.random(2) * 25) for g in pool]
        )

    left = scattered()
    right = left if alone else scattered()
    table = geoquad.near(left, None if alone else right, distance=distance, k=k)
    matrix = np.nan_to_num(shapely.distance(left.to_numpy()[:, None], right.to_numpy()), nan=np.inf)
    pairs, distances = expected_rows(matrix, distance, k, alone)
    assert table[["left_id", "right_id"]].to_numpy().tolist() == pairs
    assert table["distance"].to_numpy() == pytest.approx(distances, abs=1e-9)
    assert table.length.to_numpy() == pytest.approx(distances, abs=1e-9)
    for end, side, ids in (0, left, table.left_id), (1, right, table.right_id):
        ends = shapely.get_point(table.geometry.to_numpy(), end)
        assert shapely.distance(ends, side[ids].to_numpy()).max() < 1e-9


def around(lon, lat, metres, n, seed):
    rng = np.random.default_rng(seed)
    return GEOD.fwd([lon] * n, [lat] * n, rng.random(n) * 360, metres * rng.random(n) ** 0.5)[:2]


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize(
    ("lon", "lat", "distance", "crs"),
    [
        (10, 50, 50, 4326),
        (180, -17, 1e5, 4326),
        (0, 90, 1e3, 4326),
        (45, -89.9, 1e5, 4326),
        (0, 0, 5e6, 4326),
        (10, 70, 1e4, 3857),
        (-120, 48, 1e4, 5070),  # equal-area, but lengths are 1% off
        (180, 60, 1e4, 3857),
    ],
)
def test_points_on_the_globe_match_geod(lon, lat, distance, crs, k):
    a, b = (np.array(around(lon, lat, 3 * distance, 80, seed)) for seed in (1, 2))
    left, right = (gpd.GeoSeries.from_xy(*xy, crs=4326).to_crs(crs) for xy in (a, b))
    matrix = GEOD.inv(*np.repeat(a, 80, axis=1), *np.tile(b, 80))[2].reshape(80, 80)
    table = geoquad.near(left, right, distance=distance, k=k)
    pairs, distances = expected_rows(matrix, distance, k)
    assert table[["left_id", "right_id"]].to_numpy().tolist() == pairs != []
    assert table["distance"].to_numpy() == pytest.approx(distances, rel=1e-6)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("POINT (15 50.3)", "LINESTRING (0 50, 30 50)"),
        ("POINT (20.000002 60)", "LINESTRING (0 40, 30 70)"),
        ((179, 10, 179.9, 11), (-179.8, 10.5, -179, 12)),
        ((0, 89.5, 90, 89.8), "LINESTRING (-170 89.9, -20 89.6)"),
        ("POINT (0 -90)", (100, -89.7, 170, -89)),
    ],
)
def test_edges_on_the_globe_are_followed_as_drawn(a, b):
    def places(geometry):
        return geometry.boundary if geometry.area else geometry

    one, other = map(places, series(a, b))
    spans, best = np.array([[0.0, 1], [0, 1]]), None
    for _ in range(8):  # a grid search along both, ever finer
        shares = np.linspace(*spans.T, 200).T
        p, q = (
            shapely.get_coordinates(g.interpolate(t, normalized=True) if g.length else [g] * 200).T
            for g, t in zip((one, other), shares, strict=True)
        )
        lengths = GEOD.inv(*np.repeat(p, 200, axis=1), *np.tile(q, 200))[2]
        best, at = lengths.min(), shares[[0, 1], np.divmod(lengths.argmin(), 200)]
        spans = (at[:, None] + np.diff(spans) * [-0.05, 0.05]).clip(0, 1)
    table = geoquad.near(series(a, b, crs=4326), distance=1e5)
    assert table["distance"].tolist() == pytest.approx([best], rel=1e-4)
    assert table.geometry[0].bounds[2] - table.geometry[0].bounds[0] <= 180


def test_a_point_deep_inside_a_large_polygon_is_at_no_distance():
    table = geoquad.near(series("POINT (0 0)", (-50, -50, 50, 50), crs=4326), distance=1)
    assert table["distance"].tolist() == [0]


def test_feet_become_metres_and_the_limit_is_inclusive():
    points = series("POINT (1000000 200000)", "POINT (1000300 200400)", crs=2263)
    assert geoquad.near(points, distance=153)["distance"].tolist() == pytest.approx([152.4003])
    assert len(geoquad.near(points, distance=152)) == 0
    assert len(geoquad.near(series("POINT (0 0)", "POINT (3 4)"), distance=5)) == 1


def test_an_empty_result_has_the_same_columns():
    points = gpd.GeoDataFrame(
        {"name": ["a", "b"]}, geometry=series("POINT (0 0)", "POINT (0 1)", crs=4326)
    )
    some, none = (
        geoquad.near(points, distance=2e5),
        geoquad.near(points[:0], points, distance=1, k=1),
    )
    assert some.columns.tolist() == [
        "left_id",
        "right_id",
        "distance",
        "name_left",
        "name_right",
        "geometry",
    ]
    pd.testing.assert_series_equal(some.dtypes, none.dtypes)


@pytest.mark.parametrize("options", [{"distance": -1}, {"distance": None}, {"distance": 1, "k": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(geoquad.OptionError):
        geoquad.near(series("POINT (0 0)"), **options)


@pytest.mark.parametrize("distance", [None, np.inf])
def test_the_nearest_is_found_however_far(distance):
    rng = np.random.default_rng(0)
    a = np.c_[rng.uniform(-180, 180, 300), rng.uniform(-90, 90, 300)]
    b = np.array(around(20, 45, 2e6, 300, 1)).T
    matrix = GEOD.inv(*np.repeat(a.T, 300, axis=1), *np.tile(b.T, 300))[2].reshape(300, 300)
    table = geoquad.near(
        *(gpd.GeoSeries.from_xy(*x.T, crs=4326) for x in (a, b)), distance=distance, k=1
    )
    assert table.right_id.tolist() == matrix.argmin(axis=1).tolist()
    assert table["distance"].to_numpy() == pytest.approx(matrix.min(axis=1), rel=1e-7)


@pytest.mark.parametrize("crs", [32633, 4326])
def test_of_many_at_one_spot_the_earliest_are_nearest(crs):
    spots = gpd.GeoSeries.from_xy(np.tile([15, 15.001], 2000), np.full(4000, 50), crs=4326).to_crs(
        crs
    )
    asking = gpd.GeoSeries.from_xy([14.9, 15.1], [50, 50], crs=4326).to_crs(crs)
    assert geoquad.near(asking, spots, k=2).right_id.tolist() == [0, 2, 1, 3]
    assert geoquad.near(spots, k=1).right_id.tolist() == [2, 3, *[0, 1] * 1999]


def test_a_corner_or_an_edge_that_two_share_is_a_tie():
    shift = [500_000.1, 5_500_000.3]
    shapes = series(
        "POLYGON ((0 0, 7 3, 9 -9, 0 0))",
        "LINESTRING (7 3, 0 0)",
        "POLYGON ((7 3, 20 -9, 10 -9, 7 3))",
    )
    points = gpd.GeoSeries(
        shapely.points(np.random.default_rng(0).uniform([0, 3], [7, 9], (200, 2)))
    )
    for order in [0, 1, 2], [1, 0, 2]:
        table = geoquad.near(points.translate(*shift), shapes[order].translate(*shift), k=1)
        assert set(table.right_id) == {order[0]}


def test_one_point_finds_its_cell_in_a_grid_of_whole_degrees():
    x, y = np.mgrid[-180:180, -90:90:3].reshape(2, -1)
    cells = gpd.GeoSeries(shapely.box(x, y, x + 1, y + 1), crs=4326)
    table = geoquad.near(series("POINT (10.5 61.2)", crs=4326), cells, k=1)
    assert cells[table.right_id[0]].bounds == (10, 60, 11, 61)
    assert table["distance"][0] == pytest.approx(GEOD.inv(10.5, 61.2, 10.5, 61)[2], rel=1e-7)


def test_the_nearest_line_is_found_at_utm_magnitudes():
    ends = [[(330000, 4690000 + 500 * i), (330100, 4690037 + 500 * i)] for i in range(6)]
    point, lines = series("POINT (330011 4690020)", crs=32619), shapely.linestrings(ends)
    found = geoquad.near(point, series(*lines, crs=32619), distance=50, k=1)
    assert found["distance"].round(2).tolist() == [14.94]


@pytest.mark.parametrize("most", [1000, 2**62])
def test_keys_are_sorted_stably_however_large(most):
    keys = np.random.default_rng(0).choice(np.linspace(0, most, 50).astype(np.int64), 500)
    assert stable_order(keys).tolist() == sorted(range(500), key=keys.__getitem__)


@pytest.mark.parametrize(
    ("call", "lacks"),
    [(lambda x: geoquad.near(x, k=1), "true distances"), (geoquad.overlaps, "true size")],
)
def test_a_feature_off_the_map_is_named(call, lacks):
    plots = series((0, 0, 9, 9), (5, 5, 20, 20), (7e6, 0, 8e6, 9), (7e6, 5, 8e6, 20))
    with pytest.raises(geoquad.CRSError, match=f"feature 2.* off the map.*{lacks}"):
        call(plots.set_crs("+proj=ortho +ellps=WGS84"))


def test_a_planar_measure_takes_a_distorting_map_as_it_is():
    points = gpd.GeoSeries.from_xy([0, 300], [8e6, 8e6 + 400], crs=3857)
    assert geoquad.near(points, k=1, measure="planar")["distance"].tolist() == [500, 500]


@pytest.mark.parametrize(
    ("crs", "start", "step", "metres"),
    [(32633, 500_000.1, 0.1, 0.1), (2263, 1e6, 10, 12000 / 3937)],
)
def test_a_row_of_posts_is_all_within_its_spacing(crs, start, step, metres):
    posts = gpd.GeoSeries(shapely.points(start + step * np.arange(100), 2e5), crs=crs)
    table = geoquad.near(posts, distance=metres, measure="planar")
    assert table.left_id.tolist() == list(range(99)) and table["distance"].max() <= metres
    assert geoquad.near(posts, distance=metres - 1e-6, measure="planar").empty


@pytest.mark.parametrize(
    ("crs", "ends"),
    [(32633, [(5e5, 5e6), (500_030, 5_000_070)]), (4326, [(10, 50), (10.001, 50.002)])],
)
def test_points_that_were_placed_on_a_line_are_at_no_distance(crs, ends):
    line = shapely.LineString(ends)
    points = shapely.line_interpolate_point(line, np.linspace(0, 1, 50), normalized=True)
    sides = gpd.GeoSeries(points, crs=crs), gpd.GeoSeries([line], crs=crs)
    assert geoquad.near(*sides, distance=0)["distance"].tolist() == [0] * 50


@pytest.mark.parametrize(
    "ends", [[(0, 40), (30, 60)], [(-100, 70), (40, 85)], [(-80, -60), (80, 89)], [(0, 0), (9, 80)]]
)
def test_points_on_a_long_edge_in_degrees_are_at_no_distance(ends):
    line = shapely.LineString(ends)
    points = shapely.line_interpolate_point(line, np.linspace(0, 1, 500), normalized=True)
    sources = (gpd.GeoSeries(each, crs=4326) for each in (points, [line]))
    assert len(geoquad.near(*sources, distance=0)) == 500
