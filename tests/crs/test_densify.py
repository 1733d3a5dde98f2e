"""In an analysis an edge keeps its course."""

import json

import geopandas as gpd
import numpy as np
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

import geoquad
from geoquad.crs.reproject import reproject
from geoquad.geometry.column import GeometryColumn
from tests.oracle import series

GEOD = pyproj.Geod(ellps="WGS84")


def moved(geometries, source, target):
    done = reproject(
        GeometryColumn.from_shapely(np.array(geometries)),
        pyproj.CRS(source),
        pyproj.CRS(target),
        follow=True,
    )
    assert not done.faults
    return done.geometry.shapely()


def test_colorados_borders_are_parallels_whichever_source_comes_first():
    state = series((-109.05, 37, -102.05, 41), crs=4326)
    towns = gpd.GeoSeries.from_xy([-105.55] * 2, [37.00001, 41.00001], crs=4326).to_crs(5070)
    assert geoquad.overlaps(towns, state).left_id.tolist() == [0]
    assert geoquad.overlaps(state, towns).right_id.tolist() == [0]
    assert geoquad.sjoin(towns, state).index.tolist() == [0]


@pytest.mark.parametrize(
    ("source", "target", "ends"),
    [
        (4326, 25832, [(10, 60), (10.5, 60)]),
        (4326, 3857, [(-5, -5), (5, 5)]),  # bent like an S
        (4326, 3413, [(-170, 70), (0, 70)]),
        (32633, 4326, [(1e5, 5e6), (9e5, 7e6)]),
        (3031, 4326, [(300, 200), (300, -200)]),  # short, and beside the pole
    ],
)
def test_an_edge_stays_within_ten_centimetres_of_its_course(source, target, ends):
    line = shapely.LineString(ends)
    places = shapely.line_interpolate_point(line, np.linspace(0, 1, 997), normalized=True)
    true = gpd.GeoSeries(places, crs=source).to_crs(target)
    found = moved([line], source, target)[0]
    off = true.shortest_line(found).to_crs(4326).get_coordinates().to_numpy()
    assert GEOD.inv(*off[::2].T, *off[1::2].T)[2].max() < 0.101
    assert shapely.get_num_coordinates(found) < 20_000


def test_neighbours_get_the_same_vertices_and_a_short_edge_none():
    x, y = np.mgrid[:3, :3].reshape(2, -1) * 1.1 + [[7.3], [50.1]]
    cells = shapely.set_precision(shapely.box(x, y, x + 1.1, y + 1.1), 1e-3)
    found = moved([*cells, shapely.box(1, 50, 1.001, 50.001)], 4326, 3035)
    assert shapely.coverage_is_valid(found[:-1], gap_width=1)
    assert not shapely.get_num_interior_rings(shapely.union_all(found[:-1]))
    assert shapely.get_num_coordinates(found[-1]) == 5


def test_a_neighbour_that_is_cut_to_the_window_keeps_the_common_border():
    north = "POLYGON ((-60 50, 9 50, 11 50, 80 50, 80 80, -60 80, -60 50))"
    cover = series(north, (9, 49, 11, 50), crs=4326)
    plot = series((9.9, 49.9, 10.1, 50.1), crs=4326).to_crs(25832)
    shares = geoquad.overlaps(plot, cover).left_share
    assert len(shares) == 2 and shares.sum() == pytest.approx(1, abs=1e-10)


def test_a_new_vertex_takes_z_and_m_from_its_edge():
    found = moved([shapely.from_wkt("LINESTRING ZM (10 60 0 100, 11 60 10 200)")], 4326, 25832)
    x, y, z, m = shapely.get_coordinates(found, include_z=True, include_m=True).T
    share = pyproj.Transformer.from_crs(25832, 4326, always_xy=True).transform(x, y)[0] - 10
    assert len(x) > 10
    np.testing.assert_allclose([z, m], [10 * share, 100 + 100 * share], atol=1e-4)


def geodesic_file(path, shape, edges="spherical"):
    gpd.GeoDataFrame(geometry=[shape], crs=4326).to_parquet(path)
    table = pq.read_table(path)
    geo = json.loads(table.schema.metadata[b"geo"])
    geo["columns"]["geometry"]["edges"] = edges
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path


@pytest.mark.parametrize("way", ["file", "frame", "gpkg", "parquet", "to_crs"])
def test_geodesic_edges_are_followed(tmp_path, way):
    """At 30°W the great circles of this box run at 44.1°N and 54.0°N."""
    source = path = geodesic_file(tmp_path / "a.parquet", shapely.box(-60, 40, 0, 50))
    if way == "frame":
        source = geoquad.read(path)
    elif way != "file":
        source = tmp_path / ("b.gpkg" if way == "gpkg" else "b.parquet")
        geoquad.convert(path, source, to_crs=3857 if way == "to_crs" else None)
    top = np.degrees(np.arctan(np.tan(np.radians(50)) / np.cos(np.radians(30))))
    places = gpd.GeoSeries.from_xy([-30] * 3, [top - 1e-5, top + 1e-5, 42], crs=4326)
    assert geoquad.overlaps(source, places).right_id.tolist() == [0]
    assert geoquad.overlaps(places, source).left_id.tolist() == [0]


@pytest.mark.parametrize(
    "corners", [[(170, -10), (-170, -10), (-170, 20), (170, 20)], [(0, 70), (120, 70), (-120, 70)]]
)
def test_a_geodesic_polygon_across_180_or_round_a_pole_has_its_area(tmp_path, corners):
    path = geodesic_file(tmp_path / "a.parquet", shapely.Polygon(corners), "karney")
    expected = GEOD.polygon_area_perimeter(*zip(*corners, strict=True))[0]
    assert geoquad.overlaps(path, path).overlap_area[0] == pytest.approx(expected, rel=1e-6)
