"""Frames as people really have them."""

import datetime
import decimal

import geopandas
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely

import geoquad
from geoquad import CRSError, GeometryError, GeoquadWarning, WriteError
from tests.io.samples import (
    FAITHFUL,
    WRITABLE,
    assert_plots,
    plots,
    warnings_allowed,
)


def written(frame, path):
    with warnings_allowed():
        geoquad.write(frame, path)
        return geoquad.read(path)


def listed(series):
    return [None if each is pd.NA or each != each else each for each in series.tolist()]


@pytest.mark.parametrize("suffix", [each for each in WRITABLE if "sv" not in each])
def test_geopandas_reads_what_is_written(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    geoquad.write(plots(), path)
    assert_plots((geopandas.read_parquet if suffix == "parquet" else geopandas.read_file)(path))


@pytest.mark.parametrize("suffix", WRITABLE)
def test_an_empty_frame_is_written(tmp_path, suffix):
    frame = written(plots()[:0], tmp_path / f"a.{suffix}")
    assert frame.empty
    assert "json" in suffix or list(frame.columns) == ["name", "code", "geometry"]


@pytest.mark.parametrize("suffix", WRITABLE)
def test_pandas_types_keep_their_values(tmp_path, suffix):
    columns = {
        "kind": pd.Categorical(["a", None, "b"]),
        "rank": pd.Categorical([1, 2, 1]),
        "count": pd.array([2**53 + 1, None, 1], dtype="Int64"),
        "flag": pd.array([True, None, False], dtype="boolean"),
        "small": np.array([1, 2, 3], np.uint8),
        "half": np.array([0.5, np.nan, 2], np.float32),
        "boxed": np.array([np.int64(1), None, pd.NA], dtype=object),
        "nothing": [None] * 3,
    }
    original = plots().assign(**columns)
    original[2020] = 1.5
    frame = written(original, tmp_path / f"a.{suffix}")
    for name in [*columns, 2020]:
        assert listed(frame[str(name)]) == listed(original[name]), name


@pytest.mark.parametrize("suffix", FAITHFUL)
def test_lists_mixed_values_and_attrs_come_back(tmp_path, suffix):
    original = plots().assign(ids=[(1, 2), (), (np.int64(3),)], mixed=[{"a": (1,)}, "7", 7])
    original.attrs["geoquad"] = {"measure": "planar", "rows": np.int64(3)}
    frame = written(original, tmp_path / f"a.{suffix}")
    assert frame["ids"].tolist() == [[1, 2], [], [3]]
    assert frame["mixed"].tolist() == [{"a": [1]}, "7", 7]
    assert suffix == "geojsonl" or frame.attrs["geoquad"] == {"measure": "planar", "rows": 3}


@pytest.mark.parametrize("suffix", WRITABLE)
def test_times_keep_their_instant_and_zone(tmp_path, suffix):
    times = {
        "naive": pd.Timestamp("2021-06-01 12:00:00.5"),
        "paris": pd.Timestamp("2021-06-01 12:00", tz="Europe/Paris"),
        "fine": pd.Timestamp("2021-06-01 12:00:00.123456789"),
    }
    original = plots().assign(**{name: [each, pd.NaT, each] for name, each in times.items()})
    frame = written(original, tmp_path / f"a.{suffix}")
    for name, each in times.items():
        assert pd.Timestamp(frame[name][0]).isoformat() == each.isoformat()
        assert pd.isna(frame[name][1])


@pytest.mark.parametrize("suffix", WRITABLE)
def test_rare_types_are_kept_or_become_text(tmp_path, suffix):
    rare = {
        "money": decimal.Decimal("1.25"),
        "clock": datetime.time(1, 2),
        "wait": pd.Timedelta(seconds=90),
        "month": pd.Period("2021-06"),
        "huge": np.uint64(2**64 - 1),
    }
    original = plots().assign(**rare, band=pd.cut([1, 2, 3], [0, 5]), centre=shapely.Point(1, 2))
    row = written(original, tmp_path / f"a.{suffix}").iloc[0]
    assert pd.Timedelta(row["wait"]) == rare.pop("wait")
    assert [str(row[name]) for name in rare] == list(map(str, rare.values()))
    assert [row["band"], row["centre"]] == ["(0, 5]", "POINT (1 2)"]


def test_only_a_meaningful_index_is_written(tmp_path):
    frames = {
        "name,code,WKT": plots().iloc[[2, 0]],
        "code,name,WKT": plots().set_index("code"),
        "index,name,code,WKT": plots().set_axis(["a", "b", "c"]),
        "name,code,WKT ": plots().set_index("code", drop=False),
        "code,name,WKT ": plots().set_index(["code", "name"]),
    }
    for header, frame in frames.items():
        geoquad.write(frame, tmp_path / "a.csv", overwrite=True)
        assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[0] == header.strip()


def test_a_plain_table_is_written_where_it_can_be(tmp_path, capsys):
    table = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    for suffix in ("parquet", "gpkg", "fgb", "geojson"):
        geoquad.write(table, tmp_path / f"a.{suffix}")
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == table.to_dict("list")
    for suffix in ("gpkg", "fgb", "geojson"):
        assert geopandas.read_file(tmp_path / f"a.{suffix}")["b"].tolist() == ["x", "y"]
    with pytest.raises(WriteError, match="needs geometry"):
        geoquad.write(table, tmp_path / "a.shp")
    with pytest.raises(WriteError, match="no columns"):
        geoquad.write(table[[]], tmp_path / "b.parquet")
    geoquad.write(table, "-", format="csv")
    assert capsys.readouterr().out == "a,b\n1,x\n2,y\n"


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "parquet", "shp"])
@pytest.mark.parametrize("crs", [None, 2154, "+proj=laea +lat_0=47 +lon_0=7 +datum=WGS84"])
def test_the_crs_or_its_absence_is_kept(tmp_path, suffix, crs):
    frame = written(plots(crs), tmp_path / f"a.{suffix}")
    if crs is None:
        assert frame.crs is None
    else:
        assert frame.to_crs(4326).total_bounds == pytest.approx(
            plots(crs).to_crs(4326).total_bounds
        )


def test_geojson_is_lonlat_and_the_frame_is_left_alone(tmp_path):
    frame = plots().to_crs(2056)
    before = frame.to_wkb()
    geoquad.write(frame, tmp_path / "a.geojson")
    assert geopandas.read_file(tmp_path / "a.geojson").geom_equals_exact(plots(), 1e-7).all()
    assert frame.to_wkb().equals(before)
    with pytest.raises(CRSError, match="GeoJSON is lon/lat"):
        geoquad.write(frame.set_crs(None, allow_override=True), tmp_path / "b.geojson")
    with pytest.warns(GeoquadWarning, match="no CRS"):
        geoquad.write(plots(None), tmp_path / "b.geojson")


def test_json_has_no_infinity(tmp_path):
    with pytest.warns(GeoquadWarning, match="infinite numbers became null"):
        geoquad.write(plots().assign(x=np.inf), tmp_path / "a.geojson")
    with pytest.raises(GeometryError, match="feature 0"):
        geoquad.write(geopandas.GeoSeries([shapely.Point(np.inf, 1)]), tmp_path / "b.geojson")


def test_convert_takes_a_frame(tmp_path):
    geoquad.convert(plots(None), tmp_path / "a.parquet", crs=4326, to_crs=3857)
    assert geopandas.read_parquet(tmp_path / "a.parquet").geom_equals(plots().to_crs(3857)).all()


def test_categories_that_are_objects_keep_their_order_in_parquet(tmp_path):
    bins = pd.cut([150, float("nan"), 1], [0, 5, 20, 200])
    geoquad.write(pd.DataFrame({"size": bins}), path := tmp_path / "bins.parquet")
    found = pd.read_parquet(path)["size"].cat
    assert found.ordered and found.codes.tolist() == [2, -1, 0]
    assert found.categories.tolist() == ["(0, 5]", "(5, 20]", "(20, 200]"]
