"""Lines and points have the allowance for rounding, and a line is measured as it is drawn."""

import itertools

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import LineString, box

import geoquad
from tests.oracle import as_drawn, brute_force, passes, series

KINDS = "points", "lines", "polygons"
DIRECTIONS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])


def on_a_lattice(kind, seed, count=14):
    """Shapes that share vertices and stretches, and cross only where floats are exact."""
    random = np.random.default_rng([seed, KINDS.index(kind)])

    def walk():
        size = random.integers(1, 6 if random.random() < 0.8 else 40)
        steps = DIRECTIONS[random.integers(8, size=size)] * random.integers(1, 4, (size, 1))
        return np.vstack([random.integers(0, 7, 2), steps]).cumsum(axis=0)

    def one():
        several = random.random() < 0.4
        if kind == "points":
            xy = np.unique(random.integers(0, 14, (6, 2)), axis=0) / 2
            return shapely.MultiPoint(xy) if several else shapely.Point(random.integers(0, 5, 2))
        if kind == "lines":
            return shapely.MultiLineString([walk(), walk()]) if several else LineString(walk())
        (x, y), size = random.integers(0, 6, 2), random.integers(1, 5)
        if several:
            return box(x - 1, y - 1, x + size + 1, y + size + 1) - box(x, y, x + size, y + size)
        return shapely.Polygon([(x, y), (x + size, y), (x + size, y + size)])

    return gpd.GeoSeries([one() for _ in range(count)])


def rounded(shapes, seed, angle):
    """Turned, far from the origin, and with each vertex a few float steps off."""
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def moved(xy):
        places, which = np.unique(xy, axis=0, return_inverse=True)
        noise = np.random.default_rng(seed).integers(-3, 4, places.shape) * 1e-9
        return (places @ turn + (500_000, 5_400_000) + noise)[which.ravel()]

    return gpd.GeoSeries(shapely.transform(shapes.to_numpy(), moved))


@pytest.mark.parametrize("angle", [0, 0.61])
@pytest.mark.parametrize(
    "kinds", [x for x in itertools.product(KINDS, KINDS) if set(x) != {"polygons"}], ids="-".join
)
def test_rounding_changes_no_overlap(kinds, angle, seed=0):
    left, right = on_a_lattice(kinds[0], seed), on_a_lattice(kinds[1], seed + 1000)
    if kinds[0] == kinds[1]:
        right[:3] = left.reverse()[:3]
    expected = pd.DataFrame(brute_force(left, right, touching=True))
    got = geoquad.overlaps(rounded(left, 1, angle), rounded(right, 2, angle), touching=True)
    names = ["left_id", "right_id", "relation"]
    assert got[names].to_numpy().tolist() == expected[names].to_numpy().tolist()
    for name in "overlap_length", "left_share", "right_share", "iou":
        np.testing.assert_allclose(got[name], expected[name], atol=1e-6, err_msg=name)
    shapes, right_shapes = got.geometry.to_numpy(), rounded(expected.geometry, 3, angle).to_numpy()
    assert shapely.is_valid(shapes).all()
    assert shapely.hausdorff_distance(shapes, right_shapes).max() < 1e-6
    np.testing.assert_allclose(shapely.length(shapes), got.overlap_length, atol=1e-6)
    points = got.overlap_length == 0
    counts = shapely.get_num_geometries([shapes[points], right_shapes[points]])
    assert counts[0].tolist() == counts[1].tolist()


def test_the_lines_and_points_of_a_collection_have_the_allowance_too():
    farm = shapely.GeometryCollection(
        [box(0, 0, 4, 4), *series("LINESTRING (4 2, 9 2)", "POINT (7 7)")]
    )
    others = [
        farm,
        "LINESTRING (1 2, 8 2, 1 2)",
        "MULTIPOINT (7 7, 6 2, 4 2, 0 3)",
        "LINESTRING (6 2, 12 2)",
        "POINT (9 2)",
    ]
    got = geoquad.overlaps(
        rounded(series(farm), 1, 0.61), rounded(series(*others), 2, 0.61), touching=True
    )
    assert got.relation.tolist() == ["equal", "contains", "contains", "partial", "touches"]
    assert got.right_share.tolist() == pytest.approx([1, 1, 1, 0.5, 1])


@pytest.mark.parametrize("angle", [0, 0.61])
def test_rounding_changes_no_coverage_of_lines(angle, seed=0):
    lines, cover = on_a_lattice("lines", seed, 30), on_a_lattice("polygons", seed, 8)
    got = geoquad.coverage(rounded(lines, 1, angle), rounded(cover, 2, angle))
    expected = np.array([as_drawn(line, cover.union_all()) for line in lines])
    np.testing.assert_allclose(got.covered_length, expected, atol=1e-6)
    assert ((got.covered_share == 1) == np.isclose(expected, lines.length)).all()
    assert got.covered_share.between(0, 1).all()


@pytest.mark.parametrize("angle", [0, 0.61])
@pytest.mark.parametrize("kind", ["points", "lines"])
def test_rounding_changes_no_summary(kind, angle, seed=0):
    """Every half step, or point, goes to the zones that it is in, or else to the first it is on."""
    zones, features = on_a_lattice("polygons", seed, 8), on_a_lattice(kind, seed, 30)
    counts, lengths = np.zeros((2, len(zones)))
    for feature in features:
        places = shapely.get_parts(feature)
        if kind == "lines":
            edges = shapely.get_parts(passes(feature))
            steps = np.ptp(shapely.bounds(edges).reshape(-1, 2, 2), axis=1).max(axis=1)
            halves = shapely.segmentize(edges, shapely.length(edges) / steps / 2 * 1.001)
            places = shapely.get_parts(passes(shapely.multilinestrings(halves)))
        middles = shapely.set_precision(shapely.centroid(places), 0.25)[:, None]
        inside, on = (
            test(zones.to_numpy(), middles) for test in (shapely.contains, shapely.covers)
        )
        taken = np.where(inside.any(axis=1)[:, None], inside, on & (on.cumsum(axis=1) == 1))
        counts += taken.any(axis=0)
        lengths += shapely.length(places) @ taken
    got = geoquad.summarize(rounded(zones, 1, angle), rounded(features, 2, angle))
    assert got.feature_count.tolist() == counts.tolist()
    np.testing.assert_allclose(got.feature_length, lengths, atol=1e-6)


@pytest.mark.parametrize("noise", [3e-8, 1e-7, 1e-6])
def test_lines_that_are_off_by_about_the_allowance_count_once(noise, seed=0):
    """Whether a stretch is on a border is then open, but it belongs to one side."""
    x, y = np.mgrid[-60:60:3, -60:60:3].reshape(2, -1)
    zones, random = (
        rounded(gpd.GeoSeries(box(x, y, x + 3, y + 3)), 1, 0.61),
        np.random.default_rng(seed),
    )
    lines = rounded(on_a_lattice("lines", seed, 100), 2, 0.61).segmentize(0.4)
    lines = lines.transform(lambda xy: xy + random.normal(0, noise, xy.shape))
    total = geoquad.summarize(zones, lines).feature_length.sum()
    assert total == pytest.approx(lines.length.sum(), abs=1e-3)
    assert geoquad.coverage(lines, zones).covered_share.between(1 - 1e-6, 1).all()


def test_a_vertex_that_is_doubled_by_rounding_is_no_shared_stretch():
    x, y = 500_000, 5_400_000
    street = LineString([(x - 5, y), (x, y), (x + 1e-9, y + 1e-9), (x + 5, y)])
    others = series(LineString([(x, y - 5), (x, y + 5)]), (x, y - 5, x + 9, y + 5), street)
    got = geoquad.overlaps(series(street), others)
    assert got.geom_type.tolist() == ["Point", "LineString", "LineString"]
    assert got.left_share.tolist() == pytest.approx([0, 0.5, 1])


@pytest.mark.parametrize("crs", [2249, 3857, 32619])
def test_streets_and_their_stops_equal_their_own_copy_in_another_crs(crs):
    steps = np.random.default_rng(0).normal(0, 3e-4, (20, 6, 2)).cumsum(1)
    steps[:5, :, 0] = steps[5:10, :, 1] = 0  # these have boxes of no width
    xy = steps + np.c_[np.arange(20) / 100 - 71.2, [42.4] * 20][:, None]
    for shapes in shapely.linestrings(xy), shapely.points(xy[:, 0]), shapely.multipoints(xy):
        layer = gpd.GeoSeries(shapes, crs=4326)
        got = geoquad.overlaps(layer, layer.to_crs(crs))
        assert got.left_id.tolist() == got.right_id.tolist() == list(range(20))
        assert (got.relation == "equal").all()


def test_a_hundredth_of_a_millimetre_is_no_rounding():
    x, y = 500_000, 5_400_000
    street, zone = LineString([(x, y), (x + 90, y)]), box(x - 9, y - 9, x + 99, y)
    off = series(street, street.centroid).translate(0, 1e-5)
    assert geoquad.overlaps(off, series(street, street.centroid, zone), touching=True).shape[0] == 0
    inside = geoquad.overlaps(off.translate(0, -2e-5), series(zone))
    assert inside.relation.tolist() == ["within", "within"]


def test_the_drop_ins_have_no_allowance():
    x, y = 500_000, np.nextafter(5_400_000, np.inf)
    off = series(f"LINESTRING ({x} {y}, {x + 9} {y})", f"POINT ({x + 3} {y})").to_frame("geometry")
    others = off.translate(0, 5_400_000 - y).tolist()
    others = series(*others, (x - 1, y - 9, x + 10, 5_400_000)).to_frame("geometry")
    assert len(geoquad.overlaps(off, others, touching=True)) == 6
    for predicate in "intersects", None:
        assert geoquad.sjoin(off, others, predicate=predicate).empty
    assert geoquad.sjoin(off[1:], others[2:]).empty
    assert geoquad.clip(off, others[2:]).empty
    assert (geoquad.sjoin_nearest(off, others, distance_col="d").d > 0).all()


BUS = "LINESTRING (0 0, 1000 0, 0 0)"


@pytest.mark.parametrize(
    "route", [BUS, "GEOMETRYCOLLECTION (LINESTRING (0 0, 1000 0), LINESTRING (1000 0, 0 0))"]
)
@pytest.mark.parametrize("south", [-10, 0])
def test_a_route_out_and_back_counts_both_ways(route, south):
    bus, zone = series(route), series((-10, south, 600, 10))
    row = geoquad.overlaps(bus, zone, touching=True).iloc[0]
    assert (row.overlap_length, row.left_share, row.geometry.length) == (1200, 0.6, 1200)
    covered = geoquad.coverage(bus, pd.concat([zone, zone.translate(-50)])).iloc[0]
    assert (covered.covered_length, covered.covered_share) == (1200, 0.6)
    summary = geoquad.summarize(
        zone, gpd.GeoDataFrame({"riders": [10]}, geometry=bus), sum="riders"
    )
    assert (summary.feature_length[0], summary.riders_sum[0]) == (1200, 6)


def test_a_flight_that_is_cut_to_the_left_source_counts_both_ways():
    flight = series("LINESTRING (-60 45, 15 45, 80 45, 15 45, -60 45)", crs=4326)
    zone = series((14.9, 44.9, 15.1, 45.1), crs=4326).to_crs(32633)
    one_way = series("LINESTRING (14 45, 16 45)", crs=4326)
    got, once = (geoquad.summarize(zone, x).feature_length[0] for x in (flight, one_way))
    assert got == pytest.approx(2 * once, rel=1e-4) and once == pytest.approx(15_760, rel=1e-3)


def test_between_lines_a_retraced_stretch_counts_once():
    bus, street = series("LINESTRING (0 0, 1000 0, 500 0)"), series("LINESTRING (400 0, 1600 0)")
    there, back = geoquad.overlaps(bus, street).iloc[0], geoquad.overlaps(street, bus).iloc[0]
    assert there.overlap_length == back.overlap_length == there.geometry.length == 600
    assert (
        (there.left_share, there.right_share) == (back.right_share, back.left_share) == (0.6, 0.5)
    )


def test_lines_as_weights_count_for_each_pass():
    """300 m once in the west, 100 m twice in the east, and 100 m on the border between them."""
    town = gpd.GeoDataFrame({"people": [600]}, geometry=[box(0, 0, 1000, 500)])
    routes = series(
        "LINESTRING (-50 9, 300 9)",
        "LINESTRING (700 9, 800 9, 700 9)",
        "LINESTRING (500 9, 500 109)",
    )
    wards = series((0, 0, 500, 500), (500, 0, 1000, 500))
    got = geoquad.apportion(town, wards, extensive="people", weights=routes)
    assert got.people.tolist() == pytest.approx([400, 200])


def test_a_parked_car_is_not_cut_where_it_crosses_itself():
    """It does so about a million times."""
    xy = np.random.default_rng(0).normal(0, 5, (3000, 2))
    track, east = series(LineString(xy)), series((0, -99, 99, 99))
    x0, x1 = xy[:-1, 0], xy[1:, 0]
    shares = (np.maximum(x1, 0) - np.maximum(x0, 0)) / (x1 - x0)
    expected = shares @ np.hypot(*np.diff(xy, axis=0).T)
    assert geoquad.summarize(east, track).feature_length[0] == pytest.approx(expected)
    assert geoquad.coverage(track, east).covered_length[0] == pytest.approx(expected)
    row = geoquad.overlaps(track, east).iloc[0]
    assert row.overlap_length == pytest.approx(expected)
    assert shapely.get_num_coordinates(row.geometry) < 2 * len(xy)
    itself = geoquad.overlaps(track, track).iloc[0]
    assert (itself.relation, shapely.get_num_coordinates(itself.geometry)) == ("equal", len(xy))


@pytest.mark.parametrize("angle", np.linspace(0.1, 6, 12))
def test_a_visit_along_a_border_ends_where_the_zone_does(angle):
    zone = rounded(series((0, 0, 60, 40)), 1, angle)
    places = rounded(
        series("POINT (-20 0)", "POINT (10 0)", "POINT (10 0)", "POINT (80 0)"), 2, angle
    )
    bus = gpd.GeoDataFrame({"id": "bus", "t": [0, 30, 40, 110]}, geometry=places)
    got = geoquad.visits(bus, zone, id="id", time="t")
    np.testing.assert_allclose(got[["start", "end"]], [[20, 90]], atol=1e-6)
