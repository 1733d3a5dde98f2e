import numpy as np
import pytest
import shapely

from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.validity import plainly_valid


@pytest.mark.parametrize("corners", [3, 4, 5, 6, 9])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 0), (0.1, 1e7)])
@pytest.mark.slow
def test_only_valid_rings_are_proven_valid(corners, scale, offset):
    # On so small a grid, rings touch, fold back and run along themselves in every way.
    rings = np.random.default_rng(corners).integers(0, 5, (20_000, corners, 2)) * scale + offset
    polygons = shapely.polygons(rings)
    proven, valid = plainly_valid(coordinates_of(polygons)), shapely.is_valid(polygons)
    assert not (proven & ~valid).any()
    assert proven.sum() > 0.6 * valid.sum() > 0


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.slow
def test_holes_and_parts_are_proven_only_where_they_nest_rightly(offset):
    rng = np.random.default_rng(0)

    def squares(*sides):
        half = rng.choice(sides, (20_000, 1)) / 2
        centre = rng.integers(-2, 3, (20_000, 2)) * rng.choice([0, 1, 4], (20_000, 1)) + offset
        return shapely.get_exterior_ring(shapely.box(*(centre - half).T, *(centre + half).T))

    outer = shapely.polygons(
        squares(9, 30), holes=np.stack([squares(1, 14), squares(1, 3)], axis=1)
    )
    inner = shapely.polygons(squares(2, 5, 40), holes=squares(0.5, 35)[:, None])
    for polygons in outer, shapely.multipolygons(np.stack([outer, inner], axis=1)):
        proven, valid = plainly_valid(coordinates_of(polygons)), shapely.is_valid(polygons)
        assert not (proven & ~valid).any()
        assert proven.sum() > 0.6 * valid.sum() > 0


@pytest.mark.parametrize("corners", [15, 16, 17, 32, 70, 300])
def test_one_stray_vertex_is_seen_wherever_it_is_among_the_runs(corners):
    # A band that is no star, and another after it, so that rings start anywhere in a run.
    rng, count = np.random.default_rng(corners), 600
    x = np.r_[: corners // 2, corners - corners // 2 - 1 : -1 : -1]
    band = np.c_[x, 3 * (x % 4) + 2 * (np.arange(corners) >= corners // 2)].astype(float)
    rings = np.stack([band + np.array([0, 20 * k]) for k in (0, 1)])[None].repeat(count, axis=0)
    ring, (moved, goal) = rng.integers(0, 2, (2, count)), rng.integers(0, corners, (2, count))
    goal = np.where(rng.random(count) < 0.5, goal, moved)
    every, shift = np.arange(count), rng.integers(-1, 2, (count, 2)) / 2
    rings[every, ring[0], moved] = rings[every, np.where(goal == moved, *ring), goal] + shift
    polygons = shapely.multipolygons(shapely.polygons(rings + 1e7))
    proven, valid = plainly_valid(coordinates_of(polygons)), shapely.is_valid(polygons)
    assert not (proven & ~valid).any()
    assert proven.sum() > 0.9 * valid.sum() > 100 < (~valid).sum()


def test_the_lines_that_are_proven_are_the_valid_ones():
    xy = np.random.default_rng(0).integers(0, 2, (20_000, 3, 2)) + 1e7
    xy[::50, 1, 0] = np.inf
    lines = shapely.linestrings(xy)
    for some in lines, shapely.multilinestrings(lines.reshape(-1, 2)):
        valid = shapely.is_valid(some)
        assert 0 < valid.sum() < len(some)
        assert (plainly_valid(coordinates_of(some)) == valid).all()
