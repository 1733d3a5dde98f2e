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


def assert_same_rows(path, expected, by=None):
    """The file has the rows that writing the in-memory table would give, in any order."""
    reference, tables = path.with_name("expected.parquet"), []
    pairs = "left_id" in expected
    geoquad.write(expected.reset_index(drop=pairs, names="zone"), reference, overwrite=True)
    for each in path, reference:
        table = (gpd if "geometry" in expected else pd).read_parquet(each)
        if each == path and not pairs:
            table = table.reset_index(names="zone")
        keys = ["left_id", "right_id"] if pairs else ["zone", *[by] * bool(by)]
        tables.append(table.sort_values(keys, ignore_index=True))
    if "geometry" in expected:
        assert tables[0].crs == tables[1].crs
        one, other = (table.pop("geometry").to_numpy() for table in tables)
        assert (shapely.equals_exact(one, other, 1e-9, normalize=True) | (one == other)).all()
    pd.testing.assert_frame_equal(*map(pd.DataFrame, tables), rtol=1e-8, atol=1e-9)


@pytest.fixture
def agree(client, tmp_path):
    """Check a tiled call against the in-memory one: rows, counts and warnings."""

    def check(question, *sources, tile_size=40, whole=None, **options):
        path = tmp_path / "out.parquet"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", geoquad.GeoquadWarning)
            expected = getattr(geoquad, question)(*(whole or sources), **options)
            said = len(caught)
            notes = getattr(geoquad.tiled, question)(
                *sources, output=path, client=client, tile_size=tile_size, overwrite=True, **options
            )
        ours = [
            sorted(str(x.message) for x in some if x.category is geoquad.GeoquadWarning)
            for some in (caught[:said], caught[said:])
        ]
        assert ours[0] == ours[1]
        assert notes == expected.attrs["geoquad"] | {"tiles": notes["tiles"]}
        assert_same_rows(path, expected, options.get("by"))
        assert not list(tmp_path.glob(".*"))
        return notes

    return check
