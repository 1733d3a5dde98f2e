import numpy as np
import pytest
import shapely

from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.vertices import Drawing, vertices_of, with_vertices

TEXTS = [
    "POINT ZM (1 2 3 4)",
    "LINESTRING M (0 0 1, 1 1 2)",
    "POLYGON ZM ((0 0 1 5, 9 0 2 6, 9 9 3 7, 0 0 1 5), (5 1 1 1, 8 1 1 1, 8 4 1 1, 5 1 1 1))",
    "GEOMETRYCOLLECTION (POINT EMPTY, MULTIPOINT (1 1, 2 2), POLYGON EMPTY, LINESTRING (0 0, 3 3))",
    "MULTILINESTRING Z (EMPTY, (0 0 1, 1 1 2))",
    None,
]


@pytest.mark.parametrize("texts", [TEXTS, TEXTS[3:]])
def test_new_x_and_y_leave_types_heights_and_measures_as_they_were(texts):
    given = shapely.from_wkt(texts)
    shifted = with_vertices(given, vertices_of(given) + np.array([10, 20, 0, 0]))
    np.testing.assert_equal(vertices_of(shifted), vertices_of(given) + np.array([10, 20, 0, 0]))
    back = with_vertices(shifted, vertices_of(given))
    assert shapely.to_wkt(back).tolist() == shapely.to_wkt(given).tolist()


def test_a_path_may_gain_vertices():
    given = shapely.from_wkt(TEXTS[:2])
    drawing = Drawing(GeometryColumn.from_shapely(given), as_wkb=True)
    assert drawing.paths.tolist() == [0, 1, 3]
    vertices = np.insert(vertices_of(given), 2, [0.5, 0, np.nan, 1.5], axis=0)
    got = drawing.redrawn(vertices, np.array([0, 1, 4])).shapely()
    assert shapely.to_wkt(got).tolist() == [TEXTS[0], "LINESTRING M (0 0 1, 0.5 0 1.5, 1 1 2)"]
