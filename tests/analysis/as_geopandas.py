"""A pytest plugin that puts geoquad's drop-ins in the place of GeoPandas's own."""

import geopandas

import geoquad


def pytest_configure():
    for name in "sjoin", "sjoin_nearest", "clip", "dissolve":
        setattr(geopandas.GeoDataFrame, name, getattr(geoquad, name))
        if hasattr(geopandas, name):
            setattr(geopandas, name, getattr(geoquad, name))
