import json
import struct

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import geoquad


def written(path, wkb, columns=(), **about):
    about = {"encoding": "WKB", "geometry_types": [], **about}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": about}}
    table = pa.table({**dict(columns), "geometry": wkb}, metadata={"geo": json.dumps(geo)})
    pq.write_table(table, path)
    return path


def test_curves_are_straightened(tmp_path):
    arc = struct.pack("<BII6d", 1, 8, 3, 1, 0, 0, 1, -1, 0)
    path = written(tmp_path / "a.parquet", [arc, None, shapely.Point(1, 2).wkb])
    with pytest.warns(geoquad.GeoquadWarning, match="curves"):
        half, nothing, point = geoquad.read(path).geometry
    assert (half.length, nothing, point.x) == (pytest.approx(3.1416, rel=1e-3), None, 1)


@pytest.mark.parametrize("wkt", ["POINT M (1 2 3)", "LINESTRING ZM (1 2 3 4, 5 6 7 8)"])
def test_m_values_are_kept_and_other_readers_take_the_file(tmp_path, wkt):
    path = written(tmp_path / "a.parquet", [shapely.to_wkb(shapely.from_wkt(wkt), flavor="iso")])
    geoquad.convert(path, tmp_path / "b.parquet")
    assert geoquad.read(tmp_path / "b.parquet").geometry[0].wkt == wkt
    assert gpd.read_parquet(tmp_path / "b.parquet").geometry[0].wkt == wkt


def test_an_epoch_is_kept(tmp_path):
    path = written(tmp_path / "a.parquet", [shapely.Point(1, 2).wkb], epoch=2021.5)
    geoquad.convert(path, tmp_path / "b.parquet")
    geo = json.loads(pq.read_metadata(tmp_path / "b.parquet").metadata[b"geo"])
    assert geo["columns"]["geometry"]["epoch"] == 2021.5


def test_a_named_range_index_is_a_column(tmp_path):
    index = pd.RangeIndex(10, 100_010, 2, name="plot")
    frame = gpd.GeoDataFrame(geometry=[shapely.Point(1, 2)] * len(index), index=index, crs=4326)
    frame.to_parquet(tmp_path / "a.parquet")
    assert geoquad.read(tmp_path / "a.parquet")["plot"].tolist() == index.tolist()


def test_maps_are_objects(tmp_path):
    tags = pa.array([[("shop", "bakery"), ("level", "0")], None], pa.map_(pa.string(), pa.string()))
    path = written(tmp_path / "a.parquet", [shapely.Point(1, 2).wkb] * 2, {"tags": tags})
    expected = [{"shop": "bakery", "level": "0"}, None]
    assert geoquad.read(path).tags.tolist() == expected
    geoquad.convert(path, tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [each["properties"]["tags"] for each in features] == expected
