import re
import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from distributed import Client, LocalCluster

import geoquad


@pytest.fixture(scope="package")
def client():
    settings = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def scattered(n, seed=0):
    """Rectangles with whole coordinates, so that many edges lie on the borders of tiles."""
    rng = np.random.default_rng(seed)
    corner = rng.integers(0, 4 * n**0.5, (2, n))
    boxes = shapely.box(*corner, *(corner + rng.integers(1, 6, (2, n))))
    kinds = rng.choice(["oak", "elm", None], n)
    return gpd.GeoDataFrame({"number": np.arange(n), "kind": kinds}, geometry=boxes, crs=3035)


def _rounded(value):
    return str(round(value, 4) if isinstance(value, float) else value)


def in_order(table):
    """With its index as columns, and sorted by all that tells rows apart."""
    table = table.reset_index(drop=isinstance(table.index, pd.RangeIndex))
    shapes = [name for name in table.columns if table[name].dtype == "geometry"]
    keys = pd.DataFrame(table).drop(columns=shapes).map(_rounded)
    for name in shapes:
        keys[name] = list(map(str, shapely.bounds(table[name].array).round(4)))
    return table.loc[keys.sort_values(list(keys.columns)).index].reset_index(drop=True)


def assert_same_rows(path, expected, keeps_index=False):
    """The output has the rows that writing the in-memory table would give, in any order."""
    reference, spatial = path.with_name("expected.parquet"), "geometry" in expected
    found = gpd.read_parquet(path) if spatial else pd.read_parquet(path)
    if keeps_index:
        assert found.index.names == expected.index.names
        names = [f"level {k}" for k in range(found.index.nlevels)]
        found, expected = (x.reset_index(names=names) for x in (found, expected))
    geoquad.write(expected.reset_index(drop=True), reference, overwrite=True)
    tables = [in_order(x) for x in (found, (gpd if spatial else pd).read_parquet(reference))]
    if spatial:
        assert tables[0].crs == tables[1].crs and len(tables[0]) == len(tables[1])
        one, other = (table.pop("geometry").to_numpy() for table in tables)
        assert (shapely.equals_exact(one, other, 1e-7, normalize=True) | (one == other)).all()
    pd.testing.assert_frame_equal(*map(pd.DataFrame, tables), rtol=1e-8, atol=1e-9)


def heard(call, *sources, **options):
    """A warning names the first few features that it comes to, which depends on the tiles."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", geoquad.GeoquadWarning)
        answer = call(*sources, **options)
    said = [str(x.message) for x in caught if x.category is geoquad.GeoquadWarning]
    return answer, sorted(re.sub(r"(everything|features?) \(.*?\)(;| of|$)", "", x) for x in said)


@pytest.fixture
def agree(client, tmp_path):
    """Check a tiled call against the in-memory one: rows, counts and warnings."""

    def check(question, *sources, tile_size=40, whole=None, output="out.parquet", **options):
        expected, said = heard(getattr(geoquad, question), *(whole or sources), **options)
        how = {"client": client, "tile_size": tile_size, "overwrite": True, **options}
        call = getattr(geoquad.tiled, question)
        notes, saying = heard(call, *sources, output=f"{tmp_path}/{output}", **how)
        assert saying == said
        free = {"tiles": 0, "candidates": 0}
        assert notes | free == expected.attrs["geoquad"] | free
        pairs = "along", "check", "near", "overlaps", "overlay"
        assert_same_rows(tmp_path / output, expected, keeps_index=question not in pairs)
        assert not list(tmp_path.glob(".*"))
        return notes

    return check
