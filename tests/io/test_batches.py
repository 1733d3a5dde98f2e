import warnings

import numpy as np
import pytest
import shapely

import geoquad
from geoquad.io.frames import dataset_frame
from tests.conftest import CASES
from tests.tiled.conftest import scattered


def assert_same_as_whole(path):
    whole, stop = geoquad.read(path), 0
    for batch in geoquad.scan(path).batches():
        if batch.geometry is None:
            batch.geometry = shapely.from_wkb(np.asarray(batch.wkb))
        start, stop = stop, stop + batch.length
        some = dataset_frame(batch, "batch")
        assert some.crs == whole.crs
        assert some.to_json(drop_id=True) == whole[start:stop].to_json(drop_id=True)
    assert stop == len(whole)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "shp"])
@pytest.mark.parametrize("length", [0, 700])
def test_batches_hold_what_a_whole_read_does(tmp_path, monkeypatch, suffix, length):
    monkeypatch.setattr("geoquad.io.formats.gdal.BATCH", 300)
    monkeypatch.setattr("geoquad.io.dataset.STREAM", 300)
    monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", 300)
    layer = scattered(700)
    layer.loc[450, "geometry"] = None
    geoquad.write(layer[:length], tmp_path / f"in.{suffix}")
    assert_same_as_whole(tmp_path / f"in.{suffix}")


def test_awkward_files_are_read_or_refused_as_they_are_whole():
    for path in sorted((CASES / "files").iterdir()):
        with warnings.catch_warnings(action="ignore"):
            if path.name.startswith("error"):
                with pytest.raises(geoquad.GeoquadError, match=path.name):
                    list(geoquad.scan(path).batches())
            else:
                assert_same_as_whole(path)
