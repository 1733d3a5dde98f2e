"""`sjoin`, `sjoin_nearest`, `clip` and `dissolve` against GeoPandas."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad.engine.overlaps.predicates import PREDICATES
from tests import shapes
from tests.conftest import ROOT
from tests.oracle import quietly, series

KINDS = shapes.points, shapes.multipoints, shapes.lines, shapes.areas, shapes.tiles
OFFSETS = 0, 9_000_000


def framed(kind, seed, offset=0):
    geometry = shapes.layer(kind, seed, offset)
    n = np.arange(len(geometry))
    return gpd.GeoDataFrame(
        {"n": n, f"own{seed}": n % 3 == 0}, geometry=geometry.array, index=n + 5
    )


def assert_same_join(ours, theirs):
    ours, theirs = (x.sort_values(["n_left", "n_right"]) for x in (ours, theirs))
    assert_geodataframe_equal(ours, theirs, check_like=False, check_geom_type=True)


def dirty(rng):
    """Invalid polygons, a line of no length, collections, and nothing at all."""
    bows = shapely.polygons(rng.integers(0, 12, (8, 5, 2)) + rng.random((8, 5, 2)))
    mixed = shapely.GeometryCollection([shapely.Point(3, 3), shapely.box(5, 5, 7, 8)])
    odd = [None, shapely.Polygon(), shapely.LineString([(4, 4), (4, 4)]), mixed]
    return [*bows, *odd, shapely.LinearRing([(1, 1), (9, 1), (9, 9)])]


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("predicate", [*PREDICATES, None])
def test_sjoin_has_the_pairs_of_every_predicate(predicate, offset):
    for one, other in itertools.product(KINDS, KINDS):
        left, right = framed(one, 0, offset), framed(other, 1, offset)
        theirs = right.sindex.query(left.geometry, predicate, sort=True)
        ours = geoquad.sjoin(left, right, predicate=predicate)
        assert [ours.n_left.tolist(), ours.n_right.tolist()] == theirs.tolist(), (one, other)


@pytest.mark.parametrize("seed", range(3))
def test_sjoin_takes_dirty_features_as_they_are_drawn(seed):
    for kind in (*KINDS, dirty):
        one, other = framed(dirty, seed), framed(kind, seed + 1)
        for left, right in (one, other), (other, one):
            assert_same_join(geoquad.sjoin(left, right), gpd.sjoin(left, right))


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("index", ["plain", "named", "two levels"])
def test_joins_have_the_columns_index_and_dtypes(how, index):
    left, right = framed(shapes.points, 0), framed(shapes.blocks, 1).rename_geometry("shape")
    left, right = left.assign(k=left.n % 2, when=pd.Timestamp("2020")), right.assign(k=right.n % 2)
    right.loc[5, "shape"] = shapely.box(90, 90, 91, 91)
    if index != "plain":
        left, right = (x.rename_axis("id") for x in (left, right))
    if index == "two levels":
        left, right = (x.set_index(x.n.rename(None) % 2, append=True) for x in (left, right))
    for call, options in [
        ("sjoin", {}),
        ("sjoin", {"on_attribute": "k", "predicate": "within"}),
        ("sjoin", {"predicate": "dwithin", "distance": 1.5}),
        ("sjoin_nearest", {"distance_col": "far", "max_distance": 2}),
    ]:
        ours, theirs = (getattr(x, call)(left, right, how, **options) for x in (geoquad, gpd))
        assert_same_join(ours, theirs)


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("exclusive", [False, True])
def test_sjoin_nearest_keeps_every_tie(exclusive, offset):
    for one, other in itertools.product(KINDS[:4], KINDS[:4]):
        left, right = framed(one, 0, offset), framed(other, int(one is not other), offset)
        right = right.set_geometry(right.translate(0 if one is other else 6, 0))
        how = {"distance_col": "far", "exclusive": exclusive}
        ours, theirs = (x.sjoin_nearest(left, right, **how) for x in (geoquad, gpd))
        ours, theirs = (x.sort_values(["n_left", "n_right"]) for x in (ours, theirs))
        assert ours[["n_left", "n_right"]].equals(theirs[["n_left", "n_right"]]), (one, other)
        np.testing.assert_allclose(ours.far, theirs.far, atol=1e-8)


def test_many_that_tie_are_all_found():
    ring = gpd.GeoSeries.from_xy(*np.array([(3, 4), (-4, 3), (0, -5)] * 20 + [(9, 9)] * 99).T)
    assert len(geoquad.sjoin_nearest(gpd.GeoSeries.from_xy([0], [0]), ring)) == 60


@pytest.mark.parametrize("crs", [4326, 3857, 2263])
def test_joins_by_distance_on_the_ground(crs):
    a, b = np.random.default_rng(0).normal([-74, 40.7], 0.05, (2, 150, 2))
    left, right = (gpd.GeoSeries.from_xy(*x.T, crs=4326) for x in (a, b))
    true = pyproj.Geod(ellps="WGS84").inv(*a.repeat(150, 0).T, *np.tile(b, (150, 1)).T)[2]
    true, left = true.reshape(150, 150), left.to_crs(crs)
    table = geoquad.sjoin_nearest(left, right, max_distance="50km", distance_col="m")
    assert table.index_right.tolist() == true.argmin(axis=1).tolist()
    np.testing.assert_allclose(table.m, true.min(axis=1), rtol=1e-4)
    within = geoquad.sjoin(left, right, predicate="dwithin", distance="0.5mi")
    assert [within.index.tolist(), within.index_right.tolist()] == np.argwhere(
        true <= 804.672
    ).T.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_largest_overlap_gives_one_row_for_each(seed):
    left, right = framed(shapes.blobs, seed), framed(shapes.blocks, seed + 1)
    table = geoquad.sjoin(left, right, "left", largest=True)
    areas = shapely.area(
        shapely.intersection(left.geometry.to_numpy()[:, None], right.geometry.array)
    )
    assert table.index.equals(left.index)
    best = np.where(areas.max(axis=1) > 0, areas.round(9).argmax(axis=1), np.nan)
    np.testing.assert_equal(table.n_right.to_numpy(float), best)


def test_a_polygon_with_no_area_keeps_its_rows():
    flat, zones = series("POLYGON ((0 0, 1 1, 2 2, 0 0))"), series((-1, -1, 1, 1), (1, 1, 3, 3))
    assert quietly(geoquad.sjoin, flat, zones, largest=True).index_right.tolist() == [0]
    assert len(quietly(geoquad.sjoin_nearest, flat, zones)) == 2
    assert len(quietly(geoquad.sjoin, flat, zones, predicate="dwithin", distance=1)) == 2


@pytest.mark.parametrize("distance", [50, [50, 50]])
def test_a_bare_distance_on_lonlat_is_refused_and_both_cures_work(distance):
    places = gpd.GeoSeries.from_xy([0, 9], [0, 0], crs=4326)
    with pytest.raises(geoquad.OptionError, match=r"would be degrees.*'50m'.*crs=False"):
        geoquad.sjoin(places, places, predicate="dwithin", distance=distance)
    assert len(geoquad.sjoin(places, places, predicate="dwithin", distance="50m")) == 2
    assert len(geoquad.sjoin(places, places, predicate="dwithin", distance=0)) == 2
    degrees = geoquad.sjoin(places, places, predicate="dwithin", distance=distance, crs=False)
    assert len(degrees) == 4


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("name", ["sjoin", "sjoin_nearest"])
def test_joins_take_frames_with_two_levels_of_column_names(name):
    table = pd.DataFrame([[3, 9], [4, 8]], columns=[["rain", "rain"], ["min", "max"]])
    left = gpd.GeoDataFrame(table.copy(), geometry=shapely.points([(2, 2), (6, 6)]))
    right = gpd.GeoDataFrame(table + 10, geometry=shapely.points([(2, 2), (7, 7)]))
    ours, theirs = (getattr(package, name)(left, right, how="left") for package in (geoquad, gpd))
    assert ours.geometry.equals(left.geometry)
    theirs = pd.DataFrame(theirs).drop(columns=[("geometry", "")])
    pd.testing.assert_frame_equal(ours.drop(columns="geometry"), theirs, check_column_type=False)
    assert getattr(geoquad, name)(left, right, how="right").geometry.equals(right.geometry)
    assert (geoquad.overlaps(left, right).dtypes == "geometry").sum() == 1


def assert_same_shapes(ours, theirs, tolerance=1e-6):
    assert ours.drop(columns="geometry").equals(theirs.drop(columns="geometry"))
    assert ours.is_valid.all()
    np.testing.assert_allclose(ours.area, theirs.area, atol=tolerance)
    rings, owner = shapely.get_parts(theirs.geometry.array, return_index=True)
    rings, part = shapely.get_rings(rings, return_index=True)
    cracks = shapely.length(rings) * (shapely.area(shapely.polygons(rings)) < 1e-12)
    closed = theirs.length - np.bincount(owner[part], cracks, len(theirs))  # rounding left those
    assert (
        np.fmin(abs(ours.length - closed), abs(ours.length - theirs.length)) < 100 * tolerance
    ).all()
    np.testing.assert_allclose(ours.bounds, theirs.bounds, atol=tolerance, rtol=0)


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("mask", [shapes.blobs, shapes.blocks, shapes.tiles, shapes.areas])
def test_clip_has_the_rows_and_shapes(mask, offset):
    for kind, some in itertools.product(KINDS, (1, 4, 99)):
        layer, cutter = framed(kind, 0, offset), framed(mask, 1, offset)[:some]
        ours, theirs = geoquad.clip(layer, cutter), gpd.clip(layer, cutter, sort=True)
        assert_same_shapes(ours, theirs)


@pytest.mark.parametrize("kind", [*KINDS, shapes.blocks])
def test_clip_to_a_box_or_to_its_own_type(kind):
    layer = framed(kind, 0)
    theirs = gpd.clip(layer, (2, 3, 7, 8), sort=True)
    ours = geoquad.clip(layer, (2, 3, 7, 8))
    assert ours.index.equals(theirs.index) and ours.is_valid.all()
    np.testing.assert_allclose(
        ours.area, layer.loc[ours.index].intersection(shapely.box(2, 3, 7, 8)).area
    )
    ours, theirs = (x.clip(layer, shapely.box(2, 3, 7, 8), True, True) for x in (geoquad, gpd))
    assert sorted(ours.index) == sorted(theirs.index)
    assert (ours.area.sum(), ours.length.sum()) == pytest.approx(
        (theirs.area.sum(), theirs.length.sum())
    )


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("kind", [*shapes.POLYGONS, shapes.areas, shapes.everything, shapes.lines])
def test_dissolve_has_the_rows_and_shapes(kind, offset):
    for seed, groups in itertools.product(range(4), (1, 2, 5)):
        layer = framed(kind, seed, offset).assign(k=lambda x, groups=groups: x.n % groups)
        assert_same_shapes(geoquad.dissolve(layer, "k", "sum"), layer.dissolve("k", "sum"))


@pytest.mark.parametrize("seed", range(12))
def test_dissolve_of_borders_that_only_rounding_parts(seed):
    layer = framed(shapes.jittered, seed)
    (ours,) = geoquad.dissolve(layer).geometry
    assert ours.is_valid
    assert ours.area == pytest.approx(
        shapely.union_all(layer.geometry, grid_size=1e-7).area, abs=1e-4
    )


def test_connected_features_share_a_border_and_a_group():
    boxes = series((0, 0, 1, 1), (1, 0, 2, 1), (2, 1, 3, 2), (2.5, 1, 4, 2), (0, 1, 1, 2), None)
    layer = gpd.GeoDataFrame({"k": list("aaaaba"), "n": 2 ** np.arange(6)}, geometry=boxes)
    table = geoquad.dissolve(layer[["n", "geometry"]], aggfunc="sum", connected=True)
    assert (table.n.tolist(), table.area.tolist()) == ([19, 12, 32], [3, 2, 0])
    table = geoquad.dissolve(layer, "k", "sum", as_index=False, connected=True)
    assert (table.k.tolist(), table.n.tolist()) == (list("aaab"), [3, 12, 32, 16])


def test_paths_a_second_crs_and_no_rows(tmp_path):
    wards = gpd.GeoDataFrame({"n": [1, 2]}, geometry=series((0, 0, 90, 90), (90, 0, 200, 90)))
    wards = wards.set_geometry(wards.translate(5e5, 5e6)).set_crs(32632)
    wards.to_file(path := tmp_path / "a.gpkg")
    homes = wards.set_geometry(wards.centroid).to_crs(4326)
    assert geoquad.sjoin(homes, path).n_right.tolist() == [1, 2]
    assert geoquad.sjoin(homes, path, "right").crs == 32632
    assert geoquad.clip(
        path, homes.set_geometry(wards.buffer(-5).to_crs(4326))
    ).area.tolist() == pytest.approx([6400, 8000])
    assert geoquad.dissolve(path).area.tolist() == [18_000]
    for call in geoquad.sjoin, geoquad.sjoin_nearest, geoquad.clip:
        assert call(wards[:0], wards).empty and call(wards, wards[:0]).empty
    assert geoquad.dissolve(wards[:0]).empty


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: geoquad.sjoin(x, x, predicate="near"), "predicate must be one of"),
        (lambda x: geoquad.sjoin(x, x, predicate="dwithin"), "a distance goes with"),
        (lambda x: geoquad.sjoin(x, x, on_attribute="nome"), "no column 'nome'"),
        (lambda x: geoquad.sjoin(geoquad.sjoin(x, x), x), "'index_right' cannot be a column"),
        (lambda x: geoquad.sjoin_nearest(x, x, max_distance=5), "Give it a unit, as in '5m'"),
        (lambda x: geoquad.sjoin_nearest(x, x, max_distance="5yd"), r"unit \(m, km, ft, mi, nmi\)"),
        (lambda x: geoquad.clip(x, (3, 0, 1, 1)), "each minimum below"),
        (lambda x: geoquad.clip(x, (0, 0, np.inf, 1)), "each minimum below"),
        (lambda x: geoquad.sjoin(x, None), "right source is a NoneType"),
        (lambda x: geoquad.sjoin_nearest(x, x, distance_col="geometry"), "holds the geometry"),
        (lambda x: geoquad.dissolve(x, grid_size="1m"), "grid_size must be"),
        (lambda x: geoquad.dissolve(x.assign(k=[[1]]), "k"), "cannot be grouped"),
        (lambda x: geoquad.dissolve(x, "nome"), "no column 'nome'"),
        (lambda x: geoquad.dissolve(x, aggfunc="mean"), "cannot be combined by 'mean'"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(geoquad.OptionError, match=words):
        call(gpd.GeoDataFrame({"name": ["a"]}, geometry=series((0, 0, 1, 1)), crs=4326))


@pytest.mark.slow
def test_geopandas_own_tests_fail_only_as_the_manual_says():
    files = "tools/tests/test_sjoin.py", "tools/tests/test_clip.py", "tests/test_dissolve.py"
    line = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"]
    line += ["-c", os.devnull]  # else our settings apply wherever GeoPandas lies under this folder
    line += ["-p", "tests.analysis.as_geopandas", *(Path(gpd.__file__).parent / x for x in files)]
    said = subprocess.run(line, cwd=ROOT, capture_output=True, text=True).stdout
    listed = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "coming-from.md").read_text("utf-8"))
    failed = re.findall(r"(?m)^(?:FAILED|ERROR) \S*::(test_\w+)", said)
    assert set(failed) <= set(listed)
    assert int(re.search(r"(\d+) passed", said)[1]) > 15 * len(failed) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", ["cambridge_parcels_2013 cambridge_parcels_2014", "fr_communes fr_cantons", "denver"]
)
def test_real_layers(real_layer, denver, names):
    left, right = denver if names == "denver" else map(real_layer, names.split())
    left, right = (
        gpd.GeoDataFrame({"n": np.arange(len(x))}, geometry=x.geometry.array) for x in (left, right)
    )
    left = left[:9000]
    for predicate in "intersects", "within":
        assert_same_join(*(x.sjoin(left, right, predicate=predicate) for x in (geoquad, gpd)))
    largest = quietly(geoquad.sjoin, left, right, "left", largest=True)
    assert largest.index.equals(left.index)
    left, right = (x[x.is_valid].set_crs(None, allow_override=True) for x in (left, right))
    groups = largest.n_right.loc[left.index] % 40
    scale = left.area.mean()
    ours, theirs = geoquad.dissolve(left, groups), left.dissolve(groups)
    assert ours.index.equals(theirs.index) and ours.is_valid.all()
    np.testing.assert_allclose(ours.area, theirs.area, atol=1e-6 * scale)
    mask = right[: len(right) // 8]
    ours, theirs = geoquad.clip(left, mask), gpd.clip(left, mask, sort=True)
    assert ours.index.equals(theirs.index) and ours.is_valid.all()
    np.testing.assert_allclose(ours.area, theirs.area, atol=1e-6 * scale)


def test_a_box_with_a_nan_holds_nothing_as_in_geopandas_but_with_a_warning():
    frame = gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)])
    with pytest.warns(geoquad.GeoquadWarning, match="has a NaN"):
        assert geoquad.clip(frame, (0, 0, np.nan, 1)).empty


def test_cells_that_only_rounding_parts_are_connected():
    x, y = np.mgrid[:20, :20].reshape(2, -1) * 0.001 + np.array([[2.1], [48.3]])
    cells = gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 0.001, y + 0.001), crs=4326)
    assert len(cells.sindex.query(cells.geometry, "touches")[0]) < 2 * (2 * 19 * 20 + 2 * 19 * 19)
    assert len(geoquad.dissolve(cells, connected=True)) == 1
    assert (geoquad.overlaps(cells, touching=True).overlap_length > 0).sum() == 2 * 19 * 20
