"""`buffer` against geodesics, and distances with units."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

import geoquad
from geoquad.engine.buffers import flat
from tests import shapes
from tests.oracle import by_strips, quietly, series

GEOD = pyproj.Geod(ellps="WGS84")


def outline(table, edges=False):
    """In lon/lat, without the vertices of a cut along the antimeridian."""
    shape = table.geometry.iloc[0]
    shape = shape.segmentize(shape.length / 3000) if edges else shape
    xy = gpd.GeoSeries([shape], crs=table.crs).to_crs(4326).get_coordinates().to_numpy()
    return xy[(np.abs(xy[:, 0]) < 180 - 1e-7) & (np.abs(xy[:, 1]) < 90 - 1e-9)]


def distances_to(source, xy):
    dense = source.segmentize(source.length.iloc[0] / 20_000 or 1).to_crs(4326).get_coordinates()
    xy = xy[:: len(xy) // 40 + 1]
    return np.array(
        [GEOD.inv(*dense.to_numpy().T, *np.tile(p, (len(dense), 1)).T)[2].min() for p in xy]
    )


@pytest.mark.filterwarnings("ignore:Geometry is in a geographic")
@pytest.mark.parametrize("distance", [0.5, 300, 100_000, 3e6])
@pytest.mark.parametrize(
    ("lon", "lat", "crs"),
    [
        *((10, 60, 4326), (179.9999, -17, 4326), (-180, 0, 4326), (40, 89.9, 4326), (0, -90, 4326)),
        *((10, 50, 3857), (179.9999, -17, 3857), (9, 48, 32632), (-74, 40.7, 2263)),
        *((40, -89.9, 3031), (178, -17, 3832), (20, 50, 6933)),
    ],
)
def test_a_point_grows_into_a_geodesic_circle(lon, lat, crs, distance):
    point = gpd.GeoSeries.from_xy([lon], [lat], crs=4326).to_crs(crs)
    table = geoquad.buffer(point, distance)
    assert table.crs == crs and table.is_valid.all()
    for edges, least in (False, 0.9985), (True, 0.998):  # a chord lies 0.12% inside its arc
        xy = outline(table, edges)
        far = GEOD.inv(*xy.T, *np.tile([lon, lat], (len(xy), 1)).T)[2] / distance
        assert least < far.min() and 0.999 < far.max() < 1.001
    area = geoquad.flatten(table, measure="ellipsoid")["area"].sum()
    radius = 6_371_000
    assert area == pytest.approx(
        4 * np.pi * (radius * np.sin(distance / radius / 2)) ** 2, rel=4e-3
    )


@pytest.mark.filterwarnings("ignore:Geometry is in a geographic")
@pytest.mark.parametrize("crs", [4326, 3857])
@pytest.mark.parametrize(
    ("wkt", "distance"),
    [
        ("LINESTRING (10 60, 10.01 60.002, 10.02 60)", 100),
        ("LINESTRING (-20 60, 20 60, 25 40)", 100_000),
        ("LINESTRING (10 70, 12 70)", 500),
        ("LINESTRING (179 -17, 180 -16)", 20_000),
        ("POLYGON ((0 40, 30 40, 30 70, 0 70, 0 40))", -100_000),
        ("POLYGON ((0 40, 30 40, 30 70, 0 70, 0 40))", 50_000),
        ("POLYGON ((5 50, 5.01 50, 5.01 50.01, 5 50.01, 5 50))", -100),
    ],
)
def test_an_outline_keeps_its_distance(wkt, distance, crs):
    source = series(wkt, crs=4326).to_crs(crs)
    table = geoquad.buffer(source, distance, resolution=64)
    assert table.is_valid.all() and table.intersects(source).all()
    assert table.covers(source).all() == (distance > 0)
    far = distances_to(source, outline(table, edges=True))
    np.testing.assert_allclose(far, abs(distance), rtol=1e-3)


LOOP = "LINESTRING (0 0, 900 500, 1000 100, 0 300, 0 0)"
BLUNT = "POLYGON ((41.6 18.5, 38.1 19, 21.2 46.6, 20.7 50.4, 58.4 104.6, 60.5 104.4, 41.6 18.5))"
DENTED = (
    "LINESTRING (-1.64 0.89, 4.37 -8.68, 0.73 -5.82, 0.48 -9.13, 1.74 -9.49, 1.97 -11.84, "
    "1.52 -12.18, -1.64 0.89)"
)
JITTERY = "LINESTRING (175.2 -33.3, 179.1 -32.5, 169.5 -61.4, 164.6 -60.2, 164.4 -60.4, 163 -59.2)"


@pytest.mark.parametrize("crs", [None, 32631, 4326])
@pytest.mark.parametrize(
    ("shape", "distance"), [(LOOP, 400), (BLUNT, -10), (JITTERY, 30), (DENTED, 5.87)]
)
def test_a_loop_is_whole_a_blunt_triangle_keeps_its_core_and_jitter_leaves_no_pinhole(
    shape, distance, crs
):
    source = series(shape, crs=crs and 32631).translate(*((480_000, 5_600_000) if crs else (0, 0)))
    result = geoquad.buffer(source.to_crs(crs) if crs else source, distance)
    (got,), (shape,) = (result.to_crs(32631) if crs else result).geometry, source
    assert got.is_valid and got.area == pytest.approx(by_strips(shape, distance).area, rel=0.01)
    assert got.boundary.distance(shape.boundary if shape.area else shape) > 0.98 * abs(distance)


@pytest.mark.parametrize(
    ("fault", "shape", "distance"),
    [
        (lambda x: shapely.Polygon(x.exterior), "LINESTRING (0 0, 9 0, 9 9, 0 9, 0 1)", 4),
        (
            lambda x: shapely.Polygon(x.exterior),
            "LINESTRING (0 9, 0 20, 20 -9, 7 -5, 20 -9, -20 -9, -7 -5, -20 -9, 0 20)",
            3,
        ),
        (lambda x: shapely.Polygon(), BLUNT, -3),
        (lambda x: shapely.Polygon(), JITTERY, 3),
        (lambda x: x.difference(shapely.box(170, -45, 170.1, -44.9)), JITTERY, 30),
        (lambda x: x.union(shapely.box(0, 0, 1, 1)), JITTERY, 30),
        (lambda x: x.union(shapely.Point(170, -45).buffer(40)), JITTERY, 30),
        (lambda x: x.difference(shapely.from_wkt(BLUNT).buffer(-3)), BLUNT, 3),
        (lambda x: shapely.MultiPolygon([x, x]), BLUNT, 3),
    ],
    ids=["hole", "holes", "core", "all", "pinhole", "island", "bulge", "middle", "invalid"],
)
def test_each_way_of_being_wrong_is_found_and_made_again(fault, shape, distance, monkeypatch):
    attempt, faults = flat.attempt, [fault]

    def wrong_at_first(grow, shapes, distances):
        result = attempt(grow, shapes, distances)
        return np.array([faults.pop()(result[0])]) if faults and len(result) else result

    monkeypatch.setattr(flat, "attempt", wrong_at_first)
    (got,), expected = (
        geoquad.buffer(series(shape), distance).geometry,
        by_strips(shapely.from_wkt(shape), distance),
    )
    assert not faults and got.is_valid
    assert got.area == pytest.approx(expected.area, rel=2e-3)
    assert got.length == pytest.approx(expected.length, rel=1e-3)


@pytest.mark.parametrize("resolution", [1, 4, 16])
@pytest.mark.parametrize("distance", [-0.3, 0.01, 0.7, 40])
def test_right_buffers_are_seldom_made_again(distance, resolution, monkeypatch):
    by_stretches, again = flat._by_stretches, []
    monkeypatch.setattr(
        flat, "_by_stretches", lambda x, *more: again.extend(x) or by_stretches(x, *more)
    )
    layer = gpd.GeoSeries(
        [
            *shapes.layer(shapes.blocks, 0),
            *shapes.layer(shapes.pinned, 0),
            *shapes.layer(shapes.everything, 0),
        ]
    )
    assert geoquad.buffer(layer, distance, resolution=resolution).is_valid.all()
    assert len(again) <= len(layer) / 10


def test_the_cut_at_the_antimeridian_or_round_a_pole_is_no_edge():
    island = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 1)])
    shrunk = geoquad.buffer(series(island, (-180, -90, 180, -80), crs=4326), "-10km")
    assert shapely.intersects_xy(shrunk.geometry[0], [179.999, -179.999], 0.5).all()
    assert shrunk.geometry[1].bounds == pytest.approx((-180, -90, 180, -80.0896), abs=1e-3)
    assert len(shapely.get_parts(shrunk.geometry[1])) == 1
    pacific = geoquad.buffer(series("POINT (200 0)", "POINT (180 0)", crs=4326), "10km")
    assert pacific.geom_type.tolist() == ["Polygon"] * 2 and pacific.bounds.minx.min() > 179


@pytest.mark.parametrize("crs", [4326, 32632])
def test_rows_are_kept_and_a_column_gives_the_distances(crs):
    box = (9, 48, 9.01, 48.01)
    shapes = series(
        "POINT (9 48)", box, box, box, None, "MULTIPOINT (9 48, 9.0001 48)", "POINT (9 48)"
    )
    layer = gpd.GeoDataFrame({"m": [100, 0, -1e4, -50, None, 100, -5]}, geometry=shapes, crs=4326)
    layer = layer.set_axis(list("abcdefg")).to_crs(crs)
    table = geoquad.buffer(layer, "m")
    assert table.drop(columns="geometry").equals(layer.drop(columns="geometry"))
    expected = layer.to_crs(32632).buffer(layer.m.fillna(0))
    np.testing.assert_allclose(table.to_crs(32632).area, expected.area, rtol=1e-3)
    assert table.geom_type.fillna("").tolist() == ["Polygon"] * 4 + ["", "Polygon", "Polygon"]
    assert geoquad.buffer(layer[:0], 5).empty


def test_units_are_true_on_the_ground_wherever_a_distance_is_given():
    two = gpd.GeoSeries.from_xy([0, 0.0089], [0, 0], crs=4326).to_crs(3857)  # 990.7 m
    for distance, rows in ("1km", 1), ("990 m", 0), ("3251ft", 1), ("0.6mi", 0), ("0.54NMI", 1):
        assert len(geoquad.near(two, distance=distance)) == rows
    plots = series((0, 0, 10, 10), (9.5, 0, 20, 10), crs=32632).translate(5e5)
    assert [len(geoquad.overlaps(plots, min_width=x)) for x in ("1ft", "2ft")] == [1, 0]
    assert geoquad.check(plots, sliver_width="1ft").problem.tolist() == ["overlap"]


def test_bad_input():
    layer = gpd.GeoDataFrame(
        {"name": ["a"], "m": [np.nan]}, geometry=series("POINT (0 85)"), crs=4326
    )
    for distance, words in [
        *(("5 furlongs", "with a unit"), ("width", "no column 'width'"), ("name", "not numbers")),
        *(("m", "missing or infinite in 1 feature"), (np.nan, "finite"), (1e7, "past the limit")),
    ]:
        with pytest.raises(geoquad.OptionError, match=words):
            geoquad.buffer(layer, distance)
    with pytest.raises(geoquad.CRSError, match="no CRS, so distance can have no unit"):
        geoquad.buffer(layer, "5m", crs=False)
    with pytest.raises(geoquad.CRSError, match="feature 0 passes the edge of the map"):
        geoquad.buffer(layer.to_crs(3857), "900km")


@pytest.mark.slow
def test_real_layers_match_a_buffer_in_a_true_plane(real_layer):
    for name, crs, distance in (
        ("cambridge_streets", 26986, 30),
        ("cambridge_parcels_2014", 26986, -2),
        ("fr_communes", 2154, 500),
    ):
        layer = real_layer(name)[:1500]
        layer = layer[layer.is_valid]
        ours, theirs = quietly(geoquad.buffer, layer, distance), layer.to_crs(crs).buffer(distance)
        assert ours.is_valid.all()
        assert (
            np.abs(ours.to_crs(crs).area - theirs.area)
            <= 2e-3 * abs(distance) * theirs.length + 1e-2
        ).all()


@pytest.mark.parametrize(
    ("shape", "distance", "style", "area"),
    [
        ("LINESTRING (0 0, 10 0, 10 10)", 1, {"cap_style": "flat", "join_style": "mitre"}, 40),
        ("LINESTRING (0 0, 10 0, 10 10)", 1, {"cap_style": "square", "join_style": "bevel"}, 43.5),
        ("LINESTRING (0 0, 10 0, 10 10)", 1, {"single_sided": True}, 19),
        ("LINESTRING (0 0, 10 0, 10 10)", -1, {"single_sided": True, "join_style": "mitre"}, 21),
        ("MULTILINESTRING ((0 0, 9 0), (0 5, 2 5))", 1, {"single_sided": True}, 11),
        ("LINESTRING (0 0, 9 0)", 0, {"single_sided": True}, 0),
        ("MULTIPOINT (0 0, 1 0)", 1, {"cap_style": shapely.BufferCapStyle.square}, 6),
        ("POINT (0 0)", 1, {"cap_style": "flat"}, 0),
        ((0, 0, 4, 4), 1, {"join_style": "mitre"}, 36),
        ((0, 0, 4, 4), -3, {"join_style": "mitre"}, 0),
    ],
)
def test_caps_joins_and_sides(shape, distance, style, area):
    assert geoquad.buffer(series(shape), distance, **style).area[0] == pytest.approx(area)


@pytest.mark.parametrize(("shape", "distance"), [(LOOP, 400), (BLUNT, -10), (DENTED, 5.87)])
def test_sharp_corners_lose_no_more_than_round_ones(shape, distance):
    (got,) = geoquad.buffer(series(shape), distance, join_style="mitre").geometry
    expected = by_strips(shapely.from_wkt(shape), distance)
    assert got.is_valid and got.intersection(expected).area > 0.97 * expected.area


def test_one_side_of_a_line_that_crosses_itself_is_whole():
    line = series("LINESTRING (0 0, 60 0, 60 20, 40 20, 40 -40)")
    (got,) = geoquad.buffer(line, 1, single_sided=True).geometry
    assert got.area == pytest.approx(160 - 3 - 1)  # less three corners and the crossing


@pytest.mark.parametrize(
    ("style", "sides", "ends"),
    [
        ({"cap_style": "flat"}, 2, 0),
        ({"cap_style": "square"}, 2, 4),
        ({"single_sided": True}, 1, 0),
    ],
)
def test_a_line_too_long_for_one_plane_has_its_style_and_no_crack(style, sides, ends):
    geod, line = pyproj.Geod(ellps="WGS84"), series("LINESTRING (0 0, 9 0, 9 9)", crs=4326)
    (got,) = geoquad.buffer(line, -5e4 if sides == 1 else 5e4, join_style="mitre", **style).geometry
    assert got.geom_type == "Polygon" and not got.interiors
    expected = sides * 5e4 * geod.geometry_length(line[0]) + (ends + (sides == 1)) * 5e4**2
    area = geod.geometry_area_perimeter(got.segmentize(0.01))[0]
    assert abs(area) == pytest.approx(expected, rel=1e-3)
    assert got.contains(shapely.Point(9.44, -0.44))


def test_a_sector_with_sharp_corners_grows_across_its_pole():
    (got,) = geoquad.buffer(series((0, 80, 15, 90), crs=4326), 2e4, join_style="mitre").geometry
    assert got.contains(shapely.Point(-172, 89.9))


def test_only_a_line_has_a_side():
    with pytest.raises(geoquad.GeometryError, match="single_sided needs lines"):
        geoquad.buffer(series((0, 0, 1, 1)), 1, single_sided=True)


@pytest.mark.parametrize("crs", [4326, 5514, 5513], ids=["lonlat", "east-north", "mirrored"])
def test_the_left_of_a_road_that_goes_north_is_its_west(crs):
    road = series("LINESTRING (15 50, 15 50.005)", crs=4326).to_crs(crs)
    west, _, east, _ = geoquad.buffer(road, 50, single_sided=True).to_crs(4326).total_bounds
    assert (west, east) == pytest.approx((14.9993, 15), abs=1e-5)
