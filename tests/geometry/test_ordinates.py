"""Z and M on changed shapes, against planes and values worked out by hand."""

import numpy as np
import pytest
import shapely

from geoquad.geometry.ordinates import with_ordinates
from geoquad.geometry.vertices import vertices_of
from tests import shapes


def carried(shape, original, **options):
    return with_ordinates(shapely.from_wkt([shape]), shapely.from_wkt([original]), **options)[0]


@pytest.mark.parametrize("kind", [shapes.blobs, shapes.blocks, shapes.areas])
def test_what_is_cut_from_a_sloping_plane_lies_in_that_plane(kind):
    flat = np.array(kind(np.random.default_rng(0)))
    xy = shapely.get_coordinates(flat)
    sloping = shapely.set_coordinates(shapely.force_3d(flat), np.c_[xy, 5 + xy @ [2, -3]])
    cut = shapely.difference(flat, shapely.buffer(shapely.centroid(flat), 1))
    result = with_ordinates(cut, sloping)
    assert shapely.equals_exact(result, cut).all()
    vertices = vertices_of(result)
    assert vertices[:, 2] == pytest.approx(5 + vertices[:, :2] @ [2, -3], abs=1e-9)


@pytest.mark.parametrize(
    ("shape", "original", "expected"),
    [
        ("LINESTRING (1 0, 4 0)", "LINESTRING M (0 0 0, 4 0 8)", "LINESTRING M (1 0 2, 4 0 8)"),
        (
            "LINESTRING (0 0, 4 0, 0 0)",
            "LINESTRING ZM (0 0 1 0, 4 0 2 4, 0 0 3 8)",
            "LINESTRING ZM (0 0 1 0, 4 0 2 4, 0 0 3 8)",
        ),
        (
            "GEOMETRYCOLLECTION (POINT (1 1), POINT (9 2), LINESTRING (0 0, 2 0))",
            "POLYGON ZM ((0 0 7 0, 4 0 7 4, 4 4 7 8, 0 4 7 4, 0 0 7 0))",
            "GEOMETRYCOLLECTION ZM (POINT ZM (1 1 7 2), POINT ZM (9 2 7 6), "
            "LINESTRING ZM (0 0 7 0, 2 0 7 2))",
        ),
        ("POINT (3 3)", "MULTIPOINT Z (0 0 1, 3 3 2)", "POINT Z (3 3 2)"),
        ("POINT (4 0)", "LINESTRING M (0 0 NaN, 4 0 8)", "POINT M (4 0 8)"),
        ("POINT (3 3)", "POINT (3 3)", "POINT (3 3)"),
        ("POLYGON EMPTY", "POINT Z (3 3 1)", "POLYGON EMPTY"),
    ],
)
def test_a_vertex_takes_the_values_of_its_edge_its_surface_or_the_nearest_edge(
    shape, original, expected
):
    assert carried(shape, original).wkt == expected


def test_longitudes_that_were_wrapped_find_their_edge():
    cut = "MULTILINESTRING ((170 0, 180 0), (-180 0, -170 0))"
    result = carried(cut, "LINESTRING Z (170 0 0, 190 0 20)", period=360)
    assert vertices_of(result)[:, 2].tolist() == [0, 10, 10, 20]
