import numpy as np
import pytest
import shapely

from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.validity import plainly_valid


@pytest.mark.parametrize("corners", [3, 4, 5, 6, 9])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 0), (0.1, 1e7)])
def test_only_valid_rings_are_proven_valid(corners, scale, offset):
    # On so small a grid, rings touch, fold back and run along themselves in every way.
    rings = np.random.default_rng(corners).integers(0, 5, (20_000, corners, 2)) * scale + offset
    polygons = shapely.polygons(rings)
    proven, valid = plainly_valid(coordinates_of(polygons)), shapely.is_valid(polygons)
    assert not (proven & ~valid).any()
    assert proven.sum() > 0.6 * valid.sum() > 0
