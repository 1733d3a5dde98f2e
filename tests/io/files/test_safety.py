"""What is read, what is replaced, and where the limits lie."""

import _thread
import gzip
import os
import signal
import stat
from itertools import chain, starmap

import geopandas
import pyarrow as pa
import pytest
import shapely

import geoquad
from geoquad import OptionError, ReadError, TooLargeError, WriteError
from geoquad.io import atomic_file
from geoquad.io.files import input_limits
from geoquad.io.formats import gdal_write
from geoquad.io.save import Target
from tests.io.samples import (
    WRITABLE,
    assert_plots,
    contents,
    exactly,
    feature,
    plot_features,
    plots,
    save,
    warnings_allowed,
    zipped,
)


@pytest.mark.parametrize("suffix", ["vrt", "geojson", "gpkg", "shp", "fgb", "kml", "csv", "gdb"])
def test_a_vrt_in_disguise_reads_no_other_file(tmp_path, suffix):
    other = save(tmp_path / "other.geojson", plot_features())
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    with pytest.raises(ReadError, match=f"a.{suffix}"):
        geoquad.read(
            save(tmp_path / f"a.{suffix}", f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
        )


def test_only_local_paths_are_opened(tmp_path):
    archive = zipped(tmp_path / "a.zip", {"a.geojson": exactly(plot_features())})
    for path in (f"/vsizip/{archive}/a.geojson", archive.as_uri()):
        with pytest.raises(ReadError, match="only local files"):
            geoquad.read(path)
    with pytest.raises(WriteError, match="only local files"):
        geoquad.write(plots(), "/vsimem/a.gpkg")


def test_names_in_a_zip_lead_nowhere(tmp_path):
    archive = zipped(tmp_path / "a.zip", {f"../../{tmp_path}/b.geojson": exactly(plot_features())})
    assert len(geoquad.read(archive)) == 3
    assert list(contents(tmp_path)) == ["a.zip"]


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "no such"), ("a.csv", "empty"), ("in", "folder")]
)
def test_what_is_no_data_is_named(tmp_path, name, cause):
    (tmp_path / "a.csv").touch()
    (tmp_path / "in").mkdir()
    with pytest.raises(ReadError, match=cause):
        geoquad.read(tmp_path / name)


class TestOutputs:
    @pytest.mark.parametrize("suffix", WRITABLE)
    def test_an_odd_path_is_written_and_replaced_only_on_request(self, tmp_path, suffix):
        folder = tmp_path / "é a!b;c"
        folder.mkdir()
        path = folder / f"d!e;f.{suffix.upper()}"
        geoquad.write(plots()[:1], path)
        before = contents(folder)
        with pytest.raises(WriteError, match="--overwrite"):
            geoquad.write(plots(), path)
        assert contents(folder) == before
        geoquad.write(plots(), path, overwrite=True)
        assert_plots(geoquad.read(path, crs=4326))
        assert contents(folder).keys() == before.keys()
        assert list(tmp_path.iterdir()) == [folder]

    def test_a_bad_output_is_refused_at_once(self, tmp_path):
        with pytest.raises(WriteError, match="suffix"):
            Target(tmp_path / "a.kml").check()
        with pytest.raises(WriteError, match="folder does not exist"):
            Target(tmp_path / "gone" / "a.csv").check()
        with pytest.raises(OptionError, match="geojson"):
            Target("-", format="kml").check()
        with pytest.raises(WriteError, match="several files"):
            Target("-", format="shp").check()

    def test_an_input_is_never_replaced_under_any_name(self, tmp_path):
        source = tmp_path / "a.shp"
        plots().to_file(source)
        (tmp_path / "soft.csv").symlink_to(source)
        (tmp_path / "hard.csv").hardlink_to(source.with_suffix(".dbf"))
        for name in ("a.shp", "a.SHP", f"../{tmp_path.name}/a.shp", "soft.csv", "hard.csv"):
            with pytest.raises(WriteError, match="is an input"):
                Target(tmp_path / name, overwrite=True).check([plots(), source])

    def test_no_stale_sidecar_is_left(self, tmp_path):
        plots().to_file(tmp_path / "a.shp")
        for name in ("a.qix", "a.SBN", "a.shp.xml", "a.qml", "ab.dbf"):
            (tmp_path / name).touch()
        geoquad.write(plots(None), tmp_path / "a.shp", overwrite=True)
        assert set(contents(tmp_path)) == {"a.shp", "a.shx", "a.dbf", "a.cpg", "a.qml", "ab.dbf"}

    @pytest.mark.parametrize("failing", [0, 4, 7, 9])
    def test_a_failed_swap_puts_every_part_back(self, tmp_path, monkeypatch, failing):
        plots().to_file(tmp_path / "a.shp")
        before, replace, calls = contents(tmp_path), os.replace, iter(range(100))

        def unreliable(origin, place):
            if next(calls) == failing:
                raise PermissionError(13, "in use")
            replace(origin, place)

        monkeypatch.setattr(os, "replace", unreliable)
        with pytest.raises(WriteError, match="in use"):
            geoquad.write(plots()[:1], tmp_path / "a.shp", overwrite=True)
        assert contents(tmp_path) == before

    @pytest.mark.parametrize("suffix", WRITABLE)
    def test_a_full_disk_leaves_the_old_file(self, tmp_path, suffix):
        resource = pytest.importorskip("resource")
        path = tmp_path / f"a.{suffix}"
        geoquad.write(plots(), path)
        before = contents(tmp_path)
        circles = shapely.buffer(shapely.points([[n / 7, 0] for n in range(300)]), 1)
        frame = geopandas.GeoSeries(circles, crs=4326)
        with atomic_file(tmp_path / f"b.{suffix}") as probe:
            geoquad.write(frame, probe)
            size = probe.stat().st_size
        for each in tmp_path.glob("b.*"):
            each.unlink()
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        for room in (size // 2, size - 100):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
            try:
                with pytest.raises(WriteError):
                    geoquad.write(frame, path, overwrite=True)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            assert contents(tmp_path) == before

    def test_ctrl_c_inside_gdal_leaves_nothing(self, tmp_path, monkeypatch):
        class Interrupted:
            def __init__(self, arrays, table=pa.table):
                self.table = table(arrays)
                self.schema = self.table.schema

            def to_batches(self, size):
                yield from self.table.to_batches(size)
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(gdal_write.pa, "table", Interrupted)
        with pytest.raises(KeyboardInterrupt):
            geoquad.write(plots(), tmp_path / "a.gpkg")
        assert not contents(tmp_path)

    def test_ctrl_c_inside_gdal_is_seen_at_the_next_batch(self, tmp_path, monkeypatch):
        unread = []

        class Interrupted:
            def __init__(self, arrays, table=pa.table):
                self.table = table(arrays)
                self.schema = self.table.schema

            def to_batches(self, size):
                # No Python runs in this iterator, so the signal waits as if it came within GDAL.
                unread.append(iter(self.table.to_batches(size) * 10))
                return chain(filter(None, starmap(_thread.interrupt_main, [()])), unread[0])

        monkeypatch.setattr(gdal_write.pa, "table", Interrupted)
        with pytest.raises(KeyboardInterrupt):
            geoquad.write(plots(), tmp_path / "a.gpkg")
        assert len(list(unread[0])) >= 8 and not contents(tmp_path)

    def test_a_whole_file_appears_only_on_success_and_keeps_its_mode(self, tmp_path):
        path = save(tmp_path / "a.html", "old")
        path.chmod(0o640)
        with pytest.raises(KeyboardInterrupt), atomic_file(path, overwrite=True) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt
        assert contents(tmp_path) == {"a.html": b"old"}
        with atomic_file(path, overwrite=True) as draft:
            draft.write_text("new")
        assert contents(tmp_path) == {"a.html": b"new"}
        assert stat.S_IMODE(path.stat().st_mode) == 0o640


class TestLimits:
    @staticmethod
    def nested(depth):
        value = "[" * depth + "]" * depth
        return f'{{"type":"Feature","geometry":null,"properties":{{"a":{value}}}}}'

    @pytest.mark.parametrize("suffix", ["geojson", "parquet"])
    def test_json_may_nest_200_levels(self, tmp_path, suffix):
        with warnings_allowed():
            geoquad.convert(save(tmp_path / "a.json", self.nested(200)), tmp_path / f"b.{suffix}")
        assert str(geoquad.read(tmp_path / f"b.{suffix}")["a"][0]).count("[") == 200

    @pytest.mark.parametrize("depth", [201, 1_000_000])
    def test_deeper_json_is_refused(self, tmp_path, depth):
        with pytest.raises(ReadError, match="limit of 200 levels"):
            geoquad.read(save(tmp_path / "a.json", self.nested(depth)))

    def test_collections_nest_only_so_far(self, tmp_path):
        text = '{"type":"GeometryCollection","geometries":[' * 31 + "]}" * 31
        with pytest.raises(ReadError, match="limit of 30 levels"):
            geoquad.read(save(tmp_path / "a.json", text))

    @pytest.mark.slow
    def test_an_archive_expands_only_so_far(self, tmp_path, monkeypatch):
        content = b" " * 2**26 + exactly(plot_features()).encode()
        packed = save(tmp_path / "a.geojson.gz", gzip.compress(content))
        assert len(geoquad.read(packed)) == 3
        monkeypatch.setattr(input_limits, "FREE_EXPANSION", 2**20)
        for path in (packed, zipped(tmp_path / "a.zip", {"a.geojson": content})):
            with pytest.raises(ReadError, match="250 times its size"):
                geoquad.read(path)

    def test_a_topology_expands_only_so_far(self, tmp_path):
        line = {"type": "LineString", "arcs": [0] * 5000}
        topology = {"type": "Topology", "arcs": [[[1, 2]] * 5000], "objects": {"a": line}}
        with pytest.raises(ReadError, match="past the limit"):
            geoquad.read(save(tmp_path / "a.json", topology))

    def test_a_property_for_each_feature_makes_no_vast_table(self, tmp_path):
        path = save(tmp_path / "a.json", [feature(None, {str(n): n}) for n in range(15_000)])
        with pytest.raises(TooLargeError, match="15,000 different properties"):
            geoquad.read(path)
        assert geoquad.read(path, columns=["7"])["7"].sum() == 7


def test_a_shapefile_in_another_case_is_not_replaced_where_case_is_ignored(tmp_path, monkeypatch):
    geoquad.write(plots(), tmp_path / "Roads.shp")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    stat = os.stat

    def ignoring_case(path, **options):
        name = os.fspath(path) if isinstance(path, os.PathLike) else path
        return stat(name.replace("roads.", "Roads.") if isinstance(name, str) else name, **options)

    monkeypatch.setattr(os, "stat", ignoring_case)
    with pytest.raises(geoquad.WriteError, match="--overwrite"):
        geoquad.write(plots()[:1], tmp_path / "roads.shp")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_new_output_is_drafted_in_a_folder_that_is_not_private(tmp_path):
    (tmp_path / "usual").mkdir()
    with geoquad.io.atomic_file(tmp_path / "a.txt") as draft:
        assert draft.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
        draft.write_text("")
