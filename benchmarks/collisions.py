"""A frame of a `World` beside SciPy, Shapely and pymunk; and single calls on the tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

import geoquad
from benchmarks import workloads
from benchmarks.harness import Trial, in_turns, ratio, table

FRAMES, CALLS, HELD = 20, 10_000, 10_000
HEXAGON = np.exp(2j * np.pi * np.arange(6) / 6)
CORNERS = np.c_[HEXAGON.real, 0.6 * HEXAGON.imag]

Frame = Callable[[np.ndarray, np.ndarray], int]  # positions and angles, to the count of contacts


def _geoquad(start: np.ndarray, circles: bool) -> Frame:
    world = geoquad.World()
    ids = world.add_circles(start, 1) if circles else world.add(shapely.Polygon(CORNERS), start)

    def frame(positions: np.ndarray, angles: np.ndarray) -> int:
        world.move(ids, positions, None if circles else angles)
        return len(world.step())

    return frame


def _kdtree(start: np.ndarray, circles: bool) -> Frame:
    from scipy.spatial import cKDTree

    quick = {"balanced_tree": False, "compact_nodes": False}
    return lambda at, _: len(cKDTree(at, **quick).query_pairs(2, output_type="ndarray"))


def _shapely(start: np.ndarray, circles: bool) -> Frame:
    def frame(positions: np.ndarray, angles: np.ndarray) -> int:
        turned = (CORNERS @ [1, 1j]) * np.exp(1j * angles)[:, None]
        shapes = shapely.polygons(np.stack([turned.real, turned.imag], axis=2) + positions[:, None])
        i, j = shapely.STRtree(shapes).query(shapes)
        return int(shapely.intersects(shapes[i[i < j]], shapes[j[i < j]]).sum())

    return frame


def _pymunk(start: np.ndarray, circles: bool) -> Frame:
    """With its batch interface. A step of next to no time finds contacts and moves nothing."""
    import pymunk
    from pymunk import batch

    space, given, found = pymunk.Space(), batch.Buffer(), batch.Buffer()
    space.iterations, space.collision_bias, space.collision_persistence = 1, 1, 1
    for position in start.tolist():
        body = pymunk.Body(1, 1)
        body.position = position
        space.add(body, pymunk.Circle(body, 1) if circles else pymunk.Poly(body, CORNERS.tolist()))

    def frame(positions: np.ndarray, angles: np.ndarray) -> int:
        given.set_float_buf(np.c_[angles, positions].ravel())
        batch.set_space_bodies(space, batch.BodyFields.POSITION | batch.BodyFields.ANGLE, given)
        space.step(1e-9)
        found.clear()
        batch.get_space_arbiters(space, batch.ArbiterFields.BODY_A_ID, found)
        return len(found.int_buf()) // 8

    return frame


CONTENDERS = {"geoquad": _geoquad, "cKDTree": _kdtree, "Shapely": _shapely, "pymunk": _pymunk}


def _frames(kind: str, count: int, contender: str) -> Trial:
    """Bodies of radius 1 that drift a tenth of that in a frame, with a contact for every two."""
    rng = np.random.default_rng(0)
    start, speed = rng.uniform(0, 3.5 * count**0.5, (count, 2)), rng.normal(0, 0.1, (count, 2))
    spin, frame = rng.normal(0, 0.1, count), CONTENDERS[contender](start, kind == "circles")
    there = [(start + k * speed, k * spin) for k in range(FRAMES // 2)]
    return Trial(
        lambda: sum(frame(*each) for each in (*there, *there[::-1])),
        lambda contacts: {"contacts": contacts},
        lambda: frame(*there[0]),
    )


def _calls(call: str, contender: str) -> Trial:
    """CALLS single calls from a Python loop, on a tree of HELD boxes."""
    boxes = workloads.boxes("uniform", HELD)
    places = [list(map(tuple, (boxes + shift).tolist())) for shift in (0, 7)]
    tree: Any
    if contender == "geoquad":
        tree = geoquad.QuadTree(boxes)
        move: Any = lambda id, old, new: tree.move(id, new)  # noqa: E731
    else:
        from fastquadtree import RectQuadTree

        tree = RectQuadTree((boxes.min() - 9,) * 2 + (boxes.max() + 9,) * 2, 16, dtype="f64")
        tree.insert_many(places[0])
        move = lambda id, old, new: tree.update(id, *old, *new)  # noqa: E731

    def run() -> int:
        if call == "query":
            return sum(len(tree.query(box)) for box in places[1])
        if call == "insert":
            return len([tree.insert(box) for box in places[1]])
        places.reverse()
        return len([move(id, old, new) for id, (new, old) in enumerate(zip(*places, strict=True))])

    return Trial(run, lambda count: {"count": count}, run)


def trial(job: str, contender: str) -> Trial:
    kind, _, count = job.partition("/")
    return _frames(kind, int(count), contender) if count else _calls(job, contender)


def report() -> None:
    rows = []
    for kind, count in ("circles", 50_000), ("circles", 200), ("polygons", 5000), ("polygons", 200):
        peer = "cKDTree" if kind == "circles" else "Shapely"
        ours, *peers = in_turns(
            "collisions", *((f"{kind}/{count}", x) for x in ("geoquad", peer, "pymunk"))
        )
        peers = [one.checked(ours, 1e-4) for one in peers]
        cells = [one.problem or ratio(one.seconds, ours.seconds) for one in peers]
        rows.append(
            [
                f"{count:,} {kind}",
                f"{ours.seconds / FRAMES * 1e3:.3g} ms",
                f"{peer}: {cells[0]}",
                cells[1],
            ]
        )
    table("A frame of `move` and `step`", ["bodies", "geoquad", "over", "over pymunk"], rows)

    rows = []
    for call in "move", "insert", "query":
        ours, peer = in_turns("collisions", (call, "geoquad"), (call, "fastquadtree"))
        peer = peer.checked(ours, 0)
        times = [one.problem or f"{one.seconds / CALLS * 1e6:.2g} µs" for one in (ours, peer)]
        rows.append([f"`{call}`", *times, ratio(ours.seconds, peer.seconds)])
    table("One call on a tree of 10,000 boxes", ["call", "geoquad", "fastquadtree", "cost"], rows)
