"""Row groups that cannot matter to the other source are not read."""

import numpy as np
import pytest
import shapely

import geoquad
from tests import calls
from tests.run.conftest import asking, assert_same, saved


@pytest.fixture
def strip(monkeypatch):
    """200 squares from west to east, to be saved in row groups of 10."""
    monkeypatch.setattr("geoquad.io.formats.parquet.write.ROW_GROUP", 10)
    x, y = calls.ORIGIN[0] + 2000 * np.arange(-100, 100), calls.ORIGIN[1]
    return calls.with_attributes(shapely.box(x, y, x + 90, y + 90), 1).drop(columns="floors")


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
