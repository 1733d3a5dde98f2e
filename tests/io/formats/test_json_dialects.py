"""Esri JSON and JSON-FG keep their rows' order, ids and values."""

import json

import pandas as pd
import pyproj
import pytest
import shapely

import geoquad
from tests.io.samples import collection, feature, load, point, save

RD = "http://www.opengis.net/def/crs/EPSG/0/28992"


@pytest.fixture
def esri(tmp_path):
    def read(rows, kind="Point", **more):
        features = [{"geometry": x, "attributes": {"OBJECTID": k}} for k, x in rows]
        fields = [{"name": "OBJECTID", "type": "esriFieldTypeOID"}]
        head = {"geometryType": f"esriGeometry{kind}", "spatialReference": {"wkid": 3857}}
        document = {"features": features, "fields": fields} | head | more
        return geoquad.read(save(tmp_path / "a.json", document))

    return read


def test_esri_rows_keep_their_order_and_long_ids(esri):
    ids = [9, 5_000_000_001, 3, 3, *range(2000, 10, -1)]  # the other members come past 64 KiB
    found = esri([(ids[0], None), *((k, {"x": k, "y": 0}) for k in ids[1:])])
    assert found.OBJECTID.tolist() == ids and found.crs == 3857
    assert found.geometry[0] is None and found.geometry[1:].x.tolist() == ids[1:]


def test_esri_points_keep_z_and_m_and_empty_shapes_are_missing(esri):
    rows = [{"x": 1, "y": 2, "z": 3, "m": 4}, {"x": 1, "y": 2, "z": None}, {"x": "NaN"}, {}]
    found = esri(enumerate(rows), hasZ=True, hasM=True).to_wkt().geometry
    assert found.dropna().tolist() == ["POINT ZM (1 2 3 4)", "POINT (1 2)"]


def test_an_esri_polygon_with_no_rings_is_empty(esri):
    assert esri([(1, {"rings": []})], "Polygon").geometry[0].wkt == "POLYGON EMPTY"


@pytest.mark.parametrize(("origin", "sign"), [("upperLeft", -1), ("lowerLeft", 1)])
def test_quantized_esri_coordinates_are_decoded(esri, origin, sign):
    grid = {"originPosition": origin, "scale": [10, 20, 0, 0], "translate": [5000, 6000, 0, 0]}
    found = esri([(1, {"x": 100, "y": 100})], transform=grid)
    assert found.geometry[0] == shapely.Point(6000, 6000 + sign * 2000)
    rings = [[[x, 1], [2, 0], [0, 3], [-2, 0], [0, -3]] for x in (1, 10)]
    (found,) = esri([(1, {"rings": rings})], "Polygon", transform=grid).geometry
    boxes = shapely.box([5010, 5100], 6000 + sign * 20, [5030, 5120], 6000 + sign * 80)
    assert found.equals(shapely.multipolygons(boxes))


def test_esri_fields_give_the_columns_their_types(tmp_path):
    kinds = {"seen": "Date", "size": "Double", "day": "String", "none": "Integer"}
    fields = [{"name": name, "type": f"esriFieldType{kind}"} for name, kind in kinds.items()]
    values = {"day": "2024-01-02", "size": 5, "seen": -1500, "extra": "x"}
    document = {"fields": fields, "features": [{"attributes": values}]}
    with pytest.warns(geoquad.GeoquadWarning, match="plain table"):
        found = geoquad.read(save(tmp_path / "a.json", json.dumps(document)))
    assert list(found) == [*kinds, "extra", "geometry"]
    assert found.seen[0] == pd.Timestamp("1969-12-31 23:59:58.5Z") and found.day[0] == "2024-01-02"
    assert (found["size"].dtype, found["none"].dtype) == ("float64", "Int64")


@pytest.mark.parametrize(
    "shape", [{"x": 1}, {"x": "a", "y": 1}, {"points": [[1]]}, {"paths": 3}, 7]
)
def test_a_bad_esri_shape_is_no_silent_null(esri, shape):
    with pytest.raises(geoquad.ReadError, match=r"feature 0|damaged"):
        esri([(1, shape)])


def placed(x, **members):
    return feature(None, {"note": "x" * 100}, place=point(x, 463000), **members)


def test_json_fg_keeps_its_ids_and_order(tmp_path):
    source = collection(placed(155000, id=17), placed(156000, id=4), coordRefSys=RD)
    found = geoquad.read(path := save(tmp_path / "a.json", source))
    assert (found.geometry.x.tolist(), found.id.tolist()) == ([155000, 156000], [17, 4])
    geoquad.convert(path, tmp_path / "b.geojson")
    assert [each["id"] for each in load(tmp_path / "b.geojson")["features"]] == [17, 4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_fg_is_known_wherever_its_members_come(tmp_path, encoding):
    features = [feature(None, {"note": "x" * 70_000}), *map(placed, range(600))]
    text = json.dumps(collection(*features) | {"coordRefSys": RD})
    found = geoquad.read(save(tmp_path / "a.json", text.encode(encoding)))
    assert found.crs == 28992 and found.geometry[1:].x.tolist() == list(range(600))


def test_a_place_in_what_seems_geojson_is_not_dropped(tmp_path):
    source = collection(feature(place=point(5, 52)))
    with pytest.raises(geoquad.ReadError, match=r"feature 0 .*Name the file \.jsonfg"):
        geoquad.read(save(tmp_path / "a.geojson", source))
    assert geoquad.read(save(tmp_path / "a.jsonfg", source)).geometry[0] == shapely.Point(5, 52)


def test_json_fg_has_layers_times_and_a_fallback_geometry(tmp_path):
    wells = [
        placed(155000, featureType="wells", time={"timestamp": "2020-01-01T12:00:00Z"}),
        feature(point(5, 52), featureType="wells", time={"interval": ["2020-01-01", ".."]}),
    ]
    source = collection(wells[0], placed(1, featureType="posts"), wells[1], coordRefSys=RD)
    path = save(tmp_path / "a.json", source)
    assert geoquad.read(path, layer="posts").geometry.x.tolist() == [1]
    found = geoquad.read(path, layer="wells")
    x, _ = pyproj.Transformer.from_crs(4326, 28992).transform(52, 5)
    assert found.geometry.x.tolist() == pytest.approx([155000, x], abs=1)
    assert found.time[0] == pd.Timestamp("2020-01-01 12:00Z")
    assert str(found.time_start[1]) == "2020-01-01"


def test_an_esri_point_has_the_crs_that_it_alone_names(tmp_path):
    shape = {"x": 155000, "y": 463000, "m": 7, "spatialReference": {"wkid": 28992}}
    source = {"features": [{"attributes": {}, "geometry": shape}]}
    found = geoquad.read(save(tmp_path / "a.json", source))
    assert (found.crs, found.geometry[0].wkt) == (28992, "POINT M (155000 463000 7)")
