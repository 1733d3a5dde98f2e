"""The one union, where GEOS's is wrong: against areas that are known from a grid."""

import json
import tracemalloc
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from geoquad.geometry.overlay import cancelling, robust
from geoquad.geometry.overlay.union import union_by_group
from tests import shapes
from tests.oracle import series

KEPT = json.loads(Path(__file__).with_name("unions.json").read_text(encoding="utf-8"))


def united(geometries, **options):
    geometries = np.asarray(geometries)
    return union_by_group(geometries, np.zeros(len(geometries), np.int64), 1, **options)[0]


@pytest.mark.parametrize(
    ("name", "area"), [("frame and bars", 340.19), ("frame and bars, the other way", 423.77)]
)
def test_shapes_whose_edges_all_but_coincide_keep_their_whole_area(name, area):
    """The areas are those of the rectangles, upright."""
    layer, land = series(*KEPT[name]), series((-400, -400, 400, 400))
    collection = series(shapely.GeometryCollection(list(layer)))
    assert [
        geoquad.dissolve(layer).area.sum(),
        geoquad.dissolve(layer.force_3d(7)).area.sum(),
        geoquad.clip(land, layer).area.sum(),
        geoquad.coverage(land, layer).covered_area.sum(),
        geoquad.overlaps(land, collection).overlap_area.sum(),
        800**2 - geoquad.overlay(land, layer, "difference").area.sum(),
    ] == pytest.approx([area] * 6, abs=0.01)


def test_a_hole_that_a_rounding_crack_leads_from_stays():
    """Thirteen cells of a 30 m raster, in six polygons, moved to lon/lat."""
    squares = (1, 2, 2, 4), (3, 2, 4, 3), (0, 1, 1, 2), (4, 1, 5, 2), (0, 0, 4, 1)
    cells = series(*squares, "POLYGON ((2 4, 2 1, 3 1, 3 3, 4 3, 4 4, 2 4))", crs=32633)
    cells = cells.orient_polygons().affine_transform([30, 0, 0, 30, 500000, 5399730]).to_crs(4326)
    for result in geoquad.dissolve(cells), geoquad.clip(series((14, 48, 16, 50), crs=4326), cells):
        assert round(result.to_crs(32633).area.sum()) == 13 * 900


def test_a_clip_by_hexagons_whose_common_edge_differs_by_rounding_is_one_polygon():
    (piece,) = geoquad.clip(series((-6000, -6000, -2000, -4000)), series(*KEPT["two hexagons"]))
    assert piece.is_valid and piece.geom_type == "Polygon"


@pytest.mark.parametrize("shift", [(0, 0), (5e5, 9e6)])
def test_a_grid_of_hexagons_has_no_cracks(shift):
    whole = united(shapes.turned(shapes.hexagons(12), 0.3, shift))
    assert whole.is_valid and whole.geom_type == "Polygon" and not whole.interiors
    assert (whole.area, whole.length) == pytest.approx((144 * 3**0.5 / 2, 94 / 3**0.5))


@pytest.mark.parametrize("shift", [(0, 0), (70, -40), (5e5, 9e6)])
@pytest.mark.parametrize("kind", [shapes.rectangles, shapes.raster])
def test_turned_shapes_cover_the_cells_that_they_did_upright(kind, shift):
    rng, centres = np.random.default_rng(0), shapely.points(np.mgrid[:8, :8].reshape(2, -1).T + 0.5)
    upright, angles = [kind(rng) for _ in range(100)], rng.random(100) * 6
    group = np.repeat(np.arange(100), [*map(len, upright)])
    turned = np.concatenate(
        [shapes.turned(*each, shift) for each in zip(upright, angles, strict=True)]
    )
    valid = shapely.is_valid(turned)  # a hole that touches its shell may come to cross it
    result = union_by_group(turned[valid], group[valid], 100)
    cells = np.zeros((100, 64), bool)
    np.logical_or.at(
        cells, group[valid], shapely.contains(np.concatenate(upright)[valid, None], centres)
    )
    assert shapely.is_valid(result).all()
    assert shapely.area(result) == pytest.approx(cells.sum(axis=1), abs=1e-6)
    probes = np.array([shapes.turned(centres, angle, shift) for angle in angles])
    assert (shapely.contains(result[:, None], probes) == cells).all()


RING_OF_EIGHT = [shapely.box(x, y, x + 1, y + 1) for x, y in np.ndindex(3, 3) if (x, y) != (1, 1)]


@pytest.mark.parametrize(
    "fault", ["a face is lost", "a hole is filled", "the faces are not merged"]
)
def test_a_union_that_does_not_add_up_is_made_another_way(fault, monkeypatch):
    polygonize, depths = shapely.polygonize, cancelling._depths
    if fault == "a face is lost":
        monkeypatch.setattr(
            shapely, "polygonize", lambda x, axis: shapely.get_geometry(polygonize(x, axis=axis), 1)
        )
    elif fault == "a hole is filled":
        monkeypatch.setattr(cancelling, "_depths", lambda *given: depths(*given).clip(1))
    else:
        monkeypatch.setattr(
            shapely, "coverage_union_all", lambda x, axis: shapely.get_geometry(x[:, 0], 0)
        )
    result = united([*RING_OF_EIGHT, shapely.box(2.5, 0.5, 4, 1.5)])
    assert result.is_valid and result.area == 9


def test_where_nothing_helps_the_source_is_named(monkeypatch):
    monkeypatch.setattr(robust, "attempt", lambda operation, a, b, **_: np.full(len(a), None))
    monkeypatch.setattr(cancelling, "LEAST_SHARED", 1)
    grazing = series("POLYGON ((0 0, 6 2, 6 6, 0 6, 0 0))", "POLYGON ((3 1, 9 3, 9 4, 3 4, 3 1))")
    with pytest.raises(geoquad.GeometryError, match=r"source: .*trustworthy union.*set_precision"):
        geoquad.dissolve(grazing)


def test_lines_and_points_stay_where_no_polygon_covers_them():
    mixed = series(
        (0, 0, 2, 2), (2, 0, 4, 2), "LINESTRING (1 1, 6 1)", "MULTIPOINT (1 1, 5 1, 9 9)"
    )
    result = united(mixed)
    assert [part.geom_type for part in result.geoms] == ["Polygon", "LineString", "Point"]
    assert (result.area, result.length) == (8, 12 + 2)
    assert united(series((0, 0, 2, 2), "POINT (1 1)")).geom_type == "Polygon"


def test_each_vertex_keeps_its_z_and_m():
    left = "POLYGON ZM ((0 0 1 5, 1 0 2 6, 1 1 2 6, 0 1 1 5, 0 0 1 5))"
    right = "POLYGON ZM ((1 0 2 6, 2 0 3 7, 2 1 3 7, 1 1 2 6, 1 0 2 6))"
    (result,) = geoquad.dissolve(series(left, right)).geometry
    x, _, z, m = shapely.get_coordinates(result, include_z=True, include_m=True).T
    assert result.area == 2 and (z == x + 1).all() and (m == x + 5).all()


def test_a_union_on_a_grid_is_checked_too(monkeypatch):
    apart = series((0, 0, 10.02, 10), (10.04, 0, 20, 10))
    assert united(apart, grid=0.1).equals(shapely.box(0, 0, 20, 10))
    monkeypatch.setattr(shapely, "union_all", lambda x, **_: shapely.get_geometry(x[:, 0], 0))
    assert united(apart, grid=0.1).equals(shapely.box(0, 0, 20, 10))


@pytest.mark.parametrize("connected", [False, True])
def test_groups_that_lie_on_each_other_are_never_paired(connected):
    """Two polygons for each of 3,000 species in one region, whose 18 million pairs take 275 MiB."""
    centres = shapely.points(np.random.default_rng(0).random((6000, 2)) * 100)
    ranges = shapely.buffer(centres, 500, quad_segs=1)
    layer = gpd.GeoDataFrame({"species": np.arange(6000) // 2}, geometry=ranges)
    geoquad.dissolve(layer[:60], "species", connected=connected)  # which loads the kernels
    tracemalloc.start()
    try:
        result = geoquad.dissolve(layer, "species", connected=connected)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 * 2**20
    expected = shapely.area(shapely.union(ranges[::2], ranges[1::2]))
    assert result.area.to_numpy() == pytest.approx(expected)
