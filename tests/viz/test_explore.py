import html

import folium
import pytest
from shapely import Point

import geoquad
from geoquad.viz import explore
from geoquad.viz.report.page import leaflet
from tests.viz.samples import CASES, MARKUP, case, parcels


def features(view):
    layers = [child for child in view._children.values() if isinstance(child, folium.GeoJson)]
    return [feature for layer in layers for feature in layer.data["features"]]


def tooltips(view):
    return {feature["properties"]["tip"] for feature in features(view)} - {""}


@pytest.mark.parametrize("name", CASES)
def test_every_row_of_every_analysis_has_a_tooltip(name):
    table, sources = case(name)
    view = geoquad.explore(table, *sources)
    assert len(tooltips(view)) == len(table)
    assert ("openstreetmap" in view.get_root().render()) == (table.crs is not None)


def test_projected_rows_are_placed_by_longitude_and_latitude_and_small_ones_marked():
    shapes = [each["geometry"] for each in features(geoquad.explore(geoquad.overlaps(parcels())))]
    marks = [Point(each["coordinates"]) for each in shapes if each["type"] == "Point"]
    assert len(marks) == 3
    assert all(mark.distance(Point(15, 49.65)) < 0.1 for mark in marks)


def test_markup_in_values_and_names_stays_text():
    table = geoquad.overlaps(parcels()).rename(columns={"note_left": MARKUP[1]})
    view = geoquad.explore(table, column=MARKUP[1], tiles=None)
    page = view.get_root().render()
    assert not any(piece in page for piece in ("<script>window", "<img", "u003cimg", "${window"))
    assert all(words in html.unescape("".join(tooltips(view))) for words in MARKUP)


@pytest.mark.parametrize("crs", [32633, None])
@pytest.mark.slow
def test_pointing_at_a_row_shows_its_text_and_runs_none_of_it(browser, crs):
    table = geoquad.overlaps(parcels().set_crs(crs, allow_override=True)).head(1)
    view, page = geoquad.explore(table, tiles=None), browser.new_page()
    libraries = dict(zip(("leaflet.js", "leaflet.css"), leaflet(), strict=True))

    def answer_locally(route):
        name = route.request.url.split("/")[-1]
        kind = "text/css" if name.endswith("css") else "text/javascript"
        route.fulfill(body=libraries.get(name, ""), content_type=kind)

    page.route("**/*", answer_locally)
    page.set_content(view.get_root().render())
    page.hover("canvas")
    shown = page.inner_text(".leaflet-tooltip")
    assert MARKUP[0] in shown
    assert MARKUP[1] in shown
    assert page.evaluate("window.ran") is None
    page.close()


def test_a_large_table_shows_its_largest_rows_and_says_so(monkeypatch):
    monkeypatch.setattr(explore, "MOST_ROWS", 1)
    with pytest.warns(geoquad.GeoquadWarning, match="largest 1 of 3 rows"):
        view = geoquad.explore(geoquad.overlaps(parcels()))
    (tip,) = tooltips(view)
    assert "overlap_area (m²)</b> 50<" in tip
    assert "largest 1 of 3 rows" in view.get_root().render()


def test_an_unknown_base_map_is_named():
    with pytest.raises(geoquad.OptionError, match="'Atlantis' is not a base map"):
        geoquad.explore(geoquad.overlaps(parcels()), tiles="Atlantis")
