"""A result that has a source's rows has their ids as ids, in every format that has ids."""

import geopandas as gpd
import pytest
import shapely

import geoquad
from tests.io.samples import collection, feature, load, save

SQUARES = shapely.box([0, 2], 0, [1, 3], 1)
POND = gpd.GeoDataFrame({"n": [6]}, geometry=[shapely.box(0.5, 0, 2.5, 0.5)], crs=4326)
CALLS = {
    "coverage": lambda x: geoquad.coverage(x, POND),
    "coverage of no columns": lambda x: geoquad.coverage(x, POND, columns=[]),
    "summarize": lambda x: geoquad.summarize(x, POND, columns=["name"]),
    "apportion": lambda x: geoquad.apportion(POND.clip(SQUARES[0]), x, extensive="n"),
    "buffer": lambda x: geoquad.buffer(x, "1m"),
    "resolve": geoquad.resolve,
    "clean": geoquad.clean,
    "clip": lambda x: geoquad.clip(x, POND),
    "sjoin": lambda x: geoquad.sjoin(x, POND),
    "sjoin of two with ids": lambda x: geoquad.sjoin(x, x),
    "right sjoin": lambda x: geoquad.sjoin(POND, x, how="right"),
    "sjoin_nearest": lambda x: geoquad.sjoin_nearest(x, POND),
    "difference": lambda x: geoquad.overlay(x, POND, how="difference"),
}


@pytest.fixture
def zones(tmp_path):
    features = [
        feature(shape.__geo_interface__, {"name": "a"}, id=key)
        for key, shape in zip([7, 3], SQUARES, strict=True)
    ]
    return save(tmp_path / "zones.geojson", collection(*features))


def ids_in(path):
    if path.suffix != ".geojson":
        geoquad.convert(path, path := path.with_suffix(".geojson"), columns=[], overwrite=True)
    features = load(path)["features"]
    assert not any("id" in each["properties"] for each in features if "id" in each)
    return [each.get("id") for each in features]


@pytest.mark.parametrize("call", CALLS)
def test_ids_stay_ids(tmp_path, zones, call):
    geoquad.write(CALLS[call](zones), tmp_path / "b.geojson")
    assert ids_in(tmp_path / "b.geojson") == [7, 3]


@pytest.mark.parametrize("suffix", ["geojsonl", "gpkg", "fgb", "parquet"])
def test_from_and_to_any_format_that_has_ids(tmp_path, zones, suffix):
    geoquad.convert(zones, source := tmp_path / f"a.{suffix}")
    for given in source, geoquad.read(source):
        result = geoquad.coverage(given, POND, columns=["name"])
        geoquad.write(result, path := tmp_path / f"b.{suffix}", overwrite=True)
        assert ids_in(path) == [7, 3]


def test_ids_that_a_result_repeats_are_a_plain_column(tmp_path, zones):
    geoquad.write(geoquad.sjoin(zones, POND.iloc[[0, 0]]), path := tmp_path / "b.geojson")
    assert ids_in(path) == [None] * 4
    assert [each["properties"]["id"] for each in load(path)["features"]] == [7, 7, 3, 3]
