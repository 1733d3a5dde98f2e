import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from tests.tiled.conftest import scattered


def with_more(frame, *shapes):
    more = gpd.GeoDataFrame(
        {"number": -1}, range(len(shapes)), geometry=list(shapes), crs=frame.crs
    )
    return pd.concat([frame, more], ignore_index=True)


@pytest.mark.parametrize(
    "options",
    [{"touching": True}, {"keep": "largest"}, {"min_area": 2, "geometry": False, "id": "number"}],
)
def test_pairs_on_borders_and_with_a_feature_over_every_tile_come_once(agree, options):
    bow_tie = shapely.Polygon([(0, 0), (30, 30), (30, 0), (0, 30)])
    spike = shapely.Polygon([(20, 20), (24, 20), (24, 24), (20, 24), (20, 20), (-9, -9)])
    odd = shapely.box(-5, -5, 99, 99), None, bow_tie, spike, shapely.Point(7, 7)
    layer = with_more(scattered(300), *odd)
    if "id" in options:
        layer["number"] = np.arange(len(layer))[::-1]
    assert agree("overlaps", layer, **options)["tiles"] > 5
    agree("overlaps", layer, scattered(200, 1), **options)


def test_lines_and_points_meet_by_rounding_across_the_borders_of_tiles(agree):
    x, y = np.random.default_rng(0).uniform(1, 60, (2, 100))
    upright = shapely.linestrings(np.stack([np.c_[x, y], np.c_[x, y + 1]], axis=1))
    layer = gpd.GeoSeries([*upright, *shapely.points(y, x)])
    nudged = layer.transform(lambda xy: np.nextafter(xy, 0))
    assert agree("overlaps", layer, nudged)["rows"] == len(layer)
    assert agree("overlaps", nudged, layer, keep="largest")["rows"] == len(layer)


def test_rows_are_dealt_in_two_passes_where_tiles_are_many(agree):
    assert agree("overlaps", scattered(400), tile_size=6)["tiles"] > 64


@pytest.mark.parametrize("by", [None, "kind"])
def test_coverage_of_small_zones_lines_and_a_zone_over_every_tile(agree, by):
    line, vast = shapely.LineString([(0, 3), (40, 3), (61, 57)]), shapely.Point(30, 30).buffer(45)
    zones = with_more(scattered(200), vast, None, line).drop(columns="kind")
    agree("coverage", zones, scattered(300, 1), by=by)


def test_a_cut_zone_that_is_all_covered_has_a_share_of_exactly_one(agree, tmp_path):
    zones = with_more(scattered(300), shapely.Point(30, 30).buffer(45))
    agree("coverage", zones, with_more(scattered(5), shapely.box(-99, -99, 99, 99)))
    assert (pd.read_parquet(tmp_path / "out.parquet").covered_share == 1).all()


def test_features_meet_across_the_antimeridian(agree):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(176, 183, 200), rng.uniform(-5, 5, 200)
    x[::2] -= 360
    layer = gpd.GeoSeries(shapely.box(x, y, x + 1, y + 1), crs=4326)
    agree("overlaps", layer)
    agree("coverage", layer[:100], layer[100:])
    layer[0] = shapely.Polygon([(175, -6), (184, -4), (183, 6), (177, 5)])
    agree("coverage", layer[:100], layer[100:], tile_size=12)


def test_thousands_at_one_spot(agree):
    crowd = with_more(scattered(100), *[shapely.box(5, 5, 6, 6)] * 2000)
    assert agree("overlaps", crowd, keep="largest", columns=[])["candidates"] > 1_999_000
    assert agree("overlaps", crowd[:800], geometry=False, columns=[])["rows"] > 244_000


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
def test_files_give_the_rows_that_they_give_in_memory(agree, tmp_path, suffix):
    layer = scattered(9000 if suffix in ("gpkg", "fgb") else 200)
    geoquad.write(with_more(layer, None), tmp_path / f"in.{suffix}")
    agree("overlaps", tmp_path / f"in.{suffix}", tile_size=len(layer) // 3)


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
        ("overlaps", ["cambridge_parcels_2014"], {}),
        ("coverage", ["cambridge_parcels_2014", "cambridge_flood_500yr"], {}),
        ("coverage", ["cambridge_streets", "cambridge_zoning_overlays"], {}),
    ],
)
def test_real_layers_in_many_small_tiles(agree, shared, question, names, options):
    paths = [shared / "layers" / f"{name}.parquet" for name in names]
    assert agree(question, *paths, tile_size=500, **options)["tiles"] > 4
