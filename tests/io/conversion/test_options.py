"""Each option of `convert`, against plain GeoPandas or Shapely."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad import CRSError, GeoquadWarning, OptionError
from tests.io.samples import collection, feature, load, plots, point, save, warnings_allowed


@pytest.fixture(scope="module")
def towns():
    rng = np.random.default_rng(0)
    columns = {
        "name": rng.choice(["Évry", "Saint-Lô", "saint x", "L'Île"], 30),
        "code": rng.choice(["007", "75"], 30),
        "people": rng.integers(0, 100, 30),
        "mean age": np.where(rng.random(30) < 0.2, np.nan, rng.random(30) * 80),
    }
    shapes = shapely.buffer(shapely.points(rng.random((30, 2)) * 10), 1, quad_segs=1)
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=4326)


@pytest.fixture
def through(tmp_path):
    """Convert a frame that GeoPandas has saved, and have GeoPandas read the result."""

    def convert(frame, first="parquet", second="parquet", **options):
        source, target = tmp_path / f"a.{first}", tmp_path / f"b.{second}"
        frame.to_parquet(source) if first == "parquet" else save(
            source, frame.to_json(drop_id=True)
        )
        geoquad.convert(source, target, overwrite=True, **options)
        return (geopandas.read_parquet if second == "parquet" else geopandas.read_file)(target)

    return convert


def shapes(*wkt, crs=4326):
    return geopandas.GeoDataFrame(geometry=shapely.from_wkt(wkt), crs=crs)


CONDITIONS = {
    "people > 50 AND NOT code = '007'": lambda x: (x.people > 50) & (x.code != "007"),
    "code = 75 OR PEOPLE BETWEEN 5 AND 20": lambda x: (x.code == "75") | x.people.between(5, 20),
    '"mean age" IS NULL -- it\'s unknown': lambda x: x["mean age"].isna(),
    '"mean age" <> 3': lambda x: x["mean age"].notna(),
    "name IN ('L''Île', 'a \"b\"')": lambda x: x.name == "L'Île",
    "name LIKE 'Saint%'": lambda x: x.name.str.startswith("Saint"),
    "name ILIKE 'SAINT_LÔ' OR name NOT ILIKE '%t%'": lambda x: x.name != "saint x",
    "lower(name) = 'évry'": lambda x: x.name == "Évry",
    "people < 0": lambda x: x.people < 0,
}


@pytest.mark.parametrize("where", CONDITIONS)
def test_where_keeps_the_rows_that_pandas_does(through, towns, where):
    expected = towns[CONDITIONS[where](towns)].reset_index(drop=True)
    assert_geodataframe_equal(through(towns, where=where), expected, check_dtype=False)


@pytest.mark.parametrize("route", [("geojson", "geojson"), ("geojson", "gpkg"), ("parquet", "fgb")])
def test_where_bbox_and_columns_work_together_in_batches(through, towns, small_batches, route):
    small_batches(4)
    found = through(towns, *route, where="people > 30", bbox=(2, 2, 7, 8), columns=["code", "name"])
    expected = towns[towns.people > 30].cx[2:7, 2:8][["code", "name", "geometry"]]
    assert 3 < len(expected) < 20
    assert_geodataframe_equal(found, expected.reset_index(drop=True))


def test_dates_are_compared_as_dates(through):
    times = pd.to_datetime(["2024-01-01 09:00", "2024-01-01 15:00", "2024-01-02 00:00"])
    frame = plots().assign(seen=times.tz_localize("Asia/Tokyo"), day=times.date)
    assert through(frame, where="seen > '2024-01-01 12:00'").code.tolist() == ["042", "100"]
    assert through(frame, where="seen = '2024-01-01T00:00Z'").code.tolist() == ["007"]
    assert through(frame, where="day = '2024/01/02'").code.tolist() == ["100"]
    with pytest.raises(OptionError, match="compares a date with 'monday'"):
        through(frame, where="day > 'monday'")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "code >"}, "syntax error"),
        ({"where": ""}, "SQL condition"),
        ({"where": "cod = 1"}, "no such column: cod.*name, code"),
        ({"where": "\"cod\" <> 'x'"}, "no such column: cod"),
        ({"where": "rowid = 1"}, "no such column"),
        ({"where": "1); ATTACH 'made.db' AS made; --"}, "fails"),
        ({"where": "1) UNION SELECT (2"}, "syntax error"),
        ({"where": "code IN (SELECT name FROM sqlite_master)"}, "one row's values"),
        ({"where": "load_extension('made')"}, "authorized"),
        ({"where": "readfile('a.geojson') <> ''"}, "no such function"),
        ({"where": "length(randomblob(1e9)) > 0"}, "too big"),
        ({"columns": ["nom"]}, "no column 'nom'.*name, code"),
        ({"bbox": (8, 47, 7, 48)}, "inverted: xmin"),
        ({"bbox": (7, 48, 8, 47)}, "inverted: ymin"),
        ({"bbox": (7, 47, 8)}, "four numbers"),
        ({"bbox": (7, 47, 8, np.nan)}, "four numbers"),
        ({"precision": 0.001}, "number of decimals"),
        ({"precision": -1}, "number of decimals"),
        ({"rfc7946": True, "to_crs": 2154}, "lon/lat"),
        ({"bom": True}, "for CSV"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_file(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.geojson", plots().to_json(drop_id=True))
    with pytest.raises(OptionError, match=words):
        geoquad.convert("a.geojson", "b.geojson", **options)
    assert [each.name for each in tmp_path.iterdir()] == ["a.geojson"]


def test_bbox_goes_by_shapes_and_may_cross_the_antimeridian(through):
    frame = shapes("LINESTRING (0 9, 9 0)", "POINT (1 1)", "POINT (-175 0)", "POINT (175 0)", None)
    assert through(frame, bbox=(0, 0, 1, 1)).geometry.tolist() == [frame.geometry[1]]
    assert through(frame, bbox=(1, 1, 1, 1)).geometry.tolist() == [frame.geometry[1]]
    assert through(frame, bbox=(170, -1, 190, 1)).geometry.x.tolist() == [-175, 175]
    with pytest.warns(GeoquadWarning, match="no feature meets bbox.*-175, 0, 175, 9"):
        assert through(frame, bbox=(20, 20, 30, 30)).empty


def test_choosing_keeps_ids_and_members_and_drops_a_stale_box(tmp_path):
    features = [feature(point(n, 1), {"a": n, "b": 1.0}, id=f"f{n}", note="x") for n in (1, 2)]
    source = save(tmp_path / "a.geojson", collection(*features, bbox=[1, 1, 2, 1], licence="CC0"))
    geoquad.convert(source, tmp_path / "b.geojson", where="id = 'f2'", columns=["b"])
    kept = feature(point(2, 1), {"b": 1.0}, id="f2", note="x")
    assert load(tmp_path / "b.geojson") == collection(kept, licence="CC0")
    geoquad.convert(source, tmp_path / "c.geojson", geometry=False)
    assert load(tmp_path / "c.geojson")["features"] == [x | {"geometry": None} for x in features]


def test_without_geometry_a_plain_table_is_written(tmp_path):
    geoquad.convert(plots(2154), tmp_path / "a.csv", geometry=False, where="code <> '042'")
    assert (tmp_path / "a.csv").read_text("utf-8") == "name,code\nMühle,007\nPeña,100\n"


def test_an_error_names_the_feature_as_its_file_does(through):
    frame = shapes("POINT (0 0)", "POINT (1 0)", "POINT (180 0)").assign(n=[0, 1, 2])
    with pytest.raises(CRSError, match="feature 2 "):
        through(frame, where="n > 0", to_crs="+proj=ortho +ellps=WGS84")


class TestPrecision:
    def test_the_output_is_rounded_as_python_rounds(self, through, towns):
        found = through(towns.to_crs(3857), second="geojson", precision=3)
        expected = [[round(x, 3) for x in xy] for xy in towns.get_coordinates().values.tolist()]
        assert found.get_coordinates().values.tolist() == expected

    def test_heights_and_measures_stay(self, tmp_path):
        frame = shapes("POINT Z (1.26 -0.01 3.14)", "LINESTRING M (0.11 0 7, 1 1 8)", "POINT EMPTY")
        geoquad.convert(frame, tmp_path / "a.parquet", precision=1)
        assert geoquad.read(tmp_path / "a.parquet").to_wkt().geometry.tolist() == [
            "POINT Z (1.3 0 3.1)",
            "LINESTRING M (0.1 0 7, 1 1 8)",
            "POINT EMPTY",
        ]

    def test_a_polygon_that_rounds_to_a_line_collapses(self, through):
        sliver = shapes("POLYGON ((7.1 47.1, 7.21 47.39, 7.3 47.7, 7.1 47.1))")
        with pytest.warns(GeoquadWarning, match=r"1 feature \(0\) collapsed"):
            assert through(sliver, precision=1).geometry.tolist() == [None]

    def test_valid_shapes_stay_valid_or_are_counted(self, through):
        rng = np.random.default_rng(3)
        paths = shapely.linestrings(rng.random((80, 5, 2)) * rng.random((80, 1, 1)))
        thin = geopandas.GeoDataFrame(geometry=shapely.buffer(paths, 0.02, quad_segs=1), crs=4326)
        with pytest.warns(GeoquadWarning) as caught:
            found = through(thin, "geojson", "geojson", precision=1).geometry
        gone = found.isna().to_numpy()
        assert len(found) == 80 and 0 < gone.sum() < 80 and found[~gone].is_valid.all()
        assert any(
            f": {gone.sum()} features" in str(x.message)
            for x in caught
            if "collapsed" in str(x.message)
        )
        xy = found.get_coordinates().values
        assert (xy == xy.round(1)).all()
        reach = shapely.buffer(shapely.convex_hull(thin.geometry.to_numpy()), 0.1)
        assert shapely.within(found.to_numpy(), reach)[~gone].all()


class TestRFC7946:
    @pytest.fixture
    def strict(self, through, tmp_path):
        """The shapes, once the RFC's rules are checked on the JSON itself."""

        def convert(frame, **options):
            with warnings_allowed() as self.caught:
                found = through(frame, second="geojson", rfc7946=True, **options).geometry
            assert "crs" not in load(tmp_path / "b.geojson")
            assert (found.get_coordinates().abs() <= [180, 90]).all(axis=None)
            assert found.is_valid.all()
            for polygon in shapely.get_parts(found.to_numpy()):
                turns = shapely.is_ccw(shapely.get_rings(polygon)).tolist()
                assert turns == [k == 0 for k in range(len(turns))]
            return found.to_numpy()

        return convert

    def test_rings_follow_the_right_hand_rule(self, strict):
        frame = shapes("POLYGON ((0 0, 0 9, 9 9, 9 0, 0 0), (1 1, 2 1, 2 2, 1 1))")
        assert strict(frame)[0].equals(frame.geometry[0])

    @pytest.mark.parametrize("east", [-170, 190])
    def test_the_examples_in_the_rfc_are_cut_as_there(self, strict, east):
        line, box = strict(
            shapes(
                f"LINESTRING (170 45, {east} 45)",
                f"POLYGON ((170 40, {east} 40, {east} 50, 170 50, 170 40))",
            )
        )
        assert line.equals(
            shapely.MultiLineString([[(170, 45), (180, 45)], [(-180, 45), (-170, 45)]])
        )
        assert box.equals(shapely.box(170, 40, 180, 50) | shapely.box(-180, 40, -170, 50))
        assert len(self.caught) == (east < 0)

    def test_a_wide_box_is_cut_only_on_request(self, strict):
        frame = geopandas.GeoDataFrame(
            geometry=shapely.box([-100, -180], 0, [100, 180], 1), crs=4326
        )
        assert shapely.area(strict(frame)).tolist() == [200, 360]
        assert ["--antimeridian cross" in str(each.message) for each in self.caught] == [True]
        assert shapely.area(strict(frame, antimeridian="cross")).tolist() == [160, 360]

    @pytest.mark.parametrize(("crs", "pole"), [(3031, -90), (3413, 90)])
    def test_a_cap_reaches_its_pole(self, strict, crs, pole):
        cap = geopandas.GeoDataFrame(geometry=[shapely.Point(0, 0).buffer(5e5)], crs=crs)
        (found,) = strict(cap)
        assert shapely.intersects_xy(found, np.arange(-180, 181, 5), pole * 0.97).all()
        assert not shapely.intersects_xy(found, np.arange(-180, 181, 5), pole * 0.93).any()

    def test_a_hair_past_the_pole_is_trimmed_and_more_is_an_error(self, strict):
        assert strict(shapes("POINT (180.0000000001 90.0002)"))[0] == shapely.Point(180, 90)
        with pytest.raises(CRSError, match=r"feature 0 .*95, which is not a latitude"):
            strict(shapes("POINT (1 95)"))


def test_rings_from_a_shapefile_are_turned_and_the_users_own_are_not(tmp_path):
    for name, is_turned in ("a.shp", True), ("a.gpkg", False):
        plots().to_file(tmp_path / name)
        geoquad.convert(tmp_path / name, tmp_path / "b.geojson", overwrite=True)
        assert (
            geopandas.read_file(tmp_path / "b.geojson").exterior.is_ccw.tolist() == [is_turned] * 3
        )


@pytest.mark.slow
def test_real_time_zones_obey_the_rfc_once_rounded(shared, real_layer, tmp_path):
    source = shared / "layers" / "ne_time_zones.parquet"
    with warnings_allowed() as caught:
        geoquad.convert(source, tmp_path / "a.gpkg", rfc7946=True, precision=2, invalid="repair")
    assert "1 feature (77) collapsed" in str(caught[-1].message)  # a sliver along 180°
    found = geopandas.read_file(tmp_path / "a.gpkg").geometry.drop(77)
    zones = real_layer("ne_time_zones").drop(77)
    assert found.is_valid.all() and (found.get_coordinates().abs() <= [180, 90]).all(axis=None)
    assert shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(found.to_numpy()))).all()
    assert shapely.area(found.to_numpy()) == pytest.approx(
        shapely.area(zones.geometry.to_numpy()), abs=1
    )


def test_repair_holds_after_reprojection_too(through):
    hairline = shapely.Polygon([(0, 0), (1e5, 0), (1e5, -1e3), (5e4, -1), (0, -1e3)])
    shapes = [
        shapely.transform(hairline, lambda xy, y=y: xy * (1, y) + (4e5, 6e6)) for y in (1, -1)
    ]
    frame = geopandas.GeoDataFrame(geometry=shapes, crs=32633)
    assert frame.is_valid.all() and not frame.to_crs(4326).is_valid.all()
    with pytest.warns(GeoquadWarning, match="repaired 1 invalid feature"):
        assert through(frame, to_crs=4326, invalid="repair").is_valid.all()


def test_a_date_needs_quotes_and_is_the_local_day(through, towns):
    times = pd.to_datetime(["2024-01-31 23:30", "2024-02-01 00:30"]).tz_localize("Europe/Paris")
    frame = towns[:2].assign(t=times, people=[1, 2])
    assert through(frame, where="date(t) = '2024-02-01'").people.tolist() == [2]
    assert through(frame, where="date(t, '+1 day') = '2024-02-01' AND people = 1").shape[0] == 1
    with pytest.raises(OptionError, match="Put a date in single quotes: '2024-02-01'"):
        through(frame, where="t >= 2024-02-01")


def test_a_condition_on_an_empty_file_keeps_nothing(through, towns):
    assert through(towns[:0], first="geojson", where="people > 1").empty


def test_lines_that_name_no_crs_among_those_that_do_need_crs(tmp_path):
    named = feature(point(5e5, 6e6), crs={"type": "name", "properties": {"name": "EPSG:32633"}})
    lines = [named, feature(point(15, 54)), feature(point(15, 55))]
    path = save(tmp_path / "a.geojsonl", "\n".join(map(json.dumps, lines)))
    with pytest.raises(geoquad.CRSError, match="2 features, from line 2, named no CRS"):
        geoquad.read(path)
    with pytest.warns(GeoquadWarning, match="got that of the others"):
        assert geoquad.read(path, crs=32633).crs == 32633
