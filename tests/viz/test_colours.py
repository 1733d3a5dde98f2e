"""Classes that can be told from each other, and from the paper."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from shapely import box

import geoquad
from tests.rasters import placed, save
from tests.viz.samples import X, Y, layer
from tests.viz.test_figures import grid, handles
from tests.viz.test_plot import legend


def fills(ax):
    return [to_hex(x.get_facecolor()) for x in handles(ax)]


def lightness(ax):
    return np.array([*map(to_rgb, fills(ax))]) @ (0.299, 0.587, 0.114)


def test_a_list_gives_a_colour_to_each_class_that_is_there():
    table = geoquad.overlaps(grid(2), layer([box(X - 9, Y - 9, X + 150, Y + 150)]))
    ax = geoquad.plot(table, cmap=["red", "blue"])
    assert (legend(ax), fills(ax)) == (["partial  (3)", "within  (1)"], ["#ff0000", "#0000ff"])
    with pytest.raises(geoquad.OptionError, match="1 colour, for 2 classes"):
        geoquad.plot(table, cmap=["red"])


def test_a_short_list_is_blended_into_a_scale():
    ax = geoquad.plot(grid(2, n=[1, 2, 3, 3]), column="n", cmap=["white", "black"])
    assert lightness(ax) == pytest.approx([1, 0.5, 0], abs=0.01)


def test_a_dict_holds_a_class_to_its_colour_on_every_map():
    table, colours = (
        grid(2, crop=["oat", "rye", "rye", "hop"]),
        {"hop": "r", "oat": "b", "rye": "k"},
    )
    assert fills(geoquad.plot(table, column="crop", cmap=colours)) == [
        "#ff0000",
        "#0000ff",
        "#000000",
    ]
    assert fills(geoquad.plot(table[:2], column="crop", cmap=colours)) == ["#0000ff", "#000000"]
    with pytest.raises(geoquad.OptionError, match="no colour for 'oat', 'rye'"):
        geoquad.plot(table, column="crop", cmap={"hop": "r"})


@pytest.mark.parametrize("cmap", [None, "Blues"])
def test_ordered_categories_are_a_scale_in_their_own_order(cmap):
    risk = pd.cut([9, 9, 1, 5], [0, 3, 6, 10], labels=["low", "mid", "high"])
    ax = geoquad.plot(grid(2, risk=risk), column="risk", cmap=cmap)
    assert legend(ax) == ["low  (1)", "mid  (1)", "high  (2)"]
    assert (np.diff(lightness(ax)) < -0.1).all()


@pytest.mark.parametrize(
    ("style", "cmap", "paper"),
    [("grayscale", None, 1), ("default", "Greys", 1), ("dark_background", None, 0)],
)
def test_more_is_further_from_the_paper_and_the_least_still_shows(style, cmap, paper):
    with pyplot.style.context(style):
        ax = geoquad.plot(grid(n=np.arange(36) % 6), column="n", cmap=cmap)
    contrast = abs(lightness(ax) - paper)
    assert len(contrast) == 6 and contrast[0] > 0.2 and (np.diff(contrast) > 0.05).all()


def test_a_grey_style_stays_grey_for_more_classes_than_its_cycle_has():
    with pyplot.style.context("grayscale"):
        colours = fills(geoquad.plot(grid(name=list("abcdef") * 6), column="name"))
    assert len(set(colours)) == 6 and all(np.ptp(to_rgb(x)) == 0 for x in colours)


def test_measurements_that_differ_by_rounding_are_one_class():
    table = geoquad.overlaps(grid(2), grid(2))
    table["overlap_area"] += [-5e-11, 2e-10, 0, 1e-11]
    assert legend(geoquad.plot(table, column="overlap_area")) == ["10,000 m²  (4)"]


def test_a_few_times_are_written_alike_and_numbers_are_no_limits_for_them():
    times = pd.Timestamp("2024-05-02") + pd.to_timedelta([0, 9.255, 720, 720], unit="s")
    assert [x[11:19] for x in legend(geoquad.plot(grid(2, at=times), column="at"))] == [
        *("00:00:00", "00:00:09", "00:12:00")
    ]
    with pytest.raises(geoquad.OptionError, match="bins must be times"):
        geoquad.plot(grid(2, at=times), column="at", bins=[0, 10])


def test_the_codes_of_classes_get_a_colour_each():
    codes = 100 + 7 * np.arange(16)
    table = geoquad.coverage(grid(4), grid(4).assign(code=codes), by="code")
    ax = geoquad.plot(table, column="code")
    assert sorted(legend(ax)) == [f"{code}  (1)" for code in codes]
    assert len(set(fills(ax))) == 16
    assert len(legend(geoquad.plot(table, column="code", bins=3))) <= 3


def test_a_raster_colours_zones_by_their_largest_class_or_its_statistic(tmp_path):
    path = save(tmp_path / "a.tif", np.array([[7, 7, 9, 9], [7, 9, 7, 9]], "u1"))
    zones = placed(box([0, 2], 0, [2, 4], 2))
    ax = geoquad.plot(geoquad.coverage(zones, path, by="band_1"), zones, path)
    assert sorted(legend(ax))[:2] == ["7  (1)", "9  (1)"]
    assert "4 rows, 7,200 m² covered" in ax.get_title("left")
    ax = geoquad.plot(geoquad.summarize(zones, path, sum="band_1"))
    assert legend(ax) == ["30  (1)", "34  (1)"]
