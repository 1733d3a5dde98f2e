"""A table that went through several analyses is drawn as the last."""

import base64
import re
import zlib
from contextlib import suppress

import geopandas as gpd
import pytest

import geoquad
from geoquad.viz.labels import Labels
from tests.oracle import series

PLOTS = series((0, 0, 4, 2), (2, 0, 8, 2))


def test_an_overlay_of_overlaps_does_not_quote_their_old_area(tmp_path):
    sources = geoquad.overlaps(PLOTS), series((3, -1, 9, 9))
    for how in "intersection", "difference":
        table = geoquad.overlay(*sources, how)
        assert Labels(table).headline() == "1 feature"
        geoquad.report(table, tmp_path / f"{how}.html", *sources)


@pytest.mark.filterwarnings("ignore:.*_original")
def test_the_last_analysis_gives_the_headline():
    resolved = geoquad.resolve(geoquad.coverage(PLOTS, PLOTS))
    assert Labels(resolved).headline() == "2 features, up to 4 units² removed from one"
    assert Labels(geoquad.coverage(resolved, PLOTS)).headline() == "2 zones, 16 units² covered"
    moved = geoquad.apportion(resolved.assign(people=1), resolved, extensive="people")
    assert Labels(moved).subject.colour == "people"


@pytest.mark.parametrize("described", [True, False])
def test_ground_under_two_classes_counts_once_in_a_headline(described):
    hectare = series((0, 0, 100, 100))
    cover = gpd.GeoDataFrame({"k": ["a", "b"]}, geometry=[*hectare] * 2)
    table = geoquad.coverage(hectare, cover, by="k")
    table.attrs = table.attrs if described else {}
    assert Labels(table).headline().endswith("s, at least 10,000 units² covered")
    assert Labels(table[:1]).headline().endswith(", 10,000 units² covered")


@pytest.mark.parametrize("question", [geoquad.overlaps, geoquad.check])
@pytest.mark.parametrize("count", [3, 40])
def test_a_pile_counts_once_in_a_headline(question, count):
    """All of these hold the same 5,000 units², and their overlaps cover under 10,000."""
    table = question(series(*[(0, k / 100, 100 - k / 100, 50 + k) for k in range(count)]))
    said = re.fullmatch(r".*, at least ([\d,]+) units² in all", Labels(table).headline())
    assert 5000 <= float(said[1].replace(",", "")) <= table.union_all().area + 0.5


def test_rows_that_only_touch_or_cross_are_added_up():
    zones = series((0, 0, 2, 2), (2, 0, 4, 2))
    assert Labels(geoquad.coverage(zones, zones)).headline() == "2 zones, 8 units² covered"
    roads = series("LINESTRING (0 1, 4 1)", "LINESTRING (1 0, 1 2)", "LINESTRING (0 1, 1 1)")
    assert Labels(geoquad.overlaps(roads[:2], zones)).headline() == "3 overlaps, 6 units in all"
    again = Labels(geoquad.overlaps(roads, zones))
    assert again.headline() == "4 overlaps, 6 units in all"


@pytest.mark.parametrize(("crs", "metres"), [(32633, 800), (4326, round(800 / 0.9996, 1))])
def test_stretches_that_overlap_end_to_end_add_up_to_their_road(crs, metres):
    pieces = [f"LINESTRING ({x} 0, {x + 100} 0)" for x in range(0, 500, 100)]
    old = series("LINESTRING (0 0, 500 0, 500 300)")
    new = series(*pieces, "LINESTRING (400 0, 500 0, 500 300)")
    old, new = (x.translate(5e5, 7e6).set_crs(32633).to_crs(crs) for x in (old, new))
    table = geoquad.overlaps(old, new, tolerance=20)
    assert table.overlap_length.sum() > 1000
    assert Labels(table).headline() == f"6 overlaps, {metres} m in all"


def test_lines_along_a_pole_still_have_a_headline():
    coast = series(*(f"LINESTRING (0 {y}, 0 -90, 9 -90)" for y in (-80, -81, -82)), crs=4326)
    assert Labels(geoquad.overlaps(coast, coast[:1])).headline().endswith(" 1,117 km in all")


@pytest.mark.filterwarnings("ignore:.*targets overlap")
def test_an_apportioned_table_with_no_options_recorded_plots_in_one_colour():
    table = geoquad.apportion(PLOTS.to_frame("geometry").assign(n=[1, 9]), PLOTS, extensive="n")
    del table.attrs["geoquad"]["options"]
    assert Labels(table).subject.colour is None
    assert len(geoquad.plot(table).get_legend().get_texts()) == 1


def test_no_picture_holds_an_attribute_that_the_table_lacks(tmp_path):
    plots = PLOTS.to_frame("geometry").assign(owner=["ALICE", "BOB"], lot=["L-1", "L-2"])

    def held(table):
        geoquad.report(table, tmp_path / "a.html", plots, overwrite=True)
        page = (tmp_path / "a.html").read_bytes()
        for blob in re.findall(rb"[A-Za-z0-9+/=]{12,}", page):
            with suppress(ValueError, zlib.error):
                page += zlib.decompress(base64.b64decode(blob))
        legend = geoquad.plot(table, plots, row=0).get_legend().get_texts()
        shown = geoquad.explore(table, plots).get_root().render()
        return page.decode(errors="replace"), " ".join(x.get_text() for x in legend), shown

    for table in geoquad.check(plots), geoquad.overlaps(plots, columns=[]):
        assert not any("ALICE" in each for each in held(table))
    assert all("L-2" in x and "ALICE" not in x for x in held(geoquad.check(plots, columns="lot")))


def test_check_carries_both_features_attributes_only_when_asked():
    plots = (
        series((0, 0, 4, 2), (2, 0, 8, 2), (0, 0, 0, 0)).to_frame("geometry").assign(lot=[7, 8, 9])
    )
    assert "lot_left" not in geoquad.check(plots)
    faults = geoquad.check(plots, columns=["lot"])
    assert faults.lot_left.tolist() == [7, 9]
    assert faults.lot_right.fillna(0).tolist() == [8, 0]
