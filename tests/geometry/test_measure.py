"""Figures on the globe, against `pyproj.Geod` on densified shapes, and the handling of CRSs."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

import geoquad
from geoquad.crs.ellipsoid import project_boxes
from tests import shapes
from tests.oracle import series


def geodesic(geometry, crs):
    """Area and length, with edges followed in 1,000 steps in their own CRS."""
    x0, y0, x1, y1 = geometry.bounds
    dense = shapely.segmentize(geometry, max(x1 - x0, y1 - y0) / 1000)
    crs = pyproj.CRS(crs)
    lonlat = series(dense, crs=crs).to_crs(crs.geodetic_crs)[0]
    degrees = np.degrees(crs.geodetic_crs.axis_info[0].unit_conversion_factor)
    lonlat = shapely.transform(lonlat, lambda xy: xy * degrees)
    geod = crs.get_geod()
    if shapely.get_dimensions(geometry) == 1:
        return geod.geometry_length(lonlat)
    return abs(geod.geometry_area_perimeter(lonlat)[0])


PLACES = [
    (4326, (10, 50), 1e-4),
    (4326, (-71, 42), 0.4),
    (4326, (100, -20), 50),
    (4326, (0, 89.5), 0.45),
    (4326, (200, 70), 12),
    (4267, (-100, 40), 3),
    (4807, (2, 50), 3),  # in grads
    (3857, (1e6, 8e6), 200),
    (3857, (-5e6, -4e6), 6e6),
    (3031, (0, 0), 2e6),  # around the South Pole
    (3832, (3.3e6, -2e6), 5e5),  # across the antimeridian
    (2263, (1e6, 2e5), 5e4),  # in feet
    (27572, (6e5, 2.2e6), 2e5),  # on a base in grads
    (2065, (1.1e6, 7e5), 1e5),  # a mirrored map: south, then west
    ("ESRI:54030", (1e6, 3e6), 3e6),
]


@pytest.mark.parametrize(("crs", "centre", "radius"), PLACES)
def test_areas_and_lengths_agree_with_geod(crs, centre, radius):
    rng = np.random.default_rng(1)
    a, b = (shapes.blob(rng, 12, centre, radius) for _ in range(2))
    a = shapely.orient_polygons(a.difference(shapes.blob(rng, 9, centre, radius / 9)))
    line = shapely.LineString(
        np.add(centre, radius * np.array([[-1, -0.9], [0.2, 0.9], [1, -0.3]]))
    )
    table = geoquad.overlaps(series(b, line, crs=crs), series(a, crs=crs), measure="ellipsoid")
    area, length = geodesic(shapely.orient_polygons(a & b), crs), geodesic(a & line, crs)
    assert table.overlap_area[0] == pytest.approx(area, rel=2e-5)
    assert table.overlap_length[1] == pytest.approx(length, rel=2e-5)
    assert table.right_share[0] == pytest.approx(area / geodesic(a, crs), rel=2e-5)
    assert table.left_share[1] == pytest.approx(length / geodesic(line, crs), rel=2e-5)


EARTH = 5.10065621724e14  # m², WGS 84
EDGE = 20037508.342789244  # of Web Mercator's square, at 85.0511287798°


def test_the_whole_map_has_the_area_of_the_earth():
    def area(box, crs):
        return geoquad.overlaps(series(box, box, crs=crs)).overlap_area[0]

    assert area((-180, -90, 180, 90), 4326) == pytest.approx(EARTH)
    assert area((-EDGE, -EDGE / 2, EDGE, EDGE / 2), 4087) == pytest.approx(EARTH)
    square = area((-180, -85.0511287798, 180, 85.0511287798), 4326)
    assert area((-EDGE, -EDGE, EDGE, EDGE), 3857) == pytest.approx(square)


@pytest.mark.parametrize(("crs", "x", "y", "unit"), [(4326, 10, 60, 1e-5), (3857, 1e6, 8e6, 1)])
def test_a_long_sliver_has_its_share_of_the_area(crs, x, y, unit):
    def strip(width):
        ring = [(0, 0), (9000, 9000), (9000 + width, 9000), (3000 + width, 3000), (width, 0)]
        polygon = shapely.Polygon(np.array(ring) * unit + (x, y))
        return geoquad.overlaps(series(polygon, polygon, crs=crs)).overlap_area[0]

    assert strip(1e-3) == pytest.approx(strip(10) / 1e4, rel=1e-4)


@pytest.mark.parametrize(
    ("crs", "box", "measure"),
    [
        (32633, (4e5, 5e6, 6e5, 6e6), "planar"),
        (32633, (4e5, 5e6, 2e6, 6e6), "ellipsoid"),
        (3857, (0, 0, 1, 1), "ellipsoid"),
        (5070, (-2e6, 5e5, 2e6, 3e6), "planar"),
        ("ESRI:54009", (-1e7, -5e6, 1e7, 5e6), "ellipsoid"),  # equal-area only on a sphere
        (None, (0, 0, 1, 1), "planar"),
    ],
)
def test_auto_takes_the_ellipsoid_where_area_is_distorted(crs, box, measure):
    assert geoquad.overlaps(series(box, box, crs=crs)).attrs["geoquad"]["measure"] == measure


def test_lonlat_boxes_are_indexed_in_epsg_6933():
    boxes = np.array([[-180, -90, -170, -60.0], [10, 0, 20, 85]])
    forward = pyproj.Transformer.from_crs(4326, 6933, always_xy=True).transform
    expected = np.c_[(*forward(*boxes[:, :2].T), *forward(*boxes[:, 2:].T))]
    assert project_boxes(boxes, np.pi / 180) == pytest.approx(expected, abs=1e-3)


def test_a_pacific_layer_stays_as_it_is_drawn():
    table = geoquad.overlaps(series((170, 0, 190, 9), "POINT (180 5)", (185, 0, 195, 9), crs=4326))
    assert table.relation.tolist() == ["contains", "partial"]
    assert table.geometry[1].bounds == (185, 0, 190, 9)


def test_wrapped_features_of_every_type_meet_unwrapped_ones():
    east = series(
        (170, 0, 190, 9), "LINESTRING (175 1, 185 1)", "POINT (185 2)", (350, 0, 360, 9), crs=4326
    )
    west = series((-180, 0, -170, 9), (-10, 0, 0, 9), crs=4326)
    table = geoquad.overlaps(east, west)
    assert table.relation.tolist() == ["contains", "partial", "within", "equal"]
    assert table.left_share.tolist() == pytest.approx([0.5, 0.5, 1, 1])


def test_a_projected_feature_across_the_antimeridian_stays_whole():
    fiji = series((179, -17, 181, -16), crs=4326).to_crs(3832)
    table = geoquad.overlaps(
        series((170, -20, 180, -10), (-180, -20, -170, -10), (0, -20, 9, -10), crs=4326), fiji
    )
    assert table.right_share.tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("crs", [3031, 3413])
def test_a_projected_feature_around_a_pole_is_a_cap_in_lonlat(crs):
    cap = shapely.box(-1e6, -1e6, 1e6, 1e6).difference(shapely.box(1e5, 1e5, 2e5, 2e5))
    table = geoquad.overlaps(series((-180, -90, 180, 90), crs=4326), series(cap, crs=crs))
    expected = geodesic(shapely.orient_polygons(cap), crs)
    assert table.overlap_area.tolist() == pytest.approx([expected], rel=1e-5)


def test_a_feature_with_no_image_in_the_left_crs_is_named_unless_it_is_far_away():
    boxes = [shapely.box(0, 0, 1, 1), shapely.box(170, 0, 171, 1), shapely.box(0, 0, 171, 1)]
    left, right = (
        series((0, 0, 1, 1), crs="+proj=ortho +datum=WGS84"),
        gpd.GeoSeries(boxes, ["near", "far", "long"], crs=4326),
    )
    assert geoquad.overlaps(left, right[:2]).right_id.tolist() == ["near"]
    table = geoquad.overlaps(left, right)
    assert table.right_id.tolist() == ["near", "long"]
    assert table.right_share[0] / table.right_share[1] == pytest.approx(171, rel=1e-3)
    with pytest.raises(geoquad.CRSError, match="feature far"):
        geoquad.near(left, right[1:2], k=1)


def test_a_world_map_may_pass_the_pole_by_a_hair():
    cap = (-180, 80, 180, 90.0002)
    assert geoquad.overlaps(series(cap, cap, crs=4326)).overlap_area[0] == pytest.approx(
        3.908573e12
    )
    with pytest.raises(geoquad.CRSError, match="y = 91, which is not a latitude"):
        geoquad.overlaps(series((0, 80, 1, 91), crs=4326))


def test_time_zones_add_up_to_the_earth(real_layer):
    table = geoquad.coverage(series((-180, -90, 180, 90), crs=4326), real_layer("ne_time_zones"))
    assert table.covered_area[0] == pytest.approx(EARTH, rel=1e-4)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        (
            3035,
            series((-179, -60, -120, 0), crs=4326).segmentize(0.1),
            "too far round|edge of the map",
        ),
        (
            27700,
            series((-180, -90, 180, 90), crs=4326).segmentize(0.1),
            "too far round|edge of the map",
        ),
        (3832, series((-31, 0, -29, 1), crs=4326), "edge of the map"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*ballpark")
def test_a_feature_that_the_left_crs_cannot_draw_is_refused(left, right, message):
    with pytest.raises(geoquad.CRSError, match=message):
        geoquad.overlay(series((0, 0, 1, 1), crs=left), right, how="union")  # far ones too


@pytest.mark.filterwarnings("ignore:.*repaired")  # its two sides become one line
def test_a_lonlat_cap_is_followed_round_the_pole():
    table = geoquad.overlaps(
        series((-2e6, -2e6, 2e6, 2e6), crs=3031), series((-180, -90, 180, -80), crs=4326)
    )
    assert table.overlap_area.tolist() == pytest.approx([3.908573e12], rel=1e-4)
