import json
import math
import struct

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import geoquad
from tests.io.samples import warnings_allowed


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


def about_geometry(path):
    return json.loads(pq.read_metadata(path).metadata[b"geo"])["columns"]["geometry"]


@pytest.mark.parametrize("axes", ["xy", "xyz", "xym", "xyzm"])
@pytest.mark.parametrize("interleaved", [False, True])
def test_every_native_encoding_keeps_every_ordinate(tmp_path, axes, interleaved):
    ring = [(0, 0, 5, 6), (4, 0, 7, 8), (0, 3, 9, 1), (0, 0, 5, 6)]
    ring = [each[: len(axes)] for each in ring]
    nests = {"point": ring[1], "linestring": ring, "multipoint": ring[:2], "polygon": [ring, ring]}
    nests |= {"multilinestring": [ring[:2], ring], "multipolygon": [[ring], [ring, ring]]}
    position = pa.struct([(axis, pa.float64()) for axis in axes])
    if interleaved:
        position = pa.list_(pa.field(axes, pa.float64()), len(axes))

    def typed(nest):
        return position if isinstance(nest, tuple) else pa.list_(typed(nest[0]))

    def spelled(nest):
        if isinstance(nest, tuple):
            return " ".join(map(str, nest))
        return f"({', '.join(map(spelled, nest))})"

    for encoding, nest in nests.items():
        is_point = encoding == "point"
        # Parquet cannot hold a null among lists of a fixed size.
        rows = (
            [nest] if is_point and interleaved else [None, nest] if is_point else [None, [], nest]
        )
        table = pa.table({"geometry": pa.array(rows, typed(nest))})
        about = {"primary_column": "geometry", "columns": {"geometry": {"encoding": encoding}}}
        table = table.replace_schema_metadata({"geo": json.dumps(about)})
        pq.write_table(table, tmp_path / "a.parquet", use_compliant_nested_type=False)
        found = geoquad.read(tmp_path / "a.parquet").geometry
        expected = shapely.from_wkt(
            f"{encoding} {axes[2:]} {spelled([nest] if is_point else nest)}"
        )
        assert found.iloc[-1].wkt == expected.wkt
        assert found.isna().tolist() == [row is None for row in rows]
        assert found.is_empty.tolist() == [row == [] for row in rows]


def test_crs_names_the_crs_of_a_file_that_omits_it(tmp_path):
    metres = written(tmp_path / "a.parquet", [None, shapely.Point(652100.5, 6861200).wkb])
    with pytest.raises(geoquad.CRSError, match=r"652100.*--crs"):
        geoquad.read(metres)
    expected = gpd.GeoSeries([shapely.Point(652100.5, 6861200)], crs=2154).to_crs(4326)[0]
    geoquad.convert(metres, tmp_path / "a.geojson", crs=2154)
    assert gpd.read_file(tmp_path / "a.geojson").geometry[1].equals_exact(expected, 1e-9)
    degrees = written(tmp_path / "b.parquet", [expected.wkb])
    assert geoquad.read(degrees).crs == 4326
    assert geoquad.read(degrees, crs=4258).crs == 4258
    # Beside another file, the option is not for one that is in degrees, as the standard says.
    geoquad.convert([metres, degrees], tmp_path / "c.parquet", crs=2154, to_crs=4326)
    assert (
        gpd.read_parquet(tmp_path / "c.parquet")
        .geometry[1:]
        .geom_equals_exact(expected, 1e-9)
        .all()
    )
    zone = gpd.GeoDataFrame(geometry=[shapely.box(6e5, 68e5, 7e5, 69e5)])
    assert geoquad.summarize(zone, degrees, crs=2154).feature_count.tolist() == [1]


def test_nested_columns_keep_their_types_through_a_frame(tmp_path):
    rule = pa.struct([("level", pa.int8()), ("from", pa.date32())])
    fields = {"primary": pa.string(), "common": pa.map_(pa.string(), pa.string())}
    kind = pa.struct(fields | {"rules": pa.list_(rule), "never": pa.float32()})
    names = pa.array([{"primary": "a", "common": {"fr": "à"}, "rules": [{"level": 1}]}, None], kind)
    path = written(tmp_path / "a.parquet", [shapely.Point(1, 2).wkb] * 2, {"names": names})
    frame = geoquad.read(path)
    frame.to_parquet(tmp_path / "by_pandas.parquet")  # which needs `attrs` to be JSON
    geoquad.write(frame, tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet")["names"] == pq.read_table(path)["names"]
    frame.names[0]["added"] = 1
    with pytest.warns(geoquad.GeoquadWarning, match="JSON text"):
        geoquad.write(frame, tmp_path / "c.parquet")
    assert geoquad.read(tmp_path / "c.parquet").names[0]["added"] == 1


class TestGeodesicEdges:
    LINE = shapely.LineString([(-60, 45), (30, 45)])

    def test_they_outlast_a_frame_but_not_another_crs(self, tmp_path):
        frame = geoquad.read(
            written(tmp_path / "a", [self.LINE.wkb], edges="spherical", epoch=2020)
        )
        geoquad.write(frame, tmp_path / "b.parquet")
        geoquad.write(frame.to_crs(3857), tmp_path / "c.parquet")
        assert about_geometry(tmp_path / "b.parquet").items() >= {
            ("edges", "spherical"),
            ("epoch", 2020),
        }
        assert not about_geometry(tmp_path / "c.parquet").keys() & {"edges", "epoch"}

    def test_a_merge_keeps_them(self, tmp_path):
        files = [written(tmp_path / x, [self.LINE.wkb], edges="spherical") for x in "ab"]
        geoquad.convert(files, tmp_path / "c.parquet")
        assert about_geometry(tmp_path / "c.parquet")["edges"] == "spherical"
        assert pq.read_table(tmp_path / "c.parquet")["geometry"].to_pylist() == [self.LINE.wkb] * 2

    def test_beside_straight_edges_they_are_drawn_out(self, tmp_path):
        files = [written(tmp_path / x, [self.LINE.wkb], edges=x) for x in ("planar", "spherical")]
        geoquad.convert(files, tmp_path / "c.parquet")
        assert "edges" not in about_geometry(tmp_path / "c.parquet")
        straight, bowed = gpd.read_parquet(tmp_path / "c.parquet").geometry
        assert straight == self.LINE
        assert bowed.bounds[3] == pytest.approx(math.degrees(math.atan(2**0.5)))


@pytest.mark.parametrize("fraction", ["000001", "000000001"])
def test_nanoseconds_merge_with_a_far_date(tmp_path, fraction):
    times = [f"2024-01-01T00:00:00.{fraction}", "9999-12-31T00:00:00"]
    files = [
        written(tmp_path / unit, [shapely.Point(1, 2).wkb], {"t": np.array([time], f"M8[{unit}]")})
        for time, unit in zip(times, ["ns", "ms"], strict=True)
    ]
    with warnings_allowed() as caught:
        geoquad.convert(files, tmp_path / "c.parquet")
    found = pq.read_table(tmp_path / "c.parquet")["t"].to_pylist()
    if len(fraction) == 6:
        assert not caught and [each.isoformat() for each in found] == times
    else:
        assert "became text" in str(caught[0].message) and found == times
