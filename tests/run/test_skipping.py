"""Row groups that cannot matter to the other source are not read."""

import numpy as np
import pytest
import shapely

import geoquad
from geoquad.index.occupancy import Occupancy
from geoquad.run import stream
from tests import calls
from tests.run.conftest import asking, assert_same, saved


@pytest.fixture
def strip(monkeypatch):
    """200 squares from west to east, to be saved in row groups of 10."""
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 10)
    x, y = calls.ORIGIN[0] + 2000 * np.arange(-100, 100), calls.ORIGIN[1]
    return calls.with_attributes(shapely.box(x, y, x + 90, y + 90), 1)


@pytest.mark.parametrize("systems", [(32633, 32633), (4326, 4326), (32633, 4326), (4326, 3035)])
@pytest.mark.parametrize("name", ["overlaps", "near", "clip", "summarize"])
def test_far_row_groups_are_not_read(tmp_path, batches, strip, name, systems):
    town = strip.assign(geometry=strip.buffer(30))[95:104].to_crs(systems[1])
    paths, side = saved(tmp_path, strip.to_crs(systems[0]), town), int(name == "summarize")
    call = asking(name, distance=15_000) if name == "near" else asking(name)
    paths = paths[::-1] if side else paths
    expected = call(*paths)
    batches.stream(side)
    assert_same(call(*paths), expected)
    passes = 1 if side or systems[0] == systems[1] else 2
    assert 20 <= sum(batches) <= 80 * passes


def test_rows_that_the_result_keeps_are_all_read(tmp_path, batches, strip):
    batches.stream(0)
    assert len(geoquad.sjoin(*saved(tmp_path, strip, strip[95:96]), how="left")) == 200


@pytest.mark.parametrize("crs", [32633, 2263, 4326])
@pytest.mark.parametrize("kind", ["places", "plots"])
@pytest.mark.parametrize("distance", [0, 9])
def test_far_rows_of_a_batch_are_left_out(tmp_path, batches, monkeypatch, crs, kind, distance):
    many = calls.places(3000, 1) if kind == "places" else calls.plots(3000, 1, 0.4)
    frames = many, calls.plots(6, 2, 15)
    if crs == 2263:  # feet, near that system's own origin
        frames = [
            x.set_geometry(x.translate(5e5, -53e5)).set_crs(crs, allow_override=True)
            for x in frames
        ]
    paths = saved(tmp_path, *(x.to_crs(crs) for x in frames))
    call = asking("near", distance=distance) if distance else asking("overlaps")
    expected, pair, paired = call(*paths), stream.Stream.pair, []
    monkeypatch.setattr("geoquad.layer.batches.HEAD_ROWS", 200)
    monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", 500)
    monkeypatch.setattr(stream.Stream, "_batch_size", lambda self: 1000)
    monkeypatch.setattr(stream.Stream, "pair", lambda x, y: paired.append(len(y[0])) or pair(x, y))
    batches.stream(0)
    assert_same(call(*paths), expected)
    assert len(paired) == 3 and sum(paired) < 3000 / 4


@pytest.mark.parametrize("seed", range(6))
def test_occupancy_never_rules_out_boxes_that_meet(seed):
    rng, scale = np.random.default_rng(seed), 10.0 ** (3 * seed - 9)
    corners = 5e6 + scale * rng.integers(0, 1000, (2, 2000, 2))
    ours, theirs = np.concatenate([corners, corners + scale * rng.integers(0, 6, (2, 2000, 2))], 2)
    ours, theirs = np.vstack([ours, theirs[:50, [2, 3, 2, 3]], [[np.nan] * 4]]), theirs[:200]
    meet = ((ours[:, None, :2] <= theirs[:, 2:]) & (ours[:, None, 2:] >= theirs[:, :2])).all(2)
    near = Occupancy(theirs).may_meet(ours)
    assert near[meet.any(axis=1)].all() and not near[-1] and (seed < 1 or near.mean() < 0.7)
