"""Random features through every writable format and back."""

import tempfile
from pathlib import Path

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geoquad
from tests.io.samples import FAITHFUL, collection, exactly, feature, load, save

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")

numbers = st.floats(allow_nan=False, allow_infinity=False)
scalars = [st.booleans(), st.integers(-(2**70), 2**70), st.integers(-9, 9), numbers, st.text()]
values = st.recursive(
    st.one_of(st.none(), *scalars),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
names = (
    st.sampled_from(["id", "fid", "geom", "geometry", "Name", "name", "OGC_FID", "wkb_geometry"])
    | st.text()
)


def shapes_of(width):
    position = st.tuples(st.floats(-180, 180), st.floats(-90, 90), st.floats(-1e4, 1e4))
    position = position.map(lambda axes: list(axes[:width]))
    line = st.lists(position, min_size=2, max_size=4)
    ring = st.lists(position, min_size=3, max_size=4).map(lambda ring: [*ring, ring[0]])
    polygon = st.lists(ring, max_size=2)
    coordinates = {
        "Point": position,
        "LineString": line,
        "Polygon": polygon,
        "MultiPoint": st.lists(position, max_size=3),
        "MultiLineString": st.lists(line, max_size=2),
        "MultiPolygon": st.lists(polygon, max_size=2),
    }
    return st.one_of(
        st.fixed_dictionaries({"type": st.just(kind), "coordinates": content})
        for kind, content in coordinates.items()
    )


def gathered(parts):
    return st.lists(parts, max_size=2).map(
        lambda x: {"type": "GeometryCollection", "geometries": x}
    )


geometries = st.one_of(
    st.none(), *(st.recursive(shapes_of(width), gathered, max_leaves=3) for width in (2, 3))
)


@st.composite
def layers(draw):
    kinds = st.sampled_from([values, *(each | st.none() for each in scalars)])
    columns = draw(st.dictionaries(names, kinds, max_size=4))
    ids = st.fixed_dictionaries({}, optional={"id": st.integers() | st.text()})
    return [
        feature(draw(geometries), draw(st.fixed_dictionaries(columns)), **draw(ids))
        for _ in range(draw(st.integers(0, 4)))
    ]


def by_way_of(suffix, features):
    with tempfile.TemporaryDirectory() as name:
        source = save(Path(name) / "in.geojson", collection(*features))
        between, back = source.with_name(f"between.{suffix}"), source.with_name("back.geojson")
        geoquad.convert(source, between)
        geoquad.convert(between, back)
        return load(back)["features"]


@pytest.mark.parametrize("suffix", FAITHFUL)
@settings(max_examples=60)
@given(layers())
@pytest.mark.slow
def test_coordinates_values_ids_and_order_come_back(suffix, features):
    after = by_way_of(suffix, features)
    assert after == features
    if suffix.startswith("geojson"):
        assert exactly(after) == exactly(features)
    for old, new in zip(features, after, strict=True):
        assert exactly(new["geometry"]) == exactly(old["geometry"])
        for name, value in old["properties"].items():
            # A column of 1 and 1.0 together is stored as floats.
            assert type(new["properties"][name]) in (type(value), type(value) is int and float)


flat_properties = st.fixed_dictionaries(
    {
        "text": st.text("aé=+-@'\",;\n 日", max_size=8).map(lambda text: f"{text.strip()}z"),
        "count": st.none() | st.integers(-(2**63) + 1, 2**63 - 1),
        "ratio": st.none() | numbers,
        "flag": st.none() | st.booleans(),
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@settings(max_examples=40)
@given(st.lists(st.builds(feature, geometries, flat_properties), max_size=4))
def test_csv_gives_back_coordinates_and_flat_values(suffix, features):
    assert by_way_of(suffix, features) == features


@pytest.mark.parametrize("suffix", ["shp", "zip"])
@settings(max_examples=25)
@given(st.data(), st.sampled_from(["Point", "LineString", "MultiPoint", "Polygon"]))
def test_a_shapefile_gives_back_coordinates_and_flat_values(suffix, data, kind):
    def shape(x, y):
        square = shapely.box(x, y, x + 1, y + 1, ccw=True)  # the right-hand rule
        ring = shapely.get_coordinates(square).tolist()
        content = {"Point": [x, y], "Polygon": [ring]}.get(kind, ring)
        return {"type": kind, "coordinates": content}

    located = st.none() | st.builds(shape, st.floats(-179, 179), st.floats(-89, 89))
    features = data.draw(st.lists(st.builds(feature, located, flat_properties), max_size=4))
    assert by_way_of(suffix, features) == features
