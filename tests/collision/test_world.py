"""`World` against Shapely on the placed shapes."""

import copy
import pickle
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from geoquad import GeometryError, OptionError, World
from tests.collision.model import CONVEX, DRAWN, GEAR, ORIGIN, OVAL, Scene, meet, placed
from tests.conftest import ROOT

PLACES = st.tuples(st.integers(-7, 7), st.integers(-7, 7))
GROUPS = st.integers(0, 2)


def as_set(pairs):
    return set(map(tuple, pairs.T.tolist()))


class WorldMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world, self.bodies, self.last = World(), {}, {}

    def note(self, ids, positions, **body):
        for id, position in zip(ids.tolist(), positions, strict=True):
            assert id not in self.bodies
            self.bodies[id] = {"position": position, "angle": 0, **body}

    def shape(self, id):
        return placed(*(self.bodies[id][key] for key in ("drawn", "position", "angle")))

    @rule(positions=st.lists(PLACES, max_size=4), radius=st.integers(0, 5), group=GROUPS)
    def add_circles(self, positions, radius, group):
        ids = self.world.add_circles(positions, radius, group)
        self.note(ids, positions, drawn=ORIGIN, radius=radius, group=group)

    @rule(
        positions=st.lists(PLACES, max_size=3), drawn=st.sampled_from([*DRAWN, OVAL]), group=GROUPS
    )
    def add(self, positions, drawn, group):
        ids = self.world.add(drawn, positions, group)
        self.note(ids, positions, drawn=drawn, radius=0, group=group)

    @precondition(lambda self: self.bodies)
    @rule(data=st.data(), quarters=st.none() | st.integers(0, 3))
    def move(self, data, quarters):
        moves = data.draw(st.dictionaries(st.sampled_from(sorted(self.bodies)), PLACES))
        angle = None if quarters is None else quarters * np.pi / 2
        self.world.move(list(moves), list(moves.values()), angle)
        for id, position in moves.items():
            self.bodies[id] |= {"position": position} | ({} if angle is None else {"angle": angle})

    @precondition(lambda self: self.bodies)
    @rule(data=st.data())
    def remove(self, data):
        gone = data.draw(st.sets(st.sampled_from(sorted(self.bodies))))
        self.world.remove(gone)
        self.bodies = {id: body for id, body in self.bodies.items() if id not in gone}
        assert len(self.world) == len(self.bodies)

    @rule(groups=st.none() | st.tuples(GROUPS, GROUPS))
    def step(self, groups):
        shapes, key = {id: self.shape(id) for id in self.bodies}, groups and tuple(sorted(groups))
        pairs = [
            (i, j)
            for (i, a), (j, b) in combinations(self.bodies.items(), 2)
            if key in (None, tuple(sorted((a["group"], b["group"]))))
            and meet(shapes[i], shapes[j], a["radius"] + b["radius"])
        ]
        contacts, before = self.world.step(groups), self.last.get(key, set())
        assert list(map(tuple, contacts.pairs.T.tolist())) == pairs
        assert as_set(contacts.began) == set(pairs) - before
        assert as_set(contacts.ended) == before - set(pairs)
        self.last[key] = set(pairs)
        contacts.pairs[:] = -1  # the caller's to change

    @rule(place=PLACES, drawn=st.sampled_from([None, ORIGIN, *DRAWN]))
    def query(self, place, drawn):
        probe = placed(drawn or ORIGIN, place, 0)
        wanted = [id for id, x in self.bodies.items() if meet(self.shape(id), probe, x["radius"])]
        assert self.world.query(probe if drawn else place).tolist() == wanted


TestAnySequenceOfCalls = pytest.mark.slow(WorldMachine.TestCase)
TestAnySequenceOfCalls.settings = settings(max_examples=30, stateful_step_count=40)


@pytest.mark.parametrize(("whole", "corner"), [(True, 0), (True, 1e7), (False, 0), (False, 1e7)])
def test_a_crowd_meets_as_shapely_says_frame_after_frame(whole, corner):
    scene = Scene(1, 200, whole, corner, DRAWN if whole else [*DRAWN, OVAL, GEAR])
    i, j = np.triu_indices(200, 1)
    for furthest in 1, 1, 40:  # the tree is refitted, and then packed anew
        scene.move(furthest)
        shapes, reach = scene.shapes(), scene.radii[i] + scene.radii[j]
        near = np.flatnonzero(np.hypot(*(scene.positions[i] - scene.positions[j]).T) < 15)
        met = near[meet(shapes[i[near]], shapes[j[near]], reach[near])]
        assert len(met) > 50 and scene.world.step().pairs.tolist() == [[*i[met]], [*j[met]]]


def test_a_vertex_a_rounding_from_an_edge_is_on_the_side_that_shapely_says():
    rng, verdicts = np.random.default_rng(0), set()
    for p, q in rng.uniform(-50, 50, (300, 2, 2)):
        on = p + rng.uniform() * (q - p)
        a = shapely.LineString([p, q])
        b = shapely.LineString([on, on + (q - p)[::-1] * [1, -1]])
        world = World()
        world.add([a, b], (0, 0))
        assert len(world.step()) == a.intersects(b)
        verdicts.add(a.intersects(b))
    assert verdicts == {True, False}


@pytest.mark.parametrize(("whole", "corner"), [(True, 0), (False, 0), (False, 1e7)])
def test_depths_are_the_way_out_of_the_minkowski_difference(whole, corner):
    scene = Scene(2, 400, whole, corner, [*DRAWN[:CONVEX], OVAL, DRAWN[-1]])
    scene.move(1)
    shapes, contacts = scene.shapes(), scene.world.step()
    concave = (scene.drawn == DRAWN[-1])[contacts.pairs].any(axis=0)
    assert concave.any() and np.isnan(contacts.normals[concave]).all()
    assert (np.isnan(contacts.depths) == concave).all() and (~concave).sum() > 100
    rows = contacts.pairs.T[~concave], contacts.normals[~concave], contacts.depths[~concave]
    for (i, j), normal, depth in zip(*rows, strict=True):
        a, b = shapely.get_coordinates(shapes[i]), shapely.get_coordinates(shapes[j])
        corners = (a[:, None] - b).reshape(-1, 2)
        hull, reach = shapely.MultiPoint(corners).convex_hull, scene.radii[[i, j]].sum()
        inside = hull.area and hull.contains(ORIGIN)
        least = reach + (hull.exterior.distance(ORIGIN) if inside else -hull.distance(ORIGIN))
        assert depth == pytest.approx(least, abs=1e-7)
        assert np.hypot(*normal) == pytest.approx(1)
        assert (corners @ normal).max() + reach == pytest.approx(depth, abs=1e-6)


def test_a_query_takes_any_geometry():
    world = World()
    world.add_circles([(0, 0), (10, 0), (20, 0), (30, 0)], 1)
    mixed = "GEOMETRYCOLLECTION (MULTIPOINT ((1 0), (30 2)), LINESTRING (20 1, 20 9), POINT EMPTY)"
    assert world.query(shapely.from_wkt(mixed)).tolist() == [0, 2]
    assert world.query(shapely.Polygon()).tolist() == World().query((0, 0)).tolist() == []


SQUARE, BOW_TIE = DRAWN[0], shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda w: w.move([0, 1], [(50, 50), (np.nan, 0)]),
            GeometryError,
            r"positions\[1\] is \[nan",
        ),
        (lambda w: w.move([0, 1], [(50, 50), (9, 9)], [0, np.inf]), GeometryError, r"angles\[1\]"),
        (lambda w: w.move([0, 7], [(50, 50), (9, 9)]), OptionError, "id 7 is not in the world"),
        (lambda w: w.move([0, 2], [(50, 50), (9, 9)]), OptionError, "id 2 is not in the world"),
        (lambda w: w.move([0, 0], [(50, 50), (9, 9)]), OptionError, "more than once"),
        (lambda w: w.move([0, 1], (50, 50)), OptionError, "1 position for 2 ids"),
        (lambda w: w.move(0, (50, 50), []), OptionError, "0 angles"),
        (lambda w: w.move(0, (1, 2, 3)), GeometryError, "shape"),
        (lambda w: w.remove([0, -1]), OptionError, "id -1"),
        (lambda w: w.add_circles([(0, 0), (1, 1)], [1, -1]), GeometryError, r"radii\[1\] is -1"),
        (
            lambda w: w.add_circles([(0, 0), (1, 1)], [1, 2, 3]),
            OptionError,
            "2 centres and 3 radii",
        ),
        (lambda w: w.add_circles((0, 0), 1, "ships"), OptionError, "whole number"),
        (lambda w: w.add([SQUARE, BOW_TIE], (0, 0)), GeometryError, "shape 1 .* Self-inter"),
        (lambda w: w.add([SQUARE, ORIGIN], (0, 0)), GeometryError, "shape 1 is a Point"),
        (lambda w: w.add(shapely.Polygon(), (0, 0)), GeometryError, "empty"),
        (lambda w: w.add([(0, 0), (1, 0), (0, 1)], (0, 0)), GeometryError, "shapely.Polygon"),
        (lambda w: w.add([SQUARE, None], (0, 0)), GeometryError, "Shapely geometry"),
        (lambda w: w.step(groups=1), OptionError, "two groups"),
        (lambda w: w.raycast((0, 0), (0, 0)), GeometryError, "points nowhere"),
        (lambda w: w.raycast((0, 0), (1, 0), -1), GeometryError, "0 or more"),
        (lambda w: w.query([(0, 0), (1, 1)]), GeometryError, "one point"),
    ],
)
def test_a_refused_call_leaves_the_world_as_it_was(call, error, message):
    world = World()
    world.add_circles([(0, 0), (9, 0), (5, 5)], 1)
    world.remove(2)
    world.move(0, (16, 0))
    with pytest.raises(error, match=message):
        call(world)
    assert world.step(swept=True).times.tolist() == [7 / 16]
    assert len(world) == 2 and world.add_circles((0, 0), 1).tolist() == [3]


def test_a_copy_goes_its_own_way():
    world = World()
    world.add(SQUARE, [(0, 0), (2, 0)])
    world.step()
    twin = copy.deepcopy(world)
    twin.move(1, (9, 9))
    assert twin.step().ended.tolist() == world.step().pairs.tolist() == [[0], [1]]


@pytest.mark.slow
def test_memory_stays_level_over_ten_thousand_frames():
    world, rng = World(), np.random.default_rng(0)
    ships = world.add(SQUARE, rng.uniform(0, 30, (20, 2)))

    def play(frames):
        for frame in range(frames):
            at = rng.uniform(0, 30, (21, 2))
            shot = world.add_circles(at[0], 1, 1) if frame % 10 else world.add(OVAL, at[0], 1)
            world.move(ships, at[1:], at[1:, 0])
            world.step((0, 1), swept=True)
            world.remove(shot)

    play(200)
    before = sys.getallocatedblocks(), len(pickle.dumps(world))
    play(10_000)
    assert sys.getallocatedblocks() < before[0] + 2000
    assert len(pickle.dumps(world)) < 2 * before[1]


@pytest.mark.slow
def test_a_game_imports_no_table_library():
    game = (
        "import sys, shapely, geoquad; world = geoquad.World(); world.add_circles((0, 0), 1);"
        "world.add(shapely.box(0, 0, 1, 1), (0, 0)); assert len(world.step()) == 1;"
        "assert not {'pandas', 'geopandas', 'pyarrow', 'pyproj'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", game], check=True, cwd=ROOT)
