"""`overlaps` against plain Shapely, and against itself in another order."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad.engine.overlaps import kernels
from geoquad.geometry.overlay import area, robust
from geoquad.index import join
from tests import shapes
from tests.oracle import assert_rows, brute_force, quietly, series

KINDS = [*shapes.POLYGONS, shapes.everything]
FIGURES = ["overlap_area", "overlap_length", "left_share", "right_share", "iou"]


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_rows_match_brute_force(kind, offset):
    for seed in range(4):
        left, right = shapes.layer(kind, seed, offset), shapes.layer(kind, seed + 100, offset)
        for other, touching in (None, seed % 2), (right, 1 - seed % 2):
            table = geoquad.overlaps(left, other, touching=touching)
            assert_rows(table, brute_force(left, other, touching), rel=1e-6 if offset else 1e-9)
            plain = geoquad.overlaps(left, other, touching=touching, geometry=False)
            assert type(plain) is pd.DataFrame
            pd.testing.assert_frame_equal(plain, table.drop(columns="geometry"), check_exact=True)


@pytest.mark.parametrize("kind", KINDS)
def test_sides_order_and_threads_change_nothing_else(kind, monkeypatch):
    left, right = shapes.layer(kind, 1), shapes.layer(kind, 2)
    table = geoquad.overlaps(left, right, touching=True, threads=1)

    monkeypatch.setattr(kernels, "TASK_COST", 40)
    monkeypatch.setattr(join, "TASK_PAIRS", 32)
    many = geoquad.overlaps(left, right, touching=True, threads=5)
    pd.testing.assert_frame_equal(many.to_wkb(), table.to_wkb(), check_exact=True)

    back = geoquad.overlaps(right.sample(frac=1, random_state=0), left[::-1], touching=True)
    back = back.rename(
        columns=lambda c: c.replace("left", "right") if "left" in c else c.replace("right", "left")
    )
    back["relation"] = back.relation.replace({"contains": "within", "within": "contains"})
    assert_rows(table, back.sort_values(["left_id", "right_id"]).to_dict("records"))


@pytest.fixture
def sent_to_geos(monkeypatch):
    """The vertex count of each pair that GEOS intersects."""
    sent, original = [], robust.attempt

    def attempt(operation, a, b, **settings):
        sent.extend(shapely.get_num_coordinates(a) + shapely.get_num_coordinates(b))
        return original(operation, a, b, **settings)

    monkeypatch.setattr(robust, "attempt", attempt)
    return sent


def test_touching_nested_and_plainly_crossing_pairs_are_not_sent_to_geos(sent_to_geos):
    table = geoquad.overlaps(series((0, 0, 4, 4), (4, 1, 6, 2), (0, 1, 2, 2), (3, 3, 5, 5)))
    assert table.relation.tolist() == ["contains", "partial"]
    assert len(geoquad.overlaps(shapes.layer(shapes.blobs, 0))) > 20
    assert len(geoquad.overlaps(shapes.layer(shapes.blocks, 0))) > 20
    assert sent_to_geos == []


@pytest.mark.parametrize("kind", shapes.POLYGONS)
def test_the_scanned_area_is_shapelys(kind):
    from geoquad.geometry.coordinates import coordinates_of
    from geoquad.geometry.edge_index import index_edges

    polygons = shapes.layer(kind, 7).to_numpy()
    indexed = index_edges(coordinates_of(polygons), shapely.bounds(polygons))
    i, j = np.triu_indices(len(polygons))
    expected = shapely.area(shapely.intersection(polygons[i], polygons[j]))
    assert area.classify_pairs(indexed, indexed, i, j).areas == pytest.approx(expected, abs=1e-11)


def staircase(steps):
    """A disc of whole cells, with a vertex at every corner and a hole."""
    cells = np.mgrid[-steps:steps, -steps:steps].reshape(2, -1).T
    reach = np.hypot(*(cells + 0.5).T)
    cells = cells[(reach < steps) & (reach > steps - 12)]
    return shapely.coverage_union_all(shapely.box(*cells.T, *(cells + 1).T))


@pytest.mark.parametrize("swap", [False, True])
def test_a_large_polygon_is_cut_locally_and_gives_the_same_rows(sent_to_geos, swap):
    rng, large = np.random.default_rng(0), staircase(200)
    angle = rng.random(600) * 2 * np.pi
    corner = (np.c_[np.cos(angle), np.sin(angle)] * rng.uniform(185, 202, (600, 1))).round()
    small = [
        *shapely.box(*corner[:200].T, *np.add(corner[:200], (2.5, 3)).T),
        *shapely.linestrings(
            corner[200:400, None] + rng.integers(-3, 4, (200, 1, 2)) * [[0], [1]] + [[0, 0], [0, 4]]
        ),
        *shapely.points(corner[400:]),
        *shapely.polygons(corner[400:, None] + [[-2, -2], [2, 2], [-2, 2]]),  # these graze corners
    ]
    sides = (series(large), series(*small))[:: -1 if swap else 1]
    table = geoquad.overlaps(*sides, touching=True)
    assert np.median(sent_to_geos) < shapely.get_num_coordinates(large) / 4
    assert_rows(table, brute_force(*sides, touching=True))


@pytest.mark.slow
def test_two_large_polygons_with_many_crossings_holes_and_islands():
    rng = np.random.default_rng(0)

    def country():
        dots = shapely.buffer(shapely.points(rng.uniform(-110, 110, (300, 2))), 3, quad_segs=2)
        return shapely.symmetric_difference(
            shapes.blob(rng, 5000, 0, 100, 0.02), shapely.union_all(dots)
        )

    both = series(country(), country())
    assert_rows(geoquad.overlaps(both), brute_force(both))


def test_points_in_polygons_match_shapely():
    rng, polygons = np.random.default_rng(0), shapes.layer(shapes.blobs, 3)
    on_vertices = shapely.get_coordinates(polygons.to_numpy())
    points = gpd.GeoSeries(shapely.points(np.vstack([rng.random((5000, 2)) * 12, on_vertices])))
    table = geoquad.overlaps(points, polygons, touching=True)
    for relation in "within", "touches":
        expected = np.argwhere(
            getattr(shapely, relation)(points.to_numpy()[:, None], polygons.to_numpy())
        )
        assert np.array_equal(table[table.relation == relation][["left_id", "right_id"]], expected)


def test_collections_of_mixed_parts_match_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(5):
        pool = np.array(shapes.everything(rng))
        mixed = shapely.union_all(pool[rng.integers(0, len(pool), (12, 3))], axis=1)
        left = gpd.GeoSeries([*mixed, *pool[::2]])
        assert_rows(geoquad.overlaps(left, touching=True), brute_force(left, touching=True))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("cambridge_parcels_2014", "cambridge_flood_500yr"),
        ("cambridge_zoning_overlays", "cambridge_parcels_2013"),
        ("cambridge_streets", "cambridge_flood_500yr"),
        ("ne_rivers", "ne_time_zones"),
    ],
)
@pytest.mark.slow
def test_real_layers_match_shapely(real_layer, left, right):
    frames = [real_layer(name).set_crs(None, allow_override=True) for name in (left, right)]
    table = quietly(geoquad.overlaps, *frames)
    a, b = (
        shapely.make_valid(f.geometry.to_numpy(), method="structure", keep_collapsed=False)
        for f in frames
    )
    i, j = shapely.STRtree(b).query(a, predicate="intersects")
    meet = shapely.relate_pattern(a[i], b[j], "T********")
    i, j = i[meet], j[meet]
    pieces = shapely.intersection(a[i], b[j])
    polygons = shapely.get_dimensions(a[0]) == 2
    sizes = pd.Series((shapely.area if polygons else shapely.length)(pieces), index=[i, j])
    got = table.set_index(["left_id", "right_id"])["overlap_area" if polygons else "overlap_length"]
    assert got.index.isin(sizes.index).all() and table.is_valid.all()
    got = got.reindex(sizes.index, fill_value=0).to_numpy()
    assert got == pytest.approx(sizes.to_numpy(), rel=1e-7, abs=1e-15)
