import sys

import geopandas as gpd
import numpy as np
import pytest
import shapely
from matplotlib import pyplot
from matplotlib.colors import to_hex
from shapely import MultiPolygon, Polygon, box

import geoquad
from geoquad.viz.partners import partners
from geoquad.viz.scene import stage
from tests.viz.samples import AFRICA, CASES, MARKUP, X, Y, case, layer, parcels

RED, WHITE = "#d7301f", "#ffffff"


def legend(ax):
    ax.figure.canvas.draw()
    return [entry.get_text() for entry in ax.get_legend().get_texts()] if ax.get_legend() else []


def colour_at(ax, x, y):
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())
    across, up = ax.transData.transform((x, y))
    return to_hex(pixels[int(len(pixels) - up), int(across), :3] / 255)


@pytest.mark.parametrize("name", CASES)
def test_the_legend_of_every_analysis_counts_all_its_rows(name):
    table, sources = case(name)
    labels = legend(geoquad.plot(table, *sources))
    counts = [int(label.split("(")[-1][:-1]) for label in labels if label.endswith(")")]
    assert sum(counts) == len(table)


def test_a_ring_that_has_collapsed_to_a_point_does_not_stop_the_map():
    plots = gpd.GeoSeries([Polygon([(1, 1)] * 4), box(0, 0, 4, 4), box(2, 0, 6, 4)])
    ax = geoquad.plot(geoquad.overlaps(plots[1:]), plots)
    assert colour_at(ax, 3, 2) != colour_at(ax, 1, 3) != WHITE


def test_any_column_can_give_the_colours():
    table, _ = case("awkward")
    ax = pyplot.subplots()[1]
    for column in table.columns.drop("geometry"):
        ax.clear()
        assert geoquad.plot(table, column=column, ax=ax) is ax
        assert ax.get_legend().get_title().get_text() == column + " (UTC)" * ("when" in column)


def test_a_two_centimetre_sliver_in_a_city_gets_a_marker_until_it_can_be_seen():
    ax = geoquad.plot(geoquad.overlaps(parcels()))
    step = np.ptp(ax.get_xlim()) / 400
    assert colour_at(ax, X + 3009.99 + step, Y + 5) == RED
    ax.set(xlim=(X + 3000, X + 3020), ylim=(Y, Y + 10))
    assert colour_at(ax, X + 3009.99 + 20 / 400, Y + 5) == WHITE


def test_the_legend_and_the_title_have_units():
    ax = geoquad.plot(geoquad.overlaps(parcels()), column="overlap_area")
    assert legend(ax) == ["0.2 m²  (1)", "9 m²  (1)", "50 m²  (1)"]
    assert ax.get_title("left") == "3 overlaps, 59.2 m² in all"
    bare = geoquad.overlaps(parcels().set_crs(None, allow_override=True))
    assert geoquad.plot(bare).get_title("left") == "3 overlaps, 59.2 units² in all"


@pytest.mark.parametrize("height", [0.5, 0.8, 1, 2])
def test_a_long_legend_stays_on_the_page(height):
    table = geoquad.overlaps(layer([box(X, Y, X + 1, Y + height)] * 2)).assign(note="long " * 8)
    ax = geoquad.plot(table, column="note")
    assert legend(ax) == ["long " * 8 + "  (1)"]
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1999, 2014, 2014], ["1999  (1)", "2014  (2)"]),
        ([2**60, 2**60, 2**60 + 1], [f"{2**60}  (2)", f"{2**60 + 1}  (1)"]),
        ([0.5, np.nan, -sys.float_info.max], ["0.5  (1)", "no value  (2)"]),
    ],
)
def test_years_long_keys_and_missing_values_are_labelled_as_such(values, labels):
    assert legend(geoquad.plot(geoquad.overlaps(parcels()).assign(n=values), column="n")) == labels


def test_the_scale_bar_is_true_in_web_mercator():
    north = 8_399_738  # 60° N, where a unit is half a metre
    ax = geoquad.plot(geoquad.overlaps(layer([box(0, north, 1000, north + 1000)] * 2, 3857)))
    (bar,) = ax.artists
    assert bar.txt_label.get_text() == "100 m"
    assert bar.size_bar.get_children()[0].get_width() == pytest.approx(200, rel=0.01)


def test_a_hole_is_left_open_however_its_ring_winds():
    ring = Polygon(box(0, 0, 9, 9).exterior, [box(3, 3, 6, 6).exterior])
    table = geoquad.overlaps(layer([ring, ring], None)).set_geometry([ring])
    ax = geoquad.plot(table.assign(relation="partial"))
    assert (colour_at(ax, 1, 1), colour_at(ax, 4.5, 4.5)) == (RED, WHITE)


def test_an_island_across_the_antimeridian_is_drawn_in_one_piece():
    island = MultiPolygon([box(179, -17, 180, -16), box(-180, -17, -179, -16)])
    source = layer([island, island], 4326)
    west, east = geoquad.plot(geoquad.overlaps(source), source).get_xlim()
    assert 178 < west < 179 < 181 < east < 182
    assert source.total_bounds[0] == -180


def test_a_close_up_shows_the_two_features_in_any_crs():
    countries, lakes = geoquad.read(AFRICA[0]), geoquad.read(AFRICA[1]).to_crs(3857)
    table = geoquad.overlaps(countries, lakes, id="name", columns=[])
    ax = geoquad.plot(table, countries, lakes, row=table.overlap_area.idxmax())
    assert legend(ax)[1:3] == ["the left layer: Tanzania", "the right layer: Lake Victoria"]
    assert 27 < ax.get_xlim()[0] < 29.4 < 40.4 < ax.get_xlim()[1] < 43


@pytest.mark.parametrize("ids", [list("xxxxxx"), [1, 2, 3, 4, 5, 0]])
def test_ids_that_repeat_or_look_like_positions_lead_to_the_right_features(ids):
    source = parcels().assign(key=ids)
    table = geoquad.check(source, id="key").query("area > 49")
    ax = geoquad.plot(table, source, row=table.index[0])
    assert X - 2 < ax.get_xlim()[0] < X < X + 15 < ax.get_xlim()[1] < X + 17


def test_text_that_looks_like_mathematics_stays_text():
    table = geoquad.overlaps(parcels()).assign(**{"$a^$": MARKUP[3]})
    assert legend(geoquad.plot(table, column="$a^$")) == [f"{MARKUP[3]}  (3)"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda t: geoquad.plot(t.drop(columns="geometry")), "geometry=False"),
        (lambda t: geoquad.plot(t, column="size"), "no column 'size'.*overlap_area"),
        (lambda t: geoquad.plot(t, row=7), "no row 7"),
        (lambda t: geoquad.plot(t, ax=[]), "one Matplotlib Axes"),
        (lambda t: geoquad.plot(t, None, parcels()), "without left"),
        (lambda t: geoquad.plot(t, AFRICA[1], row=0), "no column of lakes.shp"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_figure(call, words):
    with pytest.raises(geoquad.OptionError, match=words):
        call(geoquad.overlaps(parcels()))
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("module", "package", "call"),
    [
        ("matplotlib.pyplot", "matplotlib", lambda t, path: geoquad.plot(t)),
        ("matplotlib.pyplot", "matplotlib", lambda t, path: geoquad.QuadTree().plot()),
        ("folium", "folium", lambda t, path: geoquad.explore(t)),
        ("xstatic.pkg.leaflet", "XStatic-Leaflet", lambda t, path: geoquad.report(t, path)),
    ],
)
def test_a_missing_library_says_what_to_install(monkeypatch, tmp_path, module, package, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(geoquad.MissingExtraError, match=rf"\[plot\].*pip install {package}"):
        call(geoquad.overlaps(parcels()), tmp_path / "report.html")


def test_a_tree_draws_the_boxes_that_it_holds_now_and_those_that_a_query_finds():
    tree = geoquad.QuadTree([(0, 0, 1, 1), (2, 2, 3, 3), (8, 8, 9, 9)], capacity=1)
    tree.remove(0)
    tree.insert((4, 4, 5, 5))
    ax = tree.plot((3, 3, 4, 4))
    assert legend(ax)[1:] == ["other boxes (1)", "candidates (2)", "query"]
    found = sorted(path.get_extents().extents.tolist() for path in ax.collections[2].get_paths())
    assert found == [[2, 2, 3, 3], [4, 4, 5, 5]]
    assert legend(geoquad.QuadTree().plot())[1] == "boxes (0)"


def test_a_cleaned_layer_with_its_source_shows_who_got_what_from_whom():
    notched = shapely.box(0, 0, 10, 10).difference(shapely.box(9.8, 2, 10, 8))
    crumb = shapely.MultiPolygon([shapely.box(18, 0, 30, 10), shapely.box(-1, 0, 0, 1)])
    plots = gpd.GeoDataFrame(
        {"name": [*"abc"]}, [7, 5, 3], geometry=[notched, shapely.box(10, 0, 20, 10), crumb]
    )
    cleaned = geoquad.clean(plots, id="name", min_area=2, priority="first")
    pieces = stage(cleaned[::-1], [plots], None).labels.table.fillna({"left_id": ""})
    assert sorted(pieces.iloc[:, :4].round(1).to_numpy().tolist()) == [
        ["gap", "", "a", 0.6],
        ["gap", "", "b", 0.6],
        ["moved", "c", "a", 1],
        ["overlap", "c", "b", 20],
    ]
    assert pieces.name_right.equals(pieces.right_id)
    assert geoquad.plot(cleaned, plots).get_title("left") == "4 pieces, 22.2 units² changed hands"
    title = geoquad.plot(cleaned).get_title("left")
    assert title == "Cleaned: 3 features, 2.2 units² added, up to 21 units² removed from one"
    assert len(stage(geoquad.clean(plots[:1]), [plots[:1]], None).labels.table) == 0
    with pytest.raises(geoquad.OptionError, match="not those of"):
        geoquad.plot(cleaned, plots.reset_index())


def test_a_long_edge_in_another_crs_is_drawn_where_the_analysis_had_it():
    """In UTM, the 41st parallel sags 5 km below the line between its ends."""
    states = gpd.GeoSeries([box(-109, 37, -102, 41), box(-109, 41, -102, 45)], crs=4326)
    farm = gpd.GeoSeries.from_xy([-105.5], [41], crs=4326).to_crs(32613).buffer(500)
    scene = stage(geoquad.overlaps(farm, states), [farm, states], None)
    assert shapely.distance(shapely.boundary(scene.layers[1]), farm.centroid[0]).max() < 0.2
    assert [x.tolist() for x in partners(scene, np.arange(2))[1]] == [[0], [1]]


@pytest.mark.parametrize("keys", [["c", "a", "b"], [2, 0, 1]])
def test_a_table_with_no_notes_still_finds_its_features(keys):
    pile = layer([box(X, Y, X + 1, Y + 1)] * 3, key=keys)
    table = geoquad.overlaps(pile, id="key")
    table.attrs = {}
    found = partners(stage(table, [pile], None), np.arange(3))
    assert np.array(found).squeeze().tolist() == [[0, 0, 1], [1, 2, 2]]
