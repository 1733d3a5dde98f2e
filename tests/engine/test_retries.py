"""Where GEOS fails, or is wrong without a word, the work is done again or the run stops."""

import numpy as np
import pytest
import shapely

import geoquad
from geoquad.geometry.overlay import robust
from tests.oracle import series


@pytest.fixture
def geos_fails_without_a_grid(monkeypatch):
    """The grids that were tried."""
    grids, attempt = [], robust.attempt

    def unreliable(operation, a, b, grid_size=None):
        grids.append(grid_size)
        return attempt(operation, a, b, grid_size=grid_size) if grid_size else np.full(len(a), None)

    monkeypatch.setattr(robust, "attempt", unreliable)
    return grids


GRAZING = series("POLYGON ((0 0, 6 2, 6 6, 0 6, 0 0))", "POLYGON ((3 1, 9 3, 9 4, 3 4, 3 1))")


@pytest.mark.parametrize(
    ("call", "areas"),
    [
        (lambda: geoquad.overlaps(GRAZING), [7.5]),
        (lambda: geoquad.overlay(GRAZING[:1], GRAZING[1:], "union", True), [7.5, 22.5, 4.5]),
        (lambda: geoquad.resolve(GRAZING), [30, 4.5]),
    ],
)
def test_what_geos_gives_up_is_done_again_on_a_grid(geos_fails_without_a_grid, call, areas):
    result = call()
    assert result.area.tolist() == pytest.approx(areas) and any(geos_fails_without_a_grid)
    assert not shapely.get_precision(result.geometry.to_numpy()).any()


def test_faces_are_noded_again_on_a_grid(monkeypatch):
    union_all = shapely.union_all

    def unreliable(geometries, grid_size=None, **options):
        if not options and not grid_size:
            raise shapely.errors.GEOSException("found non-noded intersection")
        return union_all(geometries, grid_size=grid_size, **options)

    monkeypatch.setattr(shapely, "union_all", unreliable)
    assert geoquad.flatten(GRAZING)["area"].tolist() == pytest.approx([22.5, 7.5, 4.5])


@pytest.mark.parametrize(
    "call",
    [geoquad.overlaps, geoquad.resolve, lambda x: geoquad.overlay(x[:1], x[1:], "difference")],
)
def test_where_no_grid_helps_the_run_stops(monkeypatch, call):
    monkeypatch.setattr(robust, "attempt", lambda operation, a, b, **_: np.full(len(a), None))
    with pytest.raises(
        geoquad.GeometryError, match=r"source: GEOS gives no trustworthy.*set_precision"
    ):
        call(GRAZING)


def test_faces_that_do_not_add_up_are_made_again_or_stop_the_run(monkeypatch):
    polygonize, calls = shapely.polygonize, []

    def forgetful(lines):
        calls.append(lines)
        faces = shapely.get_parts(polygonize(lines))
        return shapely.geometrycollections(faces[len(calls) <= wrong :])

    monkeypatch.setattr(shapely, "polygonize", forgetful)
    wrong = 1
    assert geoquad.flatten(GRAZING)["area"].tolist() == pytest.approx([22.5, 7.5, 4.5])
    wrong = np.inf
    with pytest.raises(geoquad.GeometryError, match="source: GEOS cannot cut features 0, 1"):
        geoquad.flatten(GRAZING)


def test_a_union_of_cover_is_done_again_or_stops_the_run(geos_fails_without_a_grid, monkeypatch):
    zone, pile = series((0, 0, 10, 10)), GRAZING.iloc[[0, 1] * 40].reset_index(drop=True)
    assert geoquad.coverage(zone, pile).covered_area[0] == pytest.approx(34.5)
    assert any(geos_fails_without_a_grid)
    monkeypatch.setattr(robust, "attempt", lambda operation, a, b, **_: np.full(len(a), None))
    with pytest.raises(geoquad.GeometryError, match=r"cover.*no trustworthy union.*set_precision"):
        geoquad.coverage(zone, pile)
