"""A report as someone without GIS software uses it, on a desktop and on a phone."""

import csv
import datetime
import decimal
import io
import json

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import LineString, Point, box

import geoquad
from geoquad.viz.report import contents
from tests.viz.reading import cells, choose, downloaded, enter, headings, key, pick, search, view
from tests.viz.samples import X, Y, layer, parcels, ships

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("screen", ["desktop", "phone"])]

LONG = "A long remark, " * 60 + "\nand its last line."
NAMES = ["山田\u3000太郎", "می\u200cخواهم 👩\u200d🔬", "Saint-Étienne", "=1+1", 'a "b"; c', LONG]


def fields():
    """Six squares of a hectare, in a row."""
    return layer(
        [box(X + 100 * k, Y, X + 100 * k + 100, Y + 100) for k in range(6)],
        name=NAMES,
        price=[1234567.89, 1e-5, 0.1 + 0.2, -50.0, 1e22, np.nan],
        key=pd.array([2**60 + 1, None, -3, 4, 5, 6], "Int64"),
        owned=pd.array([True, None, False, True, True, True], "boolean"),
        sown=pd.date_range("2024-05-01 08:30", periods=6, freq="12h", tz="Europe/Paris"),
        day=[datetime.date(2020, 1, k + 1) for k in range(6)],
        rest=pd.to_timedelta([30, 90, 3600, 5, None, 86400], unit="s"),
        tax=[decimal.Decimal(x) for x in ("-1.10", "2.00", "3.25", "4.00", "5.50", "6.00")],
        mixed=[[1, 2], "-x", -1.5, {"a": "b,c"}, None, True],
    )


def woods():
    """Oak covers 100%, 80% and 20% of the first three fields, and ash 60% and 10% of the last."""
    spans = (0, 100), (120, 220), (440, 510)
    return layer([box(X + a, Y, X + b, Y + 100) for a, b in spans], species=["oak", "oak", "ash"])


def street():
    """Forty plots, each over its neighbour by a strip that is a little wider than the last."""
    plots = [box(X + 10 * k, Y, X + 10 * k + 10.1 + k / 20, Y + 30) for k in range(40)]
    return layer(plots, lot=[f"{k + 101}-A" for k in range(40)], owner=["Ng", "Müller"] * 20)


def ponds():
    """Finely drawn discs."""
    rng = np.random.default_rng(0)
    centres = shapely.points(rng.random((300, 2)) * 5000 + (X, Y))
    return layer(shapely.buffer(centres, rng.uniform(20, 40, 300), quad_segs=50))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """For each name, a table and the path of its report."""
    folder, made = tmp_path_factory.mktemp("pages"), {}
    copies = fields().iloc[[0, 1, 0, 1]].assign(copy=[1, 1, 2, 2]).reset_index(drop=True)
    twice = layer([box(X, Y, X + 100, Y + 100)] * 2)
    for name, table, sources in [
        ("faults", geoquad.check(street(), columns=["lot", "owner"]), [street()]),
        ("private", geoquad.check(street(), columns=["lot"]), [street()]),
        ("cover", geoquad.coverage(fields(), woods()), [fields(), woods()]),
        ("species", geoquad.coverage(fields(), woods(), by="species"), [fields(), woods()]),
        ("near", geoquad.near(parcels(), distance=25), [parcels()]),
        ("twice", geoquad.coverage(twice, woods()), [twice, woods()]),
        ("twice over", geoquad.coverage(copies, woods()), [copies, woods()]),
        ("ships", geoquad.encounters(ships(), id="ship", time="time", distance=13), [ships()]),
    ]:
        made[name] = table, folder / f"{name}.html"
        geoquad.report(*made[name], *sources, labels=["fields", "woods"][: len(sources)])
    road = layer([LineString([(X, Y + 50), (X + 170, Y + 50)])], kind=["rd"])
    labels = {"right_share": "Part", "overlap_length": "Shared", "rd": "Lane"}
    made["road"] = geoquad.overlaps(fields()[["name", "geometry"]], road), folder / "road.html"
    geoquad.report(*made["road"], column="kind_right", labels=labels)
    made["some"] = made["faults"][0][:3], folder / "some.html"
    geoquad.report(*made["some"])
    sources = ponds(), layer([Point(X, Y).buffer(9000)])
    table = geoquad.overlaps(*sources)
    for room in 80_000, 30_000:
        made[room] = table, folder / f"{room}.html"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(contents, "BYTE_BUDGET", room)
            geoquad.report(*made[room], *sources)
    return made


@pytest.fixture
def read(pages, visit):
    return lambda name, address="": visit(pages[name][1], address)


def panel(page, name):
    """What is beside the map on a desktop is behind a tab on a phone."""
    if page.is_visible("#tabs"):
        page.click(f"#tabs [data-panel={name}]")


def details(page):
    panel(page, "details")
    assert page.is_visible("#details")
    terms, values = (page.locator(f"#details {x}").all_text_contents() for x in ("dt", "dd"))
    return list(zip(terms, values, strict=True))


def test_a_fault_shows_both_features_own_attributes_and_the_search_finds_them(read):
    page = read("faults")
    assert headings(page) == [
        *("lot_left", "owner_left", "lot_right", "owner_right", "problem"),
        *("area (m²)", "width (m)", "detail", "left row", "right row", "row"),
    ]
    search(page, "105-a")
    assert cells(page, "lot_left") == ["105-A", "104-A"]
    choose(page)
    assert key(page) == ["sliver", "105-A, Ng (row 4)", "106-A, Müller (row 5)"]
    assert details(page)[-6:] == [
        *[("lot", "105-A"), ("owner", "Ng"), ("left row", "4")],
        *[("lot", "106-A"), ("owner", "Müller"), ("right row", "5")],
    ]
    assert [x for x in headings(read("private")) if "_" in x] == ["lot_left", "lot_right"]


def test_the_downloads_are_the_filtered_rows_as_the_tables_own_files_have_them(
    read, pages, tmp_path
):
    page, table = read("cover"), pages["cover"][0]
    search(page, "< 100%")
    table = table[table.covered_share < 1].sort_values("covered_area", ascending=False)
    assert len(table) == 5
    for rows in table, pages["cover"][0].sort_values("covered_area", ascending=False):
        with pytest.warns(geoquad.GeoquadWarning):
            geoquad.write(rows.drop(columns="geometry"), tmp_path / "t.csv", overwrite=True)
        saved = downloaded(page, "csv")
        assert saved.decode() == "\ufeff" + (tmp_path / "t.csv").read_text("utf-8")
        with pytest.warns(geoquad.GeoquadWarning):
            geoquad.write(rows, tmp_path / "t.geojson", overwrite=True)
        ours = json.loads(downloaded(page, "geojson"))
        theirs = json.loads((tmp_path / "t.geojson").read_bytes())
        assert ours["features"] == theirs["features"]
        if rows is table:
            page.click("#clear")
    assert "'=1+1" in [row[0] for row in csv.reader(io.StringIO(saved.decode()))]


def test_the_filters_the_order_the_row_and_the_map_outlive_a_reload(read):
    page = read("faults")
    pick(page, "problem", "overlap (30)")
    search(page, "width < 1.5")
    page.click("th:has-text('area')")
    choose(page, 2)
    before, place = (cells(page, "lot_left"), key(page)), view(page)
    assert before[0][:2] == ["110-A", "111-A"]
    page = read("faults", page.evaluate("location.hash"))
    assert (cells(page, "lot_left"), key(page)) == before
    assert view(page) == pytest.approx(place, abs=0.5)
    assert page.input_value("#search") == "width < 1.5"
    page = read("faults", '#filters=[["absent","x"]]&sort=7&row=999&map=[1&search={}')
    assert page.inner_text("#count") == "1–39 of 39"


def test_a_comparison_is_understood_as_it_is_typed_or_the_page_says_why_not(read):
    page = read("cover")
    for words, shares, hint in [
        ("> 50%", ["1", "0.8", "0.6"], "Read as covered_share > 0.5."),
        ("> 0,5", ["1", "0.8", "0.6"], "Read as covered_share > 0.5."),
        (">0.5", ["1", "0.8", "0.6"], "Read as covered_share > 0.5."),
        ("≥ 0.7 ha", ["1", "0.8"], "Read as covered_area (m²) >= 7000."),
        ("price = 1,234,567.89", ["1"], "Read as price = 1234567.89."),
        ("> half", [], "“half” is not a number."),
        ("price > 5%", [], "price is not in %."),
        ("＞ ５０％", ["1", "0.8", "0.6"], "Read as covered_share > 0.5."),
        ("!= 0", ["1", "0.8", "0.6", "0.2", "0.1"], "Read as covered_share != 0."),
        ("> 50", [], "Read as covered_share > 50. It runs from 0 to 1: for percent, type 50%."),
        (f"key = {2**60}", [], "Read as key"),
        (f"key > {2**60}", ["1"], "Read as key"),
        ("day > 2020-13-45", [], "“2020-13-45” is not a time"),
        ("height > 5", [], "No column is called “height”."),
    ]:
        search(page, words)
        assert cells(page, "covered_share") == shares, words
        assert page.inner_text("#hint").startswith(hint)


def test_lists_and_ranges_filter_together(read):
    page = read("species")
    pick(page, "species", "oak (3)")
    page.select_option("#add", label="covered_share")
    enter(page, "[aria-label='covered_share to']", "90%")
    assert cells(page, "covered_share") == ["0.8", "0.2"]
    pick(page, "species", "ash (2)")
    assert cells(page, "covered_share") == ["0.8", "0.6", "0.2", "0.1"]
    page.select_option("#add", label="sown")
    enter(page, "[aria-label='sown to']", "2024-05-02")
    assert cells(page, "covered_share") == ["0.8", "0.2"]
    enter(page, "[aria-label='sown to']", "May")
    assert "“May” is not a time" in page.inner_text("#hint")


def test_the_headline_legend_histogram_cover_and_map_follow_the_filter(read):
    page = read("species")
    assert page.inner_text("#headline") == "6 rows, 27,000 m² covered"
    whole = view(page)
    pick(page, "species", "ash (2)")
    assert page.inner_text("#headline") == "2 rows, 7,000 m² covered"
    assert page.evaluate("report.chart.layers[1].length") == 1
    page.click("#fit")
    west, _, east, _ = view(page)
    assert east - west < whole[2] - whole[0]
    assert (west + east) / 2 - (whole[0] + whole[2]) / 2 == pytest.approx(200, abs=3)
    panel(page, "summary")
    listed = page.locator("#legend span").all_text_contents()
    assert listed[:2] == ["10%  (1)", "60%  (1)"] and "%" not in "".join(listed[2:])
    assert sum(map(int, page.locator("#histogram b").all_text_contents())) == 2
    assert page.locator("#spread dd").all_inner_texts() == ["3,500 m²", "6,000 m²"]


def test_text_and_numbers_are_as_typed_and_a_long_cell_can_be_read_whole(read):
    page = read("cover")
    assert set(NAMES[:-1]) < set(cells(page, "name"))
    assert {"1234567.89", "0.30000000000000004", "-50"} < set(cells(page, "price"))
    for words, name in ("SAINT-ETIENNE", NAMES[2]), ("山田 太郎", NAMES[0]), ("میخواهم", NAMES[1]):
        search(page, words)
        assert cells(page, "name") == [name]
    search(page, "its last line")
    choose(page)
    assert ("name", LONG) in details(page)


def test_a_page_says_what_was_asked_and_explains_its_terms(read):
    page = read("near")
    assert page.inner_text("#headline") == "3 pairs within 25 m"
    page = read("faults")
    panel(page, "summary")
    assert page.inner_text("#asked") == (
        "Where fields fails to cover the ground exactly once. "
        "An overlap narrower than 0.5 m is a sliver."
    )
    terms = page.locator("#terms dt").all_inner_texts()
    assert {"sliver", "width", "left row, right row"} < set(terms) and "nested" not in terms


def test_the_map_and_the_chosen_row_are_seen_together_and_arrows_move_along_rows(read):
    page = read("faults")

    def in_sight(selector):
        return page.evaluate(
            """(selector) => {
              const target = document.querySelector(selector), box = target.getBoundingClientRect();
              const found = document.elementFromPoint(60, box.top + box.height / 2);
              const wide = document.elementFromPoint(innerWidth - 40, box.top + box.height / 2);
              const uncovered = [found, wide].some((x) => target.contains(x));
              return box.top >= 0 && box.bottom <= innerHeight && uncovered;
            }""",
            selector,
        )

    choose(page, 30)
    lots = cells(page, "lot_left")
    for press, line in (None, 29), ("ArrowDown", 30), ("Home", 0), ("ArrowUp", 0), ("End", 38):
        if press:
            page.keyboard.press(press)
        assert key(page)[1].startswith(lots[line])
        assert in_sight("#map") and in_sight("tr.chosen")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_name_is_found_without_its_hyphen_and_words_in_any_of_a_rows_cells(read):
    page = read("species")
    for words, hint in ("saint etienne", ""), ("oak étienne", "No cell has all of that"):
        search(page, words)
        assert cells(page, "name") == [NAMES[2]]
        assert page.text_content("#hint").partition(",")[0] == hint


def test_the_users_names_are_in_the_table_the_terms_and_the_search(read):
    page = read("road")
    assert cells(page, "kind_right") == ["Lane", "Lane"]
    assert "Part" in page.locator("#terms dt").all_text_contents()
    for words, shares in [
        ("lane", ["0.5882", "0.4118"]),
        ("shared < 80", ["0.4118"]),
        ("> 50%", ["0.5882"]),  # the fields' own shares are all 0
        ("part = 0.4118", ["0.4118"]),
    ]:
        search(page, words)
        assert cells(page, "Part") == shares, words


def test_some_rows_of_an_answer_do_not_pass_for_all_of_it(read):
    assert read("some").inner_text("#selection") == "selected from 39 rows"
    assert not read("faults").is_visible("#selection")


def test_the_main_figure_is_in_sight_beside_the_names(read):
    page = read("species")
    cell = page.locator("tbody tr:first-child .main")
    place = cell.bounding_box()
    assert cell.inner_text() == "1"
    assert place["x"] + place["width"] <= page.viewport_size["width"] + 1


def test_a_filtered_headline_counts_shared_ground_once(read):
    page = read("twice over")
    assert page.inner_text("#headline") == "4 zones, at least 18,000 m² covered"
    search(page, "covered_share < 90%")
    assert page.inner_text("#headline") == "2 zones, at least 8,000 m² covered"
    search(page, "copy = 1")
    assert page.inner_text("#headline") == "2 zones, 18,000 m² covered"


def test_two_equal_zones_are_not_taken_for_classes(read):
    page = read("twice")
    assert page.inner_text("#headline") == "2 zones, at least 10,000 m² covered"
    assert page.text_content("#notes") == ""


def test_an_encounter_names_its_time_and_its_two_tracks(read):
    page = read("ships")
    choose(page)
    assert key(page) == ["4.5, 5 m", "p", "q"]


def test_outlines_are_simplified_before_any_feature_is_left_out(read):
    page = read(80_000)
    assert len(page.text_content("#data")) <= 80_000
    notes = page.text_content("#notes")
    assert "simplified" in notes and "features of" not in notes and "dots" not in notes
    areas = "[...report.data.layers[0]].map((i) => report.data.shapes.areas[i])"
    metres = page.evaluate("report.data.metres")
    assert np.array(page.evaluate(areas)) * metres**2 == pytest.approx(ponds().area, rel=0.02)


def test_room_that_one_source_does_not_need_goes_to_the_other(read):
    page = read(30_000)
    assert 27_000 < len(page.text_content("#data")) <= 30_000
    notes = page.text_content("#notes")
    assert "rows are dots" in notes and "of the 300 features of the left layer" in notes
    assert "the right layer" not in notes
