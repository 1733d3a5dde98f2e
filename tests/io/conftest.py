import pytest


@pytest.fixture
def small_batches(monkeypatch):
    """Sizes at which a dozen features fill several windows and batches, and spill to disk."""

    def shrink(rows=2):
        monkeypatch.setattr("geoquad.io.dataset.STREAM", rows)
        monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", rows)
        monkeypatch.setattr("geoquad.io.formats.gdal.BATCH", rows)
        monkeypatch.setattr("geoquad.io.jsontext.CHUNK", 1)
        monkeypatch.setattr("geoquad.io.formats.geojson.document.WINDOW", 300)
        monkeypatch.setattr("geoquad.io.files.encoding.BLOCK", 37)

    return shrink
