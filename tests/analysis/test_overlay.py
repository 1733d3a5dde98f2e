"""`overlay` against GeoPandas itself, and against the results that its tests expect."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad.analysis.overlay import HOWS
from geoquad.engine.overlaps import set_operations
from tests import shapes
from tests.analysis.test_overlaps_cases import turned_plots
from tests.oracle import quietly, series, singles


def assert_same_shapes(got, expected):
    for a, b in zip(got, expected, strict=True):
        assert {part.geom_type for part in singles(a)} == {part.geom_type for part in singles(b)}
        reach = 1e-9 * max(map(abs, b.bounds))
        assert a.equals(b) or (a.buffer(reach).covers(b) and b.buffer(reach).covers(a))


def assert_as_geopandas(left, right, how, keep):
    got = quietly(geoquad.overlay, left, right, how, keep)
    expected = gpd.overlay(left, right, how, keep)
    name = expected.geometry.name
    assert got.columns.tolist() == expected.columns.tolist() and got.crs == expected.crs
    pd.testing.assert_frame_equal(got.drop(columns=name), expected.drop(columns=name))
    assert got.geom_type.tolist() == expected.geom_type.tolist()
    assert_same_shapes(got.geometry, expected.geometry)


def framed(geometries, own):
    n = np.arange(len(geometries))
    frame = gpd.GeoDataFrame(
        {"n": n, own: n.astype(str), f"is_{own}": n > 2}, geometry=list(geometries), crs=32633
    )
    return frame.set_axis(n[::-1] // 2)[["n", "geometry", own, f"is_{own}"]]


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("kind", shapes.POLYGONS)
@pytest.mark.slow
def test_polygons_come_out_as_in_geopandas(kind, how, keep):
    left, right = shapes.layer(kind, 0), shapes.layer(kind, 1)[:5]
    assert_as_geopandas(framed(left, "a"), framed(right, "b"), how, keep)


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("dimensions", [(0, 2), (1, 2), (2, 1), (2, 0), (1, 1), (0, 0), (0, 1)])
@pytest.mark.slow
def test_other_types_come_out_as_in_geopandas(dimensions, how, keep):
    pools = (shapes.layer(shapes.everything, seed) for seed in (0, 1))
    left, right = (
        pool[shapely.get_dimensions(pool.array) == d]
        for pool, d in zip(pools, dimensions, strict=True)
    )
    assert_as_geopandas(framed(left, "a"), framed(right, "b"), how, keep)


@pytest.mark.parametrize("how", HOWS)
def test_odd_frames_come_out_as_in_geopandas(how):
    left = framed(series("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", (5, 0, 6, 1)), "a")
    right = framed(series((1, 1, 3, 3)), "b")
    assert_as_geopandas(left, right, how, True)
    assert_as_geopandas(left.rename_geometry("shape"), right.rename_geometry("outline"), how, True)
    assert_as_geopandas(left, right.set_geometry(right.translate(50)), how, True)
    assert_as_geopandas(right, right, how, True)
    deep = [
        frame.set_geometry(frame.force_3d(7))
        for frame in (left[1:], right.set_geometry(right.translate(4, -1)))
    ]
    assert geoquad.overlay(*deep, how, True).has_z.all()


def test_many_neighbours_are_taken_away_at_once(monkeypatch):
    monkeypatch.setattr(set_operations, "CROWD", 0)
    monkeypatch.setattr(set_operations, "WALKS", 0)
    for kind in shapes.blobs, shapes.tiles:
        left, right = framed(shapes.layer(kind, 0), "a"), framed(shapes.layer(kind, 1), "b")
        assert_as_geopandas(left, right, "symmetric_difference", True)


@pytest.mark.slow
def test_overlay_is_right_where_geos_is_wrong():
    for degrees in range(1, 90):
        plots, halves = (gpd.GeoDataFrame(geometry=g) for g in turned_plots(degrees))
        for how in "intersection", "difference":
            areas = geoquad.overlay(plots, halves, how, keep_geom_type=True).area
            assert areas[areas > 1e-6].tolist() == pytest.approx([300] * 36)


def test_warnings_and_errors():
    squares = framed(series((0, 0, 1, 1), (1, 0, 2, 1)), "a")
    with pytest.warns(UserWarning, match="`keep_geom_type=True` in overlay"):
        assert len(geoquad.overlay(squares, squares)) == 2
    assert (
        len(geoquad.overlay(squares, squares.to_crs(4326).iloc[:1], "difference").query("n == 1"))
        == 1
    )
    with pytest.raises(ValueError, match="make_valid=False"):
        geoquad.overlay(
            framed(series("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))"), "a"), squares, make_valid=False
        )
    with pytest.raises(ValueError, match="how must be"):
        geoquad.overlay(squares, squares, how="xor")
    with pytest.raises(geoquad.GeometryError, match="mixes points and polygons"):
        geoquad.overlay(squares, framed(series("POINT (0 0)", (0, 0, 1, 1)), "b"))


@pytest.fixture
def suite(shared):
    return shared / "suites" / "geopandas-overlay"


def without_hairlines(geometry):
    """GeoPandas, too, leaves one that QGIS does not, in one of the New York circles."""
    parts = [p for p in singles(geometry) if not 0 < p.area < 1e-9 * p.length]
    return geometry if len(parts) == len(singles(geometry)) else shapely.union_all(parts)


def assert_as_file(got, expected):
    """Files hold rows in their maker's order, and 15 digits."""
    columns = [name for name in expected.columns if name != "geometry"]
    assert sorted(got.columns) == sorted(expected.columns)
    got, expected = (f.sort_values(columns).reset_index(drop=True) for f in (got, expected))
    values = [f[columns].astype(object).where(f[columns].notna(), None) for f in (got, expected)]
    pd.testing.assert_frame_equal(*values)
    assert_same_shapes(*(f.geometry.map(without_hairlines) for f in (got, expected)))


def test_the_suites_small_polygons(suite):
    files = [*suite.glob("polys/df1_df2-*"), *suite.glob("overlap/df1_df2_overlap-*")]
    for path in files:
        tail = "_overlap" if path.parent.name == "overlap" else ""
        sides = [gpd.read_file(path.with_name(f"df{k}{tail}.geojson")) for k in (1, 2)]
        _, how, *inverse = path.stem.split("-")
        got = geoquad.overlay(*sides[:: -1 if inverse else 1], how, keep_geom_type=True)
        # QGIS wrote the last row of this one twice. GeoPandas does not meet that either.
        repeats = path.name == "df1_df2_overlap-union.geojson"
        assert_as_file(got, gpd.read_file(path)[: -1 if repeats else None])
    assert len(files) == 9


@pytest.mark.slow
def test_the_suites_mixed_types(suite):
    def frame(column, *geometries):
        return gpd.GeoDataFrame(
            {column: range(1, len(geometries) + 1)}, geometry=series(*geometries)
        )

    inputs = {
        "poly": frame("col1", (1, 1, 3, 3), (3, 3, 5, 5)),
        "more": frame("col2", (1, 1, 3, 3), (-1, 1, 1, 3), (3, 3, 5, 5)),
        "line": frame("col3", "LINESTRING (2 0, 2 4, 6 4)", "LINESTRING (0 3, 6 3)"),
        "point": frame("col4", "POINT (2 2)", "POINT (3 3)"),
    }
    files = list(suite.glob("strict/*.geojson"))
    for path in files:
        left, right, *how, keep = path.stem.replace("polys", "poly_more").split("_")
        got = geoquad.overlay(inputs[left], inputs[right], "_".join(how), keep == "True")
        assert_as_file(got, gpd.read_file(path))
    assert len(files) == 43

    sides = [gpd.read_file(suite / "geom_type" / f"df{k}.geojson") for k in (1, 2)]
    with pytest.warns(UserWarning, match="keep_geom_type"):
        assert geoquad.overlay(*sides).geom_type.tolist() == ["Polygon"]
    assert_as_geopandas(*sides, "intersection", False)


@pytest.mark.parametrize("how", ["intersection", "union", "difference", "symmetric_difference"])
@pytest.mark.slow
def test_the_suites_new_york_boroughs(suite, how):
    sides = [gpd.read_file(suite / "nybb_qgis" / name) for name in ("polydf.shp", "polydf2.shp")]
    expected = gpd.read_file(suite / "nybb_qgis" / f"qgis-{how}.shp")
    # GeoPandas does not meet these rows either. QGIS left rows with no geometry, and in its union
    # row 24 is a whole circle that overlaps other rows, and row 27 is a repeat.
    expected = expected.drop([24, 27] if how == "union" else []).dropna(subset="geometry")
    assert_as_file(geoquad.overlay(*sides, how, keep_geom_type=True), expected)


@pytest.mark.parametrize(
    ("left", "right", "box"),
    [
        ("fr_communes", "fr_cantons", (4.2, 45.5, 4.7, 45.9)),
        ("cambridge_parcels_2014", "cambridge_parcels_2013", (-71.11, 42.37, -71.106, 42.373)),
    ],
)
@pytest.mark.slow
def test_real_layers_give_the_rows_of_geopandas_slivers_and_all(real_layer, left, right, box):
    frames = [real_layer(name) for name in (left, right)]
    frames = [f[f.intersects(shapely.box(*box)) & (f.count_coordinates() < 1000)] for f in frames]
    got, expected = (
        quietly(geoquad.overlay, *frames, "union", True),
        gpd.overlay(*frames, "union", True),
    )
    pd.testing.assert_frame_equal(got.drop(columns="geometry"), expected.drop(columns="geometry"))
    areas = [shapely.area(table.geometry.to_numpy()) for table in (got, expected)]
    assert len(got) > 200 and areas[0] == pytest.approx(areas[1], rel=1e-6, abs=1e-14)
