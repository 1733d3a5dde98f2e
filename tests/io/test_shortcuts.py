"""The shortcuts in reading JSON and writing WKB, against the plain ways."""

import json

import numpy as np
import pytest
import shapely

from geoquad.io import jsontext, wkb

ODD = [
    None,
    "POLYGON EMPTY",
    "POINT (1 2)",
    "LINEARRING (0 0, 1 0, 1 1, 0 0)",
    "POLYGON Z ((0 0 1, 1 0 2, 1 1 3, 0 0 1))",
    "POLYGON M ((0 0 1, 1 0 2, 1 1 3, 0 0 1))",
    "POLYGON Z ((0 0 NaN, 1 0 NaN, 1 1 NaN, 0 0 NaN))",
    "POLYGON ((-0 0, 1e-320 0, Inf 1, -0 0))",
    "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))",
    "POLYGON ((0 0, 9 0, 9 9, 0 0), EMPTY)",
    "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))",
]


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_wkb_is_that_of_geos_to_the_byte(batch, monkeypatch):
    monkeypatch.setattr(wkb, "BATCH", batch)
    rng = np.random.default_rng(batch)
    rings = [shapely.Polygon(rng.normal(size=(n, 2))) for n in (*range(3, 40), 5000)]
    geometry = rng.permutation(np.concatenate([shapely.from_wkt(ODD), rings]))
    assert wkb.to_wkb(geometry).to_pylist() == shapely.to_wkb(geometry, flavor="iso").tolist()
    assert wkb.to_wkb(geometry[:0]).to_pylist() == []


@pytest.mark.parametrize("form", ["{}", "-{}", "[0.5,{}]", '{{"a":-{}}}'])
def test_integers_of_any_length_are_read_exactly(form):
    for digits in range(1, 30):
        text = form.format("9" * digits)
        assert repr(jsontext.Parser().parse(text.encode())) == repr(json.loads(text))
