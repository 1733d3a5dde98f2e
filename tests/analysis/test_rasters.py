"""A raster gives what its cells give as polygons."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from exactextract import exact_extract
from rasterio import Affine

import geoquad
from geoquad import GeoquadWarning, OptionError
from geoquad._jit.interpreter import interpret
from geoquad.engine.raster import cover, windows
from geoquad.geometry.cells import add_up, covered_runs
from tests.rasters import UTM, as_polygons, hard_zones, placed, save

WIDTH, HEIGHT = 37, 21
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}
EVERY = dict.fromkeys(["sum", "mean", "min", "max"], "band_2")
GRIDS = {
    "north up": (UTM, 32633),
    "south up": (Affine(30, 0, 500_000, 0, 20, 5_000_000), 32633),
    "rotated": (Affine(27, -8, 500_000, -13, -29, 5_000_000), 32633),
    "feet": (Affine(100, 0, 750_000, 0, -100, 2_950_000), 2249),
    "lon/lat": (Affine(0.1, 0, 10, 0, -0.1, 70), 4326),
    "coarse lon/lat": (Affine(1, 0, 10, 0, -1, 70), 4326),
    "rotated lon/lat": (Affine(0.27, -0.13, 10, -0.13, -0.27, 60), 4326),
    "mercator": (Affine(9000, 0, 1e6, 0, -9000, 9e6), 3857),
    "past 180": (Affine(0.2, 0, 177.1, 0, -0.2, -15), 4326),
}


@pytest.fixture(autouse=True)
def small_windows(monkeypatch, request):
    if "shared" not in request.fixturenames:
        monkeypatch.setattr(windows, "SIDE", 16)
        monkeypatch.setattr(cover, "MOST_CELLS", 300)


def scene(folder, grid="north up", seed=0):
    """Zones, and a raster of classes and amounts that both have gaps."""
    rng, (transform, crs) = np.random.default_rng(seed), GRIDS[grid]
    shape = HEIGHT, WIDTH
    bands = np.array([rng.integers(1, 5, shape), rng.uniform(0, 9, shape)])
    bands[:, rng.random(shape) < 0.1] = -1
    bands[rng.random(bands.shape) < 0.03] = -1
    path = save(folder / "cells.tif", bands, transform, crs, nodata=-1, **TILED)
    return placed(hard_zones(rng, WIDTH, HEIGHT), transform, crs), path


def assert_same(found, expected, rtol=1e-7):
    found, expected = (pd.DataFrame(x.drop(columns="geometry")) for x in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=rtol, atol=0)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("grid", ["north up", "south up", "rotated"])
def test_sums_are_those_of_shapelys_intersections(tmp_path, grid, seed):
    zones, path = scene(tmp_path, grid, seed)
    cells, found = as_polygons(path), geoquad.summarize(zones, path, **EVERY)
    for zone, row in zip(zones.geometry[:-1], found.itertuples(), strict=False):
        area = cells.intersection(zone).area
        value = cells.band_2[area > 1e-5]
        assert row.feature_count == len(value)
        assert row.feature_area == pytest.approx(area.sum(), 1e-8, 1e-5)
        assert row.band_2_sum == pytest.approx((value * area / cells.area).sum(), 1e-8)
        assert (row.band_2_min, row.band_2_max) == pytest.approx(
            (value.min(), value.max()), nan_ok=True
        )


@pytest.mark.parametrize("grid", GRIDS)
def test_classes_and_true_areas_are_those_of_the_cells_as_polygons(tmp_path, grid):
    zones, path = scene(tmp_path, grid)
    for question, asked in (geoquad.coverage, {}), (geoquad.summarize, EVERY):
        found, expected = (
            question(zones, x, by="band_1", **asked) for x in (path, as_polygons(path))
        )
        assert_same(found, expected, 2e-5 if grid.endswith("lon/lat") else 1e-6)


@pytest.mark.parametrize(
    ("question", "asked"),
    [
        (geoquad.coverage, {}),
        (geoquad.coverage, {"by": "band_1", "wide": True}),
        (geoquad.coverage, {"by": ["band_1", "band_2"]}),
        (geoquad.summarize, {"by": "band_1", "wide": True, "sum": "band_2"}),
        (geoquad.summarize, {"min_share": 0.5, "mean": ["band_1", "band_2"]}),
        (geoquad.summarize, {"min_area": 100, "by": "band_1", "max": "band_2"}),
    ],
)
def test_options_mean_what_they_mean_for_polygons(tmp_path, question, asked):
    zones, path = scene(tmp_path)
    found = question(zones, path, **asked)
    assert_same(found, question(zones, as_polygons(path), **asked))
    assert found.geometry.equals(zones.geometry[found.index])


@pytest.mark.parametrize(
    ("grid", "crs"),
    [
        ("north up", 4326),
        ("north up", 3857),
        ("feet", 32619),
        ("lon/lat", 3035),
        ("past 180", 3460),
    ],
)
def test_zones_in_another_crs_are_measured_in_their_own(tmp_path, grid, crs):
    zones, path = scene(tmp_path, grid)
    zones = zones[:20][np.arange(20) % 5 < 3].to_crs(crs)  # not those along the cells' borders
    asked = {"sum": "band_2", "mean": "band_2"}
    found, expected = (geoquad.summarize(zones, x, **asked) for x in (path, as_polygons(path)))
    assert_same(found, expected, 1e-4)
    assert found.crs == zones.crs


@pytest.mark.parametrize("crs", [4326, 3857, 3035])
def test_a_zone_that_is_all_on_the_raster_is_covered_exactly(tmp_path, crs):
    path = save(tmp_path / "full.tif", np.ones((HEIGHT, WIDTH), "u1"))
    disc = shapely.Point(18, 10).buffer(9)
    zones = placed([disc, disc.boundary]).to_crs(crs)
    assert geoquad.coverage(zones, path).covered_share.tolist() == [1, 1]


@pytest.mark.parametrize(("west", "columns"), [(-180, 36), (0, 36), (-5, 36), (-185, 37)])
def test_a_grid_of_the_world_may_start_at_any_longitude(tmp_path, west, columns):
    middles = west + 5 + 10 * np.arange(columns)
    values = np.tile(np.cos(np.radians(middles)) + 1, (18, 1))
    path = save(tmp_path / "world.tif", values, Affine(10, 0, west, 0, -10, 90), 4326)
    boxes = shapely.box(
        [-180, 170, -20, 340], [-90, 0, 0, 0], [180, 190, -10, 350], [90, 10, 10, 10]
    )
    zones = gpd.GeoSeries(boxes, crs=4326)
    found = geoquad.summarize(zones, path, sum="band_1", antimeridian="as_drawn")
    assert found.feature_area[0] == pytest.approx(510_065_621.724e6, 1e-7)  # WGS 84
    assert found.feature_count[0] == 18 * 36
    along = np.cos(np.radians((np.arange(-180, 190) - west) // 10 * 10 + west + 5)) + 1
    expected = [18 * 36, along[350:].sum() / 10, *[along[160:170].sum() / 10] * 2]
    assert found.band_1_sum.tolist() == pytest.approx(expected)


def test_a_zone_round_a_pole_has_its_true_area(tmp_path):
    rows = np.repeat(np.arange(10, dtype="u1")[:, None], 36, axis=1)
    path = save(tmp_path / "arctic.tif", rows, Affine(10, 0, -180, 0, -1, 90), 4326)
    zone = gpd.GeoSeries([shapely.box(-5e5, -5e5, 5e5, 5e5)], crs=3413)
    found = geoquad.coverage(zone, path, by="band_1")
    cap, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(np.arange(3600) / 10, [89] * 3600)
    assert found.covered_area.iloc[0] == pytest.approx(cap, 1e-5)
    assert found.covered_share.sum() == pytest.approx(1)


@pytest.mark.parametrize("grid", ["north up", "rotated", "lon/lat"])
@pytest.mark.parametrize("asked", [{}, {"by": "band_1"}, {"by": "band_1", "wide": True}])
def test_lines_are_covered_by_the_cells_that_they_cross_or_run_along(tmp_path, grid, asked):
    zones, path = scene(tmp_path, grid)
    seams = placed([shapely.box(16, -1, 32, 16)], *GRIDS[grid])  # between windows
    zones = pd.concat([seams.boundary, zones.boundary, zones.geometry[:1]], ignore_index=True)
    assert_same(*(geoquad.coverage(zones, x, **asked) for x in (path, as_polygons(path))), 1e-6)


@pytest.mark.parametrize("grid", ["north up", "rotated", "lon/lat"])
@pytest.mark.parametrize("column", ["band_1", None])
def test_weights_share_out_as_their_cells_do(tmp_path, grid, column):
    rng = np.random.default_rng(1)
    people = rng.integers(-1, 9, (HEIGHT, WIDTH)).astype("i2")
    people[:, :9] = -1
    path = save(tmp_path / "people.tif", people, *GRIDS[grid], nodata=-1, **TILED)
    edges = np.array([0, 8.5, 20.3, 40])
    tracts = placed(shapely.box(edges[:-1], 0.5, edges[1:], 19), *GRIDS[grid])
    tracts = tracts.assign(votes=[100, 200, 300], age=[30, 40, 50])
    wards = placed(
        hard_zones(rng, WIDTH, HEIGHT)[:20], *GRIDS[grid]
    )  # which overlap, and leave gaps
    asked = {"extensive": "votes", "intensive": "age", "weight_column": column}
    results, said = [], []
    for weights in path, as_polygons(path):
        with pytest.warns(GeoquadWarning) as caught:
            results.append(geoquad.apportion(tracts, wards, weights=weights, **asked))
        said.append([str(each.message) for each in caught if each.category is GeoquadWarning])
    assert_same(*results, 1e-6)
    assert said[0] == said[1] and len(said[0]) == 3


def test_counts_are_conserved_with_weights_in_another_crs(tmp_path):
    people = np.random.default_rng(0).uniform(0, 9, (HEIGHT, WIDTH))
    path = save(tmp_path / "people.tif", people, *GRIDS["lon/lat"])
    town = placed([shapely.Point(18, 10).buffer(9, 2)], *GRIDS["lon/lat"]).to_crs(3035)
    x, y = town.centroid[0].coords[0]
    wards = gpd.GeoSeries(shapely.box([0, x + 99], 0, [x + 99, 2 * x], 2 * y), crs=3035)
    found = geoquad.apportion(
        town.assign(votes=1000), wards, extensive="votes", weights=path, weight_column="band_1"
    )
    assert found.votes.sum() == pytest.approx(1000, 1e-13) and 400 < found.votes[0] < 600


def test_a_negative_weight_is_refused_only_where_it_is_used(tmp_path):
    path = save(tmp_path / "people.tif", np.array([[1, 3, -9999]], "i2"))
    wards = placed(shapely.box([0, 1], 0, [1, 3], 1))
    asked = {"extensive": "votes", "weights": path, "weight_column": "band_1"}
    found = geoquad.apportion(placed([shapely.box(0, 0, 2, 1)]).assign(votes=8), wards, **asked)
    assert found.votes.tolist() == [2, 6]
    with pytest.raises(OptionError, match=r"people.tif: .* -9999 in row 0, column 2.*nodata"):
        geoquad.apportion(placed([shapely.box(0, 0, 3, 1)]).assign(votes=8), wards, **asked)


def test_a_cell_with_data_in_another_band_only_has_no_weight(tmp_path):
    path = save(tmp_path / "people.tif", np.array([[[1, 3, -1]], [[5, 5, 5]]], "i2"), nodata=-1)
    town, wards = placed([shapely.box(0, 0, 3, 1)]), placed(shapely.box([0, 1], 0, [1, 3], 1))
    asked = {"extensive": "votes", "weights": path, "weight_column": "band_1"}
    assert geoquad.apportion(town.assign(votes=8), wards, **asked).votes.tolist() == [2, 6]


def test_a_tolerance_is_said_not_to_apply_to_cells(tmp_path):
    path = save(tmp_path / "a.tif", np.ones((1, 1), "u1"))
    road = placed([shapely.LineString([(0, 0.5), (2, 0.5)])])
    with pytest.warns(GeoquadWarning, match="a.tif has no lines"):
        assert geoquad.coverage(road, path, tolerance=5).covered_length[0] == pytest.approx(30)


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:32633", Affine(3e6, 0, -1e6, 0, -45e5, 105e5)),  # over the pole
        ("+proj=geos +h=35785831 +datum=WGS84", Affine(2e6, 0, 25e5, 0, -2e6, 45e5)),  # into space
    ],
)
def test_zones_that_the_rasters_crs_cannot_draw_are_empty_if_they_are_off_it(tmp_path, crs, grid):
    path = save(tmp_path / "a.tif", np.ones((1, 1), "u1"), grid, crs)
    on = shapely.box(10, 60, 20, 70) if "EPSG" in crs else shapely.box(35, 30, 40, 35)
    off = shapely.box([90, -90, 150], -30, [120, -60, 180], 10)
    zones = gpd.GeoSeries([on, *off], crs=4326).to_crs(3857)
    assert geoquad.coverage(zones, path).covered_share.tolist() == [1, 0, 0, 0]


def test_a_zone_across_a_satellites_horizon_is_refused(tmp_path):
    disc = Affine(11e6, 0, -55e5, 0, -11e6, 55e5), "+proj=geos +h=35785831 +datum=WGS84"
    path = save(tmp_path / "disc.tif", np.ones((1, 1), "u1"), *disc)
    with pytest.raises(geoquad.CRSError, match=r"feature 1 lies where the CRS of .*disc.tif has"):
        geoquad.coverage(gpd.GeoSeries(shapely.box([0, 70], 0, [10, 100], 10), crs=4326), path)


def test_zones_off_the_raster_are_empty(tmp_path):
    _, path = scene(tmp_path)
    zones = gpd.GeoSeries(shapely.box([-170, 100], 0, [-160, 110], 10), crs=4326)
    for some in zones, zones[:0]:
        found = geoquad.summarize(some, path, by="band_1", **EVERY)
        assert found.feature_count.tolist() == found.band_2_sum.tolist() == [0] * len(some)
        assert found[["band_1", "band_2_mean", "band_2_max"]].isna().all(axis=None)
        assert geoquad.coverage(some, path).covered_share.tolist() == [0] * len(some)


def test_the_kernels_give_the_same_as_python(tmp_path, monkeypatch):
    zones, path = scene(tmp_path, "rotated lon/lat")
    calls = [lambda x=x: geoquad.summarize(zones[:3], path, **x) for x in ({"by": "band_1"}, EVERY)]
    compiled = [call() for call in calls]
    for kernel in covered_runs, add_up:
        monkeypatch.setattr(
            kernel, "_run", lambda *x, k=kernel: interpret(k.function, x, lambda: True)
        )
    for call, expected in zip(calls, compiled, strict=True):
        pd.testing.assert_frame_equal(call(), expected, check_exact=True)


def test_the_answer_does_not_depend_on_the_threads(tmp_path):
    zones, path = scene(tmp_path)
    one, three = (geoquad.summarize(zones, path, by="band_1", threads=n, **EVERY) for n in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


@pytest.mark.parametrize("wide", [False, True])
def test_zones_may_stream(tmp_path, monkeypatch, wide):
    zones, path = scene(tmp_path)
    expected = geoquad.coverage(zones, path, by="band_1", wide=wide)
    zones.to_parquet(file := tmp_path / "zones.parquet", row_group_size=4)
    monkeypatch.setattr("geoquad.layer.open.STREAMS_FROM", 0)
    monkeypatch.setattr("geoquad.layer.batches.HEAD_ROWS", 2)
    monkeypatch.setattr("geoquad.run.stream.Stream._batch_size", lambda _: sizes.append(3) or 3)
    sizes = []
    assert_same(geoquad.coverage(file, path, by="band_1", wide=wide), expected, 1e-12)
    assert bool(sizes) != wide


def test_by_is_refused_for_a_band_of_amounts(tmp_path):
    path = save(tmp_path / "dem.tif", np.arange(2500.0).reshape(50, 50), **TILED)
    with pytest.raises(
        OptionError, match=r"^[^:]*dem.tif: in .* over 1,000 values of band_1.* mean"
    ):
        geoquad.coverage(placed([shapely.box(0, 0, 50, 50)]), path, by="band_1")


def test_a_raster_is_refused_among_several_covers(tmp_path):
    zones, path = scene(tmp_path)
    with pytest.raises(OptionError, match="'land' is a raster"):
        geoquad.coverage(zones, {"own": zones, "land": path})


def test_sao_miguel_agrees_with_exactextract_and_with_polygons(shared):
    folder = shared / "suites" / "sao-miguel"
    towns = geoquad.read(folder / "concelhos.gpkg")
    heights, land = folder / "eu_dem_v11.tif", folder / "clc2018_v2020_20u1.tif"
    asked = dict.fromkeys(EVERY, "band_1")
    found = geoquad.summarize(towns, heights, **asked)
    assert_same(found, geoquad.summarize(towns, as_polygons(heights), **asked))

    true = "(coverage_weight=area_spherical_m2)"
    with rasterio.open(heights) as dem, rasterio.open(land) as corine:
        theirs = exact_extract(dem, towns, ["sum", f"mean{true}", "min", "max"], output="pandas")
        classes = exact_extract(corine, towns, ["unique", f"frac{true}"], output="pandas")
    np.testing.assert_allclose(found.filter(like="band_1"), theirs, 1e-5)
    shares = geoquad.coverage(towns, land, by="band_1")
    for town, (codes, fractions) in enumerate(classes.to_numpy()):
        ours = shares.loc[[town]].set_index("band_1").covered_share.to_dict()
        assert ours == pytest.approx(dict(zip(codes, fractions, strict=True)), 1e-4)
