import gzip
import json

import pyproj
import pytest
import shapely

import geoquad
from geoquad import CRSError, GeoquadWarning, OptionError, ReadError
from geoquad.io import jsontext
from tests.io.samples import (
    assert_plots,
    collection,
    exactly,
    feature,
    load,
    plot_features,
    plots,
    point,
    save,
)

PLOTS = collection(*plot_features())
TEXT = json.dumps(PLOTS, ensure_ascii=False)
LINES = [json.dumps(each, ensure_ascii=False) for each in plot_features()]
UNTIDY = {
    "bom.geojson": TEXT.encode("utf-8-sig"),
    "utf16.geojson": TEXT.encode("utf-16"),
    "utf16_no_mark.geojson": TEXT.encode("utf-16-be"),
    "utf32.geojson": TEXT.encode("utf-32"),
    "crlf.GEOJSON": json.dumps(PLOTS, indent=2).replace("\n", "\r\n"),
    "array.json": plot_features(),
    "case.geojson": TEXT.replace("Feature", "feature").replace("Polygon", "POLYGON"),
    "crs84.geojson": {**PLOTS, "crs": {"properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}},
    "null_crs.geojson": {**PLOTS, "crs": None},
    "é space!a;b.geojson": TEXT,
    "no_suffix": TEXT,
    "packed.geojson.gz": gzip.compress(TEXT.encode()),
    "lines.geojsonl": "\ufeff" + "\r\n\r\n".join(LINES),
    "lines.json": "\n".join(LINES),
    "records.geojsons": "".join(f"\x1e{each}\n" for each in LINES),
    "printed.json": "\n".join(json.dumps(each, indent=2) for each in plot_features()),
    "document.geojsonl": json.dumps(PLOTS, indent=2),
}


@pytest.mark.parametrize("name", UNTIDY)
def test_an_untidy_file_reads_as_the_clean_one(tmp_path, name):
    assert_plots(geoquad.read(save(tmp_path / name, UNTIDY[name])))


def test_cp1252_is_read_only_if_it_is_named(tmp_path):
    path = save(tmp_path / "a.geojson", TEXT.encode("cp1252"))
    with pytest.raises(ReadError, match=r"line 1 .*--encoding"):
        assert_plots(geoquad.read(path))
    assert_plots(geoquad.read(path, encoding="latin-1"))
    with pytest.raises(ReadError, match="line 1 is not utf-8"):
        geoquad.read(path, encoding="utf-8")
    with pytest.raises(OptionError, match="not a text encoding"):
        geoquad.read(path, encoding="klingon")


def test_one_stray_byte_does_not_garble_the_rest(tmp_path):
    path = save(tmp_path / "a.geojson", TEXT.encode().replace(b"007", b"\xe9"))
    with pytest.raises(ReadError, match="not utf-8"):
        geoquad.read(path)


@pytest.mark.parametrize(
    ("kind", "coordinates", "wkt", "repair"),
    [
        ("Polygon", [[[0, 0], [1, 0], [1, 1]]], "POLYGON ((0 0, 1 0, 1 1, 0 0))", "closed"),
        ("Point", ["1.5", "2"], "POINT (1.5 2)", "quoted"),
        ("Point", [1, 2, None], "POINT (1 2)", "null heights"),
        ("LineString", [[1, 2]], "LINESTRING (1 2, 1 2)", "only position"),
        ("Point", [1, 2, 3, 4, 5], "POINT ZM (1 2 3 4)", "first four"),
    ],
)
def test_a_repair_gets_one_warning_with_a_count(tmp_path, kind, coordinates, wkt, repair):
    path = save(tmp_path / "a.json", [{"type": kind, "coordinates": coordinates}] * 2)
    with pytest.warns(GeoquadWarning, match=f"{repair}.* 2 features") as caught:
        assert geoquad.read(path).geometry.to_wkt().tolist() == [wkt] * 2
    assert len(caught) == 1


def test_an_invalid_polygon_is_read_as_it_is(tmp_path):
    ring = [[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]
    frame = geoquad.read(save(tmp_path / "a.json", {"type": "Polygon", "coordinates": [ring]}))
    assert shapely.get_coordinates(frame.geometry).tolist() == ring


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (feature({"type": "Polygon", "coordinates": [[0, 0], [1, 1]]}), "nested wrongly"),
        (feature(point(True, 1)), "True, not a number"),
        (feature(point(float("nan"), 1)), "NaN"),
        (feature(point(1)), "fewer than two"),
        (feature({"type": "Circle", "coordinates": [1, 2]}), "Circle"),
        (feature("POINT (1 2)"), "not an object"),
        (feature(point(1, 2), [1]), "properties"),
        ({"type": "Feature", "geom": point(1, 2)}, "geom"),
        (None, "null"),
    ],
)
def test_a_bad_feature_is_named(tmp_path, second, cause):
    features = [feature(point(1, 2)), second]
    with pytest.raises(ReadError, match=f"a.geojson: feature 1 .*{cause}"):
        geoquad.read(save(tmp_path / "a.geojson", collection(*features)))
    with pytest.raises(ReadError, match=f"a.geojsonl: line 3.*{cause}"):
        geoquad.read(save(tmp_path / "a.geojsonl", "\n\n".join(map(json.dumps, features))))


@pytest.mark.parametrize("beside", [1, 2**70])
def test_half_a_surrogate_pair_is_refused(tmp_path, beside):
    path = save(tmp_path / "a.geojson", json.dumps(feature(None, {"\ud800": beside})))
    with pytest.raises(ReadError, match=r"surrogate"):
        geoquad.convert(path, tmp_path / "b.geojson")


def test_a_bad_line_is_named(tmp_path):
    with pytest.raises(ReadError, match="line 2"):
        geoquad.read(save(tmp_path / "a.geojsonl", "\n".join([LINES[0], LINES[1][:50], LINES[2]])))


def test_ids_are_a_column_and_go_back_to_being_ids(tmp_path):
    features = [
        feature(point(1.0, 2.0), {"n": 2**53 + 1}, id="a"),
        feature(None, {"n": None}, id="b"),
    ]
    frame = geoquad.read(save(tmp_path / "a.geojson", collection(*features)))
    assert frame["id"].tolist() == ["a", "b"]
    assert frame["n"].dtype == "Int64"
    geoquad.write(frame, tmp_path / "b.geojson")
    assert exactly(load(tmp_path / "b.geojson")) == exactly(collection(*features))


def test_properties_named_id_and_geometry_are_kept_apart(tmp_path):
    original = collection(feature(point(1.0, 2.0), {"id": 5, "geometry": "round"}, id="a"))
    with pytest.warns(GeoquadWarning, match="geometry_1"):
        frame = geoquad.read(save(tmp_path / "a.geojson", original))
    assert frame.iloc[0, :3].to_dict() == {"feature_id": "a", "id": 5, "geometry_1": "round"}
    geoquad.write(frame, tmp_path / "b.geojson")
    assert load(tmp_path / "b.geojson") == original


def test_nan_in_properties_is_null_with_a_warning(tmp_path):
    path = save(tmp_path / "a.json", [feature(None, {"x": x}) for x in (1.5, float("nan"))])
    with pytest.warns(GeoquadWarning, match="null was read for 1 value"):
        assert geoquad.read(path)["x"].isna().tolist() == [False, True]


def test_columns_are_chosen_or_listed(tmp_path):
    path = save(tmp_path / "a.geojson", PLOTS)
    assert geoquad.read(path, columns=["code"]).columns.tolist() == ["code", "geometry"]
    with pytest.raises(OptionError, match=r"no column 'area'.* name, code"):
        geoquad.read(path, columns=["area"])


def test_geojson_to_geojson_keeps_every_member(tmp_path):
    shape = {**point(1, 0.1 + 0.2), "title": "x", "bbox": [1, 0, 1, 1]}
    properties = {"a": 1.0, "b": -(2**70), "c": [1, {"d": None}], "e": "2021-02-28"}
    bare = {"type": "Feature", "id": 1.5, "properties": None, "geometry": None}
    original = collection(feature(shape, properties, source={"k": 1}), bare, licence="CC0")
    geoquad.convert(save(tmp_path / "a.geojson", original), tmp_path / "b.geojson")
    assert exactly(load(tmp_path / "b.geojson")) == exactly(original)


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "parquet"])
def test_absent_properties_and_whole_numbers_come_back(tmp_path, suffix):
    rows = [{"a": 1, "b": "x"}, {"a": 2.5}]
    original = collection(*(feature(point(1.0, 2.0), each) for each in rows), licence="CC0")
    geoquad.convert(save(tmp_path / "a.geojson", original), tmp_path / f"b.{suffix}")
    geoquad.convert(tmp_path / f"b.{suffix}", tmp_path / "c.geojson")
    assert exactly(load(tmp_path / "c.geojson")) == exactly(original)


class TestLargeDocuments:
    @pytest.fixture(autouse=True)
    def small_chunks(self, monkeypatch):
        monkeypatch.setattr(jsontext, "CHUNK", 100)

    DECOYS = ('}, {"type": "Feature"', [feature(), feature()], collection(feature(), feature()))
    FEATURES = tuple(feature(point(n, 2), {"x": x}) for n, x in enumerate(DECOYS * 9))

    @pytest.mark.parametrize(
        "document",
        [
            collection(*FEATURES),
            {"features": list(FEATURES), "more": list(FEATURES), "type": "FeatureCollection"},
            collection(*FEATURES, before=collection(*FEATURES)),
        ],
    )
    def test_cuts_fall_only_between_features(self, tmp_path, document):
        geoquad.convert(save(tmp_path / "a.geojson", document), tmp_path / "b.geojson")
        assert load(tmp_path / "b.geojson") == document

    def test_a_features_member_of_a_feature_is_foreign(self, tmp_path):
        path = save(tmp_path / "a.geojson", feature(point(5, 6), features=self.FEATURES))
        assert geoquad.read(path).geometry.tolist() == [shapely.Point(5, 6)]

    def test_a_late_fault_has_its_true_line(self, tmp_path):
        lines = ['{"features": [', *[LINES[0] + ","] * 20, "{oops}", "]}"]
        with pytest.raises(ReadError, match="line 22 is not valid JSON"):
            geoquad.read(save(tmp_path / "a.geojson", "\n".join(lines)))


class TestCRS:
    METRES = feature(point(500000, 0), note="kept", bbox=[500000, 0, 500000, 0])

    @pytest.mark.parametrize(
        "member",
        [
            {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}},
            {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG:6.6:32633"}},
            {"type": "name", "properties": {"name": "http://www.opengis.net/def/crs/EPSG/0/32633"}},
            {"type": "EPSG", "properties": {"code": 32633}},
            "epsg:32633",
        ],
    )
    def test_an_old_crs_member_is_read_and_the_output_is_lonlat(self, tmp_path, member):
        path = save(tmp_path / "a.geojson", collection(self.METRES, crs=member))
        assert geoquad.read(path).crs == "EPSG:32633"
        geoquad.convert(path, tmp_path / "b.geojson")
        on_the_meridian = point(pytest.approx(15), pytest.approx(0))
        assert load(tmp_path / "b.geojson") == collection(feature(on_the_meridian, note="kept"))

    def test_metres_need_a_crs(self, tmp_path):
        path = save(tmp_path / "a.geojson", self.METRES)
        with pytest.raises(CRSError, match=r"feature 0 .*500000.*--crs"):
            geoquad.read(path)
        layer = geoquad.prepare(path, crs=32633)
        assert (layer.crs, layer.states_crs) == ("EPSG:32633", False)

    def test_a_stated_crs_is_never_overruled(self, tmp_path):
        path = save(tmp_path / "a.geojson", collection(self.METRES, crs="EPSG:32633"))
        with pytest.raises(CRSError, match="EPSG:32633, not EPSG:2154"):
            geoquad.read(path, crs=2154)
        with pytest.warns(geoquad.GeoquadWarning, match="2154 is not used"):
            layer = geoquad.prepare(path, crs=2154)
        assert (layer.crs, layer.states_crs) == ("EPSG:32633", True)

    def test_a_link_is_not_followed(self, tmp_path):
        target = save(tmp_path / "a.prj", pyproj.CRS(32633).to_wkt())
        link = {"type": "link", "properties": {"href": target.as_uri(), "type": "ogcwkt"}}
        path = save(tmp_path / "a.geojson", collection(self.METRES, crs=link))
        with pytest.raises(CRSError, match="links are not followed"):
            geoquad.read(path)
        assert geoquad.read(path, crs=2154).crs == "EPSG:2154"

    def test_features_in_two_systems_are_refused(self, tmp_path):
        features = [feature(point(1, 2), crs=f"EPSG:{code}") for code in (2154, 32633)]
        with pytest.raises(CRSError, match="some features are in EPSG:2154"):
            geoquad.read(save(tmp_path / "a.json", features))

    @pytest.mark.parametrize("suffix", ["geojson", "geojsonl"])
    @pytest.mark.parametrize("crs", ["EPSG:2056", "+proj=laea +lat_0=47 +lon_0=7 +ellps=GRS80"])
    def test_other_coordinates_name_their_crs(self, tmp_path, suffix, crs):
        geoquad.convert(save(tmp_path / "a.json", PLOTS), tmp_path / f"b.{suffix}", to_crs=crs)
        frame = geoquad.read(tmp_path / f"b.{suffix}")
        assert frame.crs == crs
        assert frame.geom_equals_exact(plots().to_crs(crs), 1e-6).all()

    def test_a_point_outside_the_projection_is_named(self, tmp_path):
        path = save(tmp_path / "a.json", [point(0, 0), point(180, 0)])
        with pytest.raises(CRSError, match=r"feature 1 .*cannot be reprojected"):
            geoquad.convert(path, tmp_path / "b.gpkg", to_crs="+proj=ortho +ellps=WGS84")


def test_a_source_with_no_rows_lacks_no_column(tmp_path):
    empty = save(tmp_path / "a.geojson", collection())
    found = geoquad.summarize(plots(), empty, by="line", sum="riders", columns=["name"])
    assert found.feature_count.tolist() == [0, 0, 0]
    assert geoquad.overlaps(plots(), empty, id="code", columns=["line"]).empty
    assert geoquad.dissolve(empty, by="line").empty
