"""Workers share out a raster's windows, or else the zones."""

import numpy as np
import pytest
import rasterio
import shapely

import geoquad
from tests.rasters import hard_zones, placed, save


@pytest.fixture
def scene(tmp_path):
    """Zones across the borders of six windows, and a raster whose classes differ among those."""
    rng = np.random.default_rng(0)
    codes = np.add.outer(np.arange(1100) // 300, np.arange(2100) // 500).astype("u1")
    path = save(tmp_path / "land.tif", codes, nodata=2, tiled=True)
    shapes = shapely.transform(hard_zones(rng, 42, 22), lambda xy: 50 * xy)
    return placed([*shapes, shapely.box(0, 0, 1024, 1024).boundary]), path


@pytest.mark.parametrize("wide", [False, True])
def test_windows_are_shared_out(agree, scene, monkeypatch, caplog, wide):
    zones, path = scene
    monkeypatch.setattr("geoquad.tiled.stream.SPAN_BYTES", 200_000)
    with caplog.at_level("DEBUG", "geoquad"):
        agree("coverage", zones, path, by="band_1", wide=wide)
        agree("summarize", zones[:-1].to_crs(4326), path, by="band_1", max="band_1", wide=wide)
    assert "coverage: 3 tasks" in caplog.text and "summarize: 3 tasks" in caplog.text


def test_closed_lines_alone_are_not_taken_for_polygons(agree, scene, monkeypatch):
    zones, path = scene
    monkeypatch.setattr("geoquad.tiled.stream.SPAN_BYTES", 200_000)
    agree("coverage", zones.iloc[:3].boundary, path, by="band_1")


def test_zones_that_outweigh_the_raster_are_shared_out(agree, tmp_path, monkeypatch):
    path = save(tmp_path / "people.tif", np.arange(12.0).reshape(3, 4))
    x, y = np.random.default_rng(0).uniform(-1, 4, (2, 200))
    placed(shapely.box(x, y, x + 1, y + 1)).to_parquet(
        file := tmp_path / "zones.parquet", row_group_size=50
    )
    monkeypatch.setattr("geoquad.layer.batches.HEAD_ROWS", 10)
    assert agree("summarize", file, path, sum="band_1")["tiles"] > 1


def test_a_dataset_in_memory_cannot_reach_the_workers(client, scene, tmp_path):
    zones, path = scene
    with (
        rasterio.MemoryFile(path.read_bytes()) as memory,
        memory.open() as dataset,
        pytest.raises(geoquad.OptionError, match="open in this process only"),
    ):
        geoquad.tiled.coverage(zones, dataset, output=tmp_path / "out.parquet", client=client)
