"""Small layers whose overlaps are known by eye."""

import geopandas as gpd
import pandas as pd
from shapely import LineString, Point, box

import geoquad
from tests.conftest import ROOT

AFRICA = ROOT / "data/countries.geojson", ROOT / "data/lakes.shp"
MARKUP = [
    "</script><script>window.ran = 1</script>",
    '<img src=x onerror="window.ran = 1">',
    "{{ 7 * 7 }} {% raw %} `${window.ran = 1}`",
    "_$\\nonsense{$",
]
X, Y = 500_000, 5_500_000


def layer(shapes, crs=32633, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def parcels():
    """Three pairs, kilometres apart, that share 50 m², 0.2 m² (2 cm wide) and 9 m²."""
    corners = [(0, 0), (5, 0), (3000, 0), (3009.98, 0), (0, 2000), (7, 2007)]
    shapes = [box(X + x, Y + y, X + x + 10, Y + y + 10) for x, y in corners]
    return layer(shapes, name=list("abcdef"), note=[*MARKUP, "plain", None])


def ships():
    places = [(0, 0), (100, 0), (100, 5), (0, 5)]
    return layer((Point(X + x, Y + y) for x, y in places), ship=list("ppqq"), time=[0, 9, 0, 9])


def awkward():
    """No CRS, every dimension, no geometry, and columns of many types."""
    shapes = [box(0, 0, 4, 4), box(2, 2, 6, 6), LineString([(0, 1), (5, 1)]), Point(1, 3), None]
    return layer(
        shapes,
        crs=None,
        whole=pd.array([2**60 + 1, None, 3, 4, 5], "Int64"),
        flag=pd.array([True, None, False, True, True], "boolean"),
        when=pd.date_range("2020-01-01", periods=5, tz="UTC"),
        kind=pd.Categorical(list("xyxyx")),
        lists=[[1], [2, 3], {"a": 1}, b"\xff", None],
        real=[float("inf"), -1.5, float("nan"), 0, 1],
    )


def _zones():
    return layer([box(X - 50, Y - 50, X + 8, Y + 50), box(X + 8, Y - 50, X + 50, Y + 50)], n=[4, 6])


# For each kind of table: its sources, and the call that makes it.
CASES = {
    "overlaps": ([parcels], geoquad.overlaps),
    "near": ([parcels], lambda one: geoquad.near(one, distance=2500)),
    "encounters": (
        [ships],
        lambda one: geoquad.encounters(one, id="ship", time="time", distance=9),
    ),
    "visits": ([ships, _zones], lambda a, b: geoquad.visits(a, b, id="ship", time="time")),
    "tracks": ([ships], lambda one: geoquad.tracks(one, id="ship", time="time")),
    "check": ([parcels], geoquad.check),
    "flatten": ([parcels], geoquad.flatten),
    "resolve": ([parcels], geoquad.resolve),
    "coverage": ([_zones, parcels], geoquad.coverage),
    "apportion": (
        [_zones, _zones],
        lambda a, b: geoquad.apportion(a, b.drop(columns="n"), extensive="n"),
    ),
    "overlay": ([_zones, parcels], geoquad.overlay),
    "sjoin": ([_zones, parcels], geoquad.sjoin),
    "sjoin_nearest": ([_zones, parcels], geoquad.sjoin_nearest),
    "clip": ([parcels, _zones], geoquad.clip),
    "dissolve": ([parcels], lambda one: geoquad.dissolve(one, connected=True)),
    "summarize": ([_zones, parcels], geoquad.summarize),
    "buffer": ([parcels], lambda one: geoquad.buffer(one, 100)),
    "compare": ([parcels, _zones], geoquad.compare),
    "match": ([parcels, lambda: parcels()[:3]], geoquad.match),
    "awkward": ([awkward], geoquad.overlaps),
    "no rows": ([_zones], geoquad.overlaps),
    "no features": ([lambda: layer([])], geoquad.overlaps),
}


def case(name):
    makers, analysis = CASES[name]
    sources = [make() for make in makers]
    return analysis(*sources), sources
