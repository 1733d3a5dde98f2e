"""Each shortcut against Shapely, at a size that enters it, with shared edges and near 1e7."""

import warnings
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

import geoquad
from geoquad.engine.overlaps import undecided
from tests import shapes
from tests.oracle import assert_rows, brute_force, series

offsets = pytest.mark.parametrize("offset", [0, 1e7])


@pytest.fixture
def left_to_geos(monkeypatch):
    pairs, decide = [], undecided.decide_with_geos
    monkeypatch.setattr(
        undecided, "decide_with_geos", lambda *x: pairs.extend(x[1].left) or decide(*x)
    )
    return pairs


def along_the_mesh(rng, n=25):
    """Walks between the vertices of `shapes.tiles`: along edges, through corners, and across."""
    points = shapely.multipoints(np.random.default_rng(0).integers(0, 4096, (30, 2)) / 256)
    edges = shapely.get_parts(shapely.delaunay_triangles(points, only_edges=True))
    xy = np.unique(shapely.get_coordinates(points), axis=0)
    some = [
        shapely.line_merge(shapely.multilinestrings(rng.choice(edges, 4, False))) for _ in range(n)
    ]
    return [*some, *(shapely.LineString(rng.choice(xy, 3, False)) for _ in range(n))]


@offsets
@pytest.mark.parametrize("touching", [False, True])
@pytest.mark.parametrize("other", [shapes.tiles, along_the_mesh, shapes.blobs])
@pytest.mark.slow
def test_lines_that_share_vertices_and_edges_match_brute_force(other, touching, offset):
    for seed in range(2):
        left, right = (
            shapes.layer(along_the_mesh, seed, offset),
            shapes.layer(other, seed + 9, offset),
        )
        table = geoquad.overlaps(left, right, touching=touching)
        assert_rows(table, brute_force(left, right, touching), rel=1e-6)


def test_plain_lines_and_those_along_a_shared_border_never_reach_geos(left_to_geos):
    plots = series("POLYGON ((0 0, 4 1, 5 5, 1 4, 0 0))", "POLYGON ((4 1, 9 0, 9 6, 5 5, 4 1))")
    roads = series(
        "LINESTRING (-1 2, 11 3)", "LINESTRING (2 2, 4 1, 5 5, 5 9)", "LINESTRING (5 9, 7 9)"
    )
    assert_rows(geoquad.overlaps(roads, plots), brute_force(roads, plots))
    assert_rows(geoquad.overlaps(roads), brute_force(roads))
    assert left_to_geos == []


@offsets
def test_one_edge_across_many_islands(offset, left_to_geos):
    x = np.random.default_rng(0).permutation(3000) * 2.0
    islands = series(shapely.multipolygons(shapely.box(x, -1, x + 1, 1))).translate(offset, offset)
    table = geoquad.overlaps(
        series("LINESTRING (7000 0.5, -5 0.5)").translate(offset, offset), islands
    )
    assert table.overlap_length.tolist() == pytest.approx([3000]) and left_to_geos == []


@offsets
@pytest.mark.parametrize("kind", [shapes.tiles, shapes.blocks, shapes.areas])
@pytest.mark.slow
def test_many_points_are_located_as_by_shapely(kind, offset):
    rng, polygons = np.random.default_rng(0), shapes.layer(kind, 3)
    corners = shapely.get_coordinates(polygons.to_numpy())[:300]
    level = np.c_[corners[:, 0], rng.permutation(corners[:, 1])]  # their rays pass through vertices
    xy = np.vstack(
        [rng.random((21_000, 2)) * 14 - 1, corners, level, (corners[1:] + corners[:-1]) / 2]
    )
    points, polygons = (
        x.translate(offset, offset) for x in (gpd.GeoSeries(shapely.points(xy)), polygons)
    )
    points[5] = None
    tree = shapely.STRtree(points.to_numpy())
    table = geoquad.overlaps(polygons, points, touching=True, threads=2)
    rounding = 8 * np.spacing(offset + 16.0)  # the middle of an edge is on it, however it rounds
    on = {*map(tuple, tree.query(polygons.boundary.to_numpy(), "dwithin", rounding).T.tolist())}
    inside = {*map(tuple, tree.query(polygons.to_numpy(), "contains").T.tolist())} - on
    for relation, expected in ("contains", inside), ("touches", on):
        rows = table[table.relation == relation]
        assert list(zip(rows.left_id, rows.right_id, strict=True)) == sorted(expected)


@offsets
@pytest.mark.parametrize("degrees", [0, 45, 90])
def test_a_border_that_was_surveyed_twice_at_any_bearing(degrees, offset):
    rng, n = np.random.default_rng(degrees), 3000
    borders = [np.c_[rng.normal(0, 0.05, n), np.arange(n)] for _ in range(2)]
    borders[1][1000:1500] = borders[0][1000:1500]
    rings = (np.r_[border, [(x, n), (x, 0)]] for border, x in zip(borders, (-90, 90), strict=True))
    both = (
        series(*map(shapely.Polygon, rings))
        .rotate(degrees, origin=(0, 0))
        .translate(offset, offset)
    )
    table = geoquad.overlaps(both)
    assert table.overlap_area.tolist() == pytest.approx(
        [both[0].intersection(both[1]).area], rel=1e-6
    )


def site(x, y, side=1e-4):
    return shapely.box(x, y, x + side, y + side)


def test_a_building_in_two_worldwide_multipolygons_is_an_overlap():
    a = shapely.MultiPolygon([site(-122, 37), site(2, 48), site(151, -33)])
    b = shapely.MultiPolygon([site(-123, 45), site(2, 48), site(152, -34)])
    both = series(a, b, crs=4326)
    assert geoquad.overlaps(both).overlap_area.round(1).tolist() == [83.0]
    assert geoquad.resolve(both).removed_area.round(1).tolist() == [0, 83.0]
    assert geoquad.flatten(both)["count"].tolist().count(2) == 1


def test_two_small_plots_far_apart_are_covered():
    plots = shapely.MultiPolygon([site(-122, 47, 2e-5), site(-80, 26, 2e-5)])
    table = geoquad.coverage(series(plots, crs=4326), series((-130, 20, -60, 50), crs=4326))
    assert table.covered_share.tolist() == [1]


def test_a_shed_beside_a_continent_is_not_noise():
    continent = shapely.box(-130, -60, 40, 70)
    both = series(continent, shapely.MultiPolygon([continent, site(100, 0, 2e-5)]), crs=4326)
    assert geoquad.overlaps(both).relation.tolist() == ["within"]


@offsets
def test_large_invalid_polygons_are_repaired_as_by_geos(offset):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        corners = rng.integers(-2 * (seed % 3 == 0), 57, (40, 2))
        holes = [shapes.blob(rng, 4, corner + 1.5, 2 + seed % 4).exterior for corner in corners]
        shell = (
            [(-9, -9), (69, -9), (69, 69), (-9, 69)]
            if seed % 2
            else [(0, 0), (60, 0), (60, 70), (70, 60), (0, 60)]
        )
        given = series(shapely.Polygon(shell, holes)).translate(offset, offset)
        with pytest.warns(geoquad.GeoquadWarning, match="repaired"):
            (ours,) = geoquad.resolve(given).geometry
        theirs = shapely.make_valid(given[0], method="structure", keep_collapsed=False)
        assert ours.is_valid and ours.symmetric_difference(theirs).area < 1e-6


@pytest.mark.parametrize(
    ("crs", "lon", "lat"),
    [
        (3857, 150, 78),
        (3857, 0, 0),
        (2154, 9, 42),
        (3031, 0, -90),
        (2263, -60, 45),
        ("ESRI:54009", 170, 60),
        ("ESRI:54030", 20, 42),
    ],
)
def test_a_sampled_scale_is_true_and_its_pieces_add_up(crs, lon, lat):
    (centre,), crs = (
        shapely.get_coordinates(series(f"POINT ({lon} {lat})", crs=4326).to_crs(crs).array),
        pyproj.CRS(crs),
    )
    for radius in 300, 5e3, 1e5:
        shape = shapely.orient_polygons(shapes.blob(np.random.default_rng(0), 30, centre, radius))
        zone = series(shape, shape.exterior, crs=crs)
        true = zone.segmentize(radius / 300).to_crs(crs.geodetic_crs)
        x, y = np.mgrid[-1:1:0.25, -1:1:0.25].reshape(2, -1) * radius + centre[:, None]
        cells = series(*shapely.box(x, y, x + radius / 4, y + radius / 4), crs=crs)
        table = geoquad.overlaps(zone, cells, measure="ellipsoid")
        assert table.overlap_area.sum() == pytest.approx(
            crs.get_geod().geometry_area_perimeter(true[0])[0], rel=1e-4
        )
        assert table.overlap_length.sum() == pytest.approx(
            crs.get_geod().geometry_length(true[1]), rel=1e-4
        )
        if "Robinson" not in crs.name:  # which is drawn from a table, and not smooth
            assert table.groupby("left_id").left_share.sum().tolist() == pytest.approx(
                [1, 1], rel=1e-7
            )


@pytest.mark.parametrize(
    ("left", "centre"), [(3857, (14, 50)), (3832, (180, -17)), (3031, (0, -90)), (4326, (14, 50))]
)
@pytest.mark.parametrize("right", [4326, 6933])
@pytest.mark.slow
def test_far_features_play_no_part_and_near_ones_all_do(left, centre, right):
    ground = series(shapely.Point(centre), crs=4326).to_crs(left)
    ground = gpd.GeoSeries([ground[0].buffer(3 if left == 4326 else 4e5)], crs=left)
    x, y = np.mgrid[-179.5:180, -89.5:85].reshape(2, -1)
    world = gpd.GeoSeries.from_xy(x, y, crs=4326).to_crs(right)
    table = geoquad.overlaps(ground, world)
    assert (
        table.right_id.tolist()
        == np.flatnonzero(world.to_crs(left).within(ground[0])).tolist()
        != []
    )
    assert table.attrs["geoquad"]["skipped"] == 0


@pytest.mark.parametrize("crs", [4326, 32633])
@pytest.mark.parametrize("dirty", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        (shapes.areas, shapes.areas),
        (shapes.lines, shapes.areas),
        (shapes.points, shapes.areas),
        (shapes.lines, shapes.lines),
        (shapes.multipoints, shapes.tiles),
    ],
)
@pytest.mark.slow
def test_files_that_stay_as_wkb_give_the_rows_of_frames(
    tmp_path, monkeypatch, left, right, dirty, crs
):
    from geoquad.cli import command

    monkeypatch.setattr("geoquad.geometry.parsed.TASK_COST", 300)
    monkeypatch.setattr("geoquad.geometry.validity.WORTH_PROVING", 0)
    paths, frames = [str(tmp_path / f"{name}.parquet") for name in ("a", "b", "out")], []
    for seed, kind in enumerate([left, right]):
        faults = series(None, "POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", (-179, 1, 170, 2))[: 3 * dirty]
        frames.append(gpd.GeoDataFrame(geometry=[*shapes.layer(kind, seed), *faults], crs=crs))
        frames[-1].to_parquet(paths[seed])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for question in geoquad.overlaps, partial(geoquad.near, k=2):
            call = partial(question, antimeridian="as_drawn")
            expected, said = call(*frames), len(caught)
            pd.testing.assert_frame_equal(call(*paths[:2]).to_wkb(), expected.to_wkb())
            assert len(caught) == 2 * said
            caught.clear()
        flags = "--touching", "--antimeridian", "as_drawn", "-o", paths[2]
        command(["overlaps", *paths[:2], *flags], standalone_mode=False)
        table = geoquad.overlaps(*frames, touching=True, antimeridian="as_drawn")
        geoquad.write(table, tmp_path / "expected.parquet")
    written, expected = (
        pq.read_table(tmp_path / f"{name}.parquet") for name in ("out", "expected")
    )
    assert written.equals(expected, check_metadata=True) and len(written)


def test_with_no_window_in_the_other_crs_every_feature_plays_its_part():
    world, seen = (
        series((-170, -80, 170, 80)).segmentize(90).set_crs(4326),
        "+proj=ortho +ellps=WGS84",
    )
    plots = series((0, 0, 1000, 1000)).set_crs(seen)
    assert geoquad.overlaps(world, plots).overlap_area.tolist() == pytest.approx([1e6], rel=1e-4)
    assert len(geoquad.overlaps(world[:0], plots)) == 0
