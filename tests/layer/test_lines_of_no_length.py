"""Such a line is repaired to a point, which must not make a question about lines refuse it."""

import geopandas as gpd
import pytest
import shapely

import geoquad

pytestmark = pytest.mark.filterwarnings("ignore:.*repaired 1")
ROADS = gpd.GeoSeries.from_wkt(["LINESTRING (0 1, 4 1)", "LINESTRING (1 1, 1 1)"], crs=32633)
ROADS = ROADS.translate(500_000)
FLOOD = gpd.GeoSeries([shapely.box(500_000, 0, 500_002, 2)], crs=32633)


def test_it_keeps_its_row_in_coverage_with_nothing_covered(tmp_path):
    assert geoquad.coverage(ROADS, FLOOD).covered_length.tolist() == [2, 0]
    assert geoquad.coverage(ROADS, ROADS, tolerance=0.1).covered_share.tolist() == [1, 0]
    geoquad.write(ROADS.to_frame("geometry"), roads := tmp_path / "roads.parquet")
    geoquad.coverage(roads, FLOOD, output=(covered := tmp_path / "covered.parquet"))
    assert geoquad.read(covered).covered_length.tolist() == [2, 0]


def test_it_is_unchanged_in_compare():
    assert geoquad.compare(ROADS, ROADS).change.tolist() == ["unchanged"] * 2


def test_a_true_point_is_still_refused():
    with pytest.raises(geoquad.GeometryError, match="feature 0 is a Point"):
        geoquad.coverage(FLOOD.centroid, FLOOD)
