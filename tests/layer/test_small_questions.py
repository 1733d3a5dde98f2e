"""One row against a prepared layer: what is spared, and that the answer is the same."""

import threading

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad import _threads
from geoquad.layer import validate

CALLS = {
    "sjoin": geoquad.sjoin,
    "overlaps": geoquad.overlaps,
    "sjoin_nearest": lambda a, b: geoquad.sjoin_nearest(a, b, distance_col="metres"),
    "nearest": lambda a, b: geoquad.near(a, b, k=2),
    "within": lambda a, b: geoquad.near(a, b, distance=150),
}


def blocks(crs):
    x, y = np.mgrid[:20, :20].reshape(2, -1) * 100.0 + [[500_000], [5_500_000]]
    shapes = shapely.box(x, y, x + 90, y + 90)
    return gpd.GeoDataFrame({"n": np.arange(400)}, geometry=shapes, crs=32633).to_crs(crs)


@pytest.fixture
def started(monkeypatch):
    """The threads that start, where 400 squares are a large layer."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(_threads, "BRIEF_RUN", 1000)
    monkeypatch.setattr(threading.Thread, "start", lambda x: (threads.append(x), start(x)))
    return threads


@pytest.mark.parametrize("crs", [32633, 4326])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_one_row_starts_no_thread_and_gets_the_answer_that_a_frame_gives(call, crs, started):
    frame = blocks(crs)
    layer, spot = geoquad.prepare(frame), shapely.Point(500_530, 5_500_720)
    for shape in spot, spot.buffer(80):
        row = gpd.GeoSeries([shape], crs=32633).to_crs(crs)
        started.clear()
        found = call(row, layer)
        assert len(found) and not started
        assert_geodataframe_equal(found, call(row, frame), check_less_precise=False)
        assert started


def test_a_prepared_layer_with_a_vast_feature_still_lets_ctrl_c_through(started):
    disc = shapely.Point(0, 0).buffer(9, quad_segs=300)
    layer = geoquad.prepare([disc])
    started.clear()
    assert len(geoquad.overlaps(shapely.box(8, 0, 10, 1), layer)) == 1 and started


def test_each_question_is_measured_as_its_own_extent_requires():
    layer = geoquad.prepare(blocks(32633))
    for x, measure in (500_500, "planar"), (1_200_000, "ellipsoid"), (500_600, "planar"):
        row = gpd.GeoSeries.from_xy([x], [5_500_500], crs=32633)
        assert geoquad.near(row, layer, k=1).attrs["geoquad"]["measure"] == measure


def test_a_change_to_one_result_reaches_no_later_one():
    layer, spot = geoquad.prepare([shapely.box(0, 0, 2, 2)]), shapely.Point(1, 1)
    first = geoquad.overlaps(spot, layer)
    first.loc[0, "relation"] = "changed"
    assert geoquad.overlaps(spot, layer).relation.tolist() == ["within"]


class Sites(gpd.GeoDataFrame):
    pass


@pytest.mark.parametrize("kind", [gpd.GeoDataFrame, Sites])
def test_a_join_keeps_its_class_its_active_geometry_and_each_type_of_text(kind):
    texts = {x: pd.Series(["a"], dtype=x) for x in ("object", "string[python]", "string[pyarrow]")}
    row = kind({**texts, "site": [shapely.Point(1, 1)]}, geometry="site", crs=32633)
    found = geoquad.sjoin(row, geoquad.prepare([shapely.box(0, 0, 2, 2)], crs=32633))
    assert type(found) is kind and found.geometry.name == "site" and found.crs == 32633
    assert found.dtypes[:4].tolist() == row.dtypes.tolist()


def scattered(crs):
    """Blocks, and far from them a bow tie, a line, and a square off the map of their zone."""
    far = ["POLYGON((30 50,31 51,31 50,30 51,30 50))", "LINESTRING(30 40,30.1 40)"]
    far = [*shapely.from_wkt(far), shapely.box(104.9, 0, 105, 0.1)]
    far = gpd.GeoDataFrame({"n": [400, 401, 402]}, geometry=far, crs=4326)
    return pd.concat([blocks(4326), far], ignore_index=True).to_crs(crs)


@pytest.fixture
def reprojections(monkeypatch):
    calls, real = [], validate.reproject_layer
    monkeypatch.setattr(validate, "reproject_layer", lambda *x: calls.append(x) or real(*x))
    return calls


@pytest.mark.filterwarnings("ignore:.*repaired 1")
@pytest.mark.parametrize(("own", "asked"), [(3857, 4326), (4326, 32633)])
@pytest.mark.parametrize("name", [*CALLS, "summarize"])
def test_rows_in_another_crs_reproject_a_prepared_layer_once(name, own, asked, reprojections):
    call = CALLS.get(name, geoquad.summarize)
    frame = scattered(own)[: 402 if name in ("nearest", "sjoin_nearest") else None]
    layer = geoquad.prepare(frame)
    discs = gpd.GeoSeries.from_xy([500_530, 501_210], [5_500_720] * 2, crs=32633).buffer(80)
    rows = [discs[k : k + 1].to_crs(asked) for k in range(2)]
    answers = [call(row, layer) for row in rows]
    assert len(reprojections) == 1
    for row, found in zip(rows, answers, strict=True):
        expected = call(row, frame)
        assert len(found) and found.to_wkb().equals(expected.to_wkb())
        assert found.attrs == expected.attrs


@pytest.mark.filterwarnings("ignore:.*repaired 1")
def test_each_of_several_prepared_covers_is_reprojected_once(reprojections):
    covers = {"all": geoquad.prepare(scattered(4326)[:401]), "few": geoquad.prepare(blocks(4326))}
    for k in range(3):
        table = geoquad.coverage(blocks(32633)[9 * k : 9 * k + 1], covers)
        assert table.filter(like="share").iloc[0].tolist() == pytest.approx([1, 1, 1], abs=1e-4)
        assert table.attrs["geoquad"]["repaired"] == 0
    assert len(reprojections) == 2


@pytest.mark.filterwarnings("ignore:.*repaired 1")
def test_a_prepared_feature_off_the_map_is_refused_only_where_it_matters():
    layer, row = geoquad.prepare(scattered(4326)), blocks(32633)[:1]
    assert geoquad.overlaps(row, layer).right_id.tolist() == [0]
    assert geoquad.near(row, layer, k=1).right_id.tolist() == [0]
    with pytest.raises(geoquad.CRSError, match="402"):
        geoquad.near(row, layer, k=403)


def test_rows_that_each_have_their_own_projection_fill_no_memory():
    layer, sizes = geoquad.prepare(blocks(4326)), []
    for k in range(6):
        row = blocks(32633)[k : k + 1].centroid.to_crs(f"+proj=aeqd +lat_0=50 +lon_0=15.{k}")
        assert geoquad.sjoin(row, layer).n.tolist() == [k]
        sizes.append(len(layer.cache._values))
    assert sizes[3] == sizes[5]
