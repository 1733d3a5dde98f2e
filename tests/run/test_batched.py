"""A source that streams in tiny batches gives what it gives in memory, from either side."""

import io
import os

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely

import geoquad
from geoquad.run import stream
from tests import calls
from tests.run.conftest import asking, assert_same, heard, layer, saved


def _covers(zones, cover, **options):
    return geoquad.coverage(zones, {"held": layer("plots", 7, 3857)[12:], "file": cover}, **options)


CASES = {
    "overlaps": (asking("overlaps", id="code"), "plots", "zones"),
    "largest": (asking("overlaps", keep="largest"), "plots", "zones"),
    "touching lines": (asking("overlaps", touching=True), "roads", "plots"),
    "near": (asking("near", distance=30), "places", "plots"),
    "nearest": (asking("near", k=2), "zones", "places"),
    "tolerance": (asking("overlaps", tolerance=9), "roads", "roads"),
    "covered lines": (asking("coverage", tolerance=9), "roads", "roads"),
    "along": (asking("along", distance=25), "roads", "places"),
    "sjoin": (asking("sjoin"), "places", "zones"),
    "sjoin left": (asking("sjoin", how="left", predicate="within"), "places", "plots"),
    "sjoin right": (asking("sjoin", how="right"), "places", "plots"),
    "sjoin dwithin": (asking("sjoin", predicate="dwithin", distance="20m"), "places", "roads"),
    "sjoin bare": (asking("sjoin", predicate="dwithin", distance=20, crs=False), "places", "roads"),
    "sjoin largest": (asking("sjoin", how="left", largest=True), "plots", "zones"),
    "sjoin_nearest": (asking("sjoin_nearest", distance_col="m"), "places", "roads"),
    "nearest right": (asking("sjoin_nearest", how="right", max_distance="25m"), "places", "roads"),
    "clip": (asking("clip"), "plots", "zones"),
    "clip by many": (asking("clip"), "zones", "plots"),
    "clip lines": (asking("clip", keep_geom_type=True), "roads", "plots"),
    "intersection": (asking("overlay"), "plots", "zones"),
    "difference": (asking("overlay", how="difference"), "zones", "plots"),
    "identity": (asking("overlay", how="identity"), "zones", "plots"),
    "summarize": (asking("summarize", sum="people", mean="rate", max="t"), "zones", "plots"),
    "summarize by": (asking("summarize", by=["use", "floors"], min="rate"), "plots", "places"),
    "summarize wide": (asking("summarize", by="use", wide=True), "plots", "roads"),
    "coverage": (asking("coverage", by="use"), "zones", "plots"),
    "apportion": (asking("apportion", extensive="people", intensive="rate"), "plots", "zones"),
    "buffer": (asking("buffer", distance="people"), "roads"),
    "dissolve": (asking("dissolve", by="use", aggfunc={"t": "median", "code": "last"}), "plots"),
}
EVERY = [(name, side) for name, case in CASES.items() for side in range(len(case) - 1)]
SYSTEMS = [(32633, 32633), pytest.param((4326, 3035), marks=pytest.mark.slow)]


@pytest.mark.parametrize(("name", "side"), EVERY)
@pytest.mark.parametrize("systems", SYSTEMS, ids=["one CRS", "two"])
def test_tiny_batches_give_the_answer_in_memory(tmp_path, batches, name, side, systems):
    call, *kinds = CASES[name]
    systems = (systems[1],) * 2 if name == "sjoin bare" else systems  # its numbers have no CRS
    paths = saved(tmp_path, *(layer(kind, k, systems[k]) for k, kind in enumerate(kinds)))
    expected, said = heard(call, *paths)
    heard(call, *paths, output=tmp_path / "whole.parquet")
    assert not batches
    batches.stream(side)
    found, saying = heard(call, *paths)
    assert len(batches) >= 3 and saying == said
    assert_same(found, expected)
    description, saying = heard(call, *paths, output=tmp_path / "out.parquet")
    assert description == found.attrs["geoquad"] and saying == said
    assert_same(*(heard(geoquad.read, tmp_path / f"{x}.parquet")[0] for x in ("out", "whole")))
    if systems[0] == systems[1]:
        table, _ = heard(call, *paths, arrow=True)
        stored = pq.read_table(tmp_path / "out.parquet", columns=table.column_names)
        assert table.to_pylist() == stored.to_pylist()


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "call",
    [
        _covers,
        asking("coverage", by="use", wide=True),
        asking("summarize", sum="people", min_share=0.3),
        asking("apportion", extensive="people", min_area=200),
    ],
    ids=["covers", "wide", "summarize", "apportion"],
)
def test_several_covers_and_thresholds_stream(tmp_path, batches, call, side):
    paths = saved(tmp_path, layer("zones", 0), layer("plots", 1, 3035))
    expected, said = heard(call, *paths)
    batches.stream(side)
    found, saying = heard(call, *paths)
    assert len(batches) >= 3 and saying == said
    assert_same(found, expected)


@pytest.mark.parametrize("side", [0, 1])
def test_a_held_cover_counts_in_zones_that_the_streamed_one_is_far_from(tmp_path, batches, side):
    near = layer("zones", 0)
    far = near.set_geometry(near.translate(9000, 0))
    zones, cover = saved(tmp_path, pd.concat([near, far], ignore_index=True), near)
    batches.stream(side)
    table = geoquad.coverage(
        zones, {"near": cover, "far": far.envelope.buffer(1)[:20].to_crs(3857)}
    )
    assert len(batches) >= 3
    assert table.covered_share_near.tolist() == [1] * 24 + [0] * 24
    assert table.covered_share_far[:44].tolist() == [0] * 24 + [1] * 20
    assert (table.covered_share[:44] == 1).all()


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "shp", "geojson", "csv"])
def test_other_formats_stream_in_and_out(tmp_path, batches, monkeypatch, suffix):
    monkeypatch.setattr("geoquad.io.reading.WHOLE_BYTES", 0)
    zones = layer("zones", 1, 4326).set_index("code")
    (path,) = saved(tmp_path, layer("places", 0, 4326), suffix=suffix)
    source = geoquad.scan(path, where="upper(code) LIKE '%1%' OR people > 20", crs=4326)
    expected, _ = heard(geoquad.sjoin, source, zones, "left")
    heard(geoquad.sjoin, source, zones, "left", output=tmp_path / f"whole.{suffix}")
    batches.stream(0)
    assert_same(heard(geoquad.sjoin, source, zones, "left")[0], expected)
    heard(geoquad.sjoin, source, zones, "left", output=tmp_path / f"out.{suffix}")
    ours, whole = (heard(geoquad.read, tmp_path / f"{x}.{suffix}")[0] for x in ("out", "whole"))
    pd.testing.assert_frame_equal(ours, whole)
    assert len(batches) >= 6


class TestWhatOnlyTheLastBatchShows:
    def both_ways(self, tmp_path, batches, call, left, right):
        paths = saved(tmp_path, left, right)
        expected, said = heard(call, *paths)
        batches.stream(0)
        found, saying = heard(call, *paths)
        assert batches and saying == said
        assert_same(found, expected)
        return found

    def test_a_place_where_the_plane_is_not_true(self, tmp_path, batches):
        left = calls.plots(40, 1)
        left.loc[39, "geometry"] = shapely.box(2e6, 55e5, 2e6 + 9, 55e5 + 9)
        found = self.both_ways(tmp_path, batches, geoquad.overlaps, left, layer("zones", 2))
        assert found.attrs["geoquad"]["measure"] == "ellipsoid"

    def test_a_longitude_past_the_antimeridian(self, tmp_path, batches):
        boxes = [shapely.box(k, 0, k + 1, 1) for k in (*range(30), 185)]
        left = gpd.GeoDataFrame(geometry=boxes, crs=4326)
        right = gpd.GeoDataFrame(geometry=[shapely.box(-176, 0, -170, 1), boxes[0]], crs=4326)
        found = self.both_ways(tmp_path, batches, geoquad.overlaps, left, right)
        assert found.left_id.tolist() == [0, 30]

    def test_a_line_among_the_zones(self, tmp_path, batches):
        left = calls.plots(40, 1)
        left.loc[39, "geometry"] = calls.roads(1, 1).geometry[0]
        found = self.both_ways(tmp_path, batches, geoquad.coverage, left, layer("zones", 2))
        assert "covered_length" in found


class TestTheOldOutputStays:
    @pytest.fixture
    def run(self, tmp_path, batches):
        def run(left, suffix):
            paths = saved(tmp_path, left, layer("zones", 1))
            (out := tmp_path / f"out.{suffix}").write_text("mine")
            batches.stream(0)
            try:
                geoquad.overlaps(*paths, output=out, overwrite=True)
            finally:
                assert out.read_text() == "mine" and len(batches) >= 3
                assert sorted(os.listdir(tmp_path)) == ["a.parquet", "b.parquet", out.name]

        return run

    @pytest.mark.parametrize("suffix", ["parquet", "csv", "fgb"])
    def test_after_a_bad_feature_in_the_last_batch(self, run, suffix):
        left = calls.plots(60, 1)
        left.loc[59, "geometry"] = shapely.Point(np.inf, 1)
        with pytest.raises(geoquad.GeometryError, match=r"a\.parquet: feature 59 .*infinite"):
            run(left, suffix)

    def test_after_ctrl_c(self, run, batches, monkeypatch):
        def interrupted(self):
            if len(batches) > 6:
                raise KeyboardInterrupt

        monkeypatch.setattr(stream.Stream, "check", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(calls.plots(200, 1), "parquet")

    @pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is full")
    def test_after_a_full_disk(self, run, batches, monkeypatch):
        write_table = pq.ParquetWriter.write_table

        def filling(self, *arguments):
            if len(batches) > 6:
                with open("/dev/full", "wb", buffering=0) as full:
                    full.write(b"row")
            write_table(self, *arguments)

        monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 20)
        monkeypatch.setattr(pq.ParquetWriter, "write_table", filling)
        with pytest.raises(geoquad.WriteError, match=r"out\.parquet.*space"):
            run(calls.plots(300, 1), "parquet")


class TestLimits:
    def test_the_larger_source_streams_with_no_flag(self, tmp_path, batches, monkeypatch):
        monkeypatch.setattr("geoquad.layer.open.STREAMS_FROM", 20_000)
        many, few = saved(tmp_path, calls.places(400, 1), calls.plots(5, 2))
        for sources in (many, few), (few, many):
            geoquad.sjoin(*sources)
            assert sum(batches[:40]) == 400
            batches.clear()

    def test_a_result_that_will_not_fit_is_refused_early(self, tmp_path, batches, monkeypatch):
        paths = saved(tmp_path, calls.places(2000, 1), calls.plots(5, 2))
        batches.stream(0)
        monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 200_000)
        with pytest.raises(geoquad.TooLargeError, match=r"a\.parquet.*output="):
            geoquad.sjoin(*paths, how="left")
        assert sum(batches) < 200
        assert geoquad.sjoin(*paths, how="left", output=tmp_path / "out.parquet")["rows"] >= 2000

    def test_progress_counts_rows_of_all(self, tmp_path, batches, capsys):
        batches.stream(0)
        geoquad.sjoin(*saved(tmp_path, calls.places(400, 1), calls.plots(5, 2)), progress=True)
        assert "/400 [00:00<" in capsys.readouterr().err

    def test_of_two_layers_in_one_file_the_larger_streams(self, tmp_path, batches, monkeypatch):
        monkeypatch.setattr("geoquad.layer.open.STREAMS_FROM", 1000)
        monkeypatch.setattr("geoquad.io.scan.WORTH_COUNTING", 0)
        geoquad.write(calls.places(400, 1), path := tmp_path / "city.gpkg", layer="stops")
        geoquad.write(calls.plots(20, 2), path, layer="wards")
        geoquad.sjoin(path, path, layer=("wards", "stops"))
        assert sum(batches[:40]) == 400

    @pytest.mark.parametrize("suffix", ["parquet", "gpkg", "geojson"])
    def test_a_source_that_will_not_fit_does_once_it_is_filtered(
        self, tmp_path, monkeypatch, suffix
    ):
        (path,) = saved(tmp_path, calls.plots(2000, 1, 2), suffix=suffix)
        monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 200_000)
        with pytest.raises(geoquad.TooLargeError, match="--where"):
            geoquad.flatten(path)
        assert len(geoquad.flatten(geoquad.scan(path, where="people > 90")))

    def test_standard_input_can_be_read_twice(self, tmp_path, batches, monkeypatch):
        left, right = saved(tmp_path, layer("places", 0), layer("zones", 1, 4326))
        expected = geoquad.sjoin(left, right)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(left.read_bytes())))
        batches.stream(0)
        assert_same(geoquad.sjoin("-", right), expected)
        assert sum(batches) == 2 * 50
