"""Conversions go through the same checked reprojection as analyses."""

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
