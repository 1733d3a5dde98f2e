"""A column gives back what it was given, however it is rearranged."""

import numpy as np
import pyarrow as pa
import pytest
import shapely

from geoquad.geometry import wkb
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import coordinates_of, geometries_of
from tests import shapes

PLAIN = [
    "POINT (1 2)",
    "POINT ZM (1 2 3 4)",
    "POINT EMPTY",
    "LINESTRING M (0 0 1, 0 0 2, 5 5 3)",
    "POLYGON ((0 0, 0 4, 4 4, 0 0))",  # clockwise
    "POLYGON Z ((0 0 1, 9 0 1, 9 9 2, 0 0 1), (5 1 1, 8 4 1, 8 1 1, 5 1 1))",
    "POLYGON EMPTY",
    "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)))",
    "MULTIPOINT (1 1, 1 1)",
    "MULTILINESTRING EMPTY",
    None,
]
ODD = ["MULTIPOINT (EMPTY, (1 2))", "GEOMETRYCOLLECTION (POINT (1 2))", "LINESTRING (0 0, 1 NaN)"]


def encoded(geometries, **options):
    with np.errstate(invalid="ignore"):
        return shapely.to_wkb(geometries, **{"flavor": "iso"} | options).tolist()


def mixed():
    with np.errstate(invalid="ignore"):
        odd = shapely.from_wkt(PLAIN + ODD)
    return np.concatenate([odd, *(shapes.layer(x, 0) for x in (shapes.areas, shapes.lines))])


@pytest.mark.parametrize("options", [{}, {"flavor": "extended"}, {"byte_order": 0}])
def test_wkb_of_any_dialect_is_parsed_as_geos_reads_it(options):
    given = mixed()
    column = GeometryColumn.from_wkb(pa.array(encoded(given, **options)))
    assert encoded(column.shapely()) == column.wkb().to_pylist() == encoded(given)
    np.testing.assert_equal(column.boxes, shapely.bounds(given))
    assert column.types.tolist() == shapely.get_type_id(given).tolist()
    assert column.has_z_or_m.tolist() == (shapely.get_coordinate_dimension(given) > 2).tolist()
    expected = GeometryColumn.from_shapely(given).parse().coordinates
    np.testing.assert_equal(tuple(column.parse().coordinates), tuple(expected))
    assert column.flat().wkb().to_pylist() == encoded(shapely.force_2d(given))


def test_only_odd_wkb_is_left_to_geos():
    def rejected(content):
        return wkb.parse(pa.array([content], pa.large_binary()))[1][0] == wkb.REJECTED

    with np.errstate(invalid="ignore"):
        assert all(map(rejected, encoded(shapely.from_wkt(ODD))))
    assert not any(map(rejected, encoded(shapely.from_wkt(PLAIN))))
    plain = shapely.to_wkb(shapely.MultiPolygon([shapely.box(0, 0, 2, 3)]))
    assert all(rejected(plain[:end]) for end in range(len(plain)))
    assert rejected(plain[:-8] + plain[-40:-32])  # an open ring
    assert rejected(plain[:5] + b"\xff" * 4 + plain[9:])  # four billion parts


@pytest.mark.parametrize("seed", range(5))
def test_taking_joining_and_replacing_do_as_they_do_to_an_array(seed):
    rng, given = np.random.default_rng(seed), mixed()
    coordinates = coordinates_of(np.array(shapes.layer(shapes.areas, 1)))
    made = [
        (GeometryColumn.from_wkb(pa.array(encoded(given))), given),
        (GeometryColumn.from_shapely(given), given),
        (GeometryColumn.from_coordinates(coordinates), geometries_of(coordinates)),
    ]
    for _ in range(25):
        (a, ours), (b, theirs) = (made[k] for k in rng.integers(len(made), size=2))
        rows, others = rng.permutation(len(a))[:9], rng.integers(len(b), size=min(9, len(a)))
        replaced = ours.copy()
        replaced[rows] = theirs[others]
        column, expected = [
            (a.take(rows), ours[rows]),
            (a.take_or_missing(np.append(rows, -1)), np.append(ours[rows], None)),
            (GeometryColumn.concat([a, b]), np.append(ours, theirs)),
            (a.replaced(rows, b.take(others)), replaced),
        ][rng.integers(4)]
        assert encoded(column.shapely()) == column.wkb().to_pylist() == encoded(expected)
        if rng.random() < 0.5:
            np.testing.assert_equal(column.parse().boxes, shapely.bounds(expected))
        made.append((column, expected))
