"""Routes and tracks are drawn as their analyses took them."""

import geopandas as gpd
import shapely

import geoquad
from geoquad.viz.labels import Labels
from tests.oracle import quietly, series


def test_along_says_what_it_counts():
    stops = series("POINT (5 1)", (7, -1, 8, 1))
    words = Labels(geoquad.along(series("LINESTRING (0 0, 9 0)"), stops, distance=2))
    assert words.headline() == "2 passages"
    assert words.asked(["a", "b"], alone=False).endswith("A point counts within 2 units.")


def test_a_stray_fix_that_was_dropped_is_not_drawn():
    places = shapely.points([(4, 52), (0, 0), (4.01, 52.01)])
    fixes = gpd.GeoDataFrame({"van": "a", "t": [0, 60, 120]}, geometry=places, crs=4326)
    table = quietly(geoquad.tracks, fixes, id="van", time="t", max_speed=50)
    axes = geoquad.plot(table, fixes)
    drawn = [path.vertices for each in axes.collections for path in each.get_paths() if len(path)]
    assert len(drawn) >= 2 and min(xy[:, 1].min() for xy in drawn if xy.max() > 2) > 51
