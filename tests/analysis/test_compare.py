"""`compare` and `match`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from tests import shapes
from tests.oracle import quietly, series

MIRROR = {"split": "merged", "merged": "split", "added": "removed", "removed": "added"}


def rows(table, first="left_id", second="right_id"):
    ids = table[[first, second]].fillna(-1).to_numpy().tolist()
    return sorted((*pair, change) for pair, change in zip(ids, table.change, strict=True))


def assert_laws(old, new):
    table, back = quietly(geoquad.compare, old, new), quietly(geoquad.compare, new, old)
    assert (set(table.left_id.dropna()), set(table.right_id.dropna())) == (
        set(old.index),
        set(new.index),
    )
    assert rows(table) == rows(
        back.assign(change=back.change.replace(MIRROR)), "right_id", "left_id"
    )
    same = quietly(geoquad.compare, old, old.to_crs(3035).to_crs(old.crs))
    assert rows(same) == [(k, k, "unchanged") for k in old.index]


def placed(layer, crs):
    return layer.scale(10, 10, origin=(0, 0)).translate(5e5, 5e6).set_crs(32632).to_crs(crs)


@pytest.mark.parametrize("crs", [32632, 4326])
def test_each_kind_of_change(crs):
    old = [
        (0, 0, 1, 1),
        (2, 0, 3, 1),
        (4, 0, 6, 1),
        (7, 0, 8, 1),
        (8, 0, 9, 1),
        (10, 0, 11, 1),
        (11, 0, 12, 1),
        (13, 0, 14, 1),
    ]
    new = [
        (0, 0, 1.008, 1),
        (2, 0, 3.012, 1),
        (4, 0, 5, 1),
        (5, 0, 6, 1),
        (7, 0, 9, 1),
        (10, 0, 11.5, 1),
        (11.5, 0, 12, 1),
        (13.992, 0, 15, 1),
    ]
    table = geoquad.compare(*(placed(series(*x), crs) for x in (old, new)))
    assert rows(table) == [
        *(
            (-1, 7, "added"),
            (0, 0, "unchanged"),
            (1, 1, "reshaped"),
            (2, 2, "split"),
            (2, 3, "split"),
        ),
        *((3, 4, "merged"), (4, 4, "merged"), (5, 5, "regrouped"), (6, 5, "regrouped")),
        *((6, 6, "regrouped"), (7, -1, "removed")),
    ]
    assert table.group.tolist() == [0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6]
    np.testing.assert_allclose(table.overlap_area, [100] * 7 + [50, 50, 0, 0], rtol=2e-3)
    np.testing.assert_allclose(table.iou[2:6], 0.5, rtol=1e-5)
    assert table.geometry.notna().all()


def test_an_edition_that_has_drifted_is_warned_of():
    x = np.arange(150) * 20
    old = gpd.GeoSeries(shapely.box(x, 0, x + 20, 20))
    with pytest.warns(geoquad.GeoquadWarning, match="150 features are regrouped.*--tolerance"):
        geoquad.compare(old, old.translate(0.3))
    assert (geoquad.compare(old, old.translate(0.3), tolerance=0.5).change == "unchanged").all()


def test_a_small_notch_counts_though_a_hairline_joins_it():
    old = shapely.box(0, 0, 100, 100)
    new = shapely.box(0, 0, 99.999, 100) - shapely.box(99, 50, 100, 51)
    assert geoquad.compare(series(old), series(new)).change.tolist() == ["reshaped"]
    assert geoquad.compare(series(old), series(new), tolerance=1.1).change.tolist() == ["unchanged"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", shapes.POLYGONS)
def test_every_feature_appears_and_swapping_mirrors(kind, seed):
    old, other = (placed(shapes.layer(kind, seed + k), 4326) for k in (0, 1))
    old = pd.concat([old, series(None, crs=4326)], ignore_index=True)
    assert_laws(old, pd.concat([old[:5], other[:4]], ignore_index=True))


def test_a_new_feature_far_away_in_another_crs_is_added():
    old = placed(series((0, 0, 1, 1)), 32632)
    new = pd.concat([old, old.translate(0, 9e5)], ignore_index=True).to_crs(4326)
    assert geoquad.compare(old, new).change.tolist() == ["unchanged", "added"]
    assert geoquad.match(old, new).status.tolist() == ["matched", "extra"]
    assert geoquad.compare(old[:0], new).change.tolist() == ["added"] * 2
    assert geoquad.match(old, new[:0]).attrs["f1"] == 0


@pytest.mark.slow
def test_real_editions(real_layer, denver):
    assert_laws(real_layer("cambridge_parcels_2013"), real_layer("cambridge_parcels_2014"))
    assert_laws(real_layer("fr_communes")[:4000], real_layer("fr_cantons"))
    assert_laws(*denver[::-1])


@pytest.mark.parametrize("score", [None, "score"])
@pytest.mark.parametrize("seed", range(4))
def test_match_is_the_greedy_one(seed, score):
    rng = np.random.default_rng(seed)
    truth, found = (
        gpd.GeoDataFrame(
            {"image": rng.integers(0, 2, 60), "score": rng.random(60)},
            geometry=shapely.buffer(shapely.points(9e6 + 4 * rng.random((60, 2))), 1),
        )
        for _ in range(2)
    )
    a, b = truth.geometry.to_numpy()[:, None], found.geometry.to_numpy()
    iou = shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))
    iou *= truth.image.to_numpy()[:, None] == found.image.to_numpy()
    expected = []
    while iou.max() > 0.4:
        rank = iou + 1e6 * found.score.to_numpy() * (iou > 0.4) if score else iou
        expected.append([int(k) for k in np.unravel_index(rank.argmax(), iou.shape)])
        iou[expected[-1][0]] = iou[:, expected[-1][1]] = 0
    table = geoquad.match(truth, found, min_iou=0.4, on="image", score=score)
    assert table[table.status == "matched"][["left_id", "right_id"]].to_numpy().tolist() == sorted(
        expected
    )
    assert len(table) == 120 - len(expected)
    assert table.attrs["geoquad"]["precision"] == table.attrs["recall"] == len(expected) / 60


def test_an_iou_must_pass_the_minimum():
    assert geoquad.match(series((0, 0, 2, 1)), series((0, 0, 1, 1))).status.tolist() == [
        "missed",
        "extra",
    ]


def test_the_published_counts_of_spacenet(shared):
    folder, how = (
        shared / "suites" / "spacenet",
        {"geometry_column": "PolygonWKT_Pix", "crs": False},
    )
    truth, found = (geoquad.read(folder / f"SN2_sample_{x}.csv", **how) for x in ("truth", "preds"))
    truth, found = truth[truth.area >= 20], found[found.area > 20]
    published = pd.read_csv(folder / "SN2_test_results_full.csv", index_col="imageID")
    for score in None, "Confidence":
        table = quietly(geoquad.match, truth, found, on="ImageId", score=score)
        counts = pd.crosstab(table.ImageId_left.fillna(table.ImageId_right), table.status)
        counts = counts.reindex(published.index, fill_value=0)[["matched", "missed", "extra"]]
        assert (
            counts.to_numpy().tolist()
            == published[["TruePos", "FalseNeg", "FalsePos"]].to_numpy().tolist()
        )


def test_bad_input():
    layer = gpd.GeoDataFrame({"name": ["a"], "n": [np.nan]}, geometry=series((0, 0, 1, 1)))
    for options, words in [
        *(({"min_iou": 50}, "share from 0"), ({"on": "nome"}, "no column 'nome'")),
        *(({"score": "name"}, "not numbers"), ({"score": "n"}, "missing in 1 feature")),
    ]:
        with pytest.raises(geoquad.OptionError, match=words):
            geoquad.match(layer, layer, **options)
    with pytest.raises(geoquad.OptionError, match="numbers in one source and text"):
        geoquad.match(layer, layer.assign(name=1), on="name")
    with pytest.raises(geoquad.GeometryError, match="compare needs polygons"):
        geoquad.compare(layer, layer.centroid)


def test_a_blunt_triangle_that_a_circle_of_the_tolerance_fits_in_is_a_change():
    """GEOS's buffer would erase its core."""
    blunt = shapely.Polygon(
        [(41.6, 18.5), (38.1, 19), (21.2, 46.6), (20.7, 50.4), (58.4, 104.6), (60.5, 104.4)]
    )
    plot = shapely.box(0, 0, 200, 200)
    assert shapely.maximum_inscribed_circle(blunt).length > 11
    table = geoquad.compare(gpd.GeoSeries([plot]), gpd.GeoSeries([plot - blunt]), tolerance=20)
    assert table.change.tolist() == ["reshaped"]
