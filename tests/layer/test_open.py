"""An analysis reads only the columns that it needs, and describes its result."""

import geopandas as gpd
import pytest

import geoquad
from geoquad.layer import batches
from tests.oracle import series

PLOTS = gpd.GeoDataFrame(
    {"name": ["a", "b"], "use": ["x", "y"], "people": [4, 8], "note": ["p", "q"]},
    geometry=series((0, 0, 2, 1), (1, 0, 5, 1), crs=4326),
)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb", "geojson", "csv", "parquet"])
def test_only_the_columns_that_a_question_needs_are_read(tmp_path, monkeypatch, suffix):
    path, read, layer_of = tmp_path / f"a.{suffix}", [], batches.layer_of
    geoquad.write(PLOTS, path)
    monkeypatch.setattr(
        batches,
        "layer_of",
        lambda data, *rest: read.append([*data.columns]) or layer_of(data, *rest),
    )
    assert geoquad.check(path, id="name", crs=4326).right_id.tolist() == ["b"]
    table = geoquad.coverage(path, path, by="use", columns=["people"], crs=4326)
    assert table.use.tolist() == list("xyxy") and table.people.tolist() == [4, 4, 8, 8]
    assert read == [["name"], ["people"], ["use"]]
    with pytest.raises(geoquad.OptionError, match="columns are: name, use, people, note"):
        geoquad.check(path, id="nmae", crs=4326)


def test_a_result_says_what_was_asked_and_a_file_keeps_that(tmp_path):
    table = geoquad.near(PLOTS, PLOTS, distance=5, k=1, id=("name", None))
    geoquad.write(table, tmp_path / "a.gpkg")
    for notes in table.attrs["geoquad"], geoquad.read(tmp_path / "a.gpkg").attrs["geoquad"]:
        assert notes["question"] == "near" and notes["ids"] == ["name", None]
        assert notes["options"] == {"distance": 5, "k": 1}
