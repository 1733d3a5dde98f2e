"""Shapely's geometries as arrays, where the tasks find different things."""

import numpy as np
import pytest
import shapely

from geoquad._threads import Pool
from geoquad.geometry import parsed

BOW_TIE = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])


@pytest.mark.parametrize("others", [[], [None, BOW_TIE, shapely.Point(1, 2, 3), shapely.Point()]])
def test_tasks_of_plain_points_fit_in_among_the_others(others, monkeypatch):
    monkeypatch.setattr(parsed, "TASK_COST", 70)
    points = shapely.points(np.random.default_rng(0).random((2, 45, 2)) * 1e6)
    shapes = np.array([*points[0], *others, *points[1]])
    found = parsed.parse_shapely(shapes, Pool(2), proving=True)
    xy, paths, features = found.coordinates[:3]
    assert np.array_equal(xy, shapely.get_coordinates(shapes))
    assert np.array_equal(np.diff(paths[features]), shapely.get_num_coordinates(shapes))
    assert np.array_equal(found.boxes, shapely.bounds(shapes), equal_nan=True)
    assert np.array_equal(found.types, shapely.get_type_id(shapes))
    assert np.array_equal(found.has_z_or_m, shapely.has_z(shapes))
    unsound = shapely.is_empty(shapes) | (shapes == BOW_TIE)
    assert np.array_equal(found.status != parsed.SOUND, unsound)
