"""What a report tells of a change, a cleaning and an encounter; and by keyboard, and on paper."""

import io

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from matplotlib.image import imread
from shapely import box

import geoquad
from geoquad.viz.colours import PARTNERS
from tests.oracle import quietly
from tests.viz.reading import cells, choose, enter, headings, key, search, view
from tests.viz.samples import X, Y, layer

pytestmark = pytest.mark.slow


def plots(*corners, **columns):
    return layer([box(X + a, Y + b, X + c, Y + d) for a, b, c, d in corners], **columns)


@pytest.fixture
def read(tmp_path, visit):
    def opened(table, *sources, **options):
        geoquad.report(table, tmp_path / "r.html", *sources, **options)
        return visit(tmp_path / "r.html")

    return opened


@pytest.fixture
def flooded(read):
    """Of three fields, two floods cover all, all but 0.4 m², and half."""
    fields = plots(*[(0, 100 * k, 100, 100 * k + 100) for k in range(3)], name=[*"abc"])
    floods = plots((-9, -9, 33.3, 250), (33.3, -9, 109, 250))
    floods.geometry = floods.difference(box(X + 50, Y + 150, X + 51, Y + 150.4))
    return read(geoquad.coverage(fields, {"flood": floods, "marsh": fields[2:].centroid.buffer(9)}))


def colour_at(page, place):
    """On the map, at a share of its width and of its height."""
    pixels = imread(io.BytesIO(page.locator("#map").screenshot()))
    return to_hex(pixels[int(place[1] * pixels.shape[0]), int(place[0] * pixels.shape[1]), :3])


@pytest.mark.parametrize("size", [(844, 390), (932, 430), (667, 375), (1024, 560)])
def test_a_low_screen_shows_rows_under_a_filter(flooded, size):
    flooded.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    flooded.select_option("#add", label="covered_share")
    search(flooded, "> 0")
    scroll, row = (flooded.locator(x).bounding_box() for x in ("#scroll", "tbody tr:first-child"))
    assert row["y"] + row["height"] <= scroll["y"] + scroll["height"] <= size[1]
    assert flooded.locator("#map").bounding_box()["height"] > 250


def test_only_what_is_wholly_covered_is_100_percent(flooded):
    assert cells(flooded, "covered_share_flood") == ["1", "0.9999", "0.5"]
    for name in "", "covered_share_flood":
        for words, names in ("=", "a"), (">=", "a"), ("!=", "bc"), ("<", "bc"):
            search(flooded, f"{name} {words} 100%")
            assert cells(flooded, "name") == [*names]


def test_keys_move_along_the_list_of_filters_and_enter_adds_one(flooded):
    flooded.focus("#add")
    for press in "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "n":
        flooded.keyboard.press(press)
        assert flooded.input_value("#add") and not flooded.locator(".filter").count()
    flooded.keyboard.press("Enter")
    assert flooded.locator(".filter span").all_text_contents() == ["name"]
    assert flooded.evaluate("document.activeElement.ariaLabel") == "name"


def test_a_range_of_50_on_a_share_gets_a_hint(flooded):
    flooded.select_option("#add", label="covered_share")
    enter(flooded, "[aria-label='covered_share from']", "50")
    assert flooded.inner_text("#hint") == "covered_share runs from 0 to 1: for percent, type 50%."


def test_a_column_of_text_is_searched_by_its_name(read):
    page = read(geoquad.overlaps(plots((0, 0, 9, 9)), plots((1, 1, 2, 2), (8, 8, 12, 12))))
    for words, found in [
        ("relation = contains", ["contains"]),
        ('Relation != "Contains"', ["partial"]),
        ("relation = contain", []),
        ("relation > contains", []),
    ]:
        search(page, words)
        assert cells(page, "relation") == found
    assert page.inner_text("#hint") == "relation is text, so it takes only = and !=."


@pytest.mark.parametrize(("zone", "said"), [(None, "no time zone given"), ("UTC", "UTC")])
def test_an_encounter_shows_both_ships_where_they_were_though_one_lies_still(read, zone, said):
    times = pd.date_range("2024-05-01 08:00", periods=2, freq="20s", tz=zone)
    places = shapely.points(X + np.array([0, 0, -100, 100]), Y + np.array([30, 30, -30, -30]))
    ships = layer(places, ship=["moored"] * 2 + ["tug"] * 2, time=[*times, *times])
    page = read(geoquad.encounters(ships, id="ship", time="time", distance=70), ships)
    choose(page)
    assert key(page)[0].startswith("2024-05-01 08:00:10") and f"({said})" in key(page)[0]
    assert key(page)[1:] == ["moored", "tug"]
    step = 30 / np.ptp(view(page)[1::2])
    assert (colour_at(page, (0.5, 0.5 - step)), colour_at(page, (0.5, 0.5 + step))) == PARTNERS


def test_a_cleaning_says_from_and_to_and_what_was_emptied_and_which_gaps_are_left(read):
    """Four plots lie round a yard of 100 m². One overlaps the next, and one is there twice."""
    corners = (0, 0, 21, 10), (20, 0, 30, 20), (10, 20, 30, 30), (0, 10, 10, 30), (0, 10, 10, 30)
    lots = plots(*corners, lot=[*"abcde"])
    page = read(quietly(geoquad.clean, lots, priority="first"), lots)
    assert page.inner_text("#headline").endswith(
        "210 m² changed hands, features emptied: 1, gaps left: 1"
    )
    assert not [x for x in headings(page) if "left" in x or "right" in x]
    columns = (cells(page, x) for x in ("transfer", "lot (from)", "lot (to)", "area (m²)"))
    assert sorted(zip(*columns, strict=True)) == [
        ("emptied", "e", "", "200"),
        ("gap left", "", "", "100"),
        ("overlap", "b", "a", "10"),
        ("overlap", "e", "d", "200"),
    ]
    choose(page, 4)
    assert key(page) == ["overlap", "from: b (row 1)", "to: a (row 0)"]


def test_a_change_names_the_old_and_the_new_and_shows_all_parts_of_a_split(read):
    old = plots((0, 0, 100, 20), (0, 20, 100, 40), lot=["7", "8"])
    parts = (0, 0, 2, 20), (2, 0, 50, 20), (50, 0, 100, 20), (0, 20, 100, 45)
    new = plots(*parts, lot=["7a", "7b", "7c", "8"])
    page = read(geoquad.compare(old, new, id="lot"), old, new)
    assert headings(page)[:2] == ["old", "new"]
    choose(page, 4)
    assert key(page) == ["reshaped", "old: 8", "new: 8"]
    choose(page, 1)
    assert key(page) == ["split", "old: 7", "new: 7a, 7b, 7c"]
    assert np.ptp(view(page)[::2]) > 100
    assert len(page.evaluate("report.chart.partnersOf(report.chart.relatedTo(0))[1]")) == 3


def test_paper_has_all_filtered_rows_and_all_columns_and_the_legends_colours(read):
    notes = {f"note_{k}": f"remark {k} " * (k + 1) for k in range(12)}
    zones = plots(*[(k, 0, k + 1, 9) for k in range(150)], name=[f"z{k}" for k in range(150)])
    page = read(geoquad.coverage(zones.assign(**notes), plots((0, 0, 130, 5))))
    search(page, "> 0")
    names = set(page.locator("#scroll th").all_text_contents())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    try:
        assert set(page.locator("#printed th").all_inner_texts()) == names
        for table in page.locator("#printed table").all():
            listed = table.locator("td:first-child").all_inner_texts()
            assert sorted(listed) == sorted(zones.name[:130])
        assert page.is_visible("#printed") and not page.is_visible("#scroll")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        adjust = "getComputedStyle(document.querySelector('#legend .swatch')).printColorAdjust"
        assert page.evaluate(adjust) == "exact"
    finally:
        page.emulate_media(media="screen")
