"""A layer in one CRS against a layer in another, and CRSs that are out of the ordinary."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

import geoquad

GEOD = pyproj.Geod(ellps="WGS84")


def site(x, y, side=1e-4):
    return shapely.box(x, y, x + side, y + side)


def layer(shapes, crs=4326):
    return gpd.GeoDataFrame(geometry=list(shapes), crs=crs)


@pytest.mark.filterwarnings("ignore:.*(repaired|datum shift)")
@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [
        *((2154, 2, 47), (32631, 2, 47), (3857, 2, 47), (3035, 22.5, 50), (27700, -2, 53)),
        *((2249, -71, 42), (5070, -101, 40), (2193, 175, -40), (3460, 179.85, -17), (3031, 7, -80)),
    ],
)
def test_a_local_layer_meets_a_world_layer(real_layer, crs, x, y):
    field, world = layer([site(x, y, 0.1).segmentize(0.005)]), real_layer("ne_time_zones")
    assert geoquad.coverage(field.to_crs(crs), world).covered_share[0] == pytest.approx(1)
    found, expected = (geoquad.overlaps(each, world) for each in (field.to_crs(crs), field))
    assert found.right_id.tolist() == expected.right_id.tolist()
    np.testing.assert_allclose(found.left_share, expected.left_share, atol=2e-3)
    np.testing.assert_allclose(found.right_share, expected.right_share, rtol=0.02)


def test_a_sum_is_shared_by_the_whole_of_a_feature_that_was_cut():
    field, world = layer([site(2, 47, 0.1)]), layer([shapely.box(-80, -90, 90, 80)]).assign(v=1e9)
    found, expected = (
        geoquad.summarize(x, world, sum="v").v_sum[0] for x in (field.to_crs(2154), field)
    )
    assert found == pytest.approx(expected, rel=5e-3)


def test_a_plot_with_swapped_axes_can_be_skipped_and_is_a_fault():
    plots, region = layer([site(110, -1), site(-1, 110)]), layer([site(109, -2, 2)])
    with pytest.raises(geoquad.CRSError, match="swapped"):
        geoquad.coverage(plots, region)
    with pytest.warns(geoquad.GeoquadWarning, match="swapped"):
        shares = geoquad.coverage(plots, region, invalid="skip").covered_share
    np.testing.assert_equal(shares.to_numpy(), [1, np.nan])
    assert geoquad.check(plots)[["problem", "left_id"]].to_numpy().tolist() == [["invalid", 1]]


@pytest.mark.parametrize(("crs", "x", "y"), [(4269, -71, 42), (4258, 9, 50), (2056, 8, 47)])
def test_everyday_datums_stay_quiet(crs, x, y):
    plot = layer([site(x, y, 0.01)])
    assert geoquad.overlaps(plot.to_crs(crs), plot).iou[0] > 0.99


def test_a_datum_shift_that_a_prj_cannot_hold_is_refused(tmp_path):
    crs = "+proj=utm +zone=32 +ellps=intl +towgs84=-87,-98,-121"
    with pytest.raises(geoquad.WriteError, match=r"datum shift.* 1\d\d m off"):
        geoquad.write(layer([site(5e5, 55e5, 100)], crs), tmp_path / "a.shp")


def test_a_polar_cap_keeps_its_area_as_geojson(tmp_path):
    cap = layer([shapely.Point(0, 0).buffer(1e5, quad_segs=256)], 3031)
    geoquad.write(cap, tmp_path / "a.geojson")
    found = geoquad.flatten(tmp_path / "a.geojson")["area"].sum()
    assert found == pytest.approx(geoquad.flatten(cap)["area"].sum(), rel=1e-4)


@pytest.mark.parametrize("crs", [3052, 2218])
def test_a_projection_that_proj_lacks_is_measured_in_its_plane(crs):
    plots = layer([site(5e5, 5e5, 100), site(500050, 5e5, 100)], crs)
    assert geoquad.overlaps(plots).overlap_area.tolist() == [5000]
    with pytest.raises(geoquad.CRSError):
        geoquad.overlaps(plots, measure="ellipsoid")


@pytest.mark.parametrize(
    ("crs", "why"),
    [
        ("IAU_2015:49902", "planetocentric"),
        ("+proj=ob_tran +o_proj=longlat +o_lat_p=40 +o_lon_p=0 +lon_0=10 +ellps=WGS84", "rotated"),
    ],
)
def test_angles_that_are_not_lonlat_are_refused(crs, why):
    with pytest.raises(geoquad.CRSError, match=why):
        geoquad.overlaps(layer([site(0, 40, 1)] * 2, crs))


def test_a_map_of_planetocentric_latitudes_is_measured_as_one_of_the_usual():
    mars = pyproj.CRS("IAU_2015:49901").datum
    plots = layer([site(10, 45, 0.1).segmentize(0.01)] * 2, pyproj.crs.GeographicCRS(datum=mars))
    moved = plots.to_crs("IAU_2015:49912")
    found, expected = (geoquad.overlaps(x).overlap_area[0] for x in (moved, plots))
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("crs", "lons"), [(3395, [179.9, -179.9]), (3832, [-30.1, -29.9])])
def test_neighbours_are_found_across_the_edge_of_a_map(crs, lons):
    buoys = gpd.GeoSeries.from_xy(lons, [0.5, 0.5], crs=4326).to_crs(crs)
    found = geoquad.near(buoys, distance=50_000)["distance"].tolist()
    assert found == pytest.approx([GEOD.inv(lons[0], 0.5, lons[1], 0.5)[2]])


def test_a_distance_to_the_far_side_of_the_globe_from_utm():
    paris, tonga = layer([shapely.Point(2.35, 48.85)]), layer([shapely.Point(-175.2, -21.1)])
    found = geoquad.near(paris.to_crs(32631), tonga, k=1)["distance"][0]
    assert found == pytest.approx(GEOD.inv(2.35, 48.85, -175.2, -21.1)[2])


def test_lengths_are_true_in_an_equal_area_projection():
    road = layer([shapely.LineString([(10, 60), (10.1, 60)])]).to_crs(6933)
    found = geoquad.overlaps(road, layer([site(9, 59, 2)]).to_crs(6933)).overlap_length[0]
    assert found == pytest.approx(GEOD.inv(10, 60, 10.1, 60)[2], rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*repaired")
@pytest.mark.parametrize("crs", [3413, 3995, 6931, 3031])
def test_a_layer_round_a_pole_meets_a_world_layer_that_passes_it(real_layer, crs):
    cap = layer([shapely.box(-3e5, -2e5, 3e5, 4e5)], crs)
    share = geoquad.coverage(cap, real_layer("ne_time_zones")).covered_share[0]
    assert share == pytest.approx(1, abs=1e-3)
