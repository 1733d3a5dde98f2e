"""A plot as it goes into a paper."""

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import colormaps, pyplot
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from shapely import LineString, Point, box

import geoquad
from tests.viz.samples import AFRICA, MARKUP, X, Y, layer, parcels
from tests.viz.test_plot import RED, WHITE, colour_at, legend


def grid(side=6, **columns):
    """Squares of 100 m."""
    x, y = np.divmod(np.arange(side**2), side)
    return layer(
        shapely.box(X + 100 * x, Y + 100 * y, X + 100 * x + 100, Y + 100 * y + 100), **columns
    )


def handles(ax):
    return ax.get_legend().legend_handles


@pytest.fixture(scope="module")
def overlaps():
    return geoquad.overlaps(parcels())


def test_the_title_and_the_names_in_the_legend_are_the_users_and_stay_text(overlaps):
    labels = {"left": "$plots^$", "relation": "Kind", "partial": "_shared"}
    ax = geoquad.plot(overlaps, parcels(), title=MARKUP[3], labels=labels)
    assert legend(ax) == ["_shared  (3)", "$plots^$"]
    assert (ax.get_title("left"), ax.get_legend().get_title().get_text()) == (MARKUP[3], "Kind")
    bare = geoquad.plot(overlaps, title="", legend=False)
    assert (bare.get_title("left"), bare.get_legend()) == ("", None)


def test_a_legend_has_the_names_of_the_files_and_of_their_columns():
    table = geoquad.overlaps(*AFRICA, id="name")
    ax = geoquad.plot(table, *AFRICA, column="left_id")
    assert ax.get_legend().get_title().get_text() == "name in countries"
    assert legend(ax)[-1] == "countries"  # the overlaps cover all of the lakes
    assert legend(geoquad.plot(table[table.left_id == "Uganda"], *AFRICA))[-1] == "lakes"


def test_bins_and_a_colour_map_set_the_classes(overlaps):
    ax = geoquad.plot(
        overlaps, column="overlap_area", bins=[1, 10, 20], cmap=["r", "lime", "b", "k"]
    )
    assert legend(ax) == ["under 1 m²  (1)", "1 – 10 m²  (1)", "over 20 m²  (1)"]
    assert colour_at(ax, X + 7, Y + 5) == "#000000"
    table = geoquad.buffer(grid(n=np.arange(36.0) + 0.5), 0)
    ax = geoquad.plot(table, column="n", bins=2, cmap="viridis")
    assert legend(ax) == ["0 – 20  (20)", "20 – 40  (16)"]
    assert colour_at(ax, X + 550, Y + 550) == to_hex(colormaps["viridis"](1.0))


def test_an_extent_is_the_view_and_the_legend_lists_only_what_is_in_it(overlaps):
    far = layer([Point(X + 3000, Y + 2000)])
    ax = geoquad.plot(
        overlaps, parcels(), far, column="overlap_area", extent=(X, Y, X + 20, Y + 15)
    )
    assert (*ax.get_xlim(), *ax.get_ylim()) == (X, X + 20, Y, Y + 15)
    assert legend(ax) == ["50 m²  (1)", "the left layer"]
    assert "Outside this view: 2 overlaps." in ax.get_xlabel()


def test_markers_can_be_turned_off(overlaps):
    ax = geoquad.plot(overlaps, markers=False)
    assert colour_at(ax, X + 3009.99 + np.ptp(ax.get_xlim()) / 300, Y + 5) == WHITE
    assert "Dots" not in ax.get_xlabel()


def test_matplotlibs_style_is_followed(overlaps):
    style = {"figure.figsize": (7, 4), "font.size": 20, "image.cmap": "Blues", "text.color": "g"}
    with pyplot.rc_context(style | {"axes.titlesize": 31, "axes.titlelocation": "right"}):
        ax = geoquad.plot(overlaps, column="overlap_area")
    title = next(x for x in ax.get_children() if getattr(x, "get_text", str)().startswith("3 "))
    assert (title.get_fontsize(), title.get_color(), title.get_ha()) == (31, "g", "right")
    assert ax.figure.get_size_inches().tolist() == [7, 4]
    assert ax.get_legend().get_texts()[0].get_fontsize() == 18
    assert to_hex(handles(ax)[-1].get_markerfacecolor()) == to_hex(colormaps["Blues"](1.0))


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("full", [True, False])
def test_in_a_journals_column_the_map_has_most_of_the_figure_and_nothing_hides_it(layout, full):
    zones = grid() if full else grid().iloc[[0, 1, 5, 6, 30]]
    table = geoquad.coverage(zones, layer([Point(X, Y).buffer(420)]))
    figure, ax = pyplot.subplots(figsize=(3.4, 3.4), layout=layout)
    geoquad.plot(table, zones, ax=ax)
    figure.canvas.draw()
    assert np.prod(ax.get_position().size) > 0.5
    page, drawn = (
        box(*figure.bbox.extents),
        shapely.transform(zones.union_all(), ax.transData.transform),
    )
    assert page.contains(box(*ax.get_tightbbox().extents))
    for furniture in ax.get_legend(), ax.artists[0]:
        assert not box(*furniture.get_window_extent().extents).intersects(drawn)


def test_the_scale_bar_takes_a_new_length_at_a_zoom(overlaps):
    ax = geoquad.plot(overlaps)
    ax.set_xlim(X, X + 44)
    assert ax.artists[0].txt_label.get_text() == "10 m"


def test_a_busy_cover_does_not_hide_the_colours_and_a_plain_one_is_outlined():
    rings = layer(Point(X + 300, Y + 300).buffer(np.arange(500, 0, -4)))
    ax = geoquad.plot(geoquad.coverage(grid(), rings), grid(), rings)
    assert legend(ax) == ["100%  (36)"]
    assert len({colour_at(ax, X + 220 + k, Y + 250) for k in range(6)}) == 1
    one = rings[-20:-19]
    assert legend(geoquad.plot(geoquad.coverage(grid(), one), grid(), one))[-1] == "the cover"


def test_a_remote_island_is_left_out_with_a_note_unless_all_is_asked_for():
    zones = pd.concat(
        [grid(), layer([box(X + 9000, Y - 9000, X + 9050, Y - 8950)])], ignore_index=True
    )
    table = geoquad.coverage(zones, grid(2))
    ax = geoquad.plot(table)
    assert ax.get_xlim()[1] < X + 650
    assert "Outside this view: 1 zone." in ax.get_xlabel()
    assert geoquad.plot(table, extent="all").get_xlim()[1] > X + 9050


def test_a_lone_fault_amid_its_layer_is_not_remote():
    extra = [box(X + k, Y + 10, X + k + 0.5, Y + 11) for k in range(1, 40)]
    town = pd.concat(
        [grid(), layer([*extra, box(X + 550, Y + 550, X + 551, Y + 551)])], ignore_index=True
    )
    assert geoquad.plot(geoquad.check(town), town).get_xlim()[1] > X + 551


def test_a_slivers_dot_does_not_hide_the_deepest_area():
    pile = [box(X, Y, X + 1000, Y + 1000), *[box(X + 500, Y + 500, X + 560, Y + 560)] * 3]
    table = geoquad.flatten(layer([*pile, box(X + 499.9, Y + 530, X + 500, Y + 530.1)]))
    ax = geoquad.plot(table)
    assert colour_at(ax, X + 504, Y + 530) == colour_at(ax, X + 540, Y + 540)
    assert colour_at(ax, X + 497, Y + 530) != colour_at(ax, X + 400, Y + 530)


def test_neighbours_of_one_class_have_a_border():
    ax = geoquad.plot(geoquad.overlaps(grid(2), layer([box(X - 9, Y - 9, X + 209, Y + 209)])))
    inside = colour_at(ax, X + 50, Y + 50)
    assert inside == colour_at(ax, X + 150, Y + 50) != colour_at(ax, X + 100, Y + 50)


def test_points_and_lines_are_shown_as_such_in_the_legend():
    road = layer([LineString([(X - 100, Y + 50), (X + 700, Y + 50)])])
    stops = layer([Point(X + 50, Y + 300), Point(X + 600, Y + 200)])
    pair, stop, line = handles(geoquad.plot(geoquad.near(stops[:1], road, k=1), stops, road))
    assert [(x.get_marker(), x.get_linestyle()) for x in (stop, line)] == [("o", "None"), ("", "-")]
    assert isinstance(pair, Line2D)
    assert isinstance(handles(geoquad.plot(geoquad.overlaps(grid(1), grid(1))))[0], Patch)


@pytest.mark.parametrize(
    ("values", "first", "last"),
    [
        (
            pd.date_range("2024-05-01", periods=36, freq="5min", tz="Asia/Tokyo"),
            "2024-05-01 00:00 – 00:30  (6)",
            "2024-05-01 02:30 – 03:00  (6)",
        ),
        (
            pd.date_range("1990-01-01", periods=36, freq="YS").date,
            "1990 – 2000  (10)",
            "2020 – 2030  (6)",
        ),
        (pd.to_timedelta(np.arange(36) * 5, unit="min"), "0 – 30 min  (6)", "2.5 – 3 h  (6)"),
    ],
)
def test_times_and_durations_get_a_scale(values, first, last):
    labels = legend(geoquad.plot(grid(when=values), column="when"))
    assert (labels[0], labels[-1]) == (first, last)


def test_an_encounters_close_up_has_both_tracks_their_directions_and_the_times():
    """One goes east and one west, at 10 m/s and 60 m apart, so they are within 100 m for 8 s."""
    steps = np.arange(-300, 301, 100)
    places = [*shapely.points(X + steps, Y), *shapely.points(X - steps, Y + 60)]
    times = pd.Timestamp("2024-05-01 08:00") + pd.to_timedelta(steps / 10, unit="s")
    ships = layer(places, ship=["p"] * 7 + ["q"] * 7, time=[*times, *times]).sample(
        frac=1, random_state=0
    )
    ax = geoquad.plot(geoquad.encounters(ships, id="ship", time="time", distance=100), ships, row=0)
    assert legend(ax) == ["60 m", "p", "q"]
    assert ax.get_title("left") == "Encounter 0: 60 m at 2024-05-01 08:00:00"
    said = {
        (x.get_text(), round(x.xy[0] - X), round(x.xy[1] - Y)) for x in ax.texts if x.get_text()
    }
    assert said == {
        ("07:59:56", -40, 0),
        ("08:00:04", 40, 0),
        ("07:59:56", 40, 60),
        ("08:00:04", -40, 60),
    }
    arrows = {(round(x.xy[1] - Y), x.xy[0] > x.xyann[0]) for x in ax.texts if x.arrow_patch}
    assert arrows == {(0, True), (60, False)}
    outward = {(round(x.xy[1] - Y), x.xyann[1] > 0) for x in ax.texts if x.get_text()}
    assert outward == {(0, False), (60, True)}


def test_a_small_close_ups_legend_keeps_off_the_times():
    x, y = np.array([[-500, 500, 30, 30, -500, -200], [0, 0, -500, 500, -230, -230]])
    times = pd.to_datetime(["2024-05-01 23:55", "2024-05-02 00:05"] * 3)
    ships = layer(shapely.points(X + x, Y + y), ship=list("ppqqrr"), time=times)
    table = geoquad.encounters(ships, id="ship", time="time", distance=200)
    with pyplot.rc_context({"figure.figsize": (3.4, 3)}):
        ax = geoquad.plot(table, ships, row=0)
    ax.figure.canvas.draw()
    words = [x.get_window_extent() for x in ax.texts if x.get_text()]
    assert len(words) == 4 and not ax.get_legend().get_window_extent().count_overlaps(words)


@pytest.mark.parametrize("latitude", [0, 52, 70])
def test_a_close_up_has_the_same_shape_on_the_page_at_any_latitude(latitude):
    strip = layer([box(4, latitude, 4.1, latitude + 0.001)], crs=4326)
    ax = geoquad.plot(geoquad.overlaps(strip, strip), row=0)
    shape = ax.viewLim.height * ax.get_aspect() / ax.viewLim.width
    assert shape == pytest.approx(0.75, abs=0.01)


def test_an_extent_in_metres_is_refused_on_a_map_in_degrees():
    with pytest.raises(geoquad.OptionError, match="not in longitude and latitude"):
        geoquad.plot(grid().to_crs(4326), extent=(3e6, 0, 4e6, 1e5))


def test_a_scale_bar_that_holds_one_way_only_says_so():
    notes = [geoquad.plot(grid().to_crs(crs)).get_xlabel() for crs in (6933, 3857, 4326, 32633)]
    assert ["only along x" in x.replace("\n", " ") for x in notes] == [True, False, False, False]


def test_a_line_that_can_be_seen_gets_no_dot():
    roads = layer(LineString([(X + 20, Y + y), (X + 26, Y + y)]) for y in (50, 550))
    ax = geoquad.plot(geoquad.overlaps(roads, grid()), roads, grid())
    assert "Dots" not in ax.get_xlabel()


def test_long_names_leave_a_small_map_its_room():
    names = [f"Massachusetts Institute of Technology {k % 5}" for k in range(36)]
    with pyplot.rc_context({"figure.figsize": (3.4, 3)}):
        ax = geoquad.plot(grid(name=names), column="name")
    ax.figure.canvas.draw()
    assert ax.get_position().width > 0.6
    assert [x.replace("\n", " ") for x in legend(ax)] == names[:5]


def test_of_one_class_only_its_own_cover_is_drawn():
    woods = layer([Point(X + x, Y + 150).buffer(30) for x in (50, 150)], species=["oak", "ash"])
    table = geoquad.coverage(grid(2), woods, by="species")
    ax = geoquad.plot(
        table[table.species == "oak"], grid(2), woods, extent=(X, Y, X + 200, Y + 200)
    )
    assert colour_at(ax, X + 80, Y + 150) != colour_at(ax, X + 90, Y + 150)
    assert colour_at(ax, X + 180, Y + 150) == colour_at(ax, X + 190, Y + 150) != RED


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"title": 5}, "title must be text"),
        ({"labels": "name"}, "a name for each source"),
        ({"labels": {"right": "x"}}, "no source given.*relation"),
        ({"cmap": "plaid"}, "viridis"),
        ({"bins": 0}, "from 1 to 20"),
        ({"bins": 3}, "'relation', which has neither"),
        ({"bins": [3, 1], "column": "iou"}, "numbers that rise"),
        ({"bins": ["a", "b"], "column": "iou"}, "numbers that rise"),
        ({"legend": "up"}, "right, below"),
        ({"extent": (X, X + 9, Y, Y + 9, 0)}, "xmin, ymin, xmax, ymax"),
        ({"extent": (14, 49, 16, 50)}, "nothing lies in.*table's coordinates"),
        ({"markers": "yes"}, "True or False"),
    ],
)
def test_a_bad_option_names_its_cure_and_leaves_no_figure(overlaps, options, words):
    with pytest.raises(geoquad.OptionError, match=words):
        geoquad.plot(overlaps, **options)
    assert not pyplot.get_fignums()
