"""`clean`, held to GEOS's test of a coverage, to `check`, and to distances by Shapely."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from geoquad.engine.clean import steps
from tests.conftest import CASES

quietly = pytest.mark.filterwarnings("ignore:.*(repaired|skipped|lost everything)")
CORNERS = {None: (0, 0), 32633: (5e5, 9e6), 2263: (1e6, 2e5), 3857: (1e6, 9e6)}


def plots(seed, shake, crs=32633, count=40):
    """Voronoi cells of about 30 units, of which half are redrawn with errors of `shake`."""
    rng = np.random.default_rng(seed)
    side = 30 * count**0.5
    seeds = shapely.multipoints(rng.uniform(0, side, (count, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds))
    cells = shapely.intersection(cells, shapely.box(0, 0, side, side))
    for k in np.flatnonzero(redrawn := shapely.bounds(cells)[:, 0] < side / 2):
        xy = shapely.get_coordinates(shapely.segmentize(cells[k], rng.uniform(8, 30)))[:-1]
        cells[k] = shapely.Polygon(xy + rng.normal(0, shake, xy.shape))
    cells = shapely.transform(cells, lambda xy: xy + CORNERS.get(crs, CORNERS[32633]))
    frame = gpd.GeoDataFrame(
        {"year": rng.permutation(count), "redrawn": redrawn},
        geometry=cells,
        crs=crs and (crs if crs in CORNERS else 32633),
    )
    return frame if crs in CORNERS else frame.to_crs(crs)


def faults(layer, gap_width):
    found = geoquad.check(layer)
    found = found[
        (found.problem != "empty") & ~((found.problem == "gap") & (found.width >= gap_width))
    ]
    return found.drop(columns="geometry").to_numpy().tolist()


def assert_cleans(frame, tmp_path, **options):
    result, width = geoquad.clean(frame, **options), options.get("gap_width", 0.5)
    shapes = result.geometry.dropna()
    assert shapes.is_valid.all() and shapely.coverage_is_valid(shapes.values)
    assert faults(result, width) == []
    if frame.crs:
        geoquad.write(result[["geometry"]], tmp_path / "clean.geojson")
        assert faults(tmp_path / "clean.geojson", width) == []
    wkb = result.geometry.to_wkb()
    again = geoquad.clean(result.drop(columns=["added_area", "removed_area"]), **options)
    assert again.geometry.to_wkb().equals(wkb) and not (again.added_area + again.removed_area).any()
    shuffled = geoquad.clean(frame.sample(frac=1, random_state=0), **options)
    assert shuffled.geometry.to_wkb().sort_index().equals(wkb)
    return result


@pytest.mark.parametrize(
    ("seed", "shake", "crs", "options"),
    [
        (0, 0.1, 32633, {}),
        (1, 0.3, None, {"gap_width": 2, "priority": "year"}),
        (2, 0.1, 4326, {"priority": "smaller"}),
        (3, 0.5, 2263, {"min_area": 5}),
        (4, 2, 3857, {"gap_width": 5, "min_area": 20}),
        (5, 1e-3, 32633, {}),
        (6, 1e-8, 32633, {}),
        (7, 1e-13, None, {}),
        (8, 0, 4326, {}),
        (9, 1e-5, None, {}),
        (142, 1e-10, None, {}),
        (1092, 0.001171498224550155, 3857, {"gap_width": 2, "priority": "year"}),
        (232, 3e-3, 2263, {"gap_width": 5}),
    ],
)
@quietly
def test_shaken_plots_become_a_coverage_and_the_account_adds_up(
    seed, shake, crs, options, tmp_path
):
    frame = plots(seed, shake, crs)
    assert not shapely.coverage_is_valid(frame.geometry.make_valid().values)
    result = assert_cleans(frame, tmp_path, **options)
    old, new = frame.geometry.make_valid(method="structure"), result.geometry
    if crs in (None, 32633):
        assert (new.area - old.area).values == pytest.approx(
            result.added_area - result.removed_area, abs=1e-5
        )
        assert new.difference(old).area.values == pytest.approx(result.added_area, abs=1e-5)
        assert old.union_all().difference(new.union_all()).area < 1e-3 * old.union_all().length
    boxes = frame.envelope
    far = ~boxes.intersects(boxes[frame.redrawn].union_all())
    assert far.any() and new[far].to_wkb().equals(frame.geometry[far].to_wkb())


@pytest.mark.parametrize("crs", [32633, 4326])
def test_each_place_in_a_gap_goes_to_the_nearest_feature(crs):
    frame, rng = plots(10, 0), np.random.default_rng(0)
    middle = np.array(CORNERS[32633]) + 95
    gap = shapely.LineString(middle + rng.uniform(-70, 70, (3, 2))).buffer(4, quad_segs=2)
    frame.geometry = frame.difference(gap)
    result = geoquad.clean(frame.to_crs(crs), gap_width="0.02km").to_crs(32633)
    places = shapely.points(middle + rng.uniform(-75, 75, (8000, 2)))
    place, owner = result.sindex.query(places := places[shapely.within(places, gap)], "intersects")
    distances = shapely.distance(places[:, None], frame.geometry.values)
    further = distances[place, owner] - distances.min(axis=1)
    assert len(place) > 100 and further.max() < 0.8 and (further == 0).mean() > 0.95
    assert result.added_area.sum() == pytest.approx(gap.area, rel=1e-3)


def test_a_hairline_gap_is_cut_down_its_middle():
    wedge = [(0, 0), (100, 0.04), (300, 0)]
    above, below = shapely.Polygon([*wedge, (300, 50), (0, 50)]), shapely.box(0, -50, 300, 0)
    result = geoquad.clean(gpd.GeoSeries([above, below]))
    assert result.added_area.tolist() == pytest.approx([3, 3], rel=0.05)
    assert result.count_coordinates().max() < 16


@pytest.mark.parametrize(("crs", "unit"), [(32633, 1), (2263, 0.3048), (3857, 0.5)])
def test_the_width_of_a_gap_is_in_true_metres(crs, unit):
    x, y = {**CORNERS, 3857: (0, 8_399_738)}[crs]  # at 60° north, where the map doubles sizes
    for width, closes in (0.45, True), (0.55, False):
        gap = shapely.box(x - width / unit / 2, y - 200, x + width / unit / 2, y + 200)
        halves = shapely.box([x - 300, x], y - 300, [x, x + 300], y + 300)
        result = geoquad.clean(gpd.GeoSeries(shapely.difference(halves, gap), crs=crs))
        assert result.added_area.sum() == pytest.approx(closes * width * 400 * unit, rel=0.01)
        assert result.attrs["geoquad"]["gaps_left"] == (not closes)


@pytest.mark.parametrize(
    ("priority", "removed"),
    [
        ("border", [0, 8]),
        ("first", [0, 8]),
        ("larger", [8, 0]),
        ("smaller", [0, 8]),
        ("year", [8, 0]),
    ],
)
def test_the_users_rule_decides_an_overlap(priority, removed):
    tongue = shapely.union(shapely.box(10, 0, 30, 10), shapely.box(6, 4, 10, 6))
    frame = gpd.GeoDataFrame({"year": [1, 2]}, geometry=[shapely.box(0, 0, 10, 10), tongue])
    for rows in [0, 1], *[[1, 0]] * (priority != "first"):
        assert (
            geoquad.clean(frame.iloc[rows], priority=priority).removed_area.sort_index().tolist()
            == removed
        )


def test_a_nested_feature_keeps_its_ground_unless_a_rule_is_given_and_a_duplicate_is_named():
    shapes = shapely.box([0, 0, 2], [0, 0, 2], [9, 9, 4], [9, 9, 4])
    frame = gpd.GeoDataFrame({"name": ["a", "twin", "inner"]}, geometry=shapes)
    with pytest.warns(geoquad.GeoquadWarning, match=r"1 feature lost everything \(twin\)"):
        result = geoquad.clean(frame, id="name")
    assert (result.area.tolist(), result.removed_area.tolist()) == ([77, 0, 4], [4, 81, 0])
    with pytest.warns(geoquad.GeoquadWarning, match=r"\(inner\).*With priority 'smaller'"):
        assert geoquad.clean(frame.drop(1), id="name", priority="larger").area.tolist() == [81, 0]
    assert geoquad.clean(frame.drop(1), priority="smaller").area.tolist() == [77, 4]


@pytest.mark.parametrize(
    ("boxes", "areas"),
    [
        ([(0, 0, 100, 100), (40, 40, 60, 60)], [9600, 400]),
        ([(0, 0, 100, 100), (0, 0, 20, 20)], [9600, 400]),
        ([(0, 0, 100, 100), (81, 40, 101, 60)], [9620, 400]),
        ([(0, 0, 50, 100), (50, 0, 100, 100), (40, 40, 60, 60)], [4800, 4800, 400]),
        ([(-k, -k, k, k) for k in range(1, 4)], [4, 12, 20]),
        ([(-k, -k, k, k) for k in range(1, 21)], [*range(4, 160, 8)]),
    ],
    ids=["inside", "in a corner", "a little over", "astride two", "three deep", "a pile"],
)
def test_a_nested_feature_keeps_its_ground(boxes, areas, tmp_path):
    frame = gpd.GeoDataFrame(geometry=shapely.box(*np.array(boxes).T))
    assert assert_cleans(frame, tmp_path).area.tolist() == areas


def test_holes_of_one_feature_stay_but_not_a_crack_round_an_enclave():
    slit, hole = shapely.box(1, 1, 1.1, 8), shapely.box(3, 3, 7, 7)
    host = shapely.box(0, 0, 10, 10).difference(slit).difference(hole)
    result = geoquad.clean(gpd.GeoSeries([host, shapely.box(3.1, 3.1, 6.9, 6.9)]))
    assert result.union_all().equals(shapely.box(0, 0, 10, 10).difference(slit))
    assert result.area[1] == pytest.approx(3.9**2, rel=0.01)


def test_a_narrow_gap_is_closed_though_one_feature_comes_to_have_all_round_it():
    notched = shapely.box(0, 0, 10, 10).difference(shapely.box(5, 5, 10, 5.1))
    plugs = shapely.box(8, 4, 10, 6), shapely.box(30, 0, 40, 10)
    result = geoquad.clean(
        gpd.GeoSeries([notched, shapely.MultiPolygon(plugs)]),
        gap_width=0.09,
        min_area=1,
        priority="first",
    )
    assert len(result.geometry[0].interiors) == 1  # its width is 0.097
    result = geoquad.clean(
        gpd.GeoSeries([notched, shapely.MultiPolygon(plugs)]), min_area=1, priority="first"
    )
    assert result.area.tolist() == pytest.approx([100, 100])


def test_small_detached_parts_join_a_neighbour_and_islands_and_small_features_stay():
    parts = shapely.box([0, 20, 50], [0, 2, 0], [10, 21, 51], [10, 8, 1])
    shapes = [shapely.MultiPolygon(parts), shapely.box(10, 0, 20, 10), shapely.box(21, 7, 22, 8)]
    result = geoquad.clean(gpd.GeoSeries(shapes), min_area=10)
    assert result.area.tolist() == [101, 106, 1]
    assert (result.added_area.tolist(), result.removed_area.tolist()) == ([0, 6, 0], [6, 0, 0])
    assert [result.attrs["geoquad"][key] for key in ("parts", "parts_left")] == [1, 1]


def test_an_overlap_too_small_for_check_is_fixed_too():
    poke = shapely.box(5e3 - 1e-3, 5e3 - 1e-3, 1e4, 1e4)
    shapes = gpd.GeoSeries([shapely.Polygon([(0, 0), (1e4, 0), (0, 1e4)]), poke])
    assert geoquad.overlaps(shapes).empty and not shapes.is_valid_coverage()
    assert geoquad.clean(shapes).is_valid_coverage()


@pytest.mark.parametrize("call", [geoquad.clean, geoquad.resolve])
@pytest.mark.parametrize("ordinates", ["Z", "M", "ZM"])
@quietly
def test_each_vertex_takes_z_and_m_from_its_own_feature(call, ordinates):
    """An overlap, a T-junction, a corner that reaches into a neighbour, and a bow-tie."""
    rings = [shapely.box(*x) for x in [(0, 0, 10, 10), (9, 2, 20, 12), (20, 2, 30, 5)]]
    rings.append(shapely.Polygon([(40, 0), (44, 4), (44, 0), (40, 4)]))

    def plane(k, xy):
        return np.c_[100 * k + xy @ [1, 2], xy @ [-3, k]][:, : len(ordinates)]

    texts = []
    for k, xy in enumerate(map(shapely.get_coordinates, rings)):
        vertices = ", ".join(" ".join(map(str, row)) for row in np.c_[xy, plane(k, xy)])
        texts.append(f"POLYGON {ordinates} (({vertices}))")
    result = call(gpd.GeoSeries.from_wkt(texts)).geometry
    assert result.is_valid.all() and result.area.sum() == 100 + 110 - 8 + 30 + 8
    for k, shape in enumerate(result):
        assert (shape.has_z, shape.has_m) == ("Z" in ordinates, "M" in ordinates)
        got = shapely.get_coordinates(shape, include_z=shape.has_z, include_m=shape.has_m)
        assert got[:, 2:] == pytest.approx(plane(k, got[:, :2]))


@pytest.mark.parametrize("call", [geoquad.clean, geoquad.resolve])
@pytest.mark.parametrize("second", [(10, 0, 20, 5), (9, 0, 20, 10), (9, 3, 20, 14)])
def test_level_parcels_stay_level(call, second):
    level = shapely.force_3d([shapely.box(0, 0, 10, 10), shapely.box(*second)], 7.1)
    assert (call(gpd.GeoSeries(level)).get_coordinates(include_z=True).z == 7.1).all()


def test_running_out_of_steps_is_said(monkeypatch):
    monkeypatch.setattr(steps, "MOST_STEPS", 1)
    with pytest.warns(geoquad.GeoquadWarning, match="could not be made to agree"):
        geoquad.clean(plots(0, 0.01))


@pytest.mark.parametrize("side", [1, -1])
def test_a_long_edge_does_not_swing_across_a_neighbour_in_geojson(side, tmp_path):
    tip = shapely.Polygon([(5e4, 1), (6e4, 9e3), (4e4, 9e3)])
    shapes = [shapely.box(0, -9e3, 1e5, 0), tip]
    frame = gpd.GeoSeries(shapes, crs=32633).scale(1, side, origin=(0, 0)).translate(4e5, 6e6)
    swings = not geoquad.overlaps(frame.to_crs(4326)).empty
    result = assert_cleans(frame.to_frame("geometry"), tmp_path)
    assert swings == (side < 0) and (result.count_coordinates()[0] > 5) == swings


def test_small_parcels_astride_the_antimeridian():
    west, east = [179.9995, -179.9996], [-179.9995, -179.999]
    frame = gpd.GeoSeries(
        shapely.box([*west, 179.9995], [0, 0, 1], [*east, -179.9995], [1e-3, 1e-3, 1.001]), crs=4326
    )
    result = geoquad.clean(frame, antimeridian="cross", priority="first")
    assert shapely.area(result.geometry.values) == pytest.approx([1e-6, 5e-7, 1e-6])


def test_nothing_to_clean():
    assert geoquad.clean(gpd.GeoSeries([], crs=4326)).empty
    assert geoquad.clean(gpd.GeoSeries([None], crs=3857)).added_area.tolist() == [0]


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        (shapely.Point(0, 0), {}, "Only polygons"),
        (shapely.LineString([(0, 0), (1, 1)]), {}, "Only polygons"),
        (shapely.box(0, 0, 1, 1), {"gap_width": -1}, "gap_width must be .* 0 or more"),
        (shapely.box(0, 0, 1, 1), {"gap_width": "-1m"}, "gap_width must be .* 0 or more"),
        (shapely.box(0, 0, 1, 1), {"priority": "best"}, "border, first, larger"),
    ],
)
def test_bad_input(shape, options, message):
    with pytest.raises(geoquad.GeoquadError, match=message):
        geoquad.clean(gpd.GeoSeries([shape]), **options)


@pytest.mark.slow
@quietly
def test_a_pile_of_near_copies_becomes_a_coverage_of_the_same_ground():
    pile = geoquad.read(CASES / "field" / "pile-of-near-copies.geojson")
    result = geoquad.clean(pile)
    assert result.is_valid_coverage()
    assert shapely.area(result.geometry.values).sum() == pytest.approx(
        pile.union_all().area, rel=1e-4
    )


@pytest.mark.slow
@quietly
@pytest.mark.parametrize("name", ["parcels", "precincts", "communes", "long gap"])
def test_real_layers(name, shared, real_layer, tmp_path):
    maup = shared / "suites" / "maup"
    if name == "parcels":
        assert_cleans(real_layer("cambridge_parcels_2014").to_crs(2249), tmp_path)
    elif name == "precincts":
        assert_cleans(gpd.read_file(maup / "DenverCo_precincts2020_orig.zip"), tmp_path)
    elif name == "communes":
        some = real_layer("fr_communes").cx[2:2.6, 46:46.5].simplify(0.0005).to_frame("geometry")
        assert assert_cleans(some, tmp_path, gap_width=50).attrs["geoquad"]["gaps"] > 50
    else:
        shapes = assert_cleans(
            gpd.read_file(maup / "CO_bad_gap_region.zip"), tmp_path, gap_width=100
        ).geometry
        assert max((shapes.intersection(each).length > 0).sum() - 1 for each in shapes) == 6
