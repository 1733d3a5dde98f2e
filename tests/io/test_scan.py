"""Every kind of source gives the same batches, and what cannot matter is not read."""

import subprocess
import sys

import duckdb
import geopandas
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad import CRSError, GeoquadWarning, OptionError, ReadError, WriteError
from geoquad.io.describe import describe
from geoquad.io.scan import as_scan
from geoquad.io.selection.rows import Selection
from tests.io.samples import warnings_allowed


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def strip(count=40, crs=2154):
    """Triangles in a row, so that row groups lie apart."""
    shapes = [shapely.Polygon([(k, 0), (k + 0.9, 0), (k, 1)]) for k in range(count)]
    columns = {
        "n": range(count),
        "word": [f"w{k // 4:02}" for k in range(count)],
        "day": pd.date_range("2024-01-01", periods=count, unit="ms"),
    }
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=crs)


def numbers(batches):
    return [row for data in batches for row in (data.first + data.rows).tolist()]


def shapes(batches):
    return [x for data in batches for x in shapely.from_wkb(data.wkb.to_pylist())]


@pytest.fixture
def groups_read(monkeypatch):
    seen, original = [], pq.ParquetFile.iter_batches

    def spy(self, size, row_groups=None, columns=None, **options):
        seen.extend(row_groups or ())
        return original(self, size, row_groups, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", spy)
    return seen


def in_duckdb(table):
    return duckdb.connect().from_arrow(table).select("n, word, day, geometry")


class TestArrow:
    @pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
    @pytest.mark.parametrize("holder", [pa.table, polars.DataFrame, pa.Table.to_reader])
    def test_a_stream_is_the_frame_that_it_was_made_of(self, holder, encoding, small_batches):
        small_batches(7)
        frame = strip()
        frame.loc[9, "geometry"] = None
        source = geoquad.scan(holder(pa.table(frame.to_arrow(geometry_encoding=encoding))))
        assert source.size().rows == 40
        assert max(data.length for data in source.batches()) == 7
        assert_geodataframe_equal(geoquad.read(source), frame)

    def test_duckdb_gives_its_geometry_and_crs(self):
        found = geoquad.read(in_duckdb(pa.table(strip().to_arrow())))
        assert_geodataframe_equal(found, strip(), check_dtype=False)

    def test_a_registered_type_is_the_same(self):
        class Wkb(pa.ExtensionType):
            def __arrow_ext_serialize__(self):
                return b'{"crs": "EPSG:2154"}'

            @classmethod
            def __arrow_ext_deserialize__(cls, storage, _):
                return cls(storage, "geoarrow.wkb")

        column = Wkb(pa.binary(), "geoarrow.wkb").wrap_array(pa.array(strip().to_wkb().geometry))
        found = geoquad.read(pa.table({"outline": column}))
        assert_geodataframe_equal(found, strip()[["geometry"]])

    def test_plain_columns_are_named_and_have_no_crs(self):
        table = polars.DataFrame({"e": [1, None], "n": [2.5, None], "at": ["POINT (3 4)", None]})
        (data,) = geoquad.scan(table, xy=("e", "n")).with_defaults(for_analysis=True).batches()
        assert (data.geometry, data.crs, data.stored) == (None, None, ["at"])
        assert shapes([data]) == [shapely.Point(1, 2.5), None]
        assert geoquad.read(table, geometry_column="at").geometry[0] == shapely.Point(3, 4)
        with pytest.raises(ReadError, match=r"plain table.*--xy"):
            list(geoquad.scan(table).batches())

    def test_a_long_stream_waits_on_disk_and_its_producer_runs_once(self, monkeypatch):
        monkeypatch.setattr("geoquad.io.fragments.HELD_BYTES", 100)
        table = pa.table(polars.DataFrame(pa.table(strip().to_arrow())))
        stream = pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(3)))
        source = geoquad.scan(stream)
        assert source.size().rows == 40
        for _ in range(2):
            assert_geodataframe_equal(geoquad.read(source), strip())

    def test_a_stream_that_fails_never_gives_only_its_start(self):
        table = pa.table(strip().to_arrow())

        def failing():
            yield from table.to_batches()
            raise OSError("the line dropped")

        source = geoquad.scan(pa.RecordBatchReader.from_batches(table.schema, failing()))
        for cause in "the line dropped", "read only once":
            with pytest.raises(ReadError, match=cause):
                geoquad.read(source)

    def test_our_notes_come_back(self):
        frame = strip(2).assign(tags=[{"a": 1}, [2]])
        frame.attrs["geoquad"] = {"question": "near"}
        with warnings_allowed():
            geoquad.write(frame, "a.parquet")
        found = geoquad.read(pq.read_table("a.parquet"))
        assert found.attrs["geoquad"] == {"question": "near"}
        assert (found.tags.tolist(), found.crs) == ([{"a": 1}, [2]], frame.crs)

    def test_an_empty_stream_has_its_columns(self):
        (data,) = geoquad.scan(pa.table(strip().to_arrow()).slice(0, 0).to_reader()).batches()
        assert (data.length, data.stored, data.crs) == (0, ["n", "word", "day"], strip().crs)


def test_a_mapping_is_read_as_its_file_is():
    class Well:
        @property
        def __geo_interface__(self):
            return {"type": "Feature", "properties": {"m": 3}, "geometry": shapely.Point(1, 2)}

    frame = strip(3, 4326).drop(columns="day")
    assert_geodataframe_equal(geoquad.read(frame.to_geo_dict(drop_id=True)), frame)
    assert geoquad.read(Well()).to_wkt().to_numpy().tolist() == [[3, "POINT (1 2)"]]
    others = frame, frame.geometry, pd.DataFrame(), shapely.Point(1, 2), [shapely.Point(1, 2)], 7
    assert [as_scan(each, "it") for each in (*others, [], {"flood": "a.gpkg"})] == [None] * 8


def partitioned(root, frame, suffix="parquet"):
    for city, part in frame.groupby("city"):
        (root / f"city={city}").mkdir(parents=True)
        geoquad.write(part.drop(columns="city"), root / f"city={city}" / f"part-0.{suffix}")


class TestFolders:
    FRAME = strip().assign(city=np.repeat(["Agen", "Brest", "Caen", "Dax"], 10))

    @pytest.mark.parametrize("suffix", ["parquet", "gpkg"])
    def test_partitions_are_one_layer_in_every_call(self, tmp_path, suffix):
        partitioned(tmp_path / "in", self.FRAME, suffix)
        (tmp_path / "in" / "_SUCCESS").touch()
        assert_geodataframe_equal(geoquad.read("in"), self.FRAME, check_like=True)
        assert numbers(geoquad.scan("in", where="city = 'Caen'").batches()) == [*range(20, 30)]
        assert [x["count"] for x in describe(geoquad.scan("in"))["layers"]] == [40]
        geoquad.convert("in", "all.parquet", where="n >= 38")
        assert geoquad.read("all.parquet").city.tolist() == ["Dax"] * 2
        geoquad.convert("in", "out/", format="fgb")
        assert_geodataframe_equal(geoquad.read("out"), self.FRAME, check_like=True)

    def test_only_the_partition_that_is_asked_for_is_read(self, tmp_path, groups_read):
        partitioned(tmp_path / "in", self.FRAME)
        found = geoquad.read("in", where="lower(city) IN ('brest', 'nice') AND n <> 12")
        assert found.index.tolist() == found.n.tolist() == [10, 11, *range(13, 20)]
        assert groups_read == [0]

    def test_a_partition_that_is_left_out_still_has_its_say_in_the_columns(self, tmp_path):
        partitioned(tmp_path / "in", self.FRAME)
        strip(3).assign(more=1.5).to_parquet("in/city=Caen/part-1.parquet")
        strip(2).assign(city="Dax").to_parquet("in/city=Caen/part-2.parquet")
        strip(1).assign(city="Dax").to_parquet("in/city=Caen/part-3.parquet")
        whole = geoquad.read("in")
        found = geoquad.read("in", where="city = 'Dax'")
        assert found.index.tolist() == [*range(33, 46)]
        assert_geodataframe_equal(found, whole[whole.city == "Dax"], check_index_type=False)

    @pytest.mark.parametrize("other", ["b.parquet", "b.geojson"])
    def test_types_and_the_crs_are_settled_before_the_first_batch(self, other):
        strip(2).astype({"n": "int8"}).to_parquet("a.parquet")
        geoquad.write(strip(3).assign(n=1000, more=True).drop(columns="day").to_crs(4326), other)
        source = geoquad.scan(["a.parquet", other])
        with pytest.warns(GeoquadWarning, match="Reprojected 1 file") as caught:
            list(source.batches())
            first, second = source.batches()
        assert len(caught) == 1
        for data in first, second:
            types = {name: str(column.values.type) for name, column in data.columns.items()}
            assert (types["n"], types["more"], data.crs) == ("int64", "bool", strip().crs)
        assert (second.name, second.first, second.rows.tolist()) == (other, 2, [0, 1, 2])
        assert shapely.equals_exact(second.geometry, strip(3).geometry.array, 1e-3).all()

    def test_no_output_replaces_a_file_of_it(self, tmp_path):
        partitioned(tmp_path / "in", self.FRAME)
        with pytest.raises(WriteError, match="is an input"):
            geoquad.convert(geoquad.scan("in"), "in/city=Dax/part-0.parquet", overwrite=True)


class TestSkipping:
    @pytest.mark.parametrize(
        "how", [{"write_covering_bbox": True}, {"geometry_encoding": "geoarrow"}]
    )
    def test_near_leaves_out_row_groups_and_says_what_they_were(self, how, groups_read):
        strip().to_parquet("a.parquet", row_group_size=10, **how)
        source = geoquad.scan(["a.parquet", "a.parquet"])
        batches = list(
            source.batches(lambda boxes, crs: (boxes[:, 0] % 20 == 10) & crs.is_projected)
        )
        assert numbers(batches) == [x for x in range(80) if x // 10 % 2]
        assert shapes(batches[:1]) == list(strip().geometry[10:20])
        skipped = [(x.rows, x.extent.tolist(), x.types) for y in batches if (x := y.skipped)]
        assert skipped == [(20, [0, 0, 29.9, 1], {"Polygon"})] * 2
        assert groups_read == [1, 3, 1, 3]

    @pytest.mark.parametrize(
        ("where", "query", "groups"),
        [
            ("n = 12", "n == 12", [1]),
            ("n > 9.5 AND n <= 20", "9.5 < n <= 20", [1, 2]),
            ("n IN (1, 35) OR n BETWEEN 8 AND 9", "n in (1, 35, 8, 9)", [0, 3]),
            ("word = 'w02'", "word == 'w02'", [0, 1]),
            ("day >= '2024-02-05'", "day >= '2024-02-05'", [3]),
            ("NOT n < 30", "n >= 30", [0, 1, 2, 3]),
            ("n = 3 OR n % 20 = 1", "n in (1, 3, 21)", [0, 1, 2, 3]),
            ("n < -1", "n < -1", []),
        ],
    )
    def test_statistics_rule_out_row_groups(self, where, query, groups, groups_read):
        strip().to_parquet("a.parquet", row_group_size=10)
        found = geoquad.read("a.parquet", where=where)
        assert (found.index.tolist(), groups_read) == (strip().query(query).n.tolist(), groups)

    def test_text_that_is_compared_as_numbers_rules_out_nothing(self):
        frame = strip(4).assign(code=["10", "9", "100", "2"])
        frame.to_parquet("a.parquet", row_group_size=2)
        assert geoquad.read("a.parquet", where="code > 9").code.tolist() == ["10", "100"]

    @pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "shp", "csv"])
    def test_a_box_keeps_the_rows_that_meet_it_under_their_own_numbers(self, suffix, small_batches):
        small_batches(3)
        frame, path = strip().sample(frac=1, random_state=0), f"a.{suffix}"
        with warnings_allowed():
            frame.to_file(path) if suffix in ("gpkg", "fgb") else geoquad.write(frame, path)
        whole, box = geoquad.read(path, crs=2154), (11.7, 0.6, 25.2, 3)
        expected = whole[whole.intersects(shapely.box(*box))]
        assert sorted(expected.n) == [*range(12, 26)]
        assert_geodataframe_equal(geoquad.read(path, bbox=box, crs=2154), expected)
        with pytest.warns(GeoquadWarning, match="They span 0, 0, 39.9, 1"):
            assert geoquad.read(path, bbox=(50, 50, 60, 60), crs=2154).empty

    @pytest.mark.parametrize(("suffix", "step"), [("gpkg", 1), ("gpkg", 3), ("fgb", 1)])
    def test_a_box_goes_by_a_files_index(self, suffix, step, monkeypatch):
        frame = strip().sample(frac=1, random_state=0, ignore_index=True)
        frame = frame.assign(fid=frame.index * step + 1) if suffix == "gpkg" else frame
        frame.to_file(path := f"a.{suffix}")
        whole, seen, original = geoquad.read(path), [], Selection.apply
        monkeypatch.setattr(
            Selection, "apply", lambda *args: seen.append(args[1].length) or original(*args)
        )
        found = geoquad.read(path, bbox=(5.5, 0, 9, 0))
        assert_geodataframe_equal(found, whole[whole.n.between(5, 9)], check_index_type=False)
        assert sum(seen) == 5

    def test_a_box_reads_only_its_row_groups(self, groups_read):
        strip().to_parquet("a.parquet", row_group_size=10, write_covering_bbox=True)
        source = geoquad.scan("a.parquet", bbox=(19.5, 0, 21, 1), columns=["word"])
        assert source.size().bytes < 0.6 * geoquad.scan("a.parquet").size().bytes
        assert (numbers(source.batches()), groups_read) == ([19, 20, 21], [1, 2])


def test_a_scans_own_options_come_before_the_calls():
    strip(2, None).to_parquet("a.parquet")
    source = geoquad.scan("a.parquet", crs=2056, columns=["word", "n"], where="day > '2024-01-01'")
    call = source.with_defaults(crs=strip().crs, needed=["n", "day", "none"], for_analysis=True)
    (data,) = call.batches()
    assert (data.crs, list(data.columns), data.stored) == ("EPSG:2056", ["n"], ["word", "n"])
    assert geoquad.read(source, where="n < 1").empty
    with pytest.raises(OptionError, match="no column 'm'"):
        list(geoquad.scan("a.parquet", crs=2056, columns=["m"]).batches())


@pytest.mark.parametrize("suffix", ["parquet", "geojson", "geojson.gz", "shp", "zip"])
def test_a_size_is_about_that_of_what_is_read(suffix):
    with warnings_allowed():
        geoquad.write(strip(3000, 4326).scale(0.01, 1, origin=(0, 0)), f"a.{suffix}")
    rows, size = geoquad.scan(f"a.{suffix}").size()
    assert rows == (3000 if suffix == "parquet" else None)
    assert 0.5 < size / (3000 * len(strip().geometry[0].wkb)) < 3


def test_a_stated_crs_wins_in_an_analysis():
    strip(2).to_parquet("a.parquet")
    source = geoquad.scan("a.parquet", crs=2056)
    with pytest.warns(GeoquadWarning, match="crs of scan is not used"):
        (data,) = source.with_defaults(for_analysis=True).batches()
    assert (data.crs, data.states_crs) == ("EPSG:2154", True)
    with pytest.raises(CRSError, match="not EPSG:2056"):
        geoquad.read(source)


def test_unreadable_rows_are_told_by_their_place_in_the_batch(tmp_path, small_batches):
    small_batches()
    (tmp_path / "a.csv").write_text("n,lon,lat\n0,1,2\n1,1,2\n2,1,2\n3,x,2\n")
    source = geoquad.scan("a.csv", where="n > 0").with_defaults(lenient=True, for_analysis=True)
    found = [
        (data.rows[row], why) for data in source.batches() for row, why in data.unreadable.items()
    ]
    assert found == [(3, "line 5 has 'x' as its lon")]


@pytest.mark.slow
def test_points_in_parquet_need_no_pandas():
    points = geopandas.GeoDataFrame({"lon": [1.0], "lat": [2]}, geometry=[shapely.Point(1, 2)])
    points.set_crs(4326).to_parquet("a.parquet")
    pd.DataFrame(points[["lon", "lat"]]).to_parquet("b.parquet")
    code = """import geoquad, sys
for source in geoquad.scan("a.parquet"), geoquad.scan("b.parquet", xy=("lon", "lat")):
    assert source.size().rows == sum(len(data.wkb) for data in source.batches()) == 1
sys.exit("pandas" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("geo", ['"WKB"', "null", "[1]"])
def test_geo_metadata_that_is_no_object_is_named(tmp_path, geo):
    table = pa.table({"geometry": [shapely.Point(1, 2).wkb]}, metadata={"geo": geo})
    pq.write_table(table, tmp_path / "a.parquet")
    for source in table, tmp_path / "a.parquet":
        with pytest.raises(ReadError, match="its geo metadata is not a JSON object"):
            geoquad.read(source)


def test_a_reader_that_has_been_read_is_not_taken_for_an_empty_source():
    table = pa.table(strip().to_arrow())
    reader = table.to_reader()
    with pytest.raises(geoquad.ReadError, match=r"read already.*read_all"):
        geoquad.overlaps(reader, reader)
    with pytest.raises(geoquad.ReadError, match="read already"):
        geoquad.coverage(table, reader)
    source = geoquad.scan(table.to_reader())
    assert len(geoquad.overlaps(source, source)) == len(geoquad.overlaps(table, table)) > 0
