"""Piles are united, and what cannot fit is refused before it is tried."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from geoquad.engine import memory_estimate
from tests import shapes
from tests.analysis.test_questions import KINDS, common, union
from tests.conftest import CASES
from tests.oracle import quietly, series


def circles(n, side=1000, radius=1000, offset=1e7):
    centres = np.random.default_rng(n).random((n, 2)) * side + offset
    return gpd.GeoSeries(shapely.buffer(shapely.points(centres), radius))


@pytest.mark.parametrize(("n", "side"), [(500, 1000), (700, 20_000)])
def test_a_pile_covers_what_its_union_does(n, side, monkeypatch):
    monkeypatch.setattr("geoquad.geometry.overlay.union.TASK_VERTICES", 5000)
    pile = circles(n, side)
    x, y = np.mgrid[-1 : 2 : 1 / 3, -1 : 2 : 1 / 3].reshape(2, -1) * side + 1e7
    cells, ground = gpd.GeoSeries(shapely.box(x, y, x + side / 3, y + side / 3)), pile.union_all()
    assert geoquad.coverage(cells, pile).covered_area.tolist() == pytest.approx(
        cells.intersection(ground).area.tolist()
    )
    assert geoquad.coverage(cells.boundary, pile).covered_length.tolist() == pytest.approx(
        cells.boundary.intersection(ground).length.tolist()
    )


@pytest.mark.parametrize(("n", "side"), [(129, 1000), (300, 12_000)])
def test_a_pile_is_resolved_as_if_in_turn(n, side):
    pile, ground, expected = circles(n, side), shapely.Polygon(), []
    for circle in pile:
        expected.append(circle.difference(ground).area)
        ground = ground.union(circle)
    result = quietly(geoquad.resolve, pile)
    assert result.area.tolist() == pytest.approx(expected, abs=1e-3)
    assert len(geoquad.overlaps(result, invalid="raise")) == 0


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("kind", [*KINDS, shapes.jittered])
def test_piles_with_shared_and_nearly_shared_borders(kind, offset, monkeypatch):
    monkeypatch.setattr("geoquad.geometry.overlay.union.PILE", 2)
    monkeypatch.setattr("geoquad.geometry.overlay.union.DEPTH", 0.5)
    near_origin = shapes.layer(kind, 4).make_valid()
    layer = near_origin.translate(offset, offset)
    grown = np.diff([0] + [union(near_origin[: k + 1]).area for k in range(len(layer))])
    result = quietly(geoquad.resolve, layer)
    assert result.area.tolist() == pytest.approx(grown.tolist(), abs=1e-5)
    assert len(geoquad.overlaps(result, invalid="raise")) == 0
    zones = shapes.layer(kind, 5)
    table = quietly(geoquad.coverage, zones.translate(offset, offset), layer)
    assert table.covered_area.tolist() == pytest.approx(
        shapely.area(common(zones, union(near_origin))).tolist(), abs=1e-5
    )


def test_a_shared_border_leaves_no_spike():
    from tests.analysis.test_overlaps_cases import turned_plots

    for degrees in range(1, 90, 8):
        plots, halves = turned_plots(degrees, (500_000, 5_500_000), 2, 2)
        result = geoquad.resolve(gpd.GeoSeries([*halves, *plots]))
        assert result.length.tolist() == pytest.approx([80] * 8)


def test_a_large_winner_is_cut_to_each_small_loser():
    rng = np.random.default_rng(0)
    coast = shapes.blob(rng, 5000, 1e7, 1000, 0.01)
    plots = shapely.buffer(shapely.points(shapely.get_coordinates(coast)[:-50:50] + 1), 9)
    result = geoquad.resolve(series(coast, *plots))
    assert result.area[1:].tolist() == pytest.approx(
        shapely.area(shapely.difference(plots, coast)).tolist()
    )


@pytest.mark.slow
def test_rectangles_that_converge_on_one_place():
    path = CASES / "field" / "pile-of-near-copies.geojson"
    result = quietly(geoquad.resolve, path, measure="planar")
    assert len(result) == 100 and result.area.sum() == pytest.approx(10, abs=5e-4)
    assert geoquad.flatten(path, measure="planar")["area"].sum() == pytest.approx(result.area.sum())
    assert len(geoquad.check(path, measure="planar").query("problem != 'gap'")) == 4950


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory_estimate, "usable_memory", lambda: 2e8)
    monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 2e8)


@pytest.mark.slow
def test_a_result_that_cannot_fit_is_refused_at_once(little_memory):
    pile = circles(5000)
    for call, what in [
        (lambda: geoquad.overlaps(pile), r"about 1\d,\d{3},\d{3} overlapping pairs"),
        (lambda: geoquad.overlaps(pile, circles(6000).centroid), "pairs"),
        (lambda: geoquad.check(pile), "pairs"),
        (lambda: geoquad.overlay(pile, pile), "pairs"),
        (lambda: geoquad.near(pile.centroid, distance=5000), "pairs"),
        (lambda: geoquad.near(pile, distance=0), "pairs"),
        (lambda: geoquad.flatten(pile[:400]), "pieces"),
    ]:
        with pytest.raises(geoquad.TooLargeError, match=f"{what}.* GB of memory"):
            call()


@pytest.mark.slow
def test_many_candidates_with_a_small_result_are_not_refused(little_memory):
    x = np.arange(1500.0)
    strips = gpd.GeoSeries(
        shapely.polygons(
            np.stack(
                [np.c_[x + a, 0 * x + b] for a, b in [(0, 0), (1, 0), (9001, 9000), (9000, 9000)]],
                axis=1,
            )
        )
    )
    assert len(geoquad.overlaps(strips)) == 0
    assert len(geoquad.near(circles(5000).centroid, k=1)) == 5000
    assert geoquad.flatten(series(*[(0, 0, 1, 1)] * 200, *[(0.5, 0.5, 2, 2)] * 200))[
        "count"
    ].tolist() == [200, 400, 200]
