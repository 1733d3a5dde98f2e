"""The command on files from the field, and on a terminal that is not UTF-8."""

import io
import os

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoquad
from tests.conftest import CASES, ROOT

FIELD = CASES / "field"


def table(done):
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def test_an_id_for_one_side_only(command, tmp_path):
    gpd.GeoSeries([shapely.box(9, 49, 11, 51)], crs=4326).to_file(tmp_path / "b.gpkg")
    done = command("overlaps", FIELD / "kml-undeclared-prefix.kml", "b.gpkg", "--id", "name,")
    assert table(done)[["left_id", "right_id"]].to_numpy().tolist() == [["one", 0], ["two", 0]]


def test_faults_of_every_kind_fit_in_a_shapefile(command, tmp_path):
    bow = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    gpd.GeoSeries([bow, shapely.box(8, 0, 20, 10)], crs=32632).to_file(tmp_path / "a.gpkg")
    done = command("check", "a.gpkg", "-o", "faults.shp")
    assert (done.returncode, "1 place that had no area" in done.stderr) == (1, True)
    faults = geoquad.read(tmp_path / "faults.shp").set_index("problem")
    assert faults.geometry["invalid"].bounds == pytest.approx((4.9, 4.9, 5.1, 5.1))
    assert faults.geometry["overlap"].area == 16


def test_the_options_for_awkward_files(command):
    pixels = command("overlaps", FIELD / "pixel-coordinates.geojson", "--crs", "none")
    assert table(pixels).overlap_area.tolist() == [400]
    reef = command("overlaps", FIELD / "across-180.geojson", "--antimeridian", "cross")
    assert table(reef).relation.tolist() == ["contains"]
    asked = "--id", "id", "--time", "Date,LocalTime", "--distance", 500, "--xy", "lon,lat"
    met = command("encounters", FIELD / "date-and-time-columns.csv", *asked, "--duplicates", "mean")
    assert table(met).closest_time[0].replace("T", " ").startswith("2024-05-13 12:05:00")
    rest = command(
        "convert", FIELD / "one-bad-coordinate.csv", "-", "--format=csv", "--invalid=skip"
    )
    assert table(rest).name.tolist() == ["ok1", "ok2"]


def test_a_separator_starts_each_record_of_geojsons(tmp_path):
    geoquad.convert(FIELD / "esri-json.json", path := tmp_path / "a.geojsons")
    assert [line[:2] for line in path.read_bytes().splitlines()] == [b"\x1e{"] * 2
    assert geoquad.read(path).OBJECTID.tolist() == gpd.read_file(path).OBJECTID.tolist() == [1, 2]


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_output_that_is_redirected_in_a_windows_code_page(command, tmp_path, encoding):
    names = ["Łódź 東京 ²", "é"]
    shapes = [shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 3)]
    gpd.GeoDataFrame({names[0]: names}, geometry=shapes, crs=32632).to_file(tmp_path / "a.gpkg")
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": encoding}
    for line in ["info", "a.gpkg"], ["info", "a.gpkg", "--json"], ["overlaps", "--help"]:
        done = command(*line, env=env, encoding=None)
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr
    done = command("overlaps", "a.gpkg", env=env, encoding=None)
    assert (done.returncode, names[0] in done.stdout.decode()) == (0, True)
