"""GeoPackage, FlatGeobuf, GeoParquet, and the formats that are only read."""

import sqlite3
import struct
from contextlib import closing

import geopandas
import pyarrow as pa
import pyogrio
import pytest
import shapely

import geoquad
from geoquad import GeoquadWarning, ReadError, WriteError
from tests.io.samples import (
    NAMES,
    assert_plots,
    contents,
    load,
    plots,
    save,
    warnings_allowed,
    zipped,
)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "parquet"])
def test_a_binary_file_reads_whole_or_not_at_all(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "parquet":
        plots().to_parquet(path, write_covering_bbox=True)
    else:
        plots().to_file(path)
    odd = path.rename(tmp_path / f"é a!b;c.{suffix.upper()}")
    assert_plots(geoquad.read(odd).sort_values("code"))
    for lost in (10, 200):
        with pytest.raises(ReadError, match="cut short"):
            geoquad.read(save(path, odd.read_bytes()[:-lost]))


@pytest.mark.parametrize("layer", ["plain", " <a & 'b'> \"é\" "])
def test_a_flatgeobuf_of_any_type_with_heights_is_read(tmp_path, monkeypatch, layer):
    import pyogrio._geometry

    texts = ["POINT Z (1 2 3)", None, "LINESTRING Z (0 0 1, 1 1 1)"]
    table = geopandas.GeoDataFrame(geometry=geopandas.GeoSeries.from_wkt(texts)).to_arrow()
    # pyogrio has no name for the type that ogr2ogr gives such a layer.
    monkeypatch.setitem(pyogrio._geometry.GEOMETRY_TYPE_CODES, "Any Z", 0x80000000)
    settings = {"geometry_name": "geometry", "geometry_type": "Any Z", "crs": "EPSG:4326"}
    pyogrio.write_arrow(table, tmp_path / "a.fgb", layer=layer, SPATIAL_INDEX="NO", **settings)
    assert shapely.to_wkt(geoquad.read(tmp_path / "a.fgb").geometry.array).tolist() == texts


def test_geoarrow_encoding_is_read(tmp_path):
    plots().to_parquet(tmp_path / "a.parquet", geometry_encoding="geoarrow")
    assert_plots(geoquad.read(tmp_path / "a.parquet"))


def test_flatgeobuf_keeps_heights_in_a_mixed_layer(tmp_path):
    texts = ["POINT Z (1 2 3)", "LINESTRING (0 0, 1 1)", "POLYGON EMPTY"]
    with pytest.warns(GeoquadWarning, match="geoquad_wkb.* 2 features"):
        geoquad.write(geopandas.GeoSeries.from_wkt(texts, crs=4326), tmp_path / "a.fgb")
    assert geoquad.read(tmp_path / "a.fgb").to_wkt().to_dict("list") == {"geometry": texts}
    assert geopandas.read_file(tmp_path / "a.fgb").geometry[0] == shapely.Point(1, 2)


class TestGeoPackage:
    def test_writing_a_layer_keeps_the_others(self, tmp_path):
        path = tmp_path / "a.gpkg"
        plots().to_file(path, layer="plots")
        geoquad.write(plots()[:2], path, layer="zones")
        with pytest.raises(WriteError, match="layer 'Zones' exists"):
            geoquad.write(plots(), path, layer="Zones")
        geoquad.write(plots()[:1], path, layer="Zones", overwrite=True)
        assert pyogrio.list_layers(path)[:, 0].tolist() == ["plots", "zones"]
        assert len(geopandas.read_file(path, layer="zones")) == 1
        assert_plots(geoquad.read(path, layer="plots"))
        with pytest.raises(ReadError, match=r"2 layers: plots, zones.*--layer"):
            geoquad.read(path)
        with pytest.raises(ReadError, match=r"no layer 'roads'.*plots, zones"):
            geoquad.read(path, layer="roads")

    def test_a_replaced_layer_loses_its_notes(self, tmp_path):
        path = tmp_path / "a.gpkg"
        with warnings_allowed():
            geoquad.write(plots().assign(code=[1, "a", 2]), path)
        geoquad.write(plots().assign(code="100"), path, overwrite=True)
        assert geoquad.read(path)["code"].tolist() == ["100"] * 3

    def test_a_table_of_styles_is_no_second_layer(self, tmp_path):
        plots().to_file(tmp_path / "a.gpkg")
        geoquad.write(plots()[["name"]], tmp_path / "a.gpkg", layer="layer_styles")
        assert_plots(geoquad.read(tmp_path / "a.gpkg"))

    @pytest.mark.parametrize("blob", ["x'00'", "substr(geom, 1, 60)"])
    def test_a_damaged_geometry_is_not_taken_for_null(self, tmp_path, blob):
        plots().to_file(tmp_path / "a.gpkg", SPATIAL_INDEX="NO")
        sql(tmp_path / "a.gpkg", f"UPDATE a SET geom = {blob} WHERE fid = 2")
        with pytest.raises(ReadError, match="damaged"):
            geoquad.read(tmp_path / "a.gpkg")

    def test_a_layer_of_any_type_with_heights_is_read(self, tmp_path):
        texts = ["POINT Z (1 2 3)", "LINESTRING Z (0 0 1, 1 1 1)"]
        geopandas.GeoSeries.from_wkt(texts, crs=4326).to_file(tmp_path / "a.gpkg")
        sql(tmp_path / "a.gpkg", "UPDATE gpkg_geometry_columns SET z = 1")
        assert geoquad.read(tmp_path / "a.gpkg").geometry.to_wkt().tolist() == texts

    def test_row_ids_with_gaps_are_kept(self, tmp_path):
        plots().assign(fid=[3, 8, 20]).to_file(tmp_path / "a.gpkg")
        geoquad.convert(tmp_path / "a.gpkg", tmp_path / "b.geojson")
        assert [each["id"] for each in load(tmp_path / "b.geojson")["features"]] == [3, 8, 20]

    def test_an_open_database_is_read_with_its_log_and_not_replaced(self, tmp_path):
        path = tmp_path / "a.gpkg"
        plots().to_file(path, SPATIAL_INDEX="NO")
        sql(path, "PRAGMA journal_mode=WAL")
        assert_plots(geoquad.read(path))
        assert list(contents(tmp_path)) == ["a.gpkg"]
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("UPDATE a SET code = 'new'")
            assert geoquad.read(path)["code"].tolist() == ["new"] * 3
            with pytest.raises(WriteError, match="another program"):
                geoquad.write(plots(), path, overwrite=True)

    @pytest.mark.filterwarnings("ignore:Registering non-standard")
    def test_curves_are_straightened_with_a_warning(self, tmp_path):
        half_circle = struct.pack("<BII6d", 1, 8, 3, 0, 0, 1, 1, 2, 0)
        options = {"geometry_name": "g", "geometry_type": "Unknown", "crs": "EPSG:2154"}
        pyogrio.write_arrow(pa.table({"g": [half_circle]}), tmp_path / "a.gpkg", **options)
        with pytest.warns(GeoquadWarning, match="curves"):
            assert geoquad.read(tmp_path / "a.gpkg").length[0] == pytest.approx(3.1416, rel=1e-3)


def test_a_file_geodatabase_reads_plain_or_zipped(tmp_path):
    folder = tmp_path / "a.gdb"
    plots().to_file(folder, driver="OpenFileGDB", layer="plots")
    archive = zipped(tmp_path / "a.zip", {f"x/a.gdb/{k}": v for k, v in contents(folder).items()})
    for path in (folder, archive):
        frame = geoquad.read(path)
        assert frame["name"].tolist() == NAMES
        assert frame.crs == "EPSG:4326"
        assert frame.total_bounds == pytest.approx([7, 47.5, 8, 48])


TOPOLOGY = {
    "transform": {"scale": [0.5, 0.5], "translate": [10, 20]},
    "arcs": [
        [[2, 0], [0, 2]],
        [[2, 2], [-2, 0], [0, -2], [2, 0]],
        [[2, 0], [2, 0], [0, 2], [-2, 0]],
    ],
    "objects": {
        "zones": {
            "type": "GeometryCollection",
            "geometries": [
                {"type": "Polygon", "arcs": [[0, 1]], "id": "west", "properties": {"n": 1}},
                {"type": "MultiPolygon", "arcs": [[[2, -1]]], "id": "east"},
                {"type": None, "id": "nowhere"},
            ],
        },
        "wells": {"type": "MultiPoint", "coordinates": [[2, 2], [4, 4]]},
    },
    "type": "Topology",
}


@pytest.mark.parametrize("name", ["a.topojson", "a.json"])
def test_topojson_arcs_are_joined(tmp_path, name):
    path = save(tmp_path / name, TOPOLOGY)
    zones = geoquad.read(path, layer="zones")
    assert zones["id"].tolist() == ["west", "east", "nowhere"]
    assert zones.geometry[0].equals(shapely.box(10, 20, 11, 21))
    assert zones.geometry[1].equals(shapely.box(11, 20, 12, 21))
    assert zones.geometry[2] is None
    assert geoquad.read(path, layer="wells").geometry[0].wkt == "MULTIPOINT ((11 21), (12 22))"
    with pytest.raises(ReadError, match="zones, wells"):
        geoquad.read(path)


def test_a_missing_arc_is_named(tmp_path):
    path = save(tmp_path / "a.topojson", {**TOPOLOGY, "arcs": TOPOLOGY["arcs"][:2]})
    with pytest.raises(ReadError, match=r"feature 1 .*arcs that are missing"):
        geoquad.read(path, layer="zones")


KML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<Schema><SimpleField name="depth" type="int"/></Schema>
<Folder><name>wells</name><Placemark id="w1"><name>Mühle</name>
  <ExtendedData><Data name="code"><value>007</value></Data>
    <SchemaData><SimpleData name="depth">12</SimpleData></SchemaData></ExtendedData>
  <Point><coordinates> 7.5, 47.5, 3 </coordinates></Point></Placemark></Folder>
<Folder><name>plots</name><Placemark><MultiGeometry><Polygon>
  <outerBoundaryIs>
  <LinearRing><coordinates>0,0 4,0 4,4 0,0</coordinates></LinearRing></outerBoundaryIs>
  <innerBoundaryIs>
  <LinearRing><coordinates>2,1 3,1 3,2 2,1</coordinates></LinearRing></innerBoundaryIs>
</Polygon></MultiGeometry></Placemark></Folder>
</Document></kml>"""


def test_kml_gives_every_folder_with_its_data(tmp_path):
    content = KML.encode("latin-1")
    for path in (
        save(tmp_path / "a.kml", content),
        zipped(tmp_path / "a.kmz", {"doc.kml": content}),
    ):
        frame = geoquad.read(path).to_wkt()
        first = {"id": "w1", "name": "Mühle", "code": "007", "depth": 12, "folder": "wells"}
        assert frame.iloc[0].to_dict() == {**first, "geometry": "POINT Z (7.5 47.5 3)"}
        assert frame.geometry[1] == "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1)))"


def test_kml_links_are_announced_and_not_followed(tmp_path):
    save(tmp_path / "b.kml", KML.encode("latin-1"))
    link = "<kml><NetworkLink><Link><href>b.kml</href></Link></NetworkLink></kml>"
    with pytest.warns(GeoquadWarning, match="1 network link"):
        assert geoquad.read(save(tmp_path / "a.kml", link)).empty


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (KML[:-30], "cut short"),
        (KML.replace("4,0", "4,x"), "feature 1 .*coordinates"),
        ('<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>', "entities"),
    ],
    ids=range(3),
)
def test_damaged_kml_is_named(tmp_path, content, cause):
    with pytest.raises(ReadError, match=cause):
        geoquad.read(save(tmp_path / "a.kml", content.encode("latin-1")))


def test_html_in_kml_is_kept_with_or_without_cdata(tmp_path):
    html = 'a &lt; b<table><tr><td>41</td><td>7</td><td><a href="41.pdf">deed</a></td></tr></table>'
    for text in html, f"<![CDATA[{html}]]>":
        data = f'<ExtendedData><Data name="note"><value>{text}</value></Data></ExtendedData>'
        kml = f"<kml><Placemark><description>{text}</description>{data}</Placemark></kml>"
        (found,) = geoquad.read(save(tmp_path / "a.kml", kml)).to_dict("records")
        assert found == {"description": html, "note": html, "geometry": None}
