"""The library changes nothing that belongs to the whole process."""

import csv
import gc
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely

import geoquad
from tests.conftest import ROOT
from tests.oracle import series


def sites(n):
    return series(*((k / 99, 0, k / 99 + 1e-4, 1e-4) for k in range(n)), crs=4326)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb", "geojson", "csv", "parquet"])
def test_reading_in_threads_leaves_the_callers_warnings_alone(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    geoquad.write(sites(300).to_frame("geometry").assign(name="x", n=1), path)
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("always")
        before, rules, given = warnings.filters, list(warnings.filters), 0
        reads = [pool.submit(geoquad.read, path, crs=4326) for _ in range(24)]
        while not reads[-1].done():
            warnings.warn("the caller's own", RuntimeWarning, stacklevel=1)
            given += 1
            threading.Event().wait(0.001)
        assert [len(read.result()) for read in reads] == [300] * 24
        assert warnings.filters is before and warnings.filters == rules
    assert len(caught) == given


def test_the_callers_garbage_collector_stays_on():
    centres = np.random.default_rng(0).random((400, 2))
    discs = series(*shapely.buffer(shapely.points(centres), 0.1))
    (worker := threading.Thread(target=geoquad.overlaps, args=[discs])).start()
    seen = []
    while worker.is_alive():
        seen.append(gc.isenabled())
        worker.join(0.001)
    assert seen and all(seen)


def test_a_repair_leaves_no_filter_behind():
    with pytest.warns(geoquad.GeoquadWarning, match="repaired") as caught:
        rules = list(warnings.filters)
        geoquad.overlaps(series("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))"))
        assert warnings.filters == rules
    assert len(caught) == 1


def test_a_long_cell_is_read_under_the_callers_own_limit(tmp_path, monkeypatch):
    disc = shapely.Point(0, 0).buffer(1, quad_segs=3000)
    (tmp_path / "a.csv").write_text(f'WKT\n"{disc.wkt}"\n')
    assert len(disc.wkt) > csv.field_size_limit()
    monkeypatch.delattr(csv, "field_size_limit")
    assert geoquad.read(tmp_path / "a.csv", crs=4326).geometry[0].equals_exact(disc, 1e-12)


@pytest.mark.slow
def test_a_numba_that_was_not_tested_gets_only_public_options(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """
import numba
numba.version_info = numba.version_info._replace(short=(9, 0))
import geoquad
from geoquad.index.join import _join
geoquad._jit.always_compile()
assert not any(name.startswith(("_", "no_")) for name in _join.compiled.dispatcher.targetoptions)
assert geoquad.QuadTree([(0, 0, 2, 2), (5, 5, 6, 6), (1, 1, 3, 3)]).pairs().tolist() == [[0], [2]]
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
