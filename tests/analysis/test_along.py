"""`along`, against closed forms. The differential test has brute force."""

import numpy as np
import pyproj
import pytest
import shapely

import geoquad
from tests.oracle import quietly, series

ROUTE = "LINESTRING (0 0, 100 0)"


def rows(table):
    return table[["right_id", "from_distance", "to_distance"]].round(6).to_numpy().tolist()


def test_a_hole_breaks_a_stretch_and_a_border_does_not():
    frame = shapely.box(10, -9, 50, 9).difference(shapely.box(20, -1, 30, 1))
    step = "POLYGON ((60 0, 70 0, 70 -5, 80 -5, 80 5, 60 5, 60 0))"
    corner = "POLYGON ((90 0, 95 5, 85 5, 90 0))"
    table = geoquad.along(series(ROUTE), series(step, frame, corner))
    assert rows(table) == [[1, 10, 20], [1, 30, 50], [0, 60, 80]]


def test_lines_and_each_point_of_a_multipoint_have_rows():
    features = series(
        "LINESTRING (20 -1, 20 1, 30 1, 30 0, 40 0)",
        "MULTIPOINT (90 2, 10 -2, 50 9)",
        "GEOMETRYCOLLECTION (POINT (5 1), POLYGON ((60 -1, 70 -1, 70 1, 60 1, 60 -1)))",
        None,
    )
    table = geoquad.along(series(ROUTE), features, distance=2)
    assert rows(table) == [
        [2, 5, 5],
        [1, 10, 10],
        [0, 20, 20],
        [0, 30, 40],
        [2, 60, 70],
        [1, 90, 90],
    ]


@pytest.mark.parametrize(("crs", "x", "y"), [(32633, 5e5, 5e6), (4326, 10, 50)])
def test_a_stop_that_was_snapped_to_its_route_needs_no_distance(crs, x, y):
    route = series(f"LINESTRING ({x} {y}, {x + 0.7} {y + 0.3})", crs=crs)
    stops = series(*route[0].interpolate([k / 97 for k in range(98)], normalized=True), crs=crs)
    assert geoquad.along(route, stops).right_id.tolist() == [*range(98)]


@pytest.mark.parametrize(
    ("crs", "middle", "span"),
    [(4326, 0, (0.001, 0.001)), (4326, 40, (80, 40)), (4326, 89.9, (80, 0.09)), (3857, 1e7, 8e6)],
)
def test_points_on_long_edges_are_found_on_the_globe_at_their_own_places(crs, middle, span):
    rng = np.random.default_rng(0)
    ends = rng.uniform(-1, 1, (8, 2, 2)) * span + [0, middle]
    xy = (ends[:, :1] + rng.random((8, 9, 1)) * np.diff(ends, axis=1)).reshape(-1, 2)
    routes = series(*shapely.linestrings(ends), crs=crs)
    table = geoquad.along(routes, series(*shapely.points(xy), crs=crs), measure="ellipsoid")
    assert sorted(table.right_id) == [*range(72)] and (table.left_id == table.right_id // 9).all()
    assert table.get_coordinates().to_numpy() == pytest.approx(xy[table.right_id], abs=1e-6)


def test_parts_are_followed_in_their_order_and_the_gaps_have_no_length():
    route = shapely.MultiLineString([[(-k, 0), (-k, 1)] for k in range(200)])
    table = geoquad.along(series(route), series((-150.5, 0.5, -148.5, 2)))
    assert rows(table) == [[0, 149.5, 150], [0, 150.5, 151]]
    joined = series("MULTILINESTRING ((0 0, 50 0), (50 0, 100 0))")
    assert rows(geoquad.along(joined, series((40, -1, 60, 1)))) == [[0, 40, 60]]


def test_a_route_over_the_antimeridian_starts_where_it_is_drawn_to():
    degree = pyproj.Geod(ellps="WGS84").line_length([0, 1], [0, 0])
    zones = series((178, -1, 179, 1), (-179, -1, -178, 1), crs=4326)
    for start, end, order in (177, -177, [0, 1]), (-177, 177, [1, 0]):
        route = series(f"LINESTRING ({start} 0, {end} 0)", crs=4326)
        table = geoquad.along(route, zones, antimeridian="cross")
        assert table.right_id.tolist() == order
        assert table.from_distance.tolist() == pytest.approx([degree, 4 * degree])


def test_routes_must_be_lines_but_may_be_blank():
    with pytest.raises(
        geoquad.GeometryError, match=r"feature 0 is a Polygon\. The routes come first"
    ):
        geoquad.along(series((0, 0, 1, 1)), series(ROUTE))
    routes, zones = series(None, "LINESTRING (1 0, 1 0)", ROUTE), series((0, -1, 9, 1))
    table = quietly(geoquad.along, routes, zones)
    assert table.left_id.tolist() == [2]
    assert geoquad.along(routes[:0], zones).dtypes.equals(table.dtypes)


def test_a_distance_that_has_no_points_to_apply_to_gets_a_warning():
    with pytest.warns(geoquad.GeoquadWarning, match="buffer them first"):
        assert geoquad.along(series(ROUTE), series((0, 1, 5, 2)), distance=5).empty
