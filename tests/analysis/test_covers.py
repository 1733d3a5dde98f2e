"""Several covers, thresholds, and shares that are exactly 1."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from tests.oracle import quietly, series

BOW_TIE = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])


def utm(*boxes):
    return series(*boxes, crs=32633).translate(5e5, 5e6)


def test_covers_may_each_have_their_own_crs_and_form(tmp_path):
    utm((0, 0, 30, 10)).to_crs(3857).to_file(tmp_path / "flood.gpkg")
    marsh = utm((20, 0, 50, 10)).to_crs(4326).__geo_interface__
    covers = {"flood": tmp_path / "flood.gpkg", "marsh": marsh, "far": utm((900, 0, 910, 10))}
    table = geoquad.coverage(utm((0, 0, 100, 10)), covers, geometry=False)
    assert table.filter(like="share").iloc[0].to_dict() == pytest.approx(
        {"covered_share": 0.5, "covered_share_flood": 0.3, "covered_share_marsh": 0.3}
        | {"covered_share_far": 0},
        abs=1e-5,
    )
    assert table.attrs["geoquad"]["features"] == 4
    assert geoquad.coverage(utm((0, 0, 100, 10)), marsh).columns.size == 3


def test_a_cover_past_the_antimeridian_meets_zones_on_this_side():
    zones, west = series((-176, 0, -174, 1), crs=4326), series((-176, 0, -175, 1), crs=4326)
    table = geoquad.coverage(zones, {"west": west, "east": series((185, 0, 186, 1), crs=4326)})
    assert table.filter(like="share").iloc[0].tolist() == pytest.approx([1, 0.5, 0.5])


def test_faults_name_the_cover_that_has_them():
    zones, many = series((0, 0, 2, 2)), series((0, 0, 1, 1), (1, 1, 2, 2))
    with pytest.warns(geoquad.GeoquadWarning, match="^the marsh source: repaired 1 ") as caught:
        table = geoquad.coverage(zones, {"flood": many, "marsh": BOW_TIE})
    assert len(caught) == table.attrs["geoquad"]["repaired"] == 1
    assert table.covered_area.tolist() == [3]
    with pytest.raises(geoquad.GeometryError, match=r"^the wells source: .* is a Point"):
        geoquad.coverage(zones, {"flood": many, "wells": shapely.Point(1, 1)})
    covers = {"flood": many.set_crs(3857), "marsh": zones, "park": zones.set_crs(3857)}
    with pytest.raises(geoquad.CRSError, match=r"^the marsh source has no CRS"):
        geoquad.coverage(zones.set_crs(3857), covers)
    cured = geoquad.coverage(zones.set_crs(3857), covers, crs=3857)
    assert cured.covered_share_marsh.tolist() == [1]


@pytest.mark.parametrize(
    ("cover", "options", "words"),
    [
        ({}, {}, "a name of its own"),
        ({1: BOW_TIE, "1": BOW_TIE}, {}, "a name of its own"),
        ({"a": BOW_TIE}, {"by": "kind"}, "by is for one cover"),
        (BOW_TIE, {"wide": True}, "needs by"),
    ],
)
def test_covers_that_make_no_sense_are_refused(cover, options, words):
    with pytest.raises(geoquad.OptionError, match=words):
        geoquad.coverage(series((0, 0, 2, 2)), cover, **options)


def test_wide_has_columns_for_a_missing_class_and_for_one_that_covers_nothing():
    shapes = series((0, 0, 1, 1), (0, 0, 2, 1), (8, 8, 9, 9))
    cover = gpd.GeoDataFrame({"use": ["wood", None, "lake"]}, geometry=shapes)
    zones = gpd.GeoSeries([shapely.box(0, 0, 4, 1), None])
    table = geoquad.coverage(zones, cover, by="use", wide=True).filter(like="share")
    assert list(table) == [f"covered_share{x}" for x in ("", "_lake", "_wood", "_missing")]
    np.testing.assert_array_equal(table, [[0.5, 0, 0.25, 0.5], [np.nan] * 4])
    assert geoquad.coverage(zones, cover[:0], by="use", wide=True).covered_area.tolist() == [0, 0]


def test_columns_that_are_set_aside_again_and_again_are_numbered():
    table = series((0, 0, 4, 1))
    for width in 1, 2, 3, 4:
        table = quietly(geoquad.coverage, table, series((0, 0, width, 1)))
    ends = "_original", "_original_2", "_original_3", ""
    assert [table[f"covered_area{end}"][0] for end in ends] == [1, 2, 3, 4]


@pytest.mark.parametrize("crs", [4326, 3857, 32614])
@pytest.mark.parametrize("radius", [1e-4, 3])
def test_what_is_wholly_covered_has_a_share_of_exactly_one(crs, radius):
    steps = np.linspace(-3, 3, 8) * radius
    x, y = np.mgrid[:7, :7].reshape(2, -1)
    cells = shapely.box(steps[x] - 99, steps[y] + 40, steps[x + 1] - 99, steps[y + 1] + 40)
    centres = shapely.points(np.random.default_rng(0).uniform(-1, 1, (20, 2)) * radius + (-99, 40))
    shapes = shapely.buffer(centres, radius, quad_segs=2), cells, [shapely.box(-110, 30, -88, 50)]
    zones, cells, state = (gpd.GeoSeries(each, crs=4326).to_crs(crs) for each in shapes)
    for layer in zones, zones.boundary:
        assert (geoquad.coverage(layer, cells).covered_share == 1).all()
        assert (
            geoquad.coverage(layer, {"a": cells[::2], "b": cells[1::2]}).covered_share == 1
        ).all()
        assert (geoquad.overlaps(layer, state).left_share == 1).all()
        ones = layer.to_frame("geometry").assign(one=1)
        assert geoquad.summarize(state, ones, sum="one", min_share=1).one_sum.tolist() == [20]


def test_a_country_with_a_house_left_bare_is_not_wholly_covered():
    country, house = shapely.box(0, 44, 7, 50), shapely.box(3, 47, 3.0003, 47.0003)
    zones, cover = (gpd.GeoSeries([x], crs=4326) for x in (country, country.difference(house)))
    assert 1 - 1e-8 < geoquad.coverage(zones, cover).covered_share[0] < 1


class TestThresholds:
    def tracts(self, *boxes, people):
        return gpd.GeoDataFrame({"people": people}, geometry=series(*boxes))

    @pytest.mark.parametrize("limit", [{"min_area": 0.01}, {"min_share": 0.001}])
    def test_a_sliver_of_a_tract_with_no_value_blanks_no_target(self, limit):
        tracts = self.tracts((0, 0, 10, 10), (10, 0, 20, 10), people=[50, np.nan])
        wards = series((0, 0, 10.00005, 10), (10.00005, 0, 20, 10))
        assert quietly(geoquad.apportion, tracts, wards, extensive="people").people.isna().all()
        with pytest.warns(geoquad.GeoquadWarning, match="so 1 target has no"):
            table = geoquad.apportion(tracts, wards, extensive="people", **limit)
        np.testing.assert_array_equal(table.people, [50, np.nan])

    def test_the_other_pieces_get_a_slivers_part_but_not_what_is_outside(self):
        tracts = self.tracts((0, 0, 100, 1), people=[100])
        wards = series((0, 0, 20, 1), (20, 0, 80, 1), (80, 0, 84, 1))
        with pytest.warns(geoquad.GeoquadWarning, match="outside the targets: 16.00 of people"):
            table = geoquad.apportion(tracts, wards, extensive="people", min_share=0.2)
        assert table.people.tolist() == pytest.approx([21, 63, 0])

    def test_a_feature_that_has_only_slivers_is_reported_as_left_outside(self):
        tracts = self.tracts((0, 0, 1, 1), (1, 0, 9, 1), people=[7, 8])
        with pytest.warns(geoquad.GeoquadWarning, match="outside the targets: 7.00 of people"):
            table = geoquad.apportion(tracts, series((0, 0, 9, 1)), extensive="people", min_area=2)
        assert table.people.tolist() == [8]

    @pytest.mark.parametrize(
        ("houses", "people"),
        [([1, 2, 3, 50, 99], [75, 25, 0]), ([99], [100 / 98 * 20, 100 / 98 * 78, 0])],
    )
    def test_with_weights_they_get_it_by_weight_or_else_by_area(self, houses, people):
        tracts = self.tracts((0, 0, 100, 1), people=[100]).assign(age=40)
        wards, houses = (
            series((0, 0, 20, 1), (20, 0, 98, 1), (98, 0, 100, 1)),
            shapely.points(houses, 0.5),
        )
        table = geoquad.apportion(
            tracts, wards, extensive="people", intensive="age", weights=houses, min_area=3
        )
        assert table.people.tolist() == pytest.approx(people)
        np.testing.assert_allclose(table.age, [40, 40, np.nan])

    def test_an_area_is_asked_only_of_polygons_and_a_share_of_all(self):
        lower = ["POINT (1 1)", "MULTIPOINT (1 1, 9 9, 8 8)", "LINESTRING (1 1, 9 1)"]
        things = [*shapely.from_wkt(lower), shapely.box(0, 0, 1, 1)]
        zones = series((0, 0, 2, 2))
        counts = [
            geoquad.summarize(zones, things, **limit).feature_count[0]
            for limit in ({"min_area": 1}, {"min_area": 5}, {"min_share": 0.2}, {"min_share": 0.5})
        ]
        assert counts == [4, 3, 3, 2]

    def test_a_percentage_is_refused(self):
        with pytest.raises(geoquad.OptionError, match=r"For 5%, give 0\.05"):
            geoquad.summarize(BOW_TIE, BOW_TIE, min_share=5)


def test_codes_name_their_columns_alike_with_a_null_among_them():
    squares = shapely.box([0, 1, 2], 0, [1, 2, 3], 1)
    cover = gpd.GeoDataFrame({"code": [1, 2.5, None]}, geometry=squares)
    table = geoquad.coverage(shapely.box(0, 0, 4, 1), cover, by="code", wide=True)
    shares = table.filter(like="covered_share_").iloc[0].to_dict()
    assert shares == {f"covered_share_{code}": 0.25 for code in ("1", "2.5", "missing")}
