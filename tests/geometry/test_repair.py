"""Repair, against the cells of a grid that each ring winds round."""

import numpy as np
import pytest
import shapely

import geoquad
from geoquad.geometry.repair import repair, repair_as_geopandas
from tests import shapes
from tests.oracle import quietly, series

CENTRES = np.mgrid[:8, :8].reshape(2, -1).T + 0.5


def assert_repairs_to(upright, cells, rng):
    """Turned, so that edges which ran along each other only all but do."""
    moves = [(rng.random() * 6, rng.random(2) * 10) for _ in upright]
    result = repair(
        np.array([shapes.turned(x, *move) for x, move in zip(upright, moves, strict=True)])
    )
    assert (shapely.is_valid(result) == cells.any(axis=1)).all()
    assert np.nan_to_num(shapely.area(result)) == pytest.approx(cells.sum(axis=1))
    probes = np.array([shapes.turned(shapely.points(CENTRES), *move) for move in moves])
    assert (shapely.contains(result[:, None], probes) == cells).all()


def test_a_ring_that_doubles_back_keeps_all_that_it_winds_round():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 7, (2, 300, 6))
    rings = np.stack([x.repeat(2, axis=1), np.roll(y.repeat(2, axis=1), 1, axis=1)], axis=2)
    seen = (rings[:, None] - CENTRES[:, None]) @ [1, 1j]
    windings = np.angle(np.roll(seen, -1, axis=2) / seen).sum(axis=2) / (2 * np.pi)
    assert_repairs_to(shapely.polygons(rings.astype(float)), np.abs(windings) > 0.5, rng)


def test_parts_that_overlap_are_united():
    rng = np.random.default_rng(1)
    members = shapes.rectangles(rng, 1200).reshape(-1, 4)
    cells = shapely.contains_xy(members[:, :, None], *CENTRES.T).any(axis=1)
    assert_repairs_to(shapely.multipolygons(members), cells, rng)


def test_holes_that_overlap_or_reach_the_shell_are_taken_out():
    rng = np.random.default_rng(2)
    x, y = rng.integers(0, 6, (2, 300, 3))
    holes = shapely.box(x, y, x + np.array([1, 2, 3]), y + np.array([3, 2, 1]))
    upright = shapely.polygons(shapely.box(0, 0, 8, 8).exterior, shapely.get_exterior_ring(holes))
    assert_repairs_to(upright, ~shapely.contains_xy(holes[:, :, None], *CENTRES.T).any(axis=1), rng)


@pytest.mark.parametrize(
    "boxes",
    [
        [(0, 0, 3, 3), (3, 3, 5, 5)],  # outside, and touching at a corner
        [(0, 0, 3, 3), (3, 1, 5, 2)],  # or along a side
        [(0, 0, 3, 3), (3, 1, 8, 6), (4, 2, 5, 3)],  # with a hole of its own
        [(0, 2, 3, 4), (0, 0, 6, 6)],  # the shell comes second
        [(0, 0, 8, 8), (1, 1, 6, 6), (1, 2, 3, 4)],  # an island at the shore of a hole
    ],
)
def test_rings_that_only_touch_nest_by_containment(boxes):
    shapely_boxes = shapely.box(*np.transpose(boxes))
    shell, *holes = shapely.get_exterior_ring(shapely_boxes)
    cells = shapely.contains_xy(shapely_boxes[:, None], *CENTRES.T).sum(axis=0) % 2 == 1
    upright = [shapely.Polygon(shell, holes)] * 20
    assert_repairs_to(upright, np.tile(cells, (20, 1)), np.random.default_rng(3))


def test_a_shell_that_comes_second_is_not_copied_for_each_hole(monkeypatch):
    x, y = np.mgrid[-10:10, -10:10].reshape(2, -1) * 2
    first, *holes = shapely.get_exterior_ring(shapely.box(x, y, x + 1, y + 1))
    disc = shapely.Point(0, 0).buffer(50, 250)
    given = np.array([shapely.Polygon(first, [disc.exterior, *holes])])
    polygons, vertices = shapely.polygons, []

    def counting(rings, **options):
        vertices.append(shapely.get_num_coordinates(rings).sum())
        return polygons(rings, **options)

    monkeypatch.setattr(shapely, "polygons", counting)
    assert repair(given.copy())[0].area == pytest.approx(disc.area - 400)
    assert 0 < sum(vertices) < 10 * shapely.get_num_coordinates(given[0])


def test_a_hole_that_is_drawn_twice_but_for_rounding_stays_a_hole():
    x, y = 500_000, 5_000_000
    holes = [shapely.box(x + 1, y + 1, x + 2, y + 2 + step).exterior for step in (0, 2e-9)]
    polygon = shapely.Polygon(shapely.box(x, y, x + 3, y + 3).exterior, holes)
    assert repair(np.array([polygon]))[0].area == pytest.approx(8)


BOW_TIE = "POLYGON ZM ((0 0 0 9, 4 4 4 5, 4 0 4 9, 0 4 0 5, 0 0 0 9))"


def test_faces_that_do_not_add_up_are_made_again_or_stop_the_run(monkeypatch):
    polygonize, calls = shapely.polygonize, []

    def forgetful(lines, axis):
        calls.append(lines)
        faces = polygonize(lines, axis=axis)
        return shapely.get_geometry(faces, 0) if len(calls) <= wrong else faces

    monkeypatch.setattr(shapely, "polygonize", forgetful)
    wrong = 2
    assert repair(shapely.from_wkt([BOW_TIE]))[0].area == 8
    wrong = np.inf
    with pytest.raises(geoquad.GeometryError, match=r"no trustworthy repair.*set_precision"):
        repair(shapely.from_wkt([BOW_TIE]))


@pytest.mark.parametrize("call", ["read", "resolve", "clean", "dissolve", "clip", "overlay"])
def test_a_repaired_feature_keeps_z_and_m(call, tmp_path):
    given, around = [series(BOW_TIE, crs=32633)], series((-1, -1, 9, 9), crs=32633)
    if call == "read":
        geoquad.write(given[0], tmp_path / "a.gpkg")
        result = quietly(geoquad.read, tmp_path / "a.gpkg", invalid="repair")
    else:
        result = quietly(
            getattr(geoquad, call), *given, *([around] if call in ("clip", "overlay") else [])
        )
    x, y, z, m = shapely.get_coordinates(result.geometry, include_z=True, include_m=True).T
    assert result.area.sum() == 8 and (z == x).all() and (m == 9 - y).all()


def test_what_geopandas_method_leaves_invalid_is_repaired_by_ours():
    """Three lobes of whole cells, turned. GEOS gives a polygon whose area is -3."""
    given = np.array(
        [
            shapely.Polygon(
                [
                    (7.962784809495712, 3.9811545893875877),
                    (8.368336605511303, 2.0227042477274964),
                    (5.430661093021165, 1.4143765537041113),
                    (6.038988787044549, -1.5232989587860262),
                    (7.997439128704641, -1.1177471627704358),
                    (7.591887332689051, 0.8407031788896555),
                    (3.6749866493688677, 0.029599586858475746),
                    (3.877762547376663, -0.9496255839715699),
                    (5.836212889036755, -0.5440737879559805),
                    (5.22788519501337, 2.3936017245341574),
                    (2.2902096825232325, 1.7852740305107724),
                    (2.0874337845154374, 2.7644992013408185),
                ]
            )
        ]
    )
    (repaired,) = repair_as_geopandas(given)
    assert repaired.is_valid and repaired.area == pytest.approx(9 + 4 + 2)


def test_a_spike_that_shapely_keeps_stays_for_distances():
    x, y = 229982.64533707712, 905185.6820792316
    spike = [(x, y), (229982.640433852, 905186.8305094888), (229982.64288546456, 905186.2562943595)]
    drawn = shapely.Polygon([*spike, (x, y), (x + 1, y - 20), (x + 10, y - 20), (x + 10, y)])
    expected = shapely.make_valid(drawn, method="structure", keep_collapsed=False)
    (found,) = repair(np.array([drawn]))
    assert found.bounds == expected.bounds == drawn.bounds and found.is_valid
