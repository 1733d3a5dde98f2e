import copy
import gc
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from geoquad import GeoquadError, QuadTree, TooLargeError
from geoquad.index import join
from tests.conftest import ROOT

JIT = not os.environ.get("NUMBA_DISABLE_JIT")
MANY = 100_000 if JIT else 2_000


def meeting(a, b):
    """Brute force: every (i, j) where a[i] meets b[j], sorted."""
    a, b = np.reshape(a, (-1, 1, 4)), np.reshape(b, (1, -1, 4))
    hit = ((a[..., :2] <= b[..., 2:]) & (a[..., 2:] >= b[..., :2])).all(axis=-1)
    return [tuple(pair) for pair in np.argwhere(hit).tolist()]


def listed(pairs):
    assert pairs.dtype == np.int64 and pairs.shape[0] == 2
    return sorted(map(tuple, pairs.T.tolist()))


def scattered(n, seed=0, size=3.0):
    rng = np.random.default_rng(seed)
    corner = rng.random((n, 2)) * 4 * n**0.5
    return np.hstack([corner, corner + rng.random((n, 2)) * size])


ordinate = st.one_of(
    st.integers(-8, 8).map(float),
    st.floats(-10, 10),
    st.sampled_from([1e15, -1e15, 1.7e308, -1.7e308, 5e-324, 1 + 2**-52]),
)
box = st.tuples(ordinate, ordinate, ordinate, ordinate).map(
    lambda v: (min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3]))
)
boxes = st.lists(st.one_of(box, st.tuples(ordinate, ordinate).map(lambda p: p + p)), max_size=40)


@given(boxes, boxes, st.integers(1, 5))
def test_searches_match_brute_force(held, asked, capacity):
    tree = QuadTree(held, capacity=capacity)
    assert len(tree) == len(held)
    assert listed(tree.pairs()) == [(i, j) for i, j in meeting(held, held) if i < j]
    assert listed(tree.join(asked)) == listed(tree.join(QuadTree(asked))) == meeting(asked, held)
    for one in asked[:3]:
        assert tree.query(one).tolist() == [j for _, j in meeting(one, held)]


def on_split_lines():
    x, y = np.mgrid[0:17, 0:17].reshape(2, -1).astype(float)
    return np.vstack([np.c_[x, y, x, y], np.c_[x - 1, y - 1, x + 1, y + 1]])


AWKWARD = {
    "on split lines": on_split_lines(),
    "identical": np.tile([1.0, 1, 2, 2], (400, 1)),
    "one covers all": np.vstack([scattered(600), [-1e3, -1e3, 1e3, 1e3]]),
    "an outlier": np.vstack([scattered(600), [1e15] * 4]),
    "ever closer": np.repeat(2.0 ** -np.arange(1000.0), 4).reshape(-1, 4),
    "a float step apart": np.repeat(1 + np.arange(200) % 3 * 2.0**-52, 4).reshape(-1, 4),
}


@pytest.mark.parametrize("held", AWKWARD.values(), ids=AWKWARD)
def test_awkward_boxes_are_neither_lost_nor_repeated(held):
    tree = QuadTree(held)
    assert listed(tree.pairs()) == [(i, j) for i, j in meeting(held, held) if i < j]
    assert listed(tree.join(held[::7])) == meeting(held[::7], held)


def test_an_outlier_leaves_the_leaves_small():
    nodes = QuadTree(np.vstack([scattered(MANY), [1e15] * 4]))._packed()
    leaves = nodes.bounds[nodes.links[:, 3] == 0]
    assert np.median(leaves[:, 2] - leaves[:, 0]) < 30


def test_identical_boxes_are_all_found():
    tree = QuadTree(np.tile([1.0, 1, 2, 2], (MANY, 1)))
    assert np.array_equal(tree.query((2, 2, 3, 3)), np.arange(MANY))
    assert tree.join([(0, 0, 1, 1), (5, 5, 6, 6)]).shape == (2, MANY)
    assert tree.nearest((9, 9, 9, 9), k=3).tolist() == [0, 1, 2]


def test_pairs_beyond_the_first_buffers_are_counted_then_stored(monkeypatch):
    monkeypatch.setattr(join, "TRUSTED_PAIRS", 100)
    monkeypatch.setattr(join, "TASK_PAIRS", 32)
    monkeypatch.setattr(join, "TASK_GROUPS", 3)
    held = scattered(300, size=20)
    assert listed(QuadTree(held).pairs()) == [(i, j) for i, j in meeting(held, held) if i < j]
    monkeypatch.setattr(join, "usable_memory", lambda: 10_000)
    with pytest.raises(TooLargeError, match="memory"):
        QuadTree(held).pairs()


def test_a_pile_with_too_many_pairs_is_refused_before_they_are_counted(monkeypatch):
    tree, count = QuadTree(np.tile([0.0, 0, 1, 1], (300, 1))), 300 * 299 // 2
    monkeypatch.setattr(join, "usable_memory", lambda: 32 * count)
    assert tree.pairs().shape == (2, count)
    monkeypatch.setattr(join, "usable_memory", lambda: 30 * count)
    monkeypatch.delattr(join, "pair_batches")
    with pytest.raises(TooLargeError, match="memory"):
        tree.pairs()


def test_cells_are_squares_that_halve_with_depth():
    squares, depths = QuadTree(np.vstack([scattered(500), [1e6] * 4])).cells()
    sides = squares[:, 2:] - squares[:, :2]
    assert sides[:, 0] == pytest.approx(sides[:, 1])
    assert sides[:, 0] * 2.0**depths == pytest.approx(sides[0, 0])


@pytest.mark.parametrize(
    "bad", [(0, 0, np.nan, 1), (0, 0, np.inf, 1), (2, 0, 1, 1), (0, 2, 1, 1), (0, 0, 1), "box"]
)
def test_a_refused_call_leaves_the_tree_as_it_was(bad):
    held = scattered(50)
    tree = QuadTree(held)
    good = (0, 0, 1, 1)
    for call in (
        lambda: QuadTree([good, bad]),
        lambda: tree.insert([good, bad]),
        lambda: tree.move([0, 1], [good, bad]),
        lambda: tree.query(bad),
        lambda: tree.join([bad]),
        lambda: tree.nearest(bad),
        lambda: tree.move([0, 50], [good, good]),
        lambda: tree.move([0, 1], [good]),
        lambda: tree.move([3, 3], [good, good]),
        lambda: tree.remove([0, -1]),
        lambda: tree.remove([1, 0, 1]),
        lambda: tree.remove([0.5]),
        lambda: tree.nearest(good, k=0),
        lambda: QuadTree(capacity=0),
    ):
        with pytest.raises(GeoquadError):
            call()
    assert listed(tree.join(held)) == meeting(held, held)
    assert tree.insert(good).tolist() == [50]


def test_the_callers_array_is_not_shared():
    held = scattered(20)
    before, tree = held.copy(), QuadTree(held)
    tree.remove(0)
    assert np.array_equal(held, before)
    held[:] = -5
    assert len(tree.query((-6, -6, -4, -4))) == 0


class Changes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        start = scattered(60) - 10
        self.tree, self.held, self.given = QuadTree(start, capacity=3), dict(enumerate(start)), 60

    def some_ids(self, data):
        most = data.draw(st.sampled_from([2, 60]))
        return data.draw(st.lists(st.sampled_from(sorted(self.held)), unique=True, max_size=most))

    def met(self, asked):
        ids = sorted(self.held)
        return [(i, ids[j]) for i, j in meeting(asked, [self.held[k] for k in ids])]

    @rule(new=boxes)
    def insert(self, new):
        ids = self.tree.insert(new).tolist()
        assert ids == list(range(self.given, self.given + len(new)))
        self.held.update(zip(ids, new, strict=True))
        self.given += len(new)

    @precondition(lambda self: self.held)
    @rule(data=st.data())
    def move(self, data):
        moved = {i: data.draw(box) for i in self.some_ids(data)}
        self.tree.move(list(moved), list(moved.values()))
        self.held.update(moved)

    @precondition(lambda self: self.held)
    @rule(data=st.data())
    def remove(self, data):
        ids = self.some_ids(data)
        self.tree.remove(ids)
        for i in ids:
            del self.held[i]
            with pytest.raises(GeoquadError):
                self.tree.remove(i)

    @rule(new=box, data=st.data(), form=st.sampled_from([tuple, list, np.array]))
    def one_at_a_time(self, new, data, form):
        assert self.tree.insert(form(new)).tolist() == [self.given]
        self.held[self.given] = new
        self.given += 1
        for i in self.some_ids(data):
            self.held[i] = data.draw(box)
            self.tree.move(np.int32(i), form(self.held[i]))

    @rule(data=st.data())
    def look_up(self, data):
        assert [i for i in range(-1, self.given + 1) if i in self.tree] == sorted(self.held)
        for i in self.some_ids(data) if self.held else ():
            assert self.tree[i].tolist() == list(self.held[i])
            assert self.tree[[i, i]].tolist() == [list(self.held[i])] * 2
        for gone in set(range(self.given + 1)) - set(self.held):
            for call in self.tree.__getitem__, lambda i: self.tree.move(i, (0, 0, 1, 1)):
                with pytest.raises(GeoquadError, match="not in the tree"):
                    call(gone)

    @rule()
    def pickle(self):
        self.tree = pickle.loads(pickle.dumps(self.tree))

    @rule()
    def pairs(self):
        ids = sorted(self.held)
        expected = [(ids[i], j) for i, j in self.met([self.held[k] for k in ids]) if ids[i] < j]
        assert listed(self.tree.pairs()) == expected

    @rule(asked=boxes)
    def join(self, asked):
        assert listed(self.tree.join(asked)) == self.met(asked)

    @rule(x=st.integers(-9, 9), y=st.integers(-9, 9), k=st.integers(1, 80))
    def nearest(self, x, y, k):
        def gap(i):
            x0, y0, x1, y1 = self.held[i]
            with np.errstate(over="ignore"):
                return np.hypot(max(x0 - x, x - x1, 0), max(y0 - y, y - y1, 0))

        found = self.tree.nearest((x, y, x, y), k=k).tolist()
        assert len(set(found)) == len(found)
        assert [gap(i) for i in found] == pytest.approx(sorted(map(gap, self.held))[:k])

    @invariant()
    def every_box_is_there(self):
        assert len(self.tree) == len(self.held)
        for one in (-1.7e308, -1.7e308, 1.7e308, 1.7e308), (0, 0, 4, 4):
            assert self.tree.query(one).tolist() == [j for _, j in self.met(one)]


TestChanges = Changes.TestCase
TestChanges.settings = settings(max_examples=40, stateful_step_count=25)


def test_boxes_that_drift_for_many_frames_are_all_found():
    held = scattered(400)
    tree, ids = QuadTree(held), np.arange(400)
    speed = np.tile(np.random.default_rng(0).normal(0, 0.5, (400, 2)), 2)
    for frame in range(30):
        if frame % 10 == 9:
            tree.remove(ids[-1])
            ids = ids[:-1]
        held += speed
        tree.move(ids, held[ids])
        assert tree.query(held[0]).tolist() == [j for _, j in meeting(held[0], held[ids])]
        assert listed(tree.pairs()) == [(i, j) for i, j in meeting(held[ids], held[ids]) if i < j]
    squares, _ = tree.cells()
    assert squares[0, :2] == pytest.approx((held[ids, :2] + held[ids, 2:]).min(axis=0) / 2)


def test_the_nearest_to_many_boxes_come_as_rows():
    held, asked = scattered(300), scattered(40) * 1.7
    tree = QuadTree(held[:290])
    tree.insert(held[290:])
    apart = np.maximum(asked[:, None, :2] - held[:, 2:], held[:, :2] - asked[:, None, 2:]).clip(0)
    gaps = np.hypot(apart[..., 0], apart[..., 1])
    ids, distances = tree.nearest(asked, 3, return_distance=True)
    assert distances == pytest.approx(np.sort(gaps)[:, :3])
    assert np.take_along_axis(gaps, ids, 1) == pytest.approx(distances)
    assert tree.nearest(asked[:1], 3).tolist() == ids[:1].tolist()
    assert tree.nearest(asked[:1], 3, return_distance=True)[0].shape == (1, 3)
    assert tree.nearest(asked[:0], 3).shape == (0, 3) and QuadTree().nearest(asked).shape == (40, 0)


def test_a_pygame_rect_is_refused():
    class Rect(tuple):
        bottomright = 60, 60

    for rects in Rect((10, 10, 50, 50)), [Rect((10, 10, 50, 50))]:
        with pytest.raises(ValueError, match=r"rect\.topleft"):
            QuadTree().insert(rects)


def test_a_copy_changes_alone():
    tree = QuadTree(scattered(30))
    copy.copy(tree).remove(range(30))
    assert len(tree.query((-1, -1, 99, 99))) == 30


@pytest.mark.skipif(not JIT, reason="too slow uncompiled")
@pytest.mark.parametrize("searching", [True, False])
@pytest.mark.slow
def test_memory_stays_level_over_ten_thousand_frames(searching):
    fresh = scattered(200)
    tree, levels = QuadTree(fresh), []
    tree.query(fresh[0])
    tracemalloc.start()
    for frame in range(10_000):
        tree.remove(tree.insert(fresh[:20]) - 200)
        if searching:
            tree.query(fresh[0])
        if frame % 499 == 0:
            gc.collect()  # empties Python's own free lists
            levels.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(levels[10:]) < max(levels[:10]) + 30_000


def test_threads_may_query_while_their_queries_repack_the_tree():
    held = scattered(1500)
    tree = QuadTree(held[:500])
    tree.insert(held[500:])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(tree.query, held[:300]))
    assert [(i, j) for i, ids in enumerate(found) for j in ids] == meeting(held[:300], held)


@pytest.mark.skipif(not JIT, reason="this is that run")
@pytest.mark.slow
def test_these_tests_pass_without_the_compiler():
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout


def test_a_stored_tree_keeps_opening():
    # The class's place and these keys are what users' pickles hold.
    stored = b"cgeoquad.index.quadtree\nQuadTree\n)\x81"  # a new object, with no state yet
    state = {
        "ids": np.array([1, 4]),
        "boxes": np.array([[0.0, 0, 1, 1], [1, 1, 2, 2]]),
        "capacity": 16,
        "next_id": 7,
    }
    tree = pickle.loads(stored + pickle.dumps(state, protocol=2)[2:-1] + b"b.")
    assert tree.pairs().tolist() == [[1], [4]] and tree.insert((0, 0, 0, 0)).tolist() == [7]
