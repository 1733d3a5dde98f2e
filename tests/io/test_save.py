"""Writers as sinks for a long stream of batches."""

import json
import weakref

import duckdb
import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS

import geoquad
from geoquad.io.dataset import Column, Dataset
from geoquad.io.save import Target, save
from tests.io.samples import contents, warnings_allowed

SHAPES = [*shapely.box(np.arange(24), 0, np.arange(24) + 0.5, 1), None]


def stream(shapes=SHAPES, fault=None, **how):
    attrs = {"question": "clip"}
    for start in range(0, len(shapes), 4):
        wkb = pa.array(shapely.to_wkb(shapes[start : start + 4], **how), pa.large_binary())
        columns = {"bbox": Column(pa.array(range(start, start + len(wkb))))}
        yield Dataset(len(wkb), columns, None, CRS(4326), wkb=wkb, attrs=attrs)
    if fault:
        raise fault
    attrs["rows"] = len(shapes)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "geojson", "shp", "csv"])
def test_wkb_is_written_and_notes_are_as_they_end(tmp_path, suffix):
    with warnings_allowed():
        assert save(stream(), Target(tmp_path / f"a.{suffix}")) == 25
        found = geoquad.read(tmp_path / f"a.{suffix}")
    assert found["bbox"].tolist() == [*range(25)]
    assert found.normalize().tolist() == shapely.normalize(SHAPES).tolist()
    if suffix not in ("shp", "csv"):
        assert found.attrs["geoquad"] == {"question": "clip", "rows": 25}


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb"])
def test_plain_wkb_needs_no_shapely_objects(tmp_path, monkeypatch, suffix):
    with monkeypatch.context() as patch:
        patch.delattr(shapely, "from_wkb")
        save(stream(), Target(tmp_path / f"a.{suffix}"))
    read = geopandas.read_parquet if suffix == "parquet" else geopandas.read_file
    assert read(tmp_path / f"a.{suffix}").geometry.tolist() == SHAPES


@pytest.mark.parametrize("flavor", ["iso", "extended"])
@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb"])
def test_one_batch_may_have_what_the_others_lack(tmp_path, suffix, flavor):
    shapes = [*SHAPES[:8], shapely.Point(1, 2, 3), shapely.Polygon()]
    with warnings_allowed():
        save(stream(shapes, flavor=flavor), Target(tmp_path / f"a.{suffix}"))
    assert [x.wkt for x in geoquad.read(tmp_path / f"a.{suffix}").geometry] == [
        x.wkt for x in shapes
    ]


def test_others_can_skip_through_our_geoparquet(tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 10)
    save(stream(), Target(path := tmp_path / "a.parquet"))
    about = pq.read_metadata(path)
    groups = [about.row_group(k) for k in range(about.num_row_groups)]
    assert [(x.num_rows, x.column(2).statistics.min) for x in groups] == [
        (10, 0),
        (10, 10),
        (5, 20),
    ]
    assert (
        json.loads(pq.read_schema(path).metadata[b"geo"])["columns"]["geometry"]["bbox"][2] == 23.5
    )
    assert geopandas.read_parquet(path, bbox=(11.2, 0, 12.2, 1)).geometry.tolist() == SHAPES[11:13]
    query = "SELECT bbox, ST_AsText(geometry) FROM read_parquet(?) WHERE bbox_1.xmin = 3"
    assert duckdb.execute(query, [str(path)]).fetchall() == [(3, SHAPES[3].wkt)]


def test_geoparquet_holds_only_a_row_group_or_two(tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 8)
    alive, most = [], 0

    def batches():
        nonlocal most
        for _ in range(50):
            alive.append(weakref.ref(values := np.arange(4)))
            most = max(most, sum(each() is not None for each in alive))
            yield Dataset(4, {"n": Column(pa.array(values))}, None)

    monkeypatch.delattr("tempfile.TemporaryFile")
    assert save(batches(), Target(tmp_path / "a.parquet")) == 200
    assert most <= 8


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), geoquad.GeometryError("the last is bad")])
@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "geojson", "csv"])
def test_a_fault_at_the_end_leaves_the_old_output(tmp_path, monkeypatch, suffix, fault):
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 4)
    save(stream(SHAPES[:2]), target := Target(tmp_path / f"a.{suffix}", overwrite=True))
    before = contents(tmp_path)
    with pytest.raises(type(fault)) as caught:
        save(stream(fault=fault), target)
    assert caught.value is fault and contents(tmp_path) == before


@pytest.mark.parametrize("flows", [True, False])
def test_standard_output_can_wait_for_the_end(capsysbinary, flows):
    with pytest.raises(geoquad.GeometryError):
        save(stream(fault=geoquad.GeometryError("bad")), Target("-", flows=flows))
    assert bool(capsysbinary.readouterr().out) == flows


@pytest.mark.parametrize(
    "wkt",
    [
        "MULTIPOLYGON (EMPTY, ((0 0, 1 0, 0 1, 0 0)))",
        "MULTILINESTRING ((0 0, 1 1), EMPTY)",
        "MULTIPOINT (EMPTY, (1 2))",
        "GEOMETRYCOLLECTION (GEOMETRYCOLLECTION (POINT (1 2)), LINESTRING (0 0, 1 1))",
    ],
)
def test_flatgeobuf_keeps_wkb_that_it_cannot_pass_on(tmp_path, wkt):
    with pytest.warns(geoquad.GeoquadWarning, match="geoquad_wkb"):
        save(stream([*SHAPES[:5], shapely.from_wkt(wkt)]), Target(tmp_path / "a.fgb"))
    assert geoquad.read(tmp_path / "a.fgb").geometry[5].wkt == wkt
