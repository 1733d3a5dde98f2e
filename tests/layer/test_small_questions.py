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
