"""`summarize`, and `apportion` by weights."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from tests import shapes
from tests.oracle import quietly, series


def grid(side, offset=0):
    x, y = np.mgrid[-21:35:side, -21:35:side].reshape(2, -1)
    return gpd.GeoSeries(shapely.box(x, y, x + side, y + side)).translate(offset, -offset)


def valued(kind, seed, offset=0):
    layer = shapes.layer(kind, seed, offset)
    n = np.arange(len(layer))
    return gpd.GeoDataFrame({"v": n + 1, "k": np.array(list("ab"))[n % 2]}, geometry=layer)


@pytest.mark.parametrize("offset", [0, 9_000_000])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind", [shapes.points, shapes.multipoints, shapes.lines, shapes.everything, shapes.areas]
)
def test_zones_that_tile_the_ground_conserve_everything(kind, seed, offset):
    features = valued(kind, seed, offset)
    table = geoquad.summarize(grid(2, offset), features, sum="v")
    once = features.geometry.map(shapely.union_all)
    assert table.v_sum.sum() == pytest.approx(features.v.sum())
    assert table.feature_area.sum() == pytest.approx(once.area.sum())
    assert table.feature_length.sum() == pytest.approx(features.length[once.area == 0].sum())
    if kind is shapes.points:
        assert table.feature_count.sum() == len(features)


@pytest.mark.parametrize("kind", [shapes.blobs, shapes.spikes, shapes.points])
def test_figures_match_brute_force(kind):
    zones, features = shapes.layer(shapes.blobs, 7), valued(kind, 1)
    features.loc[::5, "v"] = np.nan
    pieces = shapely.intersection(zones.to_numpy()[:, None], features.geometry.array)
    points = kind is shapes.points
    size = (~shapely.is_empty(pieces)).astype(float) if points else shapely.area(pieces)
    table = geoquad.summarize(zones, features, sum="v", mean="v", min="v", max="v")
    assert table.feature_count.tolist() == (size > 0).sum(axis=1).tolist()
    share, v = size / (1 if points else features.area.to_numpy()), features.v.to_numpy()
    inside = pd.DataFrame(np.where(size > 0, v, np.nan))
    with np.errstate(invalid="ignore"):
        mean = np.nansum(size * v, axis=1) / (size @ ~np.isnan(v))
    expected = [np.nansum(share * v, axis=1), mean, inside.min(axis=1), inside.max(axis=1)]
    np.testing.assert_allclose(table[["v_sum", "v_mean", "v_min", "v_max"]].T, expected, rtol=1e-7)


def test_a_border_belongs_to_the_earliest_zone_unless_it_is_inside_another():
    zones = series((2, 0, 4, 2), (0, 0, 2, 2), (1, 1.5, 3, 3))
    features = series("POINT (2 1)", "POINT (2 1.8)", "LINESTRING (1 0.5, 2 0.5, 2 2)")
    table = geoquad.summarize(zones, features)
    assert (table.feature_count.tolist(), table.feature_length.tolist()) == ([2, 1, 2], [1, 1, 0.5])


def test_classes_as_rows_or_columns():
    zones = series((0, 0, 2, 2), (5, 5, 6, 6), None).set_axis(list("xyz"))
    columns = {"k": ["b", "a", "b", None], "big": [1, 1, 2, 2], "v": [1, 2, 4, 8]}
    features = gpd.GeoDataFrame(columns, geometry=[shapely.Point(1, 1)] * 4)
    long = geoquad.summarize(zones, features, by=["k", "big"], sum="v", geometry=False)
    assert (long.index.tolist(), long.v_sum.tolist()) == (list("xxxxyz"), [2, 1, 4, 8, 0, 0])
    assert long.big.tolist() == [1, 1, 2, 2, pd.NA, pd.NA]
    wide = geoquad.summarize(zones, features, by="k", sum="v", wide=True, geometry=False)
    assert wide.index.equals(zones.index)
    assert wide.loc["x"].to_dict() == {
        **{"feature_count": 4, "feature_length": 0, "feature_area": 0, "v_sum": 15},
        **{"feature_count_a": 1, "feature_count_b": 2, "feature_count_missing": 1},
        **{"v_sum_a": 2, "v_sum_b": 5, "v_sum_missing": 8},
    }
    assert (
        geoquad.summarize(zones, features[:0], by="k", mean="v").v_mean.isna().tolist()
        == [True] * 3
    )
    assert geoquad.summarize(zones[:0], features, by="k").empty


def test_bad_input():
    zones, points = grid(8), valued(shapes.points, 0)
    with pytest.raises(geoquad.OptionError, match=r"'k' holds .* not numbers"):
        geoquad.summarize(zones, points, sum="k")
    with pytest.raises(geoquad.OptionError, match="no column 'w'"):
        geoquad.summarize(zones, points, mean="w")
    with pytest.raises(geoquad.OptionError, match="own column 'feature_count'"):
        geoquad.summarize(zones, points.assign(feature_count=1), by="feature_count")
    with pytest.raises(geoquad.GeometryError, match="polygons first"):
        geoquad.summarize(points, zones)
    for call in geoquad.coverage, lambda *two: geoquad.apportion(*two[::-1], extensive="v"):
        with pytest.raises(geoquad.GeometryError, match=r"summarize.*buffer"):
            call(zones, points)


def test_people_go_where_the_houses_are():
    towns = gpd.GeoDataFrame(
        {"n": [90, 8], "age": [30, 50]}, geometry=series((0, 0, 4, 1), (4, 0, 8, 1))
    )
    wards = series((0, 0, 2, 1), (2, 0, 5, 1), (5, 0, 8, 1))
    houses = gpd.GeoDataFrame({"floors": [1, 2]}, geometry=series((0, 0, 1, 1), (1, 0, 3, 1)))
    how = {"extensive": "n", "intensive": "age"}
    for weights, column, expected in [
        (houses, None, [60, 32, 6]),
        (houses.assign(floors=[7, 2]), "floors", [80, 12, 6]),
        (houses.set_geometry(houses.centroid), None, [90, 2, 6]),
        (houses.set_geometry(houses.centroid.translate(1)), "floors", [30, 62, 6]),
    ]:
        with pytest.warns(geoquad.GeoquadWarning, match=r"1 feature with no weight.*\(1\)"):
            table = geoquad.apportion(towns, wards, weights=weights, weight_column=column, **how)
        assert table.n.tolist() == pytest.approx(expected)
        assert table.age.tolist()[::2] == [30, 50]
    with pytest.raises(geoquad.OptionError, match="negative or missing in 1 feature"):
        geoquad.apportion(towns, wards, weights=houses.assign(f=[1, -1]), weight_column="f", **how)
    with pytest.raises(geoquad.GeometryError, match="all polygons, all lines or all points"):
        geoquad.apportion(
            towns, wards, weights=pd.concat([houses.boundary, houses.centroid]), **how
        )


def test_a_house_on_a_border_stays_with_its_own_source_whatever_the_order():
    towns = gpd.GeoDataFrame({"n": [100, 50]}, geometry=series((0, 0, 4, 4), (4, 0, 8, 4)))
    houses = gpd.GeoDataFrame(
        {"w": [1, 1, None]}, geometry=series("POINT (4 1)", "POINT (6 1)", None)
    )
    for targets in towns.geometry, towns.geometry[::-1]:
        table = geoquad.apportion(towns, targets, extensive="n", weights=houses, weight_column="w")
        assert table.n.sort_index().tolist() == [100, 50]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [shapes.points, shapes.multipoints, shapes.blobs, shapes.blocks])
def test_counts_are_conserved_under_any_weights(kind, seed):
    source, weights = valued(shapes.blobs, seed, 9e6), valued(kind, seed + 1, 9e6)
    for targets in grid(2, 9e6), pd.concat([grid(2, 9e6), grid(7, 9e6)]):
        for column in None, "v":
            table = quietly(
                geoquad.apportion,
                source,
                targets,
                extensive="v",
                weights=weights,
                weight_column=column,
            )
            assert table.v.sum() == pytest.approx(source.v.sum())


@pytest.mark.slow
def test_real_layers_are_conserved(real_layer, denver):
    parcels, streets = real_layer("cambridge_parcels_2014"), real_layer("cambridge_streets")
    for zones, features in (
        denver[::-1],
        (real_layer("fr_cantons"), real_layer("fr_communes")),
        (parcels, streets),
    ):
        west, south, east, north = features.total_bounds + np.array([-1, -1, 1, 1]) * 1e-3
        x, y = np.linspace(west, east, 31), np.linspace(south, north, 31)[:, None]
        cells = gpd.GeoSeries(shapely.box(x[:-1], y[:-1], x[1:], y[1:]).ravel(), crs=features.crs)
        features = (
            features[features.length > 0]
            if features.crs.is_projected
            else features[features.geometry.notna()]
        )
        table = quietly(geoquad.summarize, cells, features.assign(v=1), sum="v")
        assert table.v_sum.sum() == pytest.approx(len(features) - table.attrs["geoquad"]["skipped"])
        assert len(quietly(geoquad.summarize, zones, features)) == len(zones)
    blocks, precincts = denver
    table = quietly(
        geoquad.apportion, precincts.assign(v=1000), blocks, extensive="v", weights=blocks
    )
    assert table.v.sum() == pytest.approx(1000 * len(precincts))
