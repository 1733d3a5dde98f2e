import sqlite3
import uuid
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import shapely.affinity

import geoquad
from tests import calls
from tests.run.conftest import BOW_TIE
from tests.tiled.conftest import heard, scattered

BOTH = "places", "roads"


@pytest.fixture(autouse=True)
def short_heads(monkeypatch):
    """So that the command leaves even these small files to the workers."""
    monkeypatch.setattr("geoquad.layer.batches.HEAD_ROWS", 5)


def with_more(frame, *shapes):
    more = gpd.GeoDataFrame(
        {"number": -1}, range(len(shapes)), geometry=list(shapes), crs=frame.crs
    )
    return pd.concat([frame, more], ignore_index=True)


def hard(kind, seed):
    """With a crowd at one spot, a feature that spans every tile, one far off, and some faults."""
    x, y = calls.ORIGIN
    frame = getattr(calls, kind)(36, seed)
    far = shapely.affinity.translate(frame.geometry[0], 3000 * (-1) ** seed, 900)
    vast = {
        "plots": [shapely.Point(x + 250, y + 250).buffer(330, 3), BOW_TIE],
        "roads": [shapely.LineString([(x, y), (x + 500, y + 480), (x + 20, y + 500)])],
        "places": [shapely.MultiPoint([(x, y), (x + 500, y + 500)])],
    }
    shapes = [*frame.geometry, *[frame.geometry[1]] * 14, far, None, *vast[kind]]
    return calls.with_attributes(shapes, seed)


CASES = {
    "overlaps of one": ("overlaps", {"touching": True, "id": "code"}, "plots"),
    "largest of one": ("overlaps", {"keep": "largest"}, "plots"),
    "overlaps": ("overlaps", {"min_area": 9, "geometry": False}, "plots", "plots"),
    "largest": ("overlaps", {"keep": "largest"}, "roads", "plots"),
    "tolerance": ("overlaps", {"tolerance": 12}, "roads"),
    "near of one": ("near", {"distance": 150}, "places"),
    "nearest of one": ("near", {"k": 3}, "plots"),
    "nearest": ("near", {"k": 20}, "places", "roads"),
    "along": ("along", {"distance": 40}, "roads", "places"),
    "sjoin left": ("sjoin", {"how": "left"}, "plots", "places"),
    "sjoin right": ("sjoin", {"how": "right", "predicate": "dwithin", "distance": "30m"}, *BOTH),
    "sjoin_nearest": ("sjoin_nearest", {"distance_col": "m", "how": "right"}, *BOTH),
    "clip": ("clip", {"keep_geom_type": True}, "roads", "plots"),
    "identity": ("overlay", {"how": "identity"}, "plots", "plots"),
    "coverage": ("coverage", {"by": "use"}, "plots", "plots"),
    "summarize": ("summarize", {"by": "use", "mean": "rate", "wide": True}, "plots", "roads"),
    "apportion": ("apportion", {"extensive": "people", "intensive": "rate"}, "plots", "plots"),
    "buffer": ("buffer", {"distance": "people", "resolution": 2}, "places"),
    "dissolve": ("dissolve", {"by": "use", "aggfunc": {"t": "median", "code": "last"}}, "plots"),
    "resolve": ("resolve", {"priority": "smaller"}, "plots"),
    "check": ("check", {"gaps": False, "columns": ["floors"]}, "plots"),
}


def saved(tmp_path, frames):
    paths = [tmp_path / f"{name}.parquet" for name in "ab"[: len(frames)]]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_parquet(path, row_group_size=10)
    return paths


def test_every_question_has_a_case():
    assert {case[0] for case in CASES.values()} == set(geoquad.tiled.__all__)


@pytest.mark.parametrize("name", CASES)
def test_each_question_in_tiles_from_files_to_a_folder(agree, tmp_path, name):
    question, options, *kinds = CASES[name]
    paths = saved(tmp_path, [hard(kind, seed) for seed, kind in enumerate(kinds)])
    notes = agree(question, *paths, tile_size=12, output="out/", **options)
    assert notes["rows"] and (notes["tiles"] > 3 or question == "dissolve")


@pytest.mark.parametrize("held", [0, 1])
@pytest.mark.parametrize("name", ["overlaps", "nearest", "sjoin left", "coverage", "apportion"])
def test_a_source_that_fits_is_held_and_the_other_is_not_shuffled(
    agree, tmp_path, caplog, name, held
):
    question, options, *kinds = CASES[name]
    frames = [hard(kind, seed) for seed, kind in enumerate(kinds)]
    frames[held] = frames[held][-20:].to_crs(4326)
    with caplog.at_level("DEBUG", "geoquad"):
        agree(question, *saved(tmp_path, frames), tile_size=20, **options)
    # Where the held features need all their partners at once, those partners are sorted.
    assert ("tiling" in caplog.text) == (held == 0 and name != "overlaps")


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_nearest_may_lie_across_the_antimeridian(agree, crs):
    x, y = np.random.default_rng(0).uniform([[-180], [-70]], [[180], [70]], (2, 90))
    places = gpd.GeoSeries.from_xy([*x, 179.9, -179.9], [*y, 5, 5], crs=4326).to_crs(crs)
    agree("near", places, k=2, tile_size=12)


def test_lines_run_along_each_other_across_the_antimeridian(agree):
    x, y = np.repeat([179.99999, -179.99999], 20), np.tile(np.arange(20), 2)
    lines = shapely.linestrings(np.stack([np.c_[x, y], np.c_[x, y + 0.01]], axis=1))
    layer = gpd.GeoSeries(lines, crs=4326)
    assert agree("overlaps", layer, tolerance=3, tile_size=12)["rows"] == 20


def test_a_border_between_zones_of_two_tiles_counts_once(agree):
    zones = gpd.GeoSeries(shapely.box(np.arange(40), 0, np.arange(40) + 1, 1))
    agree("summarize", zones, gpd.GeoSeries.from_xy(np.arange(9) * 5, [0.5] * 9), tile_size=10)


def test_several_covers(agree):
    covers = {"a": scattered(60, 1), "b": scattered(20, 2)}
    agree("coverage", scattered(60), covers, tile_size=25)


def test_lines_and_points_meet_by_rounding_across_the_borders_of_tiles(agree):
    x, y = np.random.default_rng(0).uniform(1, 60, (2, 100))
    upright = shapely.linestrings(np.stack([np.c_[x, y], np.c_[x, y + 1]], axis=1))
    layer = gpd.GeoSeries([*upright, *shapely.points(y, x)])
    nudged = layer.transform(lambda xy: np.nextafter(xy, 0))
    assert agree("overlaps", layer, nudged)["rows"] == len(layer)
    assert agree("overlaps", nudged, layer, keep="largest")["rows"] == len(layer)


def test_rows_are_shuffled_in_several_passes_where_tiles_are_many(agree, monkeypatch, caplog):
    monkeypatch.setattr("geoquad.tiled.shuffle.FAN", 3)
    with caplog.at_level("DEBUG", "geoquad"):
        agree("overlaps", scattered(120), tile_size=15, touching=True)
    assert caplog.text.count("tiling") > 2


def test_coverage_of_small_zones_lines_and_a_zone_over_every_tile(agree):
    line, vast = shapely.LineString([(0, 3), (40, 3), (61, 57)]), shapely.Point(30, 30).buffer(45)
    zones = with_more(scattered(200), vast, None, line).drop(columns="kind")
    agree("coverage", zones, scattered(300, 1), by="kind", tile_size=60)


def test_a_cut_zone_that_is_all_covered_has_a_share_of_exactly_one(agree, tmp_path):
    zones = with_more(scattered(1)[:0], shapely.Point(30, 30).buffer(45))
    agree("coverage", zones, with_more(scattered(200), shapely.box(-99, -99, 99, 99)))
    assert (pd.read_parquet(tmp_path / "out.parquet").covered_share == 1).all()


def test_features_meet_across_the_antimeridian(agree):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(176, 183, 100), rng.uniform(-5, 5, 100)
    x[::2] -= 360
    layer = gpd.GeoSeries(shapely.box(x, y, x + 1, y + 1), crs=4326)
    agree("overlaps", layer)
    layer[0] = shapely.Polygon([(175, -6), (184, -4), (183, 6), (177, 5)])
    agree("coverage", layer[:40], layer[40:], tile_size=20)


def test_a_thousand_at_one_spot(agree):
    crowd = with_more(scattered(100), *[shapely.box(5, 5, 6, 6)] * 1000)
    notes = agree("overlaps", crowd, keep="largest", columns=[], tile_size=None)
    assert notes["tiles"] > 2  # one tile, in blocks
    assert agree("overlaps", crowd, crowd, keep="largest", columns=[], tile_size=None)["tiles"] > 1


def test_empty_layers_and_empty_results_keep_their_columns(agree):
    layer = scattered(50)
    assert agree("overlaps", layer[:0])["rows"] == 0
    assert agree("overlaps", layer, layer.translate(900, 0))["rows"] == 0
    assert agree("coverage", layer, layer[:0], by="number", columns=["kind"])["rows"] == 50
    assert agree("coverage", layer[:0], layer)["rows"] == 0


def test_labels_and_types_do_not_depend_on_the_tile(agree):
    layer = scattered(150).set_axis([f"plot {k}" for k in range(150)])
    layer["rare"] = pd.array([2**53 + 1] + [None] * 149, "Int64")
    layer["seen"] = pd.Timestamp("2020-01-01", tz="Europe/Paris")
    layer["tags"] = [["a"], ["b", "c"], None] * 50
    agree("overlaps", layer, scattered(90, 1).to_crs(4326))
    agree("coverage", layer, scattered(90, 1))


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["low", "mid", "high"], pd.Index(["low", "mid", "high"], object), True),
        pd.cut([1, 10, 150], [0, 5, 20, 200]),
        pd.IntervalIndex.from_breaks([0, 5, 20, 200]).array,
        pd.period_range("2020-01", periods=3, freq="M").array,
    ],
    ids=["grades", "bins", "intervals", "periods"],
)
def test_values_that_are_written_as_text_sort_and_compare_as_themselves(agree, values):
    layer, few = (scattered(n).assign(key=values.take(np.arange(n)[::-1] % 3)) for n in (60, 9))
    agree("resolve", layer, priority="key")
    assert agree("sjoin", layer, few, on_attribute="key")["rows"]


@pytest.mark.filterwarnings("ignore:.*JSON text")
def test_objects_of_a_held_frame_equal_those_in_tiles(client, tmp_path):
    layer = scattered(60).assign(key=[uuid.UUID(int=k) for k in range(60)])
    how = {"output": tmp_path / "out.parquet", "client": client, "tile_size": 40}
    assert geoquad.tiled.sjoin(layer, layer[:9], on_attribute="key", **how)["rows"] == 9


def test_columns_that_no_row_takes_stay_behind(agree):
    layer = scattered(60)
    agree("summarize", scattered(9), layer.assign(middle=layer.centroid), sum="number")


def test_mixed_values_are_stored_as_json_and_come_back(client, tmp_path):
    layer, path = scattered(3).assign(tags=[["a"], {"b": 1}, 7]), tmp_path / "out.parquet"
    with pytest.warns(geoquad.GeoquadWarning, match="JSON text in 1 column"):
        geoquad.tiled.coverage(layer, layer, output=path, client=client)
    assert geoquad.read(path).sort_values("number").tags.tolist() == [["a"], {"b": 1}, 7]


def test_a_categorical_column_can_name_classes(client, tmp_path):
    zones, cover = scattered(90)[["geometry"]], scattered(90, 1).astype({"kind": "category"})
    path = tmp_path / "out.parquet"
    geoquad.tiled.coverage(zones, cover, by="kind", output=path, client=client, tile_size=40)
    tables = pd.read_parquet(path), geoquad.coverage(zones, cover, by="kind")
    found, expected = (dict(table.groupby("kind").covered_area.sum()) for table in tables)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "zip", "geojson"])
def test_workers_read_the_formats_that_can_be_split(agree, tmp_path, monkeypatch, capsys, suffix):
    layer, path = with_more(scattered(120), None), tmp_path / f"in.{suffix}"
    layer["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(layer)), "h")
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 25)
    heard(geoquad.write, layer, path)
    if suffix == "gpkg":  # its ids then have a gap
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DELETE FROM 'in' WHERE fid = 7")
    source = geoquad.scan(path, where="number <> 70", bbox=geoquad.read(path).total_bounds)
    agree("sjoin", source, scattered(9, 1), tile_size=20, progress=True)
    assert ("converting" in capsys.readouterr().err) == (suffix in ("zip", "geojson"))


def test_the_command_reads_for_workers_that_cannot_see_the_source(
    agree, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("geoquad.tiled.cluster.Cluster.sees", lambda self, paths: False)
    agree("overlaps", *saved(tmp_path, [scattered(60)]), progress=True)
    assert "converting" in capsys.readouterr().err


def test_a_folder_is_one_layer_with_the_widest_types_and_one_warning(client, agree, tmp_path):
    layer, folder = scattered(200), tmp_path / "parts"
    folder.mkdir()
    layer[:120].astype({"number": "int16"}).to_parquet(
        folder / "a.parquet", geometry_encoding="geoarrow"
    )
    layer[120:].to_parquet(folder / "b.parquet", write_covering_bbox=True)
    agree("overlaps", folder, whole=[layer])

    layer.loc[[3, 150], "geometry"] = shapely.Polygon([(0, 0), (3, 3), (3, 0), (0, 3)])
    layer[:120].to_parquet(folder / "a.parquet")
    layer[120:].to_parquet(folder / "b.parquet")
    with pytest.warns(geoquad.GeoquadWarning, match=r"2 invalid features \(3, 150\)") as caught:
        geoquad.tiled.overlaps(folder, output=tmp_path / "two.parquet", client=client)
    assert len(caught) == 1

    layer[120:].set_crs(None, allow_override=True).to_parquet(folder / "b.parquet")
    with (
        pytest.warns(geoquad.GeoquadWarning, match="names no CRS"),
        pytest.raises(geoquad.CRSError, match=r"b\.parquet: no CRS"),
    ):
        geoquad.tiled.overlaps(folder, output=tmp_path / "three.parquet", client=client)


@pytest.mark.parametrize(
    ("question", "names", "options"),
    [
        ("overlaps", ["cambridge_parcels_2014", "cambridge_parcels_2013"], {"keep": "largest"}),
        ("coverage", ["cambridge_parcels_2014", "cambridge_flood_500yr"], {}),
        ("coverage", ["cambridge_streets", "cambridge_zoning_overlays"], {}),
    ],
)
def test_real_layers_in_tiles(agree, shared, question, names, options):
    paths = [shared / "layers" / f"{name}.parquet" for name in names]
    assert agree(question, *paths, tile_size=2500, columns=[], **options)["tiles"] > 1


@pytest.mark.parametrize("tile_size", [12, 45])
def test_clip_counts_the_faults_that_lie_near_the_other_source_and_each_once(agree, tile_size):
    def bow_tie(x, size):
        return shapely.Polygon([(x, 0), (x + size, size), (x + size, 0), (x, size)])

    flat = shapely.Polygon([(1, 1), (9, 9), (5, 5)])
    first = with_more(scattered(50), bow_tie(0, 9), bow_tie(900, 9), None)
    mask = with_more(scattered(30, 1), bow_tie(0, 30), bow_tie(-900, 9), flat)
    notes = agree("clip", first, mask, tile_size=tile_size)
    assert (notes["repaired"], notes["skipped"], notes["features"]) == (2, 1, 86)
