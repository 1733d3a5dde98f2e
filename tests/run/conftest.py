import warnings

import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad.run import stream
from tests import calls

BOW_TIE = shapely.Polygon(np.array([(0, 0), (40, 40), (40, 0), (0, 40)]) + calls.ORIGIN)


@pytest.fixture
def batches(monkeypatch):
    """The lengths of the batches so far, which are tiny. `stream(side)` chooses the source."""
    monkeypatch.setattr("geoquad.layer.batches.HEAD_ROWS", 3)
    monkeypatch.setattr("geoquad.io.dataset.STREAM", 5)
    monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", 5)
    monkeypatch.setattr("geoquad.run.buckets.BUCKETS", 3)
    monkeypatch.setattr("geoquad.run.buckets.IN_MEMORY", 1)
    monkeypatch.setattr("geoquad.run.batched.PARTS_AT_ONCE", 3)
    monkeypatch.setattr(stream.Stream, "_batch_size", lambda self: 10)
    original = stream.Stream.batch

    class Lengths(list):
        def stream(self, side):
            monkeypatch.setattr(
                "geoquad.layer.open._side_to_stream",
                lambda sizes, streams: side if side in streams else None,
            )

    def batch(self, datasets, *more):
        lengths.append(sum(data.length for data in datasets))
        return original(self, datasets, *more)

    lengths = Lengths()
    monkeypatch.setattr(stream.Stream, "batch", batch)
    return lengths


def layer(kind, seed, crs=32633):
    if kind == "plots":
        frame = calls.plots(45, seed, 40)
        frame.loc[[13, 14, 43], "geometry"] = [shapely.Polygon(), None, BOW_TIE]
        return frame.to_crs(crs)
    if kind == "zones":
        return calls.plots(24, seed, 90, crs)
    return getattr(calls, kind)(50, seed, crs)


def saved(tmp_path, *frames, suffix="parquet"):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"[: len(frames)]]
    for frame, path in zip(frames, paths, strict=True):
        heard(geoquad.write, frame, path)
    return paths


def heard(call, *sources, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return call(*sources, **options), [str(each.message) for each in caught]


def assert_same(found, expected):
    assert type(found) is type(expected) and len(expected)
    shapes = [x for x in expected.columns if expected[x].dtype == "geometry"]
    plain = [pd.DataFrame(x).drop(columns=shapes) for x in (found, expected)]
    pd.testing.assert_frame_equal(*plain, rtol=1e-9)
    assert found.columns.equals(expected.columns)
    for name in shapes:
        ours, theirs = (x[name].normalize().array for x in (found, expected))
        assert ours.crs == theirs.crs
        rounding = 1e-11 if ours.crs and ours.crs.is_geographic else 1e-6
        assert (shapely.equals_exact(ours, theirs, rounding) | (ours.isna() & theirs.isna())).all()
    notes = [{**x.attrs["geoquad"], "candidates": 0} for x in (found, expected)]
    assert notes[0] == notes[1]


def asking(name, **fixed):
    return lambda *sources, **more: getattr(geoquad, name)(*sources, **fixed, **more)
