"""Lines that run along each other: `tolerance` in `overlaps` and `coverage`, and `compare`."""

import itertools

import geopandas as gpd
import numpy as np
import pytest
import shapely
from shapely.ops import substring

import geoquad
from tests.oracle import series

ROAD = "LINESTRING (0 0, 100 0)"


def rows(table, *columns):
    return table[list(columns)].round(3).to_numpy().tolist()


def test_a_street_that_crosses_joins_or_goes_on_is_no_overlap():
    others = series(
        "LINESTRING (50 -9, 50 9)",
        "LINESTRING (20 0, 50 30)",
        "LINESTRING (100 0, 200 0)",
        "LINESTRING (80 0.6, 40 0.6)",
        "LINESTRING (0 1.1, 100 1.1)",
    )
    table = geoquad.overlaps(series(ROAD), others, tolerance=1)
    assert rows(table, "right_id", "relation", "overlap_length") == [[3, "contains", 41.6]]
    assert table.geometry[0].equals_exact(shapely.LineString([(39.2, 0), (80.8, 0)]), 1e-9)


@pytest.mark.parametrize(("degrees", "count"), [(29, 1), (31, 0), (151, 1), (149, 0)])
def test_lines_run_along_each_other_up_to_thirty_degrees(degrees, count):
    turned = series(ROAD).rotate(degrees)
    assert len(geoquad.overlaps(series(ROAD), turned, tolerance=1)) == count


@pytest.mark.parametrize("crs", [32633, 4326])
@pytest.mark.parametrize("kind", ["jitter", "stairs"])
def test_a_line_of_short_edges_runs_along_its_road_and_not_along_one_that_it_crosses(kind, crs):
    steps = np.arange(400)
    xy = np.c_[steps // 2, (steps + 1) // 2] * 2.0
    if kind == "jitter":
        xy = np.c_[steps, steps] + np.random.default_rng(0).normal(0, 0.8, xy.shape)
    roads = series("LINESTRING (0 0, 399 399)", "LINESTRING (0 399, 399 0)")
    trace, roads = (
        x.translate(5e5, 7e6).set_crs(32633).to_crs(crs)
        for x in (series(shapely.LineString(xy)), roads)
    )
    table = geoquad.overlaps(trace, roads, tolerance=5)
    assert rows(table, "right_id", "relation") == [[0, "equal"]]
    assert geoquad.coverage(trace, roads, tolerance=5).covered_share[0] == 1
    assert geoquad.coverage(roads, trace, tolerance=5).covered_share[0] == 1


def test_other_types_overlap_as_they_do_without_it():
    layer = series(ROAD, (10, -5, 20, 5), "LINESTRING (0 0.5, 100 0.5)", "POINT (50 0.2)")
    table = geoquad.overlaps(layer, tolerance=1)
    assert rows(table, "left_id", "right_id", "overlap_length") == [
        [0, 1, 10],
        [0, 2, 100],
        [1, 2, 10],
    ]
    with pytest.warns(geoquad.GeoquadWarning, match="only between two lines"):
        geoquad.overlaps(layer[1:2], layer, tolerance=1)


def test_the_largest_overlap_names_each_road_s_counterpart():
    new = series("LINESTRING (0 0.3, 30 0.3)", "LINESTRING (30 0.3, 100 0.3)")
    table = geoquad.overlaps(series(ROAD), new, tolerance=0.5, keep="largest")
    assert rows(table, "right_id", "overlap_length", "right_share") == [[1, 70.4, 1]]


@pytest.mark.parametrize("crs", [4326, 3857, 32633])
def test_the_tolerance_is_true_on_the_ground_in_every_direction_and_across_two_crss(crs):
    wheel = series(*(f"LINESTRING ({x} {y}, {9 * x} {9 * y})" for x, y in [(99, 0), (0, 99)]))
    wheel = wheel.translate(5e5, 78e5).set_crs(32633)
    for shift, count in (190, 2), (210, 0):
        for k, moved in enumerate([wheel.translate(0, shift), wheel.translate(shift, 0)]):
            table = geoquad.overlaps(wheel[k : k + 1].to_crs(crs), moved, tolerance="0.2km")
            assert len(table) == count // 2


def test_lines_and_polygons_cover_a_road_together_and_no_stretch_counts_twice():
    covers = {
        "bus": series("LINESTRING (0 0.6, 30 0.6)", "LINESTRING (20 -0.6, 40 -0.6)"),
        "park": series((35, -5, 50, 5)),
    }
    table = geoquad.coverage(series(ROAD), covers, tolerance=1)
    assert rows(table, "covered_length", "covered_length_bus", "covered_length_park") == [
        [50, 40.8, 15]
    ]
    with pytest.raises(geoquad.GeometryError, match="give --tolerance"):
        geoquad.coverage(series(ROAD), covers["bus"])


def test_bad_options_name_their_cure():
    with pytest.raises(geoquad.OptionError, match="use near"):
        geoquad.overlaps(series(ROAD), tolerance=1, touching=True)
    with pytest.raises(geoquad.OptionError, match="0 or more"):
        geoquad.overlaps(series(ROAD), tolerance=-1)


def test_compare_tells_each_kind_of_change_of_lines():
    old = series(
        ROAD,
        "LINESTRING (100 0, 200 0)",
        "LINESTRING (100 0, 100 50)",
        "LINESTRING (100 50, 100 90)",
        "LINESTRING (0 0, 0 90)",
        "LINESTRING (50 0, 90 -6)",
    )
    new = series(
        "LINESTRING (100 0, 0 0)",
        "LINESTRING (100 0, 130 0)",
        "LINESTRING (130 0, 200 0)",
        "LINESTRING (100 0, 100 90)",
        "LINESTRING (0 0, 0 40, 9 60, 0 90)",
        "LINESTRING (150 0, 190 5)",
    ).translate(0.2, 0.2)
    table = geoquad.compare(old, new, tolerance=0.5).fillna({"left_id": -1, "right_id": -1})
    assert rows(table, "left_id", "right_id", "change") == [
        [0, 0, "unchanged"],
        [1, 1, "split"],
        [1, 2, "split"],
        [2, 3, "merged"],
        [3, 3, "merged"],
        [4, 4, "reshaped"],
        [5, -1, "removed"],
        [-1, 5, "added"],
    ]


def test_a_cut_near_the_end_of_a_road_is_a_split_and_adds_nothing():
    whole = series(ROAD, "LINESTRING (100 0, 200 0)")
    cut = series("LINESTRING (0 0, 99.4 0)", "LINESTRING (99.4 0, 100 0)", whole[1])
    assert geoquad.compare(whole, cut, tolerance=1).change.tolist() == ["split"] * 2 + ["unchanged"]
    assert geoquad.compare(cut, whole, tolerance=1).change.tolist() == ["merged"] * 2 + [
        "unchanged"
    ]


class Editions:
    """The Cambridge streets, and a copy that is shifted, cut elsewhere, and changed a little."""

    def __init__(self, streets):
        rng = np.random.default_rng(0)
        self.old = streets.geometry.to_crs(26986).reset_index(drop=True)
        lines = self.old.to_numpy()
        long = np.flatnonzero((shapely.length(lines) > 30) & (shapely.get_type_id(lines) == 1))
        self.removed, self.cut = map(set, np.split(rng.choice(long, 625, replace=False), [25]))
        pieces = []
        for k, line in enumerate(lines):
            shares = (0, rng.uniform(0.2, 0.8), 1)
            if k in self.cut:
                pieces += [(k, substring(line, *shares[n : n + 2], True)) for n in (0, 1)]
            elif k not in self.removed:
                pieces.append((k, line))
        # New roads fork from the middles of old ones, some at a sharp angle.
        for k, angle in zip(rng.choice(long, 12), np.linspace(0.2, 2.9, 12), strict=True):
            a, b = (complex(*lines[k].interpolate(x).coords[0]) for x in (14, 15))
            end = a + 25 * (b - a) * np.exp(1j * angle)
            pieces.append((-1, shapely.LineString([(a.real, a.imag), (end.real, end.imag)])))
        self.origin, shapes = map(np.array, zip(*pieces, strict=True))
        self.new = gpd.GeoSeries(shapes, crs=26986).translate(0.18, 0.24)


@pytest.fixture(scope="module")
def editions(real_layer):
    return Editions(real_layer("cambridge_streets"))


@pytest.mark.parametrize("crs", [26986, 2249, 4326], ids=["metres", "feet", "lonlat"])
def test_two_editions_of_cambridge_give_back_their_changes_and_no_side_street(editions, crs):
    table = geoquad.compare(editions.old.to_crs(crs), editions.new.to_crs(crs), tolerance=0.5)
    changed = dict([*table.groupby("change", observed=True)])
    assert set(changed) == {"unchanged", "split", "added", "removed"}
    assert set(changed["removed"].left_id) == editions.removed
    assert set(changed["added"].right_id) == set(np.flatnonzero(editions.origin < 0))
    assert set(changed["split"].left_id) == editions.cut
    links = table.dropna(subset=["left_id", "right_id"])
    assert len(links) == (editions.origin >= 0).sum()
    assert links.left_id.tolist() == editions.origin[links.right_id.astype(int)].tolist()


def test_streets_that_are_cut_anew_across_their_junctions_are_neither_added_nor_removed(editions):
    rng, lines = np.random.default_rng(1), editions.old.drop([*editions.removed]).explode()
    pieces = []
    for chain in shapely.line_merge(shapely.multilinestrings(lines.to_numpy())).geoms:
        cuts = 0, *np.sort(rng.random(int(chain.length // 70))), 1
        pieces += [substring(chain, *ends, True) for ends in itertools.pairwise(cuts)]
    new = gpd.GeoSeries(pieces, crs=26986).translate(0.24, -0.18)
    table = geoquad.compare(editions.old, new, tolerance=1)
    assert set(table.left_id[table.change == "removed"]) == editions.removed
    assert "added" not in set(table.change) and "regrouped" in set(table.change)


def test_the_roads_that_the_other_edition_covers_are_those_that_it_kept(editions):
    shares = geoquad.coverage(editions.old.to_crs(4326), editions.new, tolerance=0.5).covered_share
    assert set(np.flatnonzero(shares < 1)) == editions.removed
    assert shares[[*editions.removed]].max() < 0.1


def test_editions_further_apart_than_the_tolerance_get_a_warning(editions):
    with pytest.warns(geoquad.GeoquadWarning, match="raise --tolerance"):
        geoquad.compare(editions.old, editions.old.translate(3, 4))


@pytest.mark.parametrize(("east", "west"), [(180, -180), (360, 0)])
def test_lines_run_along_each_other_across_the_seam_of_the_map(east, west):
    """They are 2.2 m apart. The second zigzags across, and so is drawn in three parts."""
    a, b = east - 1e-5, west + 1e-5
    old = series(f"LINESTRING ({a} 0, {a} 0.01)", f"LINESTRING ({a} 1, {a} 1.02)", crs=4326)
    zigzag = (
        f"({a} 1, {east} 1.005), ({west} 1.005, {b} 1.01, {west} 1.015), ({east} 1.015, {a} 1.02)"
    )
    new = series(f"LINESTRING ({b} 0, {b} 0.01)", f"MULTILINESTRING ({zigzag})", crs=4326)
    table = geoquad.overlaps(old, new, tolerance=3)
    assert rows(table, "left_id", "right_id", "relation") == [[0, 0, "equal"], [1, 1, "equal"]]
    assert table.overlap_length.tolist() == pytest.approx([1105.743, 2211.49], abs=0.01)
    assert len(geoquad.overlaps(series(old[0], new[0], crs=4326), tolerance=3)) == 1
    assert geoquad.coverage(new, old, tolerance=3).covered_share.tolist() == [1, 1]
    assert geoquad.coverage(new[:1], old, tolerance=2).covered_share.tolist() == [0]
    assert geoquad.compare(old, new, tolerance=3).change.tolist() == ["unchanged"] * 2
    stop = geoquad.along(old[:1], series(f"POINT ({b} 0.005)", crs=4326), distance=3)
    assert stop.from_distance.tolist() == pytest.approx([1105.743 / 2], abs=0.01)


@pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")
@pytest.mark.parametrize(
    "stray",
    [
        f"GEOMETRYCOLLECTION ({ROAD}, POINT (500 500))",
        "MULTILINESTRING ((0 0, 100 0), (500 500, 500 500))",
    ],
)
def test_a_stray_point_does_not_reshape_a_line(stray):
    for old, new in (ROAD, stray), (stray, ROAD):
        assert geoquad.compare(series(old), series(new)).change.tolist() == ["unchanged"]
