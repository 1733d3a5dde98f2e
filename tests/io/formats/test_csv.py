import csv
import io
import random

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
        table(", ").replace(", POLYGON", ',"POLYGON').replace("))", '))"'),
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


def test_a_file_that_stops_within_a_line_is_refused(tmp_path):
    text = "lon,lat,name\n7.5,47.25,a\n7.5,4"
    with pytest.raises(ReadError, match="cut short: its last line, 3"):
        geoquad.read(save(tmp_path / "a.csv", text))
    for whole in text + "\n", text.replace(",a", ""):
        with pytest.warns(GeoquadWarning, match="cells are missing"):
            assert geoquad.read(save(tmp_path / "a.csv", whole)).geometry.y.tolist() == [47.25, 4]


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


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [1, 10, 2**22])
def test_cells_and_lines_are_those_of_pythons_csv(tmp_path, monkeypatch, newline, block):
    monkeypatch.setattr("geoquad.io.formats.csv.rows.BLOCK", block)
    rng, pieces = random.Random(block), ["é", ",", '"', "\n", "\r\n", "\r", " "]
    notes = ["a" + "".join(rng.choices(pieces, k=4)) for _ in range(25)]
    text = io.StringIO()
    for row in [
        ["lon", "lat", "note"],
        *([1, 2, note, *[""] * rng.randrange(3)] for note in notes),
    ]:
        csv.writer(text).writerow(row)
        text.seek(text.tell() - 2)
        text.write(newline * rng.randint(1, 2))
        text.truncate()
    assert geoquad.read(save(tmp_path / "a.csv", text.getvalue().encode())).note.tolist() == notes
    line = len(text.getvalue().splitlines()) + 1
    for last, fault in (
        ("x,2,a", "'x' as its lon"),
        ('1,2,"a', "a quotation"),
        ("1,2,a,b", "4 cells"),
    ):
        with pytest.raises(ReadError, match=f"line {line} has {fault}"):
            geoquad.read(save(tmp_path / "a.csv", (text.getvalue() + last).encode()))


def test_a_header_alone_is_an_empty_layer(tmp_path):
    geoquad.convert(save(tmp_path / "a.csv", "name,lon,lat"), tmp_path / "a.parquet")
    assert geoquad.read(tmp_path / "a.parquet").to_dict("list") == {"name": [], "geometry": []}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Москва", "cp1251"), ("Łódź", "cp1250"), ("北京", "gbk"), ("Mühle", "cp1252")],
)
def test_text_that_is_not_unicode_needs_its_encoding(tmp_path, name, encoding):
    path = save(tmp_path / "a.csv", f"name,lon,lat\na,1,2\n{name},37,55\n".encode(encoding))
    with pytest.raises(ReadError, match=r"a.csv: line 3 .*--encoding.*Excel is usually cp1252"):
        geoquad.read(path)
    assert geoquad.read(path, encoding=encoding).name[1] == name


@pytest.mark.parametrize(
    "content",
    [
        "FIX,LATITUDE,N/S,LONGITUDE,E/W\n1,33.5,S,70.25,W",
        "lat,,lon,\n33.5,s,70.25,w",
        "GPSLatitudeRef,GPSLongitudeRef,GPSLatitude,GPSLongitude\nSouth,West,33.5,70.25",
        "lat,lon,lat_dir,lon_dir\n-33.5,-70.25,S,W",
        "lat,lon,hemisphere\n33.5,70.25,SW",
        "lat,lon,NS\n33°30',-70.25,S",
        "Latitude (S),Longitude (W)\n33.5,70.25",
        "Latitude (N),Longitude [°W]\n-33.5,70.25",
        "Latitude (S),Longitude (degrees_west)\n-33.5,-70.25",
        "lat_S,lon_W\n33.5,70.25",
        'lat,lon\n"33 deg 30\' 0.00"" S",70 deg 15\' W',
    ],
)
def test_hemispheres_give_the_sign(tmp_path, content):
    assert geoquad.read(save(tmp_path / "a.csv", content)).geometry[0].coords[0] == (-70.25, -33.5)


@pytest.mark.parametrize(
    ("content", "xy"),
    [
        ("lat,size,lon,wind\n33.5,S,70.25,W\n1,M,1,E", None),
        ("lat,lon,hemisphere\n33.5,70.25,\n-1,1,Southern", None),
        ("lat,lon,wind\n33.5,70.25,W", None),
        ("Latitude (N/S),Longitude (west negative)\n33.5,70.25", None),
        ("s_lat,s_lon,e_lat,e_lon\n33.5,70.25,1,1", ("s_lon", "s_lat")),
        ("lat_s,lon_w,lat_n,lon_e\n33.5,70.25,40,80", ("lon_w", "lat_s")),
        ("x,y,hemisphere\n70.25,33.5,S", None),
        ("a_lat,a_lon,b_lat,b_lat_dir,b_lon\n33.5,70.25,1,S,1", ("a_lon", "a_lat")),
    ],
)
def test_other_letters_give_no_sign(tmp_path, content, xy):
    frame = geoquad.read(save(tmp_path / "a.csv", content), xy=xy, crs=4326)
    assert frame.geometry[0].coords[0] == (70.25, 33.5)


@pytest.mark.parametrize(
    "content",
    [
        "lat,N/S,lon\n1,S,1\n1,S,1\n-2,N,1",
        "lat,N/S,lon\n1,S,1\n1,S,1\n2,,1",
        "lat,lon (W)\n1,5\n1,5\n1,-5",
        "lat,lon (W)\n1,5\n1,5\n1,5 E",
    ],
)
def test_a_hemisphere_in_doubt_is_refused_in_any_batch(tmp_path, small_batches, content):
    small_batches()
    with pytest.raises(ReadError, match=r"line 4 .*rename"):
        geoquad.convert(save(tmp_path / "a.csv", content), tmp_path / "a.parquet")


def test_an_attribute_called_hemisphere_moves_no_written_point(tmp_path):
    frame = geopandas.GeoDataFrame({"hemisphere": ["S"]}, geometry=[shapely.Point(1, 2)], crs=4326)
    geoquad.write(frame, tmp_path / "a.csv")
    assert geoquad.read(tmp_path / "a.csv", crs=4326).to_dict() == frame.to_dict()


@pytest.mark.parametrize("names", ["x,y", "easting,northing"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_analysis_asks_what_x_and_y_are(tmp_path, names, suffix):
    path, xy = save(tmp_path / "a.csv", f"{names}\n10,10\n13,14\n"), None
    if suffix == "parquet":
        pd.read_csv(path).to_parquet(path := tmp_path / "a.parquet")
        xy = tuple(names.split(","))
    with pytest.raises(CRSError, match=r"--crs EPSG:4326.*crs=False"):
        geoquad.near(path, k=1, xy=xy)
    assert geoquad.near(path, k=1, xy=xy, crs=False)["distance"].tolist() == [5, 5]


def test_eastings_and_northings_are_never_degrees(tmp_path):
    with pytest.warns(GeoquadWarning, match="no units"):
        assert geoquad.read(save(tmp_path / "a.csv", "Easting,Northing\n10,10")).crs is None


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_wkb_in_a_frame_may_be_any_kind_of_bytes(kind):
    table = pd.DataFrame({"g": [kind(shapely.Point(1, 1).wkb), None, shapely.Point(5, 5).wkb]})
    zones = geopandas.GeoSeries([shapely.box(0, 0, 2, 2)], crs=4326)
    with warnings_allowed():
        found = geoquad.summarize(zones, table, geometry_column=(None, "g"), crs=4326)
    assert found.feature_count.tolist() == [1]
