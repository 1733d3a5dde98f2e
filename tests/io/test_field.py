"""Files as they turn up in the field. Each stands for a kind of fault; see `cases/field`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

import geoquad
from tests.conftest import CASES

FIELD = CASES / "field"


def warns(match):
    return pytest.warns(geoquad.GeoquadWarning, match=match)


def xy(frame):
    return shapely.get_coordinates(frame.geometry).tolist()


@pytest.mark.filterwarnings("ignore:.*(repaired|winding)")
@pytest.mark.parametrize(
    ("name", "whole", "overlap"),
    [
        ("shp-geojson-winding.zip", 7500, 1000),
        ("hole-listed-first.geojson", 6400, 1000),
        ("island-as-third-ring.geojson", 7200, 100),
    ],
)
def test_rings_nest_by_containment(name, whole, overlap):
    (row,) = geoquad.overlaps(FIELD / name, measure="planar").itertuples()
    assert (row.overlap_area, row.overlap_area / row.left_share) == pytest.approx((overlap, whole))


def test_a_flat_polygon_is_resolved_to_nothing():
    with warns("had no area"):
        resolved = geoquad.resolve(FIELD / "flat-polygon.geojson")
    assert resolved.is_empty.tolist() == [False, True]
    assert geoquad.check(resolved).problem.tolist() == ["empty"]


def test_coded_values_are_read_as_stored():
    assert geoquad.read(FIELD / "coded-domain.gpkg").a.tolist() == [1, 2, 99]


def test_times_keep_their_offsets():
    times = geoquad.read(FIELD / "time-offsets.fgb").select_dtypes("datetimetz").iloc[:, 0]
    assert times.tolist() == [pd.Timestamp("2020-01-01 08:00Z"), pd.Timestamp("2020-06-01 07:00Z")]


@pytest.mark.parametrize(
    ("name", "texts"), [("language-byte.zip", ["Köln"]), ("cpg-spelling.zip", ["東區", "西區"])]
)
def test_a_stated_code_page_is_heeded(name, texts):
    assert geoquad.read(FIELD / name).iloc[: len(texts), 0].tolist() == texts


@pytest.mark.parametrize(
    "name",
    [
        *("kml-multipolygon-tag.kml", "kml-undeclared-prefix.kml", "esri-json.json"),
        *("shp-bytes-after-last-record.zip", "geojson-in-a-cell.csv", "plain-wkb.parquet"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*names no CRS")
def test_two_polygons_that_half_overlap(name):
    table = geoquad.overlaps(FIELD / name)
    assert table.attrs["geoquad"]["features"] == 2
    assert [*table.left_share, *table.right_share] == pytest.approx([0.5, 0.5])


def test_a_kml_field_has_the_type_of_its_own_schema():
    assert geoquad.read(FIELD / "kml-two-schemas.kml").code.tolist() == ["007"]


def test_a_fourth_number_in_kml_is_left_out():
    with warns("fourth number"):
        assert geoquad.read(FIELD / "kml-fourth-number.kml").geometry[0].coords[0] == (
            -1.5,
            53.8,
            0,
        )


def test_a_kml_geometry_that_is_not_understood_is_no_silent_null(tmp_path):
    text = (FIELD / "kml-multipolygon-tag.kml").read_text().replace("MultiPolygon", "Surface")
    (path := tmp_path / "a.kml").write_text(text)
    with pytest.raises(geoquad.ReadError, match=r"feature 0 .*<Surface>.*--invalid skip"):
        geoquad.read(path)
    with warns("1 feature"):
        assert geoquad.read(path, invalid="skip").name.tolist() == ["two"]


def test_json_fg_is_read_from_its_place():
    frame = geoquad.read(FIELD / "json-fg.json")
    assert (frame.crs, frame.area.tolist(), frame.a.tolist()) == (27700, [1e6, 1e6], [0, 1])


def test_esri_json_has_its_crs():
    assert geoquad.read(FIELD / "esri-json.json").crs == 4326


def test_a_table_with_no_geometry_is_no_source(tmp_path):
    pd.DataFrame({"a": [1], "geometry": [b"not WKB"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(geoquad.ReadError, match="plain table"):
        geoquad.overlaps(tmp_path / "a.parquet")


def test_geodesic_edges_are_kept(tmp_path):
    geoquad.convert(FIELD / "geography.parquet", tmp_path / "a.parquet")
    assert b'"edges":"spherical"' in pq.read_metadata(tmp_path / "a.parquet").metadata[b"geo"]


def test_a_partial_download_is_warned_of():
    with warns("exceededTransferLimit marks a partial download"):
        geoquad.read(FIELD / "partial-download.geojson")


@pytest.mark.parametrize(("suffix", "crs"), [(".geojson", None), (".gpkg", 4326)])
def test_a_square_in_fiji_is_cut_and_not_torn(tmp_path, suffix, crs):
    geoquad.convert(FIELD / "fiji.gpkg", path := tmp_path / f"a{suffix}", to_crs=crs)
    (shape,) = gpd.read_file(path).geometry
    area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shapely.orient_polygons(shape))
    assert area == pytest.approx(1e6, rel=5e-3)
    assert (len(shape.geoms), shape.bounds[0], shape.bounds[2]) == (2, -180, 180)


def test_a_wide_edge_crosses_the_antimeridian_on_request():
    path = FIELD / "across-180.geojson"
    assert geoquad.overlaps(path, antimeridian="cross").relation.tolist() == ["contains"]
    assert geoquad.overlaps(path, antimeridian="as_drawn").empty
    with pytest.raises(geoquad.GeometryError, match="--antimeridian cross"):
        geoquad.overlaps(path)


def met(name, to="2s", **options):
    options = {"id": "id", "time": "time", "distance": 500} | options
    times = geoquad.encounters(FIELD / name, **options).closest_time
    return (times.dt.round(to) if times.dtype.kind == "M" else times).tolist()


def test_times_since_1970():
    assert met("time-epoch-ms.csv", time_format="ms") == [pd.Timestamp("2024-05-13 12:05Z")]
    with pytest.raises(geoquad.OptionError, match=r"time_format.*'ms'"):
        met("time-epoch-ms.csv")
    with pytest.raises(geoquad.OptionError, match="feature 0, which is no time in 's'"):
        met("time-epoch-ms.csv", time_format="s")


def test_a_spreadsheets_days():
    assert met("time-excel-serial.csv", time_format="excel") == [pd.Timestamp("2024-05-13 15:00")]
    with warns("no two samples are joined"):
        assert not met("time-excel-serial.csv", time_format="excel", max_gap="15min")


def test_packed_digits():
    with pytest.raises(geoquad.OptionError, match=r"%Y%m%d%H%M%S.*time_format"):
        met("time-packed-digits.csv")
    found = met("time-packed-digits.csv", time_format="%Y%m%d%H%M%S")
    assert found == [pd.Timestamp("2024-05-13 13:00")]


@pytest.mark.parametrize("time", [["Date", "LocalTime"], ("Date", "LocalTime"), "Date,LocalTime"])
def test_a_date_and_a_time_in_two_columns(time):
    assert met("date-and-time-columns.csv", time=time) == [pd.Timestamp("2024-05-13 12:05")]


def test_two_places_at_one_time():
    with pytest.raises(geoquad.GeometryError, match="duplicates="):
        met("same-time-twice.csv")
    with warns("The first place was taken"):
        assert met("same-time-twice.csv", duplicates="first") == [pd.Timestamp("2024-05-13 12:05")]
    frame = geoquad.read(FIELD / "same-time-twice.csv")[:4]
    frame.loc[1, "geometry"] = shapely.Point(4.02005, 52)
    (expected,) = geoquad.encounters(frame, id="id", time="time", distance=500).closest_time
    with warns("The mean place was taken"):
        (found,) = met("same-time-twice.csv", "us", duplicates="mean")
    assert abs(found - expected) < pd.Timedelta("1ms") < abs(found - found.round("min"))


def test_gpx_has_only_the_layers_that_hold_something():
    with pytest.raises(geoquad.ReadError, match="2 layers: tracks, track_points"):
        geoquad.read(FIELD / "track.gpx")
    assert xy(geoquad.read(FIELD / "track.gpx", layer="tracks")) == [[8, 47], [8.01, 47.01]]
    times = geoquad.read(FIELD / "track.gpx", layer="track_points").time
    assert times.tolist() == [pd.Timestamp("2024-05-13 12:00Z"), pd.Timestamp("2024-05-13 12:20Z")]


@pytest.mark.parametrize("name", ["parcels.gml", "parcels.mif"])
def test_a_parcel_is_read_and_nothing_is_left_beside_it(name):
    before = set(FIELD.iterdir())
    frame = geoquad.read(FIELD / name)
    assert (frame.crs.to_epsg(), frame.area.tolist(), frame.name[0]) == (32632, [10_000], "p")
    assert set(FIELD.iterdir()) == before


def test_a_sheet_of_points():
    frame = geoquad.read(FIELD / "points.xlsx")
    assert (frame.crs, frame.geom_type.tolist()) == (4326, ["Point", "Point"])


def test_coordinates_under_other_names():
    path = FIELD / "coordinate-names.csv"
    assert xy(geoquad.read(path)) == [[3.98, 52], [4.02, 52], [4, 51.99], [4, 52.01]]
    assert xy(geoquad.read(path, xy=("event-id", "location-long"), crs=False))[0] == [1, 3.98]


def test_degrees_and_minutes():
    found = xy(geoquad.read(FIELD / "degrees-minutes.csv"))
    np.testing.assert_allclose(found, [[4.9, 52.37], [-70.5, -33.86]], atol=1e-9)


def test_pixels_are_plain_numbers_on_request():
    path = FIELD / "pixel-coordinates.geojson"
    assert geoquad.overlaps(path, crs=False).overlap_area.tolist() == [400]
    with pytest.raises(geoquad.CRSError, match="crs=False"):
        geoquad.overlaps(path)


@pytest.mark.parametrize(
    ("name", "rows", "line"), [("one-bad-coordinate.csv", 2, 3), ("ais-no-position.csv", 4, 6)]
)
def test_one_bad_row_can_be_skipped(name, rows, line):
    with pytest.raises(geoquad.GeoquadError, match=rf"line {line}.*--invalid skip"):
        geoquad.read(FIELD / name)
    with warns(f"line {line}"):
        assert len(geoquad.read(FIELD / name, invalid="skip")) == rows
    with warns(f"line {line}"):
        assert len(geoquad.near(FIELD / name, k=1, invalid="skip")) == rows


def test_check_lists_a_row_that_cannot_be_read(tmp_path):
    (tmp_path / "a.csv").write_text('wkt\n"POLYGON ((0 0, 1 0, 1 1, 0 0))"\n"POLYGON ((0 0, 1 O"\n')
    faults = geoquad.check(tmp_path / "a.csv", crs=4326)
    assert faults[["problem", "left_id"]].to_numpy().tolist() == [["invalid", 1]]
    assert "line 3" in faults.detail[0]


def test_a_hair_past_the_pole_passes_in_csv(tmp_path):
    (tmp_path / "a.csv").write_text("name,lon,lat\npole,10,90.0002\n")
    assert xy(geoquad.read(tmp_path / "a.csv")) == [[10, 90.0002]]


def test_times_of_day_that_have_lost_their_zeros():
    frame = geoquad.read(FIELD / "time-epoch-ms.csv").assign(day=20240513, time=[5500, 10500] * 2)
    how = {"time": ["day", "time"], "time_format": "%Y%m%d %H%M%S"}
    table = geoquad.encounters(frame, id="id", distance=500, **how)
    assert table.closest_time.dt.round("s").tolist() == [pd.Timestamp("2024-05-13 01:00")]
