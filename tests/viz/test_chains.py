"""A table that went through several analyses is drawn as the last."""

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
    assert Labels(resolved).headline() == "2 features, 4 units² removed"
    assert Labels(geoquad.coverage(resolved, PLOTS)).headline() == "2 zones, 16 units² covered"
    moved = geoquad.apportion(resolved.assign(people=1), resolved, extensive="people")
    assert Labels(moved).subject.colour == "people"


def test_a_sum_over_classes_says_so():
    table = geoquad.coverage(PLOTS[:1], PLOTS.to_frame("geometry").assign(k=[1, 2]), by="k")
    assert Labels(table).headline() == "2 rows, 12 units² covered, summed over classes"


def test_a_table_that_lost_its_description_is_still_summed_over_classes():
    table = geoquad.coverage(PLOTS[:1], PLOTS.to_frame("geometry").assign(k=[1, 2]), by="k")
    table.attrs = {}
    assert Labels(table).headline() == "2 rows, 12 units² covered, summed over classes"


def test_check_carries_both_features_attributes_only_when_asked():
    plots = (
        series((0, 0, 4, 2), (2, 0, 8, 2), (0, 0, 0, 0)).to_frame("geometry").assign(lot=[7, 8, 9])
    )
    assert "lot_left" not in geoquad.check(plots)
    faults = geoquad.check(plots, columns=["lot"])
    assert faults.lot_left.tolist() == [7, 9]
    assert faults.lot_right.fillna(0).tolist() == [8, 0]
