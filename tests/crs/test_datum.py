"""Datums are shifted by a known route, or the call is refused."""

import numpy as np
import pyproj
import pytest
import shapely

import geoquad
from tests.oracle import series

GEOD = pyproj.Geod(ellps="WGS84")
BARE = "+proj=tmerc +lat_0=49 +lon_0=-2 +k=0.9996012717 +x_0=400000 +y_0=-100000 +ellps=airy"
pytestmark = pytest.mark.filterwarnings("ignore:.*is good only to")


def converted(tmp_path, source, **options):
    geoquad.convert(source, tmp_path / "out.gpkg", overwrite=True, **options)
    return geoquad.read(tmp_path / "out.gpkg").geometry


@pytest.mark.parametrize(
    ("old", "new", "places"), [(4267, 4269, [(-100, 22), (-100, 40)]), (4202, 7844, [(150, -33)])]
)
@pytest.mark.parametrize("back", [False, True])
def test_a_shift_goes_by_way_of_wgs84_where_there_is_no_other(tmp_path, old, new, places, back):
    given = series(*shapely.points(places), crs=new if back else old)
    expected = given.to_crs(4326).to_crs(target := old if back else new)
    found = converted(tmp_path, given, to_crs=target)
    assert (GEOD.inv(found.x, found.y, given.geometry.x, given.geometry.y)[2] > 30).all()
    assert (GEOD.inv(found.x, found.y, expected.geometry.x, expected.geometry.y)[2] < 3).all()
    assert (geoquad.near(expected, given, k=1)["distance"] < 3).all()


def test_no_known_shift_is_refused_and_the_cure_works(tmp_path):
    series("POINT (530000 180000)", crs=BARE).to_frame("geometry").to_parquet(
        path := tmp_path / "bare.parquet"
    )
    true = series("POINT (530000 180000)", crs=27700).to_crs(4326)
    with pytest.raises(geoquad.CRSError, match=r"bare.parquet: .*no datum shift.*--crs none"):
        geoquad.convert(path, tmp_path / "a.geojson")
    with pytest.raises(geoquad.CRSError, match=r"bare.parquet: .*no datum shift.*--crs none"):
        geoquad.near(true, path, k=1)
    assert not (tmp_path / "a.geojson").exists()
    geoquad.convert(path, plain := tmp_path / "plain.gpkg", crs=False)
    assert geoquad.near(true, plain, k=1, crs=27700)["distance"][0] < 0.01


def test_a_crs_that_names_only_the_same_ellipsoid_needs_no_shift(tmp_path):
    found = converted(tmp_path, series("POINT (530000 180000)", crs=BARE), to_crs=27700)
    np.testing.assert_allclose(found.get_coordinates(), [[530000, 180000]], atol=0.01)


def test_a_shift_carries_on_out_to_sea(tmp_path):
    xy = np.c_[np.arange(6e5, 8e5, 1e4), np.full(20, 3e5)]
    found = converted(tmp_path, series(*shapely.points(xy), crs=27700), to_crs=4326)
    steps = GEOD.line_lengths(found.x, found.y)
    assert np.abs(np.diff(steps)).max() < 2  # with no shift there would be a step of 100 m
