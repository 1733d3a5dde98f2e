import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad.viz.report import contents
from tests.rasters import placed, save
from tests.viz.reading import cells, choose, key, search, view
from tests.viz.samples import CASES, MARKUP, X, Y, case, layer, parcels

PIXELS_ACROSS = """(metres) => {
  const { zoom, pen, canvas: { width, height } } = report.chart.painter;
  const reach = metres * zoom / report.data.metres;
  return [...pen.getImageData(width / 2 - reach, height / 2, 2 * reach, 1).data];
}"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.mark.slow
def test_a_reader_sorts_filters_and_clicks_through_to_a_sliver(visit, path):
    source = parcels()
    geoquad.report(geoquad.overlaps(source, id="name"), path, source)
    page = visit(path)
    assert page.inner_text("header p") == "3 overlaps, 59.2 m² in all"
    assert sum(map(int, page.locator("#histogram b").all_text_contents())) == 3
    assert cells(page, "overlap_area (m²)") == ["50", "9", "0.2"]
    page.click("th:has-text('overlap_area')")
    assert cells(page, "overlap_area (m²)") == ["0.2", "9", "50"]
    page.click("th:has-text('left_id')")
    page.click("th:has-text('left_id')")
    assert cells(page, "left_id") == ["e", "c", "a"]

    page.fill("#search", "PLAIN")  # with no Enter
    page.wait_for_selector("#count:text-is('1–1 of 1, filtered from 3')")
    assert cells(page, "left_id") == ["e"]
    search(page, "< 10")
    assert page.inner_text("#count") == "1–2 of 2, filtered from 3"
    whole = view(page)
    page.click("tbody tr:nth-child(2)")
    close = view(page)
    assert whole[3] - whole[1] > 2000
    assert 10 < close[3] - close[1] < 20
    assert close[0] > 3000
    assert key(page) == ["partial", "c", "d"]
    # Four metres either side of the sliver lie its two features, one blue and one green.
    west, *_, east = np.reshape(page.evaluate(PIXELS_ACROSS, 4), (-1, 4))
    assert (np.argmax(west[:3]), np.argmax(east[:3])) == (2, 1)
    box = page.evaluate("[...report.data.shapes.box(report.data.shapeOf[2])]")
    assert (box[2] - box[0]) * page.evaluate("report.data.metres") == pytest.approx(0.02, rel=0.01)

    page.click("#whole")
    assert view(page) == pytest.approx(whole, abs=20)
    spot = page.evaluate("report.chart.painter.pixel(report.data.shapes.spots[1])")
    page.click("#map", position=dict(zip("xy", spot, strict=True)))
    assert key(page) == ["partial", "e", "f"]


@pytest.mark.slow
def test_markup_in_values_names_and_titles_stays_text(visit, path):
    source = parcels().rename(columns={"name": MARKUP[1]})
    table = geoquad.overlaps(source, id="note")
    geoquad.report(table, path, source, column="note_left", title=MARKUP[0])
    page = visit(path)
    choose(page)
    assert page.inner_text("h1") == page.title() == MARKUP[0]
    assert set(MARKUP) <= set(page.locator("td").all_text_contents())
    assert f"{MARKUP[1]}_left" in page.locator("th").all_text_contents()
    assert MARKUP[1] in page.inner_text("#chosen")
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        None,
        0,
        3,
    ]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_every_row_of_every_analysis_is_listed(visit, path, name):
    table, sources = case(name)
    geoquad.report(table, path, *sources)
    page = visit(path)
    assert sorted(map(int, cells(page, "row"))) == table.index.tolist()
    assert page.inner_text("#asked").endswith(".")
    if len(table):
        choose(page)
        assert page.is_visible("#chosen")
    if name == "awkward":
        assert str(2**60 + 1) in cells(page, "whole_left")


@pytest.mark.slow
def test_over_100_000_rows_stay_under_20_mb_and_the_page_says_what_it_left_out(visit, path):
    count, rng = 100_500, np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    rings = rng.uniform(10, 30, (count, 40, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    source = layer(shapely.polygons(rings + rng.random((count, 1, 2)) * 30_000 + (X, Y)))
    table = source.assign(
        left_id=source.index,
        right_id=source.index,
        relation="equal",
        overlap_area=source.area,
        overlap_length=0.0,
        noise=[rng.bytes(80).hex() for _ in range(count)],
    )
    geoquad.report(table, path, source)
    assert path.stat().st_size < 20_000_000
    page = visit(path)
    notes = page.inner_text("#notes")
    for words in "largest 100,000 of 100,500 rows", "lacks 1 column: noise", "simplified":
        assert words in notes
    assert "no GeoJSON" in notes and not page.is_visible("#geojson")
    choose(page)
    assert key(page)[1] == str(source.area.idxmax())
    page.click("#next")
    assert page.inner_text("#count") == "101–200 of 100,000"


def test_the_closest_pairs_are_those_kept(monkeypatch, visit, path):
    monkeypatch.setattr(contents, "MOST_ROWS", 3)
    geoquad.report(case("near")[0], path)
    assert cells(visit(path), "distance (m)") == ["0", "0", "0"]


def test_a_file_is_replaced_only_when_asked_and_never_by_half(path):
    table = geoquad.overlaps(parcels())
    path.write_text("mine")
    with pytest.raises(geoquad.WriteError, match="exists"):
        geoquad.report(table, path)
    with pytest.raises(geoquad.OptionError, match="no column"):
        geoquad.report(table, path, column="absent", overwrite=True)
    with pytest.raises(geoquad.WriteError, match=r"\.html"):
        geoquad.report(table, path.with_suffix(".shp"))
    assert [each.read_text() for each in path.parent.iterdir()] == ["mine"]
    geoquad.report(table, path, overwrite=True)
    assert path.read_text("utf-8").startswith("<!doctype html>")


@pytest.mark.slow
def test_a_table_that_no_file_could_hold_is_shown_with_notes(visit, path):
    source = parcels().set_crs(None, allow_override=True)
    table = geoquad.overlaps(source, source.iloc[1::2]).set_index(
        ["left_id", "right_id"], drop=False
    )
    geoquad.report(table.assign(note=pd.Series("caf\udce9", table.index, object)), path)
    page = visit(path)
    assert set(cells(page, "note")) == {"caf?"}
    assert "not valid text" in page.inner_text("#notes")
    assert "longitude and latitude" in page.inner_text("#notes") and not page.is_visible("#geojson")


@pytest.mark.slow
def test_a_raster_is_named_and_its_mean_is_rounded(visit, path):
    raster = save(path.with_name("heights.tif"), np.array([[1, 1, 2]], "u1"))
    zones = placed([shapely.box(0, 0, 3, 1)]).assign(own_mean=0.123456)
    table = geoquad.summarize(zones, raster, mean="band_1")
    geoquad.report(table, path, zones, raster, labels=["wards", "the survey"])
    assert "wards holds of the cells of the survey." in path.read_text("utf-8")
    geoquad.report(table, path, overwrite=True)
    page = visit(path)
    assert page.inner_text("#asked").endswith("the cells of heights.")
    assert (cells(page, "band_1_mean"), cells(page, "own_mean")) == (["1.333"], ["0.123456"])
