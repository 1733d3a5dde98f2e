import csv

import geopandas
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad import CRSError, GeoquadWarning, ReadError
from tests.io.samples import (
    CODES,
    NAMES,
    SQUARES,
    assert_plots,
    exactly,
    plots,
    save,
    warnings_allowed,
)

ROWS = [("name", "code", "WKT"), *zip(NAMES, CODES, shapely.to_wkt(SQUARES), strict=True)]


def table(separator, quote="", newline="\n"):
    return newline.join(separator.join(f"{quote}{x}{quote}" for x in row) for row in ROWS) + newline


@pytest.mark.parametrize(
    "content",
    [
        table(",", '"'),
        table(", ", '"'),
        table("; "),
        table("\t").encode("utf-16"),
        table("|", newline="\r"),
        "\ufeffsep=;\r\n" + table(";", newline="\r\n"),
        "Survey, spring;;\n\n" + table(";", newline="\n;;\n"),
        "Survey\n" + table(";").replace("WKT", "outline"),
        table(";", newline=";\n"),
    ],
)
def test_an_untidy_table_reads_as_the_clean_one(tmp_path, content):
    assert_plots(geoquad.read(save(tmp_path / "a.CSV", content), crs=4326))


@pytest.mark.parametrize(
    "content",
    [
        "depth,lon,lat\n1.5,7.125,47\n",
        "Latitude (°);depth;LONGITUDE\n47;1,5;7,125\n",
        'lng,lat,depth\n"7,125",47,"1,5"\n',
        " depth , long , lat \n 1.5 , 7.125 , 47 \n",
    ],
)
def test_coordinate_columns_make_points(tmp_path, content):
    frame = geoquad.read(save(tmp_path / "a.csv", content))
    assert frame.to_dict("list") == {"depth": [1.5], "geometry": [shapely.Point(7.125, 47)]}
    assert frame.crs == "EPSG:4326"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "42"], ["007", "42"]),
        (["12E3", "1"], ["12E3", "1"]),
        (["+41", "1"], ["+41", "1"]),
        (["NA", "FR"], ["NA", "FR"]),
        (["1" * 20, "1"], ["1" * 20, "1"]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["TRUE", "false"], [True, False]),
        (["−1.5", "２"], [-1.5, 2.0]),
        (["1e-05", "2"], [0.00001, 2.0]),
    ],
)
def test_codes_stay_text_and_numbers_stay_exact(tmp_path, cells, expected):
    path = save(tmp_path / "a.csv", "v,lon,lat\n" + "".join(f"{x},1,2\n" for x in cells))
    values = [None if pd.isna(each) else each for each in geoquad.read(path)["v"].tolist()]
    assert exactly(values) == exactly(expected)


def test_thousands_or_decimals_is_settled_by_the_file_or_left_as_text(tmp_path):
    path = save(tmp_path / "a.csv", "a;b;lon;lat\n1,234;1.234;7,5;47\n")
    with pytest.warns(GeoquadWarning, match="thousands.*: b"):
        assert geoquad.read(path).iloc[0, :2].tolist() == [1.234, "1.234"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,lon,lat\nx,1,2\ny,z,1,2\n", "line 3 has 4 cells"),
        ('a,lon,lat\nx,1,2\n"y,1,2\nz,3,4\n', "line 3 has a quotation mark"),
        ("a,lon,lat\nx,1,\n", "line 2 has only one"),
        ("a,lon,lat\nx,east,2\n", "line 2 has 'east' as its lon"),
        ("a;WKT\nx;POINT (1 2)\ny;POLYGON ((0 0, 1\n", "line 3 has a geometry"),
        ("a;WKT\nx;POINT (1 2)\ny;here\n", "line 3 has 'here'"),
        ("a,b\n1,2\n", "columns seem to be: a, b"),
        ("lon,lat,longitude\n1,2,3\n", "several columns"),
        ("WKT\n" + "GEOMETRYCOLLECTION (" * 50_000, "past the limit"),
    ],
    ids=range(9),
)
def test_a_damaged_table_names_the_line(tmp_path, content, cause):
    with pytest.raises(ReadError, match=cause):
        geoquad.read(save(tmp_path / "a.csv", content))


def test_na_among_numbers_is_null_and_separated_thousands_stay_text(tmp_path):
    path = save(tmp_path / "a.csv", "a;b;lon;lat\nNA;1 200;1;2\n5;7;1;2\n")
    with pytest.warns(GeoquadWarning) as caught:
        frame = geoquad.read(path)
    assert frame[["a", "b"]].to_dict("list") == {"a": [None, 5], "b": ["1 200", "7"]}
    assert [str(each.message)[-5:] for each in caught] == ["n: a.", "n: b."]


def test_swapped_columns_are_noticed(tmp_path):
    with pytest.raises(CRSError, match=r"line 2 .*swapped"):
        geoquad.read(save(tmp_path / "a.csv", "lon,lat\n35,139\n"))


def test_rows_without_a_place_are_kept(tmp_path):
    with pytest.warns(GeoquadWarning, match=r"missing from 1 line \(3\)"):
        frame = geoquad.read(save(tmp_path / "a.csv", "a,lon,lat\nx,,\ny\nz,1,2\n"))
    assert frame.geometry.tolist() == [None, None, shapely.Point(1, 2)]


def test_wkt_is_lonlat_only_if_it_fits(tmp_path):
    with pytest.warns(GeoquadWarning, match="taken as lon/lat"):
        assert geoquad.read(save(tmp_path / "a.csv", "WKT\nPOINT (1 2)")).crs == "EPSG:4326"
    with pytest.warns(GeoquadWarning, match="no CRS"):
        assert geoquad.read(save(tmp_path / "a.csv", "x,y\n500000,0")).crs is None
    with warnings_allowed(), pytest.raises(CRSError, match="--crs"):
        geoquad.convert(tmp_path / "a.csv", tmp_path / "b.geojson")


def test_postgis_exports_state_their_crs(tmp_path):
    binary = shapely.to_wkb(shapely.set_srid(shapely.Point(3, 4), 2154), True, include_srid=True)
    frame = geoquad.read(save(tmp_path / "a.csv", f"n,geom\n1,SRID=2154;POINT(1 2)\n2,{binary}\n"))
    assert frame.geometry.tolist() == [shapely.Point(1, 2), shapely.Point(3, 4)]
    assert frame.crs == "EPSG:2154"


def test_a_long_outline_is_read(tmp_path):
    circle = shapely.Point(0, 0).buffer(1, quad_segs=3000)
    with pytest.warns(GeoquadWarning, match="32,767 characters in 1 feature.*--no-geometry"):
        geoquad.write(geopandas.GeoSeries([circle], crs=4326), tmp_path / "a.csv")
    assert geoquad.read(tmp_path / "a.csv", crs=4326).geometry[0].equals_exact(circle, 0)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+41", "-x", "@a", "'=b", "'c"]
    columns = {"=head": texts, "n": -1, "x": -2.5}
    frame = geopandas.GeoDataFrame(columns, geometry=[shapely.Point(-1, 2)] * 6, crs=4326)
    geoquad.write(frame, tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=head", "'=1+1", "'+41", "'-x", "'@a", "''=b", "'c"]
    assert rows[1][1:] == ["-1", "-2.5", "-1.0", "2.0"]
    assert geoquad.read(tmp_path / "a.csv")["=head"].tolist() == texts


def test_attributes_that_look_like_geometry_are_not_taken_for_it(tmp_path):
    columns = {"lon": [5], "lat": [6], "WKT": ["POINT (7 8)"]}
    frame = geopandas.GeoDataFrame(columns, geometry=[shapely.Point(1, 2)], crs=4326)
    geoquad.write(frame, tmp_path / "a.csv")
    assert geoquad.read(tmp_path / "a.csv", crs=4326).to_dict() == frame.to_dict()


def test_a_projected_csv_tells_that_its_crs_is_lost(tmp_path):
    with pytest.warns(GeoquadWarning, match="--crs EPSG:2154"):
        geoquad.write(plots(2154), tmp_path / "a.csv")
