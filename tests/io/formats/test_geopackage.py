import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

import geoquad
from geoquad.io.formats import geopackage
from geoquad.io.split import split_scan
from tests.io.samples import plots, warnings_allowed


def wells(count, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapely.points(range(count), 0), crs=4326)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_file_that_is_open_elsewhere_survives(tmp_path, monkeypatch, journal):
    monkeypatch.setattr(geopackage, "PATIENCE", 0.05)
    wells(50).to_file(path := tmp_path / "a.gpkg", layer="old")
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute(f"PRAGMA journal_mode = {journal}")
        other.execute("SELECT count(*) FROM old").fetchall()
        if journal == "wal":
            with pytest.raises(geoquad.WriteError, match="another program has it open"):
                geoquad.write(wells(1), path, layer="new")
        else:
            geoquad.write(wells(1), path, layer="new")
        other.execute("UPDATE gpkg_contents SET description = 'edited'")
    with closing(sqlite3.connect(path)) as after:
        assert after.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        notes = after.execute("SELECT description FROM gpkg_contents").fetchall()
    assert notes == [("edited",)] * (1 if journal == "wal" else 2)
    assert len(geoquad.read(path, layer="old")) == 50


@pytest.mark.parametrize("ids", [[3, 7, 20], [1, 2, 3]])
def test_row_ids_stay_row_ids_through_convert(tmp_path, ids):
    wells(3, fid=ids, depth=[5, 6, 7]).to_file(tmp_path / "a.gpkg")
    geoquad.convert(tmp_path / "a.gpkg", tmp_path / "b.gpkg")
    copy = pyogrio.read_dataframe(tmp_path / "b.gpkg", fid_as_index=True)
    assert (copy.index.tolist(), list(copy.columns)) == (ids, ["depth", "geometry"])
    assert geoquad.read(tmp_path / "b.gpkg").equals(geoquad.read(tmp_path / "a.gpkg"))


@pytest.mark.parametrize(
    ("path", "address"),
    [(r"\\server\share\a b.gpkg", "//server/share/a%20b.gpkg"), (r"C:\a#.gpkg", "/C:/a%23.gpkg")],
)
def test_a_windows_path_gives_sqlite_no_host(path, address):
    assert geopackage._address(PureWindowsPath(path)) == f"file://{address}?immutable=1"


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_time_has_a_zone_only_if_it_was_stored_with_one(tmp_path, zone):
    times = pd.to_datetime(["2024-01-31 23:30", None, "2024-07-01 12:00"]).tz_localize(zone)
    plots().assign(t=times).to_file(tmp_path / "a.gpkg")
    assert pd.DatetimeIndex(geoquad.read(tmp_path / "a.gpkg").t).equals(times.as_unit("ms"))


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("made", "layer"),
    [("TABLE owners", "Owners"), ("TABLE layer_gpkg_x", "gpkg_x")],
)
def test_any_table_is_in_the_way(tmp_path, made, layer):
    wells(1).to_file(path := tmp_path / "a.gpkg")
    sql(path, f"CREATE {made} AS SELECT 'mine' AS name")
    before = path.read_bytes()
    with pytest.raises(geoquad.WriteError, match=r"exists\. Use --overwrite"):
        geoquad.write(wells(2), path, layer=layer)
    assert path.read_bytes() == before


@pytest.mark.parametrize("made", ["VIEW v AS SELECT fid FROM a", "INDEX v ON a (fid)"])
def test_a_view_or_an_index_is_never_replaced(tmp_path, made):
    wells(1).to_file(path := tmp_path / "a.gpkg")
    sql(path, f"CREATE {made}")
    with pytest.raises(geoquad.WriteError, match="another name"):
        geoquad.write(wells(2), path, layer="V", overwrite=True)


def test_overwrite_replaces_a_table_made_with_sql(tmp_path):
    wells(1).to_file(path := tmp_path / "a.gpkg")
    sql(path, "CREATE TABLE owners (name TEXT); INSERT INTO owners VALUES ('mine')")
    geoquad.write(wells(2), path, layer="owners", overwrite=True)
    assert [len(gpd.read_file(path, layer=name)) for name in ("a", "owners")] == [1, 2]


def test_overwrite_with_no_layer_named_leaves_nothing_of_the_only_one(tmp_path):
    people = wells(500, name=["a"] * 500, owner=["ALICE" * 20] * 500)
    people.to_file(path := tmp_path / "public.gpkg", layer="parcels")
    sql(path, "CREATE TABLE layer_styles (style TEXT)")
    geoquad.convert(people[:2], path, columns=["name"], overwrite=True)
    assert sorted(pyogrio.list_layers(path)[:, 0]) == ["layer_styles", "parcels"]
    assert gpd.read_file(path, layer="parcels").name.tolist() == ["a", "a"]
    assert b"ALICE" not in path.read_bytes()


def test_overwrite_with_no_layer_named_asks_which_of_several(tmp_path):
    for name in "parcels", "roads":
        wells(1).to_file(path := tmp_path / "a.gpkg", layer=name)
    with pytest.raises(geoquad.WriteError, match=r"2 layers: parcels, roads.*--to-layer"):
        geoquad.convert(wells(2), path, overwrite=True)
    geoquad.convert(wells(2), path, overwrite=True, to_layer="roads")
    assert [len(gpd.read_file(path, layer=name)) for name in ("parcels", "roads")] == [1, 2]


def test_a_file_that_gdal_would_start_afresh_keeps_its_tables(tmp_path):
    sql(
        path := tmp_path / "a.gpkg",
        "CREATE TABLE gpkg_contents (table_name); CREATE TABLE tiles AS SELECT 'mine' AS tile",
    )
    before = path.read_bytes()
    with warnings_allowed(), pytest.raises(geoquad.WriteError, match="tiles in it would be lost"):
        geoquad.write(wells(1), path, layer="wells")
    assert path.read_bytes() == before


@pytest.mark.parametrize("stored", [4, 9, 20])
def test_a_stale_count_of_rows_neither_loses_rows_nor_makes_them_up(tmp_path, stored):
    wells(9, depth=range(9)).to_file(path := tmp_path / "a.gpkg", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM a WHERE depth = 2")
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [stored])
    before, depths = path.read_bytes(), [0, 1, 3, 4, 5, 6, 7, 8]
    assert geoquad.read(path).depth.tolist() == depths
    spans = split_scan(geoquad.scan(path), 3, 2**20)
    found = [x.columns["depth"].values.to_pylist() for span in spans for x in span.batches(None)]
    assert found == [depths[:3], depths[3:6], depths[6:]] and path.read_bytes() == before


def test_one_of_only_rasters_is_not_called_damaged(tmp_path):
    wells(1).to_file(path := tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_contents SET data_type = 'tiles'")
    with pytest.raises(geoquad.ReadError, match="only rasters"):
        geoquad.read(path)
