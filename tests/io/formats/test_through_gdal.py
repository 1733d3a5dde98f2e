"""The formats that are only read, through GDAL. The files are written by GDAL itself."""

import gzip
import http.server
import json
import threading
import zipfile

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

import geoquad
from tests.conftest import CASES
from tests.io.samples import save, zipped

FIELD = CASES / "field"
WRITERS = {
    "a.gml": {"driver": "GML"},
    "a.mif": {"driver": "MapInfo File", "ENCODING": "CP1252"},
    "a.tab": {"driver": "MapInfo File", "ENCODING": "CP1252"},
    "a.json": {"driver": "JSONFG"},
}


@pytest.fixture
def plots():
    yard = shapely.box(5e5, 55e5, 500100, 5500100) - shapely.box(500010, 5500010, 500020, 5500020)
    shapes = [yard, shapely.box(500050, 55e5, 500150, 5500100)]
    columns = {"name": ["Köln", "Å"], "code": ["007", "12"], "size": [1.5, 2.25]}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=32632)


def write(frame, path):
    how = dict(WRITERS[path.name])
    frame.to_file(path, driver=how.pop("driver"), layer_options=how)
    return path


def assert_same(found, plots):
    assert found.crs.to_epsg() == 32632
    assert found[plots.columns[:3]].to_numpy().tolist() == plots.iloc[:, :3].to_numpy().tolist()
    assert shapely.hausdorff_distance(found.geometry.array, plots.geometry.array).max() < 0.05
    assert found.area.tolist() == pytest.approx(plots.area.tolist(), rel=1e-3)


@pytest.mark.parametrize("name", WRITERS)
def test_a_layer_is_read_plain_or_zipped(tmp_path, plots, name):
    assert_same(geoquad.read(write(plots, tmp_path / name)), plots)
    parts = list(tmp_path.iterdir())
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for part in parts:
            archive.write(part, f"folder/{part.name.upper()}")
    assert_same(geoquad.read(tmp_path / "all.zip"), plots)
    table = geoquad.overlaps(tmp_path / name, columns=["code"])
    assert (table.code_left[0], table.overlap_area[0]) == ("007", pytest.approx(5000, rel=1e-3))


def test_gml_keeps_codes_as_text_without_its_schema(tmp_path, plots):
    write(plots, tmp_path / "a.gml").rename(tmp_path / "b.xml")
    assert_same(geoquad.read(tmp_path / "b.xml"), plots)


def test_gml_in_latitude_and_longitude_is_turned_round(tmp_path, plots):
    found = geoquad.read(write(plots.to_crs(4326), tmp_path / "a.gml"))
    assert_same(found.to_crs(32632), plots)


@pytest.mark.parametrize("name", ["a.mif", "a.tab"])
def test_mapinfo_text_of_no_stated_encoding(tmp_path, plots, name):
    path = write(plots, tmp_path / name)
    path.write_bytes(path.read_bytes().replace(b"WindowsLatin1", b"Neutral"))
    with pytest.raises(geoquad.ReadError, match="--encoding"):
        geoquad.read(path)
    assert_same(geoquad.read(path, encoding="cp1252"), plots)
    assert geoquad.read(path, encoding="cp1251").name[0] == "Kцln"


@pytest.mark.parametrize(("name", "part"), [("a.mif", "a.mid"), ("a.tab", "a.map")])
def test_a_missing_part_is_named(tmp_path, plots, name, part):
    write(plots, tmp_path / name)
    (tmp_path / part).unlink()
    with pytest.raises(geoquad.ReadError, match=f"no {part[1:]} beside it"):
        geoquad.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "part"),
    [(name, name) for name in WRITERS if name != "a.tab"]
    + [("a.mif", "a.mid"), ("a.tab", "a.map"), ("a.tab", "a.dat")],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, plots, name, part):
    write(pd.concat([plots] * 200), tmp_path / name)
    content = (tmp_path / part).read_bytes()
    for share in 0.5, 0.77:
        (tmp_path / part).write_bytes(content[: int(len(content) * share)])
        with pytest.raises(geoquad.ReadError):
            geoquad.read(tmp_path / name)


def test_a_table_that_points_to_other_files_is_refused(tmp_path):
    (tmp_path / "a.tab").write_text('!table\n!version 300\nOpen Table "other" Hide\n')
    with pytest.raises(geoquad.ReadError, match="points to other files"):
        geoquad.read(tmp_path / "a.tab")


def test_text_with_tabs_may_be_called_tab(tmp_path):
    (tmp_path / "a.tab").write_text("name\tlon\tlat\nwell\t7\t47\n")
    assert geoquad.read(tmp_path / "a.tab").geometry[0] == shapely.Point(7, 47)


def test_no_schema_is_fetched(tmp_path, plots):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = (
            f"http://127.0.0.1:{server.server_port}/?SERVICE=WFS&amp;REQUEST=DescribeFeatureType"
        )
        path, schema = write(plots, tmp_path / "a.gml"), tmp_path / "a.xsd"
        path.write_text(path.read_text().replace("a.xsd", f"{address}&amp;TYPENAME=a"))
        include = f'<xs:include schemaLocation="{address}"/><xs:import'
        schema.write_text(schema.read_text().replace("<xs:import", include, 1))
        assert_same(geoquad.read(path), plots)
        schema.unlink()
        assert_same(geoquad.read(path), plots)
        server.shutdown()
    assert not asked


@pytest.mark.parametrize("name", ["parcels.gml", "track.gpx"])
def test_entities_are_refused(tmp_path, name):
    text = (FIELD / name).read_text().replace("?>", '?><!DOCTYPE a [<!ENTITY b "c">]>', 1)
    (tmp_path / name).write_text(text)
    with pytest.raises(geoquad.ReadError, match="entities"):
        geoquad.read(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["parcels.gml", "track.gpx", "esri-json.json", "json-fg.json"])
def test_any_unicode_gzipped_and_under_no_suffix(tmp_path, name, encoding):
    (tmp_path / "a.gz").write_bytes(gzip.compress((FIELD / name).read_text().encode(encoding)))
    layer = "tracks" if name.endswith("gpx") else None
    assert geoquad.read(tmp_path / "a.gz", layer=layer).equals(
        geoquad.read(FIELD / name, layer=layer)
    )


def test_a_cut_gpx_is_refused(tmp_path):
    (tmp_path / "a.gpx").write_text((FIELD / "track.gpx").read_text()[:-40])
    with pytest.raises(geoquad.ReadError, match="cut short"):
        geoquad.read(tmp_path / "a.gpx", layer="track_points")


def test_esri_json_that_is_partial_or_curved(tmp_path):
    document, path = json.loads((FIELD / "esri-json.json").read_text()), tmp_path / "a.json"
    path.write_text(json.dumps(document | {"exceededTransferLimit": True}))
    with pytest.warns(geoquad.GeoquadWarning, match="partial download"):
        assert len(geoquad.read(path)) == 2
    path.write_text(json.dumps(document).replace("rings", "curveRings"))
    with pytest.raises(geoquad.ReadError, match="returnTrueCurves"):
        geoquad.read(path)


def test_sheets_follow_the_rules_of_csv(tmp_path):
    path = tmp_path / "a.xlsx"
    table = pd.DataFrame(
        {
            **{"code": ["007", "12"], "note": ['a, "b"\nc', None], "count": [3, 4]},
            "seen": pd.to_datetime(["2024-05-13 12:30", "2024-05-14 00:00"]),
            **{"lon": [4.123456789012, -70.5], "lat": [52.25, -33.0]},
        }
    )
    pyogrio.write_dataframe(table, path, layer="wells")
    frame = geoquad.read(path)
    assert frame.geometry.x.tolist() == table.lon.tolist()
    assert frame[["code", "count"]].to_numpy().tolist() == [["007", 3], ["12", 4]]
    assert frame.note[0] == table.note[0]
    assert pd.to_datetime(frame.seen, format="ISO8601").tolist() == table.seen.tolist()
    pyogrio.write_dataframe(table[:1], path, layer="more", append=True)
    with pytest.raises(geoquad.ReadError, match="2 layers: wells, more"):
        geoquad.read(path)
    assert len(geoquad.read(path, layer="more")) == 1


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.tif", b"II*\0\x08\0\0\0", "a TIFF image"),
        ("a.asc", b"ncols 4\r\nnrows 4\r\nxllcorner 0", "a raster.*gdal_translate"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "such as .xls"),
        ("a.zip", b"7z\xbc\xaf\x27\x1c", "an archive"),
        ("a.geojson", b"<!DOCTYPE html>\n<html>", "a web page"),
        ("a.gpkg", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.dxf", b"  0\r\nSECTION\r\n  2\r\nHEADER", "a DXF drawing"),
        ("a.osm", b"<?xml version='1.0'?>\n<osm version='0.6'/>", "OpenStreetMap"),
        ("a.gml", b"<OGRVRTDataSource/>", "points to other files"),
        ("a.gml", b"<ows:ExceptionReport/>", "a service's error"),
        ("a.dbf", b"\x03\x7c\x01\x01\0\0", "part of a shapefile"),
    ],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(tmp_path, name, content, what):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(geoquad.ReadError, match=what):
        geoquad.read(tmp_path / name)


def test_a_time_of_day_is_kept_under_any_cell_format_and_notes_are_no_layer(tmp_path):
    table = pd.DataFrame({"seen": pd.to_datetime(["2024-01-02 12:30:05"]), "lon": [4], "lat": [52]})
    pyogrio.write_dataframe(table, tmp_path / "a.xlsx", layer="wells")
    notes = pd.DataFrame({"note": ["by hand"], "year": [2024]})
    pyogrio.write_dataframe(notes, tmp_path / "a.xlsx", layer="notes", append=True)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        members = {name: book.read(name) for name in book.namelist()}
    assert b"HH:MM" in members["xl/styles.xml"]
    members["xl/styles.xml"] = members["xl/styles.xml"].replace(b"HH:MM", b"h:mm")
    assert geoquad.read(zipped(tmp_path / "b.xlsx", members)).seen[0] == table.seen[0]


def test_esri_m_values_are_not_heights_and_a_bad_shape_is_no_silent_null(tmp_path):
    def read(paths, **flags):
        features = [{"attributes": {"n": 1}, "geometry": {"paths": paths}}]
        head = {"geometryType": "esriGeometryPolyline", "spatialReference": {"wkid": 4326}}
        return geoquad.read(save(tmp_path / "a.json", head | flags | {"features": features}))

    line = read([[[0, 0, 5], [1, 1, None]]], hasM=True).geometry[0]
    assert line.wkt == "LINESTRING M (0 0 5, 1 1 NaN)"
    line = read([[[0, 0, None, 5], [1, 1, 2, 6]]], hasZ=True, hasM=True).geometry[0]
    assert line.wkt == "LINESTRING ZM (0 0 NaN 5, 1 1 2 6)"
    with pytest.raises(geoquad.ReadError, match="feature 0"):
        read([[[0, 0], ["a", 1]]])


@pytest.mark.parametrize("bad", ['lat="47,01"', 'lat="abc"', 'lat=""', ""])
def test_a_gpx_point_with_no_number_is_named_or_skipped(tmp_path, bad):
    path = save(tmp_path / "a.gpx", (FIELD / "track.gpx").read_text().replace('lat="47.01"', bad))
    with pytest.raises(geoquad.ReadError, match=r"line 2 .* not a number"):
        geoquad.read(path, layer="track_points")
    with pytest.warns(geoquad.GeoquadWarning, match="skipped 1 point"):
        assert geoquad.read(path, layer="track_points", invalid="skip").geometry.y.tolist() == [47]


def test_a_gpx_segment_of_one_point(tmp_path):
    text = (
        (FIELD / "track.gpx")
        .read_text()
        .replace("</trkpt><trkpt", "</trkpt></trkseg><trkseg><trkpt")
    )
    with pytest.warns(geoquad.GeoquadWarning, match="only position"):
        (track,) = geoquad.read(save(tmp_path / "a.gpx", text), layer="tracks").geometry
    assert (track.bounds, track.length) == ((8, 47, 8.01, 47.01), 0)


def test_features_in_several_crss_are_refused(tmp_path, plots):
    text = write(plots, tmp_path / "a.gml").read_text()
    first, _, rest = text.rpartition("EPSG::32632")
    with pytest.raises(geoquad.CRSError, match="several CRSs"):
        geoquad.read(save(tmp_path / "b.gml", f"{first}EPSG::28992{rest}"), crs=32632)


@pytest.mark.parametrize(
    ("name", "number", "typed"),
    [
        ("json-fg.json", "[401000.0, 401000.0]", '["n/a", 401000.0]'),
        ("parcels.mif", "500100 5500100", "500100,5 5500100"),
        ("parcels.gml", "500100,5500100 ", "5OO100,5500100 "),
    ],
)
def test_a_coordinate_that_is_no_number_is_an_error(tmp_path, name, number, typed):
    save(tmp_path / "parcels.mid", (FIELD / "parcels.mid").read_text())
    path = save(tmp_path / name, (FIELD / name).read_text().replace(number, typed))
    with pytest.raises(geoquad.ReadError, match="Fix"):
        geoquad.read(path)
