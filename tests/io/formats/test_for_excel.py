"""Workbooks, byte-order marks and gzip, read back by other libraries."""

import gzip
from datetime import date, datetime

import geopandas
import openpyxl
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad import GeoquadWarning, WriteError
from tests.io.samples import assert_plots, contents, plots


def cells(path):
    return [list(column) for column in openpyxl.load_workbook(path).active.columns]


def test_text_stays_text(tmp_path):
    texts = [
        "=1+1",
        "{=A1}",
        "007",
        "1e5",
        "2024-01-02",
        "#N/A",
        "http://a.example",
        " é ",
        "<r><t>x</t></r>",
    ]
    geoquad.write(pd.DataFrame({"=head": texts}), tmp_path / "a.xlsx")
    (column,) = cells(tmp_path / "a.xlsx")
    assert [each.value for each in column] == ["=head", *texts]
    assert {(each.data_type, each.hyperlink) for each in column} == {("s", None)}


def test_values_keep_their_types_or_become_text_with_a_warning(tmp_path):
    columns = {
        "n": [5, 2**53 + 1],
        "x": [-2.5, float("nan")],
        "flag": [True, False],
        "day": [date(2024, 1, 2), date(1850, 1, 2)],
        "time": pd.to_datetime(["2024-01-02 03:04:05", None]),
    }
    with pytest.warns(GeoquadWarning, match=r"became text in 2 columns \(n, day\)"):
        geoquad.write(pd.DataFrame(columns), tmp_path / "a.xlsx")
    assert [[each.value for each in column[1:]] for column in cells(tmp_path / "a.xlsx")] == [
        [5, str(2**53 + 1)],
        [-2.5, None],
        [True, False],
        [datetime(2024, 1, 2), "1850-01-02"],
        [datetime(2024, 1, 2, 3, 4, 5), None],
    ]


def test_a_layer_comes_back_from_a_workbook(tmp_path, small_batches):
    small_batches()
    plots().to_parquet(tmp_path / "a.parquet")
    geoquad.convert(tmp_path / "a.parquet", tmp_path / "a.xlsx", to_layer="plots/2024")
    assert_plots(geoquad.read(tmp_path / "a.xlsx", layer="plots_2024", crs=4326))


def test_what_a_sheet_cannot_hold_is_refused(tmp_path):
    circle = geopandas.GeoSeries([shapely.Point(0, 0).buffer(1, quad_segs=300)], crs=4326)
    with pytest.raises(WriteError, match=r"feature 0 .*32,767.*--no-geometry"):
        geoquad.write(circle, tmp_path / "a.xlsx")
    with pytest.raises(WriteError, match="1,048,575 rows"):
        geoquad.write(pd.DataFrame({"n": range(2**20)}), tmp_path / "a.xlsx")
    assert not contents(tmp_path)


def test_a_csv_may_start_with_a_byte_order_mark(tmp_path):
    geoquad.write(plots(), tmp_path / "plain.csv")
    geoquad.write(plots(), tmp_path / "marked.csv", bom=True)
    found = contents(tmp_path)
    assert found["marked.csv"] == b"\xef\xbb\xbf" + found["plain.csv"]


@pytest.mark.parametrize("suffix", ["geojson", "geojsons", "csv"])
def test_a_gzipped_file_unpacks_to_the_plain_one(tmp_path, suffix):
    for name in f"a.{suffix}", f"a.{suffix}.GZ":
        geoquad.write(plots(), tmp_path / name)
    found = contents(tmp_path)
    assert gzip.decompress(found[f"a.{suffix}.GZ"]) == found[f"a.{suffix}"]
    with pytest.raises(WriteError, match="only GeoJSON and CSV"):
        geoquad.write(plots(), tmp_path / "a.gpkg.gz")


def test_control_characters_come_back_from_a_workbook(tmp_path):
    texts = ["one\r\ntwo", "bell\x07", "_x000D_ as typed"]
    geoquad.write(plots().assign(note=texts), tmp_path / "a.xlsx")
    assert geoquad.read(tmp_path / "a.xlsx", crs=4326).note.tolist() == texts
