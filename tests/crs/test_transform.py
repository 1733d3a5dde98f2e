"""Conversions go through the same checked reprojection as analyses."""

import tracemalloc

import numpy as np
import pytest
import shapely

import geoquad
from tests.oracle import series


def converted(tmp_path, source, **options):
    geoquad.convert(source, tmp_path / "out.geojson", overwrite=True, **options)
    return geoquad.read(tmp_path / "out.geojson")


def true_area(layer):
    return geoquad.overlaps(layer, layer).overlap_area.sum()


@pytest.mark.parametrize("by_way_of", ["gpkg", "geojson"])
def test_a_field_in_fiji_is_cut_at_the_antimeridian_and_not_torn(tmp_path, by_way_of):
    field = series("POINT (180 -16.8)", crs=4326).to_crs(3460).buffer(500, cap_style="square")
    geoquad.convert(field, tmp_path / f"in.{by_way_of}", to_crs=3460)
    result = converted(tmp_path, tmp_path / f"in.{by_way_of}")
    assert true_area(result) == pytest.approx(1e6, rel=1e-3)
    assert result.geom_type[0] == "MultiPolygon" and np.abs(result.total_bounds[::2]).max() == 180


@pytest.mark.parametrize("crs", [3031, 3413])
def test_a_polar_cap_keeps_its_area_and_a_ring_road_its_length(tmp_path, crs):
    cap = series(shapely.Point(1e5, 0).buffer(1e6), crs=crs)
    assert true_area(converted(tmp_path, cap)) == pytest.approx(true_area(cap), rel=1e-4)
    road = converted(tmp_path, cap.boundary)
    assert road.to_crs(crs).length[0] == pytest.approx(cap.length[0], rel=1e-4)


def test_a_shape_that_the_new_map_would_tear_is_refused(tmp_path):
    with pytest.raises(geoquad.CRSError, match=r"feature 1 .* edge of the map"):
        converted(tmp_path, series((0, 0, 1, 1), (-31, 0, -29, 1), crs=4326), to_crs=3832)
    assert not list(tmp_path.iterdir())


def test_a_hair_past_the_pole_passes_in_a_csv_too(tmp_path):
    (tmp_path / "a.csv").write_text("name,lon,lat\npole,10,90.0002\n")
    assert geoquad.read(tmp_path / "a.csv").geometry.y.tolist() == [90.0002]


@pytest.mark.parametrize("kind", ["Z", "M", "ZM"])
def test_heights_and_measures_survive(tmp_path, kind):
    more = " ".join("57"[: len(kind)])
    texts = (
        f"LINESTRING {kind} (500000 5000000 {more}, 500100 5000000 {more})",
        f"MULTIPOLYGON {kind} (((0 0 {more}, 9 0 {more}, 9 9 {more}, 0 0 {more})))",
        "POINT (500000 5000000)",
    )
    given = series(*texts, crs=32633)
    geoquad.convert(given, tmp_path / "a.parquet", to_crs=4326)
    found = geoquad.read(tmp_path / "a.parquet").geometry
    old, new = (x.get_coordinates(include_z=True, include_m=True) for x in (given, found))
    np.testing.assert_equal(new[["z", "m"]].to_numpy(), old[["z", "m"]].to_numpy())
    flat = given.force_2d().to_crs(4326).get_coordinates()
    np.testing.assert_allclose(new[["x", "y"]], flat, atol=1e-12)


def test_a_line_that_is_cut_at_180_keeps_its_length_and_its_measures(tmp_path):
    longitudes, measures = (170, 179, -179, -175, -179, 179, 170), (0, 9, 11, 15, 19, 21, 30)
    vertices = ", ".join(f"{x} 0 3 {m}" for x, m in zip(longitudes, measures, strict=True))
    trip = series(f"LINESTRING ZM ({vertices})", crs=4326)
    geoquad.convert(trip, tmp_path / "a.parquet", antimeridian="cross")
    assert geoquad.read(tmp_path / "a.parquet").geometry[0].wkt == (
        "MULTILINESTRING ZM ((170 0 3 0, 179 0 3 9, 180 0 3 10), "
        "(-180 0 3 10, -179 0 3 11, -175 0 3 15, -179 0 3 19, -180 0 3 20), "
        "(180 0 3 20, 179 0 3 21, 170 0 3 30))"
    )


@pytest.mark.parametrize("crs", [4326, 3460])
def test_an_edge_over_180_degrees_wide_needs_the_option(crs):
    zone = series("POLYGON ((179 -17, -179 -17, -179 -16, 179 -16, 179 -17))", crs=4326)
    places = series("POINT (178 -16.5)", "POINT (179.5 -16.5)", crs=4326).to_crs(crs)
    with pytest.raises(geoquad.GeometryError, match=r"right source: feature 0 .*--antimeridian"):
        geoquad.overlaps(places, zone)
    assert geoquad.overlaps(places, zone, antimeridian="cross").left_id.tolist() == [1]
    assert geoquad.overlaps(places, zone, antimeridian="as_drawn").left_id.tolist() == [0]


def test_islets_are_not_densified_to_find_a_polygon_that_is_inside_out():
    x, y = np.mgrid[:40, :40].reshape(2, -1) / 2
    nation = series(shapely.multipolygons(shapely.box(x, y, x + 0.01, y + 0.01)), crs=4326)
    places = series("POINT (1.005 1.005)", "POINT (19.2 19.2)", crs=4326).to_crs(3857)
    geoquad.sjoin(places, nation)
    tracemalloc.start()
    assert geoquad.sjoin(places, nation).index.tolist() == [0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_polygon_that_is_cut_at_180_keeps_z_and_m(tmp_path):
    text = "POLYGON ZM ((179 0 1 10, -179 0 3 30, -179 1 3 30, 179 1 1 10, 179 0 1 10))"
    geoquad.convert(series(text, crs=4326), tmp_path / "a.parquet", antimeridian="cross")
    found = geoquad.read(tmp_path / "a.parquet").geometry
    x, _, z, m = found.get_coordinates(include_z=True, include_m=True).to_numpy().T
    np.testing.assert_allclose([z, m], [x % 360 - 178, 10 * (x % 360 - 178)])
