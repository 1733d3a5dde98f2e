"""Untidy files, and other projects' test files."""

import json

import geopandas
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from tests.conftest import CASES
from tests.io.samples import exactly, load

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")

CAUSES = {
    "error_bad_line.geojsonl": "line 2",
    "error_cp1252.geojson": "line 1 is not utf-8.*--encoding",
    "error_cut_short.geojson": "cut short",
    "error_metres.geojson": "not a longitude",
    "error_short_shp.zip": r"\.shp is cut short",
    "error_stale_dbf.zip": r"3 shapes but its \.dbf has 2 rows",
    "error_two_layers.zip": "2 layers.*--layer",
    "error_wrong_nesting.geojson": "feature 1 .*nested wrongly",
}
# The files of geojson-invalid-geometry that have no plain meaning. All the others read whole.
REFUSED = {
    "invalid_feature_geometry_is_string": "not an object",
    "invalid_feature_properties_is_int": "properties that are not an object",
    "invalid_feature_wrong_geometry_key": "not-geometry",
    "invalid_featurecollection_feature_nullfeature": "is null",
    "invalid_featurecollection_features_is_object": "no array of 'features'",
    "invalid_featurecollection_no_features_member": "no array of 'features'",
    "invalid_featurecollection_nulltype": "FeatureCollection",
    "invalid_featurecollection_unknown_type": "notafc",
    "invalid_geometry_coordinates_1d": "nested wrongly",
    "invalid_geometry_coordinates_empty_position": "fewer than two",
    "invalid_geometry_coordinates_missing": "no array of coordinates",
    "invalid_geometry_depth_deep_point": "nested wrongly",
    "invalid_geometry_depth_deep_polygon": "nested wrongly",
    "invalid_geometry_depth_shallow_linestring": "nested wrongly",
    "invalid_geometry_depth_shallow_multipolygon": "nested wrongly",
    "invalid_geometry_depth_shallow_polygon": "nested wrongly",
    "invalid_geometry_geometrycollection_null_geometry": "not an object",
    "invalid_geometry_mislabeled_point": "nested wrongly",
    "invalid_geometry_missing_type": "no type",
    "invalid_geometry_wrong_geometry_type": "SomeThingElse",
    "invalid_incorrect_geometry_data_type": "nested wrongly",
}


def files(folder, pattern):
    found = sorted(folder.glob(pattern))
    assert found
    return found


def features_of(document):
    kind = document["type"].lower()
    if kind == "featurecollection":
        return document["features"]
    if kind == "feature":
        return [document]
    return [{"type": "Feature", "properties": {}, "geometry": document}]


def bare(geometry):
    """A geometry without foreign members."""
    if geometry is None or "coordinates" in geometry:
        return geometry and (geometry["type"], geometry["coordinates"])
    return [bare(each) for each in geometry["geometries"]]


def assert_survives(path, folder):
    before = features_of(load(path))
    geoquad.convert(path, folder / "same.geojson", overwrite=True)
    assert exactly(load(folder / "same.geojson")["features"]) == exactly(before), path.name
    for suffix in ("gpkg", "fgb", "parquet"):
        geoquad.convert(path, folder / f"between.{suffix}", overwrite=True)
        geoquad.convert(folder / f"between.{suffix}", folder / "back.geojson", overwrite=True)
        for old, new in zip(before, load(folder / "back.geojson")["features"], strict=True):
            assert bare(new["geometry"]) == bare(old["geometry"]), (path.name, suffix)
            assert exactly(new["properties"]) == exactly(old["properties"] or {}), path.name
            assert exactly(new.get("id")) == exactly(old.get("id"))


def test_untidy_cases_equal_the_clean_one():
    clean = geopandas.read_file(CASES / "files/clean.geojson").normalize()
    for path in files(CASES / "files", "same_*"):
        frame = geoquad.read(path)
        assert frame["name"].tolist() == ["Mühle", "Forêt", "Peña"], path.name
        assert frame["code"].tolist() == ["007", "042", "100"], path.name
        assert frame.normalize().geom_equals_exact(clean, 0).all(), path.name
        assert frame.crs == clean.crs


def test_damaged_cases_name_the_file_and_the_cause(tmp_path):
    for path in files(CASES / "files", "error_*"):
        with pytest.raises(geoquad.GeoquadError, match=f"{path.name}: .*{CAUSES[path.name]}"):
            geoquad.convert(path, tmp_path / "out.gpkg")
    assert not list(tmp_path.iterdir())


def test_awkward_names_and_types_are_kept(tmp_path):
    for path in files(CASES / "files", "keep_*"):
        assert_survives(path, tmp_path)
        assert exactly(load(tmp_path / "same.geojson")) == exactly(load(path))


@pytest.mark.parametrize("folder", ["geojsonhint", "geojson-invalid-geometry/valid"])
@pytest.mark.slow
def test_valid_geojson_reads_and_survives_conversion(shared, tmp_path, folder):
    for path in files(shared / "suites" / folder, "*.geojson"):
        assert len(geoquad.read(path)) == len(features_of(load(path)))
        assert_survives(path, tmp_path)


def test_invalid_geojson_reads_whole_or_names_the_cause(shared):
    for path in files(shared / "suites/geojson-invalid-geometry", "[ip]*/*.geojson"):
        if path.stem in REFUSED:
            with pytest.raises(geoquad.ReadError, match=REFUSED[path.stem]):
                geoquad.read(path)
            continue
        for old, new in zip(features_of(load(path)), geoquad.read(path).geometry, strict=True):
            assert (new and new.geom_type) == (old["geometry"] and old["geometry"]["type"])
            if new is not None and new.geom_type == "Polygon":
                ring = [position[:2] for position in old["geometry"]["coordinates"][0]]
                assert shapely.get_coordinates(new).tolist()[: len(ring)] == ring


@pytest.mark.parametrize("name", ["REL.zip", "blockgroups.zip"])
def test_pyshp_files_read_as_gdal_reads_them(shared, name):
    path = shared / "suites/pyshp" / name
    inner = "!REL" if name == "REL.zip" else ""
    expected = geopandas.read_file(f"{path}{inner}")
    assert json.loads(geoquad.read(path).to_json()) == json.loads(expected.to_json())


def test_a_latin1_shapefile_without_shx_or_cpg_needs_its_encoding(shared):
    with pytest.raises(geoquad.ReadError, match="--encoding"):
        geoquad.read(path := shared / "suites/pyshp/latin1.shp")
    assert geoquad.read(path, encoding="cp1252")["Name"].tolist() == ["Ñandú"]


def test_a_zip_of_two_shapefiles_asks_which(shared):
    path = shared / "suites/pyshp/blockgroups_multishapefile.zip"
    with pytest.raises(geoquad.ReadError, match="blockgroups, blockgroups2"):
        geoquad.read(path)
    assert len(geoquad.read(path, layer="blockgroups2")) == 663


@pytest.mark.slow
def test_a_real_layer_reads_as_geopandas_reads_it(shared, real_layer, tmp_path):
    expected = real_layer("fr_cantons")
    assert_geodataframe_equal(geoquad.read(shared / "layers/fr_cantons.parquet"), expected)
    path = tmp_path / "cantons.geojson"
    path.write_text(expected.to_json(drop_id=True), encoding="utf-8")
    frame = geoquad.read(path)
    assert frame.to_wkb().equals(expected.to_wkb())
