import json

import geopandas

from tests import rasters
from tests.io.samples import (
    feature,
    plots,
    point,
    save,
)


def test_every_layer_is_described_as_json(command, tmp_path):
    plots().to_file(tmp_path / "a.gpkg", layer="plots")
    shapes = ["POINT (5 6)", "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))", None, "POINT EMPTY"]
    geopandas.GeoSeries.from_wkt(shapes, crs=2154).to_file(tmp_path / "a.gpkg", layer="odd")
    layers = json.loads(command("info", "a.gpkg", "--json").stdout)["layers"]
    by_name = {each["name"]: each for each in layers}
    assert by_name["plots"]["columns"] == {"name": "text", "code": "text"}
    assert by_name["odd"] == {
        "name": "odd",
        "format": "GeoPackage",
        "count": 4,
        "types": {"Point": 2, "Polygon": 1},
        "has_z": False,
        "crs": "EPSG:2154",
        "crs_name": "RGF93 v1 / Lambert-93",
        "crs_stated": True,
        "extent": [0, 0, 5, 6],
        "columns": {},
        "missing": 1,
        "empty": 1,
        "invalid": 1,
        "first_invalid": [{"feature": 1, "reason": "Self-intersection[1 1]"}],
    }


def test_metres_without_a_crs_still_show_their_extent(command, tmp_path):
    save(tmp_path / "a.geojson", feature(point(500000, 5500000), {"n": 1}))
    done = command("info", "a.geojson")
    assert done.returncode == 0
    assert "not a longitude" in done.stderr
    assert done.stdout.splitlines()[2:7] == [
        "features  1",
        "types     1 Point",
        "CRS       none",
        "extent    500000, 5500000, 500000, 5500000",
        "columns   n (integer)",
    ]


def test_a_folder_of_partitions_is_one_layer(command, tmp_path):
    for city in "Agen", "Brest":
        (tmp_path / "in" / f"city={city}").mkdir(parents=True)
        (tmp_path / "in" / f"city={city}" / "a.csv").write_text("lon,lat\n1,2\n")
    (found,) = json.loads(command("info", str(tmp_path / "in"), "--json").stdout)
    assert [(x["count"], x["columns"]) for x in found["layers"]] == [(2, {"city": "text"})]


def test_a_geotiff_is_described_by_its_grid_and_bands(command, tmp_path):
    grid = rasters.Affine(30, 0, 5e5, 0, -20, 5e6)
    rasters.save(tmp_path / "a.tif", [[[1.0, 2, 3]], [[4, 5, 6]]], grid)
    (layer,) = json.loads(command("info", "a.tif", "--json").stdout)["layers"]
    assert layer["columns"] == {"band_1": "float64", "band_2": "float64"}
    assert layer["extent"] == [5e5, 5e6 - 20, 5e5 + 90, 5e6] and layer["crs"] == "EPSG:32633"
    assert "3 by 1, each 30 by 20" in command("info", "a.tif").stdout
