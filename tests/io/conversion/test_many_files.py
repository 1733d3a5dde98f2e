"""Several sources: merged into one file, or each converted into a folder."""

import json

import geopandas
import pandas as pd
import pyarrow.parquet as pq
import pytest
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad import CRSError, GeoquadWarning, OptionError, ReadError, WriteError
from tests.io.samples import (
    assert_plots,
    collection,
    feature,
    load,
    plots,
    point,
    save,
    warnings_allowed,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def with_values(path, *values, **members):
    features = [feature(point(1, 2), {"x": each}, **members) for each in values]
    return save(path, collection(*features))


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "geojson"])
def test_a_merge_is_what_pandas_concatenates(folder, small_batches, suffix):
    small_batches()
    frames = {
        "a.gpkg": plots().assign(height=[1.5, 2.5, 3.5]),
        "b.fgb": plots().to_crs(2056).drop(columns="code")[:1],
        "c.geojson": plots().assign(owner="x"),
    }
    for name, frame in frames.items():
        frame.to_file(folder / name)
    save(folder / "README.txt", "not data")
    with warnings_allowed() as caught:
        geoquad.convert("in", f"all.{suffix}")
    assert ["b.fgb) to EPSG:4326" in str(x.message) for x in caught] == [True] * (
        suffix != "geojson"
    )
    found = (geopandas.read_parquet if suffix == "parquet" else geopandas.read_file)(
        f"all.{suffix}"
    )
    parts = [frame.to_crs(4326).assign(source_file=name) for name, frame in frames.items()]
    expected = pd.concat(parts, ignore_index=True)
    assert_geodataframe_equal(found, expected, check_like=True, check_less_precise=True)


@pytest.mark.parametrize(
    ("one", "other", "stored", "became"),
    [
        (1, 2.5, [1.0, 2.5], "float"),
        (2**53 + 1, 2.5, [str(2**53 + 1), "2.5"], "mixed"),
        (True, 1, ["true", "1"], "mixed"),
    ],
)
def test_types_that_differ_are_told_of_and_no_value_changes(folder, one, other, stored, became):
    sources = [with_values(folder / "a.json", one), with_values(folder / "b.json", other)]
    with pytest.warns(GeoquadWarning) as caught:
        geoquad.convert(sources, "all.parquet")
    assert f"in b.json, and became {became}" in str(caught[0].message)
    assert pq.read_table("all.parquet")["x"].to_pylist() == stored
    geoquad.convert("all.parquet", "back.geojson")
    back = [each["properties"]["x"] for each in load(folder.parent / "back.geojson")["features"]]
    assert json.dumps(back) == json.dumps([one, other])


def test_text_and_numbers_merge_as_text(folder):
    sources = [with_values(folder / "a.json", 7, None), with_values(folder / "b.json", "007")]
    with pytest.warns(GeoquadWarning, match="in b.json, and became text"):
        geoquad.convert(sources, "all.parquet")
    assert pq.read_table("all.parquet")["x"].to_pylist() == ["7", None, "007"]


def test_an_empty_column_or_file_retypes_nothing(folder):
    with_values(folder / "a.json", None)
    with_values(folder / "b.json")
    with_values(folder / "c.json", 5)
    geoquad.convert(folder, "all.parquet")
    assert pq.read_table("all.parquet")["x"].to_pylist() == [None, 5]


def test_options_see_the_merged_columns(folder):
    with_values(folder / "a.json", 1, 2, id=4)
    plots().to_parquet(folder / "b.parquet")
    geoquad.convert(folder, "all.geojson", where="x = 2 OR code = '042'", columns=["name"])
    found = load(folder.parent / "all.geojson")["features"]
    assert [(each.get("id"), each["properties"]) for each in found] == [
        (4, {"source_file": "a.json"}),
        (None, {"name": "Forêt", "source_file": "b.parquet"}),
    ]
    with pytest.raises(OptionError, match="no column 'y'"):
        geoquad.convert(folder, "other.geojson", columns=["y"])


def test_a_merged_file_can_be_merged_again(folder):
    geoquad.convert([with_values(folder / "a.json", 1)], "all.parquet")
    with pytest.warns(GeoquadWarning, match="source_file_1"):
        geoquad.convert(["all.parquet"], "again.parquet")
    row = pq.read_table("again.parquet").to_pylist()[0]
    assert (row["source_file"], row["source_file_1"]) == ("all.parquet", "a.json")


def test_a_merge_that_would_be_wrong_or_partial_writes_nothing(folder):
    plots().to_parquet(folder / "a.parquet")
    plots(None).to_parquet(folder / "b.parquet")
    with warnings_allowed(), pytest.raises(CRSError, match=r"b\.parquet: no CRS"):
        geoquad.convert(folder, "all.gpkg")
    with pytest.raises(OptionError, match="bbox is in the sources' coordinates"):
        geoquad.convert(folder, "all.gpkg", crs=2154, bbox=(0, 0, 1, 1))
    with pytest.raises(WriteError, match="is an input"):
        geoquad.convert(folder, folder / "a.parquet", overwrite=True)
    save(folder / "c.geojson", "{oops")
    with pytest.raises(ReadError, match=r"(?s)1 of 3 files failed, so nothing.*c\.geojson"):
        geoquad.convert(folder, "all.gpkg", crs=4326)
    assert [each.name for each in folder.parent.iterdir()] == ["in"]


def test_into_a_folder_one_bad_file_stops_no_other(folder):
    plots().to_file(folder / "a.shp")
    save(folder / "b.geojson", "{oops")
    geoquad.write(plots(), folder / "c.v2.geojson.gz")
    with pytest.raises(ReadError, match=r"(?s)1 of 3 files failed.*b\.geojson: line 1"):
        geoquad.convert("in", "out", format="gpkg")
    made = sorted((folder.parent / "out").iterdir())
    assert [each.name for each in made] == ["a.gpkg", "c.v2.gpkg"]
    for path in made:
        assert_plots(geopandas.read_file(path))


def test_into_a_folder_no_file_replaces_another(folder):
    with_values(folder / "a.geojson", 1)
    with pytest.raises(OptionError, match="--format"):
        geoquad.convert(folder, folder)
    with pytest.raises(WriteError, match="is an input"):
        geoquad.convert(folder, folder, format="geojson", overwrite=True)
    with_values(folder / "a.json", 1)
    with pytest.raises(OptionError, match="would both become"):
        geoquad.convert(folder, "out", format="csv", overwrite=True)
