"""Swept tests and rays, against closed forms and against the ground that a shape passes over."""

import numpy as np
import pytest
import shapely

from geoquad import World
from tests.collision.model import DRAWN, GEAR, ORIGIN, OVAL, Scene, meet, swept_over

WALL, SQUARE = shapely.LineString([(0, -5), (0, 5)]), DRAWN[0]


def body(world, shape, position, group=0):
    if isinstance(shape, shapely.Geometry):
        return world.add(shape, position, group)
    return world.add_circles(position, shape, group)


@pytest.mark.parametrize(
    ("still", "mover", "start", "end", "time", "normal", "depth"),
    [
        (WALL, 1, (-11, 0), (9, 0), 0.5, (-1, 0), 10),
        (WALL, 0, (5, 1), (-15, 1), 0.25, (1, 0), 15),
        (WALL, 0, (-5, 1), (15, 1), 0.25, (-1, 0), 15),
        (WALL, 1, (-10, 6), (10, 6), 0.5, (0, 1), 0),  # it only grazes the end
        (WALL, SQUARE, (-11, 0), (-1, 0), 1, (-1, 0), 0),
        (3, 2, (-14, 3), (6, 3), 0.5, (-0.8, 0.6), 8),
        (3, 2, (-10, 5), (10, 5), 0.5, (0, 1), 0),
        (3, 2, (-9, 0), (-4, 0), 0.8, (-1, 0), 1),
        (3, 2, (-4, 0), (-3, 0), 0, (-1, 0), 2),
        (3, 2, (-4, 0), (-30, 0), 0, (-1, 0), 0),
        (SQUARE, SQUARE, (0.5, 12), (0.5, -28), 0.25, (0, 1), 30),
    ],
)
def test_first_touches_match_closed_forms(still, mover, start, end, time, normal, depth):
    world = World()
    body(world, still, (0, 0))
    world.move(body(world, mover, start), end)
    contacts = world.step(swept=True)
    assert contacts.times.tolist() == pytest.approx([time])
    assert [*contacts.normals[0], *contacts.depths] == pytest.approx([*normal, depth])


@pytest.mark.parametrize(("whole", "corner"), [(True, 0), (True, 1e7), (False, 0), (False, 1e7)])
def test_a_crowd_first_touches_where_its_swept_ground_does(whole, corner):
    scene = Scene(3, 45, whole, corner, DRAWN if whole else [*DRAWN, OVAL])
    scene.world.step()
    start = scene.positions
    scene.move(12)
    shapes, contacts = scene.shapes(start - corner), scene.world.step(swept=True)
    times = dict(zip(map(tuple, contacts.pairs.T.tolist()), contacts.times, strict=True))
    assert list(times) == sorted(times) and (contacts.times > 0).sum() > 30
    for i, j in zip(*np.triu_indices(45, 1), strict=True):
        way = (scene.positions - start)[j] - (scene.positions - start)[i]
        reach = scene.radii[i] + scene.radii[j]
        assert ((i, j) in times) == meet(shapes[i], swept_over(shapes[j], way), reach).any()
        if time := times.get((i, j)):
            gaps = [
                shapely.distance(shapes[i], swept_over(shapes[j], way * t)).min() - reach
                for t in (max(time - 1e-5, 0), time)
            ]
            assert gaps[0] > 0 and gaps[1] < 1e-7
        elif time == 0:
            assert meet(shapes[i], shapes[j], reach)


def test_no_bullet_slips_through_a_wall_between_two_frames_or_at_a_joint():
    rng, world = np.random.default_rng(4), World()
    corners = shapely.get_coordinates(GEAR) + 1e5 / 3
    world.add(shapely.LineString(corners), (0, 0))
    share = rng.choice([0, 0.3], (600, 1))
    aims = corners[:-1] + share * np.diff(corners, axis=0)
    ways = (aims - 1e5 / 3) * rng.uniform(0.1, 0.7, (600, 1))
    bullets, hit = world.add_circles(aims - ways, 0, group=1), set()
    for end in aims, aims + ways:
        world.move(bullets, end)
        hit |= set(world.step((0, 1), swept=True).pairs[1].tolist())
    assert hit == set(bullets.tolist())
    assert (world.raycast(aims - ways, ways, group=0)[0] == 0).all()


def test_the_steps_of_one_frame_see_the_same_motion_and_later_ones_do_not():
    world = World()
    world.add(WALL, (2, 0), group=1)
    world.add(WALL, (6, 0), group=2)
    world.move(bullet := world.add_circles((0, 0), 0), (3, 50))
    world.move(bullet, (8, 0))
    assert world.step((0, 1), swept=True).times.tolist() == [0.25]
    assert world.step((2, 0), swept=True).times.tolist() == [0.75]
    assert world.step((0, 1), swept=True).ended.tolist() == [[0], [2]]
    world.move(bullet, (4, 0))
    assert world.step(swept=True).times.tolist() == [0.5]


@pytest.mark.parametrize(("whole", "corner"), [(True, 0), (True, 1e7), (False, 0), (False, 1e7)])
def test_rays_stop_at_the_first_body(whole, corner):
    scene = Scene(5, 60, whole, corner, DRAWN if whole else [*DRAWN, OVAL, GEAR])
    scene.move(40)
    origins, ways = scene.numbers(-20, 70, (200, 2)), scene.numbers(-2, 2, (200, 2))
    ways[~ways.any(axis=1)] = 1
    lengths = scene.rng.choice([10, np.inf], 200)
    ids, distances = scene.world.raycast(origins + corner, ways, lengths)
    shapes, round = scene.shapes(scene.positions - corner), scene.drawn == ORIGIN
    for origin, way, length, id, found in zip(origins, ways, lengths, ids, distances, strict=True):
        ray = shapely.LineString([origin, origin + 4096 * way])
        to = shapely.distance(shapely.Point(origin), shapely.intersection(ray, shapes))
        ahead = scene.positions[round] - corner - origin
        along, aside = ahead @ way, ahead @ (way[::-1] * [1, -1])
        with np.errstate(invalid="ignore"):
            half = np.sqrt(scene.radii[round] ** 2 * (way @ way) - aside**2)
        to[round] = np.where(along + half >= 0, (along - half).clip(0) / np.hypot(*way), np.nan)
        to[~(to <= length)] = np.inf
        assert found == pytest.approx(to.min(), abs=1e-6)
        assert to[id] == pytest.approx(found, abs=1e-6) if id >= 0 else found == np.inf
    assert 40 < (ids >= 0).sum() < 200 and (distances == 0).any()


def test_a_ray_looks_at_one_group_reaches_its_very_end_and_takes_the_lower_id_in_a_tie():
    world = World()
    world.remove(world.add_circles([(0, 0)] * 99, 1))
    world.add_circles((0, 0), 1)
    walls = world.add(WALL, [(3, 0)] * 40, group=1)
    assert np.array(world.raycast((0, 0), (3, 4))).tolist() == [[99], [0]]
    ids, distances = world.raycast((0, 0), [(3e-200, 4e-200), (3, 4)], [6, 4.999], group=1)
    assert ids.tolist() == [walls[0], -1] and distances.tolist() == pytest.approx([5, np.inf])
    assert world.raycast((0, 0), (3, 4), 5, group=1)[1].tolist() == [5]
    assert world.raycast((0, 0), (1, 0), group=9)[0].tolist() == [-1]
