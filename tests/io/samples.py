"""Small inputs, and plain ways to write and inspect them that owe nothing to geoquad."""

import json
import warnings
import zipfile
from contextlib import contextmanager

import geopandas
import shapely

from geoquad import GeoquadWarning

NAMES = ["Mühle", "Forêt", "Peña"]
CODES = ["007", "042", "100"]
SQUARES = [shapely.box(x, 47.5, x + 0.5, 48, ccw=False) for x in (7, 7.25, 7.5)]
WRITABLE = ["geojson", "geojsonl", "shp", "zip", "gpkg", "fgb", "parquet", "csv", "tsv"]
FAITHFUL = ["geojson", "geojsonl", "gpkg", "fgb", "parquet"]


def plots(crs=4326):
    return geopandas.GeoDataFrame({"name": NAMES, "code": CODES}, geometry=SQUARES, crs=crs)


def feature(geometry=None, properties=None, **members):
    return {"type": "Feature", **members, "properties": properties or {}, "geometry": geometry}


def point(*position):
    return {"type": "Point", "coordinates": list(position)}


def collection(*features, **members):
    return {"type": "FeatureCollection", **members, "features": list(features)}


def plot_features():
    rows = zip(SQUARES, NAMES, CODES, strict=True)
    return [
        feature(json.loads(shapely.to_geojson(shape)), {"name": name, "code": code})
        for shape, name, code in rows
    ]


def save(path, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path):
    return json.loads(path.read_bytes())


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def exactly(value):
    """JSON text in which 1, 1.0 and true all differ, and the order of members doesn't count."""
    return json.dumps(value, sort_keys=True)


def contents(folder):
    return {each.name: each.is_file() and each.read_bytes() for each in folder.iterdir()}


def assert_plots(frame):
    assert list(frame.columns) == ["name", "code", "geometry"]
    assert frame["name"].tolist() == NAMES
    assert frame["code"].tolist() == CODES
    assert shapely.equals_exact(frame.geometry.to_numpy(), SQUARES, normalize=True).all()
    assert frame.crs == "EPSG:4326"


@contextmanager
def warnings_allowed():
    """Yields a list that holds the warnings afterwards."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GeoquadWarning)
        yield caught
